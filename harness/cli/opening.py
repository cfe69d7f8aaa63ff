"""The commands that come before a competition opens."""

import sys
from pathlib import Path

import click

from harness.authoring import audit as auditing
from harness.authoring import kit as kits
from harness.cli import context
from harness.errors import WRONG_CALL
from harness.files import drafted
from harness.text import printable, some


@click.command()
@context.phase_option
def audit(phase: str | None) -> None:
    """Check that the data agree, that perfect answers get full marks and that junk is refused."""
    competition = context.open_competition()
    faults = 0
    for one in competition.chosen(phase):
        click.echo(printable(f"{competition.title}: {one.name}"))
        setup = competition.setup(context.option("sandbox"))
        for level, text in auditing.audit(competition, one, setup):
            click.echo(f"  {level:<8} {printable(text)}")
            faults += level == "fault"
    if faults:
        sys.exit(WRONG_CALL)


@click.command()
@click.option(
    "-o",
    "--out",
    type=context.OUT_FILE,
    default="starting_kit.zip",
)
def kit(out: Path) -> None:
    """Write the students' starting kit: rules, training data, starter code, bundle.py and check."""
    competition = context.open_competition()
    with drafted(out) as draft:
        kits.write(competition, draft)
    public = some(phase.name for phase in competition.phases if phase.dataset.is_public)
    holds = f"the test input of {public}, and no answers" if public else "no hidden file"
    notes = [note for phase in competition.phases for note in auditing.left_out(phase)]
    context.say(f"Wrote {out}. It holds {holds}, so you can hand it out.", *notes)
