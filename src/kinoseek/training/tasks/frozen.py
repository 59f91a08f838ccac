"""Frozen in Time: a ViT and a BERT, trained on a contrastive loss with a fixed temperature."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from kinoseek.core.errors import ModelError, UsageError
from kinoseek.models.architectures.frozen import Frozen, FrozenConfig
from kinoseek.models.architectures.losses import contrastive
from kinoseek.models.checkpoints import released
from kinoseek.models.checkpoints.pretrained import load_pretrained, load_tokenizer
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.models.checkpoints.weights import Weights, load_strictly, read_weights, vit_weights
from kinoseek.models.layouts import weight_files
from kinoseek.models.naming import folder_of
from kinoseek.training import tiny
from kinoseek.training.contrastive import ContrastiveLearner
from kinoseek.training.objectives import Matching
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import FrozenSettings
from kinoseek.training.tasks.base import portable_config
from kinoseek.training.tasks.embedding import module_of
from kinoseek.training.tasks.pixels import PixelTask


class FrozenTask(PixelTask[FrozenSettings]):
    """The `frozen` recipes."""

    settings = FrozenSettings

    def learner(self, model: TorchModel, stage: int, processes: Processes) -> ContrastiveLearner:
        settings = self.stages[stage]

        def pair_loss(similarity: Tensor, pairs_per_video: int) -> Tensor:
            return contrastive(similarity, settings.temperature)

        return ContrastiveLearner(model, Matching(pair_loss), settings, processes)

    def _new_model(self, captions: Sequence[str]) -> TorchModel:
        settings = self.stages[0]
        config = FrozenConfig(frames=settings.frames, dim=settings.dim, residual=settings.residual)
        if settings.text_model == tiny.NAME:
            text_tower = None
            tokenizer, vocabulary_size = tiny.tokenizer(captions)
            config.text = tiny.distilbert(vocabulary_size)
        else:
            folder = folder_of(settings.text_model)
            text_tower = load_pretrained(folder)
            tokenizer = load_tokenizer(folder, released.FROZEN_TOKENS)
            config.text = portable_config(text_tower.config)
        if settings.image_model == tiny.NAME:
            module = Frozen(_with_tiny_tower(config), text_tower)
            tiny.attend_to_motion(module.video, module.video.space_table, module.video.time_table)
        else:
            folder = folder_of(settings.image_model)
            module = Frozen(_with_tower_of(config, folder, settings.image_model), text_tower)
            load_strictly(module.video, vit_weights(_weights_in(folder)), may_lack="time")
        return released.frozen_model(module, tokenizer)

    def _set_text_length(self, model: TorchModel, length: int) -> None:
        max_length = module_of(model, Frozen).text.config.max_position_embeddings
        if length > max_length:
            raise UsageError(f"`text_length` can be at most {max_length} here.")
        model.tokenizer = model.tokenizer.with_rules(length=length)


def _with_tiny_tower(config: FrozenConfig) -> FrozenConfig:
    return dataclasses.replace(
        config,
        width=tiny.WIDTH,
        layers=tiny.LAYERS,
        heads=tiny.HEADS,
        hidden=4 * tiny.WIDTH,
        patch=tiny.PATCH,
        image_size=tiny.IMAGE_SIZE,
    )


def _with_tower_of(config: FrozenConfig, folder: Path, name: str) -> FrozenConfig:
    vit = json.loads((folder / "config.json").read_text("utf-8"))
    if vit.get("model_type") != "vit":
        raise ModelError(f"Frozen in Time starts from a ViT, and {name} is {vit.get('model_type')}.")
    return dataclasses.replace(
        config,
        width=vit["hidden_size"],
        layers=vit["num_hidden_layers"],
        heads=vit["num_attention_heads"],
        hidden=vit["intermediate_size"],
        patch=vit["patch_size"],
        image_size=vit["image_size"],
        eps=vit["layer_norm_eps"],
    )


def _weights_in(folder: Path) -> Weights:
    return {name: value for file in weight_files(folder) for name, value in read_weights(file).items()}


TASK = FrozenTask
