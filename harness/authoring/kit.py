"""What students are given: the rules, the training data, the starter code and the checker."""

import importlib.metadata
import tomllib
from pathlib import Path
from typing import IO, Any

import tomli_w

import scoring_program
from harness import archive, layout
from harness.competition import Competition, Phase
from harness.execution.data import read_data
from harness.execution.programs import WITHHELD
from harness.text import markdown_cell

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
    own = (
        page.read_text("utf-8-sig", "replace")
        if page.exists()
        else f"# {markdown_cell(competition.title)}"
    )
    phases = [
        f"### {markdown_cell(phase.name)}\n\n"
        + "\n".join(f"- {rule}" for rule in _rules(competition, phase))
        for phase in competition.phases
    ]
    return "\n\n".join([own.strip(), "## The rules in force", *phases]) + "\n"


def _rules(competition: Competition, phase: Phase) -> list[str]:
    policy, limits, clock = phase.policy, phase.limits, competition.clock
    penalty = (
        f", at {policy.late_penalty:.0%} of the score a day"
        if policy.late_penalty
        else ""
    )
    forbidden = dict.fromkeys(
        name for runner in phase.runners for name in runner.forbidden
    )
    counts = {
        "chosen": "The entry that you choose counts, or else your best.",
        "all": "Every entry is ranked.",
    }
    rules = [
        f"Score: {phase.scorer.describe()}.",
        f"A run may take {limits.seconds:g} s, {limits.memory_mb:,} MB and {limits.cores} core(s).",
        policy.opens and f"Opens {clock(policy.opens.timestamp())}.",
        policy.deadline and f"Due {clock(policy.due())}.",
        policy.deadline
        and policy.late_days
        and f"Work is taken for {policy.late_days} more days{penalty}.",
        policy.max_submissions is not None
        and f"{policy.max_submissions} scored submissions; failed runs are free.",
        policy.max_daily is not None and f"At most {policy.max_daily} a day.",
        counts.get(policy.counts, f"Your {policy.counts} entry counts."),
        policy.private_fraction
        and f"The final ranking uses a private {policy.private_fraction:.0%} of the test rows.",
        forbidden and f"Forbidden imports: {markdown_cell(', '.join(forbidden))}.",
        policy.report and f"Put {markdown_cell(policy.report)} in the zip.",
    ]
    return [rule for rule in rules if isinstance(rule, str)]


def participant_files(competition: Competition) -> dict[str, Path | bytes]:
    """The data and the starter code. Each file is picked by name, so that no hidden one comes along."""
    files: dict[str, Path | bytes] = {}
    folders = {"starter": competition.starter} if competition.starter else {}
    for phase in competition.phases:
        folders |= {folder.name: folder for folder in phase.handouts}
        for name, source in phase.dataset.public_files().items():
            is_packed = isinstance(source, Path) and source.name != Path(name).name
            data = read_data(source) if isinstance(source, Path) and is_packed else source
            files[f"{_data_folder(competition, phase)}/{name}"] = data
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
    if all(
        "task" in table for table in raw["phase"]
    ):  # without its programs there is nothing to check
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
    for package in (layout.PACKAGE, Path(scoring_program.__file__).parent):
        for path in package.rglob("*.py"):
            if not any(
                path.is_relative_to(shipped)
                for shipped in (layout.COMPETITIONS, layout.SOLUTIONS)
            ):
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
        for part in filter(lambda one: "scorer" in one, (table, *table.get("task", ()))):
            part["scorer"] = WITHHELD
        if "task" not in table:
            table["data"] = _data_folder(competition, phase)
    if "/" in raw.get("environment", {}).get("python", ""):
        del raw["environment"]["python"]
    if competition.starter:
        raw["starter"] = "starter"
    return tomli_w.dumps(raw).encode()
