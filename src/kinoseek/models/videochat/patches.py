"""A frozen video encoder, read for its patches. Its one pooled vector would keep too little to answer from."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kinoseek.core.errors import ModelError
from kinoseek.core.portable import Portable, resident
from kinoseek.core.types import Framing, Pixels
from kinoseek.media.pictures import Picture
from kinoseek.media.sampling import midpoints
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.runtimes.devices import best_torch_setting, gpu_turn

if TYPE_CHECKING:  # a worker that only decodes need not load torch
    from torch import Tensor, nn

    from kinoseek.models.checkpoints.torch_model import TorchModel

Patches = NDArray[np.float16]  # (frames, grid * grid, width)


class PatchEncoder(Portable):
    """Turns a clip's pictures into a grid of vectors for each of `frames` frames."""

    def __init__(self, ref: ModelRef, frames: int, grid: int) -> None:
        self.ref = ref
        self.frames = frames
        self.grid = grid
        self._one_at_a_time = threading.Lock()

    def __call__(self, pictures: Sequence[Pixels]) -> Patches:
        """Pictures of any size and number, in order. If they are too few, the last is repeated."""
        framing = self._framing()
        chosen = [Image.fromarray(pictures[at]) for at in midpoints(len(pictures), self.frames)]
        return self._encoded(np.stack([Picture.of_image(image).framed(framing) for image in chosen]))

    @property
    def width(self) -> int:
        return _last_norm(self._model).normalized_shape[0]

    @cached_property
    def _model(self) -> "TorchModel":
        from kinoseek.models.checkpoints.loading import load_model

        model = load_model(files_of(self.ref))
        if model.spec.streams:
            raise ModelError(f"{self.ref.name} takes features, not frames, so it cannot be a bridge's video model.")
        device, _ = best_torch_setting()
        with gpu_turn(device):
            model.module.eval().to(device)
        return model

    @resident
    def _framing(self) -> Framing:
        with self._one_at_a_time:
            return self._model.spec.framing

    @resident
    def _encoded(self, frames: Pixels) -> Patches:
        import torch
        import torch.nn.functional as F

        device, dtype = best_torch_setting()
        autocast = torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
        with self._one_at_a_time, gpu_turn(device), torch.inference_mode(), autocast:
            # An image model takes its frames one by one anyway. A video model gets windows laid end to end.
            window = self._model.spec.frames if self._model.spec.frames > 1 else len(frames)
            windows = torch.from_numpy(frames).to(device).split(window)
            maps = torch.cat([self._feature_maps(own) for own in windows]).float().cpu()
        return F.adaptive_avg_pool2d(maps, self.grid).flatten(2).mT.half().contiguous().numpy()

    def _feature_maps(self, frames: "Tensor") -> "Tensor":
        """Map (frames, size, size, 3) bytes to (frames, width, side, side)."""
        from kinoseek.models.checkpoints.torch_model import VideoTower

        model = self._model
        caught: list[Tensor] = []
        with _last_norm(model).register_forward_hook(lambda module, given, tokens: caught.append(tokens)):
            VideoTower(model.module, model.spec).to(frames.device)(frames[None])
        [tokens] = caught  # (frames or 1, tokens, width), with any class token first
        side = model.spec.framing.size // _patch_size(model)
        patches = tokens[:, -(len(frames) * side**2 // len(tokens)) :]
        return patches.reshape(len(frames), side, side, -1).permute(0, 3, 1, 2)


def _last_norm(model: "TorchModel") -> "nn.LayerNorm":
    """The one after the last attention. What follows it serves the pooled vector alone."""
    name = "mlp_norm" if model.architecture == "frozen" else "layer_norm2"
    tower = model.module.get_submodule(
        "video.blocks" if model.architecture == "frozen" else "model.vision_model.encoder"
    )
    return [module for path, module in tower.named_modules() if path.endswith(name)][-1]


def _patch_size(model: "TorchModel") -> int:
    if model.architecture == "frozen":
        return model.module.get_parameter("video.embed.weight").shape[-1]
    return model.module.get_submodule("model").config.vision_config.patch_size  # type: ignore[return-value, union-attr]
