"""The cache that `curate`, `eval` and `train` keep in a library's folder."""

from pathlib import Path

from kinoseek.core.folders import library_folder
from kinoseek.core.types import PathLike
from kinoseek.indexing.opening import open_catalogue
from kinoseek.indexing.recording import KnownContent
from kinoseek.library.catalogue import FILE_NAME
from kinoseek.media.identity import Stamp
from kinoseek.pipeline.cache import Cache
from kinoseek.pipeline.stage import Result


class LibraryCache(Cache):
    """A cache that also reads the library's own record, so that what `index` has made is not made again."""

    def __init__(self, library: PathLike | None) -> None:
        folder = library_folder(library)
        self._catalogue = open_catalogue(folder) if (folder / FILE_NAME).exists() else None
        super().__init__(folder)

    def close(self) -> None:
        super().close()
        if self._catalogue:
            self._catalogue.close()

    def known_fingerprint(self, path: Path, stamp: Stamp) -> str | None:
        known = super().known_fingerprint(path, stamp)
        if known or self._catalogue is None:
            return known
        return KnownContent(self._catalogue, reuses=False).known_fingerprint(path, stamp)

    def result(self, fingerprint: str, key: str) -> Result | None:
        """A stage whose key is the method of a track has that track's data for its result."""
        cached = super().result(fingerprint, key)
        if cached or self._catalogue is None:
            return cached
        asset = self._catalogue.assets.with_fingerprint(fingerprint)
        data = self._catalogue.tracks.made_by(asset.id, key) if asset else None
        return Result(asset.info, data) if asset and data else None
