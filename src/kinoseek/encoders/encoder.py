"""The one interface through which indexing, search and evaluation use a model."""

import json
import logging
import os
import platform
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
import xxhash
from numpy.typing import NDArray

from kinoseek.encoders.cpu import CpuTower, Precision, hardware
from kinoseek.encoders.naming import ModelRef, files_of
from kinoseek.encoders.probes import caption_bank, probe_frames, probe_texts
from kinoseek.encoders.tokenizer import Tokenizer
from kinoseek.errors import ModelError
from kinoseek.folders import cache_folder
from kinoseek.types import EncoderSpec, Floats, Pixels, unit

log = logging.getLogger(__name__)

_CONVERSION_VERSION = 1
_FEW_TEXTS = 16
_CPU_FRAMES, _CPU_TEXTS, _GPU_FRAMES, _GPU_TEXTS = 4, 8, 64, 256  # in a batch


class Tower(Protocol):
    """Half a model on some runtime: a batch in, a vector for each item out."""

    precision: str
    batch_size: int
    streams: int  # batches that it can run at once

    def __call__(self, batch: NDArray[Any]) -> Floats: ...


class Encoder:
    """Loads each tower on first use. With `exact`, int8 is ruled out, as published protocols ask."""

    def __init__(self, ref: ModelRef, *, exact: bool = False) -> None:
        self.ref, self.exact = ref, exact
        self.folder = _converted(ref, exact)
        self._facts = json.loads((self.folder / "encoder.json").read_text("utf-8"))
        self.spec = EncoderSpec.from_json(self._facts["spec"])
        self._towers: dict[tuple[str, bool], Tower] = {}
        self._loading = threading.Lock()

    @property
    def name(self) -> str:
        return self.ref.name

    @property
    def precision(self) -> str:
        return f"half on {device}" if (device := _gpu()) else str(Precision(**self._facts["video"]))

    @property
    def key(self) -> str:
        """Part of the key of every stored result."""
        return self.ref.revision + " exact" * self.exact

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.load(self.folder)

    @cached_property
    def bank(self) -> Floats:
        """The caption bank's vectors."""
        path = self.folder / f"bank-{self.bank_id}.npy"
        if not path.exists():
            draft = path.with_name(f"{os.getpid()}-{threading.get_ident()}.npy")
            np.save(draft, self.embed_text(caption_bank()))
            draft.replace(path)
        return np.load(path)

    @cached_property
    def bank_id(self) -> int:
        return xxhash.xxh32_intdigest("\n".join(caption_bank()).encode())

    def embed_frames(self, clips: Pixels) -> Floats:
        """Unit vectors for a few clips, given as (count, frames, size, size, 3)."""
        return unit(self._run(self.tower("video", bulk=False), clips))

    def embed_text(self, texts: Sequence[str]) -> Floats:
        """Unit vectors. A text past the model's length is embedded in parts, which are averaged."""
        ids, starts = self.tokenizer.rows(texts)
        parts = self._run(self.tower("text", bulk=len(ids) > _FEW_TEXTS), ids)
        return unit(np.add.reduceat(unit(parts), starts)) if len(ids) > len(texts) else unit(parts)

    def tower(self, side: Literal["video", "text"], *, bulk: bool) -> Tower:
        """A few items stay on the CPU, where they are done before a GPU would have loaded.

        The video side takes (batch, frames, size, size, 3) bytes, or features if `spec.takes` says so.
        """
        with self._loading:
            if (side, bulk) not in self._towers:
                device = _gpu() if bulk else None
                self._towers[side, bulk] = self._on_gpu(side, device) if device else self._on_cpu(side, bulk)
            return self._towers[side, bulk]

    def _on_cpu(self, side: str, bulk: bool) -> Tower:
        batch_size = _CPU_TEXTS if side == "text" else max(1, _CPU_FRAMES // self.spec.frames)
        precision = Precision(**self._facts[side])
        try:
            return CpuTower(self.folder / f"{side}.xml", precision, bulk=bulk, batch_size=batch_size)
        except RuntimeError as error:
            raise ModelError(
                f"The converted model is damaged. Delete {self.folder} and run again."
            ) from error

    def _on_gpu(self, side: str, device: str) -> Tower:
        from kinoseek.encoders import gpu, loading

        model = loading.load_model(files_of(self.ref))
        if side == "text":
            ids = self.tokenizer.rows(probe_texts())[0]
            return gpu.TorchTower(loading.TextTower(model), device, ids, _GPU_TEXTS)
        batch_size = max(1, _GPU_FRAMES // self.spec.frames)
        return gpu.TorchTower(loading.VideoTower(model), device, probe_frames(self.spec), batch_size)

    def _run(self, tower: Tower, items: NDArray[Any]) -> Floats:
        batches = [items[at : at + tower.batch_size] for at in range(0, len(items), tower.batch_size)]
        if len(batches) == 1:
            return tower(batches[0])
        with ThreadPoolExecutor(tower.streams) as pool:
            return np.concatenate([np.empty((0, self.spec.dim), np.float32), *pool.map(tower, batches)])


def _gpu() -> str | None:
    """The torch device to use, if any. Torch is imported only where a GPU may be present."""
    if chosen := os.environ.get("KINOSEEK_DEVICE"):
        return None if chosen == "cpu" else chosen
    apple = sys.platform == "darwin" and platform.machine() == "arm64"
    if not (apple or shutil.which("nvidia-smi") or os.path.exists("/dev/nvidiactl")):
        return None
    from kinoseek.encoders.gpu import best_device

    return best_device()


def _converted(ref: ModelRef, exact: bool) -> Path:
    key = f"{_CONVERSION_VERSION} {ref.revision} {exact} {hardware()}"
    folder = cache_folder() / "models" / xxhash.xxh3_64_hexdigest(key.encode())
    if not folder.exists():
        _convert(ref, folder, exact)
    return folder


def _convert(ref: ModelRef, folder: Path, exact: bool) -> None:
    from filelock import FileLock

    source, draft = files_of(ref), folder.with_suffix(".draft")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.exists():
            return
        log.info("Converting %s for this processor and checking it against float (once).", ref.name)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        # -P: a `torch.py` in the user's working folder must not be imported.
        command = [sys.executable, "-P", "-m", "kinoseek.encoders.convert", source, draft]
        done = subprocess.run([*command, "float" if exact else "int8"], capture_output=True, check=False)
        if done.returncode:
            shutil.rmtree(draft, ignore_errors=True)
            lines = done.stderr.decode(errors="replace").strip().splitlines()
            cause = (
                lines[-1] if done.returncode > 0 and lines else "the converter was killed; is memory short?"
            )
            raise ModelError(f"{ref.name} cannot be prepared: {cause}")
        draft.rename(folder)
