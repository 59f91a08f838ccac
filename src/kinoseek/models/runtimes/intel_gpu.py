"""Run the image tower on Intel's integrated GPU, where a trial has found it right and no slower than the processor."""

import contextlib
import functools
import json
import logging
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xxhash

from kinoseek.core import atomic
from kinoseek.core.arrays import load_array
from kinoseek.core.children import command_for
from kinoseek.core.types import Floats
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.probes import agrees
from kinoseek.models.runtimes.converted import just_converted
from kinoseek.models.runtimes.cpu import CompiledTower, Precision, core
from kinoseek.models.runtimes.tower import Tower, TowerInput

log = logging.getLogger(__name__)

DEVICE = "GPU"  # to OpenVINO, this means the integrated one if there are several
_TRIAL_SECONDS = 300


@functools.cache
def intel_gpu() -> str | None:
    """The GPU's name, if OpenVINO has a driver for it and the user has chosen no device."""
    if os.environ.get("KINOSEEK_DEVICE") or "Intel" not in core().get_property("CPU", "FULL_DEVICE_NAME"):
        return None
    try:
        name: str = core().get_property(DEVICE, "FULL_DEVICE_NAME")
    except RuntimeError:
        return None
    return name if "Intel" in name else None  # OpenCL also lists other makers' cards


def load_tower(folder: Path, precision: Precision, device: str) -> CompiledTower:
    """The graph that a trial saved."""
    settings = {
        "NUM_STREAMS": 2,  # the hint for throughput would also hold frames back to fill a batch
        "INFERENCE_PRECISION_HINT": precision.rest,
        "CACHE_DIR": str(folder / "kernels"),  # compiling them takes many seconds
    }
    return CompiledTower(core().compile_model(folder / "video.xml", device, settings), f"Intel GPU {precision}", 1)


class IntelGpuTower:
    """The tower on the GPU. If that ever fails, the processor's takes over."""

    batch_size = 1

    def __init__(self, on_gpu: Tower, on_processor: Callable[[], Tower]) -> None:
        self._tower = self._on_gpu = on_gpu
        self._on_processor = functools.cache(on_processor)
        self.streams = on_gpu.streams
        self.precision = on_gpu.precision

    def __call__(self, batch: TowerInput) -> Floats:
        if self._tower is self._on_gpu:
            with contextlib.suppress(RuntimeError):
                vectors = self._on_gpu(batch)
                if np.isfinite(vectors).all():  # half precision may overflow
                    return vectors
            log.debug("The Intel GPU failed, so the processor does the rest.")
            self._tower = self._on_processor()
            self.precision = self._tower.precision
        return self._tower(batch)


def best_tower(ref: ModelRef, converted: Path, on_processor: Callable[[], Tower]) -> Tower:
    """The image tower on the GPU if it has passed its trial, else on the processor."""
    if converted in just_converted:  # the first search has waited long enough
        return on_processor()
    try:
        folder = _tried(ref, converted)
        chosen = json.loads((folder / "precision.json").read_bytes())
        if chosen:
            tower = load_tower(folder, Precision(**chosen), DEVICE)
            if agrees(tower(load_array(folder / "probes.npy")), load_array(folder / "expected.npy")):  # drivers change
                return IntelGpuTower(tower, on_processor)
    except (RuntimeError, OSError, ValueError) as error:
        log.debug("The Intel GPU cannot be used: %s", error)
    return on_processor()


def _tried(ref: ModelRef, converted: Path) -> Path:
    """The folder with the trial's result. The trial is a process of its own, as a driver may crash or hang."""
    from filelock import FileLock

    folder = converted / f"gpu-{xxhash.xxh3_64_hexdigest(str(intel_gpu()).encode())}"
    with FileLock(converted / "gpu.lock"):
        if not folder.exists():
            log.info("Trying %s on the %s (once).", ref.name, intel_gpu())
            atomic.delete_drafts(converted)
            with atomic.writing(folder) as draft:
                draft.mkdir()
                (draft / "precision.json").write_text("null", "utf-8")  # a trial that ends well replaces it
                command = command_for("kinoseek.models.runtimes.intel_trial", files_of(ref), converted, draft, DEVICE)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    subprocess.run(command, capture_output=True, check=False, timeout=_TRIAL_SECONDS)
    return folder
