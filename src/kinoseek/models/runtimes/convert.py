"""Convert a model for this processor. Runs as a process of its own, so its caller never holds torch."""

import dataclasses
import functools
import json
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openvino as ov

from kinoseek.core.errors import KinoseekError, ModelError
from kinoseek.core.types import Floats
from kinoseek.models.probes import agrees, probe_texts, probe_videos
from kinoseek.models.runtimes.cpu import (
    COMPILED_SUFFIX,
    FLOAT32,
    CpuTower,
    Linear,
    Precision,
    export_compiled,
    precisions,
)
from kinoseek.models.runtimes.quantise import with_linears
from kinoseek.models.runtimes.siglip import Siglip, is_plain_siglip
from kinoseek.models.runtimes.tower import TowerInput

_TEXT_LINEARS: list[Linear] = ["int8 by group", "int8 weights"]  # these load quickly, as a query needs
_VIDEO_LINEARS: list[Linear] = ["int8 by token", "int7 by token", *_TEXT_LINEARS]


def convert(source: Path, out: Path, mode: str) -> None:
    """Fill a folder with the model's towers, its tokenizer, and `encoder.json`, which says what was chosen."""
    is_built = mode in ("fast", "exact") and is_plain_siglip(source)
    facts = _convert_siglip(source, out, mode) if is_built else _convert_by_tracing(source, out, mode)
    (out / "encoder.json").write_text(json.dumps(facts, default=dataclasses.asdict), "utf-8")


def _convert_siglip(source: Path, out: Path, mode: str) -> dict[str, object]:
    try:
        model = Siglip(source)
        text_graph = model.text_graph()
        video_graph = model.video_graph()
    except KeyError as error:
        raise ModelError(f"The model in {source} lacks {error}.") from error
    except Exception as error:  # each file format has its own error types
        raise ModelError(f"The model in {source} cannot be loaded: {error}") from error
    model.tokenizer.save(out)
    ids = model.tokenizer.truncated(probe_texts())
    text_choices = precisions(_TEXT_LINEARS if mode == "fast" else [])
    video_choices = precisions(_VIDEO_LINEARS if mode == "fast" else [])
    with ThreadPoolExecutor(1) as pool:
        text = pool.submit(convert_tower, text_graph, [ids], out / "text.blob", text_choices)
        video = convert_tower(video_graph, [probe_videos(model.spec)], out / "video.blob", video_choices)
    return {"spec": model.spec, "text": text.result(), "video": video}


def _convert_by_tracing(source: Path, out: Path, mode: str) -> dict[str, object]:
    from kinoseek.models.checkpoints.loading import load_towers
    from kinoseek.models.runtimes.traced import Traced

    may_quantise = mode == "fast"
    spec, video, text, tokenizer = load_towers(source, mode)
    facts: dict[str, object] = {"spec": spec}
    if text and tokenizer:
        ids: list[TowerInput] = [tokenizer.truncated(probe_texts())]
        traced = Traced(text, ids)
        choices = precisions(_TEXT_LINEARS if may_quantise else [])
        facts["text"] = convert_tower(traced.graph, ids, out / "text.xml", choices, traced)
        tokenizer.save(out)
    clips = probe_videos(spec)
    batches: list[TowerInput] = [clips]
    if spec.frames > 1 and tokenizer:
        batches.append(clips[:, :1])  # it must take photos too
    traced = Traced(video, batches)
    choices = precisions(_VIDEO_LINEARS if may_quantise and not spec.streams else [])
    facts["video"] = convert_tower(traced.graph, batches, out / "video.xml", choices, traced)
    return facts


def convert_tower(
    graph: ov.Model,
    probes: list[TowerInput],
    out: Path,
    choices: list[Precision],
    in_float: Callable[[TowerInput], Floats] | None = None,
) -> Precision:
    """Save the graph in the first precision that agrees with `in_float` on every batch of probes.

    That is by default the graph itself in float32. The suffix of `out` says whether to save it compiled.
    """
    samples: list[list[TowerInput]] = [[item[None]] for item in probes[0][::2]]
    checks = [batch[1::2].copy() for batch in probes]  # never the samples
    expected = list(map(in_float or CpuTower(graph, FLOAT32, bulk=False, batch_size=1), checks))
    rewritten = functools.lru_cache(maxsize=1)(functools.partial(with_linears, graph, samples))
    for choice in choices:
        try:
            run = CpuTower(rewritten(choice.linear), choice, bulk=False, batch_size=1)
            if not all(agrees(run(batch), vectors) for batch, vectors in zip(checks, expected, strict=True)):
                continue
        except RuntimeError:  # a kernel that this processor lacks
            continue
        if out.suffix == COMPILED_SUFFIX:
            export_compiled(run.compiled, out)
        else:
            ov.save_model(rewritten(choice.linear), out, compress_to_fp16=False)
        return choice
    raise ModelError("OpenVINO's results are wrong on this processor, even in float32.")


if __name__ == "__main__":
    try:
        convert(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
    except (KinoseekError, OSError) as error:
        sys.exit(" ".join(str(error).split()))
