"""A cached fingerprint is whole, whoever else writes it."""

import threading
from concurrent.futures import ThreadPoolExecutor

from harness.execution.fingerprints import Cache


def test_threads_that_cache_the_same_value_at_once_leave_it_whole(tmp_path):
    together = threading.Barrier(4, timeout=10)

    def compute():
        together.wait()
        return "value"

    with ThreadPoolExecutor(4) as pool:
        for key in map(str, range(200)):
            list(pool.map(Cache(tmp_path).get, [key] * 4, [compute] * 4))
            assert (tmp_path / key).read_text() == "value"
