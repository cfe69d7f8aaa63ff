"""Run what is queued, score it, and record the result."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from harness import archive, sandbox
from harness.competition import Competition, Phase
from harness.errors import UsageError
from harness.judge import Judge, preflight
from harness.judge.intake import enqueue
from harness.judge.rules import Rules
from harness.run import plan
from harness.run.environment import interpreter
from harness.run.execute import execute
from harness.run.job import Job, Outcome, our_fault
from harness.run.score import Scored, Scorer
from harness.sandbox.cancelling import checker
from harness.store import Faults, queue, submissions
from harness.store.submissions import Cost

Item = TypeVar("Item")
Done = TypeVar("Done")
Runner = Callable[[Job], Outcome]  # execute, or a cluster's


def prepare(judge: Judge, phases: Iterable[Phase], local: bool = True) -> None:
    """Meet a fault of the set-up before anything is recorded, and build the environment off the clock."""
    phases = list(phases)
    if local or any(phase.scored_tasks for phase in phases):
        sandbox.choose(judge.sandbox)
        interpreter(judge.competition.environment)
    for phase in phases:
        plan.check(phase, judge.sandbox)
        preflight.check(judge.competition, phase, judge.scorer(phase)[1])


def capacity(phases: Iterable[Phase]) -> int:
    return min((sandbox.capacity(plan.limits(phase)) for phase in phases), default=1)


def finish(judge: Judge, id: int, runner: Runner = execute) -> tuple[int, str | None]:
    """See one submission out of the queue: run it, or wait for the process that has it.

    Returns its id, and our fault if that spoilt a rerun, which leaves the earlier result in force.
    """
    check = checker()
    while queue.holds(judge.store, id):
        check()
        if queue.start(judge.store, id):
            try:
                return id, _record(judge, id, *_judged(judge, submissions.get(judge.store, id), runner))
            except sandbox.Cancelled:
                raise
            except Exception as error:  # whatever it was, this one gets a verdict and the others their turn
                fault = our_fault(error if isinstance(error, (*Faults, UsageError)) else repr(error))
                return id, _record(judge, id, fault, None, _unscored(fault))
        time.sleep(0.05)
        queue.recover(judge.store)
    return id, None


def finish_all(
    judge: Judge, ids: Sequence[int], jobs: int, runner: Runner = execute
) -> Iterator[tuple[int, str | None]]:
    """Yield each as it is done. After Ctrl-C or a fault, the rest stay queued for `resume`."""
    ids = list(dict.fromkeys(ids))
    try:
        if len(ids) == 1:
            yield finish(judge, ids[0], runner)
        else:
            yield from side_by_side(lambda id: finish(judge, id, runner), ids, jobs)
    except BaseException:
        with suppress(*Faults):
            queue.release(judge.store, judge.store.owner)
        raise


def side_by_side(task: Callable[[Item], Done], items: Iterable[Item], jobs: int) -> Iterator[Done]:
    """Yield results as they come. If the caller is interrupted, the runs under way are killed."""
    from concurrent.futures import Future, ThreadPoolExecutor
    from queue import Empty, SimpleQueue

    done: SimpleQueue[Future[Done]] = SimpleQueue()
    # Kept by the tasks themselves, as Ctrl-C can come before the pool has told us of one.
    under_way: list[Item] = []
    stopping = False

    def tracked(item: Item) -> Done:
        under_way.append(item)
        try:
            if stopping:
                raise sandbox.Cancelled
            return task(item)
        finally:
            under_way.pop()

    with ThreadPoolExecutor(jobs) as pool:
        try:
            left = 0
            for item in items:
                pool.submit(tracked, item).add_done_callback(done.put)
                left += 1
            while left:
                with suppress(Empty):  # an endless wait would miss a Ctrl-C that another thread received
                    yield done.get(timeout=0.1).result()
                    left -= 1
        except BaseException:
            stopping = True
            while under_way:  # again and again, as a task may be just about to start its run
                sandbox.cancel()
                time.sleep(0.01)
            raise


def past_quota(judge: Judge, submission: submissions.Submission) -> str | None:
    """Why work that we failed on cannot be scored now: its team has spent the attempt since."""
    rules = Rules(judge, judge.competition.phase(submission.phase))
    return rules.over_quota(submission.team, submission.received)


def queue_again(judge: Judge, failed: Iterable[submissions.Submission]) -> None:
    """Queue work that we failed on, the earliest first. It then costs what it would have at first."""
    with judge.store.transaction():
        for submission in sorted(failed, key=lambda submission: submission.received):
            if not queue.holds(judge.store, submission.id) and not past_quota(judge, submission):
                enqueue(judge.store, submission.id)


def unfinished(judge: Judge) -> list[int]:
    """All that waits for a process."""
    return [work.submission for work in queue.waiting(judge.store) if work.owner in (None, judge.store.owner)]


def queue_reruns(judge: Judge, chosen: Sequence[submissions.Submission]) -> list[int]:
    """Longest first, so that the batch does not end on one long run."""
    with judge.store.transaction():
        queue_again(judge, [one for one in chosen if one.verdict == "harness_error"])
        for one in chosen:
            if one.run and one.verdict != "harness_error":
                queue.add(judge.store, one.id, free=True)
        queued = [one for one in chosen if queue.holds(judge.store, one.id)]
    return [one.id for one in sorted(queued, key=lambda one: -(one.seconds or 0))]


def run_and_score(
    competition: Competition,
    phase: Phase,
    path: Path,
    scorer: Scorer,
    sandbox_name: str,
    hidden: Sequence[str],
    runner: Runner,
) -> tuple[Outcome, Scored]:
    try:
        job = plan.plan(competition, phase, path, scorer.output_bytes)
        outcome = runner(structs.replace(job, sandbox=sandbox_name, hidden=(*job.hidden, *hidden)))
    except archive.Rejected as error:
        outcome = Outcome("rejected", str(error), str(error))
    return outcome, _unscored(outcome) if outcome.verdict else scorer(outcome.outputs)


def _judged(
    judge: Judge, submission: submissions.Submission, runner: Runner
) -> tuple[Outcome, str | None, Scored]:
    phase = judge.competition.phase(submission.phase)
    fingerprint, scorer = judge.scorer(phase)
    preflight.check(judge.competition, phase, scorer)
    path = judge.store.intact_zip(submission.zip)
    outcome, scored = run_and_score(
        judge.competition, phase, path, scorer, judge.sandbox, judge.hidden, runner
    )
    return outcome, None if outcome.verdict else fingerprint, scored


def _unscored(outcome: Outcome) -> Scored:
    return Scored(outcome.verdict or "harness_error", outcome.message, outcome.public_message)


def _record(judge: Judge, id: int, outcome: Outcome, fingerprint: str | None, scored: Scored) -> str | None:
    store = judge.store
    costs: dict[str, Cost] = {"scored": "attempt", "rejected": "nothing", "harness_error": "nothing"}
    with store.transaction():
        free = queue.finish(store, id)
        run = submissions.add_run(store, id, outcome)
        if not free:
            submissions.update(store, id, cost=costs.get(scored.verdict, "failure"))
        elif scored.verdict == "harness_error" and submissions.get(store, id).verdict != "harness_error":
            return f"{scored.message} The earlier result stands."
        submissions.settle(store, id, run, fingerprint, scored)
    return None
