"""Run a tower with PyTorch, in half precision where that agrees with float."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import nn

from kinoseek.core.types import Floats
from kinoseek.models.probes import agrees


def best_device() -> str | None:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None


def has_bf16(device: torch.device) -> bool:
    """Where it is only emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return (
        device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class TorchTower:
    streams = 1

    def __init__(self, tower: nn.Module, device: str, probes: NDArray[Any], batch_size: int) -> None:
        self._tower, self._device, self.batch_size = tower.to(device).eval(), device, batch_size
        self._type = torch.float32
        expected = self(probes)
        halves = [torch.float16, torch.bfloat16]
        for self._type in [*halves, torch.float32]:
            try:
                if agrees(self(probes), expected):
                    break
            except RuntimeError:  # older cards lack bfloat16
                continue
        self.precision = f"{device} {str(self._type).removeprefix('torch.')}"

    def __call__(self, batch: NDArray[Any]) -> Floats:
        device_type = torch.device(self._device).type
        with torch.inference_mode(), torch.autocast(device_type, self._type, self._type != torch.float32):
            return self._tower(torch.from_numpy(batch).to(self._device)).float().cpu().numpy()
