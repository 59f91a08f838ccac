import io
import subprocess
import sys

import numpy as np
import pytest
from footage import RATE, encode, ffmpeg, pan, photo, save_photo

from kinoseek.core.types import Clip
from kinoseek.media.decode import Decoder
from kinoseek.media.opening import open_media
from kinoseek.media.video import Video
from kinoseek.pipeline.extractor import ExtractStage, tracks_in
from kinoseek.signals.cuts.extractor import CutsExtractor
from kinoseek.signals.cuts.track import read_cuts

X264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p"
FIXED = f"{X264} -sc_threshold 0"
LARGE = "-s 720x432"  # smaller videos are decoded throughout
# The third and the fourth shot lie between two looks, and the last cut comes after the last look.
SHOTS = [("chelsea", 37), ("rocket", 76), ("coffee", 9), ("astronaut", 14), ("chelsea", 71), ("coffee", 12)]
CUTS = np.cumsum([count for _, count in SHOTS])[:-1]


def write(path, frames, options=X264, rate=RATE):
    return encode(path, [frame.clip(0, 255).astype(np.uint8) for frame in frames], *options.split(), rate=rate)


def edit():
    return [frame for name, count in SHOTS for frame in pan(name, count)]


def cuts_in(media, path, gap=2.47):
    [track] = tracks_in(ExtractStage([CutsExtractor(gap)])(media, Clip(path), lambda _: None)())
    return read_cuts(track.data)


def cuts_of(path, gap=2.47):
    with open_media(path) as media:
        return cuts_in(media, path, gap)


@pytest.fixture
def decoded(monkeypatch):
    """Grows by one for each packet that is given to a codec."""
    packets = []
    feed = Decoder._feed
    monkeypatch.setattr(Decoder, "_feed", lambda self, slot, *rest: (packets.append(slot), feed(self, slot, *rest))[1])
    return packets


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", X264),
        ("a.mp4", f"{FIXED} -g 25 -bf 0 {LARGE}"),
        ("a.mp4", f"{FIXED} -g 50 -bf 3 -b_strategy 0 {LARGE}"),
        ("a.mp4", f"{FIXED} -g 250"),
        ("a.mp4", "-c:v libx265 -preset ultrafast -pix_fmt yuv420p -x265-params log-level=none:keyint=50"),
        ("a.webm", "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 400k -pix_fmt yuv420p"),
        ("a.ts", "-c:v mpeg2video -q:v 4 -bf 2 -g 12"),
        ("a.avi", f"{FIXED} -g 50 -b_strategy 0"),
        ("a.mov", f"-c:v mjpeg -q:v 5 {LARGE}"),
        ("a.mov", "-c:v prores -profile:v 0 -pix_fmt yuv422p10"),
        ("a.mkv", "-c:v rawvideo -pix_fmt yuv420p"),  # all its packets have one size
    ],
)
def test_hard_cuts_are_found_to_the_frame_whatever_the_encoder(tmp_path, name, options):
    path = write(tmp_path / name, edit(), options)
    with open_media(path) as video:
        expected = video.frame_times()[0] + CUTS / RATE

    np.testing.assert_allclose(cuts_of(path), np.column_stack([expected, expected]), atol=0.002)


def test_a_variable_rate_gives_each_cut_the_time_of_its_frame(tmp_path):
    uneven = f"{FIXED} -g 50 -vf settb=1/600,setpts=20*N+60*floor(N/10) -fps_mode vfr -enc_time_base 1/600"

    found = cuts_of(write(tmp_path / "a.mp4", edit(), uneven))

    np.testing.assert_allclose(found[:, 1], (20 * CUTS + 60 * (CUTS // 10)) / 600, atol=0.002)


def test_a_cut_that_falls_on_a_regular_keyframe_is_found(tmp_path):
    path = write(tmp_path / "a.mp4", pan("chelsea", 100) + pan("rocket", 120), f"{FIXED} -g 50 {LARGE}")

    assert cuts_of(path).tolist() == [[4, 4]]


def test_cuts_between_still_pictures_that_all_fall_on_regular_keyframes_are_found(tmp_path):
    frames = pan("rocket", 150, 0) + pan("chelsea", 200, 0) + pan("coffee", 50, 0)

    assert cuts_of(write(tmp_path / "a.mp4", frames, f"{FIXED} -g 50 -s 1280x720")).tolist() == [[6, 6], [14, 14]]


def test_a_shot_between_two_looks_at_the_same_scene_is_found(tmp_path):
    frames = pan("chelsea", 61, 0) + pan("rocket", 20) + pan("chelsea", 90, 0)

    found = cuts_of(write(tmp_path / "a.mp4", frames, f"{FIXED} -g 50 {LARGE}"))

    np.testing.assert_allclose(found[:, 1] * RATE, [61, 81])


def test_a_dissolve_is_given_from_its_start_to_its_end(tmp_path):
    old, new = pan("chelsea", 100), pan("rocket", 100)
    mixed = [(1 - share) * old[75 + n] + share * new[n] for n, share in enumerate(np.arange(1, 26) / 26)]

    found = cuts_of(write(tmp_path / "a.mp4", old[:75] + mixed + new[25:], f"{FIXED} -g 50"))

    np.testing.assert_allclose(found, [[3, 4]], atol=0.25)


def test_a_clip_of_three_frames_a_second_is_not_decoded_again(tmp_path, decoded):
    frames = pan("chelsea", 9, 8) + pan("rocket", 4, 8) + pan("coffee", 12, 8)

    found = cuts_of(write(tmp_path / "a.mp4", frames, rate=3))

    np.testing.assert_allclose(found[:, 1], [3, 13 / 3], atol=0.002)
    assert sum(slot is not None for slot in decoded) == len(frames)


@pytest.mark.parametrize("interval", [25, 50])
def test_a_shaky_pan_has_no_cuts_and_is_read_once_with_nothing_more_decoded(tmp_path, decoded, interval):
    shake = np.cumsum(np.random.default_rng(0).integers(-1, 2, 300))
    frames = [np.roll(frame, lift, 0) for frame, lift in zip(pan("coffee", 300, 3), shake, strict=True)]
    path = write(tmp_path / "a.mp4", frames, f"{FIXED} -g {interval} -bf 0 -preset ultrafast -s 1280x720")

    def work(task):
        decoded.clear()
        file = CountingFile(path.read_bytes())
        return task(Video(file)), len(decoded), file.bytes_read

    _, *for_looks = work(lambda video: list(video.looks(2.47)))
    found, *for_cuts = work(lambda video: cuts_in(video, path))

    assert found.shape == (0, 2)
    assert for_cuts == for_looks


@pytest.mark.parametrize("options", ["", "-bf 3 -b_strategy 0", "-vf scale=400:720,pad=1280:720:440:0"])
def test_cuts_in_large_h264_are_found_with_little_decoded(tmp_path, decoded, options):
    path = write(tmp_path / "a.mp4", edit(), f"{FIXED} -preset superfast -g 50 -b:v 4M -s 1280x720 {options}")

    found = cuts_of(path)

    np.testing.assert_allclose(found[:, 1] * RATE, CUTS)
    assert len(decoded) < CUTS[-1] / 4


class CountingFile(io.BytesIO):
    bytes_read = 0

    def read(self, size=-1):
        data = super().read(size)
        self.bytes_read += len(data)
        return data


def test_cuts_are_found_once_across_the_chunks_of_a_long_video(tmp_path):
    frames = [photo(("chelsea", "rocket", "coffee")[n % 3])[::4, ::4] for n in range(40) for _ in range(50)]

    found = cuts_of(write(tmp_path / "a.mp4", frames, rate=5))

    np.testing.assert_allclose(found[:, 1], np.arange(10, 400, 10))


def test_cuts_are_found_in_a_stream_whose_clock_restarts(tmp_path):
    part = write(tmp_path / "part.ts", pan("chelsea", 37) + pan("rocket", 63), f"{FIXED} -g 50 -b_strategy 0")
    (tmp_path / "a.ts").write_bytes(part.read_bytes() * 2)

    np.testing.assert_allclose(cuts_of(tmp_path / "a.ts")[:, 1] * RATE, [37, 100, 137], atol=0.01)


def test_a_file_that_is_cut_short_keeps_the_cuts_before_the_break(tmp_path):
    path = write(tmp_path / "a.mkv", edit(), "-c:v mjpeg -q:v 5")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])

    np.testing.assert_allclose(cuts_of(path)[:, 1] * RATE, CUTS[:1])


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_video_of_a_few_like_frames_has_no_cuts(tmp_path, count):
    assert cuts_of(write(tmp_path / "a.mp4", pan("rocket", count))).shape == (0, 2)


def test_a_photo_and_a_recording_have_no_cuts(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "sine=d=1", tmp_path / "a.wav")

    assert cuts_of(tmp_path / "a.wav").shape == (0, 2)
    assert cuts_of(save_photo(tmp_path / "a.jpg", "rocket")).shape == (0, 2)


def test_reading_a_track_needs_no_decoder():
    code = "import sys, kinoseek.signals.cuts.track; sys.exit('av' in sys.modules or 'PIL' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_indexed_video_gains_its_cuts_without_being_embedded_again(tmp_path, opened):
    path = write(tmp_path / "a.mp4", edit())
    opened.index(path)
    [asset] = opened.catalogue.assets.all()
    with opened.catalogue.transaction():
        opened.catalogue.tracks.remove(asset.id, "cuts")

    report = opened.index(path)

    assert report.embedded == 0
    np.testing.assert_allclose(read_cuts(opened.catalogue.tracks.get(asset.id, "cuts").data)[:, 1], CUTS / RATE)


def test_a_smooth_pan_is_not_decoded_for_its_tiny_packets(tmp_path, decoded):
    path = write(tmp_path / "a.mp4", pan("coffee", 200, 1), f"{FIXED} -g 50 -s 1280x720")

    assert cuts_of(path).shape == (0, 2)
    assert len(decoded) < 25


def test_a_cut_on_a_regular_keyframe_of_a_noisy_take_is_found(tmp_path):
    frames = pan("chelsea", 100) + pan("rocket", 100)
    path = write(tmp_path / "a.mp4", frames, f"{FIXED} -g 25 -vf scale=1280:720,noise=alls=6:allf=t -b:v 5M")

    assert cuts_of(path).tolist() == [[4, 4]]
