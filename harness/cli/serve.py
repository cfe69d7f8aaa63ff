"""The server, its tokens, and backups."""

import logging
from contextlib import ExitStack
from pathlib import Path

import click

from harness import formats, sandbox
from harness.cli import context
from harness.errors import UsageError
from harness.judge import naming, work
from harness.run.execute import execute
from harness.store import backup as backups
from harness.store import people, tokens
from harness.store.tokens import Holder
from harness.text import one_line


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 for any.")
@context.jobs_option
@context.cluster_option
def serve(host: str, port: int, jobs: int | None, cluster: str | None) -> None:
    """Take submissions over the web, and run them. Ctrl-C stops it; a restart carries on."""
    try:
        from harness.web import server
        from harness.web.site import Site
    except ModuleNotFoundError as error:
        raise UsageError(
            f"serve needs {error.name}. Install the extra; in the checkout: pip install '.[web]'"
        ) from None
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    judge = context.open_judge(remind=False)
    work.prepare(judge, judge.competition.phases, local=not cluster)
    with ExitStack() as stack:
        listener = stack.enter_context(server.listen(host, port))
        runner: work.Runner = execute
        capacity = (lambda: jobs) if jobs else None
        if cluster:
            from harness.run.cluster import connected

            runner = workers = stack.enter_context(connected(cluster))
            capacity = capacity or workers.capacity
        where = "on the cluster" if cluster else f"in the sandbox {sandbox.choose(judge.sandbox)}"
        address, port = listener.getsockname()[:2]
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        lines = [f"Serving {one_line(judge.competition.title)} at {url}", f"Runs take place {where}."]
        if judge.sandbox == "none":
            lines[1] = "There is no sandbox: whoever has a token can do all that you can."
        if not address.startswith(("127.", "::1")):
            lines.append("Plain HTTP shows tokens to the network. Put a proxy with TLS in front.")
        if not tokens.holders(judge.store):
            lines.append("Nobody has a token yet. Next: harness token TEAM")
        server.serve(Site(judge, runner, capacity), listener, lambda: click.echo("\n".join(lines)))


@click.command()
@click.argument("team", required=False)
@click.option("--student", metavar="ID", help="For this student, on their team.")
@click.option("--roster", is_flag=True, help="For each student who has none, as CSV.")
@click.option("--organiser", is_flag=True, help="For you: it shows the queue and every log.")
@click.option("--revoke", is_flag=True, help="End all their tokens and browser sessions instead.")
def token(team: str | None, student: str | None, roster: bool, organiser: bool, revoke: bool) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    if sum((team is not None, student is not None, roster, organiser)) != 1:
        raise UsageError("Say whose token: give one of TEAM, --student, --roster and --organiser.")
    store = context.open_judge(remind=False).store
    known, wish = naming.Roster(store), None
    if roster and not known.students:
        raise UsageError("There is no roster. Import one with harness roster, or name a TEAM.")
    if roster or organiser:
        holders = [Holder(one.team, one.id) for one in known.students] if roster else [tokens.ORGANISER]
    else:
        owner = known.owner(student or team or "", is_student=bool(student), is_public=not student)
        holders, wish = [Holder(owner.team, owner.student)], owner.nickname
    if revoke:
        with store.transaction():
            count = sum(tokens.revoke(store, holder) for holder in holders)
        if not count:
            raise UsageError("There is no such token to revoke. Check the name.")
        return click.echo(f"Revoked {count} token(s).")
    had = tokens.holders(store) if roster else set()
    secrets = {holder: tokens.new_secret() for holder in holders if holder not in had}
    if not secrets:
        raise UsageError("Every student has a token. For another: harness token --student ID")
    said = secrets.get(holders[0], "")
    if roster:
        new = [(one, secrets.get(Holder(one.team, one.id))) for one in known.students]
        rows = [[one.id, one.name, one.login, one.team, secret] for one, secret in new if secret]
        said = formats.as_csv(["student", "name", "login", "team", "token"], rows).rstrip("\n")
    click.echo(said)  # first, so that no token is issued which could not be written out
    with store.transaction():
        for holder, secret in secrets.items():
            if holder.team:
                people.enrol(store, holder.team, wish)
            tokens.issue(store, holder, secret)
    return None


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def backup(folder: Path) -> None:
    """Copy the record and the zips to a new folder. It is safe while a server or a batch runs."""
    count = backups.write(context.open_judge(remind=False).store, folder.resolve())
    click.echo(f"Copied {count:,} submissions to {folder}. To use the copy, give it as --state.")
