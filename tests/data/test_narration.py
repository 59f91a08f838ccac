"""Subtitles in the forms that people have them, and speech."""

import shutil
import subprocess

import pytest
from commands import SHARED, run
from footage import ffmpeg, slideshow

import kinoseek
from kinoseek.core.errors import MediaError

CUES = [(1.0, 2.5, "Déjà vu: is 2 < 3?"), (3.0, 4.0, "salt & pepper"), (4.0, 5.0, "salt & pepper")]
SRT = "1\n00:00:01,000 --> 00:00:02,500\n<i>Déjà</i> vu:\nis 2 < 3?\n\n"
SRT += "2\n00:00:03,000 --> 00:00:04,000\nsalt & pepper\n"
SRT += "\n3\n00:00:04,000 --> 00:00:05,000\n{\\an8}salt & pepper\n"
VTT = "WEBVTT\n\nNOTE x\n\nfirst\n00:01.000 --> 00:02.500 line:0\n<v Al>Déjà vu:\nis 2 &lt; 3?\n\n"
VTT += "second\n00:03.000 --> 00:04.000\nsalt &amp; pepper\n\n00:04.000 --> 00:05.000\nsalt &amp; pepper\n"
ROLLING, shown = "WEBVTT\nKind: captions\n\n", " "
for start, end, said in CUES:
    a, b, c = (f"00:00:{time:06.3f}" for time in (start, end, end + 0.01))
    head, tail = said.replace("&", "&amp;").replace("<", "&lt;").split(" ", 1)
    ROLLING += f"{a} --> {b}\n{shown}\n{head}<{a}><c> {tail}</c>\n\n{b} --> {c}\n{head} {tail}\n \n\n"
    shown = f"{head} {tail}"
FORMS = {
    "clip.srt": SRT.encode(),
    "CLIP.SRT": SRT.replace("\n", "\r\n").encode("utf-16"),
    "clip.mp4.srt": SRT.encode("cp1252"),
    "clip.vtt": VTT.encode("utf-8-sig"),
    "clip.en-GB.vtt": ROLLING.encode(),
}


@pytest.fixture
def video(footage, tmp_path):
    return shutil.copy(footage / "trip.mp4", tmp_path / "clip.mp4")


def heard(path):
    return [(cue.start, cue.end, cue.text) for cue in kinoseek.transcript(path)]


@pytest.mark.parametrize("name", FORMS)
def test_subtitles_beside_a_video(video, name):
    (video.parent / name).write_bytes(FORMS[name])
    for other in ("clip.de.srt", "clip.2.srt"):
        (video.parent / other).write_text(SRT.replace("salt", "Salz"))

    assert heard(video) == CUES


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mov_text"), ("a.mkv", "ass"), ("a.ass", "ass")])
def test_subtitles_inside_a_video_and_ass_files(video, name, codec):
    (video.parent / "lines.srt").write_text(SRT)
    picture = [] if name == "a.ass" else ["-i", video, "-c:v", "copy"]
    ffmpeg("-i", video.parent / "lines.srt", *picture, "-c:s", codec, video.parent / name)

    assert heard(video.parent / name) == CUES


def test_a_bad_subtitle_file_is_named(video):
    video.with_suffix(".srt").write_text("<html>Not found</html>")

    with pytest.raises(MediaError, match=r"clip\.srt has no subtitle cues"):
        kinoseek.transcript(video)


def test_speech_is_recognised_at_its_time_and_a_tone_is_not(tmp_path):
    subprocess.run(
        ["espeak-ng", "-s", "140", "-w", tmp_path / "a.wav", "Good morning. The weather is very nice today."],
        check=True,
    )
    picture = slideshow(tmp_path / "picture.mp4", [("coffee", 45)], rate=1)
    ffmpeg("-i", picture, "-i", tmp_path / "a.wav", "-af", "adelay=37000", "-c:v", "copy", tmp_path / "talk.mp4")
    ffmpeg("-i", picture, "-f", "lavfi", "-i", "sine=d=9", "-c:v", "copy", tmp_path / "tone.mp4")

    rows = run("transcript", tmp_path / "talk.mp4", "--json").rows

    assert (list(rows[0]), rows[0]["origin"]) == (["start", "end", "text", "origin", "words"], "speech")
    assert "weather" in " ".join(row["text"] for row in rows)
    assert 36 < rows[0]["start"] < rows[-1]["end"] < 42.5
    assert heard(tmp_path / "tone.mp4") == heard(picture) == []


@pytest.mark.shared
def test_every_form_of_an_outside_generator(kit):
    folder, expected = kit
    for name, facts in expected["subtitles"].items():
        assert heard(folder / facts["video"]) == [tuple(cue.values()) for cue in expected["cues"]], name


@pytest.mark.shared
def test_real_rolling_captions_equal_their_plain_copy():
    rolling, plain = (heard(SHARED / "data" / "narrated" / f"manifesto.{kind}") for kind in ("vtt", "srt"))

    assert [(start, text) for start, _, text in rolling] == [(start, text) for start, _, text in plain]
    assert all(len(heard(path)) > 1 for path in (SHARED / "data" / "subtitles").glob("*") if path.suffix != ".json")
    assert kinoseek.transcript(SHARED / "data" / "narrated" / "nasa_13013.mp4")[0].origin == "embedded"
