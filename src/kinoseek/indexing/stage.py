"""The work that `index` does on one open file."""

from collections.abc import Sequence
from pathlib import Path

from kinoseek.core.errors import NoPictureError
from kinoseek.core.types import Clip, Kind
from kinoseek.media.opening import Media
from kinoseek.media.video import Video
from kinoseek.pipeline.extractor import Extractor, ExtractStage

OUR_EXPORT = "exported by kinoseek; name the file itself to index it"


class IndexStage(ExtractStage):
    """Runs each extractor on the kinds of media that it is for."""

    def __init__(
        self, extractors: Sequence[Extractor], kinds: Sequence[tuple[Kind, ...]], exports: frozenset[Path] | None
    ) -> None:
        """Of our own exports, only `exports` are taken; None takes all."""
        super().__init__(extractors)
        self._kinds = kinds
        self._exports = exports

    def extractors_for(self, media: Media, clip: Clip) -> Sequence[Extractor]:
        if self._exports is not None and media.is_our_export and clip.path not in self._exports:
            raise NoPictureError(OUR_EXPORT)
        kind = "video" if isinstance(media, Video) else media.info.kind  # a video's `info` costs a decoded frame
        return [extractor for extractor, kinds in zip(self.extractors, self._kinds, strict=True) if kind in kinds]
