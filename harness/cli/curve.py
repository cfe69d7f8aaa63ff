from pathlib import Path

import click

from harness import formats, sandbox
from harness.cli import context
from harness.competition import Phase
from harness.errors import UsageError
from harness.files import write_whole
from harness.judge import naming, work
from harness.reports.curve import points
from harness.run.environment import interpreter
from harness.text import printable


@click.command()
@click.argument("paths", metavar="ZIP...", nargs=-1, required=True, type=context.FILE)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="A PNG, PDF, SVG or JSON file.")
@context.phase_option
@context.jobs_option
@context.json_option
def curve(
    paths: tuple[Path, ...], out: Path | None, phase: str | None, jobs: int | None, as_json: bool
) -> None:
    """Train on 1, 2, 5, 10, 20 and 100% of the training rows but the last tenth, and test on that tenth."""
    competition, kind = context.open_competition(), sandbox.choose(context.option("sandbox"))
    is_plot = out and out.suffix.lower() != ".json"
    if out and is_plot:
        from harness.reports import plots

        plots.file_type(out)
    if out and not out.parent.is_dir():
        raise UsageError(f"There is no folder {out.parent} to write {out.name} in.")

    def phase_of(path: Path) -> Phase:
        """No attempt is at stake, so among phases on the same data the first will do."""
        if named := naming.phase_for(competition, path.name, phase):
            return named
        if len({(one.data, one.inputs, one.accepts) for one in competition.phases}) == 1:
            return competition.phases[0]
        return competition.phase(context.ask_phase(competition, path))

    zips = {path: phase_of(path) for path in paths}
    interpreter(competition.environment)
    hidden = [str(context.state_folder(competition)), *(str(path.resolve()) for path in paths)]
    found = points(competition, zips, kind, hidden, jobs or work.capacity(zips.values()))

    lines = "".join(formats.as_json(point) + "\n" for point in found)
    header = ["submission", "percent", "rows", "accuracy", "verdict"]
    table = formats.table(header, [[point[key] for key in header] for point in found])
    click.echo(lines if as_json else table, nl=not as_json)
    failed = [point for point in found if point["verdict"] != "scored"]
    for cause in dict.fromkeys(f"{point['submission']}: {point['message']}" for point in failed):
        click.echo(printable(cause), err=True)
    if out:
        if is_plot:
            plots.draw_curve(found, f"{competition.title}: learning curve", out)
        else:
            write_whole(out, f"{formats.as_json(found)}\n".encode())
        click.echo(f"Wrote {out}.", err=True)
    context.exit_by_verdicts(found)
