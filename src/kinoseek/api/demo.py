"""A small sample to search, made from the public-domain and CC0 photos that scikit-image ships."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from skimage import data

from kinoseek.core import atomic
from kinoseek.core.folders import cache_folder
from kinoseek.core.types import PathLike, Pixels
from kinoseek.media.encode import write_video

_SHOTS = ("rocket", "astronaut", "chelsea", "coffee", "hubble_deep_field")
_PHOTOS = ("brick", "grass", "coins", "horse")
_WIDTH = 640
_HEIGHT = 360
_RATE = 25
_SHOT_FRAMES = 4 * _RATE


def make_sample(folder: PathLike | None = None) -> Path:
    """Write a 20-second video of five shots, and four photos. Files that exist are left alone."""
    out = Path(folder) if folder else cache_folder() / "sample"
    out.mkdir(parents=True, exist_ok=True)
    for name in _PHOTOS:
        photo = out / f"{name}.jpg"
        if not photo.exists():
            with atomic.writing(photo) as draft:
                _photo(name).save(draft, "JPEG")
    video = out / "tour.mp4"
    if not video.exists():
        with atomic.writing(video) as draft:
            write_video(draft, (frame for name in _SHOTS for frame in _pan(name)), _RATE)
    return out


def _photo(name: str) -> Image.Image:
    return Image.fromarray(getattr(data, name)()).convert("RGB")


def _pan(name: str) -> Iterator[Pixels]:
    wide = np.asarray(ImageOps.fit(_photo(name), (_WIDTH + _SHOT_FRAMES, _HEIGHT), centering=(0.5, 0.2)))
    return (np.ascontiguousarray(wide[:, left : left + _WIDTH]) for left in range(_SHOT_FRAMES))
