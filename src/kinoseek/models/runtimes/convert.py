"""Convert a model for this processor. Runs as a process of its own, so its caller never holds torch."""

import dataclasses
import functools
import json
import logging
import sys
import warnings
from pathlib import Path

import nncf
import openvino as ov
import torch
from torch import nn

from kinoseek.core.errors import KinoseekError, ModelError
from kinoseek.models.checkpoints.loading import load_towers
from kinoseek.models.probes import agrees, probe_texts, probe_videos
from kinoseek.models.runtimes.cpu import CpuTower, Linear, Precision, precisions
from kinoseek.models.runtimes.quantise import lacks_int8_products, quantise_by_token
from kinoseek.models.runtimes.tower import TowerInput

_TEXT_LINEARS: list[Linear] = ["int8 by group", "int8 weights"]  # these load quickly, as a query needs
_VIDEO_LINEARS: list[Linear] = ["int8 by token", "int7 by token", *_TEXT_LINEARS]


def convert_tower(tower: nn.Module, probes: list[TowerInput], out: Path, choices: list[Precision]) -> Precision:
    """Save the tower in the first precision that agrees with torch on every batch of probes."""
    sizes = zip(*(batch.shape[1:] for batch in probes), strict=True)
    shape = [-1, *(axis[0] if len(set(axis)) == 1 else -1 for axis in sizes)]
    samples = probes[0][::2].copy()
    checks = [batch[1::2].copy() for batch in probes]  # never the samples
    with torch.no_grad():
        expected = [tower.eval()(torch.from_numpy(batch)).numpy() for batch in checks]
        graph = ov.convert_model(
            tower, example_input=torch.from_numpy(samples[:2]), input=[(shape, ov.Type(samples.dtype))]
        )

    @functools.lru_cache(maxsize=1)
    def rewritten(linear: Linear) -> ov.Model:
        if linear in ("int8 by group", "int8 weights"):
            return nncf.compress_weights(graph.clone(), mode=nncf.CompressWeightsMode.INT8_SYM)
        if linear == "float":
            return graph
        return quantise_by_token(graph, samples, 8 if "8" in linear else 7, lacks_int8_products())

    for choice in choices:
        try:
            run = CpuTower(rewritten(choice.linear), choice, bulk=False, batch_size=1)
            if not all(agrees(run(batch), vectors) for batch, vectors in zip(checks, expected, strict=True)):
                continue
        except RuntimeError:  # a kernel that this processor lacks
            continue
        ov.save_model(rewritten(choice.linear), out, compress_to_fp16=False)
        return choice
    raise ModelError("OpenVINO's results disagree with PyTorch's on this processor, even in float32.")


def convert(source: Path, out: Path, mode: str) -> None:
    """Fill a folder with the model's towers, its tokenizer, and `encoder.json`, which says what was chosen."""
    may_quantise = mode in ("fast", "captioner")
    spec, video, text, tokenizer = load_towers(source, mode)
    facts: dict[str, object] = {"spec": spec}
    if text and tokenizer:
        ids = tokenizer.truncated(probe_texts())
        facts["text"] = convert_tower(text, [ids], out / "text.xml", precisions(_TEXT_LINEARS if may_quantise else []))
        tokenizer.save(out)
    clips = probe_videos(spec)
    batches: list[TowerInput] = [clips]
    if spec.frames > 1 and tokenizer:
        batches.append(clips[:, :1])  # it must take photos too
    choices = precisions(_VIDEO_LINEARS if may_quantise and not spec.streams else [])
    facts["video"] = convert_tower(video, batches, out / "video.xml", choices)
    (out / "encoder.json").write_text(json.dumps(facts, default=dataclasses.asdict), "utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the tracer's notes on shapes; the probes check what matters
    nncf.set_log_level(logging.ERROR)
    try:
        convert(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
    except (KinoseekError, OSError) as error:
        sys.exit(" ".join(str(error).split()))
