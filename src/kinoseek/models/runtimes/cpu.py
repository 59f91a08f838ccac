"""Run a converted tower with OpenVINO, which is imported only when one is needed."""

import functools
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.cores import usable_cores
from kinoseek.core.types import Floats
from kinoseek.models.runtimes.tower import TowerInput

if TYPE_CHECKING:
    import openvino as ov

# How linear layers compute. "by token" is `quantise.py`; its 7-bit weights suit processors without VNNI, whose sums
# can saturate. "by group" is OpenVINO's own scheme: a fifth slower, but quicker to load. "int8 weights" computes in
# float, and only saves memory and loading time.
Linear = Literal["int8 by token", "int7 by token", "int8 by group", "int8 weights", "float"]
Settings = dict[str, str | int]
COMPILED_SUFFIX = ".blob"

# Two threads that first touch OpenVINO's NumPy bindings at the same instant can deadlock in their set-up.
BINDINGS = threading.Lock()


@dataclass(frozen=True)
class Precision:
    """The arithmetic of a tower's linear layers, and of the rest."""

    linear: Linear
    rest: str  # always stated, or OpenVINO picks a half type silently

    def __str__(self) -> str:
        return self.rest if self.linear == "float" else f"{self.linear} + {self.rest}"


FLOAT32 = Precision("float", "f32")


@functools.cache
def core() -> "ov.Core":
    import openvino as ov

    return ov.Core()


def capabilities() -> list[str]:
    """The types that this processor computes in, such as BF16."""
    return core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def precisions(linears: Sequence[Linear]) -> list[Precision]:
    """What this processor offers, fastest first."""
    if "BF16" in capabilities():
        types = ["bf16", "f32"]
    elif "FP16" in capabilities() and linears:
        types = ["f16", "f32"]
    else:
        types = ["f32"]
    return [Precision(linear, rest) for linear in [*linears, "float"] for rest in types]


def hardware() -> str:
    """Whatever can change the numbers that a converted model gives."""
    import openvino as ov

    processor = core().get_property("CPU", "FULL_DEVICE_NAME")
    return str([ov.__version__, processor, capabilities(), os.environ.get("ONEDNN_MAX_CPU_ISA")])


def import_compiled(file: Path, settings: Settings) -> "ov.CompiledModel":
    """What `export_compiled` wrote. It loads several times as fast as a graph compiles."""
    import openvino as ov

    with BINDINGS:
        content = ov.Tensor(_mapped(file), shared_memory=True)
    return core().import_model(content, "CPU", settings)


def export_compiled(compiled: "ov.CompiledModel", file: Path) -> None:
    file.write_bytes(compiled.export_model().getbuffer())


@functools.cache  # an imported model reads its weights from this memory, but does not keep it alive
def _mapped(file: Path) -> NDArray[np.uint8]:
    return np.memmap(file, np.uint8, "c")


class CompiledTower:
    """A tower that `streams` threads can call at once."""

    def __init__(self, compiled: "ov.CompiledModel", precision: str, batch_size: int) -> None:
        self.compiled = compiled
        self.precision = precision
        self.batch_size = batch_size
        self.streams: int = self.compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._local = threading.local()
        self._has_fixed_batch = self.compiled.input().get_partial_shape()[0].is_static

    def __call__(self, batch: TowerInput) -> Floats:
        if self._has_fixed_batch and len(batch) > 1:
            return np.concatenate([self(item[None]) for item in batch])
        with BINDINGS:
            if not hasattr(self._local, "request"):
                self._local.request = self.compiled.create_infer_request()
            self._local.request.start_async(batch)  # only this form of call runs on a stream of its own
        self._local.request.wait()
        with BINDINGS:
            return np.array(self._local.request.get_output_tensor().data, np.float32)


class CpuTower(CompiledTower):
    """A tower on the processor. In `bulk`, cores work on separate batches, which is faster."""

    def __init__(self, model: "Path | ov.Model", precision: Precision, *, bulk: bool, batch_size: int) -> None:
        settings: Settings = {
            "PERFORMANCE_HINT": "THROUGHPUT" if bulk else "LATENCY",
            "INFERENCE_PRECISION_HINT": precision.rest,
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128 if precision.linear == "int8 by group" else 0,
            "INFERENCE_NUM_THREADS": usable_cores() if "KINOSEEK_CORES" in os.environ else 0,
            "ENABLE_CPU_PINNING": False,  # decoding shares the cores
        }
        if isinstance(model, Path) and model.suffix == COMPILED_SUFFIX:
            compiled = import_compiled(model, settings)
        else:
            compiled = core().compile_model(model, "CPU", settings)
        super().__init__(compiled, str(precision), batch_size)
