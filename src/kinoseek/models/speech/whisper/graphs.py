"""Whisper as two OpenVINO graphs, each in the fastest precision that agrees with float on this processor."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset14 as op

from kinoseek.core.types import Floats
from kinoseek.models.probes import agrees
from kinoseek.models.runtimes.cpu import export_compiled
from kinoseek.models.runtimes.layers import Layers, Node, read_weights
from kinoseek.models.speech.choosing import fastest
from kinoseek.models.speech.runtime import Array, compile_graph, infer
from kinoseek.models.speech.voice import RATE
from kinoseek.models.speech.whisper.checkpoint import POSITIONS, WINDOW_SECONDS, Checkpoint
from kinoseek.models.speech.whisper.cpu import FUSED
from kinoseek.models.speech.whisper.mel import FRAMES, log_mel

_EPSILON = 1e-5
_PROBE_TOKENS = 16
_MAX_MOVED_PROBABILITY = 0.15


def convert(source: Path, out: Path) -> None:
    checkpoint = Checkpoint.read(source)
    weights = {name.removeprefix("model."): tensor for name, tensor in read_weights(source).items()}
    weights.setdefault("proj_out.weight", weights["decoder.embed_tokens.weight"])
    layers = Layers(weights, checkpoint.heads, _EPSILON)
    np.save(out / "tokens.npy", weights["decoder.embed_tokens.weight"].astype(np.float16))
    np.save(out / "positions.npy", weights["decoder.embed_positions.weight"])

    mels: list[list[Array]] = [[log_mel(_babble(seed), checkpoint.mel_bins)[None]] for seed in (0, 1)]
    encoder = fastest(encoder_graph(layers, checkpoint), mels[0], mels[1], agrees)
    memory = infer(compile_graph(*encoder).create_infer_request(), *mels[0])
    steps = [_first_step(layers, checkpoint, memory, seed) for seed in (0, 1)]
    decoder = fastest(decoder_graph(layers, checkpoint), steps[0], steps[1], _predict_alike, fuse=False)

    for name, (graph, precision) in (("encoder", encoder), ("decoder", decoder)):
        compiled = compile_graph(_with_memory_as(graph, decoder.precision.rest), precision, fuse=FUSED[name])
        export_compiled(compiled, out / f"{name}.blob")
    chosen = {"encoder": encoder.precision, "decoder": decoder.precision}
    (out / "precisions.json").write_text(json.dumps(chosen, default=dataclasses.asdict), "utf-8")


def encoder_graph(layers: Layers, checkpoint: Checkpoint) -> ov.Model:
    """From one spectrogram to its memory: for each layer of the decoder, the keys (transposed) and the values."""
    weights = layers.weights
    mel = op.parameter([1, checkpoint.mel_bins, FRAMES], np.float32)
    hidden = mel
    for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
        convolved = op.convolution(hidden, weights[f"{name}.weight"], [stride], [1], [1], [1])
        hidden = op.gelu(op.add(convolved, weights[f"{name}.bias"][None, :, None]), "erf")
    hidden = op.add(op.transpose(hidden, [0, 2, 1]), weights["encoder.embed_positions.weight"][None])
    for number in range(checkpoint.encoder_layers):
        layer = f"encoder.layers.{number}"
        queries, keys, values = _self_attention_inputs(layers, hidden, layer)
        attended = layers.attend(queries, keys, values, f"{layer}.self_attn.out_proj")
        hidden = _add_feed_forward(layers, op.add(hidden, attended), layer)
    hidden = layers.norm(hidden, "encoder.layer_norm")
    memory = []
    for number in range(checkpoint.decoder_layers):
        attention = f"decoder.layers.{number}.encoder_attn"
        keys = op.transpose(layers.by_head(hidden, f"{attention}.k_proj"), [0, 1, 3, 2])
        memory += [keys, layers.by_head(hidden, f"{attention}.v_proj")]
    return ov.Model([op.result(node) for node in memory], [mel])


def decoder_graph(layers: Layers, checkpoint: Checkpoint) -> ov.Model:
    """One step: from each row's embedded token, its row in the last step and its memory, to logits and attention.

    The graph itself keeps the keys and values of the tokens so far.
    """
    head_width = checkpoint.width // checkpoint.heads
    embedded = op.parameter([-1, 1, checkpoint.width], np.float32)
    former_rows = op.parameter([-1], np.int32, name="beam_idx")
    rows = op.gather(op.shape_of(embedded), [0], 0)
    nothing_yet = op.broadcast(np.float32(0), op.concat([rows, np.array([checkpoint.heads, 0, head_width])], 0))
    bias = op.parameter([-1, POSITIONS], np.float32)  # of the attention to the memory
    inputs = [embedded, former_rows, bias]
    sinks: list[Node] = []
    aligned = []

    def with_past(new: Node) -> Node:
        name = f"past{len(sinks)}"
        past = op.read_value(nothing_yet, name, np.float32, ov.PartialShape([-1, checkpoint.heads, -1, head_width]))
        joined = op.concat([op.gather(past, former_rows, 0), new], 2)
        sinks.append(op.assign(joined, name))
        return joined

    hidden = embedded
    for number in range(checkpoint.decoder_layers):
        layer = f"decoder.layers.{number}"
        queries, keys, values = _self_attention_inputs(layers, hidden, layer)
        attended = layers.attend(queries, with_past(keys), with_past(values), f"{layer}.self_attn.out_proj")
        hidden = op.add(hidden, attended)

        keys = op.parameter([-1, checkpoint.heads, head_width, POSITIONS], np.float32)
        values = op.parameter([-1, checkpoint.heads, POSITIONS, head_width], np.float32)
        inputs += [keys, values]
        normed = layers.norm(hidden, f"{layer}.encoder_attn_layer_norm")
        queries = op.multiply(layers.by_head(normed, f"{layer}.encoder_attn.q_proj"), np.float32(head_width**-0.5))
        attention = op.softmax(op.add(op.matmul(queries, keys, False, False), op.unsqueeze(bias, [1, 2])), -1)
        attended = layers.join_heads(op.matmul(attention, values, False, False), f"{layer}.encoder_attn.out_proj")
        hidden = _add_feed_forward(layers, op.add(hidden, attended), layer)

        heads = [head for in_layer, head in checkpoint.alignment_heads if in_layer == number]
        if heads:
            aligned.append(op.gather(attention, heads, 1))
    logits = op.squeeze(layers.linear(layers.norm(hidden, "decoder.layer_norm"), "proj_out"), [1])
    alignment = op.reduce_mean(op.concat(aligned, 1), [1, 2], False)
    return ov.Model([op.result(logits), op.result(alignment)], sinks, inputs)


def _self_attention_inputs(layers: Layers, hidden: Node, layer: str) -> list[Node]:
    normed = layers.norm(hidden, f"{layer}.self_attn_layer_norm")
    return [layers.by_head(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv"]


def _add_feed_forward(layers: Layers, hidden: Node, layer: str) -> Node:
    normed = layers.norm(hidden, f"{layer}.final_layer_norm")
    return op.add(hidden, layers.feed_forward(normed, f"{layer}.fc1", f"{layer}.fc2"))


def _with_memory_as(graph: ov.Model, type_name: str) -> ov.Model:
    """The graph, taking or giving the memory of a window (all that has four axes) in this type."""
    changes = ov.preprocess.PrePostProcessor(graph)
    for ports, change in ((graph.inputs, changes.input), (graph.outputs, changes.output)):
        for number, port in enumerate(ports):
            if len(port.get_partial_shape()) == 4:
                change(number).tensor().set_element_type(getattr(ov.Type, type_name))
    return changes.build()


def _predict_alike(logits: Floats, expected: Floats) -> bool:
    def probabilities(rows: Floats) -> Floats:
        odds = np.exp(rows - rows.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    moved = np.abs(probabilities(logits) - probabilities(expected)).sum(axis=1) / 2
    return bool(moved.mean() <= _MAX_MOVED_PROBABILITY)


def _babble(seed: int) -> Floats:
    """A window of buzzing syllables with random pitches and formants: enough like speech to probe with."""
    rng = np.random.default_rng(seed)
    times = np.arange(RATE // 5) / RATE
    syllables = []
    for _ in range(WINDOW_SECONDS * 5):
        harmonics = rng.uniform(90, 240) * np.arange(1, 33)
        formants = rng.uniform([300, 900, 2300], [800, 2200, 3300])
        strengths = (1 / (1 + ((harmonics[:, None] - formants) / 100) ** 2)).sum(1) / np.sqrt(harmonics)
        buzz = (strengths[:, None] * np.sin(2 * np.pi * harmonics[:, None] * times)).sum(0)
        syllables.append(buzz * np.hanning(len(times)) + rng.normal(0, 0.002, len(times)))
    return np.concatenate(syllables).astype(np.float32)


def _first_step(layers: Layers, checkpoint: Checkpoint, memory: list[Array], seed: int) -> list[Array]:
    """Inputs of the decoder for random tokens."""
    tokens = np.random.default_rng(seed).integers(checkpoint.end_token, size=(_PROBE_TOKENS, 1))
    embedded = layers.weights["decoder.embed_tokens.weight"][tokens]
    embedded = embedded + layers.weights["decoder.embed_positions.weight"][1 : _PROBE_TOKENS + 1, None]
    rows = np.arange(_PROBE_TOKENS, dtype=np.int32)
    bias = np.zeros((_PROBE_TOKENS, POSITIONS), np.float32)
    return [embedded, rows, bias, *(array.repeat(_PROBE_TOKENS, 0) for array in memory)]
