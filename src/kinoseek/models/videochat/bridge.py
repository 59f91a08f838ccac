"""The part that is trained: query tokens that read a clip's patches, and become words for the language model."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

_HEAD_WIDTH = 16


@dataclass(frozen=True, kw_only=True)
class BridgeConfig:
    frames: int
    grid: int  # each frame's patches are averaged to this many a side
    patch_width: int
    queries: int
    width: int
    layers: int
    word_width: int
    word_scale: float  # the deviation of the language model's word vectors


class Bridge(nn.Module):
    """A Q-Former (Li et al. 2023, arXiv:2301.12597). Its queries attend to each other, and then to the patches."""

    def __init__(self, config: BridgeConfig) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.read = nn.Sequential(nn.LayerNorm(config.patch_width), nn.Linear(config.patch_width, width))
        # An image model's patches do not say which frame they are from.
        self.time_table = nn.Parameter(0.3 * torch.randn(config.frames, 1, width))
        self.seen_norm = nn.LayerNorm(width)
        self.query_table = nn.Parameter(0.1 * torch.randn(config.queries, width))
        heads = max(count for count in range(1, 13) if width % count == 0 and width // count >= min(width, _HEAD_WIDTH))
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(width, heads, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True)
            for _ in range(config.layers)
        )
        self.write = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, config.word_width))

    @torch.no_grad()
    def sharpen(self, factor: float) -> None:
        """Start each query on a few patches. One that averages them all is slow to notice a small moving thing."""
        for name, parameter in self.layers.named_parameters():
            if name.endswith("multihead_attn.in_proj_weight"):
                parameter[: 2 * self.config.width] *= factor  # the rows that make queries and keys

    def forward(self, patches: Tensor) -> Tensor:
        """Map (clips, frames, grid * grid, patch_width) to (clips, queries, word_width)."""
        seen = self.seen_norm(self.read(patches) + self.time_table).flatten(1, 2)
        queries = self.query_table.expand(len(patches), -1, -1)
        for layer in self.layers:
            queries = layer(queries, seen)
        return self.config.word_scale * self.write(queries)
