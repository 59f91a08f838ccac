"""A dataset's clips, decoded for torch."""

import logging
import operator
from collections.abc import Callable, Sequence
from typing import Literal, TypedDict, get_args

import numpy as np
import torch
from torch import Tensor

from kinoseek.core.errors import DatasetError, MediaError, UsageError, is_drive_fault
from kinoseek.core.types import Clip, Framing, PathLike
from kinoseek.data.readers.frames import picked_pictures, random_frames
from kinoseek.data.readers.reading import read_dataset
from kinoseek.data.readers.table import Dataset
from kinoseek.media.opening import open_media
from kinoseek.media.sampling import midpoints

log = logging.getLogger(__name__)

Sampling = Literal["middle", "random"]
_MAX_TRIES = 20


class ClipItem(TypedDict):
    """One row of a `ClipDataset`. It has no None, so torch's default collation takes it."""

    frames: Tensor  # (frames, 3, height, width) bytes, unless a transform has changed them
    times: Tensor  # of the frames, in seconds from the file's start
    caption: str  # empty if the row has none
    label: str
    row: int  # in the dataset's table


class ClipDataset(torch.utils.data.Dataset[ClipItem]):
    """A torch dataset with an item for each row of a table, whose span is decoded when the item is asked for.

    The span is divided into `frames` equal segments, and `sampling` takes the middle frame of each or a random one.
    `size` is the side of a square cut from the centre, or a model's `framing`; None keeps the file's own size.
    A row that cannot be read is replaced by another, with a warning, unless `skip_unreadable` is off.

    No file stays open and the rows stay in Arrow, so the workers of a `DataLoader` share nothing that can go stale.
    """

    def __init__(
        self,
        data: PathLike | Dataset,
        *,
        split: str | None = None,
        frames: int = 8,
        size: int | Framing | None = 224,
        sampling: Sampling = "middle",
        transform: Callable[[Tensor], Tensor] | None = None,
        skip_unreadable: bool = True,
    ) -> None:
        if sampling not in get_args(Sampling):
            raise UsageError(f"The sampling is `middle` or `random`, and not {sampling!r}.")
        self._framing = size if size is None or isinstance(size, Framing) else Framing(operator.index(size), crop=1.0)
        if frames < 1 or (self._framing and self._framing.size < 1):
            raise UsageError(f"`frames` and `size` must be at least 1, and are {frames} and {size}.")
        whole = data if isinstance(data, Dataset) else read_dataset(data)
        self.data = whole.select(split, ("train",))
        self._frames = frames
        self._sampling = sampling
        self._transform = transform
        self._skip_unreadable = skip_unreadable

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> ClipItem:
        row = range(len(self))[index]
        substitutes = np.random.default_rng(row)  # not the next rows, which are often of the same file
        for _ in range(_MAX_TRIES):
            clip = self.data.clip_at(row)
            try:
                frames, times = self._decode(clip)
            except (MediaError, OSError) as error:
                problem = f"{clip} cannot be read: {getattr(error, 'strerror', None) or error}"
                if is_drive_fault(error) or not self._skip_unreadable:
                    raise DatasetError(f"{problem}.") from error
                log.warning("%s. Another row takes its place.", problem)
                row = int(substitutes.integers(len(self)))
                continue
            return ClipItem(
                frames=self._transform(frames) if self._transform else frames,
                times=times,
                caption=self.data.table["caption"][row].as_py() or "",
                label=self.data.table["label"][row].as_py() or "",
                row=row,
            )
        raise DatasetError(f"{_MAX_TRIES} tries at rows of {self.data.origin} have all failed. {problem}.")

    def _decode(self, clip: Clip) -> tuple[Tensor, Tensor]:
        pixels = []
        times = []
        with open_media(clip.path) as media:
            for picture in picked_pictures(media, clip, self._pick):
                pixels.append(picture.framed(self._framing) if self._framing else picture.rgb())
                times.append(picture.time)
        return torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2), torch.tensor(times, dtype=torch.float64)

    def _pick(self, length: int) -> Sequence[int]:
        if self._sampling == "middle":
            return midpoints(length, self._frames).tolist()
        seed = int(torch.randint(2**62, ()))  # torch seeds each worker anew in each epoch
        return random_frames(length, self._frames, np.random.default_rng(seed))
