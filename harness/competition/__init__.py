"""competition.toml as frozen, validated values. docs/settings.md describes every key."""

import datetime as dt
import re
import tomllib
import zlib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field, structs

import scoring_program
from harness import layout
from harness.competition import dates
from harness.competition.tasks import Column, Name, Task, program_faults
from harness.errors import UsageError
from harness.text import nearest

Way = Literal["run", "command", "functions", "predictions", "results", "bundle"]
Count = Annotated[int, Meta(gt=0, le=1 << 30)]
Seconds = Annotated[float, Meta(gt=0, le=1e7)]
Share = Annotated[float, Meta(ge=0, le=1e6)]


class Settings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Environment(Settings, frozen=True):
    """What submissions run on. With neither key, the harness's own interpreter."""

    python: Name | None = None
    packages: tuple[Name, ...] = ()


class Phase(Settings, frozen=True):
    name: Name
    aliases: tuple[Name, ...] = ()
    data: str = "data"
    examples: tuple[str, ...] = ()

    # How it runs
    accepts: Annotated[tuple[Way, ...], Meta(min_length=1)] = ("run",)
    inputs: tuple[Name, ...] = ("Xtrain.csv", "Ytrain.csv", "Xtest.csv")
    output: Name = "predictions.csv"
    entry: Name = layout.DEFAULT_ENTRY
    build: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    forbidden_imports: tuple[str, ...] = ()
    public_inputs: bool = False

    # How it is scored
    labels: Name = "Ytest.csv"
    metrics: dict[str, float] = field(default_factory=lambda: dict(scoring_program.Rules().weights))
    positive: str | int = "1"
    classes: tuple[str | int, ...] = ()
    id_column: str | None = None
    label_column: str | None = None
    private_fraction: Annotated[float, Meta(ge=0, lt=1)] = 0

    # Or by the organiser's program: one, or one for each task of an imported bundle
    scorer: Name | None = None
    tasks: tuple[Task, ...] = field(default=(), name="task")
    columns: tuple[Column, ...] = field(default=(), name="column")
    primary: Name | None = None
    across_tasks: Literal["mean", "best"] = "mean"
    platform: Literal["codalab", "codabench"] = "codabench"
    detailed_results: bool = False
    allow_label_access: bool = False
    handouts: tuple[Name, ...] = ()

    # Limits; sizes are in MB, but for the log's, in kB
    time_limit: Seconds = 300
    memory_limit: Count = 4096
    build_time_limit: Seconds = 120
    build_memory_limit: Count = 4096
    scorer_time_limit: Seconds = 300
    scorer_memory_limit: Count = 4096
    process_limit: Count = 256
    disk_limit: Count = 2048
    log_limit: Count = 256
    cores: Count = 1
    upload_limit: Count = layout.Caps().upload_limit
    unpacked_limit: Count = layout.Caps().unpacked_limit
    member_limit: Count = layout.Caps().member_limit

    # Rules of the course
    max_submissions: Annotated[int, Meta(ge=0)] | None = None
    max_daily: Annotated[int, Meta(ge=0)] | None = None
    max_failures: Count = 100
    opens: dt.datetime | None = None
    deadline: dt.datetime | None = None
    late_days: Annotated[int, Meta(ge=0, le=3650)] = 0
    late_penalty: Annotated[float, Meta(ge=0, le=1)] = 0
    counts: Literal["best", "latest", "chosen", "all"] = "best"
    report: Name | None = None
    weight: Share | None = None

    @property
    def rules(self) -> scoring_program.Rules:
        classes = tuple(map(str, self.classes))
        return scoring_program.Rules(
            self.metrics, str(self.positive), self.id_column, self.label_column, classes
        )

    @property
    def caps(self) -> layout.Caps:
        return layout.Caps(self.upload_limit, self.unpacked_limit, self.member_limit)

    @property
    def graded_by_cases(self) -> bool:
        return "functions" in self.accepts

    @property
    def scored_tasks(self) -> tuple[Task, ...]:
        """Empty unless a program scores the phase."""
        return (Task(scorer=self.scorer, reference=f"{self.data}/reference"),) if self.scorer else self.tasks

    @property
    def takes_uploads(self) -> bool:
        return bool({"predictions", "results"} & set(self.accepts))

    @property
    def keeps_folder(self) -> bool:
        """Whether the scorer is given a folder of results, not one file."""
        return self.accepts[0] in ("results", "bundle")

    @property
    def shown_columns(self) -> tuple[Column, ...]:
        return self.columns or (Column(key="score"),)

    @property
    def ranked_by(self) -> Column:
        return next(column for column in self.shown_columns if self.primary in (None, column.key))

    @property
    def measure(self) -> Column:
        """The column that is stored as the score: the primary one, unless that depends on the others'."""
        key = self.ranked_by.of[0] if self.ranked_by.by_rank else self.ranked_by.key
        return next(column for column in self.shown_columns if column.key == key)

    @property
    def higher_is_better(self) -> bool:
        if self.scored_tasks:
            return self.ranked_by.order == "desc"
        return self.graded_by_cases or scoring_program.higher_is_better(self.metrics)

    @property
    def entries(self) -> dict[str, tuple[str, ...]]:
        return {way: layout.entry_files(way, self.entry, Path(self.data)) for way in self.accepts}

    @property
    def reference(self) -> Path:
        """The file of answers."""
        return stored(Path(self.data, "reference", "expected.json" if self.graded_by_cases else self.labels))

    def input(self, name: str) -> Path:
        return stored(Path(self.data, "input", name))


class Competition(Settings, frozen=True):
    title: Name
    phases: Annotated[tuple[Phase, ...], Meta(min_length=1)] = field(name="phase")
    timezone: str | None = None
    starter: str | None = None
    environment: Environment = Environment()
    marks: dict[str, Share] = field(default_factory=dict)
    home: str = ""  # set by load()

    @property
    def folder(self) -> Path:
        return Path(self.home)

    @property
    def zone(self) -> dt.tzinfo:
        return dates.zone_named(self.timezone)

    @property
    def default_state(self) -> Path:
        is_shipped = self.folder.parent == layout.COMPETITIONS
        return layout.user_data() / self.folder.name if is_shipped else self.folder / ".harness"

    @property
    def spellings(self) -> dict[str, tuple[str, ...]]:
        return {phase.name: (phase.name, *phase.aliases) for phase in self.phases}

    def phase(self, name: str) -> Phase:
        for phase in self.phases:
            if name.casefold() in map(str.casefold, (phase.name, *phase.aliases)):
                return phase
        raise UsageError(f"{self.title} has no phase {name}. {nearest(name, self.spellings)}")

    def solution(self, name: str) -> Path:
        """The folder of the starter code or of an example: the competition's own, or a shipped one."""
        return own if (own := self.folder / name).is_dir() else layout.SOLUTIONS / name

    def instant(self, text: str) -> float:
        """A time as an organiser types it. A bare date is the end of that day."""
        return dates.moment_of(text, self.timezone, dt.time.max).timestamp()

    def clock(self, instant: float) -> str:
        return dt.datetime.fromtimestamp(instant, self.zone).strftime("%Y-%m-%d %H:%M:%S %Z")


def stored(path: Path) -> Path:
    """A data file may be kept as NAME.gz."""
    packed = path.with_name(path.name + ".gz")
    return packed if not path.exists() and packed.exists() else path


def read_data(path: Path) -> bytes:
    try:
        if path.suffix != ".gz":
            return path.read_bytes()
        import gzip

        return gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"The competition's file {path} cannot be read: {cause}.") from None


def load(folder: Path) -> Competition:
    path = folder / layout.SETTINGS
    try:
        raw = tomllib.loads(path.read_text("utf-8-sig"))
        dates.settle_dates(raw)
        if "home" in raw:
            raise UsageError("unknown key home.")
        competition = msgspec.convert(raw, Competition)
        dates.zone_named(competition.timezone)
        phases = tuple(_checked(phase, folder) for phase in competition.phases)
        phases = _with_secrets(phases, [table.get("public_inputs") for table in raw["phase"]])
        names = [name.casefold() for phase in phases for name in (phase.name, *phase.aliases)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UsageError(f"the phase name {repeated[0]} is used twice.")
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {_explain(str(error))}") from None
    except (ValueError, OSError, UsageError, scoring_program.BadReference) as error:
        raise UsageError(f"{path}: {error}") from None
    environment = competition.environment
    if environment.python and "/" in environment.python:
        python = folder / Path(environment.python).expanduser()
        environment = structs.replace(environment, python=str(python))
    return structs.replace(competition, phases=phases, environment=environment, home=str(folder))


def _with_secrets(phases: tuple[Phase, ...], said: list[bool | None]) -> tuple[Phase, ...]:
    """Whoever uploads predictions needs the test input. `said` is each phase's public_inputs, if written."""
    phases = tuple(
        structs.replace(phase, public_inputs=True) if phase.takes_uploads and not phase.tasks else phase
        for phase in phases
    )
    for phase, public in zip(phases, said, strict=True):
        if public is False and phase.public_inputs:
            raise UsageError(
                f"phase {phase.name}: it takes uploaded predictions, so its test input must be handed out. "
                "Take out public_inputs = false, or accept only code."
            )
        for other in phases if public is False else ():
            if other.public_inputs and other.data == phase.data and {*phase.inputs[-1:]} & {*other.inputs}:
                raise UsageError(
                    f"phase {phase.name}: public_inputs is false, but {other.name} hands out the same "
                    f"{phase.inputs[-1]}. Give each phase a test input of its own."
                )
    return phases


def _checked(phase: Phase, folder: Path) -> Phase:
    faults = {
        'accepts "command" needs a command.': "command" in phase.accepts and not phase.command,
        '"functions" cannot be mixed with other ways.': phase.graded_by_cases and len(phase.accepts) > 1,
        "private_fraction needs rows, and cases are not rows.": phase.graded_by_cases
        and phase.private_fraction,
        "it opens after its deadline.": phase.opens and phase.deadline and phase.opens > phase.deadline,
        "inputs and output are plain file names.": "/" in "".join((*phase.inputs, phase.output)),
        "forbidden_imports takes names as they are imported: sklearn, not scikit-learn.": not all(
            part.isidentifier() for name in phase.forbidden_imports for part in name.split(".")
        ),
        "output has the name of an input.": phase.output in phase.inputs,
    }
    for fault, found in (faults | program_faults(phase)).items():
        if found:
            raise UsageError(f"phase {phase.name}: {fault}")
    _ = phase.higher_is_better  # refuses unknown metrics
    scorer, tasks = phase.scorer and str(folder / phase.scorer), tuple(t.under(folder) for t in phase.tasks)
    return structs.replace(phase, data=str(folder / phase.data), scorer=scorer, tasks=tasks)


def _explain(error: str) -> str:
    error = re.sub(r"\$\.phase\[(\d+)\]", lambda found: f"phase {int(found[1]) + 1}", error).replace("$.", "")
    if unknown := re.match(r"Object contains unknown field `(.*?)`(?: - at `(\w+)(.*)`)?", error):
        tables: dict[str, type[Struct]] = {"phase": Phase, "environment": Environment}
        tables |= {"task": Task, "column": Column}
        inner = re.findall("[a-z]+", unknown[3] or "")
        keys = tables.get(inner[-1] if inner else unknown[2], Competition).__struct_encode_fields__
        where = f" in {unknown[2]}{unknown[3]}" if unknown[2] else ""
        if not where and unknown[1] in Phase.__struct_fields__:
            return f"{unknown[1]} belongs under a [[phase]]."
        if where and unknown[1] in Competition.__struct_fields__:
            return f"{unknown[1]} belongs at the top of the file, above every [table]."
        return f"unknown key {unknown[1]}{where}. {nearest(unknown[1], keys)}"
    return error + ". Begin each phase with [[phase]]." * error.endswith("`phase`")
