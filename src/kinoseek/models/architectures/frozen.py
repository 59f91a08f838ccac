"""Frozen in Time (Bain et al. 2021, arXiv:2104.00650): divided space-time attention, and a BERT."""

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from kinoseek.models.architectures.base import SpaceTimeModel
from kinoseek.models.architectures.tables import Expansion, resize_space, resize_time


@dataclass(kw_only=True)
class FrozenConfig:
    """The shape of the video tower, of the joint space (`dim`), and of the text tower."""

    width: int = 768
    layers: int = 12
    heads: int = 12
    hidden: int = 3072
    patch: int = 16
    image_size: int = 224
    frames: int = 4
    dim: int = 256
    eps: float = 1e-6
    residual: Literal["frozen", "timesformer"] = "frozen"
    text: dict[str, Any] = field(default_factory=dict)  # a transformers configuration


def _attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    if q.requires_grad and q.is_cpu:  # on groups this small, the fused kernel's backward pass is 3 times as slow
        return (q * q.shape[-1] ** -0.5 @ k.transpose(-1, -2)).softmax(-1) @ v
    return F.scaled_dot_product_attention(q, k, v)


class DividedAttention(nn.Module):
    """Attention in which a patch sees the class token and its own frame, or own position. That token sees all."""

    def __init__(self, width: int, heads: int, over: Literal["space", "time"]) -> None:
        super().__init__()
        self.heads = heads
        self.over = over
        self.qkv = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)

    def forward(self, x: Tensor, patches: int) -> Tensor:
        """`x` is (batch, 1 + frames * patches, width)."""
        batch = x.shape[0]
        width = int(x.shape[2])
        q, k, v = self.qkv(x).reshape(batch, -1, 3, self.heads, width // self.heads).permute(2, 0, 3, 1, 4)
        whole = _attend(q[:, :, :1], k, v)

        def grouped(tokens: Tensor, with_class: bool) -> Tensor:  # (batch * heads, groups, members, size)
            tokens = tokens.flatten(0, 1)
            grid = tokens[:, 1:].reshape(batch * self.heads, -1, patches, width // self.heads)
            grid = grid.transpose(1, 2) if self.over == "time" else grid
            return torch.cat([tokens[:, None, :1].expand(-1, grid.shape[1], -1, -1), grid], 2) if with_class else grid

        local = _attend(grouped(q, False), grouped(k, True), grouped(v, True))
        local = local.transpose(1, 2) if self.over == "time" else local
        mixed = torch.cat([whole, local.reshape(batch, self.heads, -1, width // self.heads)], 2)
        return self.project(mixed.transpose(1, 2).reshape(batch, -1, width))


class SpaceTimeBlock(nn.Module):
    """Attention over time, then over space, then an MLP."""

    def __init__(self, config: FrozenConfig) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.time_norm = nn.LayerNorm(width, config.eps)
        self.space_norm = nn.LayerNorm(width, config.eps)
        self.mlp_norm = nn.LayerNorm(width, config.eps)
        self.time = DividedAttention(width, config.heads, "time")
        self.space = DividedAttention(width, config.heads, "space")
        self.mlp = nn.Sequential(
            OrderedDict(fc1=nn.Linear(width, config.hidden), gelu=nn.GELU(), fc2=nn.Linear(config.hidden, width))
        )
        # Silent at first, yet able to learn; the authors' zero qkv and all-ones projection get no gradient.
        nn.init.zeros_(self.time.project.weight)
        nn.init.zeros_(self.time.project.bias)

    def forward(self, x: Tensor, patches: int) -> Tensor:
        timed = x + self.time(self.time_norm(x), patches)
        x = (x if self.config.residual == "frozen" else timed) + self.space(self.space_norm(timed), patches)
        return x + self.mlp(self.mlp_norm(x))


class SpaceTimeTransformer(nn.Module):
    """The video tower."""

    def __init__(self, config: FrozenConfig) -> None:
        super().__init__()
        self.patches = (config.image_size // config.patch) ** 2
        self.embed = nn.Conv2d(3, config.width, config.patch, config.patch)
        self.class_token = nn.Parameter(0.02 * torch.randn(config.width))
        self.space_table = nn.Parameter(0.02 * torch.randn(1 + self.patches, config.width))
        self.time_table = nn.Parameter(torch.zeros(config.frames, config.width))
        self.blocks = nn.ModuleList(SpaceTimeBlock(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.width, config.eps)

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (batch, frames, 3, size, size) to the class token. Fewer frames use the table's first rows."""
        batch, frames = pixels.shape[:2]
        x = self.embed(pixels.flatten(0, 1)).flatten(2).transpose(1, 2) + self.space_table[1:]
        x = x.reshape(batch, frames, self.patches, -1) + self.time_table[:frames, None]
        x = torch.cat([(self.class_token + self.space_table[0]).expand(batch, 1, -1), x.flatten(1, 2)], 1)
        for block in self.blocks:
            x = block(x, self.patches)
        return self.norm(x[:, 0])


class Frozen(SpaceTimeModel):
    """Both towers, each with a projection. `text` is a pretrained text tower to use."""

    config: FrozenConfig

    def __init__(self, config: FrozenConfig, text: "transformers.PreTrainedModel | None" = None) -> None:
        super().__init__()
        self.config = config
        self.video = SpaceTimeTransformer(config)
        self.text = text or transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**config.text))
        self.video_head = nn.Linear(config.width, config.dim)
        self.text_head = nn.Linear(self.text.config.hidden_size, config.dim)

    @property
    def patch_size(self) -> int:
        return self.config.patch

    def set_image_size(self, size: int) -> None:
        side = size // self.patch_size
        self.video.space_table = nn.Parameter(resize_space(self.video.space_table.detach(), side))
        self.video.patches = side**2
        self.config.image_size = size

    def set_frames(self, frames: int, how: Expansion) -> None:
        self.video.time_table = nn.Parameter(resize_time(self.video.time_table.detach(), frames, how))
        self.config.frames = frames

    def encode_video(self, pixels: Tensor) -> Tensor:
        return self.video_head(self.video(pixels))

    def encode_text(self, ids: Tensor) -> Tensor:
        mask = ids != self.text.config.pad_token_id
        if not torch.jit.is_tracing():  # type: ignore[attr-defined]
            # masked padding changes nothing, and is most of a row
            longest = int(mask.sum(1).max())
            ids = ids[:, :longest]
            mask = mask[:, :longest]
        output = self.text(input_ids=ids, attention_mask=mask)
        sentence = output.pooler_output if self.text.config.model_type == "bert" else output.last_hidden_state[:, 0]
        return self.text_head(F.relu(sentence))
