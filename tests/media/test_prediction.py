"""A packet alone tells how much of its frame comes from earlier ones."""

import numpy as np
import pytest
from footage import RATE, X264, encode, ffmpeg, pan

from kinoseek.media.opening import open_media

CUT = 37
PLAIN = [*X264, "-s", "640x384", "-bf", "0"]


@pytest.fixture(scope="module")
def frames():
    return [frame.astype(np.uint8) for frame in pan("chelsea", CUT) + pan("coffee", 33)]


def shares_of(path, numbers, **options):
    with open_media(path) as video:
        times = video.frame_times()
        reader = video.predictions()
        return [reader.predicted_share(times[number], **options) for number in numbers]


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", []), ("a.mkv", ["-coder", "0"]), ("a.mp4", ["-slices", "4"]), ("a.ts", [])],
)
def test_only_the_frame_after_a_cut_is_unpredicted(tmp_path, frames, name, options):
    path = encode(tmp_path / name, frames, *PLAIN, *options)
    others = [number for number in range(69, 0, -1) if number not in (CUT, 50)]  # the frames' numbers wrap at 16

    assert min(shares_of(path, others)) > 0.8
    assert shares_of(path, [CUT, 0, 50]) == [pytest.approx(0, abs=0.05), None, None]
    with open_media(path) as video:
        times = video.frame_times()
        reader = video.predictions()
        assert reader.glance(times[CUT]) < 0.05
        assert np.median([reader.glance(times[number]) for number in others]) > 0.5


def test_a_b_frame_after_a_cut_takes_little_from_before(tmp_path, frames):
    path = encode(tmp_path / "a.mp4", frames, *PLAIN, "-bf", "3", "-b_strategy", "0")

    before, after = shares_of(path, [CUT - 2, CUT])

    assert before > 0.5
    assert after < 0.2


def test_wide_black_bars_are_left_out(tmp_path, frames):
    path = encode(tmp_path / "a.mp4", frames, *PLAIN, "-vf", "scale=200:384,pad=640:384:220:0")

    assert shares_of(path, [CUT])[0] > 0.2
    assert shares_of(path, [CUT], bar_share=0.35)[0] < 0.05


def test_clips_that_were_encoded_differently_and_joined_are_each_parsed_by_their_own_rules(tmp_path, frames):
    encode(tmp_path / "a.ts", frames, *PLAIN, "-coder", "0")
    encode(tmp_path / "b.ts", frames, *PLAIN, "-output_ts_offset", len(frames) / RATE)
    ffmpeg("-i", f"concat:{tmp_path / 'a.ts'}|{tmp_path / 'b.ts'}", "-c", "copy", tmp_path / "joined.mp4")

    assert min(shares_of(tmp_path / "joined.mp4", [80, 10, 130, 60])) > 0.8


def test_a_codec_that_gives_no_vectors_has_no_reader(tmp_path, frames):
    with open_media(encode(tmp_path / "a.mov", frames[:2], "-c:v", "mjpeg")) as video:
        assert video.predictions() is None
