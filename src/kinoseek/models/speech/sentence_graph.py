"""The sentence model, a BERT with mean pooling, as an OpenVINO graph."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset14 as op

from kinoseek.models.probes import agrees, caption_bank
from kinoseek.models.runtimes.cpu import export_compiled
from kinoseek.models.runtimes.layers import Layers, read_weights
from kinoseek.models.speech.choosing import fastest
from kinoseek.models.speech.runtime import compile_graph
from kinoseek.models.speech.sentences import SentenceInputs, SentenceModel
from kinoseek.models.speech.unigram import UnigramTokenizer

_PROBE_TEXTS = 16
_MASKED = np.float32(10_000)  # taken off the attention to padding


def convert(source: Path, out: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    weights = read_weights(source)
    UnigramTokenizer.convert(source, out)
    np.save(out / "tokens.npy", weights["embeddings.word_embeddings.weight"].astype(np.float16))
    segment = weights["embeddings.token_type_embeddings.weight"][0]
    np.save(out / "positions.npy", weights["embeddings.position_embeddings.weight"] + segment)

    layers = Layers(weights, config["num_attention_heads"], config["layer_norm_eps"])
    graph = _graph(layers, config["hidden_size"], config["num_hidden_layers"])
    inputs = SentenceInputs(out)
    rows = [inputs.tokens(text) for text in caption_bank()[::13]]
    length = max(map(len, rows))
    samples = inputs.arrays(rows[:_PROBE_TEXTS], length)
    probes = inputs.arrays(rows[-_PROBE_TEXTS:], length)
    chosen = fastest(graph, samples, probes, agrees, fuse=False)
    export_compiled(compile_graph(*chosen, fuse=False), out / "sentences.blob")
    (out / "precision.json").write_text(json.dumps(dataclasses.asdict(chosen.precision)), "utf-8")
    np.save(out / "captions.npy", SentenceModel(bulk=True, folder=out).embed(caption_bank()))


def _graph(layers: Layers, width: int, depth: int) -> ov.Model:
    """From embedded tokens and their mask to the sum of the tokens' last states."""
    embedded = op.parameter([-1, -1, width], np.float32)
    mask = op.parameter([-1, -1], np.float32)
    bias = op.unsqueeze(op.multiply(op.subtract(mask, np.float32(1)), _MASKED), [1, 2])
    hidden = layers.norm(embedded, "embeddings.LayerNorm")
    for number in range(depth):
        layer = f"encoder.layer.{number}"
        parts = [layers.by_head(hidden, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = layers.join_heads(op.scaled_dot_product_attention(*parts, bias), f"{layer}.attention.output.dense")
        hidden = layers.norm(op.add(hidden, attended), f"{layer}.attention.output.LayerNorm")
        changes = layers.feed_forward(hidden, f"{layer}.intermediate.dense", f"{layer}.output.dense")
        hidden = layers.norm(op.add(hidden, changes), f"{layer}.output.LayerNorm")
    total = op.reduce_sum(op.multiply(hidden, op.unsqueeze(mask, [2])), [1], False)
    return ov.Model([op.result(total)], [embedded, mask])
