"""Pictures in memory to vectors."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from kinoseek.core.errors import ModelError, UsageError
from kinoseek.core.types import EncoderSpec, Floats, Pixels, unit
from kinoseek.media.pictures import Picture
from kinoseek.media.sampling import midpoints
from kinoseek.models.encoder import Encoder
from kinoseek.pipeline.features import pool

Frames = Image.Image | ArrayLike | Sequence[Image.Image]  # a picture or a clip
_VIEWS_AT_ONCE = 256


class ArrayEmbedder:
    """Embeds pictures and clips that are given as arrays or images."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def embed(self, frames: Any) -> Floats:
        """A unit row for each item. One picture alone is one item."""
        if isinstance(frames, str) or not (_is_picture(frames) or isinstance(frames, Iterable)):
            raise UsageError(f"embed_frames takes pictures, and not {frames!r:.60}. For files, use embed_files.")
        items = [frames] if _is_picture(frames) else frames
        clips = ([item] if _is_picture(item) or not isinstance(item, Iterable) else list(item) for item in items)
        if self._encoder.spec.streams:
            features = [self._features(clip) for clip in clips]
            return unit(self._encoder.run("video", np.array(features, np.float32)))
        means = [vectors.mean(0) for vectors in _view_vectors(self._encoder, clips)]
        return unit(np.array(means).reshape(-1, self._encoder.spec.dim))

    def _features(self, clip: list[Any]) -> Floats:
        rows = [_view_vectors(backbone, [clip])[0] for backbone in self._backbones]
        return pool(self._encoder.spec.streams, rows, 0, math.inf)

    @cached_property
    def _backbones(self) -> list[Encoder]:
        streams = self._encoder.spec.streams
        if not all(stream.backbone for stream in streams):
            raise ModelError(
                f"{self._encoder.ref.name} was trained on ready-made features, so it cannot embed pictures. "
                "Use embed_files, or give the features to its module."
            )
        return [Encoder.of_backbone(stream) for stream in streams]


def _view_vectors(encoder: Encoder, clips: Iterable[list[Any]]) -> list[Floats]:
    """For each clip, the unit vectors of its views. Clips share batches, and only a few are resized at a time."""
    is_backbone = encoder.mode == "backbone"
    views = (
        (number, _pixels(view, encoder.spec))
        for number, clip in enumerate(clips)
        for view in _views(clip, encoder.spec, pad_stills=is_backbone)
    )
    by_clip: dict[int, list[Floats]] = {}
    while some := list(itertools.islice(views, max(1, _VIEWS_AT_ONCE // encoder.spec.frames))):
        for _, group in itertools.groupby(some, lambda view: len(view[1])):  # a batch has one number of frames
            numbers, pixels = zip(*group, strict=True)
            for number, vector in zip(numbers, unit(encoder.run("video", np.stack(pixels))), strict=True):
                by_clip.setdefault(number, []).append(vector)
    return [np.array(vectors) for vectors in by_clip.values()]


def _views(clip: list[Any], spec: EncoderSpec, *, pad_stills: bool) -> list[list[Any]]:
    """The model's inputs for a clip: each picture for an image model, else evenly spaced ones together."""
    if not clip:
        raise UsageError("embed_frames was given a clip with no pictures.")
    if spec.frames == 1 or (len(clip) == 1 and not pad_stills):
        return [[picture] for picture in clip]
    return [[clip[number] for number in midpoints(len(clip), spec.frames)]]


def _pixels(view: list[Any], spec: EncoderSpec) -> Pixels:
    return np.stack([Picture.of_image(_image(picture)).framed(spec.framing) for picture in view])


def _is_picture(item: object) -> bool:
    """Whether it is one picture, even a faulty one, rather than several."""
    return isinstance(item, Image.Image | str) or getattr(item, "ndim", 0) in (2, 3)


def _image(picture: Any) -> Image.Image:
    if isinstance(picture, Image.Image):
        return ImageOps.exif_transpose(picture).convert("RGB")
    array = np.asarray(picture.cpu() if hasattr(picture, "cpu") else picture)
    if array.ndim == 3 and array.shape[0] == 3 and array.shape[2] != 3:
        array = array.transpose(1, 2, 0)
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise UsageError(
            "A picture is a Pillow image, or uint8 RGB of (height, width, 3) or (3, height, width), and not "
            f"{array.dtype} of {array.shape}. Give pixels from 0 to 255, not normalised. For files, use embed_files."
        )
    return Image.fromarray(array)
