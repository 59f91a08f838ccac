"""ViCLIP (Wang et al. 2024, arXiv:2307.06942): an image-text model with joint space-time attention."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from kinoseek.models.architectures.base import SpaceTimeModel
from kinoseek.models.architectures.image_text import ImageText
from kinoseek.models.architectures.tables import Expansion, resize_space, resize_time

MIN_TEMPERATURE = 0.01


@dataclass(kw_only=True)
class ViClipConfig:
    """The image-text model, and the number of frames that it is given."""

    frames: int = 8
    image_text: dict[str, Any]  # a transformers configuration of CLIP or SigLIP


class ViClip(ImageText, SpaceTimeModel):
    """An image-text model with a temporal table and a temperature. SigLIP pools all frames with its own head."""

    config: ViClipConfig

    def __init__(self, config: ViClipConfig, model: "transformers.PreTrainedModel | None" = None) -> None:
        super().__init__(
            model or transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**config.image_text))
        )
        self.config = config
        self.time_table = nn.Parameter(torch.zeros(config.frames, self.model.config.vision_config.hidden_size))
        self.temperature = nn.Parameter(torch.tensor(MIN_TEMPERATURE))
        # These two act only in training.
        self.mask_ratio = 0.0
        self.drop_path = 0.0

    @property
    def patch_size(self) -> int:
        return self.model.config.vision_config.patch_size

    def set_image_size(self, size: int) -> None:
        side = size // self.patch_size
        table = self.model.vision_model.embeddings.position_embedding
        table.weight = nn.Parameter(resize_space(table.weight.detach(), side))
        vision = self.config.image_text["vision_config"]
        vision |= {"num_patches": side**2} if "num_patches" in vision else {"image_size": size}

    def set_text_length(self, length: int) -> None:
        """Cut or grow the text tower's position table. New positions start at zero."""
        embeddings = self.model.text_model.embeddings
        table = embeddings.position_embedding.weight.detach()
        embeddings.position_embedding.weight = nn.Parameter(F.pad(table, (0, 0, 0, length - len(table))))
        embeddings.position_ids = torch.arange(length)[None]
        self.config.image_text["text_config"]["max_position_embeddings"] = length

    def set_frames(self, frames: int, how: Expansion) -> None:
        self.time_table = nn.Parameter(resize_time(self.time_table.detach(), frames, how))
        self.config.frames = frames

    def encode_video(self, pixels: Tensor) -> Tensor:
        batch, frames = pixels.shape[:2]
        tower = self.model.vision_model
        is_clip = self.model.config.model_type == "clip"
        space_table = tower.embeddings.position_embedding.weight
        patch_rows = space_table[1:] if is_clip else space_table  # CLIP's first row is its class token's
        # A lone frame takes the mean row. Written without a branch, which a trace would freeze.
        alone = pixels.new_ones(frames).sum() == 1
        time_rows = torch.where(alone, self.time_table.mean(0), self.time_table[:frames])
        positions = (time_rows[:, None] + patch_rows).flatten(0, 1)
        patches = self.patches(pixels.flatten(0, 1))
        patches = patches.reshape(batch, -1, int(patches.shape[-1]))  # (batch, frames * patches, values)
        if self.training and self.mask_ratio:  # before the embedding, which then skips the dropped patches
            count = len(positions) - int(self.mask_ratio * len(positions))
            kept = torch.rand(batch, len(positions), device=pixels.device).argsort(1)[:, :count]
            patches = patches.take_along_dim(kept[..., None], 1)
            positions = F.embedding(kept, positions)
        embed = tower.embeddings.patch_embedding
        x = F.linear(patches, embed.weight.flatten(1), embed.bias) + positions
        if is_clip:
            class_token = (tower.embeddings.class_embedding + space_table[0]).expand(batch, 1, -1)
            x = tower.pre_layrnorm(torch.cat([class_token, x], 1))
        for depth, layer in enumerate(tower.encoder.layers):
            rate = self.drop_path * depth / max(1, len(tower.encoder.layers) - 1)
            x = x + self._dropped(layer.self_attn(hidden_states=layer.layer_norm1(x))[0], rate)
            x = x + self._dropped(layer.mlp(layer.layer_norm2(x)), rate)
        if is_clip:
            return self.model.visual_projection(tower.post_layernorm(x[:, 0]))
        return tower.head(tower.post_layernorm(x))

    def _dropped(self, branch: Tensor, rate: float) -> Tensor:
        """Stochastic depth: a sample skips the whole branch."""
        return branch * F.dropout(branch.new_ones(len(branch), 1, 1), rate) if self.training and rate else branch
