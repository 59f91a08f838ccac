"""Video in the colour matrices that FFmpeg's scaler refuses."""

import numpy as np
import pytest
from footage import X264, encode, ffmpeg, photo, picture_error

from kinoseek.media.opening import open_media

COFFEE = photo("coffee")


def in_ycgco(levels):
    """ITU-T H.273, equations 44 to 46."""
    red, green, blue = np.moveaxis(COFFEE * 1.0 if levels == "pc" else 16 + COFFEE * (219 / 255), -1, 0)
    return green / 2 + (red + blue) / 4, 128 + green / 2 - (red + blue) / 4, 128 + (red - blue) / 2


def in_constant_luminance(levels):
    """ITU-R BT.2020, table 4."""
    signal = COFFEE / 255
    light = np.where(signal < 0.081, signal / 4.5, ((signal + 0.099) / 1.099) ** (1 / 0.45)) @ [0.2627, 0.678, 0.0593]
    luma = np.where(light < 0.018, 4.5 * light, 1.099 * light**0.45 - 0.099)
    blue, red = signal[..., 2] - luma, signal[..., 0] - luma
    chroma = blue / np.where(blue <= 0, 1.9404, 1.5816), red / np.where(red <= 0, 1.7184, 0.9936)
    return 16 + 219 * luma, *(128 + 224 * plane for plane in chroma)


@pytest.mark.parametrize(
    ("matrix", "levels", "planes_of", "max_error"),
    [("ycgco", "tv", in_ycgco, 4), ("ycgco", "pc", in_ycgco, 4), ("bt2020c", "tv", in_constant_luminance, 4)],
)
def test_its_colours_are_right(tmp_path, matrix, levels, planes_of, max_error):
    path = tmp_path / "a.mkv"
    planes = np.rint(planes_of(levels)).astype(np.uint8)
    source = ["-f", "rawvideo", "-pix_fmt", "yuv444p", "-s", "320x192", "-color_range", levels, "-i", "-"]
    tags = ["-colorspace", matrix, "-color_range", levels]
    ffmpeg(*source, *X264, "-pix_fmt", "yuv444p", *tags, path, stdin=planes.tobytes())

    with open_media(path) as video:
        picture = next(video.at([0]))
        assert picture_error(picture.rgb(), COFFEE) < max_error
        np.testing.assert_array_equal(picture.rgb(), picture.rgb())
        assert picture.render_yuv is None or picture.render_yuv(64, 64).width == 64


@pytest.mark.parametrize("code", [3, 11, 12, 13, 14, 15, 16, 200])
def test_no_tag_makes_a_video_unreadable(tmp_path, code):
    path = encode(tmp_path / "a.mp4", [COFFEE] * 2, *X264, "-bsf:v", f"h264_metadata=matrix_coefficients={code}")

    with open_media(path) as video:
        assert picture_error(next(video.at([0])).rgb(), COFFEE) < 12
