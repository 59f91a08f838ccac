"""Run a converted tower with OpenVINO."""

import functools
import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from kinoseek.types import Floats


@dataclass(frozen=True)
class Precision:
    int8: bool  # weights; activations are then quantised as they come, which needs no calibration
    rest: str  # always stated, or OpenVINO picks a half type silently

    def __str__(self) -> str:
        return f"int8+{self.rest}" if self.int8 else self.rest


@functools.cache
def core() -> Any:
    return ov.Core()


def precisions(allow_int8: bool) -> list[Precision]:
    """What this processor offers, fastest first."""
    offered = core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    types = ["bf16"] if "BF16" in offered else ["f16"] if "FP16" in offered and allow_int8 else []
    return [Precision(int8, rest) for int8 in [True] * allow_int8 + [False] for rest in [*types, "f32"]]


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
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128 if precision.int8 else 0,
            "ENABLE_CPU_PINNING": False,  # decoding shares the cores
        }
        self._compiled = core().compile_model(model, "CPU", settings)
        self.streams: int = self._compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._local = threading.local()

    def __call__(self, batch: NDArray[Any]) -> Floats:
        if not hasattr(self._local, "request"):
            self._local.request = self._compiled.create_infer_request()
        # Only the asynchronous call runs on a stream of its own.
        self._local.request.start_async(batch)
        self._local.request.wait()
        return np.array(self._local.request.get_output_tensor().data, np.float32)
