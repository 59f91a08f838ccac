"""Write pictures, and sound, as H.264 and AAC in MP4."""

import itertools
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from kinoseek.types import Floats, Pixels

SOUND_RATE = 48_000
_TICKS = 120_000  # a second; every usual frame rate, 23.976 included, divides it


def write_video(path: Path, frames: Iterable[Pixels], rate: int | Fraction) -> None:
    """At a steady rate, without sound."""
    write_timed(path, ((float(n / rate), float((n + 1) / rate), frame) for n, frame in enumerate(frames)), rate, ())


def write_timed(
    path: Path, frames: Iterable[tuple[float, float, Pixels]], rate: int | Fraction, sound: Iterable[Floats]
) -> None:
    """Each frame comes with the span that it is shown for. Sides must be even; sound is stereo."""
    frames, sound = iter(frames), iter(sound)
    first, block = next(frames), next(sound, None)
    with open(path, "wb") as file, av.open(file, "w", format="mp4") as container:
        # B-frames would make the length of a clip whose frames are unevenly spaced come out wrong.
        video = container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "18", "bf": "0"})
        video.height, video.width = first[2].shape[:2]
        video.pix_fmt, codec = "yuv420p", video.codec_context
        codec.time_base = video.time_base = Fraction(1, _TICKS)
        codec.colorspace = codec.color_primaries = codec.color_trc = codec.color_range = 1  # BT.709, limited
        audio = None if block is None else container.add_stream("aac", SOUND_RATE, layout="stereo")
        reformatter, lengths, samples, tick = VideoReformatter(), dict[int | None, int](), 0, -1

        def show(frame: av.VideoFrame | None) -> None:
            for packet in video.encode(frame):
                packet.duration = lengths.pop(packet.pts)
                container.mux(packet)

        for start, end, pixels in itertools.chain([first], frames):
            rgb = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame = reformatter.reformat(
                rgb, format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
            )
            frame.pts = tick = max(tick + 1, round(start * _TICKS))
            frame.time_base, lengths[tick] = codec.time_base, max(1, round(end * _TICKS) - tick)
            show(frame)
            while audio and block is not None and (room := round(end * SOUND_RATE) - samples) > 0:
                part = av.AudioFrame.from_ndarray(np.ascontiguousarray(block[:, :room]), "fltp", "stereo")
                part.sample_rate, part.pts = SOUND_RATE, samples
                container.mux(audio.encode(part))
                samples += part.samples
                block = block[:, room:] if block.shape[1] > room else next(sound, None)
        show(None)
        if audio:
            container.mux(audio.encode())
