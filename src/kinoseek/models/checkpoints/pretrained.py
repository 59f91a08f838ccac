"""Models and tokenizers in the layouts of transformers."""

import json
import math
from pathlib import Path
from typing import Any

import torch
import transformers

from kinoseek.core.errors import ModelError
from kinoseek.core.types import EncoderSpec, Framing
from kinoseek.models.architectures.image_text import Backbone, ImageText
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.models.tokenizer import TextRules, Tokenizer

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
_PILLOW_BILINEAR = 2


def load_pretrained(folder: Path) -> "transformers.PreTrainedModel":
    """A transformers model in float32, refused if any weight would be left random."""
    try:
        model, report = transformers.AutoModel.from_pretrained(
            folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    except Exception as error:  # each file format has its own error types
        raise ModelError(f"The model in {folder} cannot be loaded: {error}") from error
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if missing:
        raise ModelError(f"The model in {folder} lacks {len(missing)} weights, such as {missing[0]}.")
    return model.eval()


def load_tokenizer(folder: Path, length: int) -> Tokenizer:
    try:
        reference = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        raise ModelError(f"The tokenizer in {folder} cannot be loaded: {error}") from error
    # What it puts round a word shows its prefix and suffix.
    bare = reference("a", add_special_tokens=False)["input_ids"]
    whole = reference("a", add_special_tokens=True)["input_ids"]
    at = whole.index(bare[0])
    pieces = next(folder.glob("tokenizer.model"), None) or next(folder.glob("spiece.model"), None)
    rules = TextRules(
        engine="sentencepiece" if pieces else "tokenizers",
        length=length,
        prefix=whole[:at],
        suffix=whole[at + len(bare) :],
        pad=reference.pad_token_id or 0,
        cleaning="lower_no_punctuation" if type(reference).__name__ == "SiglipTokenizer" else "lower",
    )
    return Tokenizer(rules, pieces.read_bytes() if pieces else reference.backend_tokenizer.to_str().encode())


def image_settings(folder: Path) -> dict[str, Any]:
    """How a model scales its pictures. It is read as data, as the image processors themselves want torchvision."""
    try:
        return transformers.ImageProcessingMixin.get_image_processor_dict(folder)[0]
    except OSError as error:
        raise ModelError(f"{folder} has no preprocessor_config.json, which says how to scale pictures.") from error


def load_image_text(folder: Path) -> TorchModel:
    kind = json.loads((folder / "config.json").read_text("utf-8")).get("model_type")
    if kind not in ("clip", "siglip", "siglip2"):
        raise ModelError(f"The model in {folder} is of type {kind}; a CLIP or SigLIP model is needed.")
    model = load_pretrained(folder)
    images = image_settings(folder)
    vision = model.config.vision_config
    text = model.config.text_config
    size = math.isqrt(vision.num_patches) * vision.patch_size if kind == "siglip2" else vision.image_size
    crop = None
    if images.get("do_center_crop", kind == "clip"):
        resized = images.get("size", size)
        crop = min(1.0, size / (resized if isinstance(resized, int) else resized.get("shortest_edge", size)))
    spec = EncoderSpec(
        dim=model.config.projection_dim if kind == "clip" else vision.hidden_size,
        framing=Framing(size, crop, "bilinear" if images.get("resample") == _PILLOW_BILINEAR else "bicubic"),
        mean=tuple(images["image_mean"]),
        std=tuple(images["image_std"]),
    )
    return TorchModel(ImageText(model).eval(), spec, load_tokenizer(folder, text.max_position_embeddings))


def load_backbone(folder: Path) -> tuple[Backbone, EncoderSpec]:
    """An image or video model. It sees the whole picture, stretched to its square."""
    module = Backbone(load_pretrained(folder)).eval()
    images = image_settings(folder)
    config = module.model.config
    dim = getattr(config, "hidden_size", None) or config.hidden_sizes[-1]
    framing = Framing(getattr(config, "image_size", 224))
    frames = getattr(config, "num_frames", 1)
    return module, EncoderSpec(dim, framing, tuple(images["image_mean"]), tuple(images["image_std"]), frames)
