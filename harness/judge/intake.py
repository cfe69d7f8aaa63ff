"""Accept first, run later: check a zip, sync it to disk, and record its receipt in one transaction."""

import hashlib
import math
import time
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from msgspec import Struct, structs

from harness import archive
from harness.competition import Phase
from harness.judge import Judge
from harness.judge.leaks import carried_labels
from harness.judge.rules import Rules
from harness.store import Store, people, queue, submissions
from harness.store.submissions import Submission

MOST_LONE_REPORTS = 10  # for a team in a phase


class Handin(Struct, frozen=True):
    """Who hands in what, and when."""

    phase: Phase
    team: str
    filename: str
    student: str | None = None
    nickname: str | None = None  # for a new team; never a name that may be a student's id
    received: float | None = None  # None for now
    undated: bool = False  # it was handed in elsewhere, at a time that we do not know
    dated: bool = False  # the organiser gave its time


class Receipt(NamedTuple):
    id: int
    repeated: bool = False  # the same bytes were accepted before


def accept(judge: Judge, handin: Handin, upload: IO[bytes]) -> Receipt:
    """When this returns, the submission is queued or rejected, and nothing can lose it."""
    store, phase = judge.store, handin.phase
    received = time.time() if handin.received is None else handin.received
    with store.draft() as draft:
        digest, size = hashlib.sha256(), 0
        while size <= phase.upload_limit * archive.MB and (block := upload.read(archive.MB)):
            digest.update(block)
            size += draft.write(block)
        who = (phase.name, handin.team, handin.student, people.tidy(handin.filename)[:255])
        new = Submission(0, *who, digest.hexdigest(), received, "", "", None, "attempt", "queued", "", "")
        new = _inspected(judge, phase, new, draft)
        # The slow sync comes before the transaction where it can, so that uploads do not wait for each other.
        if kept := _is_kept(_decide(judge, handin, new)[0]):
            store.keep(draft, new.zip)
        with store.transaction():
            submission, repeated = _decide(judge, handin, new)
            if _is_kept(submission) and not kept:
                store.keep(draft, new.zip)
            earlier = submissions.arrivals(store, phase.name, handin.team)
            sent = None if handin.dated else _in_order(received, [sent for *_, sent in earlier if sent])
            if submission.id and submission.verdict != "rejected":
                # A retry, or a batch that is given again, says nothing new.
                is_retry = not handin.dated and earlier[-1][0] == submission.id
                is_known = handin.undated or is_retry or received == submission.received
                if not is_known and Rules(judge, phase).is_open(handin.team, received):
                    submissions.add_repeat(store, submission.id, received, sent)
            if repeated:
                return Receipt(submission.id, True)
            people.enrol(store, handin.team, handin.nickname)
            id = submission.id or submissions.add(store, submission, sent)
            if submission.verdict == "queued":
                enqueue(store, id)
            return Receipt(id)


def _in_order(received: float, earlier: Sequence[float]) -> float:
    """If the clock has stepped back behind an earlier upload, this one still comes after it."""
    last = max(earlier, default=0)
    return math.nextafter(last, math.inf) if time.time() <= last else received


def enqueue(store: Store, id: int) -> None:
    submissions.update(store, id, verdict="queued", cost="attempt", message="", public_message="")
    queue.add(store, id)


def turns(judge: Judge, handins: Sequence[Handin]) -> Iterator[Iterator[int]]:
    """A batch's places, in turns. Accept each as it is given, and finish a turn's runs before the next.

    Waiting work holds an attempt. So what a team would be refused is put off until its other work has run.
    """
    waiting = list(range(len(handins)))

    def turn(places: list[int]) -> Iterator[int]:
        busy = set()
        for at in places:
            phase, team, received = handins[at].phase, handins[at].team, handins[at].received
            if (phase.name, team) in busy and Rules(judge, phase).refusal(team, received or time.time()):
                waiting.append(at)
            else:
                busy.add((phase.name, team))
                yield at

    while places := waiting[:]:
        waiting.clear()
        yield turn(places)


def _is_kept(submission: Submission) -> bool:
    """Bytes that are of no use are not kept, so that refused uploads cannot fill the disk."""
    return submission.verdict != "rejected" or bool(submission.report)


def _inspected(judge: Judge, phase: Phase, new: Submission, draft: IO[bytes]) -> Submission:
    try:
        zipped = archive.listed(draft, phase.caps)
        new = structs.replace(new, report=zipped.report(phase.report) if phase.report else None)
        notices = zipped.notices(zipped.locate(phase.entries)[1], phase.report)
        flags = carried_labels(phase, judge.scorer(phase)[1], zipped)
    except archive.Rejected as error:
        return _rejected(new, str(error))
    return structs.replace(new, notices="\n".join(notices), flags="\n".join(flags))


def _decide(judge: Judge, handin: Handin, new: Submission) -> tuple[Submission, bool]:
    """The row to record, with an id if it is there already, and whether it stands as it is."""
    same = submissions.find(judge.store, phase=new.phase, team=new.team, zip=new.zip)
    for earlier in same:
        if earlier.verdict not in ("rejected", "harness_error"):
            return earlier, True
    # Work that we failed on keeps the time at which it first came.
    retried = next((earlier for earlier in same if earlier.verdict == "harness_error"), None)
    rules = Rules(judge, handin.phase)
    is_undated = handin.undated and not retried and rules.days_late(new.team, new.received)
    if new.verdict == "rejected":
        refusal: str | None = new.message
    elif is_undated:
        refusal = (
            "The deadline has passed, and the time of this zip is unknown. "
            "Give it with --received or --manifest, so that nobody becomes late by an import."
        )
    else:
        refusal = rules.refusal(new.team, (retried or new).received)
    if not refusal:
        return structs.replace(retried or new, verdict="queued"), False
    # A report may come alone, or after the last attempt. It counts if it came in time.
    reports = (
        submissions.find(judge.store, phase=new.phase, team=new.team, verdict="rejected")
        if new.report
        else []
    )
    is_timely = rules.is_open(new.team, new.received) and not is_undated
    if new.report and is_timely and sum(bool(one.report) for one in reports) < MOST_LONE_REPORTS:
        new = structs.replace(new, notices=f"{new.report} is kept as the report.")
    else:
        new = structs.replace(new, notices="", report=None)
    id = next((one.id for one in same if one.message == refusal and (one.report or not new.report)), 0)
    return structs.replace(_rejected(new, refusal), id=id), False


def _rejected(new: Submission, cause: str) -> Submission:
    return structs.replace(new, verdict="rejected", cost="nothing", message=cause, public_message=cause)
