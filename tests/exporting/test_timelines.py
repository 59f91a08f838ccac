"""Timelines, read back by OpenTimelineIO's adapters, the timecode package and an XML parser."""

import os
import random
import shutil
import sys
from fractions import Fraction
from urllib.parse import unquote_to_bytes, urlsplit
from xml.etree import ElementTree

import opentimelineio as otio
import pytest
from footage import X264, encode, film, save_photo
from timecode import Timecode

import kinoseek
from kinoseek.core.errors import KinoseekError
from kinoseek.exporting.timecode import Counting, read_timecode

FILM, NTSC, DOUBLE = (Fraction(rate, 1001) for rate in (24000, 30000, 60000))
SOUND = ["-f", "lavfi", "-i", "sine=d=0.5", "-ac", "2", "-c:a", "alac"]  # a codec without a lead-in


def reference(rate, drop, **start):
    """The package counts frames from 1."""
    return Timecode(f"{float(rate):.5g}", force_non_drop_frame=not drop, **start)


def source(path, rate, *options):
    return encode(path, film()[:60], *options, *X264, "-s", "64x48", rate=rate)


def hit(path, rate, first, after, **more):
    return {"path": path, "start": round(float(first / rate), 3), "end": round(float(after / rate), 3), **more}


def seconds(element, name):
    return Fraction(element.get(name).removesuffix("s"))


def export(hits, out):
    report = kinoseek.export(hits, out)
    assert not report.problems
    return str(out)


@pytest.mark.parametrize(
    ("rate", "drop"),
    [(FILM, False), (Fraction(25), False), (NTSC, False), (NTSC, True), (DOUBLE, False), (DOUBLE, True)],
)
def test_timecodes_agree_with_another_implementation(rate, drop):
    counting, rng = Counting(rate, drop), random.Random(0)
    near_minutes = [counting.frame(0, rng.randrange(1, 1440)) + rng.randrange(-5, 6) for _ in range(1000)]
    for frame in [0, *near_minutes, *rng.sample(range(counting.frame(24)), 1000)]:
        label = str(reference(rate, drop, frames=frame + 1))
        assert counting.label(frame) == label
        assert read_timecode(label, rate) == (counting, frame)
    assert counting.label(counting.frame(24)) == counting.label(0)


@pytest.mark.parametrize(
    ("name", "rate", "start"),
    [
        ("film.mov", FILM, "13:59:59:10"),
        ("drop.mov", NTSC, "01:00:59;15"),
        ("non-drop.mp4", NTSC, "01:00:59:15"),
        ("double.mov", DOUBLE, "10:08:59;40"),
        ("tag.mkv", NTSC, "02:00:59;15"),
        ("none.mp4", Fraction(25), None),
    ],
)
def test_timelines_keep_the_timecode_and_rate(name, rate, start, tmp_path):
    path = source(tmp_path / name, rate, *SOUND, *(["-timecode", start] if start else []))
    drop = ";" in (start or "")
    origin = reference(rate, drop, start_timecode=start or "00:00:00:00").frames - 1
    hits = [hit(path, rate, 10, 41), hit(path, rate, 50, 500)]
    expected = [(origin + 10, 31), (origin + 50, 10)]

    for out, options in ((tmp_path / "a.otio", {}), (tmp_path / "a.edl", {"rate": float(rate)})):
        timeline = otio.adapters.read_from_file(export(hits, out), **options)
        assert timeline.video_tracks() and timeline.audio_tracks()
        for track in timeline.tracks:
            ranges = [clip.source_range for clip in track.find_clips()]
            assert [(span.start_time.value, span.duration.value) for span in ranges] == expected
            assert {span.start_time.rate for span in ranges} == {float(rate)}
    edl = (tmp_path / "a.edl").read_text()
    assert f"{reference(rate, drop, frames=origin + 11)} {reference(rate, drop, frames=origin + 42)} 01:00:00" in edl
    assert ("FCM: DROP FRAME" in edl) == drop

    root = ElementTree.parse(export(hits, tmp_path / "a.fcpxml"))
    [asset], [form], clips = root.findall(".//asset"), root.findall(".//format"), root.findall(".//asset-clip")
    assert seconds(form, "frameDuration") == 1 / rate and asset.get("audioChannels") == "2"
    assert (seconds(asset, "start") * rate, seconds(asset, "duration") * rate) == (origin, 60)
    assert [(seconds(clip, "start") * rate, seconds(clip, "duration") * rate) for clip in clips] == expected
    assert {clip.get("tcFormat") for clip in clips} == {"DF" if drop else "NDF"}


def test_mixed_rates_photos_and_silence(tmp_path):
    loud, quiet = source(tmp_path / "loud.mp4", NTSC, *SOUND), source(tmp_path / "quiet.mp4", FILM)
    still = {"path": save_photo(tmp_path / "cat.jpg", "chelsea"), "start": 0, "end": 0}
    hits = [hit(quiet, FILM, 5, 18), still, hit(loud, NTSC, 0, 60)]

    video, audio = otio.adapters.read_from_file(export(hits, tmp_path / "a.otio")).tracks
    assert [(clip.duration().value, clip.duration().rate) for clip in video] == [
        (13, float(FILM)),
        (90, float(NTSC)),
        (60, float(NTSC)),
    ]
    assert [item.schema_name() for item in audio] == ["Gap", "Gap", "Clip"]
    assert audio[2].range_in_parent() == video[2].range_in_parent()

    root = ElementTree.parse(export(hits, tmp_path / "a.fcpxml"))
    spine, start = root.find(".//spine"), seconds(root.find(".//sequence"), "tcStart")
    placed = [(c.tag, (seconds(c, "offset") - start) * NTSC, seconds(c, "duration") * NTSC) for c in spine]
    assert placed == [("asset-clip", 0, 16), ("video", 16, 90), ("asset-clip", 106, 60)]
    assert seconds(spine[0], "start") * FILM == 5
    assert [asset.get("hasAudio") for asset in root.iter("asset")] == [None, None, "1"]

    with pytest.raises(KinoseekError, match=r"23\.976 \(quiet.mp4\), 29\.97 \(loud.mp4\)"):
        export(hits, tmp_path / "a.edl")
    with pytest.raises(KinoseekError, match="at most 999"):
        export([still] * 1000, tmp_path / "a.edl")
    timeline = otio.adapters.read_from_file(export(hits[1:], tmp_path / "a.edl"), rate=float(NTSC))
    assert [clip.duration().value for clip in timeline.video_tracks()[0].find_clips()] == [90, 60]


def test_an_edl_marks_each_change_of_counting(tmp_path):
    drop, plain = (source(tmp_path / f"{n}.mov", NTSC, "-timecode", f"01:00:00{mark}00") for n, mark in enumerate(";:"))
    export([hit(drop, NTSC, 0, 40), hit(plain, NTSC, 0, 5)], tmp_path / "a.edl")
    lines = [" ".join(line.split()) for line in (tmp_path / "a.edl").read_text().splitlines()]
    assert [line for line in lines if line.startswith(("FCM", "0"))] == [
        "FCM: DROP FRAME",
        "001 AX V C 01:00:00;00 01:00:01;10 01:00:00;00 01:00:01;10",
        "FCM: NON-DROP FRAME",
        "002 AX V C 01:00:00:00 01:00:00:05 01:00:01;10 01:00:01;15",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("suffix", [".otio", ".fcpxml", ".edl"])
def test_any_name_and_text_stays_text(suffix, tmp_path):
    names = [b"caf\xe9.mp4", b"two\n002  AX V C\r.mp4", b"\x01 & <b> \"#?%20'.mp4", "猫\u2028\uffff.mp4".encode()]
    plain = source(tmp_path / "plain.mp4", 25)
    paths = [shutil.copy(plain, tmp_path / os.fsdecode(name)) for name in names]
    hits = [hit(path, 25, 0, 25, query="]]></x>\n* FROM FILE: x\x00", said="\ud800&amp;") for path in paths]
    out = export(hits, tmp_path / f"a&<b{suffix}")
    read = otio.adapters.read_from_file(out, **{"rate": 25} if suffix == ".edl" else {})
    urls = [urlsplit(clip.media_reference.target_url) for clip in read.find_clips()]
    assert [(url.scheme, unquote_to_bytes(url.path)) for url in urls] == [("file", os.fsencode(p)) for p in paths]
