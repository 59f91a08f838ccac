"""A CLIP or SigLIP model of transformers, seen as a video-text model."""

import torch.nn.functional as F
from torch import Tensor
from transformers import PreTrainedModel

from kinoseek.models.architectures.base import VideoModel, VideoTextModel


class ImageText(VideoTextModel):
    """Embeds frames one by one and averages them, so it is blind to their order."""

    def __init__(self, model: PreTrainedModel) -> None:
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
        tower = self.model.vision_model
        tokens = tower.embeddings.patch_embedding(self.patches(images)) + tower.embeddings.position_embedding.weight
        return tower.head(tower.post_layernorm(tower.encoder(inputs_embeds=tokens).last_hidden_state))

    def patches(self, images: Tensor) -> Tensor:
        """(images, patches, values), with values in the order that the patch embedding's weights have."""
        size = self.model.config.vision_config.patch_size
        side = int(images.shape[-1]) // size
        grid = images[..., : side * size, : side * size].reshape(-1, 3, side, size, side, size)
        order = (0, 2, 4, 3, 5, 1) if self.model.config.model_type == "siglip2" else (0, 2, 4, 1, 3, 5)
        return grid.permute(order).reshape(-1, side * side, 3 * size * size)


class Backbone(VideoModel):
    """An image or video model of transformers, as a source of features."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def encode_video(self, pixels: Tensor) -> Tensor:
        takes_video = hasattr(self.model.config, "num_frames")
        hidden = self.model(pixel_values=pixels if takes_video else pixels[:, 0]).last_hidden_state
        return hidden.mean((2, 3) if hidden.ndim == 4 else 1)  # a feature map, or tokens
