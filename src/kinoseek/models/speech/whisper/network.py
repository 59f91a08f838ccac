"""What decoding asks of Whisper's network, on whichever device it runs."""

from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats


class Batch(Protocol):
    """Windows that are decoded in step, one in each row."""

    def add(self, mel: Floats) -> None:
        """Encode a window into the next row. Only before the first step."""

    def first_logits(self, token: int, visible: NDArray[np.bool_]) -> Floats:
        """What a first step would give if each row saw only some (rows, positions). It does not count as a step."""

    def step(self, tokens: list[int]) -> tuple[Floats, Floats]:
        """Feed each row a token.

        Returns the next token's (rows, vocabulary) logits, and the (rows, positions) attention of the alignment heads.
        The caller may change them, and the next step may overwrite them.
        """

    def keep(self, rows: list[int]) -> None:
        """Go on with only these rows, in this order. A row either stays, or moves up from beyond the new end."""


class Network(Protocol):
    streams: int  # threads that may each work on a batch at the same time
    batch_size: int

    def batch(self) -> AbstractContextManager[Batch]: ...
