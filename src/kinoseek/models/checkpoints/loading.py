"""Load any model's files into torch."""

from pathlib import Path
from typing import Any

from kinoseek.core.errors import ModelError
from kinoseek.core.types import EncoderSpec
from kinoseek.models.checkpoints.model_folder import CONFIG, read_config
from kinoseek.models.checkpoints.open_clip import load_open_clip
from kinoseek.models.checkpoints.pretrained import load_backbone, load_captioner_eyes, load_image_text
from kinoseek.models.checkpoints.released import load_released
from kinoseek.models.checkpoints.torch_model import ARCHITECTURES, TorchModel
from kinoseek.models.layouts import is_open_clip
from kinoseek.models.tokenizer import Tokenizer


def load_towers(path: Path, mode: str) -> tuple[Any, EncoderSpec, Tokenizer | None]:
    if mode in ("backbone", "captioner"):
        module, spec = load_backbone(path) if mode == "backbone" else load_captioner_eyes(path)
        return module, spec, None
    model = load_model(path)
    return model.module, model.spec, model.tokenizer


def load_model(path: Path) -> TorchModel:
    if path.is_file():
        return load_released(path)
    if is_open_clip(path):
        return load_open_clip(path)
    if not (path / CONFIG).is_file():
        raise ModelError(f"{path} is not a model: it has no {CONFIG}. If it is being trained, let that finish.")
    if (config := read_config(path)) is None:
        return load_image_text(path)
    if config["architecture"] not in ARCHITECTURES:
        raise ModelError(f"{path} was made by {config['architecture']}, which only that recipe can continue.")
    return TorchModel.load(path)
