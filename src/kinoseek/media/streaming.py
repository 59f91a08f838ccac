"""Any span of a file as fragmented MP4 on the file's own clock, which a browser can play while it is being made.

Spans that are made apart join without a gap or a click: sound is cut on one grid of AAC packets, and each span's
encoder first hears what comes before it.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import OutputContainer

from kinoseek.core.cores import usable_cores
from kinoseek.core.errors import MediaError
from kinoseek.core.patience import Check
from kinoseek.core.types import Floats, Size
from kinoseek.media.audio import sound
from kinoseek.media.cancelling import never_cancel
from kinoseek.media.colour import HDR_CURVES
from kinoseek.media.encode import SOUND_RATE, PictureWriter, TimedFrame, even_size, frame_of
from kinoseek.media.packets import picture_stream
from kinoseek.media.pictures import Picture
from kinoseek.media.video import Video

_VIDEO_CODEC = "avc1.42c028"  # as RFC 6381 names them: constrained baseline H.264, and AAC-LC
_SOUND_CODEC = "mp4a.40.2"
_PACKET_SAMPLES = 1024
_LEAD_PACKETS = 2  # an AAC packet overlaps its neighbours
_MAX_FRAME_SECONDS = 0.25  # a picture that stays longer is repeated, as a player waits for the frames after a seek
_MIN_FRAME_SECONDS = 1e-5  # about one tick of the encoder's clock
_X264_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "g": "15"}
_MUXER_OPTIONS = {
    "movflags": "empty_moov+default_base_moof+frag_discont+skip_trailer",  # `frag_discont` keeps the times as given
    "frag_duration": "200000",
    "use_editlist": "0",
    "avoid_negative_ts": "disabled",
    "flush_packets": "1",
}


def stream_type(has_picture: bool, has_sound: bool) -> str:
    """The MIME type of what `write_stream` makes."""
    if not has_picture:
        return f'audio/mp4; codecs="{_SOUND_CODEC}"'
    codecs = [_VIDEO_CODEC, _SOUND_CODEC] if has_sound else [_VIDEO_CODEC]
    return f'video/mp4; codecs="{", ".join(codecs)}"'


def write_stream(
    video: Video | None,
    sound_file: BinaryIO | None,
    start: float,
    end: float,
    write: Callable[[bytes], None],
    check: Check = never_cancel,
) -> None:
    """The whole span is filled: where the file has nothing, with the nearest picture and with silence.

    `check` is called for each frame, and may raise to stop.
    """
    with av.open(_Sink(write), "w", format="mp4", container_options=_MUXER_OPTIONS) as container:
        pictures = _PictureEncoder(container, video, start, end) if video else None
        sounds = _SoundEncoder(container, sound_file, start, end) if sound_file else None
        for reached in pictures.encode() if pictures else ():
            check()
            if sounds:
                sounds.encode_until(reached)
        if sounds:
            sounds.encode_until(math.inf)


class _Sink:
    """A file that cannot seek, so the muxer writes each byte once."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write

    def write(self, data: bytes) -> int:
        self._write(bytes(data))
        return len(data)


class _PictureEncoder:
    def __init__(self, container: OutputContainer, video: Video, start: float, end: float) -> None:
        self._start = start
        self._end = end
        self._pictures = video.every(start, end)
        first = next(self._pictures, None) or next(video.at([start]), None)
        if first is None:
            raise MediaError("no frame can be decoded in this span")
        self._first = first
        self._size = _stream_size(video, first)
        self._writer = PictureWriter(container, self._size, video.rate, _X264_OPTIONS)

    def encode(self) -> Iterator[float]:
        """Yields the time reached, after each frame. A picture lasts until the next, so there are no gaps."""
        time = self._start
        for picture, following in itertools.pairwise(itertools.chain([self._first], self._pictures, [None])):
            assert picture is not None
            until = following.time if following else self._end
            if until - time < _MIN_FRAME_SECONDS:
                continue
            frame = frame_of(picture, self._size)
            pieces = math.ceil((until - time) / _MAX_FRAME_SECONDS)
            for start, end in itertools.pairwise(np.linspace(time, until, pieces + 1).tolist()):
                self._writer.write(TimedFrame(start, end, frame))
                yield end
            time = until
        self._writer.flush()


def _stream_size(video: Video, picture: Picture) -> Size:
    """Small enough to be made faster than it plays. Turning and deinterlacing cost more, and tone mapping most."""
    longest = 1280.0 if usable_cores() > 4 else 960.0
    if picture.render_yuv is None:
        is_hdr = picture_stream(video.container).codec_context.color_trc in HDR_CURVES
        longest = (480 if is_hdr else 720) * min(1.0, math.sqrt(30 / video.rate))
    return even_size(picture.width, picture.height, min(1.0, longest / max(picture.width, picture.height)))


class _SoundEncoder:
    def __init__(self, container: OutputContainer, file: BinaryIO, start: float, end: float) -> None:
        self._container = container
        self._stream = container.add_stream("aac", SOUND_RATE, options={"aac_coder": "fast"}, layout="stereo")
        first = math.floor(start * SOUND_RATE / _PACKET_SAMPLES) * _PACKET_SAMPLES
        after = math.ceil(end * SOUND_RATE / _PACKET_SAMPLES) * _PACKET_SAMPLES
        self._kept = range(first, after)
        self._next_sample = first - _LEAD_PACKETS * _PACKET_SAMPLES
        heard = sound(file, SOUND_RATE, 2, self._next_sample / SOUND_RATE)
        silence = np.zeros((2, _PACKET_SAMPLES), np.float32)
        self._blocks: Iterator[Floats] = itertools.chain(heard, itertools.repeat(silence))
        self._is_done = False

    def encode_until(self, time: float) -> None:
        while not self._is_done and self._next_sample < time * SOUND_RATE:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(next(self._blocks)), "fltp", "stereo")
            frame.sample_rate = SOUND_RATE
            frame.time_base = Fraction(1, SOUND_RATE)
            frame.pts = self._next_sample
            self._next_sample += frame.samples
            for packet in self._stream.encode(frame):
                self._mux(packet)

    def _mux(self, packet: "av.Packet[Any]") -> None:
        assert packet.pts is not None
        if packet.pts >= self._kept.stop:
            self._is_done = True
        elif packet.pts >= self._kept.start:
            self._container.mux(packet)
