"""Imports point down the list in docs/architecture.md, and the manual names all that there is."""

import ast
import graphlib
import importlib.util
import re
import subprocess
import sys

import click
import pytest

from harness.cli.group import cli
from harness.competition.settings import PhaseSettings, Settings
from harness.execution.environment import Environment
from harness.execution.programs import Task
from harness.scorers.columns import Column
from tests.support import ROOT, program

DOCS = {
    path.name: path.read_text()
    for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
}


def layers():
    """Each part's height, from the table of the manual."""
    rows = re.findall(
        r"(?m)^\| (`[^|]+`) \|",
        DOCS["architecture.md"].split("## Layers")[1].split("\n## ")[0],
    )
    return {
        name: -at for at, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)
    }


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = ".".join(path.relative_to(ROOT).parent.parts)
            relative = "." * node.level + (node.module or "")
            module = importlib.util.resolve_name(relative, package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    height, upwards = layers(), []
    for path in (ROOT / "harness").rglob("*.py"):
        part = path.relative_to(ROOT / "harness").parts[0].removesuffix(".py")
        for name in imports(path):
            other = name.startswith("harness.") and name.split(".")[1]
            if (
                other
                and part not in ("__main__", other)
                and height[other] >= height[part]
            ):
                upwards.append(f"{path.relative_to(ROOT)} imports {name}")
    assert upwards == []


def test_there_is_no_import_cycle_even_inside_functions_or_for_types():
    paths = [*(ROOT / "harness").rglob("*.py"), *(ROOT / "scoring_program").glob("*.py")]
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in paths
    }
    graph = {
        module: {
            name if name in modules else name.rpartition(".")[0] for name in imports(path)
        }
        for module, path in modules.items()
    }
    assert "scoring_program.table" in graph["scoring_program.ids"]
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError


def test_a_board_needs_no_numpy(course):
    course.submit(program())
    command = [sys.executable, "-X", "importtime", "-m", "harness", *course.options()]
    done = subprocess.run([*command, "leaderboard"], capture_output=True, text=True)
    assert "100.0000" in done.stdout
    assert "click" in done.stderr and "numpy" not in done.stderr


@pytest.mark.parametrize(
    "folder", ["scoring_program", "harness/execution/inside", "submissions"]
)
def test_what_runs_alone_imports_nothing_of_the_engine(folder):
    names = {
        name.split(".")[0]
        for path in (ROOT / folder).rglob("*.py")
        for name in imports(path)
        if not name.startswith(folder.replace("/", "."))
    }
    assert names and not names & {"harness", "msgspec", "click"}


def test_a_submit_loads_no_heavy_library(course):
    arguments = [*course.options(), "submit", course.zip(program())]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "harness", *arguments],
        capture_output=True,
        text=True,
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "click" in loaded) == (0, True)
    assert not loaded & {
        "pandas",
        "matplotlib",
        "yaml",
        "flask",
        "distributed",
        "logging",
    }


def commands(group, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def test_every_command_and_option_is_documented():
    rows = DOCS["commands.md"].splitlines()
    for path, command in commands(cli):
        own = " ".join(row for row in rows if row.startswith(f"| `{' '.join(path)}"))
        options = [one.opts for one in command.params if isinstance(one, click.Option)]
        assert own, path
        assert [
            names for names in options if not any(name in own for name in names)
        ] == [], path


@pytest.mark.parametrize(
    ("table", "page"),
    [
        (Settings, "settings"),
        (Environment, "settings"),
        (PhaseSettings, "settings"),
        (Task, "codalab"),
        (Column, "scorer"),
    ],
)
def test_every_setting_is_documented(table, page):
    keys = set(table.__struct_encode_fields__)
    assert {
        key for key in keys if not re.search(rf"`[\[a-z.]*\b{key}\b", DOCS[f"{page}.md"])
    } == set()


def test_links_lead_somewhere():
    links = [
        (name, to)
        for name, text in DOCS.items()
        for to in re.findall(r"\]\((?!http|#)([^)#]+)", text)
    ]
    assert {name for name in DOCS if name != "README.md"} <= {
        to.removeprefix("docs/") for _, to in links
    }
    assert [
        (name, to)
        for name, to in links
        if not (ROOT / ("docs" * (name != "README.md")) / to).exists()
    ] == []
