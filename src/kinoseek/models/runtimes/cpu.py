"""Run a converted tower with OpenVINO."""

import functools
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from kinoseek.core.cores import usable_cores
from kinoseek.core.types import Floats

# "by token" is `quantise.py`; its 7-bit weights suit processors without VNNI, whose sums can saturate.
# "by group" is OpenVINO's own scheme: a fifth slower, but quicker to load. "int8 weights"
# computes in float, and only saves memory and loading time.
Linear = Literal["int8 by token", "int7 by token", "int8 by group", "int8 weights", "float"]

# Two threads that first touch OpenVINO's NumPy bindings at the same instant can deadlock in their set-up.
_BINDINGS = threading.Lock()


@dataclass(frozen=True)
class Precision:
    linear: Linear
    rest: str  # always stated, or OpenVINO picks a half type silently

    def __str__(self) -> str:
        return self.rest if self.linear == "float" else f"{self.linear} + {self.rest}"


@functools.cache
def core() -> Any:
    return ov.Core()


def precisions(linears: Sequence[Linear]) -> list[Precision]:
    """What this processor offers, fastest first."""
    offered = core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    types = ["bf16"] if "BF16" in offered else ["f16"] if "FP16" in offered and linears else []
    return [Precision(linear, rest) for linear in [*linears, "float"] for rest in [*types, "f32"]]


def hardware() -> str:
    """Whatever can change the numbers that a converted model gives."""
    names = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    facts = [ov.__version__, *(core().get_property("CPU", name) for name in names)]
    return str([*facts, os.environ.get("ONEDNN_MAX_CPU_ISA")])


class CpuTower:
    """Callable from `streams` threads at once. In `bulk`, cores work on separate batches, which is faster."""

    def __init__(self, model: Path | Any, precision: Precision, *, bulk: bool, batch_size: int) -> None:
        self.precision, self.batch_size = str(precision), batch_size
        settings = {
            "PERFORMANCE_HINT": "THROUGHPUT" if bulk else "LATENCY",
            "INFERENCE_PRECISION_HINT": precision.rest,
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128 if precision.linear == "int8 by group" else 0,
            "INFERENCE_NUM_THREADS": usable_cores() if "KINOSEEK_CORES" in os.environ else 0,
            "ENABLE_CPU_PINNING": False,  # decoding shares the cores
        }
        self._compiled = core().compile_model(model, "CPU", settings)
        self.streams: int = self._compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._local = threading.local()
        self._one_at_a_time = self._compiled.input().get_partial_shape()[0].is_static

    def __call__(self, batch: NDArray[Any]) -> Floats:
        if self._one_at_a_time and len(batch) > 1:
            return np.concatenate([self(item[None]) for item in batch])
        with _BINDINGS:
            if not hasattr(self._local, "request"):
                self._local.request = self._compiled.create_infer_request()
            self._local.request.start_async(batch)  # only this form of call runs on a stream of its own
        self._local.request.wait()
        with _BINDINGS:
            return np.array(self._local.request.get_output_tensor().data, np.float32)
