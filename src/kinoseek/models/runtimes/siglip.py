"""SigLIP 2 (Tschannen et al., arXiv:2502.14786) as OpenVINO graphs, built without torch or transformers.

Importing those and tracing the model would take longer than all the rest of a first search.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset14 as op
import sentencepiece

from kinoseek.core.types import EncoderSpec, Floats, Framing
from kinoseek.models.runtimes.layers import Layers, Node, read_weights, shared_constant
from kinoseek.models.tokenizer import TextRules, Tokenizer

# What transformers assumes where a configuration is silent.
_DEFAULTS = {
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "image_size": 224,
}
_PILLOW_BILINEAR = 2


def is_plain_siglip(folder: Path) -> bool:
    """Whether a model is laid out as Google's SigLIP 2 of fixed resolution, which is all that `Siglip` knows."""
    try:
        config = _settings(folder, "config")
        tokenizer = _settings(folder, "tokenizer_config")
        return (
            config["model_type"] == "siglip"
            and all(_tower_config(config, side)["hidden_act"] == _DEFAULTS["hidden_act"] for side in ("text", "vision"))
            and tokenizer["tokenizer_class"] in ("GemmaTokenizer", "GemmaTokenizerFast")
            and (tokenizer["add_bos_token"], tokenizer["add_eos_token"]) == (False, True)
            and (folder / "tokenizer.model").is_file()
            and not _settings(folder, "preprocessor_config").get("do_center_crop")
        )
    except (OSError, ValueError, LookupError, TypeError):  # the general loader will name the cause
        return False


class Siglip:
    """One checkpoint, from which the towers' graphs are made."""

    def __init__(self, folder: Path) -> None:
        config = _settings(folder, "config")
        weights = read_weights(folder)
        self._vision = _Tower(weights, "vision", config)
        self._text = _Tower(weights, "text", config)

        images = _settings(folder, "preprocessor_config")
        interpolation: Any = "bilinear" if images.get("resample") == _PILLOW_BILINEAR else "bicubic"
        self.spec = EncoderSpec(
            dim=self._vision.positions.shape[1],
            framing=Framing(self._vision.config["image_size"], None, interpolation),
            mean=tuple(images["image_mean"]),
            std=tuple(images["image_std"]),
        )

        vocabulary = (folder / "tokenizer.model").read_bytes()
        pieces = sentencepiece.SentencePieceProcessor(model_proto=vocabulary)
        length = len(self._text.positions)
        rules = TextRules(
            engine="sentencepiece", length=length, prefix=[], suffix=[pieces.eos_id()], pad=pieces.pad_id()
        )
        self.tokenizer = Tokenizer(rules, vocabulary)

    def video_graph(self) -> ov.Model:
        """From one frame's bytes to its unit vector. OpenVINO fuses far more steps when every size is fixed."""
        tower = self._vision
        size = self.spec.framing.size
        frame = op.parameter([1, 1, size, size, 3], np.uint8)
        tokens = op.add(self._embedded_patches(frame), tower.positions)
        tokens = tower.norm(tower.encoded(tokens), "post_layernorm")
        pooled = self._pooled(tokens)
        changes = tower.feed_forward(tower.norm(pooled, "head.layernorm"), "head.mlp.fc1", "head.mlp.fc2", "tanh")
        vector = op.squeeze(op.add(pooled, changes), [1])
        return ov.Model([op.result(op.normalize_l2(vector, [1], 1e-24, "max"))], [frame])

    def text_graph(self) -> ov.Model:
        """From rows of ids to their vectors. There is no mask, as the model was trained to attend to its padding."""
        tower = self._text
        ids = op.parameter([-1, len(tower.positions)], np.int64)
        embedded = op.gather(shared_constant(tower.weights["embeddings.token_embedding.weight"]), ids, 0)
        last_token = tower.encoded(op.add(embedded, tower.positions), only_last_token=True)
        vectors = tower.linear(tower.norm(last_token, "final_layer_norm"), "head")
        return ov.Model([op.result(op.squeeze(vectors, [1]))], [ids])

    def _embedded_patches(self, frame: Node) -> Node:
        """The model's convolution, as a product with rows of patches, which is quicker."""
        weights = self._vision.weights
        kernel = weights["embeddings.patch_embedding.weight"]  # (width, colours, rows, columns)
        patch_size = kernel.shape[-1]
        side = self.spec.framing.size // patch_size
        whole_patches = op.slice(frame, [0, 0], [side * patch_size] * 2, [1, 1], [2, 3])
        grid = op.reshape(whole_patches, [-1, side, patch_size, side, patch_size * 3], False)
        patches = op.reshape(op.transpose(grid, [0, 1, 3, 2, 4]), [0, side * side, -1], True)
        mean, std = 255 * np.tile(np.array([self.spec.mean, self.spec.std], np.float32), patch_size**2)
        normalised = op.multiply(op.subtract(op.convert(patches, "f32"), mean), 1 / std)
        matrix = kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel))  # not transposed, so it stays out of int8
        product = op.matmul(normalised, shared_constant(matrix), False, False)
        return op.add(product, weights["embeddings.patch_embedding.bias"])

    def _pooled(self, tokens: Node) -> Node:
        """Attention from one learned query.

        As the query never changes, it is multiplied into the keys' weights, and the values' weights are applied after
        the tokens are mixed. So no token needs a key or a value of its own.
        """
        tower = self._vision
        width = self.spec.dim
        heads = tower.config["num_attention_heads"]
        to_query, to_keys, to_values = tower.weights["head.attention.in_proj_weight"].reshape(3, heads, -1, width)
        query_bias, _, value_bias = tower.weights["head.attention.in_proj_bias"].reshape(3, heads, -1)
        query = (to_query @ tower.weights["head.probe"].ravel() + query_bias) * (width // heads) ** -0.5
        to_scores = np.einsum("hd,hdw->hw", query, to_keys)
        attention = op.softmax(op.matmul(to_scores[None], tokens, False, True), 2)
        mixed = op.unsqueeze(op.matmul(attention, tokens, False, False), [2])
        values = op.matmul(mixed, shared_constant(to_values.transpose(0, 2, 1)[None]), False, False)
        return tower.join_heads(op.add(values, value_bias[None, :, None]), "head.attention.out_proj")


class _Tower(Layers):
    """The transformer of one side."""

    def __init__(self, weights: dict[str, Floats], side: str, config: dict[str, Any]) -> None:
        self.config = _tower_config(config, side)
        prefix = f"{side}_model."
        own = {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}
        super().__init__(own, self.config["num_attention_heads"], self.config["layer_norm_eps"])
        self.positions = own["embeddings.position_embedding.weight"]

    def encoded(self, hidden: Node, *, only_last_token: bool = False) -> Node:
        depth = self.config["num_hidden_layers"]
        for number in range(depth):
            layer = f"encoder.layers.{number}"
            normed = self.norm(hidden, f"{layer}.layer_norm1")
            keys = self.by_head(normed, f"{layer}.self_attn.k_proj")
            values = self.by_head(normed, f"{layer}.self_attn.v_proj")
            if only_last_token and number == depth - 1:
                hidden = op.gather(hidden, [len(self.positions) - 1], 1)
                normed = op.gather(normed, [len(self.positions) - 1], 1)
            queries = self.by_head(normed, f"{layer}.self_attn.q_proj")
            hidden = op.add(hidden, self.attend_in_steps(queries, keys, values, f"{layer}.self_attn.out_proj"))
            normed = self.norm(hidden, f"{layer}.layer_norm2")
            hidden = op.add(hidden, self.feed_forward(normed, f"{layer}.mlp.fc1", f"{layer}.mlp.fc2", "tanh"))
        return hidden


def _settings(folder: Path, name: str) -> dict[str, Any]:
    return json.loads((folder / f"{name}.json").read_bytes())


def _tower_config(config: dict[str, Any], side: str) -> dict[str, Any]:
    return _DEFAULTS | config[f"{side}_config"]
