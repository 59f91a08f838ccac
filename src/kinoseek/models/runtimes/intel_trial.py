"""Try SigLIP's image tower on an Intel GPU, beside the processor. `intel_gpu.py` runs this as a process."""

import dataclasses
import json
import math
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openvino as ov

from kinoseek.core import atomic
from kinoseek.core.types import Floats
from kinoseek.models.probes import agrees, probe_videos
from kinoseek.models.runtimes.cpu import FLOAT32, CpuTower, Precision
from kinoseek.models.runtimes.intel_gpu import load_tower
from kinoseek.models.runtimes.quantise import with_linears
from kinoseek.models.runtimes.siglip import Siglip, is_plain_siglip
from kinoseek.models.runtimes.tower import Tower, TowerInput

_FRAMES_A_STREAM = 6


def trial(source: Path, converted: Path, out: Path, device: str) -> Precision | None:
    """Save the graph in the first precision that agrees with float32 and keeps up with the processor, if any does."""
    if not is_plain_siglip(source):
        return None
    model = Siglip(source)
    graph = model.video_graph()
    probes = probe_videos(model.spec)[1::2]  # those that the processor is checked on
    expected = CpuTower(graph, FLOAT32, bulk=False, batch_size=1)(probes)
    np.save(out / "probes.npy", probes)
    np.save(out / "expected.npy", expected)

    own = Precision(**json.loads((converted / "encoder.json").read_bytes())["video"])
    to_beat = seconds_a_frame(CpuTower(converted / "video.blob", own, bulk=True, batch_size=1), probes[:1])
    choices = [Precision("float", "f16")]
    if own.linear != "float":  # the exact mode rules out int8
        choices.insert(0, Precision("int8 weights", "f16"))
    for choice in choices:
        ov.save_model(with_linears(graph, [], choice.linear), out / "video.xml", compress_to_fp16=False)
        seconds = _checked_seconds(out, choice, device, probes, expected)
        shutil.rmtree(out / "kernels", ignore_errors=True)  # they are filed under this folder's passing name
        if seconds <= to_beat:
            return choice
        for file in out.glob("video.*"):
            file.unlink()
    return None


def _checked_seconds(folder: Path, choice: Precision, device: str, probes: TowerInput, expected: Floats) -> float:
    """For a frame; infinite if the vectors are wrong."""
    try:
        tower = load_tower(folder, choice, device)
        return seconds_a_frame(tower, probes[:1]) if agrees(tower(probes), expected) else math.inf
    except RuntimeError:  # a kernel that this GPU lacks
        return math.inf


def seconds_a_frame(tower: Tower, frame: TowerInput) -> float:
    """With every stream busy."""
    frames = [frame] * _FRAMES_A_STREAM * tower.streams
    with ThreadPoolExecutor(tower.streams) as pool:
        list(pool.map(tower, frames[: tower.streams]))  # a stream's first run is slow
        started = time.perf_counter()
        list(pool.map(tower, frames))
    return (time.perf_counter() - started) / len(frames)


if __name__ == "__main__":
    source, converted, out = map(Path, sys.argv[1:4])
    chosen = trial(source, converted, out, sys.argv[4])
    atomic.write_bytes(out / "precision.json", json.dumps(chosen, default=dataclasses.asdict).encode())
