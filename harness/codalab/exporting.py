"""Write run() phases as version 2 bundles, with our own scoring program in them."""

import datetime as dt
import io
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from msgspec import structs

import scoring_program
from harness import archive
from harness.codalab.bundle import MANIFEST
from harness.competition import Competition, Phase, read_data
from harness.errors import UsageError
from harness.files import drafted
from harness.judge import preflight
from harness.reports import kit
from harness.run import plan, score
from harness.run.inside import driver

IMAGE = "codalab/codalab-legacy:py312"
_RULES = {"best": "Force_Best", "latest": "Force_Last", "chosen": "Add", "all": "Force_Latest_Multiple"}
_ALWAYS = dt.datetime(2000, 1, 1, tzinfo=dt.UTC)
_SPARE = 30  # seconds for ingestion to copy the data and report a time-out
_TERMS = b"By submitting, you agree to the rules on the Overview page.\n"
Files = dict[str, Path | bytes]
PrivateRows = Callable[[Phase], list[int]]


def export(competition: Competition, phases: Sequence[Phase], out: Path, private: PrivateRows) -> list[str]:
    """Returns what was written, and what the organiser should know."""
    for phase in phases:
        if "run" not in phase.accepts or phase.scored_tasks:
            raise UsageError(f"{phase.name} cannot be exported: only a run() phase that labels score can.")
        if 0 in (phase.max_submissions, phase.max_daily):
            raise UsageError(f"{phase.name} has a limit of 0, which Codabench reads as no limit. Raise it.")
        plan.check(phase)
        preflight.check(competition, phase, score.scorer(phase))
    phases = sorted(phases, key=_start)
    together = all(
        one.deadline and _stamp(one.deadline) < _stamp(_start(later)) and _board(one) == _board(later)
        for one, later in pairwise(phases)
    )
    bundles, lines = {out: phases}, []
    if not together:
        lines.append(
            "Codabench's phases cannot overlap, and share one board, so each is a bundle of its own."
        )
        names = [re.sub(r"[^\w-]", "_", phase.name) for phase in phases]
        names = [name + f"-{at + 1}" * (names.count(name) > 1) for at, name in enumerate(names)]
        bundles = {
            out.with_stem(f"{out.stem}-{name}"): [one] for name, one in zip(names, phases, strict=True)
        }
    kit.write(competition, starting_kit := io.BytesIO())
    for path, own in bundles.items():
        title = competition.title + f": {own[0].name}" * (len(own) < len(competition.phases))
        files = _files(structs.replace(competition, phases=tuple(own)), title, private)
        with drafted(path) as draft:
            archive.pack(files | {"starting_kit.zip": starting_kit.getvalue()}, draft)
        lines.append(f"Wrote {path}.")
    lines.append("A bundle holds the hidden labels: upload it, but do not hand it out.")
    return [*lines, *dict.fromkeys(note for phase in phases for note in _notes(competition, phase))]


def _notes(competition: Competition, phase: Phase) -> Iterator[str]:
    plain = Phase(name=phase.name)
    keys = ("late_days", "memory_limit", "max_failures", "cores", "report", "command")
    if left := [key for key in keys if getattr(phase, key) != getattr(plain, key)]:
        yield f"Not carried over from {phase.name}: {', '.join(left)}."
    if len(phase.accepts) > 1:
        yield f"The bundle of {phase.name} takes run.py alone."
    if phase.private_fraction:
        yield f"Codabench scores {phase.name} on its public rows. Rank by the private ones here."
    if phase.time_limit + _SPARE > 600:
        yield f"Codabench's shared queue stops a run after 600 s, which cuts {phase.name} short."
    if competition.environment.python or competition.environment.packages:
        yield f"The environment is not carried over. Set docker_image in {MANIFEST}; it is {IMAGE}."


def _files(competition: Competition, title: str, private: PrivateRows) -> Files:
    scorer = archive.files_in(Path(scoring_program.__file__).parent)
    files: Files = {f"scoring_program/{name}": path for name, path in scorer.items()}
    tasks, phases, solved = [], [], dict[str, list[int]]()
    for at, phase in enumerate(competition.phases):
        own = _task_files(phase, private(phase))
        files |= {f"task{at}/{name}": data for name, data in own.items()}
        folders = {key: f"task{at}/{key}" for key in ("ingestion_program", "input_data", "reference_data")}
        tasks.append({"index": at, "name": phase.name, "scoring_program": "scoring_program"} | folders)
        phases.append(_phase(phase, at))
        for name in phase.examples:
            solved.setdefault(name, []).append(at)
    solutions = []
    for at, (name, indexes) in enumerate(solved.items()):
        if not (example := archive.files_in(competition.solution(name))):
            raise UsageError(f"The folder {name}, named as an example, is missing.")
        if "run.py" not in example:
            continue
        place = f"solutions/{at}-{Path(name).name}"
        files |= {f"{place}/{file}": path for file, path in example.items() if not path.is_symlink()}
        solutions.append({"index": at, "name": name, "path": place, "tasks": indexes})
    manifest = {
        "version": 2,
        "title": title[:256],
        "image": "logo.png",
        "docker_image": IMAGE,
        "terms": "pages/terms.md",
        "pages": [{"title": "Overview", "file": "pages/overview.md"}],
        "tasks": tasks,
        "solutions": solutions,
        "phases": phases,
        "leaderboards": [_board(competition.phases[0])],
    }
    return files | {
        # The times are text that looks like a timestamp, so YAML quotes them, as Codabench needs.
        MANIFEST: yaml.safe_dump(manifest, sort_keys=False, allow_unicode=True).encode(),
        "logo.png": _logo(),
        "pages/terms.md": _TERMS,
        "pages/overview.md": kit.rules_text(competition).encode(),
    }


def _task_files(phase: Phase, private: list[int]) -> Files:
    settings = {
        "inputs": phase.inputs,
        "output": phase.output,
        "forbidden": phase.forbidden_imports,
        "seconds": phase.time_limit,
    }
    labels = Path(phase.labels).name
    rules = phase.rules._asdict() | {"predictions": phase.output, "labels": labels, "private": private}
    inputs = plan.public_inputs(structs.replace(phase, public_inputs=True))
    command = b"command: python3 $ingestion_program/ingest.py $input $output $submission_program\n"
    return {
        "ingestion_program/metadata": command,
        "ingestion_program/ingest.py": Path(__file__).with_name("ingest.py"),
        "ingestion_program/settings.json": json.dumps(settings).encode(),
        **{
            f"ingestion_program/_judge/{path.name}": path
            for path in Path(driver.__file__).parent.glob("*.py")
        },
        **{f"input_data/{name}": read_data(path) for name, path in inputs.items()},
        f"reference_data/{labels}": read_data(phase.reference),
        "reference_data/rules.json": json.dumps(rules).encode(),
    }


def _phase(phase: Phase, at: int) -> dict[str, Any]:
    return {
        "index": at,
        "name": phase.name,
        "start": _stamp(_start(phase)),
        **({"end": _stamp(phase.deadline)} if phase.deadline else {}),
        "tasks": [at],
        "max_submissions": phase.max_submissions or 0,
        "max_submissions_per_day": phase.max_daily or 0,
        "execution_time_limit": math.ceil(phase.time_limit) + _SPARE,
        "starting_kit": "starting_kit.zip",
        # A run can print the hidden input, or write it as its output.
        "hide_output": not phase.public_inputs,
        "hide_prediction_output": not phase.public_inputs,
    }


def _board(phase: Phase) -> dict[str, Any]:
    rising = {name: scoring_program.METRICS[name].higher_is_better for name in phase.metrics}
    columns = [
        {"index": at, "key": key, "title": key, "sorting": "desc" if up else "asc", "precision": 4}
        for at, (key, up) in enumerate(({"score": phase.higher_is_better} | rising).items())
    ]
    return {"title": "Results", "key": "results", "submission_rule": _RULES[phase.counts], "columns": columns}


def _start(phase: Phase) -> dt.datetime:
    return phase.opens or _ALWAYS


def _stamp(moment: dt.datetime) -> str:
    return moment.astimezone(dt.UTC).strftime("%Y-%m-%d %H:%M:%S")


def _logo() -> bytes:
    """A podium."""
    from matplotlib.figure import Figure

    figure, out = Figure(figsize=(2.56, 2.56)), io.BytesIO()
    axes = figure.add_axes((0.1, 0.15, 0.8, 0.7))
    axes.bar(range(3), [2, 3, 1], width=0.9, color=["#8a97a6", "#d9a521", "#b0703c"])
    axes.set_axis_off()
    figure.savefig(out, format="png", dpi=100)
    return out.getvalue()
