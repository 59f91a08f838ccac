"""Values shared by every layer. Times are seconds from the start of playback; spans are half-open."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.remote import as_path

Pixels = NDArray[np.uint8]  # RGB, channels last
Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Span = tuple[float, float]
Size = tuple[int, int]  # width and height
Kind = Literal["video", "photo", "sound"]


@dataclass(frozen=True, slots=True)
class Clip:
    """A span of a file; by default, all of it."""

    path: Path
    start: float = 0.0
    end: float = math.inf
    gaps: tuple[Span, ...] = ()  # parts of the span that are left out
    proxy: Path | None = field(default=None, compare=False, repr=False)  # a lighter copy to take the pictures from

    def skips(self, time: float) -> bool:
        return any(start <= time < end for start, end in self.gaps)

    def __str__(self) -> str:
        return str(self.path) if self == Clip(self.path) else f"{self.path} ({self.start:g}-{self.end:g} s)"


@dataclass(frozen=True, slots=True)
class MediaInfo:
    """What reading a file showed. The size is as displayed; a photo lasts 0 seconds, and a sound file has no size."""

    kind: Kind
    duration: float
    width: int | None
    height: int | None
    damage: str | None = None
    day: str | None = None  # on which it was shot, if it says


@dataclass(frozen=True, slots=True)
class Framing:
    """How a picture of any shape becomes a model's square input."""

    size: int
    crop: float | None = None  # share of the short side kept at the centre; None stretches the whole picture
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"


@dataclass(frozen=True, slots=True)
class Stream:
    """One kind of video features: read from a folder of `.npy` files, else made by a backbone."""

    dim: int
    rate: float  # rows a second
    backbone: str | None = None  # a Hub name or a path
    revision: str | None = None
    folder: str | None = None


@dataclass(frozen=True, slots=True)
class EncoderSpec:
    """What a model takes and gives."""

    dim: int
    framing: Framing
    mean: tuple[float, ...]  # of RGB in 0..1
    std: tuple[float, ...]
    frames: int = 1  # pictures that it turns into one vector
    stride: int | None = None  # in frames, if its paper averages several views of a clip
    streams: tuple[Stream, ...] = ()  # if any, it takes these features instead of pixels

    @property
    def pixels(self) -> int:
        """The number of pixels in one input. A small model counts as no less than a usual one."""
        return self.frames * max(self.framing.size, 224) ** 2

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "EncoderSpec":
        """The inverse of `dataclasses.asdict`, after a round trip through JSON."""
        fields = dict(fields)
        fields["framing"] = Framing(**fields["framing"])
        fields["mean"] = tuple(fields["mean"])
        fields["std"] = tuple(fields["std"])
        fields["streams"] = tuple(Stream(**stream) for stream in fields["streams"])
        return cls(**fields)

    def at(self, folder: Path) -> "EncoderSpec":
        """The same spec, with the paths that start with `./` made absolute from a folder."""

        def placed(path: str | None) -> str | None:
            return str(folder.resolve() / path) if path and path.startswith("./") else path

        streams = [replace(s, backbone=placed(s.backbone), folder=placed(s.folder)) for s in self.streams]
        return replace(self, streams=tuple(streams))


def unit(vectors: NDArray[np.floating]) -> Floats:
    """Scale each row to length one; a row of zeros stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False)


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [as_path(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def as_text(name: PathLike) -> str:
    """A file name as valid Unicode, whatever bytes it holds."""
    return os.fsencode(name).decode("utf-8", "replace")
