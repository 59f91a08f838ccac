"""Transformer layers as OpenVINO nodes, built straight from a checkpoint's weights, so that nothing is traced."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import openvino as ov
import openvino.opset14 as op

from kinoseek.core.types import Floats

Node: TypeAlias = ov.Node
Weights = dict[str, Floats]


def read_weights(folder: Path) -> Weights:
    """The tensors of a checkpoint in a format of transformers, as float32."""
    from safetensors.numpy import load_file

    # Variants such as `model.fp32-00001-of-00002.safetensors` repeat the same weights.
    files = [*folder.glob("model.safetensors")] or sorted(folder.glob("model-*.safetensors"))
    try:
        tensors = {name: tensor for file in files for name, tensor in load_file(file).items()}
    except TypeError:  # NumPy has no bfloat16
        tensors = {}
    tensors = tensors or _read_with_torch(files or sorted(folder.glob("pytorch_model*.bin")))
    return {name: tensor.astype(np.float32, copy=False) for name, tensor in tensors.items()}


def _read_with_torch(files: list[Path]) -> Weights:
    import torch
    from safetensors.torch import load_file

    tensors: dict[str, torch.Tensor] = {}
    for file in files:
        tensors |= load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
    return {name: tensor.float().numpy() for name, tensor in tensors.items()}


class Layers:
    """Makes nodes from the weights of one checkpoint. Hidden states are (batch, tokens, width)."""

    def __init__(self, weights: Weights, heads: int, epsilon: float) -> None:
        self.weights = weights
        self._heads = heads
        self._epsilon = epsilon

    def linear(self, hidden: Node, name: str) -> Node:
        product = op.matmul(hidden, self.weights[f"{name}.weight"], False, True)
        bias = self.weights.get(f"{name}.bias")
        return product if bias is None else op.add(product, bias)

    def norm(self, hidden: Node, name: str) -> Node:
        standard = op.mvn(hidden, [-1], True, self._epsilon, "inside_sqrt")
        return op.add(op.multiply(standard, self.weights[f"{name}.weight"]), self.weights[f"{name}.bias"])

    def feed_forward(self, hidden: Node, up: str, down: str) -> Node:
        return self.linear(op.gelu(self.linear(hidden, up), "erf"), down)

    def by_head(self, hidden: Node, name: str) -> Node:
        """A linear layer's output as (batch, heads, tokens, head width)."""
        head_width = len(self.weights[f"{name}.weight"]) // self._heads
        split = op.reshape(self.linear(hidden, name), [0, 0, self._heads, head_width], True)
        return op.transpose(split, [0, 2, 1, 3])

    def attend(self, queries: Node, keys: Node, values: Node, name: str) -> Node:
        """Attention over what `by_head` gave, followed by the output layer `name`."""
        return self.join_heads(op.scaled_dot_product_attention(queries, keys, values), name)

    def join_heads(self, mixed: Node, name: str) -> Node:
        width = self.weights[f"{name}.weight"].shape[1]
        return self.linear(op.reshape(op.transpose(mixed, [0, 2, 1, 3]), [0, 0, width], True), name)
