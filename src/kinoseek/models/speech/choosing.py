"""Choose the fastest precision in which a graph still agrees with float32 on this processor."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import openvino as ov

from kinoseek.core.errors import ModelError
from kinoseek.core.types import Floats
from kinoseek.models.runtimes.cpu import Linear, Precision, precisions
from kinoseek.models.runtimes.quantise import int8_rows, lacks_int8_products, quantise_by_token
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
    as_convolutions = lacks_int8_products()

    @functools.lru_cache(maxsize=1)
    def rewritten(linear: Linear) -> ov.Model:
        if linear == "float":
            return graph
        if linear in ("int8 by group", "int8 weights"):
            return _with_int8_weights(graph)
        bits = 8 if linear == "int8 by token" else 7
        return quantise_by_token(graph, samples, bits, as_convolutions)  # several inputs

    def rows(precision: Precision) -> Floats:
        request = compile_graph(rewritten(precision.linear), precision, fuse=fuse).create_infer_request()
        output = infer(request, *probes)[0]
        return output.reshape(-1, output.shape[-1]).astype(np.float32)

    linears: list[Linear] = ["int8 by token", "int7 by token", "int8 by group", "int8 weights"]
    if as_convolutions and graph.is_dynamic():  # they are quick only at a fixed size
        linears = ["int8 by group", "int8 weights"]
    expected = rows(Precision("float", "f32"))
    for precision in precisions(linears):
        try:
            if agrees(rows(precision), expected):
                return Choice(rewritten(precision.linear), precision)
        except RuntimeError:  # a kernel that this processor lacks
            continue
    raise ModelError("The model gives values that are not finite.")


def _with_int8_weights(graph: ov.Model) -> ov.Model:
    graph = graph.clone()
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "MatMul" and node.input_value(1).get_node().get_type_name() == "Constant":
            matrix = node.input_value(1).get_node().data
            node.input(1).replace_source_output(int8_rows(matrix, 8).output(0))
    return graph
