"""Subtitle files and tracks that hold no speech, or are not what they seem."""

import os

import pytest
from footage import ffmpeg
from systems import make_pipe

from kinoseek.media.cues import Cue, Word, pack_cues, unpack_cues
from kinoseek.media.discover import survey
from kinoseek.media.sidecars import sidecar_of
from kinoseek.media.subtitles import embedded_subtitles, read_subtitles

READINGS = {
    "dji": '<font size="28">SrtCnt : {n}, DiffTime : 33ms\n2025-03-01 09:00:{n:02},120,456\n[iso : 110] '
    "[shutter : 1/200.0] [color_md : default] [latitude: 48.1{n:03}] [rel_alt: 1.{n} abs_alt: 50.2] </font>",
    "dji phantom": "HOME(11.5751,48.1372) 2019.08.05 14:11:{n:02}\nGPS(11.5751,48.1373,16) BAROMETER:1.{n}\nEV:0",
    "dji mini": "F/2.8, SS 320.00, ISO 100, EV 0, GPS (8.6512, 47.1201, 19), D 2{n}.5m, H.S 0.00m/s, V.S -0.00m/s",
    "goggles": "signal:4 ch:1 flightTime:{n} uavBat:16.5V glsBat:11.9V delay:27ms bitrate:25.4Mbps rcSignal:0",
    "autel": "HOME(W: 122.1234, N: 47.6543) 2022-01-05 10:00:{n:02}\nISO:100 F-NUM:2.8\nF.PRY (1.2°, -3.0°, {n}.0°)",
    "parrot": "Altitude above the takeoff point: {n} m | Speed over the ground: 3 m/s | Battery: 80 %",
    "nmea": "gsensori,4,512,-012,{n:03},051;$GPRMC,1000{n:02}.000,A,5130.1234,N,00007.5678,W,24.1,87.0,010524,,,A*6C",
    "dashcam": "2024/05/01 10:00:{n:02} 45 KM/H N51.50{n:02} W0.1275 High Street",
    "speed": "{n} mph",
    "date": "Mon, May 6, 2024 10:{n:02} AM",
    "japanese date": "2024年5月6日 10時{n:02}分",
    "timecode": "01:00:00:{n:02}",
}
SPEECH = {
    "counting": "{n}",
    "numbered": "This is line number {n} of the talk",
    "scores": "It is {n} to 3, with 45 minutes played",
    "times": "At 10:15:{n:02} the witness left the building by the back door",
    "speakers": "Speaker {n}: yes",
    "music": "♪",
}


def write_srt(path, texts):
    def clock(seconds):
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02},000"

    path.write_text("".join(f"{n + 1}\n{clock(n)} --> {clock(n + 1)}\n{t}\n\n" for n, t in enumerate(texts)), "utf-8")
    return path


@pytest.mark.parametrize("kind", READINGS)
def test_a_cameras_readings_give_no_cues(tmp_path, kind):
    assert read_subtitles(write_srt(tmp_path / "a.srt", [READINGS[kind].format(n=n) for n in range(20)])) == []


@pytest.mark.parametrize("kind", SPEECH)
def test_speech_with_numbers_is_kept(tmp_path, kind):
    texts = [SPEECH[kind].format(n=n) for n in range(20)]

    assert [cue.text for cue in read_subtitles(write_srt(tmp_path / "a.srt", texts))] == texts


@pytest.mark.parametrize("kind", READINGS)
def test_a_file_of_readings_gives_way_to_real_subtitles(tmp_path, kind):
    video = tmp_path / "flight.mp4"
    video.touch()
    write_srt(tmp_path / "flight.SRT", [READINGS[kind].format(n=n) for n in range(20)])
    speech = write_srt(tmp_path / "flight.en.srt", ["Here is the harbour."])

    assert sidecar_of(video) == speech
    assert [companion.path for companion in survey([tmp_path]).files[str(video)].companions] == [str(speech)]


def test_readings_above_the_size_limit_are_no_error(tmp_path):
    path = write_srt(tmp_path / "a.srt", [READINGS["dji"].format(n=n % 60) for n in range(2000)])
    os.truncate(path, 60_000_000)

    assert read_subtitles(path) == []


def test_a_track_of_readings_gives_way_to_real_subtitles(tmp_path):
    readings = write_srt(tmp_path / "a.srt", [READINGS["dji mini"].format(n=n) for n in range(3)])
    speech = write_srt(tmp_path / "b.srt", ["Hello"])
    inputs = ["-f", "lavfi", "-i", "color=s=32x32:r=1:d=3", "-i", readings, "-i", speech]
    ffmpeg(*inputs, "-map", "0", "-map", "1", "-map", "2", "-c:s", "mov_text", tmp_path / "a.mp4")

    with open(tmp_path / "a.mp4", "rb") as file:
        file.seek(7)
        assert embedded_subtitles(file) == [Cue(0, 1, "Hello", "embedded")]
        assert file.tell() == 7


def test_a_pipe_is_refused_rather_than_waited_for(tmp_path):
    make_pipe(tmp_path / "v.srt")

    with pytest.raises(OSError, match="not a regular file"):
        read_subtitles(tmp_path / "v.srt")


@pytest.mark.parametrize("blank", [" ", "\n", " \n"])
def test_a_megabyte_of_blanks_within_a_cue_is_read(tmp_path, blank):
    """In quadratic time this would take hours."""
    path = write_srt(tmp_path / "a.srt", ["one" + blank * 1_000_000 + "two", "three"])

    assert [cue.text for cue in read_subtitles(path)] == ["one two", "three"]


def test_a_megabyte_of_unclosed_braces_is_read(tmp_path):
    [cue] = read_subtitles(write_srt(tmp_path / "a.srt", ["one" + "{" * 1_000_000 + "two"]))

    assert cue.text.replace("{", "") == "onetwo"


def test_cues_are_stored_with_their_words_and_read_without():
    cues = [Cue(1, 2, "Hi there", "speech", (Word(1, 1.5, "Hi"), Word(1.5, 2, "there"))), Cue(3, 4, "é", "sidecar")]

    assert unpack_cues(pack_cues(cues)) == cues
    assert unpack_cues(b'[[3.0, 4.0, "\\u00e9", "sidecar"]]') == cues[1:]
