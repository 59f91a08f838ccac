"""What scoring and the report need of a clip's pictures: four frames' vectors, and a still."""

from collections.abc import Callable

import numpy as np

from kinoseek.captioning.similarity import FRAMES
from kinoseek.core.types import Clip, Floats, unit
from kinoseek.media.opening import Media
from kinoseek.media.sampling import clip_times, midpoints
from kinoseek.pipeline.feeding import ModelStage
from kinoseek.pipeline.stage import Tick

STILL_FRAME = 1  # the one that stands for the clip


class StillStage:
    """Gives a clip's middle frame, as a JPEG."""

    key = "still/1"
    in_flight = 0

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        times = clip_times(media, clip)
        jpeg = next(media.at([times[len(times) // 2]])).jpeg()
        return lambda: jpeg


class ScoreStage(ModelStage):
    """Gives some frames' vectors and a still, so that another threshold needs no decoding, even for its report."""

    @property
    def key(self) -> str:
        return f"score/1 {self.encoder.key}"

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        times = clip_times(media, clip)
        chosen = [times[at] for at in midpoints(len(times), FRAMES)]
        distinct = sorted(set(chosen))
        futures = {}
        for time, picture in zip(distinct, media.at(distinct), strict=True):
            tick(time)
            futures[time] = self.submit(self.encoder, picture.framed(self.encoder.spec.framing)[None])
            if time == chosen[STILL_FRAME]:
                jpeg = picture.jpeg()

        def finish() -> bytes:
            vectors = unit(np.array([futures[time].result() for time in chosen]))
            return vectors.astype("<f2").tobytes() + jpeg

        return finish

    def unpack(self, data: bytes) -> tuple[Floats, bytes]:
        """The vectors and the still."""
        size = 2 * FRAMES * self.encoder.spec.dim
        return np.frombuffer(data[:size], "<f2").reshape(FRAMES, -1).astype(np.float32), data[size:]
