"""Inputs on which a fast runtime must agree with float before it is trusted."""

import functools
from importlib import resources

import numpy as np
import xxhash

from kinoseek.core.types import EncoderSpec, Floats, Pixels, unit

_PHOTOS: tuple[str, ...] = ("astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field", "camera", "text", "grass")
_PHOTOS += ("colorwheel", "immunohistochemistry", "coins", "page")
# Errors as a share of how far different inputs lie apart. A plain cosine would pass any model whose
# vectors all point much the same way.
_MEAN_ERROR, _WORST_ERROR = 0.12, 0.25


def caption_bank() -> list[str]:
    """Model-written captions of ordinary footage, a yardstick for how well anything matches anything."""
    return (resources.files(__package__) / "caption_bank.txt").read_text("utf-8").splitlines()


@functools.cache
def general_bank_id() -> int:
    return xxhash.xxh32_intdigest("\n".join(caption_bank()).encode())


def probe_texts() -> list[str]:
    return caption_bank()[::20]


def probe_videos(spec: EncoderSpec) -> Pixels | Floats:
    """Pans over real photos, the last two underexposed, as (count, frames, size, size, 3); or features."""
    if spec.streams:
        rng = np.random.default_rng(0)
        return np.hstack([unit(rng.exponential(size=(16, stream.dim)) ** 2) for stream in spec.streams])

    from PIL import Image
    from skimage import data

    size, clips = spec.framing.size, []
    for name in _PHOTOS:
        photo = Image.fromarray(getattr(data, name)()).convert("RGB").resize((size + 2 * spec.frames, size))
        clips.append([np.asarray(photo)[:, 2 * n : 2 * n + size] for n in range(spec.frames)])
    frames = np.array(clips)
    return np.concatenate([frames, frames[:2] // 6])


def agrees(vectors: Floats, expected: Floats) -> bool:
    expected = unit(expected)
    spread = np.linalg.norm(expected - expected.mean(0), axis=1).mean()
    errors = np.linalg.norm(unit(vectors) - expected, axis=1)
    return bool(errors.mean() <= _MEAN_ERROR * spread and errors.max() <= _WORST_ERROR * spread)
