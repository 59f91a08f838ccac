"""Which device runs a model, and whose turn it is on a GPU. Importing this does not import torch."""

import contextlib
import os
import platform
import shutil
import sys
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

_GPU_LOCK = threading.RLock()


def best_gpu() -> str | None:
    """The name of the torch device to use, or None for the processor."""
    chosen = os.environ.get("KINOSEEK_DEVICE")
    if chosen:
        return None if chosen == "cpu" else chosen
    has_apple_gpu = sys.platform == "darwin" and platform.machine() == "arm64"
    has_nvidia_driver = shutil.which("nvidia-smi") or os.path.exists("/dev/nvidiactl")
    if not (has_apple_gpu or has_nvidia_driver):
        return None  # without paying for an import of torch
    from kinoseek.models.runtimes.gpu import first_usable_gpu

    return first_usable_gpu()


def best_torch_setting() -> "tuple[torch.device, torch.dtype]":
    """The device and type for a model that generates text, which stays in torch."""
    import torch

    from kinoseek.models.checkpoints import pretrained  # noqa: F401  # silences transformers' progress bars
    from kinoseek.models.runtimes.gpu import has_bf16, usable_device

    device = usable_device(best_gpu() or "cpu")
    return device, torch.bfloat16 if has_bf16(device) else torch.float32


def gpu_turn(device: "torch.device | str") -> contextlib.AbstractContextManager[object]:
    """Hold this around all work on `device`, from moving a model there to copying the results back.

    Two threads at once on an Apple GPU abort the process, and on any GPU they only take turns at twice the memory.
    The thread that holds it may take it again, but must not wait for another thread's work on the GPU.
    """
    return contextlib.nullcontext() if str(device) == "cpu" else _GPU_LOCK
