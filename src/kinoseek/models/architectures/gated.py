"""The HowTo100M embedding (Miech et al. 2019, arXiv:1906.03327): gated units over fixed features."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kinoseek.models.architectures.base import VideoTextModel


@dataclass(kw_only=True)
class GatedConfig:
    """The sizes of the inputs, of the vocabulary (`words`), and of the joint space (`dim`)."""

    feature_dim: int = 4096
    word_dim: int = 300
    words: int
    dim: int = 4096


class GatedUnit(nn.Module):
    """Project, gate and normalise."""

    def __init__(self, inputs: int, dim: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, dim)
        self.gate = nn.Linear(dim, dim)

    def forward(self, x: Tensor) -> Tensor:
        x = self.project(x)
        return F.normalize(x * self.gate(x).sigmoid(), dim=-1)


class GatedEmbedding(VideoTextModel):
    """A gated unit for the features, and one for max-pooled word vectors."""

    config: GatedConfig
    word_vectors: Tensor  # never trained; the padding's row is zero

    def __init__(self, config: GatedConfig) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("word_vectors", torch.zeros(config.words, config.word_dim))
        self.per_word = nn.Linear(config.word_dim, config.dim)
        self.video_unit = GatedUnit(config.feature_dim, config.dim)
        self.text_unit = GatedUnit(config.dim, config.dim)

    def encode_video(self, features: Tensor) -> Tensor:
        """Map (batch, feature_dim) max-pooled features to (batch, dim)."""
        return self.video_unit(features)

    def encode_text(self, ids: Tensor) -> Tensor:
        # Padding is not masked: the released weights expect its ReLU(bias) in the maximum.
        return self.text_unit(self.per_word(F.embedding(ids, self.word_vectors)).amax(1).relu())
