"""A model in torch with all that is needed to use it, and the folder that `train` saves it in."""

import dataclasses
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from kinoseek.core.types import EncoderSpec
from kinoseek.models.architectures.frozen import Frozen, FrozenConfig
from kinoseek.models.architectures.gated import GatedConfig, GatedEmbedding
from kinoseek.models.architectures.viclip import ViClip, ViClipConfig
from kinoseek.models.checkpoints.model_folder import read_config, write_config
from kinoseek.models.checkpoints.weights import load_strictly, read_weights
from kinoseek.models.tokenizer import Tokenizer

ARCHITECTURES: dict[str, tuple[Any, Any]] = {
    "frozen": (Frozen, FrozenConfig),
    "viclip": (ViClip, ViClipConfig),
    "howto100m": (GatedEmbedding, GatedConfig),
}
WEIGHTS = "model.safetensors"


@dataclass
class TorchModel:
    module: Any  # one of `kinoseek.models`
    spec: EncoderSpec
    tokenizer: Tokenizer

    @property
    def architecture(self) -> str | None:
        """None for a plain image-text model."""
        return next((name for name, (kind, _) in ARCHITECTURES.items() if type(self.module) is kind), None)

    def save(self, folder: Path, training: dict[str, Any]) -> None:
        """The configuration is written last: a folder that has one is whole."""
        folder.mkdir(parents=True, exist_ok=True)
        safetensors.torch.save_model(self.module, str(folder / WEIGHTS))
        self.tokenizer.save(folder)
        streams = list(self.spec.streams)
        for at, stream in enumerate(streams):
            if stream.backbone and Path(stream.backbone).is_absolute():  # so that the folder can travel
                shutil.copytree(stream.backbone, folder / f"backbone-{at}", dirs_exist_ok=True)
                streams[at] = dataclasses.replace(stream, backbone=f"./backbone-{at}")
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


class VideoTower(nn.Module):
    """Takes (batch, frames, size, size, 3) bytes, so that normalising runs inside the runtime; or features."""

    mean: Tensor
    std: Tensor

    def __init__(self, module: Any, spec: EncoderSpec) -> None:
        super().__init__()
        self.module, self._takes_features = module, bool(spec.streams)
        self.register_buffer("mean", 255 * torch.tensor(spec.mean))
        self.register_buffer("std", 255 * torch.tensor(spec.std))

    def forward(self, frames: Tensor) -> Tensor:
        if self._takes_features:
            return self.module.encode_video(frames)
        return self.module.encode_video(((frames.float() - self.mean) / self.std).permute(0, 1, 4, 2, 3))


class TextTower(nn.Module):
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module

    def forward(self, ids: Tensor) -> Tensor:
        return self.module.encode_text(ids)
