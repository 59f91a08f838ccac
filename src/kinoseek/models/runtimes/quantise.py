"""Rewrite a transformer's linear layers to int8, with a scale computed afresh for each token.

This reaches the kernels of static int8 without its calibrated ranges, which clip whatever the calibration
frames did not foresee. Samples only balance channels against their weights (SmoothQuant, arXiv:2211.10438),
which leaves the product unchanged.
"""

from collections import defaultdict

import numpy as np
import openvino as ov
import openvino.opset14 as op

from kinoseek.core.types import Floats
from kinoseek.models.runtimes.cpu import core
from kinoseek.models.runtimes.tower import TowerInput

_F32 = np.float32
_GELU_LOW = 0.17  # GELU never falls below minus this, so most levels can go to its positive side


def quantise_by_token(
    graph: ov.Model, samples: TowerInput | list[TowerInput], weight_bits: int, as_convolutions: bool
) -> ov.Model:
    """A copy of the graph with int8 linear layers."""
    graph = graph.clone()
    readers = defaultdict(list)  # query, key and value share one quantised input
    for node in graph.get_ordered_ops():
        if _is_linear_over_tokens(node):
            readers[node.input_value(0)].append(node)
    sizes = _channel_sizes(graph, list(readers), samples) if readers else []
    for (tokens, layers), size in zip(readers.items(), sizes, strict=True):
        weights = [layer.input_value(1).get_node().data for layer in layers]
        if tokens.get_node().get_type_name() == "Gelu":
            scale = op.maximum(op.reduce_max(tokens, [-1], True), _F32(4 * _GELU_LOW))
            low = _F32(-51 / 204)
        else:
            balance = _balance(size, np.concatenate(weights))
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


def _is_linear_over_tokens(node: ov.Node) -> bool:
    return (
        node.get_type_name() == "MatMul"
        and node.get_attributes()["transpose_b"]
        and node.input_value(1).get_node().get_type_name() == "Constant"
        and len(node.input_value(0).get_partial_shape()) == 3
    )


def _channel_sizes(graph: ov.Model, tensors: list[ov.Output], samples: TowerInput | list[TowerInput]) -> list[Floats]:
    """The root mean square of each channel."""
    outputs = [op.result(op.sqrt(op.reduce_mean(op.multiply(x, x), [0, 1], False))) for x in tensors]
    measuring = ov.Model(outputs, graph.get_sinks(), graph.get_parameters()).clone()
    return list(core().compile_model(measuring, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(samples).values())


def _balance(sizes: Floats, weights: Floats) -> Floats:
    """A factor for each channel that evens out its size in the tokens and in the weights."""

    def floored(values: Floats) -> Floats:  # or a channel that the samples left idle would be amplified
        return np.maximum(values, 0.3 * np.median(values) + 1e-12)

    columns = np.sqrt((weights**2).mean(0))
    balance = np.sqrt(floored(sizes) / floored(columns))
    return (balance / np.median(balance)).astype(_F32)


def _multiplied(codes: ov.Node, matrix: Floats, bits: int) -> ov.Node:
    return op.matmul(codes, int8_rows(matrix, bits), False, True)


def _convolved(codes: ov.Node, matrix: Floats, bits: int) -> ov.Node:
    """The same product, with the tokens as a picture one row high."""
    picture = op.convolution(codes, int8_rows(matrix[..., None, None], bits), [1, 1], [0, 0], [0, 0], [1, 1])
    return op.squeeze(op.transpose(picture, [0, 2, 3, 1]), [1])


def int8_rows(matrix: Floats, bits: int) -> ov.Node:
    steps = np.maximum(np.abs(matrix).max(1, keepdims=True), 1e-12) / (2 ** (bits - 1) - 1)
    codes = op.constant(np.rint(matrix / steps).astype(np.int8))
    return op.multiply(op.convert(codes, "f32"), steps.astype(_F32))
