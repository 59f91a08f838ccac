"""The one interface through which indexing, search and evaluation use a model.

Only a tower imports OpenVINO or torch, so a process that merely decodes for an encoder stays small.
"""

import functools
import json
import platform
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
import xxhash

from kinoseek.core import atomic
from kinoseek.core.arrays import load_array
from kinoseek.core.errors import ModelError
from kinoseek.core.types import EncoderSpec, Floats, Stream, unit
from kinoseek.models.adapter import Adapter
from kinoseek.models.checkpoints.model_folder import read_config
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.probes import caption_bank, general_bank_id, probe_texts, probe_videos
from kinoseek.models.runtimes.converted import Mode, converted
from kinoseek.models.runtimes.cpu import COMPILED_SUFFIX, CpuTower, Precision
from kinoseek.models.runtimes.devices import best_gpu
from kinoseek.models.runtimes.intel_gpu import best_tower, intel_gpu
from kinoseek.models.runtimes.tower import Side, Tower, TowerInput
from kinoseek.models.tokenizer import Tokenizer

_MAX_TEXTS_WITHOUT_BULK = 16
_CPU_BATCH_PIXELS = 4 * 224**2
_CPU_BATCH_TEXTS = 8
_GPU_BATCH_PIXELS = 64 * 224**2
_GPU_BATCH_TEXTS = 256


class PictureModel(Protocol):
    """Anything that has a tower for pictures: an encoder or a captioner."""

    def tower(self, side: Literal["video"], *, bulk: bool) -> Tower: ...


class Encoder:
    """A model that embeds texts and frames. Each tower is loaded on first use.

    The `exact` mode rules out int8, as published protocols ask. `folder` is the converted model, for a caller that
    knows it already.
    """

    def __init__(self, given: ModelRef, mode: Mode = "fast", *, folder: Path | None = None) -> None:
        self.given = given
        self.mode = mode
        self.ref = frame_model(given)  # the model that makes the frames' vectors
        self.adapter = Adapter.load(Path(given.name)) if self.ref != given else None
        self.folder = folder or converted(self.ref, mode)
        self._facts = json.loads((self.folder / "encoder.json").read_text("utf-8"))
        self.spec = EncoderSpec.from_json(self._facts["spec"])
        self._towers: dict[tuple[Side, bool], Tower] = {}
        self._loading = threading.Lock()

    def __reduce__(self) -> tuple[Callable[..., "Encoder"], tuple[object, ...]]:
        """A worker loads its own, once for all stages. They embed frames, which no adapter changes."""
        if "text" in self._facts:
            self._saved_bank()  # or every worker would load the text tower to make it
        return _unpickled, (self.ref, self.mode, str(self.folder), platform.node())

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
        """The arithmetic that indexing uses."""
        if best_gpu() or intel_gpu():
            return self.tower("video", bulk=True).precision
        return str(Precision(**self._facts["video"]))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.load(self.folder)

    @cached_property
    def general_bank(self) -> Floats:
        """The caption bank's vectors, before any adapter."""
        return load_array(self._saved_bank()).astype(np.float32)

    def _saved_bank(self) -> Path:
        shipped = shipped_bank(self.ref)
        if shipped.exists():
            return shipped
        path = self.folder / f"bank-{general_bank_id()}.npy"
        if not path.exists():
            vectors = self.embed_text(caption_bank())
            try:
                with atomic.writing(path) as draft, open(draft, "wb") as file:
                    np.save(file, vectors)
            except PermissionError:  # on Windows, when another process wrote it first and has it open
                if not path.exists():
                    raise
        return path

    @property
    def bank(self) -> Floats:
        return self.adapter.bank if self.adapter else self.general_bank

    @cached_property
    def bank_id(self) -> int:
        return xxhash.xxh32_intdigest(self.adapter.bank.tobytes()) if self.adapter else general_bank_id()

    def with_adapter(self, adapter: Adapter | None) -> "Encoder":
        """An encoder that shares this one's towers."""
        other = object.__new__(Encoder)
        vars(other).update(vars(self), adapter=adapter)
        vars(other).pop("bank_id", None)
        return other

    def adapted(self, texts: Floats) -> Floats:
        """What `embed_text` gave, as this model's queries."""
        return self.adapter(texts) if self.adapter else texts

    def embed_text(self, texts: Sequence[str], *, bulk: bool = False) -> Floats:
        """Unit vectors. A text past the model's length is embedded in parts, which are averaged."""
        ids, first_rows = self.tokenizer.rows(texts)
        parts = unit(self.run("text", ids, bulk=bulk and len(ids) > _MAX_TEXTS_WITHOUT_BULK))
        if len(ids) == len(texts):
            return parts
        return unit(np.add.reduceat(parts, first_rows))

    def run(self, side: Side, items: TowerInput, *, bulk: bool = True) -> Floats:
        """A tower's raw vectors for any number of items."""
        tower = self.tower(side, bulk=bulk)
        batches = [items[first : first + tower.batch_size] for first in range(0, len(items), tower.batch_size)]
        if not batches:
            return np.empty((0, self.spec.dim), np.float32)
        if len(batches) == 1 or tower.streams == 1:
            return np.concatenate([tower(batch) for batch in batches])
        with ThreadPoolExecutor(tower.streams) as pool:
            return np.concatenate(list(pool.map(tower, batches)))

    def tower(self, side: Side, *, bulk: bool) -> Tower:
        """One half of the model. The video side takes (batch, frames, size, size, 3) bytes, or the spec's features.

        Only `bulk` work goes to a GPU: a query is done on the CPU before torch would have loaded.
        """
        with self._loading:
            if (side, bulk) not in self._towers:
                self._towers[side, bulk] = self._on_best_device(side) if bulk else self._on_cpu(side, bulk)
            return self._towers[side, bulk]

    def _on_best_device(self, side: Side) -> Tower:
        device = best_gpu()
        if device:
            return self._on_gpu(side, device)
        on_processor = functools.partial(self._on_cpu, side, bulk=True)
        return best_tower(self.ref, self.folder, on_processor) if side == "video" and intel_gpu() else on_processor()

    def _on_cpu(self, side: Side, bulk: bool) -> Tower:
        batch_size = _CPU_BATCH_TEXTS if side == "text" else max(1, _CPU_BATCH_PIXELS // self.spec.pixels)
        precision = Precision(**self._facts[side])
        compiled = self.folder / f"{side}{COMPILED_SUFFIX}"
        file = compiled if compiled.exists() else compiled.with_suffix(".xml")
        try:
            return CpuTower(file, precision, bulk=bulk, batch_size=batch_size)
        except (RuntimeError, ValueError) as error:  # the latter, for an empty file
            cause = str(error).strip().rpartition("\n")[2].rstrip(".")  # OpenVINO puts its own source lines first
            raise ModelError(
                f"The converted model cannot be loaded: {cause}. If it is damaged, delete {self.folder} and run again."
            ) from error

    def _on_gpu(self, side: Side, device: str) -> Tower:
        from kinoseek.models.checkpoints.loading import load_towers
        from kinoseek.models.runtimes.gpu import TorchTower

        towers = load_towers(files_of(self.ref), self.mode)
        if side == "text":
            assert towers.text
            return TorchTower(towers.text, device, self.tokenizer.truncated(probe_texts()), _GPU_BATCH_TEXTS)
        batch_size = max(1, _GPU_BATCH_PIXELS // self.spec.pixels)
        return TorchTower(towers.video, device, probe_videos(self.spec), batch_size)


@functools.cache
def _unpickled(ref: ModelRef, mode: Mode, folder: str, machine: str) -> Encoder:
    # Another machine may see the same folder on a shared drive, yet have another processor.
    is_usable_here = machine == platform.node() and Path(folder).is_dir()
    return Encoder(ref, mode, folder=Path(folder) if is_usable_here else None)


def shipped_bank(ref: ModelRef) -> Path:
    """Where the package holds a model's vectors of the caption bank, which it does for the default model.

    Embedding the bank takes as long as converting the model. `benchmarks/first_run.py write_bank` makes the file.
    """
    return Path(__file__).with_name("banks") / f"{ref.revision[:12]}-{general_bank_id()}.npy"


def frame_model(ref: ModelRef) -> ModelRef:
    """The model that an `adapt` folder is built on; any other model itself."""
    config = read_config(Path(ref.name)) if ref.is_local else None
    return ModelRef(**config["base"]) if config and "base" in config else ref
