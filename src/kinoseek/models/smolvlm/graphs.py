"""SmolVLM as two OpenVINO graphs, each in the fastest precision that agrees with float on this processor."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset14 as op
from skimage import data

from kinoseek.core.types import Floats
from kinoseek.models.conversation import Message
from kinoseek.models.probes import agrees, probe_texts
from kinoseek.models.runtimes.cpu import export_compiled
from kinoseek.models.runtimes.layers import Layers, Node, Weights, read_weights, shared_constant
from kinoseek.models.smolvlm.checkpoint import Checkpoint
from kinoseek.models.speech.choosing import fastest
from kinoseek.models.speech.runtime import Array, compile_graph, infer

_VISION = "model.vision_model"
_TEXT = "model.text_model"
_PROBE_TOKENS = 48
_MAX_MOVED_PROBABILITY = 0.1


def convert(source: Path, out: Path) -> None:
    checkpoint = Checkpoint(source)
    weights = read_weights(source)
    token_vectors = weights[f"{_TEXT}.embed_tokens.weight"]
    weights.setdefault("lm_head.weight", token_vectors)
    np.save(out / "tokens.npy", token_vectors.astype(np.float16))

    photos = [data.astronaut(), data.coffee()]  # one to balance the channels by, and one to check with
    pictures: list[list[Array]] = [[checkpoint.picture_input(photo)] for photo in photos]
    vision = fastest(vision_graph(weights, checkpoint), pictures[0], pictures[1], agrees)
    compiled = compile_graph(*vision)
    export_compiled(compiled, out / "vision.blob")

    prompts = []
    for number, photo in enumerate(photos):
        before, after = checkpoint.texts_around_pictures([Message("user", [photo, "Describe this."])])
        reply = checkpoint.ids(f"{after} {'. '.join(probe_texts()[number::2])}")[:_PROBE_TOKENS]
        seen = np.array(infer(compiled.create_infer_request(), *pictures[number])[0][0])
        vectors = np.concatenate([token_vectors[checkpoint.ids(before)], seen, token_vectors[reply]])
        everything = range(len(vectors))
        prompts.append(checkpoint.text_inputs(vectors, np.tri(len(vectors), dtype=bool), everything[-len(reply) :]))
    text = fastest(_Llama(weights, checkpoint).graph(), prompts[0], prompts[1], _predict_alike, fuse=False)
    export_compiled(compile_graph(*text, fuse=False), out / "text.blob")
    chosen = {"vision": vision.precision, "text": text.precision}
    (out / "precisions.json").write_text(json.dumps(chosen, default=dataclasses.asdict), "utf-8")


def vision_graph(weights: Weights, checkpoint: Checkpoint) -> ov.Model:
    """From one picture's patches to its tokens for the language model."""
    config = checkpoint.vision
    layers = Layers(weights, config["num_attention_heads"], config.get("layer_norm_eps", 1e-6))
    kernel = weights[f"{_VISION}.embeddings.patch_embedding.weight"]  # (width, colours, rows, columns)
    matrix = kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel))  # not transposed, so it stays out of int8
    offsets = weights[f"{_VISION}.embeddings.position_embedding.weight"]
    offsets = offsets + weights[f"{_VISION}.embeddings.patch_embedding.bias"]
    patches = op.parameter([1, len(offsets), len(matrix)], np.float32)
    hidden = op.add(op.matmul(patches, shared_constant(matrix), False, False), offsets)
    for number in range(config.get("num_hidden_layers", 12)):
        layer = f"{_VISION}.encoder.layers.{number}"
        normed = layers.norm(hidden, f"{layer}.layer_norm1")
        queries, keys, values = (layers.by_head(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv")
        hidden = op.add(hidden, layers.attend(queries, keys, values, f"{layer}.self_attn.out_proj"))
        normed = layers.norm(hidden, f"{layer}.layer_norm2")
        hidden = op.add(hidden, layers.feed_forward(normed, f"{layer}.mlp.fc1", f"{layer}.mlp.fc2", "tanh"))
    hidden = layers.norm(hidden, f"{_VISION}.post_layernorm")

    pooled = checkpoint.pooled_side
    side = config["image_size"] // config["patch_size"] // pooled
    squares = op.transpose(op.reshape(hidden, [side, pooled, side, -1], False), [0, 2, 1, 3])
    projection = weights["model.connector.modality_projection.proj.weight"].T  # out of int8 too
    tokens = op.matmul(op.reshape(squares, [1, side * side, -1], False), shared_constant(projection), False, False)
    return ov.Model([op.result(tokens)], [patches])


class _Llama(Layers):
    """The language model. Its nodes are in the forms that OpenVINO fuses, and it keeps the keys and values so far."""

    def __init__(self, weights: Weights, checkpoint: Checkpoint) -> None:
        self._config = checkpoint.text
        self._head_width = checkpoint.head_width
        super().__init__(weights, self._config["num_attention_heads"], self._config["rms_norm_eps"])
        self._cosines = op.parameter([1, 1, -1, self._head_width], np.float32)
        self._sines = op.parameter([1, 1, -1, self._head_width], np.float32)
        self._row = op.parameter([-1], np.int32, name="beam_idx")  # always 0, but part of the fused form
        self._sinks: list[Node] = []

    def graph(self) -> ov.Model:
        """From `Checkpoint.text_inputs` to the logits that follow the wanted tokens."""
        vectors = op.parameter([1, -1, self._config["hidden_size"]], np.float32)
        mask = op.parameter([1, 1, -1, -1], np.float32)
        wanted = op.parameter([-1], np.int32)
        hidden = vectors
        for number in range(self._config["num_hidden_layers"]):
            layer = f"{_TEXT}.layers.{number}"
            normed = self.norm(hidden, f"{layer}.input_layernorm")
            queries, keys, values = (self.by_head(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv")
            mixed = op.scaled_dot_product_attention(
                self._rotated(queries), self._with_past(self._rotated(keys)), self._with_past(values), mask
            )
            hidden = op.add(hidden, self.join_heads(mixed, f"{layer}.self_attn.o_proj"))
            normed = self.norm(hidden, f"{layer}.post_attention_layernorm")
            gates = op.swish(self.linear(normed, f"{layer}.mlp.gate_proj"))
            gated = op.multiply(gates, self.linear(normed, f"{layer}.mlp.up_proj"))
            hidden = op.add(hidden, self.linear(gated, f"{layer}.mlp.down_proj"))
        logits = self.linear(self.norm(op.gather(hidden, wanted, 1), f"{_TEXT}.norm"), "lm_head")
        inputs = [vectors, self._cosines, self._sines, mask, wanted, self._row]
        return ov.Model([op.result(logits)], self._sinks, inputs)

    def norm(self, hidden: Node, name: str) -> Node:
        """Division by the root mean square."""
        mean_square = op.reduce_mean(op.power(hidden, np.float32(2)), [-1], True)
        scale = op.power(op.sqrt(op.add(mean_square, np.float32(self._epsilon))), np.float32(-1))
        return op.multiply(op.constant(self.weights[f"{name}.weight"][None, None]), op.multiply(hidden, scale))

    def by_head(self, hidden: Node, name: str) -> Node:
        """Keys and values have fewer heads than queries."""
        return op.transpose(op.reshape(self.linear(hidden, name), [0, 0, -1, self._head_width], True), [0, 2, 1, 3])

    def _rotated(self, heads: Node) -> Node:
        half = self._head_width // 2
        first = op.slice(heads, [0], [half], [1], [3])
        second = op.slice(heads, [half], [np.iinfo(np.int32).max], [1], [3])
        turned = op.concat([op.multiply(second, np.float32(-1)), first], -1)
        return op.add(op.multiply(heads, self._cosines), op.multiply(turned, self._sines))

    def _with_past(self, new: Node) -> Node:
        """Earlier keys or values and the new ones, repeated for each head of the queries that shares them."""
        name = f"past{len(self._sinks)}"
        heads = self._config["num_key_value_heads"]
        empty_shape = op.concat([op.shape_of(self._row), np.array([heads, 0, self._head_width])], 0)
        shape = ov.PartialShape([-1, heads, -1, self._head_width])
        past = op.read_value(op.broadcast(np.float32(0), empty_shape), name, np.float32, shape)
        joined = op.concat([op.gather(past, self._row, 0), new], 2)
        self._sinks.append(op.assign(joined, name))
        repeats = np.array([1, 1, self._heads // heads, 1, 1])
        repeated = op.broadcast(op.unsqueeze(joined, [2]), repeats, broadcast_spec="BIDIRECTIONAL")
        return op.reshape(repeated, [0, self._heads, -1, self._head_width], True)


def _predict_alike(logits: Floats, expected: Floats) -> bool:
    both = np.stack([logits, expected])
    odds = np.exp(both - both.max(2, keepdims=True))
    ours, theirs = odds / odds.sum(2, keepdims=True)
    moved = np.abs(ours - theirs).sum(1) / 2
    return bool(moved.mean() <= _MAX_MOVED_PROBABILITY)
