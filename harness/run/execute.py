"""Carry out a job on this machine."""

import os
import re
import shutil
import site
from pathlib import Path

import msgspec
from msgspec import structs

from harness import archive, sandbox
from harness.errors import UsageError
from harness.run import diagnose, outputs
from harness.run.environment import Interpreter, interpreter
from harness.run.inside import driver
from harness.run.job import DRIVER, PYTHON, RUN, Failure, File, Job, Outcome, Stage, our_fault
from harness.sandbox import Mount, Process, Result

_INSIDE = os.path.dirname(os.path.realpath(driver.__file__))
# Loads the driver's folder as a package, as nothing around that folder can be seen from the sandbox.
_BOOTSTRAP = (
    f"import sys; sys.path[0] = {_INSIDE!r}; sys.modules['_judge'] = package = type(sys)('_judge'); "
    "package.__path__ = sys.path[:1]; import _judge.driver; _judge.driver.main()"
)


def execute(job: Job) -> Outcome:
    """Every fault becomes a verdict. Only Ctrl-C, as sandbox.Cancelled, is raised."""
    for _ in range(job.tries):
        results: list[tuple[Stage, Result]] = []
        outcome = _once(job, results)
        if outcome.verdict or not any(any(result.statuses) for _, result in results):
            break
    return outcome


def _once(job: Job, results: list[tuple[Stage, Result]]) -> Outcome:
    try:
        kind, python = sandbox.choose(job.sandbox), interpreter(job.environment)
        with sandbox.scratch() as folder:
            try:
                _place(job, folder)
                outcome = Outcome(None, outputs=_run(job, kind, python, folder, results))
            except archive.Rejected as error:
                outcome = Outcome("rejected", str(error), str(error))
            except Failure as failure:
                outcome = Outcome(failure.verdict, failure.message, failure.public)
    except (OSError, UsageError, sandbox.SandboxError, sandbox.Unavailable) as error:
        return our_fault(error)
    return structs.replace(
        outcome,
        log=_log(results),
        seconds=sum(result.seconds for _, result in results),
        memory_mb=max((result.memory_mb for _, result in results), default=0),
        sandbox=kind,
        versions=python.versions(),
    )


def _place(job: Job, folder: Path) -> None:
    for stage in job.stages:
        for process in stage.processes:
            for mount in process.mounts:
                if mount.source.startswith(RUN):
                    Path(mount.source.replace(RUN, str(folder))).mkdir(parents=True, exist_ok=True)
    if upload := job.upload:
        # What the job provides, or expects to be written, must not come from the zip.
        ours = [file.to for file in job.files] + ([job.output] if job.stages else [])
        with archive.opened(upload.path, upload.caps) as zipped:
            for to in upload.to:
                skip = {path.removeprefix(to + "/") for path in ours if path.startswith(to + "/")}
                zipped.unpack(folder / to, upload.root, skip)


def _write(file: File, folder: Path) -> None:
    target = outputs.cleared(folder, file.to)
    if isinstance(file.source, bytes):
        target.write_bytes(file.source)
    elif file.source.endswith(".gz") and target.suffix != ".gz":
        import gzip

        with gzip.open(file.source) as packed, target.open("wb") as out:
            shutil.copyfileobj(packed, out, archive.MB)
    else:
        shutil.copyfile(file.source, target)
        if os.access(file.source, os.X_OK):
            target.chmod(0o755)


def _run(
    job: Job, kind: str, python: Interpreter, folder: Path, results: list[tuple[Stage, Result]]
) -> dict[str, bytes]:
    work = folder / "work"
    # An install of this package beside the interpreter holds the shipped labels.
    hidden = [*job.hidden, *(f"{packages}/harness" for packages in python.sites)]
    cases: dict[str, dict[str, object]] = {}
    kept: dict[str, bytes] = {}
    for stage in job.stages:
        case = stage.call and stage.call.case
        try:
            if cases:  # an earlier case has read hidden arguments, and must leave nothing for this one
                sandbox.remove_tree(str(work))
                _place(job, folder)
            if stage.call:
                outputs.cleared(work, driver.REPORT)
                outputs.cleared(work, driver.RESULT)
            for file in stage.files:
                _write(file, folder)
            result = None
            if processes := [_filled(_mounted(one, kind), python, folder) for one in stage.processes]:
                result = sandbox.run(kind, processes, stage.limits, folder, hidden)
                results.append((stage, result))
                diagnose.check(job, stage, result, work, python)
            if stage.keep:
                kept |= outputs.kept(folder, stage.keep, result, job.output_bytes // len(job.stages))
            if case:
                cases[case] = {"value": outputs.returned(work / driver.RESULT, job.output_bytes)}
        except Failure as failure:
            if not case:
                raise
            cases[case] = {"error": failure.public}
    if not cases:
        return outputs.collect(folder, job) if job.output else kept
    if all(result.control.startswith(driver.STARTED + driver.REJECTED) for _, result in results):
        raise archive.Rejected(" ".join(dict.fromkeys(str(case["error"]) for case in cases.values())))
    return {Path(job.output).name: msgspec.json.encode(cases)}


def _mounted(process: Process, kind: str) -> Process:
    """Without private mounts, a process is told where its folders really lie."""
    sources = {mount.target: mount.source for mount in process.mounts if mount.target}
    if kind == "bubblewrap" or not sources:
        return process
    target = re.compile(rf"(?:{'|'.join(map(re.escape, sorted(sources, reverse=True)))})(?!\w)")
    cwd, *argv = (target.sub(lambda found: sources[found[0]], text) for text in (process.cwd, *process.argv))
    mounts = tuple(structs.replace(mount, target=None) for mount in process.mounts)
    return Process(tuple(argv), cwd, process.env, mounts)


def _filled(process: Process, python: Interpreter, folder: Path) -> Process:
    def fill(text: str) -> str:
        return text.replace(RUN, str(folder)).replace(PYTHON, python.executable).replace(DRIVER, _BOOTSTRAP)

    variables = {
        "PATH": f"{os.path.dirname(python.executable)}:/usr/local/bin:/usr/bin:/bin",
        "PYTHONUNBUFFERED": "1",  # or the output before a time-out is lost
    }
    if python.user_base:
        variables["PYTHONUSERBASE"] = python.user_base
    elif site.getusersitepackages() in python.sites:
        variables["PYTHONUSERBASE"] = site.getuserbase()
    mounts = [Mount(path) for path in (*python.folders(), *[_INSIDE] * (DRIVER in process.argv))]
    mounts += [structs.replace(mount, source=fill(mount.source)) for mount in process.mounts]
    variables |= {name: fill(value) for name, value in process.env.items()}
    return Process(
        tuple(map(fill, process.argv)), fill(process.cwd), variables, tuple(mounts), process.control
    )


def _log(results: list[tuple[Stage, Result]]) -> bytes:
    logs = [(stage.name, log) for stage, result in results for log in result.logs]
    if len(logs) == 1:
        return logs[0][1]
    return b"".join(b"--- %s\n%s\n" % (name.encode(), log.rstrip()) for name, log in logs if log)
