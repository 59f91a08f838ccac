"""A model in torch with all that is needed to use it, and the folder that `train` saves it in."""

import dataclasses
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from kinoseek.core import atomic
from kinoseek.core.types import EncoderSpec, Stream
from kinoseek.models.architectures.base import VideoModel, VideoTextModel
from kinoseek.models.architectures.frozen import Frozen, FrozenConfig
from kinoseek.models.architectures.gated import GatedConfig, GatedEmbedding
from kinoseek.models.architectures.viclip import ViClip, ViClipConfig
from kinoseek.models.checkpoints.model_folder import read_config, write_config
from kinoseek.models.checkpoints.weights import load_strictly, read_weights
from kinoseek.models.tokenizer import Tokenizer

# Each name that a folder may give, with its module's class and that of the module's configuration.
ARCHITECTURES: dict[str, tuple[type[VideoTextModel], type]] = {
    "frozen": (Frozen, FrozenConfig),
    "viclip": (ViClip, ViClipConfig),
    "howto100m": (GatedEmbedding, GatedConfig),
}
WEIGHTS = "model.safetensors"


@dataclass
class TorchModel:
    """A torch module with its preprocessing and its tokenizer."""

    module: VideoTextModel
    spec: EncoderSpec
    tokenizer: Tokenizer

    @property
    def architecture(self) -> str | None:
        """Its name in `ARCHITECTURES`; None for a plain image-text model."""
        return next((name for name, (kind, _) in ARCHITECTURES.items() if type(self.module) is kind), None)

    def save(self, folder: Path, training: Mapping[str, object]) -> None:
        """Write a model folder. The configuration comes last, so a folder that has one is whole."""
        save_weights(self.module, folder)
        self.tokenizer.save(folder)
        streams = [_with_backbone_in(folder, number, stream) for number, stream in enumerate(self.spec.streams)]
        spec = dataclasses.replace(self.spec, streams=tuple(streams))
        fields = json.loads(json.dumps({"model": self.module.config, "spec": spec}, default=dataclasses.asdict))
        write_config(folder, {"architecture": self.architecture, **fields, "training": training})

    @classmethod
    def load(cls, folder: Path) -> "TorchModel":
        config = read_config(folder)
        assert config is not None
        kind, config_kind = ARCHITECTURES[config["architecture"]]
        module = kind(config_kind(**config["model"]))
        load_strictly(module, read_weights(folder / WEIGHTS))
        return cls(module.eval(), EncoderSpec.from_json(config["spec"]).at(folder), Tokenizer.load(folder))


def save_weights(module: nn.Module, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with atomic.writing(folder / WEIGHTS) as draft:
        safetensors.torch.save_model(module, str(draft))


def _with_backbone_in(folder: Path, number: int, stream: Stream) -> Stream:
    """Copy a local backbone into the model's folder, so that the folder can travel."""
    if not (stream.backbone and Path(stream.backbone).is_absolute()):
        return stream
    copy = folder / f"backbone-{number}"
    shutil.rmtree(copy, ignore_errors=True)  # left by a save that was stopped
    with atomic.writing(copy) as draft:
        shutil.copytree(stream.backbone, draft, copy_function=shutil.copyfile)
    return dataclasses.replace(stream, backbone=f"./{copy.name}")


class VideoTower(nn.Module):
    """The video side, on features or on (batch, frames, size, size, 3) bytes, which it normalises itself."""

    mean: Tensor
    std: Tensor

    def __init__(self, module: VideoModel, spec: EncoderSpec) -> None:
        super().__init__()
        self.module = module
        self._takes_features = bool(spec.streams)
        self.register_buffer("mean", 255 * torch.tensor(spec.mean))
        self.register_buffer("std", 255 * torch.tensor(spec.std))

    def forward(self, frames: Tensor) -> Tensor:
        if self._takes_features:
            return self.module.encode_video(frames)
        return self.module.encode_video(((frames.float() - self.mean) / self.std).permute(0, 1, 4, 2, 3))


class TextTower(nn.Module):
    """The text side, on token ids."""

    def __init__(self, module: VideoTextModel) -> None:
        super().__init__()
        self.module = module

    def forward(self, ids: Tensor) -> Tensor:
        return self.module.encode_text(ids)
