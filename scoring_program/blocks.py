"""Work on large arrays in blocks that fit the cache, on two cores."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

Block = TypeVar("Block")
Result = TypeVar("Result")

ROWS = 2**16


def slices(rows: int) -> list[slice]:
    return [slice(start, min(start + ROWS, rows)) for start in range(0, rows, ROWS)]


def in_parallel(
    work: Callable[[Block], Result], blocks: Sequence[Block]
) -> Iterator[Result]:
    """The results in order. Threads will do, as numpy releases the GIL."""
    if len(blocks) < 2:
        yield from map(work, blocks)
        return
    from concurrent.futures import ThreadPoolExecutor  # slow to load, for a small file

    # Once glibc has freed this much at once, it reuses blocks' memory and spares the page faults.
    np.empty(2**24, np.uint8)
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(work, blocks)
