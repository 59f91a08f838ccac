"""A small sample to search, made from the public-domain and CC0 photos that scikit-image ships."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from skimage import data

from kinoseek.core.folders import cache_folder
from kinoseek.core.types import PathLike, Pixels
from kinoseek.media.encode import write_video

_SHOTS = ("rocket", "astronaut", "chelsea", "coffee", "hubble_deep_field")
_PHOTOS = ("brick", "grass", "coins", "horse")
_SIZE, _RATE, _SHOT_SECONDS = (640, 360), 25, 4


def make_sample(folder: PathLike | None = None) -> Path:
    """Write a 20-second video of five shots, and four photos. Files that exist are left alone."""
    out = Path(folder) if folder else cache_folder() / "sample"
    out.mkdir(parents=True, exist_ok=True)
    draft = out / ".draft"
    for name in _PHOTOS:
        if not (path := out / f"{name}.jpg").exists():
            _photo(name).save(draft, "JPEG")
            draft.rename(path)
    if not (path := out / "tour.mp4").exists():
        write_video(draft, (frame for name in _SHOTS for frame in _pan(name)), _RATE)
        draft.rename(path)
    return out


def _photo(name: str) -> Image.Image:
    return Image.fromarray(getattr(data, name)()).convert("RGB")


def _pan(name: str) -> Iterator[Pixels]:
    (width, height), count = _SIZE, _RATE * _SHOT_SECONDS
    wide = np.asarray(ImageOps.fit(_photo(name), (width + count, height), centering=(0.5, 0.2)))
    return (np.ascontiguousarray(wide[:, left : left + width]) for left in range(count))
