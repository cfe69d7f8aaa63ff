"""The job for each way to run a submission."""

import os
from pathlib import Path
from posixpath import basename

import msgspec
from msgspec import Struct, structs

from harness import layout
from harness.archive import MB, Archive, Rejected, opened
from harness.competition import Competition, Phase, read_data
from harness.errors import UsageError
from harness.run.inside.driver import ARGUMENTS
from harness.run.job import DRIVER, PYTHON, RUN, Call, File, Job, Stage, Upload
from harness.sandbox import Limits, Mount, Process
from harness.text import some

RESULTS = "results.json"
_WORK = f"{RUN}/work"


class Case(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    file: str
    function: str
    args: msgspec.Raw
    time_limit: float | None = None
    public: bool = False


def plan(competition: Competition, phase: Phase, path: Path, output_bytes: int) -> Job:
    """The job for the zip at `path`, or Rejected."""
    if any(task.meets_labels for task in phase.tasks) and not phase.allow_label_access:
        check(phase)  # the leave may have been withdrawn since the zip was accepted
    with opened(path, phase.caps) as zipped:
        way, root = zipped.locate(phase.entries)
        output = _predictions(zipped, phase) if way == "predictions" else phase.output
        stages: tuple[Stage, ...] = ()
        folders = ["work"]
        if phase.keeps_folder:
            from harness.run import ingestion

            root, stages, folders = ingestion.stages(phase, zipped, limits(phase))
    if way == "functions":
        output, stages = RESULTS, _case_stages(phase)
    elif way == "run":
        stages = (_run_stage(phase),)
    elif way == "command":
        stages = _command_stages(phase)
    return Job(
        upload=Upload(str(path), phase.caps, root, tuple(folders)),
        stages=stages,
        output="" if phase.keeps_folder else f"work/{output}",
        output_bytes=min(output_bytes, phase.disk_limit * MB),
        environment=competition.environment,
        forbidden=phase.forbidden_imports,
        hidden=hidden(competition),
        sees_labels=any(task.meets_labels for task in phase.tasks),
        # Programs that poll each other's files crash now and then on one that is half written.
        tries=4 if any(task.ingestion_during_scoring for task in phase.tasks) else 1,
    )


def check(phase: Phase, sandbox: str = "auto") -> None:
    """Raise UsageError if no zip could run, as when an input is missing."""
    if phase.scored_tasks:
        from harness.run import programs

        programs.check(phase, sandbox)
    if phase.graded_by_cases:
        _case_stages(phase)
    elif {"run", "command"} & set(phase.accepts):
        _inputs(phase)


def limits(phase: Phase) -> Limits:
    return Limits(
        phase.time_limit,
        phase.memory_limit,
        phase.process_limit,
        phase.disk_limit,
        phase.log_limit,
        phase.cores,
    )


def hidden(competition: Competition) -> tuple[str, ...]:
    """What no run may read, even where it lies under the system's folders or the interpreter's."""
    data = [Path(phase.data) for phase in competition.phases]
    answers = [phase.reference for phase in competition.phases]
    tasks = [task for phase in competition.phases for task in phase.scored_tasks]
    answers += [Path(folder) for task in tasks for folder in task.folders.values()]
    shipped = [layout.PACKAGE, layout.COMPETITIONS, layout.SOLUTIONS, layout.user_data()]
    return tuple(dict.fromkeys(map(str, [competition.folder, *data, *answers, *shipped])))


def cases(phase: Phase) -> list[Case]:
    path = phase.input(layout.CASES)
    try:
        return msgspec.json.decode(read_data(path).decode("utf-8-sig", "replace"), type=list[Case])
    except msgspec.DecodeError as error:
        raise UsageError(f"{path}: {error}") from None


def public_inputs(phase: Phase) -> dict[str, Path]:
    """The inputs that participants may have, by their names under input/."""
    files = {} if phase.tasks else _present(phase)
    if phase.graded_by_cases:
        return {
            name: path for case in cases(phase) if case.public for name, path in _arrays(case, files).items()
        }
    if phase.public_inputs:
        return files
    return {name: path for name, path in files.items() if name in phase.inputs[:-1]}


def _present(phase: Phase) -> dict[str, Path]:
    """The files under input/, by the names that a run sees."""
    folder = Path(phase.data, "input")
    paths = [Path(parent, name) for parent, _, names in os.walk(folder, followlinks=True) for name in names]
    return {
        path.relative_to(folder).as_posix().removesuffix(".gz"): path for path in sorted(paths, reverse=True)
    }


def _inputs(phase: Phase) -> tuple[File, ...]:
    """Each run gets copies, in its working folder, over any file of the same name in the zip."""
    files = _present(phase)
    if missing := [name for name in phase.inputs if name not in files]:
        folder = Path(phase.data, "input")
        raise UsageError(f"{folder} has no {some(missing)}. Add it, or set inputs in {layout.SETTINGS}.")
    return tuple(File(str(path), f"work/{name}") for name, path in files.items())


def _arrays(case: Case, files: dict[str, Path]) -> dict[str, Path]:
    """The files that a case's arguments name. A case is shown no others."""
    arguments = msgspec.json.decode(case.args, type=list[object])
    names = [str(value["npy"]) for value in arguments if isinstance(value, dict) and set(value) == {"npy"}]
    if missing := [name for name in names if name not in files]:
        raise UsageError(f"The case {case.name} names {some(missing)}, which is not among the inputs.")
    return {name: files[name] for name in names}


def _predictions(zipped: Archive, phase: Phase) -> str:
    """The member with the expected name; else the only one of its type; else the only one."""
    named = [name for name in zipped.members if basename(name) == phase.output]
    typed = [name for name in zipped.members if name.lower().endswith(Path(phase.output).suffix)]
    found = named or typed or list(zipped.members)
    if len(found) > 1:
        raise Rejected(f"Which of {some(found)} holds the predictions? Hand in one {phase.output}.")
    return found[0]


def _process(*argv: str) -> tuple[Process, ...]:
    mounts = (Mount(_WORK, writable=True),)
    return (Process(argv, _WORK, {"MPLBACKEND": "Agg"}, mounts, control=DRIVER in argv),)


def _driver(phase: Phase, file: str, function: str, *arguments: str) -> tuple[Process, ...]:
    return _process(PYTHON, "-c", DRIVER, file, function, " ".join(phase.forbidden_imports), *arguments)


def _paths(phase: Phase) -> list[str]:
    return [f"{_WORK}/{name}" for name in (*phase.inputs, phase.output)]


def _run_stage(phase: Phase) -> Stage:
    names = [Path(name).stem.replace("-", "_") + "_file" for name in phase.inputs]
    if names[-1:] == ["Xtest_file"]:
        names[-1] = "test_data_file"
    call = Call(f"run({', '.join([*names, 'pred_file'])}) in run.py")
    processes = _driver(phase, "run.py", "run", "paths", *_paths(phase))
    return Stage("run", processes, limits(phase), call=call, files=_inputs(phase))


def _command_stages(phase: Phase) -> tuple[Stage, ...]:
    run = Stage("run", _process(*phase.command, *_paths(phase)), limits(phase), files=_inputs(phase))
    if not phase.build:
        return (run,)
    own = structs.replace(limits(phase), seconds=phase.build_time_limit, memory_mb=phase.build_memory_limit)
    return Stage("build", _process(*phase.build), own, "build_error", setting_prefix="build_"), run


def _case_stages(phase: Phase) -> tuple[Stage, ...]:
    """Cases without a time limit of their own share what the others leave of the phase's."""
    found = cases(phase)
    spare = phase.time_limit - sum(case.time_limit or 0 for case in found)
    sharing = sum(case.time_limit is None for case in found)
    if spare < 0 or (sharing and not spare):
        raise UsageError(f"The cases' time limits add up to more than the time_limit of {phase.name}.")
    stages, present = [], _present(phase)
    for case in found:
        count = len(msgspec.json.decode(case.args, type=list[msgspec.Raw]))
        call = Call(f"{case.function} with {count} parameters in {case.file}", case.name)
        arrays = [File(str(path), f"work/{name}") for name, path in _arrays(case, present).items()]
        files = (*arrays, File(bytes(case.args), f"work/{ARGUMENTS}"))
        own = structs.replace(limits(phase), seconds=case.time_limit or spare / sharing)
        processes = _driver(phase, case.file, case.function, "case")
        stages.append(Stage(case.name, processes, own, call=call, files=files))
    return tuple(stages)
