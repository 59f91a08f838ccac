"""The processes that share a run, and the device of this one."""

import os
from dataclasses import dataclass

import torch
from accelerate import Accelerator

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.models.runtimes.gpu import first_usable_gpu, usable_device


@dataclass(frozen=True)
class Processes:
    """One process, or all that `accelerate launch` started."""

    accelerator: Accelerator
    device: torch.device

    @classmethod
    def join(cls) -> "Processes":
        """A lone process uses KINOSEEK_DEVICE, else a GPU that works. Each of several gets a device of its own."""
        name = os.environ.get("KINOSEEK_DEVICE")
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            if name and ":" in name:
                raise UsageError(
                    f"KINOSEEK_DEVICE={name} names one device, and each process needs its own. "
                    "Unset it, and choose the GPUs with --gpu_ids of `accelerate launch`."
                )
            accelerator = Accelerator(cpu=name == "cpu" or not torch.accelerator.is_available())
            if name and accelerator.device.type != name:
                raise UsageError(f"KINOSEEK_DEVICE is {name}, but `accelerate launch` chose {accelerator.device}.")
            return cls(accelerator, accelerator.device)
        device = usable_device(name or first_usable_gpu() or "cpu")
        if device.type != "cpu" and device.index is not None:
            torch.accelerator.set_device_index(device.index)
        return cls(Accelerator(cpu=device.type == "cpu"), device)

    @property
    def rank(self) -> int:
        return self.accelerator.process_index

    @property
    def count(self) -> int:
        return self.accelerator.num_processes

    @property
    def is_main(self) -> bool:
        """Only the main process writes."""
        return self.accelerator.is_main_process

    def own_part(self, length: int) -> range:
        """This process's places in a batch of that length."""
        share = length // self.count
        if not share:
            raise DatasetError(f"A batch of {length} cannot be shared among {self.count} processes.")
        return range(self.rank * share, (self.rank + 1) * share)
