"""What every runtime offers."""

from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.types import Floats

Side = Literal["video", "text"]
TowerInput = NDArray[np.generic]  # pixels, features or token ids, with the batch on the first axis


class Tower(Protocol):
    """Half a model on some runtime: a batch in, a vector for each item out."""

    precision: str
    batch_size: int
    streams: int  # batches that it can run at once

    def __call__(self, batch: TowerInput) -> Floats: ...
