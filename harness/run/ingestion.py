"""Run a submission as its bundle's platform would: one stage for each task, in a folder of its own."""

from posixpath import basename, dirname

from msgspec import structs

from harness.archive import Archive, Rejected
from harness.competition import Phase
from harness.competition.tasks import Task
from harness.run import programs
from harness.run.job import File, Keep, Stage
from harness.sandbox import Limits

_LONGEST_COMMAND = 4096  # with its variables filled in, it must still be one that the kernel starts
Lines = list[list[str]]
Step = tuple[Stage, list[str]]  # and the folders that the zip is unpacked to for it


def stages(phase: Phase, zipped: Archive, limits: Limits) -> tuple[str, tuple[Stage, ...], list[str]]:
    """The zip's root, the stages, and the folders that it is unpacked to."""
    takes_code = "bundle" in phase.accepts
    root = _root(zipped) if phase.platform == "codalab" else ""
    own = _own_commands(phase, zipped, root) if takes_code else None
    steps = []
    for at, task in enumerate(phase.scored_tasks):
        run = str(at)
        name = task.name if len(phase.scored_tasks) > 1 else "run"
        stage = Stage(name, (), limits, keep=Keep(f"{run}/output", run, () if takes_code else None))
        if task.ingestion_during_scoring:
            steps.append(_beside_scorer(phase, task, stage, run))
        elif takes_code and phase.platform == "codabench":
            steps.append(_on_codabench(task, stage, run, own))
        elif own is not None:
            steps.append(_on_codalab(task, stage, run, own))
        else:
            steps.append((stage, [f"{run}/output"]))
    is_code = own is not None or any(name.endswith(".py") for name in zipped.members)
    planned = tuple(_noting(stage, f"code: {str(is_code).lower()}\n") for stage, _ in steps)
    return root, planned, [folder for _, folders in steps for folder in folders]


def _noting(stage: Stage, line: str) -> Stage:
    assert stage.keep
    return structs.replace(stage, keep=structs.replace(stage.keep, notes=stage.keep.notes + line))


def _root(zipped: Archive) -> str:
    """CodaLab unwraps a folder that holds a metadata file."""
    wrapped = [name for name in zipped.members if basename(name) == "metadata" and name.count("/") == 1]
    return dirname(wrapped[0]) + "/" if wrapped and "metadata" not in zipped.members else ""


def _own_commands(phase: Phase, zipped: Archive, root: str) -> Lines | None:
    """None if the zip has no metadata file, by which both platforms tell code from results."""
    for name in programs.METADATA if phase.platform == "codabench" else [f"{root}metadata"]:
        if name in zipped.members:
            try:
                lines = programs.commands(next(zipped.chunks(name), b""), phase.platform)
                if sum(len(word) + 1 for line in lines for word in line) > _LONGEST_COMMAND:
                    raise ValueError(f"its command is longer than {_LONGEST_COMMAND:,} characters")
                return lines
            except ValueError as error:
                raise Rejected(f"{name} is not valid: {error}. Mend it, or leave it empty.") from None
    return None


def _on_codalab(task: Task, stage: Stage, run: str, own: Lines) -> Step:
    processes, files = {}, programs.copies(task.input, f"{run}/input")
    if own:
        processes["exitCode"] = programs.on_codalab(own, run, program="program")
    if task.ingestion:
        lines, home = programs.own_commands(task.ingestion, "codalab"), "ingestion_program"
        folders = {"program": home, home: home, "submission_program": "program", "hidden": "hidden"}
        processes["ingestionExitCode"] = programs.on_codalab(lines, run, **folders)
        files += programs.copies(task.ingestion, f"{run}/{home}")
        files += programs.copies(task.reference if task.ingestion_reads_labels else None, f"{run}/hidden")
    # Results often come with a metadata file that only describes them.
    unpacked = [f"{run}/program" if processes else f"{run}/output"]
    keep = Keep(f"{run}/output", run, tuple(processes))
    return structs.replace(stage, processes=(*processes.values(),), files=tuple(files), keep=keep), unpacked


def _on_codabench(task: Task, stage: Stage, run: str, own: Lines | None) -> Step:
    processes, files = {}, []
    folders = {"output": "output"} | ({"input_data": "input_data"} if task.input else {})
    if own:
        seen = folders | {"program": "submission"}
        processes["exitCode"] = programs.on_codabench(own, run, seen, predictions="output")
    if task.ingestion:
        seen = folders | {"program": "ingestion", "ingested_program": "submission"}
        lines = programs.own_commands(task.ingestion, "codabench")
        processes["ingestionExitCode"] = programs.on_codabench(
            lines, run, seen, input="input_data", predictions="output"
        )
        files += programs.copies(task.ingestion, f"{run}/ingestion")
    files += programs.copies(task.input if processes else None, f"{run}/input_data")
    unpacked = [f"{run}/submission"] * bool(processes) + [f"{run}/output"] * (own is None or not processes)
    # Result submissions rely on it that a crash of ingestion is ignored.
    keep = Keep(f"{run}/output", run, tuple(processes))
    ran = (*processes.values(),)
    return structs.replace(stage, processes=ran, failure=None, files=tuple(files), keep=keep), unpacked


def _beside_scorer(phase: Phase, task: Task, stage: Stage, run: str) -> Step:
    """Unlike on Codabench, ingestion has an output folder of its own, so it cannot write the scores."""
    assert task.ingestion
    scorer, files = programs.scoring(phase, task, run)
    seen = {"program": "ingestion", "output": "ingestion_output", "ingested_program": "input/res"}
    given = ["shared", "input_data", "input" if task.ingestion_reads_labels else "input/res"]
    lines = programs.own_commands(task.ingestion, "codabench")
    ingestion = programs.on_codabench(lines, run, seen | {name: name for name in given}, input="input_data")
    files += programs.copies(task.ingestion, f"{run}/ingestion")
    files += programs.copies(task.input, f"{run}/input_data")
    files.append(File(b"exitCode: null\nelapsedTime: null\n", f"{run}/input/res/metadata"))
    keep = Keep(f"{run}/output", run, ("exitCode", "ingestionExitCode"), f"scorer: {programs.digest(task)}\n")
    both = structs.replace(stage, processes=(scorer, ingestion), failure=None, files=tuple(files), keep=keep)
    return both, [f"{run}/input/res"]
