"""Rosters, marks and manifests, as Excel and Canvas save them. Every cell is text, so 00123 stays 00123."""

import csv
import io
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from harness.errors import UsageError
from harness.text import some

_MOST_MB, _MOST_TITLE_ROWS = 16, 20
_SPELLINGS = {
    "id": ("studentid", "studentnumber", "idnumber", "userid", "sid"),
    "canvasid": ("canvasuserid",),
    "sisid": ("sisuserid",),
    "login": ("sisloginid", "loginid", "username", "netid"),
    "email": ("emailaddress",),
    "name": ("fullname", "studentname"),
    "lastname": ("surname", "familyname"),
    "firstname": ("givenname",),
    "team": ("teamname", "group", "groupname"),
    "section": ("sections",),
    "file": ("filename",),
}
# Canvas's posting row, and what comes with a pasted table: Markdown's fences, and rules.
_NO_DATA = r"manual posting|muted|```|~~~|[-=_:]{3,}$"
_USUAL = {
    spelling: usual for usual, spellings in _SPELLINGS.items() for spelling in spellings
}


class Row(Struct, frozen=True):
    place: str  # the file and line, for messages
    columns: list[str]
    cells: list[str]
    decimal_mark: str

    def __getitem__(self, title: str) -> str:
        """Empty if the sheet has no such column."""
        name = column(title)
        if self.columns.count(name) > 1:
            raise self.error(f"two columns are called {title}. Rename or remove one.")
        return dict(zip(self.columns, self.cells, strict=False)).get(name, "")

    def number(self, title: str) -> float:
        """With a decimal point or comma, and perhaps a percent sign, which is the caller's to heed."""
        text = self[title].removesuffix("%").strip()
        if not re.fullmatch(r"\d+[.,]?\d*|[.,]\d+", text):
            raise self.error(
                f"{title} is {self[title]}. Write a number of 0 or more, such as 17.5."
            )
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) and self.decimal_mark not in text:
            raise self.error(
                f"{text} may be in thousands or a decimal. Write it as 1000 or as 1.0."
            )
        return float(text.replace(",", "."))

    def error(self, cause: str) -> UsageError:
        return UsageError(f"{self.place}: {cause}")


class Sheet(Struct, frozen=True):
    titles: list[str]
    rows: list[Row]
    points_possible: Row | None

    def has(self, title: str) -> bool:
        return column(title) in map(column, self.titles)


def column(title: str) -> str:
    """One spelling for a title: without case, punctuation, or the id that Canvas adds to an assignment's."""
    name = re.sub(r"\(\d+\)\s*$|[\W_]", "", title.casefold())
    return _USUAL.get(name, name)


def _find_header(path: Path, text: str, keys: Collection[str]) -> tuple[int, str]:
    """How many rows are above the header, and the delimiter."""
    wanted = set(map(column, keys))
    headers = []
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        with suppress(csv.Error):  # read() reports a fault, if this is the delimiter
            for at, cells in enumerate(islice(reader, _MOST_TITLE_ROWS)):
                known = wanted.intersection(map(column, cells))
                if known:
                    headers.append((len(known), sum(map(bool, cells)), -at, delimiter))
    if not headers:
        raise UsageError(
            f"{path} has no header. Give it a row that names the columns, such as {some(keys)}."
        )
    # The most known columns win, then the most titles, then the row nearest the top.
    *_, height, delimiter = max(headers)
    return -height, delimiter


def read(path: Path, keys: Collection[str]) -> Sheet:
    """The table under the header, which is the row that has most of the columns in `keys`."""
    text = _text(path)
    rows_above, delimiter = _find_header(path, text, keys)
    decimal_mark = "," if delimiter == ";" else "."
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    lines = ([cell.strip() for cell in cells] for cells in reader)
    rows, possible, line = [], None, 1
    try:
        titles = next(islice(lines, rows_above, None))
        columns = list(map(column, titles))
        line = reader.line_num + 1
        width = max(at for at, title in enumerate(titles, 1) if title)
        for cells in lines:
            row = Row(f"{path}, line {line}", columns, cells, decimal_mark)
            line = reader.line_num + 1
            if any(cells[width:]):
                raise row.error(
                    f"there are more cells than columns. Quote a cell that holds {delimiter!r}."
                )
            filled = [cell.casefold() for cell in cells if cell]
            if filled[:1] == ["points possible"]:
                possible = row
            elif cells != titles and not all(re.match(_NO_DATA, cell) for cell in filled):
                rows.append(row)
    except csv.Error as error:
        raise UsageError(
            f"{path}, line {line}: {error}. Look for a stray quotation mark."
        ) from None
    return Sheet(titles, rows, possible)


def _text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read((_MOST_MB << 20) + 1)
    if len(data) > _MOST_MB << 20:
        raise UsageError(f"{path} is larger than {_MOST_MB} MB. Is it the right file?")
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode("utf-8-sig")
    raise UsageError(f"{path} is not UTF-8 text. In Excel, save it as CSV UTF-8.")
