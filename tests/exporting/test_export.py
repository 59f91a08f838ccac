"""Clips, reels, sheets, tables and previews, read back with the ffmpeg program; and the command."""

import csv
import errno
import itertools
import json
import os
import subprocess
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from commands import command, run
from exports import beeping, beeps, frames, hit, numbers, probe, streams
from footage import SIZE, X264, encode, ffmpeg, film, number_on, photo, picture_error, save_photo
from PIL import Image

import kinoseek
from kinoseek.core.errors import KinoseekError, MediaError, UsageError
from kinoseek.core.types import Clip
from kinoseek.exporting import job, movies
from kinoseek.exporting.formats import SUFFIXES
from kinoseek.exporting.hits import check_hit, read_json_lines
from kinoseek.media.browser import plays_in_browser
from kinoseek.media.cut import cut, write_preview

NTSC = Fraction(30000, 1001)
BEEPS = beeping(1)


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    folder, pictures = tmp_path_factory.mktemp("sources"), film()[:100]
    (folder / "bad.mp4").write_text("not a video")
    return SimpleNamespace(
        pal=encode(folder / "pal.mp4", pictures, *BEEPS, *X264),
        ntsc=encode(folder / "ntsc.mkv", pictures, *BEEPS, *X264, "-c:a", "flac", rate=NTSC),
        tall=encode(folder / "tall.mp4", pictures[:20], *X264, "-vf", "transpose=1", rate=10),
        photo=save_photo(folder / "cat.png", "coffee"),
        bad=folder / "bad.mp4",
        gone=folder / "gone.mp4",
    )


def test_clips_hold_exactly_their_frames_and_sound(media, tmp_path):
    hits = [
        hit(media.pal, 1.5, 2.3),
        SimpleNamespace(path=media.pal, start=0.1, end=3.9),
        hit(media.ntsc, round(float(31 / NTSC), 3) + 0.2, round(float(62 / NTSC), 3) - 0.2, unknown=[]),
        hit(media.photo, 0, 0),
    ]
    report = kinoseek.export(hits, tmp_path / "clips", handles=0.2)
    assert [file.name for file in report.files] == ["001 pal.mp4", "002 pal.mp4", "003 ntsc.mp4", "004 cat.png"]
    assert sorted((tmp_path / "clips").glob("[!.]*")) == report.files and not report.problems
    inner, clamped, fractional, still = report.files
    assert numbers(inner) == list(range(32, 63))
    assert float(streams(inner)["video"]["duration"]) == pytest.approx(31 / 25)
    assert beeps(inner) == pytest.approx([2 - 32 / 25], abs=0.005)
    assert numbers(clamped) == list(range(100))
    assert numbers(fractional) == list(range(31, 62))
    assert np.array_equal(Image.open(still), Image.open(media.photo))


def test_a_hit_of_no_length_is_one_frame(media, tmp_path):
    [file] = kinoseek.export([hit(media.pal, 2, 2)], tmp_path).files
    assert numbers(file) == [50]


def test_a_hit_that_a_half_copied_file_lacks_in_part_is_reported(media, tmp_path):
    content = media.ntsc.read_bytes()
    (half := tmp_path / "half.mkv").write_bytes(content[: len(content) // 2])
    report = kinoseek.export([hit(half, 0, 0.2), hit(half, 0, 3)], tmp_path / "clips")
    [problem] = report.problems
    assert problem.hit == 2 and "only in part" in problem.reason
    assert 6 == len(frames(report.files[0])) < len(frames(report.files[1])) < 90


def test_a_reel_joins_unlike_sources_in_sync(media, tmp_path):
    hits = [hit(media.pal, 0.6, 3.4), hit(media.tall, 0, 1), hit(media.photo, 0, 0)]
    hits += [hit(media.ntsc, float(20 / NTSC), float(37 / NTSC))] * 3 + [hit(media.pal, 1.8, 2.4)]
    [reel] = kinoseek.export(hits, tmp_path / "reel.mp4").files
    shown = frames(reel)
    assert shown.shape == (70 + 25 + 75 + 3 * 14 + 15, 192, 320, 3)
    assert streams(reel)["video"]["avg_frame_rate"] == "25/1"
    assert [number_on(frame) for frame in (*shown[:70], *shown[-15:])] == [*range(15, 85), *range(45, 60)]
    assert shown[80, :, :95].max() < 10 and shown[80, :, 110:210].mean() > 60  # between bars, not stretched
    assert picture_error(shown[130], photo("coffee")) < 6
    later = [(170 + 14 * n) / 25 + 1 - float(20 / NTSC) for n in range(3)]
    assert beeps(reel) == pytest.approx([0.4, 1.4, 2.4, *later, 212 / 25 + 0.2], abs=0.005)


def test_a_source_that_vanishes_leaves_the_reel_in_sync(media, tmp_path):
    (copy := tmp_path / "copy.mp4").write_bytes(media.pal.read_bytes())

    def unplug(progress):
        if progress.task == "Joining":
            copy.unlink(missing_ok=True)

    report = kinoseek.export([hit(copy, 0, 1), hit(media.pal, 0.6, 1.4)], tmp_path / "reel.mp4", on_progress=unplug)
    assert [problem.hit for problem in report.problems] == [1]
    assert numbers(report.files[0]) == list(range(15, 35))
    assert beeps(report.files[0]) == pytest.approx([0.4], abs=0.005)


def test_a_sheet_shows_best_frames_on_as_many_pages_as_needed(media, tmp_path):
    labels = ["猫がいる 🐈", "قطة على السطح", "बिल्ली", "a\x00b\n\ud800", "long " * 5000]
    hits = [hit(media.pal, 0, 4, time=3.0, query=label) for label in labels] + [hit(media.photo, 0, 0)] * 56
    report = kinoseek.export(hits, tmp_path / "sheet.png")
    assert [file.name for file in report.files] == ["sheet.png", "sheet-2.png"]
    first, second = map(Image.open, report.files)
    assert number_on(np.asarray(first.crop((26, 14, 386, 230)))) == 75
    assert first.width > 4 * second.width and first.height > 10 * second.height


def test_a_table_is_safe_in_a_spreadsheet_and_keeps_offline_hits(media, tmp_path):
    hits = [hit(media.pal, 1, 2, query="=1+1", said='@"猫",\nx', score=-0.5, rank=1), hit(media.gone, 3, 4)]
    report = kinoseek.export(hits, tmp_path / "hits.csv", handles=0.2)
    with open(report.files[0], encoding="utf-8-sig", newline="") as file:
        found, offline = csv.DictReader(file)
    assert (found["query"], found["said"], found["score"]) == (" =1+1", ' @"猫", x', "-0.5")
    assert (found["start"], found["end"], found["timecode_in"]) == ("0.8", "2.2", "00:00:00:20")
    assert (offline["path"], offline["start"], offline["timecode_in"]) == (str(media.gone), "3.0", "")


@pytest.mark.parametrize("format", SUFFIXES)
def test_bad_sources_stop_no_others_and_nothing_is_overwritten(format, media, tmp_path):
    hits = [hit(media.gone, 0, 1), hit(media.pal, 0, 0.2), hit(media.bad, 0, 1), hit(media.pal, 9, 10)]
    hits += [hit(media.pal, 2, 1), None, hit(media.pal, 0, 1, markers=[{"start": 10**400}])]
    out = tmp_path / f"out{SUFFIXES[format]}"
    report = kinoseek.export(hits, out)
    assert [(problem.hit, problem.path) for problem in report.problems] == [
        (1, media.gone),
        (3, media.bad),
        (4, media.pal),
        (5, media.pal),
        (6, None),
        (7, media.pal),
    ]
    assert "offline" in report.problems[0].reason and "ends at 4 s" in report.problems[2].reason
    [file] = report.files
    file.write_text("mine")
    with pytest.raises(KinoseekError, match="never overwrites"):
        kinoseek.export(hits, out)
    assert file.read_text() == "mine" and list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_name_taken_meanwhile_is_not_overwritten(hard_links, media, tmp_path, monkeypatch):
    def refuse(*paths):
        raise PermissionError

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    hits, rival = [hit(media.photo, 0, 0)] * 2, tmp_path / "002 cat.png"
    with pytest.raises(KinoseekError, match="never overwrites"):
        kinoseek.export(hits, tmp_path, on_progress=lambda _: rival.write_text("mine"))
    assert list(tmp_path.iterdir()) == [rival] and rival.read_text() == "mine"
    assert np.array_equal(Image.open(kinoseek.export(hits, tmp_path / "free").files[1]), Image.open(media.photo))


@pytest.mark.parametrize("name", ["clips", "reel.mp4"])
def test_a_stopped_or_fruitless_export_leaves_nothing(name, media, tmp_path):
    def stop(progress):
        if progress.task != "Reading" and progress.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kinoseek.export([hit(media.pal, 0, 0.2)] * 2, tmp_path / name, on_progress=stop)
    with pytest.raises(KinoseekError, match=r"gone\.mp4: the file is missing"):
        kinoseek.export([hit(media.gone, 0, 1)], tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["clips", "copies", "reel.mp4"])
@pytest.mark.parametrize("stop", [KeyboardInterrupt, ConnectionResetError])
def test_an_export_can_be_cancelled_within_one_clip(name, stop, media, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_CHECK_SECONDS", 0)
    reports = []

    def cancel(progress):
        reports.append(progress)
        if reports.count(progress) == 30 and progress.task != "Reading":
            raise stop

    with pytest.raises(stop):
        kinoseek.export([hit(media.pal, 0, 4)] * 2, tmp_path / name, copy=name == "copies", on_progress=cancel)
    assert (reports[-1].done, reports.count(reports[-1]), list(tmp_path.iterdir())) == (0, 30, [])


def test_a_preview_can_be_cancelled_while_it_reads_its_way_to_the_span(tmp_path):
    source = encode(tmp_path / "a.mts", film()[:100], *X264, "-muxrate", "20M")  # 10 MB that allow no seeking yet
    checks = itertools.count()

    def check():
        if next(checks) == 25:  # more often than the span has frames
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_preview(Clip(source, 3.8, 3.9), tmp_path / "preview.mp4", check=check)
    assert list(tmp_path.iterdir()) == [source]


def test_a_full_disk_is_blamed_on_no_hit(media, tmp_path, monkeypatch):
    def fill(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(movies, "cut", fill)
    with pytest.raises(OSError, match="No space"):
        kinoseek.export([hit(media.pal, 0, 1)], tmp_path / "clips")


def test_all_that_is_exported_says_so(media, tmp_path):
    hits = [hit(media.pal, 0, 0.1), hit(media.photo, 0, 0), hit(save_photo(tmp_path / "a.jpg", "coffee"), 0, 0)]
    clip, png, jpeg = kinoseek.export(hits, tmp_path / "clips").files
    copy = kinoseek.export(hits, tmp_path / "copies", copy=True).files[0]
    reel, png_sheet, jpeg_sheet = (
        kinoseek.export(hits[:1], tmp_path / n).files[0] for n in ("r.mp4", "s.png", "s.jpg")
    )

    comments = [probe(path, "-show_format")["format"]["tags"]["comment"] for path in (clip, copy, reel)]
    comments += [Image.open(path).info["Comment"] for path in (png, png_sheet)]
    comments += [Image.open(path).info["comment"].decode() for path in (jpeg, jpeg_sheet)]
    assert comments == ["Exported by kinoseek"] * 7
    assert np.array_equal(Image.open(jpeg), Image.open(tmp_path / "a.jpg"))
    assert (tmp_path / "clips" / ".kinoseekignore").read_text().strip() == "*"


def test_a_reel_is_as_large_as_its_largest_video_up_to_a_limit(media, tmp_path):
    large = encode(tmp_path / "large.mp4", film()[:2], *X264, "-s", "1280x720")
    hits = [hit(media.pal, 0, 0.2), hit(large, 0, 0.04)]
    for name, options, size in (("a.mp4", {}, (1280, 720)), ("b.mp4", {"max_size": 360}, (640, 360))):
        video = streams(kinoseek.export(hits, tmp_path / name, **options).files[0])["video"]
        assert (video["width"], video["height"]) == size


def test_every_sound_track_is_kept_in_clips_and_heard_in_a_reel(tmp_path):
    tracks = [*beeping(1), *beeping(0.7, rate=32000), "-map", 0, "-map", 1, "-map", 2]
    source = encode(tmp_path / "two.mov", film()[:100], *tracks, *X264, "-c:a", "pcm_s16le")
    hits = [hit(source, 2.6, 3.8)]
    for name, copy in (("clips", False), ("copies", True)):
        [clip] = kinoseek.export(hits, tmp_path / name, copy=copy).files
        assert beeps(clip, 0) + beeps(clip, 1) == pytest.approx([0.4, 0.2, 0.9], abs=0.005)
    assert beeps(kinoseek.export(hits, tmp_path / "reel.mp4").files[0]) == pytest.approx([0.2, 0.4, 0.9], abs=0.005)


def test_a_recording_is_cut_without_loss_and_goes_into_reels_and_sheets(media, tmp_path):
    noise = ["-f", "lavfi", "-i", "aevalsrc=random(0)/9|random(1)/9|-random(2)/9:s=96000:d=4"]
    tags = ["-write_bext", 1, "-metadata", "time_reference=960000"]
    ffmpeg(*noise, "-c:a", "pcm_s24le", *tags, source := tmp_path / "take.wav")
    [clip] = kinoseek.export([hit(source, 2.4, 3.0)], tmp_path / "clips").files
    samples = [np.frombuffer(ffmpeg("-i", path, "-f", "s32le", "-"), "i4").reshape(-1, 3) for path in (source, clip)]
    assert np.array_equal(samples[1], samples[0][230_400:288_000])
    tags = probe(clip, "-show_format")["format"]["tags"]
    assert (tags["time_reference"], tags["comment"]) == (str(960_000 + 230_400), "Exported by kinoseek")

    ffmpeg(*BEEPS, voice := tmp_path / "voice.flac")
    hits = [hit(media.pal, 0.2, 0.4), hit(voice, 0.6, 1.4)]
    [reel] = kinoseek.export(hits, tmp_path / "reel.mp4").files
    assert (len(frames(reel)), frames(reel)[5:].max() < 10) == (25, True)
    assert beeps(reel) == pytest.approx([0.6], abs=0.005)
    assert not kinoseek.export(hits, tmp_path / "sheet.jpg").problems


def test_logging_and_evidence_reach_the_table_and_the_sheet(media, tmp_path):
    evidence = [{"kind": "smell", "time": 1.2, "text": "coffee"}, {"kind": "picture", "time": 1.5, "text": None}]
    markers = [{"start": 1.2, "end": 1.6, "text": "focus"}]
    logged = {"note": "=best take", "tags": ["wide", "day"], "rating": 4, "markers": markers}
    found = hit(media.pal, 1, 2, asset="0" * 16, confidence=0.9, evidence=evidence, **logged)
    with open(kinoseek.export([found], tmp_path / "a.csv").files[0], encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    expected = {"asset": "0" * 16, "confidence": "0.9", "evidence": "smell: coffee; picture", "note": " =best take"}
    expected |= {"tags": "wide, day", "rating": "4", "markers": "1.200 to 1.600: focus"}
    assert row.items() >= expected.items()
    plain, full = (
        kinoseek.export([h], tmp_path / n).files[0] for h, n in ((hit(media.pal, 1, 2), "a.png"), (found, "b.png"))
    )
    assert np.asarray(Image.open(full))[Image.open(plain).height - 14 :].min() < 128  # further lines of text


@pytest.mark.parametrize(
    ("hits", "options", "cause"),
    [
        ([], {}, "no hits"),
        ([{"path": "a"}], {}, "Hit 1, .*a: it needs"),
        ([hit("a", 0, 1), hit("a", 2, 1)], {}, "Hit 2, .*a: it runs from 2 to 1"),
        ([hit("a", "0:01", 2)], {}, "start must be a finite number"),
        ([hit("a", 0, float("nan"))], {}, "end must be a finite number"),
        ([hit("a\0", 0, 1)], {}, "not a path"),
        ([hit("a", 0, 1)], {"handles": -1}, "Handles"),
        ([hit("a", 0, 1)], {"editor": "imovie"}, "no editor 'imovie'"),
        ([hit("a", 0, 1)], {"editor": "premiere", "out": "a.fcpxml"}, r"End its name in \.xml or \.edl"),
        ([hit("a", 0, 1)], {"copy": True, "out": "a.mp4"}, "Only clips"),
        ([hit("a", 0, 1)], {"max_size": 0, "out": "a.mp4"}, "shorter side in pixels"),
        ([hit("a", 0, 1)], {"format": "aaf"}, "no format 'aaf'"),
        ([hit("a", 0, 1)], {"out": "x.aaf"}, r"No format ends in \.aaf"),
    ],
)
def test_wrong_arguments_name_their_cause(hits, options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=cause):
        kinoseek.export(hits, **{"out": "clips"} | options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_hits_are_read_as_shells_write_them(encoding):
    line = json.dumps(hit("/café.mp4", 1, 2, query="a\u2028b", said=None), ensure_ascii=False)
    hits = read_json_lines(f"{line}\r\n\r\n{line}".encode(encoding), "input")
    hits = [check_hit(found, 1) for found in hits]
    assert [(found.path.name, found.query, found.end) for found in hits] == [("café.mp4", "a b", 2)] * 2


def test_the_command(media, tmp_path):
    lines = "".join(json.dumps(hit(str(path), 1, 2)) + "\n" for path in (media.pal, media.gone))
    done = run("export", "--out", tmp_path / "cut", "--format", "edl", "--handles", 1, "--json", stdin=lines)
    assert done.rows[0]["files"] == [str(tmp_path / "cut")] and done.rows[0]["problems"][0]["hit"] == 2
    assert "00:00:00:00 00:00:03:00" in (tmp_path / "cut").read_text() and "1 with problems" in done.errors
    done = run("export", "--out", tmp_path / "cut", "--editor", "premiere", "--max-size", 96, stdin=lines)
    assert "<width>160</width>" in (tmp_path / "cut.xml").read_text(), done.errors
    for stdin, cause in (("", "no hits on standard input"), (lines + "# Score", "Line 3 of standard input")):
        done = run("export", "--out", tmp_path / "other", stdin=stdin)
        assert done.status == 2 and cause in done.errors


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_the_command_does_not_wait_on_a_terminal(tmp_path):
    keyboard, terminal = os.openpty()
    done = subprocess.run(command("export", "--out", tmp_path), stdin=terminal, capture_output=True, check=False)
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == 2 and b"Pipe them in" in done.stderr


@pytest.mark.parametrize(
    ("size", "conversion", "tags"),
    [
        (SIZE, "out_color_matrix=bt601,format=yuv420p", []),
        (SIZE, "out_color_matrix=bt601,format=yuv420p", ["-colorspace", "smpte170m"]),
        (SIZE, "out_color_matrix=bt709:out_range=pc,format=yuv420p", ["-colorspace", "bt709", "-color_range", "pc"]),
        (SIZE, "out_color_matrix=bt601,format=yuvj422p", ["-colorspace", "bt470bg"]),
        (SIZE, "out_color_matrix=bt709,format=yuv422p10", ["-colorspace", "bt709"]),
        ((1280, 720), "out_color_matrix=bt709,format=yuv420p", []),
    ],
)
def test_cutting_keeps_colours(size, conversion, tags, tmp_path):
    patches = np.array([[(220, 30, 30), (30, 200, 40)], [(30, 40, 220), (20, 20, 20)]], np.uint8)
    picture = np.asarray(Image.fromarray(patches).resize(size, Image.Resampling.NEAREST))
    source = encode(tmp_path / "in.mp4", [picture] * 2, "-vf", f"scale={conversion}", *tags, "-crf", 10)
    width, height = size
    shown = frames(cut(Clip(source), tmp_path / "out"))[-1, height // 4 :: height // 2, width // 4 :: width // 2]
    assert abs(shown.astype(int) - patches).max() <= 6


@pytest.mark.parametrize(
    ("name", "options", "mime"),
    [
        ("a.mp4", X264, "video/mp4"),
        ("a.mov", [*X264, "-c:a", "mp3"], "video/mp4"),
        ("a.webm", ["-c:v", "libvpx", "-deadline", "realtime", "-an", "-pix_fmt", "yuv420p"], "video/webm"),
        # Opus starts some milliseconds before the picture, and browsers differ on where 0 is then.
        ("opus.webm", ["-c:v", "libvpx", "-deadline", "realtime", "-c:a", "libopus", "-pix_fmt", "yuv420p"], None),
        ("a.mkv", ["-c:v", "libvpx", "-deadline", "realtime", "-an", "-pix_fmt", "yuv420p"], None),
        ("pcm.mov", [*X264, "-c:a", "pcm_s16le"], None),
        ("deep.mp4", [*X264, "-pix_fmt", "yuv420p10"], None),
        ("hlg.mp4", [*X264, "-color_trc", "arib-std-b67"], None),
        ("fields.mp4", [*X264, "-flags", "+ildct"], None),
        ("late.mp4", [*X264, "-output_ts_offset", 2], None),
        ("prores.mov", ["-c:v", "prores"], None),
        ("a.avi", ["-c:v", "mpeg4", "-q:v", 2], None),
        ("a.mts", X264, None),
    ],
)
def test_what_a_browser_cannot_play_gets_a_preview_that_it_can(name, options, mime, tmp_path, monkeypatch):
    source = encode(tmp_path / name, film()[:15], *BEEPS, *options, "-t", 0.6)
    assert plays_in_browser(source) == mime
    monkeypatch.chdir(tmp_path)
    write_preview(Clip(source, 0.2, 0.48), preview := Path("pre:view.mp4"), longest=160)
    assert plays_in_browser(preview) == "video/mp4"
    content, found = preview.read_bytes(), streams(preview)
    assert content.index(b"moov") < content.index(b"mdat")
    assert (found["video"]["width"], found["video"]["height"], "audio" in found) == (160, 96, "-an" not in options)
    assert float(found["video"]["duration"]) == pytest.approx(0.28, abs=0.002)
    assert {5, 6, 7, 8, 9, 10} <= set(numbers(preview)) <= set(range(4, 12))  # sound may start a little earlier


def test_what_is_no_video_does_not_play(media, tmp_path):
    assert [plays_in_browser(path) for path in (media.photo, media.bad)] == [None, None]
    with pytest.raises(FileNotFoundError):  # a drive's error is not a verdict on the file
        plays_in_browser(media.gone)
    for clip in (Clip(media.photo), Clip(media.pal, 50, 60)):
        with pytest.raises(MediaError):
            write_preview(clip, tmp_path / "preview.mp4")
    assert not list(tmp_path.iterdir())


def shown_packets(path):
    """Not decoded, as FFmpeg 5's AV1 decoder also gives the frames that an edit list hides."""
    return sum("D" not in packet["flags"] for packet in probe(path, "-show_packets", "-select_streams", "v")["packets"])


@pytest.mark.shared
def test_awkward_files_are_cut_joined_and_previewed(kit, tmp_path):
    folder, expected = kit
    videos = {folder / name: facts for name, facts in expected["files"].items() if facts.get("duration")}
    hits = [hit(path, 1.0, 1.5) for path in videos]
    clips, reel = (kinoseek.export(hits, tmp_path / name) for name in ("clips", "reel.mp4"))
    copies = kinoseek.export(hits, tmp_path / "copies", copy=True)
    assert not clips.problems and not reel.problems and not copies.problems
    assert list(map(shown_packets, copies.files)) == list(map(shown_packets, clips.files))
    assert float(streams(reel.files[0])["video"]["duration"]) == pytest.approx(len(hits) / 2, rel=0.1)
    for (path, facts), clip in zip(videos.items(), clips.files, strict=True):
        found = streams(clip)
        assert (found["video"]["width"], found["video"]["height"]) == (
            facts["width"] // 2 * 2,
            facts["height"] // 2 * 2,
        )
        assert 0.49 < float(found["video"]["duration"]) < 0.75, path
        write_preview(Clip(path, 1.0, 1.5), preview := tmp_path / "preview.mp4")
        assert plays_in_browser(preview) == "video/mp4"
        assert frames(preview).mean((0, 1, 2)) == pytest.approx(frames(clip).mean((0, 1, 2)), abs=3), path
