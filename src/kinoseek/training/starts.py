"""The model that a run starts from: pretrained parts put together, or an earlier model."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from kinoseek.core.errors import ModelError, UsageError
from kinoseek.core.types import PathLike, Stream
from kinoseek.models.architectures.frozen import Frozen, FrozenConfig
from kinoseek.models.architectures.gated import GatedConfig, GatedEmbedding
from kinoseek.models.architectures.tables import resize_space
from kinoseek.models.architectures.viclip import ViClip, ViClipConfig
from kinoseek.models.checkpoints import released
from kinoseek.models.checkpoints.loading import load_model
from kinoseek.models.checkpoints.pretrained import load_backbone, load_pretrained, load_tokenizer
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.models.checkpoints.weights import load_strictly, read_weights, vit_weights
from kinoseek.models.naming import folder_of, resolve
from kinoseek.models.tokenizer import Tokenizer
from kinoseek.models.words import read_word2vec
from kinoseek.training import recipe, tiny

_PAPER_TOKENS = 32  # ViCLIP keeps the first 32 of CLIP's 77 positions


def start_model(settings: Any, earlier: PathLike | None, captions: Sequence[str]) -> TorchModel:
    """`captions` give a tiny model its words."""
    model = load_model(folder_of(earlier)) if earlier else None
    if model and model.architecture is None and isinstance(settings, recipe.ViClip):
        model = _inflate(model, settings)
    elif model and model.architecture != settings.architecture:
        kind = model.architecture or "a plain image-text model, which viclip and adapt can start from"
        raise UsageError(f"The recipe is for {settings.architecture}, but {earlier} is {kind}.")
    if isinstance(settings, recipe.HowTo100M):
        return _with_features(model, settings) if model else _howto100m(settings, captions)
    model = model or (_frozen if isinstance(settings, recipe.Frozen) else _viclip)(settings, captions)
    if settings.image_size and settings.image_size != model.spec.framing.size:
        _set_image_size(model, settings.image_size)
    if settings.text_length:
        _set_text_length(model, settings.text_length)
    return model


def set_frames(model: TorchModel, settings: recipe.OnPixels, later: Sequence[recipe.OnPixels]) -> None:
    """Temporal rows that a later stage will use are kept."""
    frames = max([settings.frames, *(min(model.spec.frames, stage.frames) for stage in later)])
    model.module.set_frames(frames, settings.expansion)
    model.spec = dataclasses.replace(model.spec, frames=frames)


def _frozen(settings: recipe.Frozen, captions: Sequence[str]) -> TorchModel:
    text = None
    config = FrozenConfig(frames=settings.frames, dim=settings.dim, residual=settings.residual)
    if settings.text_model == tiny.NAME:
        tokenizer, ids = tiny.tokenizer(captions)
        config.text = tiny.distilbert(ids)
    else:
        text = load_pretrained(folder := folder_of(settings.text_model))
        tokenizer, config.text = load_tokenizer(folder, released.FROZEN_TOKENS), _portable(text.config)
    if settings.image_model == tiny.NAME:
        shape: dict[str, Any] = {
            "width": tiny.WIDTH,
            "layers": tiny.LAYERS,
            "heads": tiny.HEADS,
            "hidden": 4 * tiny.WIDTH,
        }
        module = Frozen(dataclasses.replace(config, patch=tiny.PATCH, image_size=tiny.IMAGE_SIZE, **shape), text)
        tiny.attend_to_motion(module.video, module.video.space_table, module.video.time_table)
        return released.frozen_model(module, tokenizer)
    folder = folder_of(settings.image_model)
    vit = json.loads((folder / "config.json").read_text("utf-8"))
    if vit.get("model_type") != "vit":
        raise ModelError(f"Frozen in Time starts from a ViT, and {settings.image_model} is {vit.get('model_type')}.")
    names = {
        "width": "hidden_size",
        "layers": "num_hidden_layers",
        "heads": "num_attention_heads",
        "patch": "patch_size",
    }
    names |= {"hidden": "intermediate_size", "image_size": "image_size", "eps": "layer_norm_eps"}
    module = Frozen(dataclasses.replace(config, **{ours: vit[theirs] for ours, theirs in names.items()}), text)
    file = next(path for name in ("model.safetensors", "pytorch_model.bin") if (path := folder / name).exists())
    load_strictly(module.video, vit_weights(read_weights(file)), may_lack="time")
    return released.frozen_model(module, tokenizer)


def _viclip(settings: recipe.ViClip, captions: Sequence[str]) -> TorchModel:
    if settings.image_text_model != tiny.NAME:
        return start_model(settings, settings.image_text_model, captions)
    tokenizer, ids = tiny.tokenizer(captions)
    module = ViClip(ViClipConfig(frames=settings.frames, image_text=tiny.clip(ids)))
    tower = module.model.vision_model
    tiny.attend_to_motion(tower, tower.embeddings.position_embedding.weight, module.time_table)
    nn.init.constant_(module.temperature, 0.1)
    return released.viclip_model(module, tokenizer)


def _inflate(image_text: TorchModel, settings: recipe.ViClip) -> TorchModel:
    """SigLIP keeps its own preprocessing and tokenizer; CLIP takes on the paper's."""
    inner = image_text.module.model
    module = ViClip(ViClipConfig(frames=settings.frames, image_text=_portable(inner.config)), inner)
    if inner.config.model_type != "clip":
        return TorchModel(module, dataclasses.replace(image_text.spec, frames=settings.frames), image_text.tokenizer)
    model = released.viclip_model(module, image_text.tokenizer)
    _set_text_length(model, settings.text_length or min(_PAPER_TOKENS, model.tokenizer.rules.length))
    return model


def _set_image_size(model: TorchModel, size: int) -> None:
    module = model.module
    patch = module.config.patch if isinstance(module, Frozen) else module.model.config.vision_config.patch_size
    if size % patch:
        raise UsageError(f"`image_size` must be a multiple of the model's patch size, {patch}.")
    if isinstance(module, Frozen):
        module.video.space_table = nn.Parameter(resize_space(module.video.space_table.detach(), size // patch))
        module.video.patches, module.config.image_size = (size // patch) ** 2, size
    else:
        table = module.model.vision_model.embeddings.position_embedding
        table.weight = nn.Parameter(resize_space(table.weight.detach(), size // patch))
        vision = module.config.image_text["vision_config"]
        vision |= {"num_patches": (size // patch) ** 2} if "num_patches" in vision else {"image_size": size}
    model.spec = dataclasses.replace(model.spec, framing=dataclasses.replace(model.spec.framing, size=size))


def _set_text_length(model: TorchModel, length: int) -> None:
    module = model.module
    if isinstance(module, Frozen):
        if length > module.text.config.max_position_embeddings:
            raise UsageError(f"`text_length` can be at most {module.text.config.max_position_embeddings} here.")
    else:  # new positions start at zero
        embeddings = module.model.text_model.embeddings
        table = embeddings.position_embedding.weight.detach()
        embeddings.position_embedding.weight = nn.Parameter(nn.functional.pad(table, (0, 0, 0, length - len(table))))
        embeddings.position_ids = torch.arange(length)[None]
        module.config.image_text["text_config"]["max_position_embeddings"] = length
    model.tokenizer = model.tokenizer.with_rules(length=length)


def _howto100m(settings: recipe.HowTo100M, captions: Sequence[str]) -> TorchModel:
    streams = [
        _stream(backbone, folder, rate)
        for backbone, folder, rate in (
            (settings.backbone_2d, settings.features_2d, released.RATE_2D),
            (settings.backbone_3d, settings.features_3d, released.RATE_3D),
        )
        if backbone or folder
    ]
    if not streams:
        raise UsageError("The recipe needs a backbone or a folder of features.")
    tokenizer, vectors = _word_vectors(settings.word_vectors, captions)
    vectors[tokenizer.rules.pad] = 0
    (words, word_dim), feature_dim = vectors.shape, sum(stream.dim for stream in streams)
    module = GatedEmbedding(GatedConfig(feature_dim=feature_dim, word_dim=word_dim, words=words, dim=settings.dim))
    module.word_vectors = vectors
    return released.howto100m_model(module, tokenizer, streams)


def _with_features(model: TorchModel, settings: recipe.HowTo100M) -> TorchModel:
    """Other data brings its own folders of features."""
    folders = {released.RATE_2D: settings.features_2d, released.RATE_3D: settings.features_3d}
    streams = [
        dataclasses.replace(stream, folder=str(Path(folder).resolve())) if (folder := folders[stream.rate]) else stream
        for stream in model.spec.streams
    ]
    return dataclasses.replace(model, spec=dataclasses.replace(model.spec, streams=tuple(streams)))


def _stream(backbone: str | None, folder: str | None, rate: float) -> Stream:
    """Ready-made features come from a network that we do not have, so they are never mixed with a backbone's."""
    if folder:
        if (sample := next(Path(folder).glob("*.npy"), None)) is None:
            raise UsageError(f"There are no .npy files in {folder}.")
        return Stream(np.load(sample, mmap_mode="r").shape[-1], rate, folder=str(Path(folder).resolve()))
    ref = resolve(tiny.backbone(video=rate == released.RATE_3D) if backbone == tiny.NAME else backbone or "")
    return Stream(load_backbone(folder_of(ref.name))[1].dim, rate, ref.name, ref.revision)


def _word_vectors(name: str, captions: Sequence[str]) -> tuple[Tokenizer, torch.Tensor]:
    if name == tiny.NAME:
        tokenizer, ids = tiny.tokenizer(captions, released.HOWTO100M_WORDS, prefix=(), suffix=())
        return tokenizer, torch.randn(ids, tiny.WIDTH)
    if Path(name).is_file():
        tokenizer, vectors = read_word2vec(Path(name), released.HOWTO100M_WORDS)
        return tokenizer, torch.from_numpy(vectors)
    table = load_pretrained(folder := folder_of(name)).get_input_embeddings().weight.detach()
    return load_tokenizer(folder, released.HOWTO100M_WORDS).with_rules(prefix=(), suffix=()), table


def _portable(config: Any) -> dict[str, Any]:
    """A transformers configuration without the path that it was read from."""

    def tidied(fields: dict[str, Any]) -> dict[str, Any]:
        return {key: tidied(v) if isinstance(v, dict) else v for key, v in fields.items() if not key.startswith("_")}

    return tidied(json.loads(config.to_json_string(use_diff=False)))
