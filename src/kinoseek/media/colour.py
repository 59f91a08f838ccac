"""Turn a decoded video frame into the upright sRGB picture that a player would show."""

from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from av.video.reformatter import Interpolation as Scaling
from numpy.typing import NDArray

from kinoseek.core.types import Pixels
from kinoseek.media.pictures import Interpolation

_UNSPECIFIED, _PQ, _HLG = 2, 16, 18  # code points of ITU-T H.273
HDR_CURVES = (_PQ, _HLG)
_HD_LINES = 720
_WHITE_NITS = 203  # ITU-R BT.2408
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_KNEE = 0.8  # light above this share of white is compressed, not clipped


class Display:
    """The shape and orientation of a video stream, taken from its first decoded frame."""

    def __init__(self, frame: av.VideoFrame, pixel_aspect: float) -> None:
        self._turns = round(frame.rotation / 90) % 4
        self._mirrored = False
        if (side_data := frame.side_data.get("DISPLAYMATRIX")) is not None:
            matrix = np.frombuffer(bytes(side_data), np.int32).astype(float)
            self._mirrored = bool(matrix[0] * matrix[4] < matrix[1] * matrix[3])
        size = max(1, round(frame.width * pixel_aspect)), frame.height
        self.width, self.height = size[::-1] if self._turns % 2 else size
        self._reformatter = VideoReformatter()

    def render(self, frame: av.VideoFrame, width: int, height: int, interpolation: Interpolation) -> Pixels:
        if self._turns % 2:
            width, height = height, width
        fields = 2 if frame.interlaced_frame else 1  # one field alone has no combing
        hdr = frame.color_trc in HDR_CURVES
        rgb = self._reformatter.reformat(
            frame,
            width,
            height * fields,
            "rgb48le" if hdr else "rgb24",
            src_colorspace=_assumed_matrix(frame),
            interpolation=Scaling[interpolation.upper()] | Scaling.FULL_CHR_H_INT,
            threads=1,
        ).to_ndarray()[::fields]
        rgb = _tone_map(rgb, frame.color_trc) if hdr else rgb
        return np.ascontiguousarray(np.rot90(rgb[::-1] if self._mirrored else rgb, self._turns), np.uint8)

    def is_plain(self, frame: av.VideoFrame) -> bool:
        """Whether a frame is YUV that needs no turning, tone mapping or deinterlacing."""
        altered = self._turns or self._mirrored or frame.interlaced_frame or frame.color_trc in HDR_CURVES
        return not altered and frame.format.name.startswith("yuv")

    def render_yuv(self, frame: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
        """A plain frame as an encoder takes it. One that is so already is not even copied."""
        if matrix := _assumed_matrix(frame):
            frame.colorspace = matrix
        return as_bt709(self._reformatter, frame, width, height)


def as_bt709(reformatter: VideoReformatter, frame: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
    """8-bit 4:2:0 in limited range."""
    return reformatter.reformat(
        frame,
        width,
        height,
        "yuv420p",
        dst_colorspace=Colorspace.ITU709,
        dst_color_range=ColorRange.MPEG,
        interpolation=Scaling.BICUBIC,
    )


def _assumed_matrix(frame: av.VideoFrame) -> Colorspace | None:
    """Players take untagged HD for BT.709; FFmpeg would take it for BT.601."""
    return Colorspace.ITU709 if frame.colorspace == _UNSPECIFIED and frame.height >= _HD_LINES else None


def _tone_map(rgb48: NDArray[Any], curve: int) -> Pixels:
    """BT.2100 to BT.709. FFmpeg's own conversion takes two seconds to set up for each file."""
    signal = rgb48.astype(np.float32) / 65535
    if curve == _PQ:
        power = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (16384 / 2610)
    else:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, upper)
        nits = 1000 * scene * (scene * _BT2020_LUMA).sum(-1, keepdims=True) ** 0.2
    light = np.maximum(np.einsum("hwc,dc->hwd", nits / _WHITE_NITS, _BT2020_TO_709), 0)
    excess = np.maximum(light - _KNEE, 0)
    light = light - excess + (1 - _KNEE) * np.tanh(excess / (1 - _KNEE))
    return np.rint(255 * light ** (1 / 2.4)).astype(np.uint8)
