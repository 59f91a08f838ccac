"""What turns a batch into gradients, which are the same however the batch is divided among processes and chunks."""

import collections
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np
import torch
from accelerate.utils import gather_object
from torch import Tensor, nn

from kinoseek.evaluation.metrics import Figures
from kinoseek.models.runtimes.gpu import has_bf16
from kinoseek.training.example_batches import ExampleBatches
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import LoopSettings

Batch = TypeVar("Batch")
Data = TypeVar("Data")
Item = TypeVar("Item")


class Learner(ABC, Generic[Batch, Data]):
    """A module under one stage's loss and settings. It trains the parameters that require a gradient."""

    def __init__(self, module: nn.Module, settings: LoopSettings, processes: Processes) -> None:
        self._module = module.to(processes.device)
        self._processes = processes
        self._device = processes.device
        self._uses_bf16 = uses_bf16(settings, self._device)
        self.parameters = {name: value for name, value in module.named_parameters() if value.requires_grad}

    @property
    def gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self.parameters.values() if parameter.grad is not None]

    @abstractmethod
    def backward(self, batch: Batch, seed: Sequence[int]) -> float:
        """The loss of all processes' batch. Its gradient is left on the parameters, which must have none."""

    @abstractmethod
    def validate(self, batches: Data) -> Figures:
        """The `loss`, and any other figures, on the held-back clips; none if there are too few."""

    def after_step(self) -> None:
        """Correct the weights that the optimiser has just changed."""

    def _seed_chunk(self, seed: Sequence[int], chunk: int) -> None:
        """Make masks and dropout a function of the step, so that a chunk, or a whole run, can be repeated."""
        entropy = np.random.SeedSequence([*seed, self._processes.rank, chunk])
        torch.manual_seed(int(entropy.generate_state(1)[0]))

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self._uses_bf16)

    @contextlib.contextmanager
    def _evaluating(self) -> Iterator[None]:
        self._module.eval()
        with torch.no_grad():
            yield

    def _sum_gradients(self) -> None:
        if self._processes.count == 1:
            return
        gradients = self.gradients
        total = self._processes.accelerator.reduce(torch.cat([gradient.flatten() for gradient in gradients]), "sum")
        sums = total.split([gradient.numel() for gradient in gradients])
        for gradient, summed in zip(gradients, sums, strict=True):
            gradient.copy_(summed.view_as(gradient))


class ExampleLearner(Learner[list[Item], ExampleBatches[Item]]):
    """Minimises a mean of losses, each of which depends on one example alone.

    `measure` gives a `loss` for each item, and may give other figures, which validation averages too. It runs under
    autocast, on at most `chunk_size` items.
    """

    def __init__(
        self,
        module: nn.Module,
        measure: Callable[[list[Item]], Mapping[str, Tensor]],
        settings: LoopSettings,
        processes: Processes,
    ) -> None:
        super().__init__(module, settings, processes)
        self._measure = measure
        self._chunk_size = settings.chunk_size or settings.batch_size

    def backward(self, batch: list[Item], seed: Sequence[int]) -> float:
        self._module.train()
        total = torch.zeros((), device=self._device)
        for number, start in enumerate(range(0, len(batch), self._chunk_size)):
            self._seed_chunk(seed, number)
            with self._autocast():
                losses = self._measure(batch[start : start + self._chunk_size])["loss"]
            share = losses.float().sum() / (len(batch) * self._processes.count)
            share.backward()
            total += share.detach()
        if self._processes.count > 1:
            for parameter in self.parameters.values():  # another process's examples may have used it
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
        self._sum_gradients()
        return self._processes.accelerator.reduce(total, "sum").item()

    def validate(self, batches: ExampleBatches[Item]) -> Figures:
        own = []
        with self._evaluating(), self._autocast():
            for items in batches.validation(self._chunk_size):
                own.append({name: values.float().tolist() for name, values in self._measure(items).items()})
        by_name: dict[str, list[float]] = collections.defaultdict(list)
        for part in gather_object(own):
            for name, values in part.items():
                by_name[name] += values
        return {name: float(np.mean(values)) for name, values in by_name.items()}


def uses_bf16(settings: LoopSettings, device: torch.device) -> bool:
    return settings.precision == "bf16" or (settings.precision == "auto" and has_bf16(device))
