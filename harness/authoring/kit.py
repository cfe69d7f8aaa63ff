"""What students are given: the rules, the training data, the starter code and the checker."""

import importlib.metadata
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import tomli_w

import scoring_program
from harness import archive, layout
from harness.competition import Competition, Phase
from harness.execution.data import read_data
from harness.execution.programs import WITHHELD
from harness.text import markdown_cell

_COUNTS = {
    "chosen": "The entry that you choose counts, or else your best.",
    "all": "Every entry is ranked.",
}
_HOW = """
## Before you hand in

Put your code in a folder here{start}. With Python 3.11 or later, in this folder:

    python bundle.py FOLDER              # builds FOLDER.zip, and checks it as the judge will
    python -m pip install -r requirements.txt
    python -m harness check FOLDER.zip   # a free trial, with the whole log
"""


def rules_text(competition: Competition) -> str:
    """Markdown: the organiser's rules.md, then the rules as the settings have them now."""
    page = competition.folder / "rules.md"
    own = f"# {markdown_cell(competition.title)}"
    if page.exists():
        own = page.read_text("utf-8-sig", "replace")
    parts = [own.strip(), "## The rules in force"]
    for phase in competition.phases:
        rules = "\n".join(f"- {rule}" for rule in _rules(competition, phase))
        parts.append(f"### {markdown_cell(phase.name)}\n\n{rules}")
    return "\n\n".join(parts) + "\n"


def _rules(competition: Competition, phase: Phase) -> Iterator[str]:
    policy, limits = phase.policy, phase.limits
    yield f"Score: {phase.scorer.describe()}."
    yield f"A run may take {limits.seconds:g} s, {limits.memory_mb:,} MB and {limits.cores} core(s)."
    if policy.opens:
        yield f"Opens {competition.clock(policy.opens.timestamp())}."
    if policy.deadline:
        yield f"Due {competition.clock(policy.due())}."
    if policy.deadline and policy.late_days:
        penalty = f", at {policy.late_penalty:.0%} of the score a day"
        yield f"Work is taken for {policy.late_days} more days{penalty if policy.late_penalty else ''}."
    if policy.max_submissions is not None:
        yield f"{policy.max_submissions} scored submissions; failed runs are free."
    if policy.max_daily is not None:
        yield f"At most {policy.max_daily} a day."
    yield _COUNTS.get(policy.counts, f"Your {policy.counts} entry counts.")
    if policy.private_fraction:
        yield f"The final ranking uses a private {policy.private_fraction:.0%} of the test rows."
    forbidden = [name for runner in phase.runners for name in runner.forbidden]
    if forbidden:
        yield f"Forbidden imports: {markdown_cell(', '.join(dict.fromkeys(forbidden)))}."
    if policy.report:
        yield f"Put {markdown_cell(policy.report)} in the zip."


def participant_files(competition: Competition) -> dict[str, Path | bytes]:
    """The data and the starter code. Each file is picked by name, so that no hidden one comes along."""
    files: dict[str, Path | bytes] = {}
    folders = {"starter": competition.starter} if competition.starter else {}
    for phase in competition.phases:
        folders |= {folder.name: folder for folder in phase.handouts}
        for name, source in phase.dataset.public_files().items():
            if isinstance(source, Path) and source.name != Path(name).name:
                source = read_data(source)  # it is kept compressed
            files[f"{_data_folder(competition, phase)}/{name}"] = source
    for top, folder in folders.items():
        own = archive.files_in(folder).items()
        files |= {f"{top}/{name}": path for name, path in own if not path.is_symlink()}
    return files


def write(competition: Competition, out: IO[bytes] | Path) -> None:
    files = participant_files(competition)
    raw = tomllib.loads((competition.folder / layout.SETTINGS).read_text("utf-8-sig"))
    raw["phase"] = [
        table for table in raw["phase"] if table["name"] in competition.spellings
    ]
    # Without its programs there is nothing to check.
    if all("task" in table for table in raw["phase"]):
        return archive.pack(files | {"README.md": rules_text(competition).encode()}, out)
    how = _HOW.format(
        start=", such as a copy of `starter`" if competition.starter else ""
    )
    files["README.md"] = (rules_text(competition) + how).encode()
    files[layout.SETTINGS] = _settings(competition, raw)
    files["bundle.py"] = (
        b"from harness.bundling import main\n\nraise SystemExit(main())\n"
    )
    needs = importlib.metadata.requires("harness-judge") or []
    files["requirements.txt"] = "".join(
        f"{need}\n" for need in needs if "extra ==" not in need
    ).encode()
    shipped = {layout.COMPETITIONS, layout.SOLUTIONS}
    for package in (layout.PACKAGE, Path(scoring_program.__file__).parent):
        for path in package.rglob("*.py"):
            if shipped.isdisjoint(path.parents):
                files[path.relative_to(package.parent).as_posix()] = path
    return archive.pack(files, out)


def _data_folder(competition: Competition, phase: Phase) -> str:
    folders = list(dict.fromkeys(phase.dataset.folder for phase in competition.phases))
    return (
        "data" if len(folders) == 1 else f"data{folders.index(phase.dataset.folder) + 1}"
    )


def _settings(competition: Competition, raw: dict[str, Any]) -> bytes:
    """Without the organiser's comments, or paths of their machine."""
    for table, phase in zip(raw["phase"], competition.phases, strict=True):
        for part in (table, *table.get("task", ())):
            if "scorer" in part:
                part["scorer"] = WITHHELD
        if "task" not in table:
            table["data"] = _data_folder(competition, phase)
    if "/" in raw.get("environment", {}).get("python", ""):
        del raw["environment"]["python"]
    if competition.starter:
        raw["starter"] = "starter"
    return tomli_w.dumps(raw).encode()
