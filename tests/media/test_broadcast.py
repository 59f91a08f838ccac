"""Long MPEG streams: a late moment is right, and is reached without reading all that comes before it."""

import io

import numpy as np
import pytest
from footage import X264, encode, ffmpeg, number_on, numbered, photo

from kinoseek.media import clock
from kinoseek.media.audio import sound
from kinoseek.media.video import Video

SECONDS, RATE = 160, 25
BULKY = [*X264, "-preset", "ultrafast", "-bf", 2, "-muxrate", "3M"]  # padded, so that a seek reads a small part
STEADY = {
    "camera.mts": [*BULKY, "-flags", "+ildct+ilme", "-c:a", "ac3"],
    "wrapping_clock.ts": [*BULKY, "-output_ts_offset", 95400],
    "disc.mpg": ["-c:v", "mpeg2video", "-q:v", 1, "-bf", 2, "-f", "vob"],
}


class Counted(io.BytesIO):
    bytes_read = 0

    def read(self, size=-1):
        self.bytes_read += len(data := super().read(size))
        return data


@pytest.fixture(scope="module")
def streams(tmp_path_factory):
    """The picture spells the time in fifths of a second, and the sound's pitch is ten times the second."""
    folder = tmp_path_factory.mktemp("broadcast")
    frames = [numbered(np.roll(photo("grass", (160, 96)), 7 * n, 1), n) for n in range(5 * SECONDS)]
    picture = encode(folder / "picture.mp4", frames, rate=5)
    tones = f"aevalsrc=0.5*sin(2*PI*10*floor(t)*t):s=48000:d={SECONDS}"
    inputs = ["-i", picture, "-f", "lavfi", "-i", tones, "-vf", f"fps={RATE}"]
    for name, args in STEADY.items():
        ffmpeg(*inputs, *args, folder / name)
    made = {name: (folder / name).read_bytes() for name in STEADY}
    halves = [ffmpeg(*inputs, *span, *BULKY, "-f", "mpegts", "-") for span in (["-t", 70], ["-ss", 70])]
    return made | {"restarting_clock.ts": b"".join(halves)}


@pytest.fixture(autouse=True)
def unread(monkeypatch):
    monkeypatch.setattr(clock, "_steady", {})


def check_moment(content, second, length=None):
    """Returns the share of the file that was read."""
    video = Video(pictures := Counted(content))
    if length:
        video.trust_length(length)
    assert number_on(next(video.at([second + 0.5])).rgb()) == 5 * second + 2
    [heard] = np.hstack(list(sound(sounds := Counted(content), 8000, 1, second + 0.25, second + 0.75)))
    assert 2 * np.abs(np.fft.rfft(heard)).argmax() == pytest.approx(10 * second, abs=2)
    return max(pictures.bytes_read, sounds.bytes_read) / len(content)


@pytest.mark.parametrize("name", [*STEADY, "restarting_clock.ts"])
def test_late_moments_are_right_and_a_steady_stream_is_read_through_once(streams, name):
    check_moment(streams[name], 150)
    for second in np.random.default_rng(0).integers(3, SECONDS, 8).tolist():
        check_moment(streams[name], second)
    assert (check_moment(streams[name], 158) < 0.7) == (name in STEADY)


@pytest.mark.parametrize("name", [*STEADY, "restarting_clock.ts"])
def test_a_known_length_spares_even_that_unless_the_clock_restarts(streams, name):
    assert (check_moment(streams[name], 158, length=SECONDS) < 0.7) == (name in STEADY)
