"""open_clip's checkpoints as models of transformers, since open_clip and timm themselves need torchvision."""

import re
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kinoseek.core.errors import ModelError
from kinoseek.core.types import EncoderSpec, Framing
from kinoseek.models.architectures.image_text import ImageText
from kinoseek.models.checkpoints.pretrained import load_tokenizer
from kinoseek.models.checkpoints.released import CLIP
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.models.checkpoints.weights import Weights, clip_weights, load_strictly, read_weights, renamed
from kinoseek.models.layouts import OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS
from kinoseek.models.naming import hub_folder
from kinoseek.models.tokenizer import Tokenizer

_TIMM_SIGLIP = re.compile(r"vit_(base|large|so400m|giantopt)_patch\d+_siglip_\d+(\.\w+)?")
_TIMM_HEADS = {"base": 12, "large": 16, "so400m": 16, "giantopt": 16}  # the weights do not show them
_CLEANINGS = {"canonicalize": "lower_no_punctuation", "lower": "lower", "whitespace": "none"}
_POOL_AT_HIGHEST_ID = 2  # given this as the end token, transformers pools as open_clip does

# To the names that `clip_weights` takes. Patterns are applied in turn.
_TOWERS = {
    r"^text\.text_projection\.": "text.head.",
    r"^visual\.(trunk\.)?": "vision_encoder.",
    r"^(text\.|(?=token_embedding|positional_embedding|transformer|ln_final|text_projection))": "text_encoder.",
    r"^logit_": "model.logit_",
}
_TIMM = {
    r"patch_embed\.proj": "conv1",
    r"pos_embed": "positional_embedding",
    r"\.blocks\.": ".transformer.resblocks.",
    r"\.norm([12])\.": r".ln_\1.",
    r"\.qkv\.": ".in_proj_",
    r"\.attn\.proj\.": ".attn.out_proj.",
    r"encoder\.norm\.": "encoder.ln_post.",
    r"attn_pool\.latent": "head.probe",
    r"attn_pool\.proj": "head.attention.out_proj",
    r"attn_pool\.norm": "head.layernorm",
    r"attn_pool": "head",
}


class _OpenClipSettings(BaseModel):
    """Settings with open_clip's defaults. A key that is not listed may change the result, so it is refused."""

    model_config = ConfigDict(extra="forbid")


class _Norm(_OpenClipSettings):
    eps: float = 1e-5


class _Activation(_OpenClipSettings):
    approximate: Literal["none", "tanh"] = "none"


class _TowerSettings(_OpenClipSettings):
    layers: int = 12
    mlp_ratio: float = 4.0  # the weights show it more exactly
    norm_kwargs: _Norm | None = None
    act_kwargs: _Activation | None = None
    ls_init_value: None = None


class _Vision(_TowerSettings):
    image_size: int = 224
    patch_size: int = 16
    width: int = 768
    head_width: int = Field(64, gt=0)
    pool_type: Literal["tok"] = "tok"
    patch_dropout: float = 0.0  # only in training
    timm_model_name: str | None = None
    timm_model_pretrained: bool = False
    timm_pool: str = "avg"
    timm_proj: str | None = "linear"
    timm_drop: float = 0.0
    timm_drop_path: float | None = None


class _Tokenizing(_OpenClipSettings):
    clean: Literal["canonicalize", "lower", "whitespace"] | None = None


class _Text(_TowerSettings):
    context_length: int = 77
    vocab_size: int = 49408
    width: int = 512
    heads: int = Field(8, gt=0)
    hf_tokenizer_name: str | None = None
    tokenizer_kwargs: _Tokenizing = _Tokenizing()
    no_causal_mask: bool = False
    proj_bias: bool = False
    pool_type: str = "argmax"


class _Model(_OpenClipSettings):
    embed_dim: int
    vision_cfg: _Vision
    text_cfg: _Text
    quick_gelu: bool = False
    custom_text: bool = False  # only names the weights differently
    init_logit_scale: float | None = None
    init_logit_bias: float | None = None


class _Pictures(_OpenClipSettings):
    mean: tuple[float, float, float] = (0.48145466, 0.4578275, 0.40821073)
    std: tuple[float, float, float] = (0.26862954, 0.26130258, 0.27577711)
    interpolation: Literal["bilinear", "bicubic"] = "bicubic"
    resize_mode: Literal["shortest", "squash"] = "shortest"
    size: int | list[int] | None = None  # open_clip, too, takes the model's
    mode: Literal["RGB"] = "RGB"
    fill_color: int = 0  # only for the padding mode, which is refused


class _Checkpoint(BaseModel):
    model: _Model = Field(alias="model_cfg")
    pictures: _Pictures = Field(_Pictures(), alias="preprocess_cfg")


def load_open_clip(folder: Path) -> TorchModel:
    checkpoint = _read_settings(folder)
    settings = checkpoint.model
    pictures = checkpoint.pictures
    found = renamed(read_weights(folder / OPEN_CLIP_WEIGHTS), _TOWERS)
    try:
        config, weights = (_siglip if settings.vision_cfg.timm_model_name else _clip)(settings, found)
        module = ImageText(transformers.AutoModel.from_config(config, dtype=torch.float32))
    except KeyError as error:
        raise ModelError(f"{folder / OPEN_CLIP_WEIGHTS} is incomplete: it has no weights for {error}.") from error
    except Exception as error:  # transformers checks a configuration with error types of its own
        raise ModelError(f"{folder / OPEN_CLIP_CONFIG} does not describe a model: {error}") from error
    load_strictly(module, weights)
    crop = 1.0 if pictures.resize_mode == "shortest" else None
    framing = Framing(settings.vision_cfg.image_size, crop, pictures.interpolation)
    spec = EncoderSpec(settings.embed_dim, framing, pictures.mean, pictures.std)
    return TorchModel(module.eval(), spec, _tokenizer(folder, settings.text_cfg))


def _read_settings(folder: Path) -> _Checkpoint:
    try:
        checkpoint = _Checkpoint.model_validate_json((folder / OPEN_CLIP_CONFIG).read_bytes())
    except ValidationError as error:
        causes = [f"{'.'.join(map(str, fault['loc'])) or 'the file'}: {fault['msg']}" for fault in error.errors()]
    else:
        causes = _unsupported(checkpoint.model)
        if not causes:
            return checkpoint
    raise ModelError(
        f"The open_clip model in {folder} is not supported ({'; '.join(causes)}). "
        "Only its plain ViT models and its SigLIP models are."
    )


def _unsupported(settings: _Model) -> list[str]:
    vision = settings.vision_cfg
    text = settings.text_cfg
    siglip = vision.timm_model_name is not None
    holds = {
        f"text pooling by {text.pool_type}": text.pool_type == ("last" if siglip else "argmax"),
        f"no_causal_mask is {text.no_causal_mask}": text.no_causal_mask == siglip,
        f"proj_bias is {text.proj_bias}": text.proj_bias == siglip,
    }
    if vision.timm_model_name is not None:
        if not _TIMM_SIGLIP.fullmatch(vision.timm_model_name):
            return [f"its image tower is {vision.timm_model_name}"]
        holds[f"image pooling by {vision.timm_pool}"] = vision.timm_pool == "map"
        holds[f"timm_proj is {vision.timm_proj}"] = vision.timm_proj in ("none", "", None)
    return [cause for cause, held in holds.items() if not held]


def _clip(settings: _Model, found: Weights) -> tuple["transformers.PretrainedConfig", Weights]:
    weights = clip_weights(found)
    vision = settings.vision_cfg
    weights.pop("model.logit_bias", None)  # from training with SigLIP's loss; no part of a vector
    config = transformers.CLIPConfig(
        projection_dim=settings.embed_dim,
        vision_config=_shape(weights, "vision", vision.image_size)
        | _arithmetic(vision, settings)
        | {"num_attention_heads": vision.width // vision.head_width},
        text_config=_text_config(settings, weights) | {"eos_token_id": _POOL_AT_HIGHEST_ID},
    )
    return config, weights


def _siglip(settings: _Model, found: Weights) -> tuple["transformers.PretrainedConfig", Weights]:
    weights = clip_weights(renamed(found, _TIMM))
    vision = settings.vision_cfg
    head = "model.vision_model.head"
    for kind in ("weight", "bias"):
        parts = [weights.pop(f"{head}.{part}.{kind}") for part in ("q", "kv")]
        weights[f"{head}.attention.in_proj_{kind}"] = torch.cat(parts)
    weights.setdefault("model.logit_bias", torch.zeros(1))
    # The image tower gets the tanh GELU that SigLIP was trained with; timm itself runs the exact one.
    heads = _TIMM_HEADS[str(vision.timm_model_name).split("_")[1]]
    config = transformers.SiglipConfig(
        vision_config=_shape(weights, "vision", vision.image_size) | {"num_attention_heads": heads},
        text_config=_text_config(settings, weights) | {"projection_size": settings.embed_dim},
    )
    return config, weights


def _text_config(settings: _Model, weights: Weights) -> dict[str, Any]:
    text = settings.text_cfg
    sizes = {"vocab_size": text.vocab_size, "max_position_embeddings": text.context_length}
    return _shape(weights, "text") | _arithmetic(text, settings) | sizes | {"num_attention_heads": text.heads}


def _shape(weights: Weights, tower: str, image_size: int | None = None) -> dict[str, Any]:
    prefix = f"model.{tower}_model"
    hidden, width = weights[f"{prefix}.encoder.layers.0.mlp.fc1.weight"].shape
    layers = sum(key.startswith(f"{prefix}.encoder") and key.endswith("fc1.weight") for key in weights)
    shape = {"hidden_size": width, "intermediate_size": hidden, "num_hidden_layers": layers}
    if image_size is not None:
        shape |= {
            "image_size": image_size,
            "patch_size": weights[f"{prefix}.embeddings.patch_embedding.weight"].shape[-1],
        }
    return shape


def _arithmetic(tower: _TowerSettings, settings: _Model) -> dict[str, Any]:
    gelu = "gelu_pytorch_tanh" if (tower.act_kwargs or _Activation()).approximate == "tanh" else "gelu"
    return {
        "hidden_act": "quick_gelu" if settings.quick_gelu else gelu,
        "layer_norm_eps": (tower.norm_kwargs or _Norm()).eps,
    }


def _tokenizer(folder: Path, text: _Text) -> Tokenizer:
    """One that lies beside the weights is preferred to a download. open_clip's own is OpenAI's."""
    if not (folder / "tokenizer_config.json").exists():
        folder = hub_folder(text.hf_tokenizer_name or CLIP, weights=False)
    clean = text.tokenizer_kwargs.clean or ("whitespace" if text.hf_tokenizer_name else "lower")
    return load_tokenizer(folder, text.context_length).with_rules(cleaning=_CLEANINGS[clean])
