"""Transformer layers as OpenVINO nodes, built straight from a checkpoint's weights, so that nothing is traced."""

import json
from pathlib import Path
from typing import TypeAlias

import numpy as np
import openvino as ov
import openvino.opset14 as op
import safetensors
from numpy.typing import NDArray

from kinoseek.core.types import Floats
from kinoseek.models.layouts import weight_files

Node: TypeAlias = ov.Node
Weights = dict[str, Floats]

_LENGTH_BYTES = 8  # a safetensors file starts with the length of its header
_FLOAT_TYPES = {"F64": np.float64, "F32": np.float32, "BF16": np.float32, "F16": np.float16}


def read_weights(folder: Path) -> Weights:
    """The tensors of a checkpoint in a format of transformers, as float32."""
    weights: Weights = {}
    for file in weight_files(folder):
        weights |= _mapped(file) if file.suffix == ".safetensors" else _read_with_torch(file)
    return weights


def _mapped(file: Path) -> Weights:
    """The tensors of a safetensors file, left on disk. The library's own reader for NumPy would copy them all."""
    with safetensors.safe_open(file, "numpy") as checked:  # refuses a damaged file
        names = checked.keys()
    content = np.memmap(file, np.uint8, "c").view(np.ndarray)
    header_end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES].tobytes(), "little")
    header = json.loads(content[_LENGTH_BYTES:header_end].tobytes())
    weights = {}
    for name in names:
        first, after = header[name]["data_offsets"]
        stored = content[header_end + first : header_end + after]
        kind = header[name]["dtype"]
        if kind == "BF16":  # the upper half of a float32
            stored = (stored.view(np.uint16).astype(np.uint32) << 16).view(np.uint8)
        if kind in _FLOAT_TYPES:
            values = stored.view(_FLOAT_TYPES[kind]).reshape(header[name]["shape"])
            weights[name] = np.require(values, np.float32, ["ALIGNED"])
    return weights


def _read_with_torch(file: Path) -> Weights:
    import torch

    return {name: tensor.float().numpy() for name, tensor in torch.load(file, "cpu", weights_only=True).items()}


def shared_constant(array: NDArray[np.generic]) -> Node:
    """A constant that holds on to the array, and does not copy it."""
    return op.constant(np.ascontiguousarray(array), shared_memory=True)


class Layers:
    """Makes nodes from the weights of one checkpoint. Hidden states are (batch, tokens, width)."""

    def __init__(self, weights: Weights, heads: int, epsilon: float) -> None:
        self.weights = weights
        self._heads = heads
        self._epsilon = epsilon

    def linear(self, hidden: Node, name: str) -> Node:
        product = op.matmul(hidden, shared_constant(self.weights[f"{name}.weight"]), False, True)
        bias = self.weights.get(f"{name}.bias")
        return product if bias is None else op.add(product, bias)

    def norm(self, hidden: Node, name: str) -> Node:
        standard = op.mvn(hidden, [-1], True, self._epsilon, "inside_sqrt")
        return op.add(op.multiply(standard, self.weights[f"{name}.weight"]), self.weights[f"{name}.bias"])

    def feed_forward(self, hidden: Node, up: str, down: str, gelu: str = "erf") -> Node:
        return self.linear(op.gelu(self.linear(hidden, up), gelu), down)

    def by_head(self, hidden: Node, name: str) -> Node:
        """A linear layer's output as (batch, heads, tokens, head width)."""
        head_width = len(self.weights[f"{name}.weight"]) // self._heads
        split = op.reshape(self.linear(hidden, name), [0, 0, self._heads, head_width], True)
        return op.transpose(split, [0, 2, 1, 3])

    def attend(self, queries: Node, keys: Node, values: Node, name: str) -> Node:
        """Attention over what `by_head` gave, followed by the output layer `name`."""
        return self.join_heads(op.scaled_dot_product_attention(queries, keys, values), name)

    def attend_in_steps(self, queries: Node, keys: Node, values: Node, name: str) -> Node:
        """As `attend`. For a short sequence this is quicker, as OpenVINO then need not transpose the keys."""
        head_width = self.weights[f"{name}.weight"].shape[1] // self._heads
        scores = op.multiply(op.matmul(queries, keys, False, True), np.float32(head_width**-0.5))
        return self.join_heads(op.matmul(op.softmax(scores, 3), values, False, False), name)

    def join_heads(self, mixed: Node, name: str) -> Node:
        width = self.weights[f"{name}.weight"].shape[1]
        return self.linear(op.reshape(op.transpose(mixed, [0, 2, 1, 3]), [0, 0, width], True), name)
