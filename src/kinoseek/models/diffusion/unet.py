"""An image U-Net, given time (Wang et al. 2024, arXiv:2307.06942, appendix E.2)."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from diffusers import UNet2DConditionModel
from diffusers.models.attention import BasicTransformerBlock
from diffusers.models.attention_processor import Attention
from diffusers.models.embeddings import get_timestep_embedding
from torch import Tensor, nn

_POSITION_WIDTH = 32
_LONGEST_PERIOD = 100  # of the sines that code a frame's number, in frames a radian


class TextEncoding(NamedTuple):
    """What the U-Net is told of each video's prompt."""

    tokens: Tensor  # (videos, tokens, width)
    pooled: Tensor  # (videos, width); of width 0 but for SDXL


class SpaceTimeBlock(nn.Module):
    """An image model's transformer block, which here sees the previous frame too; then temporal attention."""

    def __init__(self, image_block: BasicTransformerBlock, frame_positions: bool) -> None:
        super().__init__()
        self.image = image_block
        width = image_block.attn1.query_dim
        heads = image_block.attn1.heads
        self.temporal_norm = nn.LayerNorm(width)
        self.temporal_attention = Attention(width, heads=heads, dim_head=image_block.attn1.inner_dim // heads)
        # The temporal attention is blind to order, which the paper leaves to the previous frame alone to show.
        self.temporal_position = nn.Linear(_POSITION_WIDTH, width, bias=False) if frame_positions else None
        if self.temporal_position:
            nn.init.zeros_(self.temporal_position.weight)

    def forward(
        self, tokens: Tensor, encoder_hidden_states: Tensor, cross_attention_kwargs: dict[str, int], **unused: Any
    ) -> Tensor:
        """`tokens` are (videos * frames, places, width), and the text's are given once for each video."""
        block = self.image
        tokens = tokens.unflatten(0, (-1, cross_attention_kwargs["frames"]))
        if self.temporal_position:
            numbers = torch.arange(tokens.shape[1], device=tokens.device)
            codes = get_timestep_embedding(numbers, _POSITION_WIDTH, max_period=_LONGEST_PERIOD)
            tokens = tokens + self.temporal_position(codes)[:, None]
        tokens = tokens + _attend_with_previous_frame(block.attn1, block.norm1(tokens))
        whole_videos = block.norm2(tokens).flatten(1, 2)  # so the text is projected once, and not for each frame
        tokens = tokens + block.attn2(whole_videos, encoder_hidden_states).view_as(tokens)
        tokens = tokens + block.ff(block.norm3(tokens))
        tokens = tokens + self._attend_over_time(self.temporal_norm(tokens))
        return tokens.flatten(0, 1)

    def _attend_over_time(self, tokens: Tensor) -> Tensor:
        videos, _, places, _ = tokens.shape
        by_place = tokens.transpose(1, 2).flatten(0, 1)
        return self.temporal_attention(by_place).unflatten(0, (videos, places)).transpose(1, 2)


def _attend_with_previous_frame(attention: Attention, tokens: Tensor) -> Tensor:
    """Each frame's tokens attend to the previous frame's and their own. The first frame stands in for its previous."""

    def with_previous(values: Tensor) -> Tensor:
        previous = torch.cat([values[:, :1], values[:, :-1]], dim=1)
        return torch.cat([previous, values], dim=2)

    def by_head(values: Tensor) -> Tensor:
        return values.flatten(0, 1).unflatten(2, (attention.heads, -1)).transpose(1, 2)

    queries = by_head(attention.to_q(tokens))
    keys = by_head(with_previous(attention.to_k(tokens)))
    values = by_head(with_previous(attention.to_v(tokens)))
    mixed = F.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
    return attention.to_out[0](mixed).view_as(tokens)


class VideoUNet(nn.Module):
    """Denoises latent videos. Frames pass through the convolutions as a batch, which is what 1x3x3 kernels do.

    It changes the U-Net that it is given. Without `temporal` it does not, and each frame is drawn alone.
    """

    def __init__(self, unet: UNet2DConditionModel, *, temporal: bool, frame_positions: bool) -> None:
        super().__init__()
        self.unet = unet
        self._temporal = temporal
        for name, block in list(unet.named_modules()):
            if temporal and isinstance(block, BasicTransformerBlock):
                unet.set_submodule(name, SpaceTimeBlock(block, frame_positions))

    def forward(self, latents: Tensor, timesteps: Tensor, text: TextEncoding, pixels: int) -> Tensor:
        """The prediction for (videos, frames, channels, side, side) latents, of frames that are `pixels` wide."""
        videos, frames = latents.shape[:2]
        # SDXL is also told a picture's first size, where it was cropped, and its final size.
        sizes = latents.new_tensor([pixels, pixels, 0, 0, pixels, pixels]).expand(videos * frames, -1)
        predicted = self.unet(
            latents.flatten(0, 1),
            timesteps.expand(videos).repeat_interleave(frames),
            text.tokens if self._temporal else text.tokens.repeat_interleave(frames, dim=0),
            cross_attention_kwargs={"frames": frames} if self._temporal else None,
            added_cond_kwargs={"text_embeds": text.pooled.repeat_interleave(frames, dim=0), "time_ids": sizes},
        )
        return predicted.sample.unflatten(0, (videos, frames))
