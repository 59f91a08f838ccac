"""The frames at In and before Out are the first and the last of every export: at uneven rates, and in copies."""

import bisect
from fractions import Fraction
from xml.etree import ElementTree

import opentimelineio as otio
import pytest
from exports import beeping, beeps, frames, hit, numbers, probe, streams
from footage import X264, encode, ffmpeg, film

import kinoseek

SMALL = ["-s", "160x96"]
# A phone's frames: about 30 a second, each late by another amount, and one held for a second.
UNEVEN = ["-vf", "settb=1/600,setpts=N*22+mod(N*N\\,3)+if(gt(N\\,40)\\,600)", "-fps_mode", "passthrough"]
UNEVEN += ["-enc_time_base", "1/600", "-video_track_timescale", 600, "-bf", 0]


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    path = encode(tmp_path_factory.mktemp("uneven") / "a.mp4", film()[:90], *X264, *SMALL, *UNEVEN, rate=30)
    times = sorted(float(packet["pts_time"]) for packet in probe(path, "-show_packets")["packets"])
    assert times[41] - times[40] > 1
    return path, times


def spans(times):
    """In and Out as a player gives them, with the frames expected. Two begin or end within the held frame."""
    on_frames = [
        (times[first], times[after], first, after - 1) for first, after in ((3, 9), (33, 47), (61, 62), (70, 88))
    ]
    return [*on_frames, (times[40] + 0.5, times[44], 40, 43), (times[37], times[40] + 0.5, 37, 40)]


@pytest.mark.parametrize("copy", [False, True])
def test_clips_of_uneven_footage(uneven, copy, tmp_path):
    path, times = uneven
    hits = [hit(path, round(start, 3), round(end, 3)) for start, end, *_ in spans(times)]
    report = kinoseek.export(hits, tmp_path, copy=copy)
    assert not report.problems and not report.notes
    assert [numbers(file) for file in report.files] == [[*range(first, last + 1)] for *_, first, last in spans(times)]


def test_a_reel_of_uneven_and_faster_footage(uneven, tmp_path):
    path, times = uneven
    fast = encode(tmp_path / "fast.mp4", film()[100:130], *X264, *SMALL, rate=120)
    hits = [hit(path, times[33], times[47]), hit(fast, 3 / 120, 22 / 120), hit(fast, 25 / 120, 27 / 120)]
    shown = numbers(kinoseek.export(hits, tmp_path / "reel.mp4").files[0])
    second = shown.index(46) + shown.count(46)
    assert (shown[0], shown[second], shown[-3:]) == (33, 103, [121, 125, 126])


@pytest.mark.parametrize("suffix", [".otio", ".xml", ".fcpxml"])
def test_timelines_of_uneven_footage(uneven, suffix, tmp_path):
    path, times = uneven
    hits = [hit(path, round(start, 3), round(end, 3)) for start, end, *_ in spans(times)]
    [out] = kinoseek.export(hits, tmp_path / f"a{suffix}").files
    if suffix == ".fcpxml":
        root = ElementTree.parse(out)
        step = Fraction(root.find(".//format").get("frameDuration")[:-1])
        ranges = [[Fraction(clip.get(name)[:-1]) for name in ("start", "duration")] for clip in root.iter("asset-clip")]
        edges = [(start, start + duration - step) for start, duration in ranges]
    else:
        ranges = [clip.source_range for clip in otio.adapters.read_from_file(str(out)).find_clips()]
        edges = [(span.start_time.to_seconds(), span.end_time_inclusive().to_seconds()) for span in ranges]
    on_screen = [tuple(bisect.bisect(times, time + 0.0011) - 1 for time in pair) for pair in edges]
    assert on_screen == [(first, last) for *_, first, last in spans(times)]


@pytest.mark.parametrize(
    ("name", "options", "suffix"),
    [
        ("a.mp4", [*X264, "-x264-params", "open-gop=1"], ".mp4"),
        ("phone.mov", [*X264, "-movflags", "negative_cts_offsets"], ".mov"),
        ("a.mkv", [*X264, "-c:a", "ac3"], ".mov"),
        ("a.mts", X264, ".mov"),
        (
            "a.mov",
            [
                "-c:v",
                "prores",
                "-profile:v",
                0,
                "-pix_fmt",
                "yuv422p10",
                "-c:a",
                "pcm_s24le",
                "-timecode",
                "10:00:00:00",
            ],
            ".mov",
        ),
        ("a.mxf", ["-c:v", "mpeg2video", "-bf", 2, "-q:v", 2, "-ar", 48000], ".mov"),
        ("a.webm", ["-c:v", "libvpx-vp9", "-deadline", "realtime", "-cpu-used", 8, "-pix_fmt", "yuv420p"], ".mp4"),
    ],
)
def test_a_copy_has_the_very_pixels_of_its_span_and_no_others(name, options, suffix, tmp_path):
    source = encode(tmp_path / name, film()[:80], *beeping(1, 3.2), *options, *SMALL)
    found = probe(source, "-show_format", "-show_streams")
    picture_start = float(found["streams"][0]["start_time"]) - float(found["format"]["start_time"])
    edges = [(1, 6), (43, 53), (49, 78)]
    hits = [
        hit(source, picture_start + (first + 0.5) / 25, picture_start + (after - 0.5) / 25) for first, after in edges
    ]
    report = kinoseek.export(hits, tmp_path / "clips", copy=True)

    assert ([file.suffix for file in report.files], report.notes) == ([suffix] * 3, [])
    whole = frames(source)
    for file, (first, after) in zip(report.files, edges, strict=True):
        assert frames(file).tobytes() == whole[first:after].tobytes(), numbers(file)
    copy = streams(report.files[1])
    assert beeps(report.files[1]) == pytest.approx([2 - 43 / 25], abs=0.015)
    if name == "a.mov":
        assert (copy["video"]["codec_tag_string"], copy["video"]["tags"]["timecode"]) == ("apco", "10:00:01:18")


def test_a_copy_keeps_its_rotation_and_what_cannot_be_copied_is_re_encoded_and_named(tmp_path):
    flat = encode(tmp_path / "flat.mp4", film()[:10], *X264, *SMALL)
    content = bytearray(flat.read_bytes())
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = b"".join(n.to_bytes(4, signed=True) for n in (0, 1 << 16, 0, -1 << 16, 0))
    (turned := tmp_path / "turned.mp4").write_bytes(content)
    ffmpeg("-i", flat, "-c:v", "libvpx", "-deadline", "realtime", old := tmp_path / "old.webm")
    report = kinoseek.export([hit(turned, 0.08, 0.2), hit(old, 0.08, 0.2)], tmp_path / "clips", copy=True)

    assert streams(report.files[0])["video"]["side_data_list"][0]["rotation"] == -90
    assert (numbers(report.files[1]), report.problems) == ([2, 3, 4], [])
    assert report.notes == ["Hit 2, old.webm, was re-encoded: neither MOV nor MP4 holds vp8."]
