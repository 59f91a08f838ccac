"""Frame times and streams for the player, against the ffmpeg and ffprobe programs."""

import subprocess

import numpy as np
import pytest
from footage import X264, encode, ffmpeg, film, number_on

from kinoseek.media.frames import frame_edges
from kinoseek.media.opening import open_media
from kinoseek.media.streaming import write_stream

TONE = ["-f", "lavfi", "-i", "sine=440:r=48000:d=8"]
UNEVEN = ["-vf", "setpts='round((N+floor(N/3)+40*gt(N,100))/25/TB)'", "-fps_mode", "passthrough"]
KINDS = {
    "prores.mov": [*TONE, "-c:v", "prores", "-c:a", "pcm_s16le"],
    "open-gop.mp4": [*X264, "-x264-params", "open-gop=1"],
    "uneven.mp4": [*UNEVEN, *X264],
    "uneven.mkv": [*UNEVEN, *X264],
    "camcorder.mts": [*TONE, *X264, "-c:a", "ac3", "-f", "mpegts"],
}


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    for name, options in KINDS.items():
        encode(folder / name, film(), *options)
    ffmpeg("-ss", 0.5, "-i", folder / "open-gop.mp4", "-c", "copy", folder / "trimmed.mp4")
    return folder


def probe(path, entries):
    command = ["ffprobe", "-v", "error", "-select_streams", "v", "-show_entries", entries, "-of", "default=nw=1:nk=1"]
    return np.array(subprocess.check_output([*command, path], text=True).split(), float)


def times_of(path):
    return probe(path, "frame=pts_time") - probe(path, "format=start_time")


def stream(path, start, end, with_sound=False):
    parts = []
    with open_media(path) as video, path.open("rb") as file:
        write_stream(video, file if with_sound else None, start, end, parts.append)
    return parts


@pytest.mark.parametrize("name", [*KINDS, "trimmed.mp4"])
def test_frame_times_and_numbers_are_those_of_ffprobe(films, name):
    times = times_of(films / name)
    for start in (0, 1.9, 4.01, 5.5, times[-1] - 0.3, 99):
        with (films / name).open("rb") as file:
            run = frame_edges(file, start, start + 1, times[-1] + 0.04)

        first = max(0, np.searchsorted(times, start + 1e-4) - 1)
        expected = times[first : np.searchsorted(times, start + 1 - 1e-4)]
        assert run.first_number == first
        np.testing.assert_allclose(run.edges[:-1], expected, atol=2e-6)


@pytest.mark.parametrize("name", ["prores.mov", "uneven.mkv", "camcorder.mts"])
def test_a_stream_shows_each_frame_at_its_own_time(films, name, tmp_path):
    parts = stream(films / name, 4.5, 7.5)
    (made := tmp_path / "made.mp4").write_bytes(b"".join(parts))

    pixels = ffmpeg("-i", made, "-fps_mode", "passthrough", "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    shown = [number_on(frame) for frame in np.frombuffer(pixels, np.uint8).reshape(-1, 192, 320, 3)]
    times = probe(made, "frame=pts_time")
    source_times = times_of(films / name)
    assert shown == (np.searchsorted(source_times, times + 1e-4) - 1).tolist()
    assert set(shown) == set(range(shown[0], np.searchsorted(source_times, 7.5)))
    assert (times[0], len(parts) > 10) == (4.5, True)


def test_the_sound_of_spans_made_apart_joins_without_a_click(films, tmp_path):
    first, second = (b"".join(stream(films / "prores.mov", *span, True)) for span in [(0, 3.2), (3.2, 6)])
    (made := tmp_path / "made.mp4").write_bytes(first + second[second.index(b"moof") - 4 :])

    heard, source = (
        np.frombuffer(ffmpeg("-i", path, "-ac", 1, "-f", "s16le", "-"), np.int16) / 32768
        for path in (made, films / "prores.mov")
    )
    around_the_join = slice(2 * 48_000, 5 * 48_000)
    level = np.std(heard[around_the_join]) / np.std(source[around_the_join])
    assert np.abs(heard[around_the_join] / level - source[around_the_join]).max() < 0.02  # the tone peaks at 0.125
