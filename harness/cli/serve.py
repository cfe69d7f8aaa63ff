"""The server, its tokens, and backups."""

import logging
from contextlib import closing
from pathlib import Path

import click

from harness import sandbox
from harness.cli import context
from harness.course import tokens as issuing
from harness.errors import UsageError
from harness.store import Store, tokens
from harness.store import backup as backups


@click.command()
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 for any.",
)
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
    judge = context.open_judge(remind=False, cluster=cluster)
    judge.prepare(judge.competition.phases)
    with server.listen(host, port) as listener:
        if cluster:
            where, is_contained = "on the cluster", judge.setup.sandbox != "none"
        else:
            backend = sandbox.choose(judge.setup.sandbox)
            where, is_contained = f"in the sandbox {backend.name}", backend.contains
        address, port = listener.getsockname()[:2]
        shown = f"[{address}]" if ":" in address else address
        lines = [
            f"Serving {judge.competition.title} at http://{shown}:{port}",
            f"Runs take place {where}.",
        ]
        if not is_contained:
            lines[1] = "There is no sandbox: whoever has a token can do all that you can."
        if not address.startswith(("127.", "::1")):
            lines.append(
                "Plain HTTP shows tokens to the network. Put a proxy with TLS in front."
            )
        if not tokens.users(judge.store):
            lines.append("Nobody has a token yet. Next: harness token TEAM")
        server.serve(Site(judge, jobs), listener, lambda: context.say(*lines))


@click.command()
@click.argument("team", required=False)
@click.option("--student", metavar="ID", help="For this student, on their team.")
@click.option("--roster", is_flag=True, help="For each student who has none, as CSV.")
@click.option(
    "--organiser", is_flag=True, help="For you: it shows the queue and every log."
)
@click.option(
    "--revoke", is_flag=True, help="End all their tokens and browser sessions instead."
)
def token(
    team: str | None, student: str | None, roster: bool, organiser: bool, revoke: bool
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    if sum((team is not None, student is not None, roster, organiser)) != 1:
        raise UsageError(
            "Say whose token: give one of TEAM, --student, --roster and --organiser."
        )
    store = context.open_judge(remind=False).store
    user, nickname = tokens.ORGANISER, None
    if not (roster or organiser):
        user, nickname = issuing.named(
            store, student or team or "", is_student=bool(student)
        )
    if revoke:
        users = [user]
        if roster:
            users = [tokens.User(one.team, one.id) for one in issuing.on_roster(store)]
        click.echo(f"Revoked {issuing.revoke(store, users)} token(s).")
    elif roster:
        issuing.issue_to_roster(store, click.echo)
    else:
        issuing.issue(store, user, nickname, click.echo)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def backup(folder: Path) -> None:
    """Copy the record and the zips to a new folder. It is safe while a server or a batch runs."""
    with closing(Store(context.state_folder(context.open_competition()))) as store:
        count = backups.write(store, folder.resolve())
    click.echo(
        f"Copied {count:,} submissions to {folder}. To use the copy, give it as --state."
    )
