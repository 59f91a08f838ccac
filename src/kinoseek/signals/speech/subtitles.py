"""Read the subtitles inside a video."""

from collections.abc import Callable

from kinoseek.core.types import Clip
from kinoseek.media.files import open_file
from kinoseek.media.opening import Media
from kinoseek.media.subtitles import embedded_subtitles, pack_cues
from kinoseek.media.video import Video
from kinoseek.pipeline.stage import Tick
from kinoseek.signals.speech.signal import SUBTITLES_METHOD


def packed_subtitles(media: Media, clip: Clip) -> bytes | None:
    if not isinstance(media, Video) or not media.has_subtitles:
        return None
    with open_file(clip.path) as file:
        return pack_cues(embedded_subtitles(file))


class EmbeddedStage:
    key, in_flight = SUBTITLES_METHOD, 0

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        packed = packed_subtitles(media, clip) or pack_cues([])
        return lambda: packed
