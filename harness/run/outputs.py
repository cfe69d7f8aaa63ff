"""Take files out of a run's folder, where anything may lie: links, pipes, folders, endless files."""

import os
import stat
from pathlib import Path

import msgspec

from harness.run.job import Failure, Job, Keep
from harness.sandbox import Result, remove_tree
from harness.text import printable, some

MOST_FILES = 10_000


def read(path: Path, limit: int, name: str | None = None) -> bytes:
    """A plain file's bytes. No process of the run is left, so what is checked cannot change.

    `name` is what participants are told, where the run chose the real name.
    """
    name = name or path.name
    info = path.lstat()
    if not stat.S_ISREG(info.st_mode):
        raise Failure("bad_output", f"{name} is a link, a folder or a pipe. Write a plain file.")
    if info.st_size > limit:
        raise Failure("output_limit", f"{name} is larger than {limit:,} bytes. Write only what is asked for.")
    path.chmod(0o600)
    return path.read_bytes()


def cleared(folder: Path, name: str) -> Path:
    """A free path under real folders, whatever an earlier stage left there: a link would lead us outside."""
    *parents, last = name.split("/")
    folder.chmod(0o700)
    for parent in parents:
        folder /= parent
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
            folder.mkdir()
        folder.chmod(0o700)
    path = folder / last
    if path.is_dir() and not path.is_symlink():
        remove_tree(str(path))
    else:
        path.unlink(missing_ok=True)
    return path


def returned(path: Path, limit: int) -> msgspec.Raw:
    """The value that a graded function gave, written anew so that it cannot speak for another case."""
    import json

    try:
        return msgspec.Raw(json.dumps(json.loads(read(path, limit, "The returned value"))).encode())
    except (FileNotFoundError, ValueError, RecursionError):
        raise Failure("bad_output", "The function ended without returning a value.") from None


def collect(folder: Path, job: Job) -> dict[str, bytes]:
    path = folder / job.output
    path.parent.chmod(0o700)
    try:
        return {path.name: read(path, job.output_bytes)}
    except FileNotFoundError:
        given = {Path(file.to).name for file in job.files}
        others = sorted(name for name in os.listdir(path.parent) if name.endswith((".csv", ".txt")))
        others = [name for name in others if name not in given]
        public = (
            f"The run wrote no {path.name}. Write the predictions to the path given as the last argument."
        )
        found = f" Its folder holds {printable(some(others))}." if others else ""
        raise Failure("bad_output", public + found, public) from None


def kept(folder: Path, keep: Keep, result: Result | None, limit: int) -> dict[str, bytes]:
    top = folder / keep.folder
    top.parent.chmod(0o700)
    if top.is_symlink() or not top.is_dir():
        raise Failure("bad_output", "The output folder was removed or replaced. Write files into it.")
    files = _tree(top, limit)
    if keep.statuses is not None:
        facts: dict[str, object] = {"exitCode": "null", "ingestionExitCode": "null"}
        facts |= zip(keep.statuses, result.statuses if result else (), strict=True)
        seconds = f"{result.seconds:.6f}" if result else "null"
        ingested = seconds if "ingestionExitCode" in keep.statuses else "null"
        facts |= {"elapsedTime": seconds, "ingestionElapsedTime": ingested}
        files = {name: data for name, data in files.items() if not name.startswith("metadata/")}
        files["metadata"] = ("".join(f"{key}: {fact}\n" for key, fact in facts.items()) + keep.notes).encode()
    return {f"{keep.name}/{name}": data for name, data in files.items()}


def _tree(top: Path, limit: int) -> dict[str, bytes]:
    """The plain files below a folder. Links and pipes are left behind."""
    files: dict[str, bytes] = {}
    folders, size, count = [top], 0, 0
    for folder in folders:
        folder.chmod(0o700)
        for entry in os.scandir(folder):
            name, count = os.path.relpath(entry, top), count + 1
            size += entry.stat(follow_symlinks=False).st_size * entry.is_file(follow_symlinks=False)
            if size > limit or count > MOST_FILES or len(os.fsencode(name)) > 1024:
                raise Failure("output_limit", f"The output passes {limit:,} bytes or {MOST_FILES:,} files.")
            if entry.is_dir(follow_symlinks=False):
                folders.append(Path(entry))
            elif entry.is_file(follow_symlinks=False):
                files[name.encode(errors="replace").decode()] = read(Path(entry), limit)
    return files
