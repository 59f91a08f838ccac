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
from kinoseek.signals.picture.selection import Glance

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
    middle: str
    frames: list[str]  # in order of time; a frame that repeats the last is left out
    merged: str | None  # None where the frames gave nothing to merge

    @classmethod
    def of(cls, data: bytes) -> "Captions":
        return cls(**json.loads(data))


def without_opening(text: str) -> str:
    text = _OPENING.sub("", " ".join(text.split()))
    return text[:1].upper() + text[1:]


class CaptionStage(Feeder):
    def __init__(
        self, describer: FrameCaptioner | Endpoint, merger: CaptionMerger | Endpoint | None, most_frames: int
    ) -> None:
        super().__init__()
        self._describer, self._merger, self._most_frames = describer, merger, most_frames
        names = [f"{m.url} {m.model}" if isinstance(m, Endpoint) else m and m.ref.revision for m in (describer, merger)]
        self.key = f"caption/1 {names} {most_frames}"

    @property
    def in_flight(self) -> int:
        return PARALLEL if isinstance(self._describer, Endpoint) else super().in_flight

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        times = clip_times(media, clip)
        count = max(1, min(self._most_frames, round(times[-1] - times[0])))  # one a second, up to the limit
        count -= 1 - count % 2  # an odd number has the middle frame among them
        asked: list[Callable[[], str]] = []
        last: Glance | None = None
        for picture in media.at(times[at] for at in midpoints(len(times), count)):
            tick(picture.time)
            glance = Glance(picture, Framing(224))
            if last and glance.repeats(last):
                asked.append(asked[-1])
            else:
                asked.append(functools.cache(self._ask(picture)))
                last = glance

        def finish() -> bytes:
            texts = [without_opening(answer()) for answer in asked]
            frames, merged = list(dict.fromkeys(filter(None, texts))), None
            if self._merger and len(frames) > 1:
                merged = without_opening(
                    self._merger(MERGE_PROMPT.format(" ".join(f"{t.rstrip('.')}." for t in frames)))
                )
            return json.dumps(asdict(Captions(texts[len(texts) // 2], frames, merged))).encode()

        return finish

    def _ask(self, picture: Picture) -> Callable[[], str]:
        describer = self._describer
        if isinstance(describer, Endpoint):
            return functools.partial(describer, FRAME_PROMPT, picture.jpeg(_ENDPOINT_PIXELS, quality=90))
        future = self.submit(describer, picture.framed(describer.framing)[None])
        return lambda: describer.text(future.result())
