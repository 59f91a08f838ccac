"""Any model as a torch module, with its preprocessing, its tokenizer and its adapter."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kinoseek.core.errors import UsageError
from kinoseek.models.adapter import Adapter
from kinoseek.models.architectures.base import SpaceTimeModel
from kinoseek.models.checkpoints.loading import load_model
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.models.encoder import frame_model
from kinoseek.models.naming import ModelRef, files_of


class VideoTextModule(nn.Module):
    """Maps clips and texts to unit vectors, with gradients. Inputs are moved to the module's device.

    `network` is the architecture itself. `frames` and `framing` say what it takes, as `ClipDataset` wants them.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, model: TorchModel, adapter: Adapter | None = None) -> None:
        super().__init__()
        self.network = model.module
        self.adapter = _linear_of(adapter) if adapter else nn.Identity()
        self.dim = model.spec.dim
        self.frames = model.spec.frames
        self.framing = model.spec.framing
        self._feature_dim = sum(stream.dim for stream in model.spec.streams)
        self._tokenizer = model.tokenizer
        self.register_buffer("mean", torch.tensor(model.spec.mean)[:, None, None], persistent=False)
        self.register_buffer("std", torch.tensor(model.spec.std)[:, None, None], persistent=False)

    @classmethod
    def load(cls, ref: ModelRef) -> Self:
        """The module of a model, in evaluation mode."""
        base = frame_model(ref)
        adapter = Adapter.load(Path(ref.name)) if base != ref else None
        return cls(load_model(files_of(base)), adapter).eval()

    def forward(self, videos: Tensor, texts: Sequence[str] | Tensor) -> tuple[Tensor, Tensor]:
        """The vectors of the videos, and those of the texts."""
        return self.encode_video(videos), self.encode_text(texts)

    def encode_video(self, videos: Tensor) -> Tensor:
        """Map (batch, frames, 3, size, size) pixels, as bytes or as floats from 0 to 1, to (batch, dim).

        A model of features takes (batch, features) instead.
        """
        self._check_shape(videos)
        inputs = videos.to(self.mean.device).to(self.mean.dtype)
        if not self._feature_dim:
            pixels = inputs if videos.is_floating_point() else inputs / 255
            inputs = (pixels - self.mean) / self.std
        return F.normalize(self.network.encode_video(inputs), dim=-1)

    def encode_text(self, texts: Sequence[str] | Tensor) -> Tensor:
        """Map texts, or what `tokenize` made of them, to (batch, dim)."""
        ids = texts if isinstance(texts, Tensor) else self.tokenize(texts)
        vectors = F.normalize(self.network.encode_text(ids.to(self.mean.device)), dim=-1)
        return F.normalize(self.adapter(vectors), dim=-1)

    def tokenize(self, texts: Sequence[str]) -> Tensor:
        """(batch, length) token ids. A text past the model's length is cut, as in training."""
        return torch.from_numpy(self._tokenizer.truncated([texts] if isinstance(texts, str) else texts))

    def _check_shape(self, videos: Tensor) -> None:
        shape = tuple(videos.shape)
        size = self.framing.size
        if self._feature_dim:
            if shape[1:] != (self._feature_dim,):
                raise UsageError(f"This model takes (batch, {self._feature_dim}) features, and was given {shape}.")
        elif shape[2:] != (3, size, size):
            raise UsageError(f"This model takes (batch, frames, 3, {size}, {size}) pixels, and was given {shape}.")
        elif isinstance(self.network, SpaceTimeModel) and shape[1] > self.frames:
            raise UsageError(f"This model takes up to {self.frames} frames a clip, and was given {shape[1]}.")


def _linear_of(adapter: Adapter) -> nn.Linear:
    linear = nn.Linear(*adapter.matrix.shape)
    linear.load_state_dict({"weight": torch.tensor(adapter.matrix.T), "bias": torch.tensor(adapter.offset)})
    return linear
