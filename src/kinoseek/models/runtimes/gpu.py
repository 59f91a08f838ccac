"""Run a tower with PyTorch, in half precision where that agrees with float."""

import functools
import logging

import torch
from torch import nn

from kinoseek.core.errors import ModelError
from kinoseek.core.types import Floats
from kinoseek.models.probes import agrees
from kinoseek.models.runtimes.cpu import capabilities
from kinoseek.models.runtimes.devices import gpu_turn
from kinoseek.models.runtimes.tower import TowerInput

log = logging.getLogger(__name__)


@functools.cache
def first_usable_gpu() -> str | None:
    """A GPU that torch reports may still be one that this build of torch has no kernels for."""
    if torch.cuda.is_available():
        name = "cuda"
    elif torch.backends.mps.is_available():
        name = "mps"
    elif torch.xpu.is_available():
        name = "xpu"
    else:
        return None
    fault = _fault_of(name)
    if fault:
        log.warning("The GPU cannot be used, so the processor does the work. Cause: %s", fault)
        return None
    return name


def usable_device(name: str) -> torch.device:
    """The device of that name, once it has been seen to compute."""
    fault = _fault_of(name)
    if fault:
        raise ModelError(f"The device {name} cannot be used. Change or unset KINOSEEK_DEVICE. Cause: {fault}")
    return torch.device(name)


def _fault_of(name: str) -> str | None:
    try:
        with gpu_turn(name):
            ones = torch.ones(2, 2, device=name)
            (ones @ ones).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:  # the last two: torch was built without it
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Where it is only emulated, it is slower than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and "BF16" in capabilities()


class TorchTower:
    """A tower on a torch device, in the first half type that agrees with float32 on the probes."""

    streams = 1

    def __init__(self, tower: nn.Module, device: str, probes: TowerInput, batch_size: int) -> None:
        self.batch_size = batch_size
        self._device = usable_device(device)
        with gpu_turn(self._device):
            self._tower = tower.to(self._device).eval()
        self._dtype = self._fastest_dtype(probes)
        self.precision = f"{device} {str(self._dtype).removeprefix('torch.')}"

    def __call__(self, batch: TowerInput) -> Floats:
        return self._run(batch, self._dtype)

    def _fastest_dtype(self, probes: TowerInput) -> torch.dtype:
        expected = self._run(probes, torch.float32)
        for dtype in (torch.float16, torch.bfloat16):
            try:
                if agrees(self._run(probes, dtype), expected):
                    return dtype
            except RuntimeError:  # older cards lack bfloat16
                continue
        return torch.float32

    def _run(self, batch: TowerInput, dtype: torch.dtype) -> Floats:
        autocast = torch.autocast(self._device.type, dtype, enabled=dtype != torch.float32)
        with gpu_turn(self._device), torch.inference_mode(), autocast:
            vectors = self._tower(torch.from_numpy(batch).to(self._device))
            return vectors.float().cpu().numpy()
