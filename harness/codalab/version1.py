"""A version 1.5 manifest, read as CodaLab reads it, as settings of ours."""

import datetime as dt
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from harness.codalab.bundle import Bundle, Settings, invalid, moment
from harness.execution.programs import Task
from harness.scorers.columns import Column

Limit = Annotated[int, Meta(ge=0)]


class Manifest(Struct, kw_only=True):
    title: str
    phases: Annotated[dict[Any, Any], Meta(min_length=1)]
    leaderboard: dict[str, Any]
    description: str = ""
    html: dict[Any, Any] = {}
    end_date: Any = None
    competition_docker_image: str = "codalab/codalab-legacy:latest"
    enable_detailed_results: bool = False
    force_submission_to_leaderboard: bool = False


class Phase(Struct, kw_only=True):
    phasenumber: int
    start_date: Any
    scoring_program: str
    reference_data: str
    label: str = ""
    input_data: str = ""
    ingestion_program: str = ""
    public_data: str = ""
    starting_kit: str = ""
    is_scoring_only: bool = True
    ingestion_program_only_during_scoring: bool = False
    max_submissions: Limit = 100
    max_submissions_per_day: Limit = 999
    execution_time_limit: Limit = 300
    max_submission_size: Limit = 300
    force_best_submission_to_leaderboard: bool = False
    phase_never_ends: bool = False
    leaderboard_management_mode: str = "default"


class Board(Struct, kw_only=True):
    columns: Annotated[dict[Any, Any], Meta(min_length=1)]
    leaderboards: dict[Any, Any] = {}


class Heading(Struct, kw_only=True):
    leaderboard: Any = None
    label: str = ""
    sort: Literal["asc", "desc", ""] = ""
    numeric_format: int = 2
    rank: int | None = None
    selection_default: int = 0
    column_group: Any = None
    computed: Any = None


class Computed(Struct, kw_only=True):
    operation: Literal["Avg", "MRR"]
    fields: str
    weights: str = ""


def read(bundle: Bundle, raw: dict[str, Any]) -> tuple[Settings, str, dict[str, str]]:
    """The settings, the Docker image, and each page's file by its key."""
    top = bundle.table(raw, Manifest, "")
    board = _board(bundle, bundle.table(top.leaderboard, Board, "leaderboard."))
    listed = [
        (bundle.table(table, Phase, f"phases.{key}."), f"phases.{key}.")
        for key, table in top.phases.items()
    ]
    listed.sort(key=lambda pair: pair[0].phasenumber)
    starts = [moment(phase.start_date, where + "start_date") for phase, where in listed]
    ends = [start - dt.timedelta(microseconds=1) for start in starts[1:]]
    last = moment(top.end_date, "end_date") if top.end_date else None
    phases = []
    for (phase, where), start, end in zip(listed, starts, [*ends, last], strict=True):
        counts = "latest" if top.force_submission_to_leaderboard else "chosen"
        if phase.leaderboard_management_mode == "hide_results":
            counts = "latest"
            bundle.note(
                f"{where}leaderboard_management_mode hides the results, but here participants see them."
            )
        if 0 in (phase.max_submissions, phase.max_submissions_per_day):
            bundle.note(
                f"{where[:-1]} has a limit of 0: no submission, as on CodaLab. Codabench reads no limit."
            )
        settings = {
            "name": phase.label or f"phase {phase.phasenumber}",
            "platform": "codalab",
            "accepts": ["results" if phase.is_scoring_only else "bundle"],
            "opens": start,
            "deadline": None if phase.phase_never_ends else end,
            "max_submissions": phase.max_submissions,
            "max_daily": phase.max_submissions_per_day,
            "time_limit": phase.execution_time_limit or 300,
            "upload_limit": phase.max_submission_size or None,
            "counts": "best" if phase.force_best_submission_to_leaderboard else counts,
            "detailed_results": top.enable_detailed_results,
            "handouts": bundle.handouts(
                where, public_data=phase.public_data, starting_kit=phase.starting_kit
            ),
            "task": [_task(bundle, phase, where)],
        }
        if phase.ingestion_program_only_during_scoring and phase.ingestion_program:
            # Only Codabench honours that key.
            settings |= {"platform": "codabench", "accepts": ["bundle"]}
        phases.append(settings | board)
    pages = {f"html.{name}": str(file) for name, file in top.html.items()}
    settings = {"title": top.title, "description": top.description, "phase": phases}
    return settings, top.competition_docker_image, pages


def _task(bundle: Bundle, phase: Phase, where: str) -> Task:
    def folder(key: str) -> str | None:
        return bundle.folder(getattr(phase, key), where + key, unwrap=True)

    beside = phase.ingestion_program_only_during_scoring and bool(phase.ingestion_program)
    runs = beside or not phase.is_scoring_only
    if phase.ingestion_program and not runs:
        bundle.note(
            f"{where}ingestion_program never runs, as is_scoring_only is true, which is its default."
        )
    return Task(
        scorer=str(folder("scoring_program")),
        reference=folder("reference_data"),
        ingestion=folder("ingestion_program") if runs else None,
        input=folder("input_data") if runs else None,
        ingestion_during_scoring=beside,
    )


def _board(bundle: Bundle, board: Board) -> Settings:
    if len(board.leaderboards) > 1:
        bundle.note(
            "leaderboard.leaderboards has several tables. Their columns stand in one."
        )
    ranked, precedence = [], []
    for at, (key, raw) in enumerate(board.columns.items(), 1):
        where = f"leaderboard.columns.{key}."
        heading = bundle.table(raw, Heading, where)
        ranked.append((heading.rank or at, at, _column(bundle, str(key), heading, where)))
        # The largest selection_default orders the table; else the column that CodaLab makes first.
        made = bool(heading.computed), not heading.column_group, at
        precedence.append((-heading.selection_default, made, str(key)))
    return {
        "primary": min(precedence)[-1],
        "column": [column for _, _, column in sorted(ranked)],
    }


def _column(bundle: Bundle, key: str, heading: Heading, where: str) -> Column:
    more: Settings = {"order": heading.sort or "desc"}
    if heading.computed:
        computed = bundle.table(heading.computed, Computed, where + "computed.")
        more["of"] = tuple(field.strip() for field in computed.fields.split(","))
        more["computation"] = "reciprocal_rank"
        if computed.operation == "Avg":
            more["computation"] = "mean_rank"
            try:
                more["weights"] = tuple(
                    float(weight) for weight in computed.weights.split(",") if weight
                )
            except ValueError:
                raise invalid(
                    where + "computed.weights", "must be numbers with commas between"
                ) from None
            if not heading.sort:
                more["order"] = "asc"
                bundle.note(
                    f"{where}sort is absent, so CodaLab puts the worst mean rank first. Here it is last."
                )
    return Column(
        key=key,
        title=heading.label.strip(),
        precision=min(10, max(1, heading.numeric_format)),
        **more,
    )
