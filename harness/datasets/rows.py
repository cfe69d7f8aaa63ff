"""Inputs with a row for each label: they can be counted, and cut for a trial or a curve."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import structs

from harness.datasets import Dataset
from harness.datasets.faults import faults, measure
from harness.errors import Finding, UsageError
from harness.execution.data import read_data
from scoring_program.rules import BadReference

if TYPE_CHECKING:
    from scoring_program.key import Key

HELD_OUT = 0.2
# In other files a row may take many lines, so their counts are no reason to refuse a submission.
_LINE_FILES = (".csv", ".tsv", ".txt", ".jsonl", ".dat", ".data")


class Rows(Dataset):
    """The input before the test input holds the training labels."""

    def cut(self, name: str, rows: Sequence[int], count: int) -> bytes:
        """A training input with only these of its `count` rows."""
        raise NotImplementedError

    def test_input(self, rows: Sequence[int], count: int) -> bytes:
        """These training rows in the form of the test input."""
        raise NotImplementedError

    def features(self, name: str, count: int) -> list[object]:
        """Each row of an input, without its label and its id."""
        raise NotImplementedError

    def check(self, answers: "Key | None") -> None:
        super().check(answers)
        paths = [self.input(name) for name in self.inputs]
        names = [path.name.removesuffix(".gz") for path in paths]
        if answers and all(name.endswith(_LINE_FILES) for name in names):
            for fault in faults(paths, answers, self._labels()):
                raise UsageError(
                    f"{fault} Fix the data in {self.folder}; no code has run on it."
                )

    def audit(self, answers: "Key") -> Iterator[Finding]:
        count = len(self._training()) if len(self.inputs) > 1 else 0
        seen = set(self.features(self.inputs[0], count)) if count else set()
        test = self.features(self.inputs[-1], len(answers))
        widths = {
            width
            for name in self.inputs[::2]
            for width in measure(self.input(name)).widths
        }
        if len(widths) > 1 and 0 not in widths and not self.rules.label_column:
            raise UsageError(
                f"The rows differ in width, from {min(widths):,} to {max(widths):,} columns."
            )
        yield Finding(
            "ok", f"The data agree: {count:,} training and {len(answers):,} test rows."
        )
        both = [str(at) for at, row in enumerate(test, 1) if row in seen]
        if both:
            rows = ", ".join([*both[:10], "..."] if len(both) > 10 else both)
            text = f"{len(both):,} test row(s) are also in the training data: {rows}"
            yield Finding("warning", text)
        else:
            yield Finding("ok", "No test row is in the training data.")

    def trial(self, folder: Path, *, for_participant: bool) -> Self:
        from scoring_program.sampling import stratified_sample

        key = self._training()
        test = stratified_sample(key.strata, HELD_OUT, seed=0)
        if not 0 < len(test) < len(key):
            raise UsageError("There are too few training rows to hold some out.")
        train = sorted(set(range(len(key))) - set(test))
        secret = self.private_extras() if for_participant else []
        return self._split(folder, key, train, test, secret)

    def curve(self, folder: Path, percent: int) -> tuple[Self, int]:
        key = self._training()
        if len(key) < 10:
            raise UsageError("There are too few training rows to hold out a tenth.")
        rest = len(key) - len(key) // 10
        rows = max(1, rest * percent // 100)
        return self._split(folder, key, range(rows), range(rest, len(key)), []), rows

    def _training(self) -> "Key":
        from scoring_program.key import Key

        if len(self.inputs) < 2:
            raise self._no_rows()
        path = self.input(self.inputs[-2])
        try:
            return Key(read_data(path), self.rules)
        except BadReference as error:
            raise UsageError(f"{path}: {error}") from None

    def _split(
        self,
        folder: Path,
        key: "Key",
        train: Sequence[int],
        test: Sequence[int],
        secret: list[str],
    ) -> Self:
        import gzip

        *names, test_name = self.inputs
        files = {f"input/{name}": self.cut(name, train, len(key)) for name in names}
        files[f"input/{test_name}"] = self.test_input(test, len(key))
        files[f"reference/{self.labels}"] = self.cut(names[-1], test, len(key))
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(
                gzip.compress(data, 1) if name.endswith(".gz") else data
            )
        extras = self._scan(but=[*self.withheld, *self.inputs, *secret])
        return structs.replace(
            self,
            folder=folder,
            rules=self.rules._replace(classes=tuple(key.classes)),
            extras=(structs.replace(extras, size=self.files()[-1].size),),
        )

    def _labels(self) -> int | None:
        try:
            return len(self._training())
        except UsageError:  # such as labels that are partly missing
            return None
