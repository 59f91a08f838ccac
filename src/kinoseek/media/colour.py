"""Turn a decoded video frame into the upright sRGB picture that a player would show."""

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from av.video.reformatter import Interpolation as Scaling
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Pixels
from kinoseek.media.pictures import Interpolation

# Code points of ITU-T H.273: transfer curves, then matrices.
_PQ = 16
_HLG = 18
_UNSPECIFIED = 2
_YCGCO = 8
_SCALER_MATRICES = (0, 1, 4, 5, 6, 7, 9)  # FFmpeg's scaler refuses any other
_BT2020_CONSTANT_LUMINANCE = 10
_ICTCP = 14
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
        side_data = frame.side_data.get("DISPLAYMATRIX")
        if side_data is not None:
            matrix = np.frombuffer(bytes(side_data), np.int32).astype(float)
            self._mirrored = bool(matrix[0] * matrix[4] < matrix[1] * matrix[3])
        size = max(1, round(frame.width * pixel_aspect)), frame.height
        self.width, self.height = size[::-1] if self._turns % 2 else size
        self._reformatter = VideoReformatter()

    def render(self, frame: av.VideoFrame, width: int, height: int, interpolation: Interpolation) -> Pixels:
        if self._turns % 2:
            width, height = height, width
        fields = 2 if frame.interlaced_frame else 1  # one field alone has no combing
        is_hdr = frame.color_trc in HDR_CURVES
        scaling = Scaling[interpolation.upper()] | Scaling.FULL_CHR_H_INT
        rgb: NDArray[np.number]
        if frame.colorspace in _OWN_MATRICES and not frame.format.is_rgb:
            levels = _OWN_MATRICES[frame.colorspace](self._planes(frame, width, height * fields, scaling))
            dtype = np.uint16 if is_hdr else np.uint8
            rgb = np.rint(levels.clip(0, 1) * np.iinfo(dtype).max).astype(dtype)
        else:
            rgb = self._reformatter.reformat(
                frame,
                width,
                height * fields,
                "rgb48le" if is_hdr else "rgb24",
                src_colorspace=_assumed_matrix(frame),
                interpolation=scaling,
                threads=1,
            ).to_ndarray()
        rgb = rgb[::fields]
        if is_hdr:
            rgb = _tone_map(rgb, frame.color_trc)
        return np.ascontiguousarray(np.rot90(rgb[::-1] if self._mirrored else rgb, self._turns), np.uint8)

    def is_plain(self, frame: av.VideoFrame) -> bool:
        """Whether a frame is YUV that needs no turning, tone mapping or deinterlacing."""
        altered = self._turns or self._mirrored or frame.interlaced_frame or frame.color_trc in HDR_CURVES
        return not altered and frame.colorspace not in _OWN_MATRICES and frame.format.name.startswith("yuv")

    def render_yuv(self, frame: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
        """A plain frame as an encoder takes it. One that is so already is not even copied."""
        matrix = _assumed_matrix(frame)
        if matrix:
            frame.colorspace = matrix
        return as_bt709(self._reformatter, frame, width, height)

    def _planes(self, frame: av.VideoFrame, width: int, height: int, scaling: int) -> Floats:
        """(3, height, width): luma from 0 to 1, and two of chroma around 0. The scaler is told to convert nothing."""
        planes = self._reformatter.reformat(
            frame, width, height, "yuv444p", Colorspace.ITU709, Colorspace.ITU709, interpolation=scaling, threads=1
        ).to_ndarray()
        is_full_range = frame.color_range == ColorRange.JPEG
        zeros = (0, 128, 128) if is_full_range else (16, 128, 128)
        spans = (255, 255, 255) if is_full_range else (219, 224, 224)
        return np.stack(
            [(plane - np.float32(zero)) / span for plane, zero, span in zip(planes, zeros, spans, strict=True)]
        )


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
    """The matrix to use in place of the frame's own, if that is missing or one that the scaler refuses."""
    if frame.colorspace in _SCALER_MATRICES:
        return None
    if frame.colorspace == _ICTCP:  # the nearest that it knows
        return Colorspace.BT2020
    if frame.height >= _HD_LINES:  # as players do; FFmpeg would take untagged HD for BT.601
        return Colorspace.ITU709
    return None if frame.colorspace == _UNSPECIFIED else Colorspace.ITU601


def _from_ycgco(planes: Floats) -> Floats:
    luma, green, orange = planes
    return np.stack([luma - green + orange, luma + green, luma - green - orange], axis=-1)


def _from_constant_luminance(planes: Floats) -> Floats:
    """ITU-R BT.2020, table 4: green is what remains of the luminance in linear light."""
    luma, blue_difference, red_difference = planes
    blue = luma + blue_difference * np.where(blue_difference <= 0, 1.9404, 1.5816)
    red = luma + red_difference * np.where(red_difference <= 0, 1.7184, 0.9936)
    signals = np.stack([luma, red, blue]).clip(0, 1)
    luminance, red_light, blue_light = np.where(
        signals < 0.081, signals / 4.5, ((signals + 0.099) / 1.099) ** (1 / 0.45)
    )
    red_share, green_share, blue_share = _BT2020_LUMA
    green_light = np.maximum(luminance - red_share * red_light - blue_share * blue_light, 0) / green_share
    green = np.where(green_light < 0.018, 4.5 * green_light, 1.099 * green_light**0.45 - 0.099)
    return np.stack([red, green, blue], axis=-1)


_OWN_MATRICES = {_YCGCO: _from_ycgco, _BT2020_CONSTANT_LUMINANCE: _from_constant_luminance}


def _tone_map(rgb48: NDArray[np.number], curve: int) -> Pixels:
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
