"""Open any file as a video, a photo or a sound recording."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import av

from kinoseek.core.errors import MediaError, NoPictureError
from kinoseek.media.endings import RAW_VIDEO_SUFFIXES
from kinoseek.media.files import open_file
from kinoseek.media.numbering import frames_of
from kinoseek.media.photo import Photo, read_photo
from kinoseek.media.proxied import ProxiedVideo
from kinoseek.media.sequence import FrameSequence
from kinoseek.media.sound import Sound
from kinoseek.media.video import Video

Media = Video | Photo | Sound

_MOTION_JPEG_SUFFIXES = (".mjpeg", ".mjpg")  # these begin exactly as a photo does


@contextlib.contextmanager
def open_media(path: Path, proxy: Path | None = None, file: BinaryIO | None = None) -> Iterator[Media]:
    """Open a file, or the pattern path of a frame sequence. If the caller has opened it already, that is `file`.

    With a `proxy`, pictures come from that, unless it is unfit. If the original cannot be read, the proxy stands in for
    it altogether. Raises `MediaError` for a fault of the content, and `OSError` for one of the drive.
    """
    with contextlib.ExitStack() as opened:
        try:
            yield _open(path, opened, file) if proxy is None else _open_with_proxy(path, proxy, opened, file)
        except av.FFmpegError as error:
            raise MediaError(f"the video cannot be decoded: {error.strerror}") from error


def _open(path: Path, opened: contextlib.ExitStack, file: BinaryIO | None = None) -> Media:
    ending = path.suffix.lower()
    if path.name.startswith("._"):
        raise NoPictureError("a macOS resource fork, not the media file itself")
    frames = frames_of(path)
    if frames:
        return opened.enter_context(contextlib.closing(FrameSequence(frames)))
    file = file or opened.enter_context(open_file(path))
    if ending in RAW_VIDEO_SUFFIXES:
        raise NoPictureError("only its maker's software decodes this RAW video; put a proxy beside it")
    if not file.read(1):
        raise MediaError("the file is empty")
    photo = None if ending in _MOTION_JPEG_SUFFIXES else read_photo(file, ending)
    if photo:
        return photo
    try:
        return opened.enter_context(contextlib.closing(Video(file)))
    except NoPictureError:
        return opened.enter_context(contextlib.closing(Sound(file)))


def _open_with_proxy(path: Path, proxy: Path, opened: contextlib.ExitStack, file: BinaryIO | None) -> Media:
    try:
        original = _open(path, opened, file)
        if not isinstance(original, Video):
            return original
        original.displayed_size()  # this decodes a frame
    except MediaError as error:
        with contextlib.suppress(MediaError, FileNotFoundError):
            return _open(proxy, opened)
        raise error
    with contextlib.suppress(MediaError, OSError):
        proxy_file = opened.enter_context(open_file(proxy))
        proxied = opened.enter_context(contextlib.closing(ProxiedVideo(proxy_file, original)))
        if proxied.can_stand_in():
            return proxied
    return original
