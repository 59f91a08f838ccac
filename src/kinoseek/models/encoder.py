"""The one interface through which indexing, search and evaluation use a model."""

import functools
import json
import os
import platform
import shutil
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

from kinoseek.core.errors import ModelError
from kinoseek.core.types import EncoderSpec, Floats, Stream, unit
from kinoseek.models.adapter import Adapter
from kinoseek.models.checkpoints.model_folder import read_config
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.probes import caption_bank, general_bank_id, probe_texts, probe_videos
from kinoseek.models.runtimes.converted import Mode, converted
from kinoseek.models.runtimes.cpu import CpuTower, Precision
from kinoseek.models.tokenizer import Tokenizer

_FEW_TEXTS = 16
_CPU_PIXELS, _CPU_TEXTS, _GPU_PIXELS, _GPU_TEXTS = 4 * 224**2, 8, 64 * 224**2, 256  # in a batch


class Tower(Protocol):
    """Half a model on some runtime: a batch in, a vector for each item out."""

    precision: str
    batch_size: int
    streams: int  # batches that it can run at once

    def __call__(self, batch: NDArray[Any]) -> Floats: ...


class Sighted(Protocol):
    def tower(self, side: Literal["video"], *, bulk: bool) -> Tower: ...


class Encoder:
    """Loads each tower on first use. The `exact` mode rules out int8, as published protocols ask."""

    def __init__(self, given: ModelRef, mode: Mode = "fast") -> None:
        self.given, self.mode = given, mode
        self.ref = frame_model(given)  # the model that makes the frames' vectors
        self.adapter = Adapter.load(Path(given.name)) if self.ref != given else None
        self.folder = converted(self.ref, mode)
        self._facts = json.loads((self.folder / "encoder.json").read_text("utf-8"))
        self.spec = EncoderSpec.from_json(self._facts["spec"])
        self._towers: dict[tuple[str, bool], Tower] = {}
        self._loading = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker loads its own, once for all stages. They embed frames, which no adapter changes."""
        return _shared, (self.ref, self.mode)

    @classmethod
    def of_backbone(cls, stream: Stream) -> "Encoder":
        assert stream.backbone and stream.revision
        return cls(ModelRef(stream.backbone, stream.revision), "backbone")

    @property
    def exact(self) -> bool:
        return self.mode == "exact"

    @property
    def key(self) -> str:
        """Part of the key of every stored result. An adapter changes none of them."""
        return f"{self.ref.revision} {self.mode}"

    @property
    def precision(self) -> str:
        return self.tower("video", bulk=True).precision if best_gpu() else str(Precision(**self._facts["video"]))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.load(self.folder)

    @cached_property
    def general_bank(self) -> Floats:
        """The caption bank's vectors, before any adapter."""
        path = self.folder / f"bank-{general_bank_id()}.npy"
        if not path.exists():
            draft = path.with_name(f"{os.getpid()}-{threading.get_ident()}.npy")
            np.save(draft, self.embed_text(caption_bank()))
            draft.replace(path)
        return np.load(path)

    @property
    def bank(self) -> Floats:
        return self.adapter.bank if self.adapter else self.general_bank

    @cached_property
    def bank_id(self) -> int:
        return xxhash.xxh32_intdigest(self.adapter.bank.tobytes()) if self.adapter else general_bank_id()

    def with_adapter(self, adapter: Adapter | None) -> "Encoder":
        other = object.__new__(Encoder)
        vars(other).update(vars(self), adapter=adapter)
        vars(other).pop("bank_id", None)
        return other

    def adapted(self, texts: Floats) -> Floats:
        """What `embed_text` gave, as this model's queries."""
        return self.adapter(texts) if self.adapter else texts

    def embed_text(self, texts: Sequence[str], *, bulk: bool = False) -> Floats:
        """Unit vectors. A text past the model's length is embedded in parts, which are averaged."""
        ids, starts = self.tokenizer.rows(texts)
        parts = self.run("text", ids, bulk=bulk and len(ids) > _FEW_TEXTS)
        return unit(np.add.reduceat(unit(parts), starts)) if len(ids) > len(texts) else unit(parts)

    def tower(self, side: Literal["video", "text"], *, bulk: bool) -> Tower:
        """Only `bulk` work goes to a GPU: a query is done on the CPU before torch would have loaded.

        The video side takes (batch, frames, size, size, 3) bytes, or features if the spec has streams.
        """
        with self._loading:
            if (side, bulk) not in self._towers:
                device = best_gpu() if bulk else None
                self._towers[side, bulk] = self._on_gpu(side, device) if device else self._on_cpu(side, bulk)
            return self._towers[side, bulk]

    def _on_cpu(self, side: str, bulk: bool) -> Tower:
        batch_size = _CPU_TEXTS if side == "text" else max(1, _CPU_PIXELS // self.spec.pixels)
        precision = Precision(**self._facts[side])
        try:
            return CpuTower(self.folder / f"{side}.xml", precision, bulk=bulk, batch_size=batch_size)
        except RuntimeError as error:
            raise ModelError(f"The converted model is damaged. Delete {self.folder} and run again.") from error

    def _on_gpu(self, side: str, device: str) -> Tower:
        from kinoseek.models.checkpoints import loading, torch_model
        from kinoseek.models.runtimes import gpu

        module = loading.load_towers(files_of(self.ref), self.mode)[0]
        if side == "text":
            ids = self.tokenizer.truncated(probe_texts())
            return gpu.TorchTower(torch_model.TextTower(module), device, ids, _GPU_TEXTS)
        tower, batch_size = torch_model.VideoTower(module, self.spec), max(1, _GPU_PIXELS // self.spec.pixels)
        return gpu.TorchTower(tower, device, probe_videos(self.spec), batch_size)

    def run(self, side: Literal["video", "text"], items: NDArray[Any], *, bulk: bool = True) -> Floats:
        """A tower's raw vectors for any number of items."""
        tower = self.tower(side, bulk=bulk)
        batches = [items[at : at + tower.batch_size] for at in range(0, len(items), tower.batch_size)]
        if len(batches) == 1:
            return tower(batches[0])
        with ThreadPoolExecutor(tower.streams) as pool:
            return np.concatenate([np.empty((0, self.spec.dim), np.float32), *pool.map(tower, batches)])


@functools.cache
def _shared(ref: ModelRef, mode: Mode) -> Encoder:
    return Encoder(ref, mode)


def frame_model(ref: ModelRef) -> ModelRef:
    """The model that an `adapt` folder is built on; any other model itself."""
    config = read_config(Path(ref.name)) if ref.is_local else None
    return ModelRef(**config["base"]) if config and "base" in config else ref


def best_gpu() -> str | None:
    """The torch device to use, if any. Torch is imported only where a GPU may be present."""
    if chosen := os.environ.get("KINOSEEK_DEVICE"):
        return None if chosen == "cpu" else chosen
    apple = sys.platform == "darwin" and platform.machine() == "arm64"
    if not (apple or shutil.which("nvidia-smi") or os.path.exists("/dev/nvidiactl")):
        return None
    from kinoseek.models.runtimes.gpu import best_device

    return best_device()


def best_torch_setting() -> tuple[Any, Any]:
    """The device and type for a model that generates text, which stays in torch."""
    import torch

    from kinoseek.models.checkpoints import pretrained  # noqa: F401  # silences transformers' progress bars
    from kinoseek.models.runtimes.gpu import has_bf16

    device = torch.device(best_gpu() or "cpu")
    return device, torch.bfloat16 if has_bf16(device) else torch.float32
