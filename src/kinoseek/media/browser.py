"""Which files a web browser can be given as they are."""

from pathlib import Path

import av
from av.container import InputContainer

from kinoseek.core.errors import MediaError
from kinoseek.media.colour import HDR_CURVES
from kinoseek.media.files import open_file
from kinoseek.media.packets import open_container, picture_stream

# By FFmpeg's name for the container: its MIME type, and the video and sound codecs that all browsers take in it.
_PLAYABLE = {
    "mov": ("video/mp4", {"h264"}, {"aac", "mp3"}),
    "matroska": ("video/webm", {"vp8", "vp9"}, {"opus", "vorbis"}),
}
_H264_PROFILES = ("Constrained Baseline", "Baseline", "Main", "High")
_CLOCK_SECONDS = 0.05  # browsers differ on whether a late start counts as time
_EBML_HEADER_BYTES = 64


def plays_in_browser(path: Path) -> str | None:
    """The MIME type, if any current browser plays the file on our clock. None also if it cannot be read."""
    try:
        with open_file(path) as file:
            says_webm = b"webm" in file.read(_EBML_HEADER_BYTES)  # FFmpeg does not tell it from other Matroska
            with open_container(file) as container:
                mime = _mime_type(container)
    except (MediaError, OSError, av.FFmpegError):
        return None
    return None if mime == "video/webm" and not says_webm else mime


def _mime_type(container: InputContainer) -> str | None:
    if (playable := _PLAYABLE.get(container.format.name.split(",")[0])) is None:
        return None
    mime, video_codecs, sound_codecs = playable
    stream = picture_stream(container)
    codec = stream.codec_context.codec.canonical_name
    fits = (
        codec in video_codecs
        and (codec != "h264" or stream.profile in _H264_PROFILES)
        and stream.index == container.streams.video[0].index  # the one that a browser shows
        and all(
            s.codec_context and s.codec_context.codec.canonical_name in sound_codecs for s in container.streams.audio
        )
        and abs(container.start_time or 0) / av.time_base < _CLOCK_SECONDS
    )
    if not fits or (frame := next(container.decode(stream), None)) is None:
        return None
    plain = frame.format.name in ("yuv420p", "yuvj420p") and frame.color_trc not in HDR_CURVES
    return mime if plain and not frame.interlaced_frame else None
