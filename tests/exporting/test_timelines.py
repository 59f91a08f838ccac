"""Timelines, read back by OpenTimelineIO's adapters, the timecode package and an XML parser."""

import os
import re
import shutil
import struct
import sys
from fractions import Fraction
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit
from xml.etree import ElementTree

import opentimelineio as otio
import pytest
from footage import X264, encode, ffmpeg, film, save_photo
from timecode import Timecode

import kinoseek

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


def export(hits, out, **options):
    report = kinoseek.export(hits, out, **options)
    assert not report.problems
    return str(out)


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

    for out, options in (
        (tmp_path / "a.otio", {}),
        (tmp_path / "a.xml", {}),
        (tmp_path / "a.edl", {"rate": float(rate)}),
    ):
        timeline = otio.adapters.read_from_file(export(hits, out), **options)
        assert timeline.video_tracks() and timeline.audio_tracks()
        for track in timeline.tracks:
            ranges = [clip.source_range for clip in track.find_clips()]
            assert [(span.start_time.value, span.duration.value) for span in ranges] == expected
            assert [span.start_time.rate for span in ranges] == pytest.approx([float(rate)] * 2)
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

    # Premiere reads In and Out in the sequence's frames: frames 5 to 17 at 23.976 are on screen in 7 to 22 at 29.97.
    video, *audio = otio.adapters.read_from_file(export(hits, tmp_path / "a.xml")).tracks
    ranges = [(clip.source_range.start_time.value, clip.source_range.duration.value) for clip in video]
    assert ranges == [(7, 16), (0, 90), (0, 60)]
    assert [track.find_clips()[0].range_in_parent() for track in audio] == [video[2].range_in_parent()] * 2

    report = kinoseek.export(hits, tmp_path / "a.edl")
    assert "conformed from 23.976 to 29.97 fps: 1" in report.notes[1] and not report.problems
    assert "CONFORMED FROM 23.976 TO 29.97 FPS" in (tmp_path / "a.edl").read_text()
    clips = otio.adapters.read_from_file(str(tmp_path / "a.edl"), rate=float(NTSC)).video_tracks()[0].find_clips()
    assert [(clip.source_range.start_time.value, clip.duration().value) for clip in clips] == [
        (6, 16),
        (0, 90),
        (0, 60),
    ]


def test_an_edl_goes_on_in_another_file_after_999_events(tmp_path):
    still = {"path": save_photo(tmp_path / "cat.jpg", "chelsea"), "start": 0, "end": 0}
    first, second = kinoseek.export([still] * 1000, tmp_path / "a.edl").files
    assert "\n999  AX" in first.read_text() and second.name == "a-2.edl"
    assert "001  AX       V     C        00:00:00:00 00:00:03:00 01:49:57:00 01:50:00:00" in second.read_text()


def test_each_editor_gets_its_format_and_the_timecode_that_it_reads(tmp_path):
    path = source(tmp_path / "C0001.mp4", 25, "-timecode", "10:00:00:00")
    sony = as_sony(path, hours=11)
    written = {}
    for editor in ("premiere", "final-cut", "resolve", "avid"):
        [written[editor]] = kinoseek.export(
            [hit(sony, 25, 25, 50), hit(path, 25, 25, 50)], tmp_path / editor, editor=editor
        ).files
    assert [file.suffix for file in written.values()] == [".xml", ".fcpxml", ".fcpxml", ".edl"]

    def starts(editor):
        return [seconds(clip, "start") for clip in ElementTree.parse(written[editor]).iter("asset-clip")]

    assert (starts("final-cut"), starts("resolve")) == ([1, 36001], [39601, 36001])
    assert ElementTree.parse(written["premiere"]).findtext(".//file/timecode/string") == "11:00:00:00"
    assert "001  sony     V     C        11:00:01:00" in written["avid"].read_text()


def as_sony(path, hours):
    """A copy whose timecode track is an `rtmd` track, with a sample as FFmpeg's reader expects it."""
    content = path.read_bytes()
    offset = content.rindex(b"stco") + 12  # of the last track's only sample
    content = content[:offset] + struct.pack(">I", len(content) + 8) + content[offset + 4 :]
    sample = bytes(13) + bytes([hours, 0, 0, 0, 0])
    content = content.replace(b"tmcd", b"rtmd") + struct.pack(">I4s", len(sample) + 8, b"free") + sample
    path.with_name("sony.mp4").write_bytes(content)
    return path.with_name("sony.mp4")


def test_timecode_of_half_the_rate_starts_on_the_right_frame(tmp_path):
    slow, fast = source(tmp_path / "slow.mov", NTSC, "-timecode", "01:00:00:20"), source(tmp_path / "fast.mov", DOUBLE)
    ffmpeg("-i", fast, "-i", slow, "-map", "0:v", "-map", "1:d", "-c", "copy", both := tmp_path / "both.mov")
    hits = [hit(both, DOUBLE, 10, 20)]

    clip = ElementTree.parse(export(hits, tmp_path / "a.fcpxml")).find(".//asset-clip")
    assert seconds(clip, "start") * DOUBLE == 2 * (108000 + 20) + 10
    timecode = ElementTree.parse(export(hits, tmp_path / "a.xml")).find(".//file/timecode")
    assert [timecode.findtext(name) for name in ("rate/timebase", "string")] == ["30", "01:00:00:20"]
    assert "01:00:00:50 01:00:01:00" in Path(export(hits, tmp_path / "a.edl")).read_text()


@pytest.mark.parametrize(("rate", "expected"), [("359/12", NTSC), (120, 60), ("25/2", 25), (DOUBLE * 2, DOUBLE)])
def test_a_sequence_has_a_standard_rate(rate, expected, tmp_path):
    hits = [{"path": source(tmp_path / "a.mp4", rate), "start": 0, "end": 0.4}]
    root = ElementTree.parse(export(hits, tmp_path / "a.fcpxml"))
    sequence_format = root.find(f".//format[@id='{root.find('.//sequence').get('format')}']")
    assert seconds(sequence_format, "frameDuration") == 1 / Fraction(expected)


def test_reels_all_sound_tracks_and_recordings(tmp_path):
    tracks = ["-f", "lavfi", "-i", "sine=d=2:r=48000", "-map", 0, "-map", 1, "-map", 1, "-map", 1, "-ac:a:0", 2]
    tags = ["-timecode", "10:00:00:00", "-metadata:s:v", "reel_name=A001 C003_é", "-c:a", "pcm_s16le"]
    camera = source(tmp_path / "camera.mov", 25, *tracks, *tags)
    bext = ["-write_bext", 1, "-metadata", f"time_reference={48000 * 3600 + 1}"]
    ffmpeg("-f", "lavfi", "-i", "sine=d=2:r=48000", *bext, recording := tmp_path / "boom.wav")
    hits = [hit(camera, 25, 0, 25), hit(recording, 25, 25, 50)]

    edl = Path(export(hits, tmp_path / "a.edl"))
    assert [" ".join(line.split()[:5]) for line in edl.read_text().splitlines()[3:]] == [
        *["001 A001_C003_e AA/V C 10:00:00:00", "AUD 3 4", "* FROM CLIP NAME: camera.mov", ""],
        *["002 AX A C 01:00:01:00", "* FROM CLIP NAME: boom.wav"],
    ]
    timeline = otio.adapters.read_from_file(str(edl), rate=25)
    assert timeline.find_clips()[0].metadata["cmx_3600"]["reel"] == "A001_C003_e"

    for name, sound_tracks in (("a.otio", 3), ("a.xml", 4)):  # Final Cut 7 has a track for each channel
        timeline = otio.adapters.read_from_file(export(hits, tmp_path / name))
        names = [[clip.name for clip in track.find_clips()] for track in timeline.tracks]
        assert names == [["camera.mov"], ["camera.mov", "boom.wav"], *[["camera.mov"]] * (sound_tracks - 1)]
        assert timeline.tracks[1].find_clips()[1].range_in_parent().start_time.value == 25
    root = ElementTree.parse(tmp_path / "a.xml")
    assert [index.text for index in root.findall(".//sourcetrack/trackindex")] == ["1", "1", "2", "3", "4"]
    assert root.findtext(".//reel/name") == "A001 C003_é"
    for link in root.iter("link"):
        track = root.findall(f"sequence/media/{link.findtext('mediatype')}/track")[int(link.findtext("trackindex")) - 1]
        assert track[int(link.findtext("clipindex")) - 1].get("id") == link.findtext("linkclipref")

    filmed, recorded = ElementTree.parse(export(hits, tmp_path / "a.fcpxml")).iter("asset")
    assert (filmed.get("audioSources"), filmed.get("audioChannels")) == ("3", "4")
    assert filmed.find(".//md").get("value") == "A001 C003_é"
    assert (recorded.get("hasVideo"), seconds(recorded, "start")) == (None, 3600 + Fraction(1, 48000))


@pytest.mark.parametrize("suffix", [".otio", ".xml", ".edl", ".fcpxml"])
def test_evidence_and_logging_become_markers(suffix, tmp_path):
    evidence = [{"kind": "smell", "time": 0.8, "text": "coffee"}, {"kind": "picture", "time": 1.0}]
    markers = [{"start": 0, "end": 0.6, "text": "soft"}, {"start": 2.0, "end": 2.2, "text": "elsewhere"}]
    logged = {"note": "best take", "tags": ["wide"], "rating": 4, "markers": markers}
    hits = [hit(source(tmp_path / "a.mp4", 25), 25, 10, 40, time=1.0, query="a cat", evidence=evidence, **logged)]
    out = export(hits, tmp_path / f"a{suffix}")

    if suffix == ".fcpxml":
        found = {marker.get("value"): seconds(marker, "start") * 25 for marker in ElementTree.parse(out).iter("marker")}
    else:
        [clip] = otio.adapters.read_from_file(out, **{"rate": 25} if suffix == ".edl" else {}).find_clips()
        shift = 90_000 - 10 if suffix == ".edl" else 0  # its markers are at record times
        found = {marker.name: marker.marked_range.start_time.value - shift for marker in clip.markers}
    assert found == {"a cat": 25, "Rating 4; wide; best take": 10, "smell: coffee": 20, "soft": 10}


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
@pytest.mark.parametrize("suffix", [".otio", ".fcpxml", ".xml", ".edl"])
def test_any_name_and_text_stays_text(suffix, tmp_path):
    names = [b"caf\xe9.mp4", b"two\n002  AX V C\r.mp4", b"\x01 & <b> \"#?%20'.mp4", "猫\u2028\uffff.mp4".encode()]
    plain = source(tmp_path / "plain.mp4", 25)
    paths = [shutil.copy(plain, tmp_path / os.fsdecode(name)) for name in names]
    hits = [hit(path, 25, 0, 25, query="]]></x>\n* FROM FILE: x\x00", said="\ud800&amp;") for path in paths]
    out = export(hits, tmp_path / f"a&<b{suffix}")
    read = otio.adapters.read_from_file(out, **{"rate": 25} if suffix == ".edl" else {})
    if suffix == ".edl":
        assert [clip.name[-4:] for clip in read.find_clips()] == [".mp4"] * 4
        assert not re.search(r"^\* FROM (?!CLIP NAME)", Path(out).read_text("utf-8"), re.MULTILINE)
        return
    urls = [urlsplit(clip.media_reference.target_url) for clip in read.find_clips()]
    assert [(url.scheme, unquote_to_bytes(url.path)) for url in urls] == [("file", os.fsencode(p)) for p in paths]
