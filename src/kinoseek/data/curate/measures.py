"""The stages that measure a file's format, the quality of a clip's picture, and the text on it."""

import json
import statistics
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from kinoseek.core.types import Clip, Pixels
from kinoseek.media.opening import Media
from kinoseek.media.pictures import Picture
from kinoseek.media.sampling import clip_times, midpoints
from kinoseek.media.source import read_whole_facts
from kinoseek.models.ocr import LINE_HEIGHT, OcrModel
from kinoseek.pipeline.stage import Tick
from kinoseek.signals.tone.measures import HEIGHT, WIDTH, Swatch, inside_bars

if TYPE_CHECKING:
    from kinoseek.signals.text.boxes import Box

_FRAMES = 4
_PICTURE_SIDE = 448  # blur is judged at about the size that models are trained on
_BLACK = 20  # of 255
_TEXT_SIDE = 1280
_MIN_READING_SCORE = 0.8
_MIN_SAME_PLACE = 0.7  # of a line's box


def sampled_pictures(media: Media, clip: Clip, tick: Tick) -> Iterator[Picture]:
    """A few pictures, evenly spaced. A very short clip has fewer, and a photo one."""
    times = clip_times(media, clip)
    for picture in media.at(sorted({times[at] for at in midpoints(len(times), _FRAMES)})):
        tick(picture.time)
        yield picture


class FormatStage:
    """Gives a file's `width`, `height`, `fps` and `has_sound`, as JSON. Its length is in the result's `info`."""

    key = "format/1"
    in_flight = 0

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        facts = read_whole_facts(media)
        columns = {
            "width": facts.width or None,
            "height": facts.height or None,
            "fps": round(float(facts.rate), 3) if facts.rate else None,
            "has_sound": bool(facts.sound_tracks),
        }
        return json.dumps(columns).encode


class QualityStage:
    """Gives a clip's `blur`, `brightness`, `darkness` and `bars`, as JSON. The first three leave out the bars."""

    key = "quality/1"
    in_flight = 0

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        greys = []
        darks = []
        for picture in sampled_pictures(media, clip, tick):
            greys.append(picture.rgb(_PICTURE_SIDE) @ np.array([0.299, 0.587, 0.114], np.float32))
            swatch = Swatch(picture.render(WIDTH, HEIGHT, "area"))
            darks.append(swatch.is_dark or bool(swatch.is_blank and greys[-1].mean() < _BLACK))
        brightest = np.max(greys, axis=0)  # a bar is black in every frame
        inside = np.array(greys)[:, inside_bars(brightest), inside_bars(brightest.T)]
        columns = {
            "blur": statistics.median(map(_blur, inside)),
            "brightness": inside.mean(),
            "darkness": np.mean(darks),
            "bars": 1 - inside[0].size / brightest.size,
        }
        return json.dumps({name: round(float(value), 3) for name, value in columns.items()}).encode


def _blur(grey: np.ndarray) -> float:
    """From 0 to 1: how little more blurring would change the picture (Crete et al. 2007)."""
    from skimage.measure import blur_effect

    if min(grey.shape) < 8 or np.ptp(grey) < 1:  # it has no edges to judge
        return 1.0
    return float(blur_effect(grey))


class TextStage:
    """Gives a clip's `text_area` and `watermark`, as JSON: the share under words, and under fixed words."""

    key = "text area/1"
    in_flight = 0

    def __init__(self) -> None:
        self._model = OcrModel()

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        images = [picture.rgb(_TEXT_SIDE) for picture in sampled_pictures(media, clip, tick)]
        shown = [dict(self._lines(image)) for image in images]
        fixed = [box for lines in shown for box, letters in lines.items() if _is_fixed(box, letters, shown)]
        columns = {
            "text_area": statistics.mean(_covered(list(lines), images[0]) for lines in shown),
            "watermark": _covered(fixed, images[0]),
        }
        return json.dumps({name: round(value, 5) for name, value in columns.items()}).encode

    def _lines(self, image: Pixels) -> Iterator[tuple["Box", str]]:
        """Each legible line, with its letters. The detector alone also finds fences and windows."""
        from kinoseek.signals.text.detection import Frame, find_lines  # OpenCV is slow to import

        frame = Frame(image, is_photo=False)
        for box in find_lines(self._model, frame, np.ones(frame.coarse.shape[:2], np.uint8)):
            text, score = self._model.recognise(box.crop(image, LINE_HEIGHT))
            letters = "".join(filter(str.isalnum, text.casefold()))
            if score >= _MIN_READING_SCORE and len(letters) >= 2:
                yield box, letters


def _is_fixed(box: "Box", letters: str, shown: list[dict["Box", str]]) -> bool:
    """Whether most of the frames have these letters in this place."""
    frames = sum(
        any(same == letters and box.share_within(other) >= _MIN_SAME_PLACE for other, same in lines.items())
        for lines in shown
    )
    return frames > len(shown) / 2


def _covered(boxes: list["Box"], image: Pixels) -> float:
    mask = np.zeros(image.shape[:2], np.uint8)
    for box in boxes:
        box.paint(mask, 1)
    return float(mask.mean())
