"""The extractor of the subtitles inside a file."""

import pickle
from collections.abc import Callable, Sequence

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip
from kinoseek.media.cues import pack_cues
from kinoseek.media.opening import Media
from kinoseek.media.sound import Sound
from kinoseek.media.video import Video
from kinoseek.pipeline.extractor import Extraction, Extractor, Track
from kinoseek.pipeline.stage import Part, Tick
from kinoseek.signals.speech.tracks import SUBTITLES, SUBTITLES_METHOD


class SubtitleExtractor(Extractor):
    kind = SUBTITLES
    method = SUBTITLES_METHOD
    joins = True

    def start(self, media: Media, clip: Clip, tick: Tick) -> Extraction:
        return _SubtitleExtraction(media, clip)

    def join(self, parts: Sequence[Part], data: Sequence[bytes]) -> bytes:
        """A part's data is its raw captions, as only a whole track shows whether it is speech."""
        if not all(data):
            return b""
        from kinoseek.media.subtitles import chosen_track

        return pack_cues(chosen_track(map(pickle.loads, data)))


class _SubtitleExtraction(Extraction):
    def __init__(self, media: Media, clip: Clip) -> None:
        self._media = media
        self._clip = clip

    def finish(self) -> Callable[[], Track]:
        track = Track(SUBTITLES, SUBTITLES_METHOD, self._packed_cues())
        return lambda: track

    def _packed_cues(self) -> bytes:
        if not isinstance(self._media, Video | Sound) or not self._media.has_subtitles:
            return b""
        from kinoseek.media.subtitles import embedded_captions, embedded_subtitles  # few files need its parsers

        try:
            if isinstance(self._clip, Part):
                return pickle.dumps(embedded_captions(self._media.file, self._clip.start, self._clip.end))
            return pack_cues(embedded_subtitles(self._media.file))
        except MediaError:  # a broken text track must not cost the pictures
            return b""
