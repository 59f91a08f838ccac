"""Which files a web browser can be given as they are."""

from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer

from kinoseek.core.errors import MediaError
from kinoseek.media.colour import HDR_CURVES
from kinoseek.media.files import open_file
from kinoseek.media.numbering import frames_of
from kinoseek.media.packets import open_container, picture_stream


@dataclass(frozen=True, slots=True)
class _BrowserFormat:
    """A container, and the codecs that all browsers take in it."""

    mime: str
    video_codecs: tuple[str, ...]
    sound_codecs: tuple[str, ...]


_MP4 = _BrowserFormat("video/mp4", ("h264",), ("aac", "mp3"))
_WEBM = _BrowserFormat("video/webm", ("vp8", "vp9"), ("opus", "vorbis"))
_H264_PROFILES = ("Constrained Baseline", "Baseline", "Main", "High")
_EBML_HEADER_BYTES = 64


def plays_in_browser(path: Path) -> str | None:
    """The MIME type, if any current browser plays the file on our clock. None also if it is not a video."""
    if frames_of(path):
        return None
    try:
        with open_file(path) as file:
            says_webm = b"webm" in file.read(_EBML_HEADER_BYTES)  # FFmpeg does not tell it from other Matroska
            with open_container(file) as container:
                formats = {"mov": _MP4, "matroska": _WEBM if says_webm else None}
                format = formats.get(container.format.name.split(",")[0])
                fits = format and _has_codecs(container, format) and _starts_plainly(container)
    except (MediaError, av.FFmpegError):
        return None
    return format.mime if format and fits else None


def _has_codecs(container: InputContainer, format: _BrowserFormat) -> bool:
    stream = picture_stream(container)
    codec = stream.codec_context.codec.canonical_name
    sound_codecs = [
        sound.codec_context and sound.codec_context.codec.canonical_name for sound in container.streams.audio
    ]
    return (
        codec in format.video_codecs
        and (codec != "h264" or stream.profile in _H264_PROFILES)
        and stream.index == container.streams.video[0].index  # the one that a browser shows
        and all(name in format.sound_codecs for name in sound_codecs)
    )


def _starts_plainly(container: InputContainer) -> bool:
    """Whether the first frame is an ordinary one, at time 0. Browsers differ on a late start, and on hidden frames."""
    stream = picture_stream(container)
    if container.start_time or stream.start_time:
        return False
    for packet in container.demux(stream):
        if packet.is_discard:
            return False
        for frame in stream.decode(packet):
            is_plain = frame.format.name in ("yuv420p", "yuvj420p") and frame.color_trc not in HDR_CURVES
            return is_plain and not frame.interlaced_frame
    return False
