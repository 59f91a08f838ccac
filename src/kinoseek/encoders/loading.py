"""Load any model's files into torch."""

from pathlib import Path
from typing import Any

from kinoseek.encoders.model_folder import CONFIG, read_config
from kinoseek.encoders.naming import is_open_clip
from kinoseek.encoders.open_clip import load_open_clip
from kinoseek.encoders.pretrained import load_backbone, load_captioner_eyes, load_image_text
from kinoseek.encoders.released import load_released
from kinoseek.encoders.tokenizer import Tokenizer
from kinoseek.encoders.torch_model import ARCHITECTURES, TorchModel
from kinoseek.errors import ModelError
from kinoseek.types import EncoderSpec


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
