"""Turn a torch module into an OpenVINO graph by tracing it."""

import warnings

import openvino as ov
import torch
from torch import nn

from kinoseek.core.types import Floats
from kinoseek.models.runtimes.tower import TowerInput


class Traced:
    """A tower's graph. Called, it gives torch's own vectors, which the graph must match."""

    def __init__(self, tower: nn.Module, probes: list[TowerInput]) -> None:
        self._tower = tower.eval()
        sizes = zip(*(batch.shape[1:] for batch in probes), strict=True)
        shape = [-1, *(axis[0] if len(set(axis)) == 1 else -1 for axis in sizes)]
        example = probes[0][:2].copy()
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):  # notes on shapes; the probes check those
            self.graph = ov.convert_model(
                tower, example_input=torch.from_numpy(example), input=[(shape, ov.Type(example.dtype))]
            )

    def __call__(self, batch: TowerInput) -> Floats:
        with torch.no_grad():
            return self._tower(torch.from_numpy(batch)).numpy()
