"""The commands that run submissions and record the results."""

import functools
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from harness import archive, views
from harness.cli import NOT_SCORED, context
from harness.competition import Phase
from harness.errors import UsageError
from harness.judge import Judge, naming, work
from harness.judge.intake import Receipt, accept, turns
from harness.run.execute import execute
from harness.store import submissions
from harness.text import one_line


@click.command()
@click.argument(
    "paths", metavar="ZIP...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@context.phase_option
@click.option(
    "--team", metavar="T", help="Default: the zip's name without the phase's, or else its folder's."
)
@click.option("--student", metavar="ID", help="Submit for this student's team.")
@click.option("--received", metavar="TIME", help="When work that came from elsewhere was handed in.")
@click.option("--manifest", type=context.FILE, help="A CSV with file, received, and perhaps student or team.")
@context.jobs_option
@context.cluster_option
@context.server_option
@context.token_option
@context.json_option
def submit(
    paths: tuple[Path, ...],
    phase: str | None,
    team: str | None,
    student: str | None,
    received: str | None,
    manifest: Path | None,
    jobs: int | None,
    cluster: str | None,
    server: str | None,
    token: str | None,
    as_json: bool,
) -> None:
    """Run and score zips, or all the zips below a folder. Loose files make one submission."""
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    if server:
        from harness.cli import remote

        if team or student or received or manifest or cluster:
            raise UsageError("With --server, the token names the team and the server keeps the time.")
        return context.print_results(remote.submit(server, token, files, phase), as_json)
    if team and student:
        raise UsageError("Give --team or --student, not both.")
    judge = context.open_judge()
    when = None if received is None else judge.competition.instant(received)
    given = [naming.Given(file, phase, team, student, when) for file in files]
    if manifest:
        from harness.judge.manifest import with_manifest

        given = with_manifest(judge.competition, given, manifest)
    ask = functools.cache(lambda name: context.ask_phase(judge.competition, Path(name)))
    arrivals = naming.arrivals(judge, given, lambda path: ask(path.name))
    judge.hidden += (os.path.commonpath([file.resolve() for file in files]),)
    return context.print_results(judge_arrivals(judge, arrivals, jobs, cluster), as_json)


def judge_arrivals(
    judge: Judge, arrivals: Sequence[naming.Arrival], jobs: int | None = None, cluster: str | None = None
) -> list[views.View]:
    phases = list({arrival.handin.phase.name: arrival.handin.phase for arrival in arrivals}.values())
    receipts: dict[int, Receipt | views.View] = {}
    with _runner(judge, phases, cluster) as (runner, fitting):
        for turn in turns(judge, [arrival.handin for arrival in arrivals]):
            taken = {at: _accepted(judge, arrivals[at]) for at in turn}
            _finish(
                judge, [one.id for one in taken.values() if isinstance(one, Receipt)], jobs or fitting, runner
            )
            receipts |= taken
    accepted = {at: receipt for at, receipt in receipts.items() if isinstance(receipt, Receipt)}
    results = {at: receipt for at, receipt in receipts.items() if isinstance(receipt, dict)}
    shown = _results(judge, [receipt.id for receipt in accepted.values()], {})
    for (at, receipt), view in zip(accepted.items(), shown, strict=True):
        results[at] = view | {"repeated": receipt.repeated}
    return [results[at] for at in sorted(results)]


@click.command()
@context.jobs_option
@context.cluster_option
@context.json_option
def resume(jobs: int | None, cluster: str | None, as_json: bool) -> None:
    """Finish interrupted runs, and repeat those that ended in harness_error."""
    judge = context.open_judge(remind=False)
    failed = {one.id: one for one in submissions.find(judge.store, verdict="harness_error")}
    if not (failed or work.unfinished(judge)):
        return click.echo("Nothing is waiting.", err=as_json)
    done: dict[int, str | None] = {}
    with _runner(judge, judge.competition.phases, cluster) as (runner, fitting):
        while True:  # a run that fails gives back the attempt that it held
            work.queue_again(judge, [one for one in failed.values() if one.id not in done])
            if not (ids := work.unfinished(judge)):
                break
            done |= _finish(judge, ids, jobs or fitting, runner)
    _name_left(judge, [one for one in failed.values() if one.id not in done])
    if not done:
        sys.exit(NOT_SCORED)
    return context.print_results(_results(judge, sorted(done), done), as_json)


def _name_left(judge: Judge, left: Sequence[submissions.Submission]) -> None:
    for one in left:
        grant = shlex.join(["harness", "decide", "attempts", one.team, "1", "--phase", one.phase])
        cause = f"Submission {one.id} of {one.team} was not run. {work.past_quota(judge, one)}"
        click.echo(one_line(f"{cause} To score it: {grant}, then harness resume."), err=True)


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1, type=click.IntRange(1, 1 << 62))
@context.phase_option
@click.option("--team", metavar="T", help="Only this team's submissions.")
@context.jobs_option
@context.cluster_option
@context.json_option
def rerun(
    ids: tuple[int, ...],
    phase: str | None,
    team: str | None,
    jobs: int | None,
    cluster: str | None,
    as_json: bool,
) -> None:
    """Run the code of these submissions, or of all, again. It costs no attempt, and resume can finish it."""
    judge = context.open_judge()
    phases = context.chosen_phases(judge.competition, phase)
    chosen = [submissions.get(judge.store, id) for id in ids] or [
        submission
        for one in phases
        for submission in submissions.find(judge.store, phase=one.name, team=team)
        if submission.verdict != "rejected" or submission.cost != "nothing"  # a rerun may have rejected it
    ]
    with _runner(judge, phases, cluster) as (runner, fitting):
        queued = work.queue_reruns(judge, chosen)
        _name_left(judge, [one for one in chosen if one.verdict == "harness_error" and one.id not in queued])
        if not queued:
            raise UsageError("No submission that ran matches. harness history lists them.")
        results = _results(judge, sorted(queued), _finish(judge, queued, jobs or fitting, runner))
    context.print_results(results, as_json)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        if not path.is_file():
            raise UsageError(f"{path} is not a plain file.")
        return [path]
    files = sorted(archive.files_in(path).values())
    found = [file for file in files if not naming.is_loose(file.name) or naming.from_canvas(file.name)]
    if not found:
        raise UsageError(f"{path} holds no zip. To submit the folder itself: harness bundle {path}")
    return found


@contextmanager
def _runner(judge: Judge, phases: Sequence[Phase], cluster: str | None) -> Iterator[tuple[work.Runner, int]]:
    """What carries out jobs, and how many it takes at once."""
    work.prepare(judge, phases, local=not cluster)
    if cluster:
        from harness.run.cluster import connected

        with connected(cluster) as workers:
            yield workers, workers.capacity()
    else:
        yield execute, work.capacity(phases)


def _accepted(judge: Judge, arrival: naming.Arrival) -> Receipt | views.View:
    handin = arrival.handin
    try:
        with arrival.open() as upload:
            return accept(judge, handin, upload)
    except Exception as error:  # no zip may stop the rest of its batch
        message = f"It could not be stored: {error}. This cost no attempt; submit it again."
        return views.unrecorded(judge.competition, handin.phase, handin.team, handin.filename, message)


def _finish(judge: Judge, ids: Sequence[int], jobs: int, runner: work.Runner) -> dict[int, str | None]:
    done = work.finish_all(judge, ids, jobs, runner)
    if len(ids) > 1 and sys.stderr.isatty():
        with click.progressbar(done, len(set(ids)), "Running", show_pos=True, file=sys.stderr) as bar:
            return dict(bar)
    return dict(done)


def _results(judge: Judge, ids: Sequence[int], spoilt: dict[int, str | None]) -> list[views.View]:
    """A rerun that we spoilt is shown as our fault, though the earlier result stays in the record."""
    found = submissions.many(judge.store, ids)
    unscored: views.View = {"verdict": "harness_error", "score": None, "metrics": {}, "confusion": None}
    return [
        view | unscored | {"message": fault} if (fault := spoilt.get(view["id"])) else view
        for view in views.results(judge, [found[id] for id in ids], "organiser")
    ]
