import gc
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from kinoseek.core.arrays import load_array


def test_a_thread_can_read_an_array_while_another_is_parsing_a_header(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.arange(3))
    others = []

    def let_another_thread_read(phase, info):
        """A collection is what lets other threads run in the middle of a parse."""
        if sys._getframe(1).f_code.co_name == "parse":
            others.append(pool.submit(load_array, path))
            wait(others[-1:], timeout=0.02)

    threshold = gc.get_threshold()
    with ThreadPoolExecutor(1) as pool:
        gc.callbacks.append(let_another_thread_read)
        gc.set_threshold(1, 10**6, 10**6)
        try:
            first = load_array(path)
        finally:
            gc.set_threshold(*threshold)
            gc.callbacks.remove(let_another_thread_read)

    assert all(array.tolist() == [0, 1, 2] for array in [first, *(other.result() for other in others)])
