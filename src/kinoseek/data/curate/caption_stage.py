"""Caption a clip at InternVid's two scales: its middle frame, and frames at a low rate, merged."""

import functools
import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass

from kinoseek.core.types import Clip, Framing
from kinoseek.media.opening import Media
from kinoseek.media.pictures import Picture
from kinoseek.media.sampling import clip_times, midpoints
from kinoseek.models.captioner import FRAME_PROMPT, MERGE_PROMPT, CaptionMerger, FrameCaptioner
from kinoseek.models.endpoint import PARALLEL, Endpoint
from kinoseek.pipeline.feeding import Feeder
from kinoseek.pipeline.stage import Tick
from kinoseek.signals.picture.selection import Look

_MEDIUM = r"(?:image|picture|photo(?:graph)?|frame|video|clip|scene|screenshot)"
_OPENING = re.compile(
    rf"^(?:(?:in|from) (?:this|the) {_MEDIUM},? (?:(?:we|i|you) can (?:see|observe) |there (?:is|are) )?"
    rf"|(?:this|the) {_MEDIUM} (?:shows|depicts|features|contains|displays|captures|is of|is about|consists of) "
    rf"|(?:(?:this|it) is )?an? {_MEDIUM} (?:of|showing) |(?:we|i) can see |there (?:is|are) )+",
    re.IGNORECASE,
)
_ENDPOINT_PIXELS = 512


@dataclass(frozen=True, slots=True)
class Captions:
    """What the models said of one clip."""

    middle: str
    frames: list[str]  # in order of time; a frame that repeats the last is left out
    merged: str | None  # None where the frames gave nothing to merge

    @classmethod
    def of(cls, data: bytes) -> "Captions":
        return cls(**json.loads(data))


def without_opening(text: str) -> str:
    """A caption without its "This image shows"."""
    text = _OPENING.sub("", " ".join(text.split()))
    return text[:1].upper() + text[1:]


class CaptionStage(Feeder):
    """Gives a clip's `Captions`, as JSON."""

    def __init__(
        self, describer: FrameCaptioner | Endpoint, merger: CaptionMerger | Endpoint | None, max_frames: int
    ) -> None:
        super().__init__()
        self._describer = describer
        self._merger = merger
        self._max_frames = max_frames
        self.key = f"caption/1 {[_identity(describer), merger and _identity(merger)]} {max_frames}"

    @property
    def in_flight(self) -> int:
        return PARALLEL if isinstance(self._describer, Endpoint) else super().in_flight

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        times = clip_times(media, clip)
        count = max(1, min(self._max_frames, round(times[-1] - times[0])))  # one a second, up to the limit
        if count % 2 == 0:  # an odd number has the middle frame among them
            count -= 1
        asked: list[Callable[[], str]] = []
        last: Look | None = None
        for picture in media.at(times[at] for at in midpoints(len(times), count)):
            tick(picture.time)
            look = Look(picture, Framing(224))
            if last and look.repeats(last):
                asked.append(asked[-1])
            else:
                asked.append(functools.cache(self._ask(picture)))
                last = look

        return lambda: self._finish([without_opening(answer()) for answer in asked])

    def _finish(self, texts: list[str]) -> bytes:
        distinct = list(dict.fromkeys(filter(None, texts)))
        merged = None
        if self._merger and len(distinct) > 1:
            sentences = " ".join(f"{text.rstrip('.')}." for text in distinct)
            merged = without_opening(self._merger(MERGE_PROMPT.format(sentences)))
        captions = Captions(middle=texts[len(texts) // 2], frames=distinct, merged=merged)
        return json.dumps(asdict(captions)).encode()

    def _ask(self, picture: Picture) -> Callable[[], str]:
        """A function that waits for the picture's caption."""
        describer = self._describer
        if isinstance(describer, Endpoint):
            return functools.partial(describer, FRAME_PROMPT, picture.jpeg(_ENDPOINT_PIXELS, quality=90))
        future = self.submit(describer, picture.framed(describer.framing)[None])
        return lambda: describer.text(future.result())


def _identity(model: FrameCaptioner | CaptionMerger | Endpoint) -> str:
    return f"chat/2 {model.url} {model.model}" if isinstance(model, Endpoint) else model.ref.revision
