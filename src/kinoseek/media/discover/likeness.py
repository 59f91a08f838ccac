"""Judge by content whether files show the same thing. Run as a module, it answers an `Inspector`."""

import contextlib
import functools
import pickle
import statistics
import traceback
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from kinoseek.core.children import take_pipes
from kinoseek.core.errors import MediaError
from kinoseek.core.remote import as_path
from kinoseek.core.types import Floats
from kinoseek.media.dates import time_of_photo
from kinoseek.media.endings import RAW_VIDEO_SUFFIXES
from kinoseek.media.files import open_file
from kinoseek.media.opening import Media, open_media
from kinoseek.media.packets import open_container
from kinoseek.media.photo import Photo
from kinoseek.media.pictures import Picture
from kinoseek.media.proxied import is_same_length
from kinoseek.media.video import Video

_SKETCH_SIDE = 96  # a sketch is a small grey copy of a picture
_OUTLINE_SIZE = (16, 16)
_MIN_CORRELATION = 0.55  # of two outlines' gradients; unrelated pictures give 0, give or take 0.15
_MAX_FLAT_LEVELS = 4  # on a scale of 255: a picture that varies less shows nothing
_MAX_NOISE_LEVELS = 10  # between the sketches of a still scene
_MAX_STEP_SHARE = 0.7  # in a shot, the next frame differs this much less than a later one does
_MAX_LIVE_SECONDS = 6.0  # phones record about three
_SAMPLE_SECONDS = 0.2
_MAX_SEARCHED_SECONDS = 30.0  # of originals, for the picture of a render
_HEADER_BYTES = 1 << 18
_APPLE_IDENTIFIER = "com.apple.quicktime.content.identifier"


def is_live_movie(photo_path: Path, movie_path: Path) -> bool:
    with open_media(movie_path) as movie, open_media(photo_path) as photo:
        if not isinstance(movie, Video) or not isinstance(photo, Photo):
            return False
        if movie.checked_duration() > _MAX_LIVE_SECONDS:
            return False
        identifier = movie.container.metadata.get(_APPLE_IDENTIFIER)
        if identifier and _starts_with_tag(photo_path, identifier):
            return True
        return _is_among(_sketch(photo.picture), _samples(movie))


def is_raw_twin(photo_path: Path, raw_path: Path) -> bool:
    with open_media(photo_path) as photo:
        if not isinstance(photo, Photo):
            return False
        taken = time_of_photo(photo.exif)
        if taken and _starts_with_tag(raw_path, taken):
            return True
        sketch = _sketch(photo.picture)
    try:
        return _is_among(sketch, [_sketch_of(raw_path)])
    except MediaError:  # a camera that is too new for LibRaw
        return True


def is_cameras_proxy(original_path: Path, proxy_path: Path) -> bool:
    """The name is evidence enough but for the length. A 360-degree camera's proxy is not even laid out alike."""
    return _is_proxy(original_path, proxy_path, must_look_alike=False)


def is_proxy(original_path: Path, proxy_path: Path) -> bool:
    return _is_proxy(original_path, proxy_path, must_look_alike=True)


def may_be_render(render_path: Path, *original_paths: Path) -> bool:
    """No only if the originals are short enough to look through, and none of them shows the render's picture."""
    try:
        with open_media(render_path) as render:
            sketch = _sketch(next(render.at([render.checked_duration() / 2])))
    except MediaError:
        return True
    seconds_left = _MAX_SEARCHED_SECONDS
    for path in original_paths:
        with open_media(path) as original:
            seconds_left -= max(original.checked_duration(), 1.0)
            if seconds_left < 0 or _is_among(sketch, _samples(original)):
                return True
    return False


def is_camera_photo(path: Path) -> bool:
    with open_media(path) as photo:
        return isinstance(photo, Photo) and (ExifTags.Base.Make in photo.exif or bool(time_of_photo(photo.exif)))


def continues(frame_path: Path, next_path: Path) -> bool:
    """Whether two stills could be neighbouring frames of a shot."""
    if _size_of(frame_path) != _size_of(next_path):
        return False
    frame = _sketch_of(frame_path)
    following = _sketch_of(next_path)
    return _difference(frame, following).mean() <= _MAX_FLAT_LEVELS or _is_among(frame, [following])


def moves_as_a_shot(*paths: Path) -> bool:
    """Whether frames stand still or change by degrees. Pages, slides and poses are alike too, but in no order.

    The paths come in threes: a frame, the next, and one some way on.
    """
    sketches = [_sketch_of(path) for path in paths]
    steps = [_difference(*pair) for pair in zip(sketches[0::3], sketches[1::3], strict=True)]
    strides = [_difference(*pair) for pair in zip(sketches[0::3], sketches[2::3], strict=True)]
    if not any(stride.any() for stride in strides):  # copies of one picture
        return False
    if statistics.median(step.max() for step in steps) <= _MAX_NOISE_LEVELS:
        return True
    shares = [_norm(step) / max(_norm(stride), 1.0) for step, stride in zip(steps, strides, strict=True)]
    return bool(np.median(shares) <= _MAX_STEP_SHARE)


def _is_proxy(original_path: Path, proxy_path: Path, *, must_look_alike: bool) -> bool:
    if original_path.suffix.lower() in RAW_VIDEO_SUFFIXES:
        return True
    with open_file(original_path) as file:
        open_container(file).close()  # a broken original must be reported, not covered up by its proxy
    with open_media(proxy_path) as proxy:
        if not isinstance(proxy, Video):
            return False
        seconds = proxy.checked_duration()
        try:
            with open_media(original_path) as original:
                if not isinstance(original, Video) or not is_same_length(seconds, original.checked_duration()):
                    return False
                if not must_look_alike:
                    return True
                keyframe = next(original.near([seconds / 2]), None) or next(original.at([0.0]))
                sketch = _sketch(keyframe)
        except MediaError:  # whole, but in a codec that we lack, such as ARRIRAW
            return True
        return _is_among(sketch, map(_sketch, proxy.at([keyframe.time])))


def _starts_with_tag(path: Path, text: str) -> bool:
    """Whether a tag's text is in a file's header. This spares reading the rest, and knowing each maker's format."""
    with open_file(path) as file:
        return text.encode() in file.read(_HEADER_BYTES)


def _size_of(path: Path) -> tuple[int | None, int | None]:
    with open_media(path) as media:
        return media.info.width, media.info.height


@functools.lru_cache(maxsize=64)
def _sketch_of(path: Path) -> Image.Image:
    with open_media(path) as media:
        return _sketch(next(media.at([0.0])))


def _sketch(picture: Picture) -> Image.Image:
    return Image.fromarray(picture.rgb(_SKETCH_SIDE)).convert("L")


def _samples(media: Media) -> Iterable[Image.Image]:
    times = np.arange(0, media.checked_duration() + _SAMPLE_SECONDS, _SAMPLE_SECONDS)
    return map(_sketch, media.at(times.tolist()))


def _difference(sketch: Image.Image, other: Image.Image) -> Floats:
    return np.abs(np.asarray(sketch, np.float32) - np.asarray(other.resize(sketch.size), np.float32))


def _is_among(sketch: Image.Image, others: Iterable[Image.Image]) -> bool:
    """Whether another shows the same, whatever its tones, and even if one of the two is cropped to another shape."""
    return any(
        _have_same_outline(ImageOps.fit(sketch, shape), ImageOps.fit(other, shape))
        for other in others
        for shape in {sketch.size, other.size}
    )


def _have_same_outline(sketch: Image.Image, other: Image.Image) -> bool:
    outlines = [np.asarray(image.resize(_OUTLINE_SIZE, Image.Resampling.BOX), np.float32) for image in (sketch, other)]
    if min(np.ptp(outline) for outline in outlines) <= _MAX_FLAT_LEVELS:
        return bool(np.abs(outlines[0] - outlines[1]).mean() <= _MAX_FLAT_LEVELS)
    first, second = map(_gradients, outlines)
    return bool(first @ second >= _MIN_CORRELATION * _norm(first) * _norm(second))


def _norm(values: Floats) -> float:
    return float(np.linalg.norm(values))


def _gradients(outline: Floats) -> Floats:
    """Square roots keep one strong edge, such as a horizon, from deciding alone."""
    steps = np.concatenate([np.diff(outline, axis=0).ravel(), np.diff(outline, axis=1).ravel()])
    return np.sign(steps) * np.sqrt(np.abs(steps))


def _answer(question: str, paths: list[str]) -> bool | str:
    try:
        return bool(globals()[question](*map(as_path, paths)))
    except (MediaError, OSError, MemoryError):
        return False
    except Exception:  # a bug of ours, which the asker raises
        return traceback.format_exc()


def _serve() -> None:
    questions, answers = take_pipes()
    answer: bool | str = True  # the first says that the decoders have loaded
    with contextlib.suppress(EOFError):  # the asker has gone
        while True:
            answers.write(pickle.dumps(answer))
            answers.flush()
            answer = _answer(*pickle.load(questions))


if __name__ == "__main__":
    _serve()
