"""A version 2 manifest, read as Codabench reads it, as settings of ours."""

import datetime as dt
import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from harness.codalab.bundle import Bundle, Settings, invalid, moment
from harness.execution.programs import Task
from harness.scorers.columns import Column

Some = Annotated[list[Any], Meta(min_length=1)]
Limit = Annotated[int, Meta(ge=0)] | None  # 0 and null mean no limit
# Where a participant posts an entry, they choose it here; until they do, their best counts.
COUNTS = {
    "Add": "chosen",
    "Add_And_Delete": "chosen",
    "Add_And_Delete_Multiple": "all",
    "Force_Last": "latest",
    "Force_Latest_Multiple": "all",
    "Force_Best": "best",
}


class Manifest(Struct, kw_only=True):
    title: str
    tasks: Some
    phases: Some
    leaderboards: Some
    version: Any = None
    description: str = ""
    image: str = ""
    terms: str = ""
    pages: list[Any] = []
    solutions: list[Any] = []
    docker_image: str = "codalab/codalab-legacy:py37"
    enable_detailed_results: bool = False


class Page(Struct, kw_only=True):
    file: str
    title: str = ""


class Work(Struct, kw_only=True):
    index: int
    name: str = ""
    key: str = ""
    scoring_program: str = ""
    ingestion_program: str = ""
    input_data: str = ""
    reference_data: str = ""
    ingestion_only_during_scoring: bool = False


class Solution(Struct, kw_only=True):
    tasks: list[int] = []
    path: str = ""
    name: str = ""


class Phase(Struct, kw_only=True):
    name: str
    start: Any
    solutions: Any = None  # each solution names its own tasks
    tasks: Annotated[list[int], Meta(min_length=1)]
    index: int = 0
    end: Any = None
    max_submissions: Limit = 100
    max_submissions_per_day: Limit = 5
    execution_time_limit: Annotated[int, Meta(ge=0)] = 600
    public_data: str = ""
    starting_kit: str = ""
    # Participants never get a run's log or output here.
    hide_output: bool = False
    hide_prediction_output: bool = False
    hide_score_output: bool = False


class Board(Struct, kw_only=True):
    columns: Some
    title: str = ""
    primary_index: int = 0
    submission_rule: str = "Add"
    hidden: bool = False


class Heading(Struct, kw_only=True):
    key: str
    index: int
    title: str = ""
    sorting: Literal["asc", "desc"] = "desc"
    precision: Annotated[int, Meta(ge=0)] = 2
    hidden: bool = False
    computation: Literal["avg", "sum", "min", "max"] | None = None
    computation_indexes: list[Any] = []  # a dump writes them as text, and none as [""]


def read(bundle: Bundle, raw: dict[str, Any]) -> tuple[Settings, str, dict[str, str]]:
    """The settings, the Docker image, and each page's file by its key."""
    top = bundle.table(raw, Manifest, "")
    for key in ("image", "terms", "pages"):
        value = getattr(top, key)
        if not value or (key != "pages" and not bundle.path(value, key).is_file()):
            bundle.note(f"{key} is missing. Codabench refuses a bundle without it.")
    board = _board(bundle, top.leaderboards)
    tasks = _tasks(bundle, top.tasks)
    examples = []
    for at, table in enumerate(top.solutions):
        solution = bundle.table(table, Solution, f"solutions[{at}].")
        path = bundle.folder(solution.path, f"solutions[{at}].path", needed=False)
        examples.append((path, solution.tasks))
    listed = [
        (bundle.table(table, Phase, f"phases[{at}]."), f"phases[{at}].")
        for at, table in enumerate(top.phases)
    ]
    phases: list[Settings] = []
    for phase, where in sorted(listed, key=lambda pair: pair[0].index):
        unknown = [index for index in phase.tasks if index not in tasks]
        if unknown:
            raise invalid(
                where + "tasks", f"lists {unknown[0]}, which is no task's index"
            )
        start = _moment(bundle, phase.start, where + "start")
        if phases and not (phases[-1]["deadline"] and phases[-1]["deadline"] < start):
            bundle.note(
                f"{where}start is not after the end of the phase before, which Codabench refuses."
            )
        settings: Settings = {
            "name": phase.name,
            "platform": "codabench",
            "accepts": ["bundle"],
            "opens": start,
            "deadline": _moment(bundle, phase.end, where + "end") if phase.end else None,
            "max_submissions": phase.max_submissions or None,
            "max_daily": phase.max_submissions_per_day or None,
            "time_limit": phase.execution_time_limit or 600,
            "detailed_results": top.enable_detailed_results and not phase.hide_output,
            "handouts": bundle.handouts(
                where, public_data=phase.public_data, starting_kit=phase.starting_kit
            ),
            "examples": [
                path
                for path, solved in examples
                if path and set(phase.tasks) <= set(solved)
            ],
            "task": [tasks[index] for index in dict.fromkeys(phase.tasks)],
        }
        if len(settings["task"]) > 1:
            settings["across_tasks"] = "best"
            bundle.note(
                'Codabench ranks a submission by its best task alone. For the mean: across_tasks = "mean".'
            )
        phases.append(settings | board)
    pages = {
        f"pages[{at}]": bundle.table(table, Page, f"pages[{at}].").file
        for at, table in enumerate(top.pages)
    }
    if top.terms:
        pages["terms"] = top.terms
    settings = {"title": top.title, "description": top.description, "phase": phases}
    return settings, top.docker_image, pages


def _moment(bundle: Bundle, value: object, key: str) -> dt.datetime:
    found = moment(value, key)
    if isinstance(value, dt.datetime) and (
        value.time() != dt.time.min or value.utcoffset()
    ):
        bundle.note(
            f"{key} is an unquoted timestamp, which Codabench cuts to midnight. Its time is kept here."
        )
    elif isinstance(value, str) and re.search(
        r":\d\d(\.\d+)? ?[+-](?!00:?00)\d\d", value
    ):
        bundle.note(
            f"{key} has an offset, which Codabench overwrites with UTC. It is kept here."
        )
    elif key.endswith("end") and ":" not in str(value):
        bundle.note(
            "An end without a time is 00:00 UTC at the start of that day, as on Codabench."
        )
    parts = re.match(r"(\d\d?)\D(\d\d?)\D\d{4}", str(value))
    if parts and int(parts[1]) != int(parts[2]) <= 12:
        bundle.note(f"{key} is {value}, read as Codabench reads it: {found:%d %B %Y}.")
    return found


def _tasks(bundle: Bundle, listed: list[Any]) -> dict[int, Task]:
    tasks: dict[int, Task] = {}
    for at, raw in enumerate(listed):
        where = f"tasks[{at}]."
        work = bundle.table(raw, Work, where)
        if work.index in tasks:
            raise invalid(where + "index", f"repeats {work.index}")
        if work.key and not work.scoring_program:
            raise invalid(
                where + "key",
                "names a task on Codabench's server. Put its programs and data in the bundle",
            )
        scorer = bundle.folder(work.scoring_program, where + "scoring_program")
        if not scorer:
            raise invalid(where + "scoring_program", "is missing")
        name = work.name or f"task {work.index}"
        is_taken = any(task.name == name for task in tasks.values())
        tasks[work.index] = Task(
            name=f"{name} {work.index}" if is_taken else name,
            scorer=scorer,
            reference=bundle.folder(work.reference_data, where + "reference_data"),
            ingestion=bundle.folder(work.ingestion_program, where + "ingestion_program"),
            input=bundle.folder(work.input_data, where + "input_data"),
            ingestion_during_scoring=work.ingestion_only_during_scoring
            and bool(work.ingestion_program),
        )
    return tasks


def _board(bundle: Bundle, boards: list[Any]) -> Settings:
    where = "leaderboards[0]."
    board = bundle.table(boards[0], Board, where)
    if len(boards) > 1:
        bundle.note(
            "leaderboards has several tables. Only the first is used, as on Codabench."
        )
    if board.hidden:
        bundle.note(f"{where}hidden is true, but here participants can see the board.")
    if board.submission_rule not in COUNTS:
        raise invalid(where + "submission_rule", f"must be one of {', '.join(COUNTS)}")
    headings = [
        bundle.table(table, Heading, f"{where}columns[{at}].")
        for at, table in enumerate(board.columns)
    ]
    keys = {str(heading.index): heading.key for heading in headings}
    if len(keys) < len(headings):
        raise invalid(where + "columns", "has an index twice")
    if str(board.primary_index) not in keys:
        raise invalid(
            where + "primary_index",
            f"is {board.primary_index}, which is no column's index",
        )
    columns = {}
    for at, heading in enumerate(headings):
        indexes = (
            list(map(str, heading.computation_indexes)) if heading.computation else []
        )
        if heading.computation and not (indexes and keys.keys() >= set(indexes)):
            raise invalid(
                f"{where}columns[{at}].computation_indexes",
                "must list other columns' indexes",
            )
        columns[heading.index] = Column(
            key=heading.key,
            title=heading.title,
            order=heading.sorting,
            precision=min(15, heading.precision),
            hidden=heading.hidden,
            computation=heading.computation,
            of=tuple(keys[index] for index in indexes),
        )
    return {
        "counts": COUNTS[board.submission_rule],
        "primary": keys[str(board.primary_index)],
        "column": [columns[index] for index in sorted(columns)],
    }
