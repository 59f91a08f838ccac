"""Where a file stores no times of display, a frame's time does not depend on where decoding began."""

import numpy as np
import pytest
from footage import X264, encode, ffmpeg, film, number_on

from kinoseek.media.opening import open_media

COUNT = 80
OPEN_X264 = [*X264, "-g", "15", "-b_strategy", "0", "-x264-params", "open-gop=1"]
X265 = ["-c:v", "libx265", "-preset", "ultrafast", "-pix_fmt", "yuv420p", "-x265-params", "log-level=none:keyint=15"]
ENCODED = {
    "mpeg4.avi": ["-c:v", "mpeg4", "-q:v", "2", "-bf", "2"],
    "packed.avi": ["-c:v", "libxvid", "-q:v", "2", "-bf", "2", "-g", "15"],
    "mpeg2.avi": ["-c:v", "mpeg2video", "-q:v", "2", "-bf", "2"],
    "h264.avi": OPEN_X264,
    "bare.m2v": ["-c:v", "mpeg2video", "-q:v", "2", "-bf", "2"],
    "bare.hevc": X265,
}


@pytest.mark.parametrize("name", ENCODED)
def test_each_time_gives_the_frame_that_ffmpeg_decodes_from_the_top(tmp_path, name):
    frames = film()[:COUNT]
    path = encode(tmp_path / name, frames, *ENCODED[name])
    raw = ffmpeg("-i", path, "-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    expected = [number_on(frame) for frame in np.frombuffer(raw, np.uint8).reshape(-1, *frames[0].shape)]

    with open_media(path) as video:
        times = video.frame_times()[: len(expected)]
        sought = [next(video.at([time])) for time in times]
        keyframes = list(video.near(times[::7]))

    assert [number_on(picture.rgb()) for picture in sought] == expected
    assert [picture.time for picture in sought] == times
    for picture in keyframes:
        assert number_on(picture.rgb()) == expected[times.index(picture.time)]
