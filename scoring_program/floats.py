"""Cells as floats, just as float() rounds them, at several times the speed of numpy's cast."""

from fractions import Fraction

import numpy as np

from .cells import Array, Cells
from .text import clean, number

_LONGEST = 32  # bytes; np.savetxt writes 25
_POSITIONS = np.arange(1, _LONGEST + 1, dtype=np.uint8)[:, None]
_MOST_POWER = 80


def floats(cells: Cells) -> Array:
    """NaN where a cell is not a number."""
    shape = cells.starts.shape
    cells = Cells(cells.data, cells.starts.ravel(), cells.sizes.ravel())
    digits, powers, signs, valid = _decimals(cells, most_points=1)
    rest = np.flatnonzero(~valid)
    if len(rest):
        mantissas, exponents = _split_at_e(cells[rest].cleaned())
        digits[rest], powers[rest], signs[rest], valid[rest] = _decimals(
            mantissas, most_points=1
        )
        exponent, _, sign, whole = _decimals(exponents, most_points=0)
        powers[rest] += sign * np.minimum(exponent, 999).astype(int)
        valid[rest] &= whole | (exponents.sizes < 0)
    values, sure = _scaled(digits, powers)
    values *= signs
    rest = np.flatnonzero(~(valid & sure))
    values[rest] = np.array([number(clean(text)) for text in cells[rest].texts()], float)
    return values.reshape(shape)


def _chars(cells: Cells) -> Array:
    """[position, cell], so that each step runs along many cells. Zeros follow each cell."""
    sizes = cells.sizes.clip(0, _LONGEST).astype(np.uint8)
    strings = cells.windows(int(sizes.max(initial=0)))
    chars = strings.view(np.uint8).reshape(-1, strings.itemsize).T.copy()
    chars *= (_POSITIONS[: len(chars)] <= sizes).view(np.uint8)
    return chars


def _last(found: Array) -> Array:
    """The last position, from 1, that is true in each cell; or 0."""
    return np.asarray((found.view(np.uint8) * _POSITIONS[: len(found)]).max(axis=0))


def _split_at_e(cells: Cells) -> tuple[Cells, Cells]:
    """Where there is no e, the second part has a size of -1."""
    at = _last(_chars(cells) | 32 == ord("e"))  # in either case
    before = np.where(at, at - 1, cells.sizes)
    exponents = Cells(cells.data, cells.starts + at, cells.sizes - before - 1)
    return Cells(cells.data, cells.starts, before), exponents


def _decimals(cells: Cells, most_points: int) -> tuple[Array, Array, Array, Array]:
    """For cells such as -12.5: the digits 125, the power -1, the sign -1, and True."""
    chars = _chars(cells)
    is_point = chars == ord(".")
    points = is_point.view(np.uint8).sum(axis=0, dtype=np.uint8)
    powers = (_last(is_point) - cells.sizes) * points
    negative = chars[0] == ord("-")
    signed = negative | (chars[0] == ord("+"))
    chars -= ord("0")
    is_digit = (chars < 10).view(np.uint8)
    count = is_digit.sum(axis=0, dtype=np.uint8)
    digits, fits = _integers(chars * is_digit, is_digit * 9 + 1)
    valid = (
        fits
        & (count > 0)
        & (points <= most_points)
        & (count + points + signed == cells.sizes)
    )
    return digits, powers, 1 - 2 * negative.view(np.int8), valid


def _integers(values: Array, bases: Array) -> tuple[Array, Array]:
    """The number that each column spells, and whether it fits. A base of 1 skips a place."""
    # Neighbours are joined in pairs, in the narrowest type that holds 2, 4 and 8 digits.
    for kind in np.uint8, np.uint16, np.uint32:
        values = np.multiply(values[::2], bases[1::2], dtype=kind) + values[1::2]
        bases = np.multiply(bases[::2], bases[1::2], dtype=kind)
    exact, rough = values[0].astype(np.uint64), values[0].astype(float)
    for value, base in zip(values[1:], bases[1:], strict=True):
        exact, rough = exact * base + value, rough * base + value
    fits = rough < 1e19
    return exact * fits, fits


def _head(values: Array) -> Array:
    """The first 26 bits of each float. The product of two heads is exact."""
    return (values.view(np.int64) & -(2**27)).view(float)


_TENS = [Fraction(10) ** power for power in range(-_MOST_POWER, _MOST_POWER + 1)]
_TEN_HEADS = _head(np.array(_TENS, float))
_TEN_TAILS = np.array(
    [ten - Fraction(head) for ten, head in zip(_TENS, _TEN_HEADS, strict=True)], float
)


def _scaled(digits: Array, powers: Array) -> tuple[Array, Array]:
    """digits × 10 ** powers, and whether that is surely the nearest float."""
    ten_head, ten_tail = (
        part.take(powers + _MOST_POWER, mode="clip") for part in (_TEN_HEADS, _TEN_TAILS)
    )
    head = _head(digits.astype(float))
    tail = (digits - head.astype(np.uint64)).view(np.int64).astype(float)
    large = head * ten_head
    small = head * ten_tail + tail * (ten_head + ten_tail)
    # Their sum is right to about 75 bits. It decides, unless two floats are about as near.
    doubt = large * 2.0**-70
    values = large + (small - doubt)
    return values, (values == large + (small + doubt)) & (abs(powers) <= _MOST_POWER)
