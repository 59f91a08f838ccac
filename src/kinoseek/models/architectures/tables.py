"""Resize position tables."""

import math
from typing import Literal

import torch.nn.functional as F
from torch import Tensor, cat

Expansion = Literal["zeros", "nearest", "bilinear"]


def resize_time(table: Tensor, frames: int, how: Expansion) -> Tensor:
    """Grow a (frames, width) table in one of Frozen in Time's three ways. Shrinking keeps the first rows."""
    if frames <= len(table):
        return table[:frames].clone()
    if how == "zeros":
        return F.pad(table, (0, 0, 0, frames - len(table)))
    return F.interpolate(table.T[None], frames, mode="nearest" if how == "nearest" else "linear")[0].T.contiguous()


def resize_space(table: Tensor, side: int) -> Tensor:
    """Resample a square grid of rows to `side` by `side`. A leading class row is kept."""
    old = math.isqrt(len(table))
    leading = len(table) - old * old
    if old == side:
        return table
    grid = table[leading:].T.reshape(1, -1, old, old)
    return cat([table[:leading], F.interpolate(grid, (side, side), mode="bicubic", antialias=True).flatten(2)[0].T])
