"""Ordinary but awkward videos give the picture, size and times that a player shows."""

import struct

import numpy as np
import pytest
from footage import COUNT, RATE, SIZE, X264, encode, ffmpeg, film, number_on, photo, picture_error, shot_of
from hypothesis import given, settings
from hypothesis import strategies as st

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Framing
from kinoseek.media.opening import open_media
from kinoseek.signals.picture.quality import PACES
from kinoseek.signals.picture.selection import Look, Selector

X265 = ["-c:v", "libx265", "-preset", "ultrafast", "-crf", "18", "-x265-params", "log-level=none:keyint=30"]
VP9 = ["-c:v", "libvpx-vp9", "-deadline", "realtime", "-cpu-used", "8", "-b:v", "1M", "-pix_fmt", "yuv420p"]
BT709 = ["-colorspace", "bt709", "-color_primaries", "bt709", "-color_trc", "bt709"]


def hdr(curve):
    to_2020 = f"zscale=tin=bt709:pin=bt709:t={curve}:p=bt2020:m=bt2020nc:r=tv:npl=203"
    tags = ["-colorspace", "bt2020nc", "-color_primaries", "bt2020", "-color_trc", curve]
    return ["-vf", f"format=gbrp,{to_2020},format=yuv420p10le", *X265, *tags]


ENCODED = {
    "plain.mp4": [*X264, "-movflags", "+faststart"],
    "one_keyframe.mkv": [*X264, "-g", "999"],
    "open_gop.mp4": [*X265, "-pix_fmt", "yuv420p"],
    "open_gop.mkv": [*X264, "-x264-params", "open-gop=1"],
    "prores.mov": ["-c:v", "prores", "-profile:v", "1", "-pix_fmt", "yuv422p10le"],
    "full_range.mp4": ["-vf", "scale=out_range=pc", *X264, "-color_range", "pc"],
    "bt709.mp4": ["-vf", "scale=out_color_matrix=bt709", *X264, *BT709],
    "untagged_hd.mp4": ["-vf", "scale=1200:720:out_color_matrix=bt709", *X264, "-preset", "ultrafast"],
    "pq.mp4": hdr("smpte2084"),
    "hlg.mov": hdr("arib-std-b67"),
    "anamorphic.mpg": ["-vf", "setsar=1,scale=240:192", "-c:v", "mpeg2video", "-q:v", "2", "-aspect", "16:9"],
    "interlaced.mts": [*X264, "-flags", "+ildct+ilme", "-top", "1"],
    "late_clock.ts": [*X264, "-output_ts_offset", "7200"],
    "wrapping_clock.ts": [*X264, "-output_ts_offset", "95439"],
    "no_duration.webm": [*VP9, "-live", "1"],
    "odd_size.webm": ["-vf", "scale=319:191,setsar=1", *VP9],
    "b_frames.avi": X264,
    "xvid.avi": ["-c:v", "libxvid", "-q:v", "2", "-bf", "2", "-g", "50"],
    "windows.wmv": ["-c:v", "wmv2", "-q:v", "2"],
    "flash.flv": X264,
    "animated.gif": ["-vf", "split[a][b];[a]palettegen[p];[b][p]paletteuse=none"],
    "tape.rmvb": ["-c:v", "rv20", "-q:v", "2", "-f", "rm"],
    "recorder.h264": X264,
    "recorder.hevc": [*X265, "-pix_fmt", "yuv420p"],
    "disc.m2v": ["-c:v", "mpeg2video", "-q:v", "2", "-bf", "2"],
    "webcam.mjpeg": ["-q:v", "2", "-pix_fmt", "yuvj420p"],
    "latin1_title.mkv": [*X264, "-metadata", "title=na\udcefve"],
}
TURNED = {  # how the pixels are stored, and the track matrix that undoes it
    "quarter.mp4": ("transpose=cclock", (0, 1, -1, 0)),
    "half.mp4": ("hflip,vflip", (-1, 0, 0, -1)),
    "three_quarters.mp4": ("transpose=clock", (0, -1, 1, 0)),
    "mirrored.mp4": ("hflip", (-1, 0, 0, 1)),
    "mirrored_quarter.mp4": ("transpose=cclock_flip", (0, 1, 1, 0)),
}
SIZES = {"untagged_hd.mp4": (1200, 720), "odd_size.webm": (319, 191), "anamorphic.mpg": (341, 192)}
NAMES = [*ENCODED, *TURNED, "restarting_clock.ts", "changing_size.ts", "with_cover.mp4", "a:b %d -é.MP4"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("awkward"), film()
    for name, args in ENCODED.items():
        encode(folder / name, frames, *args)
    for name, (stored, (a, b, c, d)) in TURNED.items():
        content = bytearray(encode(folder / name, frames, "-vf", stored, *X264).read_bytes())
        struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, *(n << 16 for n in (a, b, 0, c, d)))
        (folder / name).write_bytes(content)
    head = encode(folder / "head.ts", frames[:100], *X264).read_bytes()
    tails = {"restarting_clock.ts": [], "changing_size.ts": ["-s", "240x144", "-output_ts_offset", "4.08"]}
    for name, args in tails.items():
        (folder / name).write_bytes(head + encode(folder / name, frames[100:], *X264, *args).read_bytes())
    cover = ["-f", "lavfi", "-i", "color=red:s=640x640:d=0.04", "-c:v:1", "png", "-disposition:v:1", "attached_pic"]
    ffmpeg("-i", folder / "plain.mp4", *cover, "-map", "0", "-map", "1", "-c:v:0", "copy", folder / "with_cover.mp4")
    (folder / NAMES[-1]).write_bytes((folder / "plain.mp4").read_bytes())
    return folder


def slack(name):
    """Frames. AVI and bare streams store no presentation times."""
    return 3 if name.endswith((".avi", ".hevc", ".m2v")) else 0


@pytest.mark.parametrize("name", NAMES)
def test_looks_show_the_right_picture_at_the_right_time(made, name):
    with open_media(made / name) as video:
        looks = [(look.time, look.render(*SIZE, "bicubic")) for look in video.looks(PACES["balanced"].gap)]
        info = video.info

    assert (info.kind, info.damage) == ("video", None)
    assert (info.width, info.height) == SIZES.get(name, SIZE)
    assert info.duration == pytest.approx(COUNT / RATE, abs=0.02 + slack(name) / RATE)
    assert np.diff([0, *(time for time, _ in looks), info.duration]).max() <= 2.5 + slack(name) / RATE
    for time, rgb in looks:
        assert abs(number_on(rgb) - round(time * RATE)) <= slack(name)
        assert picture_error(rgb, photo(shot_of(number_on(rgb)))) < (12 if "hlg" in name else 6)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=8, derandomize=True, deadline=None)
@given(numbers=st.lists(st.integers(0, COUNT - 4), min_size=1, max_size=5).map(sorted))
def test_any_frame_can_be_asked_for_by_time(made, name, numbers):
    with open_media(made / name) as video:
        for _ in range(2):  # the second pass must rewind
            shown = [number_on(picture.rgb()) for picture in video.at((n + 0.5) / RATE for n in numbers)]
            np.testing.assert_allclose(shown, numbers, atol=slack(name))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    keyframes=st.integers(1, 300),
    b_frames=st.integers(0, 4),
    size=st.sampled_from(["64x64", "960x540"]),
    count=st.integers(1, 300),
    rate=st.integers(2, 60),
)
def test_no_gap_between_chosen_frames_exceeds_the_guarantee(tmp_path_factory, keyframes, b_frames, size, count, rate):
    path = tmp_path_factory.mktemp("gaps") / "clip.mp4"
    source = ["-f", "lavfi", "-i", f"color=red:s={size}:r={rate},hue=H=n/7", "-frames:v", count]
    ffmpeg(*source, *X264, "-preset", "ultrafast", "-g", keyframes, "-bf", b_frames, path)

    pace = PACES["balanced"]
    selector = Selector(pace, 0.0)
    with open_media(path) as video:
        chosen = [kept for picture in video.looks(pace.gap) for kept in selector.add(Look(picture, Framing(32)))]
        chosen += selector.flush(video.info.duration)
    numbers = [round(kept.look.time * rate) for kept in chosen]

    assert numbers
    assert (np.diff([-1, *numbers, count]).max() - 1) / rate < 2.48  # the longest run of frames passed over


def test_dense_keyframes_are_the_only_frames_looked_at(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=1280x720:r=25:d=10", *X264, "-preset", "ultrafast", tmp_path / "a.mp4")

    with open_media(tmp_path / "a.mp4") as video:
        assert [look.time for look in video.looks(PACES["balanced"].gap)] == [0, 2, 4, 6, 8]


def test_a_held_frame_stays_on_screen_until_the_next(tmp_path):
    keep = ["-vf", "select='lt(n,20)+gt(n,169)'", "-fps_mode", "passthrough"]
    with open_media(encode(tmp_path / "held.mkv", film(), *keep, *X264)) as video:
        assert [number_on(picture.rgb()) for picture in video.at([0.5, 3.0, 6.7, 6.8])] == [12, 19, 19, 170]
        assert 19 in [number_on(look.rgb()) for look in video.looks(PACES["balanced"].gap)]


def test_an_edit_list_hides_the_frames_before_it(made, tmp_path):
    ffmpeg("-ss", "1", "-i", made / "plain.mp4", "-c", "copy", tmp_path / "trimmed.mp4")

    with open_media(tmp_path / "trimmed.mp4") as video:
        assert len(video.frame_times()) == COUNT - RATE
        assert number_on(next(video.at([0.0])).rgb()) == RATE
        assert video.info.duration == 7


def test_sound_that_starts_first_and_ends_last_shifts_the_picture_and_is_no_damage(made, tmp_path):
    sound = ["-f", "lavfi", "-i", "sine=d=14", "-c:v", "copy", "-c:a", "flac"]
    ffmpeg("-itsoffset", "2", "-i", made / "plain.mp4", *sound, tmp_path / "late.mkv")

    with open_media(tmp_path / "late.mkv") as video:
        assert all(
            number_on(look.rgb()) == round((look.time - 2) * RATE) for look in video.looks(PACES["balanced"].gap)
        )
        assert video.info.damage is None


def test_a_span_holds_only_its_own_frames(made):
    with open_media(made / "open_gop.mp4") as video:
        np.testing.assert_allclose(video.frame_times(3.0, 5.0), np.arange(75, 125) / RATE)
        assert all(3 <= look.time < 7 for look in video.looks(PACES["balanced"].gap, 3.0, 7.0))


@pytest.mark.parametrize("name", ["plain.mp4", "open_gop.mkv", "b_frames.avi"])
def test_a_half_copied_video_is_read_as_far_as_it_goes(made, tmp_path, name):
    content = (made / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 6 // 10])

    with open_media(tmp_path / name) as video:
        times = [look.time for look in video.looks(PACES["balanced"].gap)]
        assert video.info.damage.startswith("cut short")
        assert video.info.duration - 2.5 <= times[-1] < video.info.duration < 7


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<html>404</html>",
        b"ffconcat version 1.0\nfile plain.mp4\n",
        b"#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\nlate_clock.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_what_only_poses_as_a_video_is_refused(made, content, monkeypatch):
    monkeypatch.chdir(made)
    for suffix in ("mp4", "m3u8"):
        (path := made / f"poser.{suffix}").write_bytes(content)
        with pytest.raises(MediaError), open_media(path):
            pass
