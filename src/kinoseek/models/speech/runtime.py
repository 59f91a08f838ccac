"""Convert a speech model for this processor once, and run its graphs."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xxhash
from numpy.typing import NDArray

from kinoseek.core import atomic
from kinoseek.core.cores import usable_cores
from kinoseek.core.folders import cache_folder
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.runtimes.cpu import BINDINGS, Precision, Settings, core, hardware, import_compiled

if TYPE_CHECKING:
    import openvino as ov

log = logging.getLogger(__name__)

_CONVERSION_VERSION = 2
Array = NDArray[np.generic]


def converted_folder(ref: ModelRef) -> Path:
    """Where the converted model is, or will be."""
    key = f"{_CONVERSION_VERSION} {ref} {hardware()}"
    return cache_folder() / "speech" / xxhash.xxh3_64_hexdigest(os.fsencode(key))


def converted_once(ref: ModelRef, convert: Callable[[Path, Path], None]) -> Path:
    """The folder that `convert(source, out)` has filled, now or earlier."""
    folder = converted_folder(ref)
    if folder.exists():
        return folder
    from filelock import FileLock

    source = files_of(ref)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "converting.lock"):
        if not folder.exists():
            log.info("Converting %s for this processor and checking it against float (once).", ref.name)
            atomic.delete_drafts(folder.parent)
            with atomic.writing(folder) as draft:
                draft.mkdir()
                convert(source, draft)
    return folder


def compile_graph(
    graph: "ov.Model", precision: Precision, *, streams: int = 1, fuse: bool = True
) -> "ov.CompiledModel":
    """`streams` requests run side by side, and share the cores. `fuse` lets OpenVINO generate kernels of its own."""
    return core().compile_model(graph, "CPU", _settings(precision, streams, fuse))


def load_compiled(file: Path, precision: Precision, *, streams: int = 1, fuse: bool = True) -> "ov.CompiledModel":
    return import_compiled(file, _settings(precision, streams, fuse))


def _settings(precision: Precision, streams: int, fuse: bool) -> Settings:
    return {
        "NUM_STREAMS": streams,
        "INFERENCE_NUM_THREADS": usable_cores(),
        "INFERENCE_PRECISION_HINT": precision.rest,
        "KV_CACHE_PRECISION": precision.rest,
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128 if precision.linear == "int8 by group" else 0,
        "ENABLE_CPU_PINNING": False,  # decoding shares the cores
        "SNIPPETS_MODE": "ENABLE" if fuse else "DISABLE",
    }


def shared_tensor(array: Array) -> "ov.Tensor":
    """A tensor over the array's own memory. NumPy has no bfloat16, so uint16 stands for it."""
    import openvino as ov

    with BINDINGS:
        if array.dtype == np.uint16:
            return ov.Tensor(array, ov.Shape(array.shape), ov.Type.bf16)
        return ov.Tensor(array, shared_memory=True)


def infer(request: "ov.InferRequest", *inputs: Array) -> list[Array]:
    """The outputs, which the request's next run overwrites."""
    arrays = [np.ascontiguousarray(array) for array in inputs]
    for position, array in enumerate(arrays):
        request.set_input_tensor(position, shared_tensor(array))
    request.start_async()  # only this form of call runs on a stream of its own
    request.wait()
    return [tensor.data for tensor in request.output_tensors]
