"""A CLIP or SigLIP model of transformers, seen as a video-text model."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class ImageText(nn.Module):
    """Embeds frames one by one and averages them, so it is blind to their order."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def encode_video(self, pixels: Tensor) -> Tensor:
        """Map normalised (batch, frames, 3, size, size) pixels to (batch, dim)."""
        vectors = F.normalize(self._encode_images(pixels.flatten(0, 1)), dim=-1)
        return vectors.reshape(pixels.shape[0], pixels.shape[1], -1).mean(1)

    def encode_text(self, ids: Tensor) -> Tensor:
        # No mask: SigLIP was trained to attend to its padding, and CLIP is causal.
        return self.model.get_text_features(input_ids=ids).pooler_output

    def _encode_images(self, images: Tensor) -> Tensor:
        if self.model.config.model_type != "siglip2":
            return self.model.get_image_features(pixel_values=images).pooler_output
        # NaFlex takes a list of patches. With a full square grid, its position table applies unchanged.
        tower, patch = self.model.vision_model, self.model.config.vision_config.patch_size
        grid = images.unfold(2, patch, patch).unfold(3, patch, patch)  # (batch, 3, rows, columns, y, x)
        patches = torch.permute(grid, (0, 2, 3, 4, 5, 1)).flatten(3).flatten(1, 2)
        tokens = tower.embeddings.patch_embedding(patches) + tower.embeddings.position_embedding.weight
        return tower.head(tower.post_layernorm(tower.encoder(inputs_embeds=tokens).last_hidden_state))
