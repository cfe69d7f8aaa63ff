"""The report: one HTML file with no script and nothing to fetch."""

from collections.abc import Callable, Iterable, Iterator
from html import escape
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from harness.similarity.comparison import CAUTION, TOO_SHORT, Comparison, Pair
from harness.similarity.fingerprints import RUN, Source, read_source
from harness.similarity.owners import Attempt
from harness.similarity.passages import Passage, passages
from harness.text import printable

LISTED = 500  # pairs in the table
SHOWN = 50  # pairs with their passages
NEAR_MISSES = 10  # pairs beyond the leads
_LINES = 400  # of one side of a pair
_COLUMNS = 400  # of a line
_SKIPPED = 2000  # files listed
_BYTES = 16_000_000  # of source that is read again for its passages
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def page(comparison: Comparison, title: str, clock: Callable[[float], str] = str) -> str:
    names = [_text(owner.nickname or owner.name) for owner in comparison.owners]
    leads = int(comparison.flagged.sum())
    pairs = list(islice(comparison.pairs(), min(LISTED, leads + NEAR_MISSES)))
    shown = list(_worth_showing(comparison, pairs[:SHOWN]))
    summary = comparison.summary()
    if comparison.usual is not None:
        summary += f" The median pair scores {comparison.usual:.2f}."
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Similarity: {_text(title)}</title>',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<style>{Path(__file__).with_name('page.css').read_text()}</style>",
        f"<h1>Similarity: {_text(title)}</h1><p>{summary}</p>",
        f"<p class=caution>{CAUTION}</p>",
        f"<h2 id=pairs>Pairs</h2><p class=quiet>The first {len(pairs):,}, in order.",
        "A link leads to the passages, where code of the same structure is marked.</p>",
        _table(
            ["Pair", "Score", "Why", "First"],
            (_row(comparison, pair, names, pair in shown) for pair in pairs),
        ),
    ]
    groups = comparison.groups()
    if groups:
        parts += [
            "<h2>Groups</h2><ul>",
            *(_group(comparison, group, pairs, names) for group in groups),
            "</ul>",
        ]
    if comparison.short.any():
        short = ", ".join(names[at] for at in np.flatnonzero(comparison.short))
        parts.append(
            f"<h2>Little code of their own</h2><p>These are {TOO_SHORT}: {short}</p>"
        )
    parts += _skipped(comparison, names)
    for pair in shown:
        parts += _evidence(comparison, pair, names, clock)
        parts += _side_by_side(comparison, pair, names, clock)
    return "\n".join(parts) + "</html>\n"


def _skipped(comparison: Comparison, names: list[str]) -> list[str]:
    skipped = comparison.skipped()
    if not skipped:
        return []
    rows = (
        ["" if at is None else names[at], _text(name), _text(why)]
        for at, name, why in skipped[:_SKIPPED]
    )
    summary = f"Files not compared: {len(skipped):,}"
    if len(skipped) > _SKIPPED:
        summary += f", of which the first {_SKIPPED:,} are listed"
    return [
        f"<h2>Skipped</h2><details><summary>{summary}</summary>",
        _table(["Owner", "File", "Why"], rows),
        "</details>",
    ]


def _worth_showing(comparison: Comparison, pairs: list[Pair]) -> Iterator[Pair]:
    room = _BYTES
    for pair in pairs:
        if pair.flagged or (pair.score > comparison.threshold / 2 and not pair.too_short):
            size = sum(
                len(data)
                for attempt in _closest(comparison, pair)
                for data in attempt.files.values()
            )
            # Huge attempts take at most half of what is left, so that the others are still shown.
            if 2 * size <= room:
                room -= size
                yield pair


def _closest(comparison: Comparison, pair: Pair) -> list[Attempt]:
    one, other = comparison.closest(pair)
    return [
        comparison.owners[pair.a].attempts[one],
        comparison.owners[pair.b].attempts[other],
    ]


def _text(text: str) -> str:
    return escape(printable(text))


def _table(heads: list[str], rows: Iterable[list[str]]) -> str:
    body = "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows)
    return f"<table><tr>{''.join(f'<th>{head}' for head in heads)}{body}</table>"


def _row(comparison: Comparison, pair: Pair, names: list[str], linked: bool) -> list[str]:
    both = f"{names[pair.a]} · {names[pair.b]}"
    first = comparison.first(pair)
    reason = comparison.reason(pair)
    return [
        f'<a href="#pair-{pair.a}-{pair.b}">{both}</a>' if linked else both,
        f"<span class=score>{pair.score:.2f} <meter value={pair.score:.2f}></meter></span>",
        f"<b>{reason}</b>"
        if pair.flagged
        else f"<span class=quiet>{reason or 'not a lead'}</span>",
        "" if first is None else names[first],
    ]


def _group(
    comparison: Comparison, group: list[int], pairs: list[Pair], names: list[str]
) -> str:
    """Its first is named where one member precedes all that it is linked to, and no other does."""
    leads = [pair for pair in pairs if pair.flagged and pair.a in group]
    followers = {
        at for pair in leads for at in {pair.a, pair.b} - {comparison.first(pair)}
    }
    firsts = set(group) - followers
    is_known = len(firsts) == 1 and len(leads) == comparison.flagged[group].sum()
    first = f". First: {names[firsts.pop()]}" if is_known else ""
    return (
        f"<li><b>{len(group):,} owners:</b> {', '.join(names[at] for at in group)}{first}"
    )


def _evidence(
    comparison: Comparison, pair: Pair, names: list[str], clock: Callable[[float], str]
) -> Iterator[str]:
    """The start of a pair's section, which _side_by_side ends."""
    a, b = names[pair.a], names[pair.b]
    yield f'<section id="pair-{pair.a}-{pair.b}"><h2>{a} · {b}</h2>'
    yield f"<p>Score {pair.score:.2f}: {comparison.reason(pair) or 'not a lead'}."
    yield '<a href="#pairs">All pairs</a></p>'
    first = comparison.first(pair)
    if first is not None:
        early, late = sorted(
            comparison.earliest(pair), key=lambda attempt: attempt.received or 0
        )
        second = b if first == pair.a else a
        yield (
            f"<p><b>{names[first]} was first</b> ({_when(early, clock)}); "
            f"{second} followed ({_when(late, clock)}).</p>"
        )
    same = pair.agreement
    if same:
        yield (
            f"<p>In {_text(same.phase)} they give the same {same.shared:,} wrong answers, "
            f"{same.share:.0%} of all their mistakes. "
            f"With the rest of the class the median is {same.usual:.0%}.</p>"
        )


def _side_by_side(
    comparison: Comparison, pair: Pair, names: list[str], clock: Callable[[float], str]
) -> Iterator[str]:
    attempts = _closest(comparison, pair)
    left, right = (_sources(comparison, attempt) for attempt in attempts)
    yield "<div class=sides>"
    for at, attempt in zip((pair.a, pair.b), attempts, strict=True):
        yield f"<h3>{names[at]} <span class=quiet>{_when(attempt, clock)}</span></h3>"
    found = passages(left, right)
    room = _LINES
    for count, (one, other) in enumerate(found):
        if room <= 0:
            yield f"<p class=quiet>Further passages not shown: {len(found) - count:,}.</p>"
            break
        sides = [
            list(islice(_lines(files[each.file], each), _LINES))
            for files, each in ((left, one), (right, other))
        ]
        room -= max(map(len, sides))
        for passage, lines in zip((one, other), sides, strict=True):
            yield f"<figure><figcaption>{_text(passage.file)}</figcaption>{''.join(lines)}</figure>"
    note = "" if found else "<p class=quiet>No passage of their code matches.</p>"
    yield f"</div>{note}</section>"


def _sources(comparison: Comparison, attempt: Attempt) -> dict[str, Source]:
    files = attempt.files.items()
    return {name: read_source(name, data, comparison.starter) for name, data in files}


def _when(attempt: Attempt, clock: Callable[[float], str]) -> str:
    time = clock(attempt.received) if attempt.received else ""
    return _text(", ".join(filter(None, [attempt.label, time])))


def _lines(source: Source, passage: Passage) -> Iterator[str]:
    """The passage's lines, with its matching runs marked."""
    text, spans = source.text, source.tokens.spans
    start = text.rfind("\n", 0, spans[passage.runs[0]][0]) + 1
    marked = np.zeros(len(text), bool)
    for run in passage.runs:
        marked[spans[run][0] : spans[run + RUN - 1][1]] = True
    count = text.count("\n", start, spans[passage.runs[-1] + RUN - 1][1]) + 1
    lines = text[start:].split("\n", count)[:count]
    for number, line in enumerate(lines, text.count("\n", 0, start) + 1):
        indent = len(line) - len(line.lstrip())
        marked[start : start + indent] = False
        letters = zip(marked[start:], line[:_COLUMNS], strict=False)
        code = ""
        for is_marked, group in groupby(letters, lambda each: each[0]):
            piece = _text("".join(letter for _, letter in group))
            code += f"<mark>{piece}</mark>" if is_marked else piece
        yield f"<i>{number}</i><code>{code}{'…' if len(line) > _COLUMNS else ''}</code>"
        start += len(line) + 1
