"""The papers' released checkpoints, and pretrained ViTs, under our names."""

import collections
import math
import pickle
import re
import types
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from kinoseek.core.errors import ModelError
from kinoseek.models.architectures.frozen import Frozen, FrozenConfig
from kinoseek.models.architectures.gated import GatedConfig, GatedEmbedding
from kinoseek.models.architectures.viclip import ViClip, ViClipConfig

Weights = dict[str, Tensor]
Sizes = tuple[int, ...]
_HEAD_SIZE = 64  # in every released model; the weights do not show it

# Patterns are applied in turn.
_FROZEN = {
    r"^video_model\.": "video.",
    r"cls_token": "class_token",
    r"pos_embed": "space_table",
    r"temporal_embed": "time_table",
    r"patch_embed\.proj": "embed",
    r"\.timeattn\.": ".time.",
    r"\.attn\.": ".space.",
    r"\.proj\.": ".project.",
    r"\.norm1\.": ".space_norm.",
    r"\.norm2\.": ".mlp_norm.",
    r"\.norm3\.": ".time_norm.",
    r"^text_model\.": "text.",
    r"^vid_proj\.0": "video_head",
    r"^txt_proj\.1": "text_head",
}
_VIT = {
    r"^vit\.": "",
    r"embeddings\.cls_token": "class_token",
    r"embeddings\.position_embeddings": "space_table",
    r"embeddings\.patch_embeddings\.projection": "embed",
    r"^layernorm": "norm",
    r"encoder\.layer": "blocks",
    r"attention\.attention": "space",
    r"attention\.output\.dense": "space.project",
    r"intermediate\.dense": "mlp.fc1",
    r"output\.dense": "mlp.fc2",
    r"layernorm_before": "space_norm",
    r"layernorm_after": "mlp_norm",
}
_VICLIP = {
    r"^temp$": "temperature",
    r"vision_encoder\.temporal_positional_embedding": "time_table",
    r"vision_encoder\.proj": "model.visual_projection.weight",
    r"text_encoder\.text_projection": "model.text_projection.weight",
    r"(vision|text)_encoder": r"model.\1_model",
    r"conv1": "embeddings.patch_embedding",
    r"(class_embedding|token_embedding)": r"embeddings.\1",
    r"positional_embedding": "embeddings.position_embedding.weight",
    r"transformer\.resblocks": "encoder.layers",
    r"\.attn\.": ".self_attn.",
    r"ln_([12])": r"layer_norm\1",
    r"ln_pre": "pre_layrnorm",
    r"ln_post": "post_layernorm",
    r"ln_final": "final_layer_norm",
    r"c_fc": "fc1",
    r"c_proj": "fc2",
}
_GATED = {
    r"^GU_(text|video)": r"\1_unit",
    r"text_pooling\.fc": "per_word",
    r"\.cg\.fc": ".gate",
    r"\.fc\.": ".project.",
}


class _Inert:
    """Stands in for any class or function that a checkpoint names, such as its trainer's configuration."""

    def __init__(self, *arguments: object, **named: object) -> None:
        pass

    __setstate__ = __setitem__ = __call__ = append = extend = __init__


def _rebuild_tensor(storage: "torch.TypedStorage", offset: int, size: Sizes, stride: Sizes, *unused: object) -> Tensor:
    return torch.empty(0, dtype=storage.dtype).set_(storage, offset, size, stride)


def _rebuild_parameter(data: Tensor, *unused: object) -> Tensor:
    return data


# The names are part of the file format. What they stand for is private to torch, so we have our own.
_ALLOWED_IN_PICKLES: dict[tuple[str, str], object] = {
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("torch._utils", "_rebuild_tensor"): _rebuild_tensor,
    ("torch._utils", "_rebuild_tensor_v2"): _rebuild_tensor,
    ("torch._utils", "_rebuild_parameter"): _rebuild_parameter,
}


class _TensorsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        return _ALLOWED_IN_PICKLES.get((module, name), _Inert)


def _is_torchscript(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("constants.pkl") for name in archive.namelist())


def read_weights(path: Path) -> Weights:
    """The tensors of a checkpoint, as float32. No code that it names is run."""
    try:
        if path.suffix == ".safetensors":
            found: Any = safetensors.torch.load_file(path)
        elif _is_torchscript(path):
            raise ValueError("it is a TorchScript program")
        else:  # `weights_only` would refuse the trainers' configuration objects; this unpickler empties them
            restricted = types.SimpleNamespace(
                __name__="pickle", Unpickler=_TensorsOnly, load=lambda file, **named: _TensorsOnly(file, **named).load()
            )
            found = torch.load(path, "cpu", restricted, weights_only=False)
        found = found.get("state_dict") or found.get("model") or found
        return {key.removeprefix("module."): value.float() for key, value in found.items() if isinstance(value, Tensor)}
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ModelError(f"{path} cannot be read as a checkpoint: {error}") from error


def load_strictly(module: nn.Module, weights: Weights, *, may_lack: str = "$^") -> None:
    """Load weights that must all fit, axes of size one aside. Names that match `may_lack` may be absent."""
    own = module.state_dict()
    missing = [key for key in own if key not in weights and not re.search(may_lack, key)]
    unexpected = [key for key in weights if key not in own and not key.endswith("position_ids")]
    misshapen = [key for key in own if key in weights and own[key].squeeze().shape != weights[key].squeeze().shape]
    problems = {"missing": missing, "unexpected": unexpected, "of the wrong shape": misshapen}
    found = [f"{len(keys)} {problem} ({', '.join(keys[:5])})" for problem, keys in problems.items() if keys]
    if found:
        raise ModelError(f"The weights do not fit the model: {'; '.join(found)}.")
    module.load_state_dict({key: weights[key].reshape(own[key].shape) for key in own if key in weights}, strict=False)


def frozen_weights(released: Weights) -> tuple[FrozenConfig, Weights]:
    """The configuration of the video tower, which the shapes give, and all weights under our names."""
    weights = renamed(released, _FROZEN)
    width, _, patch, _ = weights["video.embed.weight"].shape
    config = FrozenConfig(
        width=width,
        layers=_count(weights, r"video\.blocks"),
        heads=width // _HEAD_SIZE,
        hidden=len(weights["video.blocks.0.mlp.fc1.weight"]),
        patch=patch,
        image_size=patch * math.isqrt(weights["video.space_table"].shape[1] - 1),
        frames=weights["video.time_table"].shape[1],
    )
    return config, weights


def frozen_from_released(released: Weights) -> Frozen:
    config, weights = frozen_weights(released)
    words, width = weights["text.embeddings.word_embeddings.weight"].shape
    config.dim = len(weights["video_head.weight"])
    config.text = {
        "model_type": "distilbert",
        "vocab_size": words,
        "dim": width,
        "n_heads": width // _HEAD_SIZE,
        "n_layers": _count(weights, r"text\.transformer\.layer"),
        "hidden_dim": len(weights["text.transformer.layer.0.ffn.lin1.weight"]),
        "max_position_embeddings": len(weights["text.embeddings.position_embeddings.weight"]),
    }
    model = Frozen(config)
    load_strictly(model, weights)
    return model


def vit_weights(pretrained: Weights) -> Weights:
    """A ViT as saved by transformers, under the names of `SpaceTimeTransformer`."""
    weights = {
        key: value for key, value in renamed(pretrained, _VIT).items() if not key.startswith(("pooler", "classifier"))
    }
    for key in [key for key in weights if ".query." in key]:
        parts = [weights.pop(key.replace("query", part)) for part in ("query", "key", "value")]
        weights[key.replace("query", "qkv")] = torch.cat(parts)
    return weights


def clip_weights(released: Weights) -> Weights:
    """OpenAI's towers, as `vision_encoder` and `text_encoder`, under the names of transformers within `model`."""
    weights = renamed(released, _VICLIP)
    for key in [key for key in weights if "in_proj_" in key]:
        for part, third in zip("qkv", weights.pop(key).chunk(3), strict=True):
            weights[key.replace("in_proj_", f"{part}_proj.")] = third
    for key in weights.keys() & {"model.visual_projection.weight", "model.text_projection.weight"}:
        weights[key] = weights[key].T  # they multiply from the right
    return weights


def viclip_from_released(released: Weights) -> ViClip:
    weights = clip_weights(released)

    def tower(name: str) -> dict[str, Any]:
        hidden, width = weights[f"model.{name}_model.encoder.layers.0.mlp.fc1.weight"].shape
        return {
            "hidden_size": width,
            "intermediate_size": hidden,
            "num_attention_heads": width // _HEAD_SIZE,
            "num_hidden_layers": _count(weights, rf"model\.{name}_model\.encoder\.layers"),
            "hidden_act": "quick_gelu",
        }

    patch = weights["model.vision_model.embeddings.patch_embedding.weight"].shape[-1]
    grid = math.isqrt(len(weights["model.vision_model.embeddings.position_embedding.weight"]) - 1)
    words = len(weights["model.text_model.embeddings.token_embedding.weight"])
    length = len(weights["model.text_model.embeddings.position_embedding.weight"])
    text = {
        "vocab_size": words,
        "max_position_embeddings": length,
        "bos_token_id": words - 2,
        "eos_token_id": words - 1,
    }
    clip = {
        "model_type": "clip",
        "projection_dim": len(weights["model.text_projection.weight"]),
        "vision_config": tower("vision") | {"patch_size": patch, "image_size": patch * grid},
        "text_config": tower("text") | text,
    }
    model = ViClip(ViClipConfig(frames=weights["time_table"].shape[1], image_text=clip))
    load_strictly(model, weights, may_lack="logit_scale")
    return model


def gated_from_released(released: Weights, word_vectors: Tensor) -> GatedEmbedding:
    # The batch norms in the file were created but never applied.
    weights = {key: value for key, value in renamed(released, _GATED).items() if "batch_norm" not in key}
    dim, feature_dim = weights["video_unit.project.weight"].shape
    words, word_dim = word_vectors.shape
    model = GatedEmbedding(GatedConfig(feature_dim=feature_dim, word_dim=word_dim, words=words, dim=dim))
    load_strictly(model, weights | {"word_vectors": word_vectors})
    return model


def renamed(weights: Weights, rules: Mapping[str, str]) -> Weights:
    result = {}
    for key, value in weights.items():
        for pattern, replacement in rules.items():
            key = re.sub(pattern, replacement, key)
        result[key] = value
    return result


def _count(weights: Weights, prefix: str) -> int:
    """The number of layers under a prefix."""
    matches = (re.match(prefix + r"\.(\d+)\.", key) for key in weights)
    return len({match[1] for match in matches if match})
