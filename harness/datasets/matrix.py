"""Features and labels in files of their own: Xtrain.csv, Ytrain.csv and Xtest.csv."""

from collections.abc import Sequence

from harness.datasets.faults import wrong_count
from harness.datasets.records import records
from harness.datasets.rows import Rows
from harness.errors import UsageError


class MatrixFiles(Rows):
    def cut(self, name: str, rows: Sequence[int], count: int) -> bytes:
        header, body = self._read(name, count)
        return "\n".join([*header, *(body[row] for row in rows), ""]).encode("latin-1")

    def test_input(self, rows: Sequence[int], count: int) -> bytes:
        return self.cut(self.inputs[0], rows, count)

    def features(self, name: str, count: int) -> list[object]:
        header, body = self._read(name, count)
        names = [cell.strip('" ') for line in header for cell in line.split(",")]
        if self.rules.id_column not in names:
            return [row.replace(" ", "") for row in body]
        at = names.index(str(self.rules.id_column))
        cells = (row.replace(" ", "").split(",") for row in body)
        return [(*row[:at], *row[at + 1 :]) for row in cells]

    def _read(self, name: str, count: int) -> tuple[list[str], list[str]]:
        """The header, if there is one, and the rows."""
        found = list(records(self.input(name)))
        if len(found) - count not in (0, 1):
            raise UsageError(wrong_count(name, len(found), count))
        return found[:-count], found[-count:]
