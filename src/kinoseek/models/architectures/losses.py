"""Losses over a square matrix of cosines whose diagonal holds the true pairs."""

import torch
import torch.nn.functional as F
from torch import Tensor


def contrastive(similarity: Tensor, temperature: float | Tensor) -> Tensor:
    """The sum of both directions, as in Frozen in Time. ViCLIP uses half of it."""
    logits = similarity / temperature
    right = torch.arange(len(similarity), device=similarity.device)
    return F.cross_entropy(logits, right) + F.cross_entropy(logits.T, right)


def max_margin(similarity: Tensor, margin: float, pairs_per_video: int = 1, same_video_share: float = 0.5) -> Tensor:
    """HowTo100M's ranking loss. Pairs lie video by video; weights give same-video negatives their share."""
    own = similarity.diagonal()
    hinges = F.relu(margin + similarity - own[:, None]) + F.relu(margin + similarity - own)
    if pairs_per_video == 1:
        return hinges.mean()
    video = torch.arange(len(similarity), device=similarity.device) // pairs_per_video
    videos = len(similarity) // pairs_per_video
    within = videos * same_video_share
    across = videos * (1 - same_video_share) / (videos - 1)
    return (hinges * torch.where(video[:, None] == video, within, across)).mean()
