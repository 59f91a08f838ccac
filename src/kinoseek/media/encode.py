"""Write pictures as a video file."""

import itertools
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from kinoseek.types import Pixels


def write_video(path: Path, frames: Iterable[Pixels], rate: int | Fraction) -> None:
    """H.264 in MP4, tagged as BT.709. Sides must be even."""
    frames = iter(frames)
    first = next(frames)
    with open(path, "wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "20"})
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = "yuv420p"
        codec = stream.codec_context
        codec.colorspace = codec.color_primaries = codec.color_trc = codec.color_range = 1
        for pixels in itertools.chain([first], frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
