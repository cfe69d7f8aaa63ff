"""The commands that read the record."""

from pathlib import Path

import click

from harness import formats, views
from harness.cli import context
from harness.errors import UsageError
from harness.files import write_whole
from harness.store import submissions


@click.command()
@context.phase_option
@click.option("--team", metavar="T", help="Only this team's submissions.")
@context.server_option
@context.token_option
@context.json_option
def history(
    phase: str | None, team: str | None, server: str | None, token: str | None, as_json: bool
) -> None:
    """List the submissions, oldest first."""
    if server:
        from harness.cli import remote

        if team:
            raise UsageError("With --server, the token names the team. Leave out --team.")
        results = remote.history(server, token, phase)
    else:
        judge = context.open_judge()
        found = submissions.find(judge.store, phase=phase and judge.competition.phase(phase).name, team=team)
        results = views.results(judge, found, "organiser")
    if as_json:
        click.echo("".join(formats.as_json(view) + "\n" for view in results), nl=False)
    else:
        click.echo(formats.listing(results) if results else "No submission yet.")


@click.command()
@click.argument("id", type=click.IntRange(1, 1 << 62))
@click.option("--private", is_flag=True, help="Add the score on the private rows.")
@click.option(
    "--detailed-results",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the scoring program's page to this file.",
)
@context.server_option
@context.token_option
@context.json_option
def show(
    id: int, private: bool, page: Path | None, server: str | None, token: str | None, as_json: bool
) -> None:
    """Show one submission with its log."""
    if server:
        from harness.cli import remote

        if private:
            raise UsageError("A server shows private scores once they are released. Leave out --private.")
        view = remote.show(server, token, id)
    else:
        judge = context.open_judge()
        view = views.details(judge, submissions.get(judge.store, id), "organiser", private=private)
    if page:
        if not view.get("detailed_results"):
            raise UsageError(f"Submission {id} has no detailed results.")
        write_whole(page, view["detailed_results"].encode())
        click.echo(f"Wrote {page}.", err=True)
    click.echo(formats.as_json(view) if as_json else formats.result(view))
