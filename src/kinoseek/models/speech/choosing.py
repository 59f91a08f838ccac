"""Choose the fastest precision in which a graph still agrees with float32 on this processor."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import openvino as ov

from kinoseek.core.errors import ModelError
from kinoseek.core.types import Floats
from kinoseek.models.runtimes.cpu import FLOAT32, Linear, Precision, precisions
from kinoseek.models.runtimes.quantise import lacks_int8_products, with_linears
from kinoseek.models.speech.runtime import Array, compile_graph, infer


class Choice(NamedTuple):
    graph: ov.Model
    precision: Precision


def fastest(
    graph: ov.Model,
    samples: list[Array],
    probes: list[Array],
    agrees: Callable[[Floats, Floats], bool],
    *,
    fuse: bool = True,
) -> Choice:
    """`samples` and `probes` are two sets of inputs: one to balance the channels by, and one to check with.

    `agrees` is given the rows of the first output, and those that float32 gives.
    """
    rewritten = functools.lru_cache(maxsize=1)(functools.partial(with_linears, graph, [samples]))

    def rows(precision: Precision) -> Floats:
        request = compile_graph(rewritten(precision.linear), precision, fuse=fuse).create_infer_request()
        output = infer(request, *probes)[0]
        return output.reshape(-1, output.shape[-1]).astype(np.float32)

    linears: list[Linear] = ["int8 by token", "int7 by token", "int8 by group", "int8 weights"]
    if lacks_int8_products() and graph.is_dynamic():  # they are quick only at a fixed size
        linears = ["int8 by group", "int8 weights"]
    expected = rows(FLOAT32)
    for precision in precisions(linears):
        try:
            if agrees(rows(precision), expected):
                return Choice(rewritten(precision.linear), precision)
        except RuntimeError:  # a kernel that this processor lacks
            continue
    raise ModelError("The model gives values that are not finite.")
