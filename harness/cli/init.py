import shlex
from pathlib import Path

import click

from harness import layout
from harness.authoring.init import from_data, from_example, new_folder
from harness.errors import UsageError
from harness.text import printable

_SOURCE = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--data",
    type=_SOURCE,
    metavar="PATH",
    help="A folder or zip with Xtrain.csv and Ytrain.csv.",
)
@click.option(
    "--example", metavar="NAME", help="Copy a shipped competition. Default: documents."
)
@click.option(
    "--codalab", type=_SOURCE, metavar="BUNDLE", help="A CodaLab or Codabench bundle."
)
@click.option(
    "--hold-out",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.2,
    show_default=True,
    help="With --data that has no test files: the share of rows to test on.",
)
@click.option(
    "--seed",
    type=int,
    default=0,
    show_default=True,
    help="Seeds the choice of those rows.",
)
@click.option(
    "--python", help="With --codalab: a Python version, or the path of an interpreter."
)
@click.option(
    "--packages",
    multiple=True,
    help="With --codalab: what to install, such as 'numpy<2 scipy'.",
)
def init(
    folder: Path,
    data: Path | None,
    example: str | None,
    codalab: Path | None,
    hold_out: float,
    seed: int,
    python: str | None,
    packages: tuple[str, ...],
) -> None:
    """Make a new competition in DIR."""
    if sum(source is not None for source in (data, example, codalab)) > 1:
        raise UsageError("Give one of --data, --example and --codalab.")
    if (python or packages) and not codalab:
        raise UsageError(
            f"--python and --packages go with --codalab. Otherwise edit {layout.SETTINGS}."
        )
    if codalab:
        from harness.codalab.importing import import_bundle

        with new_folder(folder) as draft:
            notes = import_bundle(codalab, draft, python, packages)
    elif data:
        notes = from_data(folder, data, hold_out, seed)
    else:
        notes = from_example(folder, example or layout.DEFAULT_COMPETITION)
    here = f"harness -C {shlex.quote(str(folder))}"
    lines = [
        f"Wrote {folder / layout.SETTINGS}.",
        *notes,
        f"Next: {here} audit, then {here} submit ZIP...",
    ]
    click.echo(printable("\n".join(lines)))
