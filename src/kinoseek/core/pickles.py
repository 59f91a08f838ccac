"""Read pickles without running the code that they name."""

import codecs
import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from kinoseek.core.errors import DatasetError

# NumPy's helpers for pickles are private and have moved, so they are taken from what it would pickle itself.
_NUMPY: dict[str, object] = {
    "dtype": np.dtype,
    "ndarray": np.ndarray,
    "_reconstruct": np.empty(0).__reduce__()[0],
    "scalar": np.int8(0).__reduce__()[0],
    "_frombuffer": np.empty(1).__reduce_ex__(5)[0],
}
_PLAIN: dict[tuple[str, str], object] = {
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("collections", "defaultdict"): collections.defaultdict,
    ("_codecs", "encode"): codecs.encode,
    **{(module, kind.__name__): kind for module in ("builtins", "__builtin__") for kind in (list, dict, set, int)},
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        found = _NUMPY.get(name) if module.partition(".")[0] == "numpy" else _PLAIN.get((module, name))
        if found is None:
            raise pickle.UnpicklingError(f"it would run {module}.{name}, and only plain data is read")
        return found


def load_plain_data(path: Path) -> Any:
    """Read a pickle of containers, numbers, text and NumPy arrays."""
    with open(path, "rb") as file:
        try:
            return _PlainUnpickler(file, encoding="latin1").load()  # latin1: pickles from Python 2
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise DatasetError(f"{path} is refused: {error}.") from error
