"""Inputs on which a fast runtime must agree with float before it is trusted."""

import functools
from importlib import resources

import numpy as np
import xxhash

from kinoseek.core.types import EncoderSpec, Floats, Pixels, unit

_PHOTOS = (
    *("astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field", "camera"),
    *("text", "grass", "colorwheel", "immunohistochemistry", "coins", "page"),
)
# Errors as a share of how far different inputs lie apart. A plain cosine would pass any model whose
# vectors all point much the same way.
_MAX_MEAN_ERROR = 0.12
_MAX_ERROR = 0.25
_MIN_SPREAD = 1e-3  # a model that knows none of the probes' words gives them all one vector; float32 must still pass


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

    size = spec.framing.size
    clips = []
    for name in _PHOTOS:
        photo = Image.fromarray(getattr(data, name)()).convert("RGB").resize((size + 2 * spec.frames, size))
        clips.append([np.asarray(photo)[:, 2 * n : 2 * n + size] for n in range(spec.frames)])
    frames = np.array(clips)
    return np.concatenate([frames, frames[:2] // 6])


def agrees(vectors: Floats, expected: Floats) -> bool:
    """Whether a runtime's vectors are close enough to those of float."""
    expected = unit(expected)
    spread = max(_MIN_SPREAD, np.linalg.norm(expected - expected.mean(0), axis=1).mean())
    errors = np.linalg.norm(unit(vectors) - expected, axis=1)
    return bool(errors.mean() <= _MAX_MEAN_ERROR * spread and errors.max() <= _MAX_ERROR * spread)
