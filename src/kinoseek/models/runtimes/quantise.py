"""Rewrite a transformer's linear layers to int8, with a scale computed afresh for each token.

This reaches the kernels of static int8 without its calibrated ranges, which clip whatever the calibration
frames did not foresee. Samples only balance channels against their weights (SmoothQuant, arXiv:2211.10438),
which leaves the product unchanged.
"""

import functools
from collections import defaultdict

import numpy as np
import openvino as ov
import openvino.opset14 as op
from numpy.typing import NDArray

from kinoseek.core.types import Floats
from kinoseek.models.runtimes.cpu import Linear, core
from kinoseek.models.runtimes.layers import shared_constant
from kinoseek.models.runtimes.tower import TowerInput

_F32 = np.float32
_GELU_LOW = 0.17  # GELU never falls below minus this, so most levels can go to its positive side
# Of x, x^3 and so on to x^9, in a minimax fit of the normal distribution. Each is exact in bfloat16.
_GELU_FACTORS = (0.39453125, -0.06005859375, 0.00677490234375, -0.0004215240478515625, 1.0788440704345703e-05)
_BLOCK_VALUES = 1 << 17  # of a matrix at a time, so that they stay in the processor's cache

Samples = list[list[TowerInput]]  # the graph's inputs, for each of several runs


def with_linears(graph: ov.Model, samples: Samples, linear: Linear) -> ov.Model:
    """The graph with that kind of linear layers."""
    if linear == "float":
        return graph
    if linear in ("int8 by group", "int8 weights"):
        return _with_int8_weights(graph)
    as_convolutions = lacks_int8_products()
    # Without VNNI two large products can overflow their sum. Half a bit less costs fewer errors than it spares.
    bits = 7 if linear == "int7 by token" else 7.5 if as_convolutions else 8
    return quantise_by_token(graph, samples, bits, as_convolutions)


def _with_int8_weights(graph: ov.Model) -> ov.Model:
    """A copy of the graph that stores its weights and its table of tokens in int8."""
    graph = graph.clone()
    for node in graph.get_ordered_ops():
        if _is_linear(node):
            node.input(1).replace_source_output(_int8_rows(node.input_value(1).get_node().data, 8).output(0))
        elif _is_table_of_rows(node):
            codes, steps = _rounded(node.input_value(0).get_node().data, 8)
            ids = node.input_value(1)
            rows = op.convert(op.gather(shared_constant(codes), ids, 0), "f32")
            node.output(0).replace(op.multiply(rows, op.gather(shared_constant(steps), ids, 0)).output(0))
    return graph


def quantise_by_token(graph: ov.Model, samples: Samples, weight_bits: float, as_convolutions: bool) -> ov.Model:
    """A copy of the graph with int8 linear layers."""
    graph = graph.clone()
    readers = defaultdict(list)  # query, key and value share one quantised input
    for node in graph.get_ordered_ops():
        if _is_linear(node) and len(node.input_value(0).get_partial_shape()) == 3:
            readers[node.input_value(0)].append(node)
    sizes = _channel_sizes(graph, list(readers), samples) if readers else []
    for (tokens, layers), size in zip(readers.items(), sizes, strict=True):
        weights = [layer.input_value(1).get_node().data for layer in layers]
        if tokens.get_node().get_type_name() == "Gelu":
            if tokens.get_partial_shape().is_static:  # only then are its steps fused into one pass
                tokens = polynomial_gelu(tokens.get_node().input_value(0))
            scale = op.maximum(op.reduce_max(tokens, [-1], True), _F32(4 * _GELU_LOW))
            low = _F32(-51 / 204)
        else:
            balance = _balance(size, weights)
            tokens = op.multiply(tokens, 1 / balance)
            weights = [matrix * balance for matrix in weights]
            scale = op.maximum(op.reduce_max(tokens, [-1], True), op.negative(op.reduce_min(tokens, [-1], True)))
            scale = op.maximum(scale, _F32(1e-12))
            low = _F32(-128 / 127)
        scaled = op.multiply(tokens, op.divide(_F32(1), scale))
        if as_convolutions:
            scaled = op.transpose(op.unsqueeze(scaled, [1]), [0, 3, 1, 2])
        codes = op.fake_quantize(scaled, low, _F32(1), low, _F32(1), 256)
        multiply = _convolved if as_convolutions else _multiplied
        for layer, matrix in zip(layers, weights, strict=True):
            product = op.multiply(multiply(codes, matrix, weight_bits), scale)
            for reader in layer.output(0).get_target_inputs():
                reader.replace_source_output(product.output(0))
    graph.validate_nodes_and_infer_types()
    if as_convolutions and readers:  # the runtime drops their transposes only if every size is fixed
        graph.reshape(ov.PartialShape([1, *graph.input().get_partial_shape()[1:]]))
    return graph


def polynomial_gelu(values: ov.Output) -> ov.Node:
    """GELU to within 0.0015, a tenth of a usual step of int8, at a fraction of the cost."""
    squares = op.multiply(values, values)
    polynomial = op.constant(_F32(_GELU_FACTORS[-1]))
    for factor in _GELU_FACTORS[-2::-1]:
        polynomial = op.add(op.multiply(squares, polynomial), _F32(factor))
    return op.multiply(values, op.clamp(op.add(op.multiply(values, polynomial), _F32(0.5)), 0.0, 1.0))


@functools.cache
def lacks_int8_products() -> bool:
    """With AVX2 alone, an int8 matrix product is slower than a float one, but an int8 convolution is twice as fast."""
    tokens = op.parameter([1, 64, 64], _F32)
    edge = _F32(1)
    product = _multiplied(op.fake_quantize(tokens, 0 * edge, edge, 0 * edge, edge, 256), np.eye(64, dtype=_F32), 8)
    compiled = core().compile_model(
        ov.Model([op.result(product)], [tokens]), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    kernels = (node.get_rt_info()["primitiveType"].astype(str) for node in compiled.get_runtime_model().get_ops())
    return any(kernel.startswith("jit_gemm") for kernel in kernels)


def _is_linear(node: ov.Node) -> bool:
    is_product = node.get_type_name() == "MatMul"
    return is_product and node.get_attributes()["transpose_b"] and _is_float_matrix(node.input_value(1))


def _is_table_of_rows(node: ov.Node) -> bool:
    if node.get_type_name() != "Gather" or not _is_float_matrix(node.input_value(0)):
        return False
    axis = node.input_value(2).get_node()
    return axis.get_type_name() == "Constant" and axis.data.item() == 0


def _is_float_matrix(value: ov.Output) -> bool:
    is_constant = value.get_node().get_type_name() == "Constant"
    return is_constant and value.get_element_type() == ov.Type.f32 and len(value.get_partial_shape()) == 2


def _channel_sizes(graph: ov.Model, tensors: list[ov.Output], samples: Samples) -> list[Floats]:
    """The root mean square of each channel."""
    outputs = [op.result(op.reduce_mean(op.multiply(x, x), [0, 1], False)) for x in tensors]
    measuring = ov.Model(outputs, graph.get_sinks(), graph.get_parameters()).clone()
    compiled = core().compile_model(measuring, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    runs = [compiled(inputs).values() for inputs in samples]
    return [np.sqrt(np.mean(squares, 0)) for squares in zip(*runs, strict=True)]


def _balance(sizes: Floats, weights: list[Floats]) -> Floats:
    """A factor for each channel that evens out its size in the tokens and in the weights."""

    def floored(values: Floats) -> Floats:  # or a channel that the samples left idle would be amplified
        return np.maximum(values, 0.3 * np.median(values) + 1e-12)

    columns = np.sqrt(sum(np.einsum("rc,rc->c", matrix, matrix) for matrix in weights) / sum(map(len, weights)))
    balance = np.sqrt(floored(sizes) / floored(columns))
    return (balance / np.median(balance)).astype(_F32)


def _multiplied(codes: ov.Node, matrix: Floats, bits: float) -> ov.Node:
    return op.matmul(codes, _int8_rows(matrix, bits), False, True)


def _convolved(codes: ov.Node, matrix: Floats, bits: float) -> ov.Node:
    """The same product, with the tokens as a picture one row high."""
    picture = op.convolution(codes, _int8_rows(matrix[..., None, None], bits), [1, 1], [0, 0], [0, 0], [1, 1])
    return op.squeeze(op.transpose(picture, [0, 2, 3, 1]), [1])


def _int8_rows(matrix: Floats, bits: float) -> ov.Node:
    codes, steps = _rounded(matrix, bits)
    return op.multiply(op.convert(shared_constant(codes), "f32"), steps)


def _rounded(matrix: Floats, bits: float) -> tuple[NDArray[np.int8], Floats]:
    """Whole numbers, and for each row the size of their step."""
    codes = np.empty(matrix.shape, np.int8)
    steps = np.empty_like(matrix[:, :1])
    block_rows = max(1, _BLOCK_VALUES // matrix.shape[1])
    for first in range(0, len(matrix), block_rows):
        rows = slice(first, first + block_rows)
        scratch = np.abs(matrix[rows])
        steps[rows] = np.maximum(scratch.max(1, keepdims=True), 1e-12) / (2 ** (bits - 1) - 1)
        np.divide(matrix[rows], steps[rows], out=scratch)
        codes[rows] = np.rint(scratch, out=scratch)
    return codes, steps
