"""Load any model's files into torch."""

from pathlib import Path
from typing import NamedTuple

from kinoseek.core.errors import ModelError
from kinoseek.core.types import EncoderSpec
from kinoseek.models.checkpoints.model_folder import CONFIG, read_config
from kinoseek.models.checkpoints.open_clip import load_open_clip
from kinoseek.models.checkpoints.pretrained import load_backbone, load_image_text
from kinoseek.models.checkpoints.released import load_released
from kinoseek.models.checkpoints.torch_model import ARCHITECTURES, TextTower, TorchModel, VideoTower
from kinoseek.models.layouts import is_open_clip
from kinoseek.models.tokenizer import Tokenizer


class TorchTowers(NamedTuple):
    """A model's halves in torch. A backbone has no text side."""

    spec: EncoderSpec
    video: VideoTower
    text: TextTower | None = None
    tokenizer: Tokenizer | None = None


def load_towers(path: Path, mode: str) -> TorchTowers:
    if mode == "backbone":
        module, spec = load_backbone(path)
        return TorchTowers(spec, VideoTower(module, spec))
    model = load_model(path)
    return TorchTowers(model.spec, VideoTower(model.module, model.spec), TextTower(model.module), model.tokenizer)


def load_model(path: Path) -> TorchModel:
    """A released checkpoint file, or a folder of open_clip, transformers or `train`."""
    if path.is_file():
        return load_released(path)
    if is_open_clip(path):
        return load_open_clip(path)
    if not (path / CONFIG).is_file():
        raise ModelError(f"{path} is not a model: it has no {CONFIG}. If it is being trained, let that finish.")
    config = read_config(path)
    if config is None:
        return load_image_text(path)
    if config["architecture"] not in ARCHITECTURES:
        raise ModelError(f"{path} was made by the recipe {config['architecture']}, whose models cannot be used here.")
    return TorchModel.load(path)
