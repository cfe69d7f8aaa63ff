"""A training table that holds its own labels, and a test table."""

import io
from collections.abc import Sequence
from typing import Any

from harness.datasets.faults import wrong_count
from harness.datasets.records import delimiter
from harness.datasets.rows import Rows
from harness.errors import UsageError
from harness.execution.data import read_data


class Tables(Rows):
    def cut(self, name: str, rows: Sequence[int], count: int) -> bytes:
        return self._write(name, self._read(name, count).iloc[list(rows)])

    def test_input(self, rows: Sequence[int], count: int) -> bytes:
        """One label stands in for all."""
        table = self._read(self.inputs[0], count).iloc[list(rows)].copy()
        label = self._columns(table, self.rules.label_column)
        if not label:
            raise UsageError("Set label_column to the column that holds the labels.")
        table[label[0]] = table[label[0]].min()
        return self._write(self.inputs[0], table)

    def features(self, name: str, count: int) -> list[object]:
        table = self._read(name, count)
        dropped = self._columns(table, self.rules.label_column, self.rules.id_column)
        rows = table.drop(columns=dropped).itertuples(index=False, name=None)
        return [tuple(map(str.strip, row)) for row in rows]

    def _read(self, name: str, count: int) -> Any:
        """Every cell as the text that it is."""
        import pandas

        path = self.input(name)
        try:
            cells = pandas.read_csv(
                io.BytesIO(read_data(path).removeprefix(b"\xef\xbb\xbf")),
                sep=delimiter(path),
                header=None,
                dtype=str,
                na_filter=False,
                encoding="latin-1",
            )
        except ValueError as error:
            raise UsageError(f"{path} cannot be read as a table: {error}") from None
        # A spreadsheet saves a blank row as commas.
        cells = cells[(cells != "").any(axis="columns")]
        if len(cells) - 1 != count:
            raise UsageError(wrong_count(name, len(cells) - 1, count))
        return cells.iloc[1:].set_axis(cells.iloc[0], axis="columns")

    def _write(self, name: str, table: Any) -> bytes:
        text: str = table.to_csv(
            sep=delimiter(self.input(name)), index=False, lineterminator="\n"
        )
        return text.encode("latin-1")

    @staticmethod
    def _columns(table: Any, *names: str | None) -> list[str]:
        wanted = {name.encode().decode("latin-1").lower() for name in names if name}
        return [column for column in table.columns if column.strip().lower() in wanted]
