import numpy as np
import pytest
from commands import SHARED, run
from footage import COUNT, RATE, X264, encode, ffmpeg, film, number_on, pan, photo, picture_error, shot_of

import kinoseek
from kinoseek.core.types import Clip
from kinoseek.media.cut import cut


def dissolve(old, new):
    return [(1 - s) * a + s * b for a, b, s in zip(old, new, np.linspace(0, 1, len(old) + 2)[1:], strict=False)]


def starts(tmp_path, frames, *args, **options):
    path = encode(tmp_path / "edit.mp4", [frame.clip(0, 255).astype(np.uint8) for frame in frames], *args)
    return [(round(shot.start * RATE), shot.transition) for shot in kinoseek.shots(path, **options)]


def test_cuts_are_exact_even_round_a_shot_of_two_frames_that_a_rough_scan_skips(tmp_path):
    frames = pan("chelsea", 41) + pan("brick", 2) + pan("rocket", 30) + pan("coffee", 25)
    large = ["-s", "960x576", *X264, "-bf", "3", "-b_strategy", "0"]

    assert starts(tmp_path, frames, *large) == [(0, "start"), (41, "cut"), (43, "cut"), (73, "cut")]


def test_dissolves_back_to_back_and_a_fade_are_placed_at_their_middles(tmp_path):
    a, b, c, d = (pan(name, 160) for name in ("chelsea", "rocket", "coffee", "astronaut"))
    black = [0 * a[0]] * 12
    frames = a[:30] + dissolve(a[30:80], b) + dissolve(b[50:100], c) + c[50:90]
    frames += dissolve(c[90:102], black) + black[:4] + dissolve(black, d) + d[12:50]

    numbers, kinds = zip(*starts(tmp_path, frames)[1:], strict=True)

    assert kinds == ("gradual",) * 3
    np.testing.assert_allclose(numbers, [55, 105, 184], atol=10)


def test_a_brief_dissolve_between_two_views_of_one_colour_is_found(tmp_path):
    one, other = ([0.5 * frame + (30, 70, 10) for frame in pan(name, 60)] for name in ("grass", "coins"))
    frames = one[:40] + dissolve(one[40:47], other) + other[7:]

    assert starts(tmp_path, frames) == [(0, "start"), (pytest.approx(43, abs=3), "gradual")]


@pytest.mark.shared
def test_a_broadcast_has_its_three_dissolves_and_no_other():
    middles = [shot.start * 25 for shot in kinoseek.shots(SHARED / "data" / "cuts" / "soccer.mp4")[1:]]

    assert middles == pytest.approx([92.5, 381.5, 570], abs=3)


def test_a_flash_a_fast_pan_and_a_fade_from_black_are_no_cuts(tmp_path):
    frames = pan("coffee", 60) + [np.roll(pan("coffee", 60)[-1], -22 * n, 1) for n in range(1, 30)]
    frames[:15] = [frame * n / 15 for n, frame in enumerate(frames[:15])]
    frames[35:37] = [1.6 * frame + 70 for frame in frames[35:37]]

    assert starts(tmp_path, frames) == [(0, "start")]


def test_cuts_are_found_once_across_the_chunks_of_a_long_video(tmp_path):
    frames = [frame[::4, ::4] for n in range(22) for frame in [photo(("chelsea", "rocket", "coffee")[n % 3])] * 148]

    assert [number for number, _ in starts(tmp_path, frames)] == list(range(0, 22 * 148, 148))


@pytest.mark.parametrize("detector", ["default", "content"])
def test_the_command_lists_shots_end_to_end(footage, detector):
    rows = run("shots", footage / "trip.mp4", "--detector", detector, "--json").rows

    assert [tuple(row.values()) for row in rows] == [(0, 6, "start"), (6, 14, "cut"), (14, 20, "cut")]
    assert list(rows[0]) == ["start", "end", "transition"]


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_a_cut_clip_has_exactly_its_frames_colours_and_sound(tmp_path, name):
    beep = ["-f", "lavfi", "-i", f"aevalsrc='between(t,4,4.2)*sin(5000*t)':d={COUNT / RATE}", "-c:a", "aac"]
    source = encode(tmp_path / name, film(), *beep, "-vf", "scale=out_range=pc", *X264, "-color_range", "pc")
    [_, shot, _] = kinoseek.shots(source)

    clip = cut(Clip(source, shot.start, shot.end), tmp_path / "clip")

    raw = ffmpeg("-i", clip, "-f", "rawvideo", "-pix_fmt", "rgb24", "-fps_mode", "passthrough", "-")
    frames = np.frombuffer(raw, np.uint8).reshape(-1, 192, 320, 3)
    samples = np.frombuffer(ffmpeg("-i", clip, "-f", "f32le", "-ac", "1", "-ar", "8000", "-"), np.float32)
    assert [number_on(frame) for frame in frames] == list(range(70, 135))
    assert picture_error(frames[-1], photo(shot_of(134))) < 5
    assert np.argmax(np.abs(samples) > 0.2) / 8000 == pytest.approx(4 - 70 / RATE, abs=0.01)
    assert len(samples) / 8000 == pytest.approx(65 / RATE, abs=0.03)


@pytest.mark.shared
def test_every_awkward_files_cuts_are_exact(kit):
    folder, expected = kit
    for name, answer in expected["files"].items():
        if "cuts" in answer:
            found = [shot.start for shot in kinoseek.shots(folder / name)[1:]]
            assert found == pytest.approx(answer["cuts"], abs=answer["tolerance"]), name
