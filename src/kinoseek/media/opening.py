"""Open any file as a video or a photo."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import av

from kinoseek.core.errors import MediaError, MissingExtraError, NoPictureError
from kinoseek.media.endings import HEIF_SUFFIXES, RAW_PHOTO_SUFFIXES, RAW_VIDEO_SUFFIXES
from kinoseek.media.files import open_file
from kinoseek.media.photo import Photo, is_photo, reads_heif
from kinoseek.media.video import Video

Media = Video | Photo


@contextlib.contextmanager
def open_media(path: Path) -> Iterator[Media]:
    """Raises `MediaError` for a fault of the content, `OSError` for one of the drive."""
    suffix = path.suffix.lower()
    if path.name.startswith("._"):
        raise NoPictureError("a macOS resource fork, not the media file itself")
    if suffix in RAW_PHOTO_SUFFIXES | RAW_VIDEO_SUFFIXES:
        raise NoPictureError("camera RAW is not supported; export a JPEG or a proxy")
    with open_file(path) as file:
        if not file.read(1):
            raise MediaError("the file is empty")
        if is_photo(file):
            yield Photo(file)
        elif suffix in HEIF_SUFFIXES:  # FFmpeg would return one tile of it
            missing = str(MissingExtraError("HEIC", "heic")).rstrip(".")
            raise MediaError("not a readable HEIC photo" if reads_heif() else missing)
        else:
            with contextlib.closing(Video(file)) as video:
                try:
                    yield video
                except av.FFmpegError as error:
                    raise MediaError(f"the video cannot be decoded: {error.strerror}") from error
