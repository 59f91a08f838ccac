"""Run a bridge's frozen video encoder once on each clip."""

from collections.abc import Callable

import numpy as np

from kinoseek.core.types import Clip
from kinoseek.media.opening import Media
from kinoseek.media.sampling import clip_times
from kinoseek.models.conversation import PICTURE_SIDE
from kinoseek.models.videochat.patches import PatchEncoder
from kinoseek.pipeline.stage import Tick


class PatchStage:
    """Gives a clip's patches as float16."""

    in_flight = 2

    def __init__(self, encoder: PatchEncoder) -> None:
        self._encoder = encoder
        self.key = f"patches/1 {encoder.ref.revision} {encoder.frames} {encoder.grid}"

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        """The frames are those that `ask` would show: on screen at the middles of equal parts, each only once."""
        times = np.array(clip_times(media, clip))
        middles = (2 * np.arange(self._encoder.frames) + 1) * len(times) // (2 * self._encoder.frames)
        pictures = []
        for picture in media.at(times[np.unique(middles)].tolist()):
            tick(picture.time)
            pictures.append(picture.rgb(PICTURE_SIDE))
        return self._encoder(pictures).tobytes
