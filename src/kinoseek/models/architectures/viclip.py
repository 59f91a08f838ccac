"""ViCLIP (Wang et al. 2024, arXiv:2307.06942): an image-text model with joint space-time attention."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from kinoseek.models.architectures.image_text import ImageText
from kinoseek.models.architectures.tables import Expansion, resize_time

LEAST_TEMPERATURE = 0.01


@dataclass(kw_only=True)
class ViClipConfig:
    frames: int = 8
    image_text: dict[str, Any]  # a transformers configuration of CLIP or SigLIP


class ViClip(ImageText):
    """Adds only a temporal table and a temperature. SigLIP pools all frames' tokens with its own head."""

    def __init__(self, config: ViClipConfig, model: Any = None) -> None:
        super().__init__(
            model or transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**config.image_text))
        )
        self.config = config
        self.time_table = nn.Parameter(torch.zeros(config.frames, self.model.config.vision_config.hidden_size))
        self.temperature = nn.Parameter(torch.tensor(LEAST_TEMPERATURE))
        self.mask_ratio = self.drop_path = 0.0  # these two act only in training

    def set_frames(self, frames: int, how: Expansion) -> None:
        self.time_table = nn.Parameter(resize_time(self.time_table.detach(), frames, how))
        self.config.frames = frames

    def encode_video(self, pixels: Tensor) -> Tensor:
        tower, is_clip = self.model.vision_model, self.model.config.model_type == "clip"
        (batch, frames), space_table = pixels.shape[:2], tower.embeddings.position_embedding.weight
        # A lone frame takes the mean row. Written without a branch, which a trace would freeze.
        alone = pixels.new_ones(frames).sum() == 1
        time_rows = torch.where(alone, self.time_table.mean(0), self.time_table[:frames])
        positions = (time_rows[:, None] + space_table[int(is_clip) :]).flatten(0, 1)
        patches = self.patches(pixels.flatten(0, 1))
        patches = patches.reshape(batch, -1, int(patches.shape[-1]))  # (batch, frames * patches, values)
        if self.training and self.mask_ratio:  # before the embedding, which then skips the dropped patches
            count = len(positions) - int(self.mask_ratio * len(positions))
            kept = torch.rand(batch, len(positions), device=pixels.device).argsort(1)[:, :count]
            patches, positions = patches.take_along_dim(kept[..., None], 1), F.embedding(kept, positions)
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
