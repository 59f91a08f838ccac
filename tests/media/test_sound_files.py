"""A file with sound and no picture opens as a recording."""

import pytest
from footage import ffmpeg

import kinoseek
from kinoseek.core.errors import MediaError, NoPictureError
from kinoseek.media.opening import open_media

TONE = ["-f", "lavfi", "-i", "sine=d=3"]
COVER = ["-f", "lavfi", "-i", "color=d=0.04", "-map", "0", "-map", "1", "-c:v", "png", "-disposition:v", "attached_pic"]
RECORDINGS = {
    "ZOOM0001.WAV": ["-c:a", "pcm_s24le", "-write_bext", "1"],
    "large.wav": ["-rf64", "always"],
    "no_header.mp3": ["-q:a", "5", "-write_xing", "0"],
    **{f"a.{ending}": [] for ending in ("m4a", "ogg", "mp4", "mkv", "aac", "caf")},
    **{f"cover.{ending}": COVER for ending in ("mp3", "flac", "mp4")},
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_has_a_length_and_no_pictures(tmp_path, name):
    ffmpeg(*TONE, *RECORDINGS[name], tmp_path / name)

    with open_media(tmp_path / name) as media:
        assert (media.info.kind, media.info.width, media.info.height, media.info.damage) == ("sound", None, None, None)
        assert media.info.duration == pytest.approx(3, abs=0.1)
        assert list(media.looks(2.5)) == []
        for request in (media.frame_times, media.every, lambda: media.at([0]), lambda: media.near([0])):
            with pytest.raises(NoPictureError):
                request()


def test_a_field_recorder_gives_the_day(tmp_path):
    ffmpeg(*TONE, "-write_bext", "1", "-metadata", "origination_date=2024-05-11", tmp_path / "a.wav")

    with open_media(tmp_path / "a.wav") as media:
        assert media.info.day == "2024-05-11"


@pytest.mark.parametrize("ending", ["mp3", "wav", "flac", "aac", "ac3", "h264", "mjpeg", "dav", "tga", "exr", "nef"])
def test_a_name_alone_does_not_make_media(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    path.write_bytes(b"<html>404</html>" * 50)

    with pytest.raises(MediaError), open_media(path) as media:
        print(media.info)


def test_a_recording_has_no_shots(tmp_path):
    ffmpeg(*TONE, tmp_path / "a.mp4")

    with pytest.raises(MediaError, match="sound only"):
        kinoseek.shots(tmp_path / "a.mp4")
