"""A file's facts, from files that the ffmpeg program wrote."""

import random
import struct
from fractions import Fraction

import pytest
from commands import SHARED
from footage import X264, encode, ffmpeg, film, photo
from PIL import ExifTags, Image
from timecode import Timecode

from kinoseek.media.cameras import camera_of_tags
from kinoseek.media.facts import Facts, SoundTrack
from kinoseek.media.source import read_file_facts
from kinoseek.media.timecode import Timebase, nominal_rate, parse_timecode

FILM, NTSC, DOUBLE = (Fraction(rate, 1001) for rate in (24000, 30000, 60000))


def source(path, rate, *options):
    return encode(path, film()[:30], *options, *X264, "-s", "64x48", rate=rate)


@pytest.mark.parametrize(
    ("rate", "drop"),
    [(FILM, False), (Fraction(25), False), (NTSC, False), (NTSC, True), (DOUBLE, False), (DOUBLE, True)],
)
def test_timecodes_agree_with_another_implementation(rate, drop):
    timebase, rng = Timebase(rate, drop), random.Random(0)
    near_minutes = [timebase.frame(0, rng.randrange(1, 1440)) + rng.randrange(-5, 6) for _ in range(1000)]
    for frame in [0, *near_minutes, *rng.sample(range(timebase.frame(24)), 1000)]:
        label = str(Timecode(f"{float(rate):.5g}", force_non_drop_frame=not drop, frames=frame + 1))
        assert timebase.label(frame) == label
        assert parse_timecode(label, rate) == (timebase, frame)
    assert timebase.label(timebase.frame(24)) == timebase.label(0)


def test_facts_hold_the_tags_and_all_sound_tracks_and_survive_storage(tmp_path):
    sounds = ["-f", "lavfi", "-i", "sine=d=1:r=48000", "-map", 0, "-map", 1, "-map", 1, "-ac:a:0", 2, "-c:a", "alac"]
    tags = ["-metadata", "make=Canon", "-metadata", "model=Canon EOS R5", "-metadata:s:v", "reel_name=A001"]
    facts = read_file_facts(source(tmp_path / "a.mov", 25, *sounds, *tags, "-timecode", "10:00:00:20"))
    assert (facts.width, facts.height, facts.rate, facts.start, facts.end) == (64, 48, 25, 0, 1.2)
    assert (facts.codec, facts.camera, facts.reel) == ("h264", "Canon EOS R5", "A001")
    assert facts.sound_tracks == (SoundTrack(2, 48000), SoundTrack(1, 48000))
    assert [facts.timecode_at(time) for time in (0, 0.199, 0.2)] == ["10:00:00:20", "10:00:01:00", "10:00:01:00"]
    assert Facts.from_json(facts.to_json()) == facts


def test_timecode_is_read_at_its_own_rate_and_with_its_own_flag(tmp_path):
    slow, fast = source(tmp_path / "slow.mov", NTSC, "-timecode", "01:00:00;20"), source(tmp_path / "fast.mov", DOUBLE)
    ffmpeg("-i", fast, "-i", slow, "-map", "0:v", "-map", "1:d", "-c", "copy", tmp_path / "both.mov")
    entry = b"tmcd" + bytes(7) + b"\1" + bytes(7)  # the flags follow, and the program clears them as it copies
    (tmp_path / "both.mov").write_bytes((tmp_path / "both.mov").read_bytes().replace(entry + b"\0", entry + b"\1"))
    facts = read_file_facts(tmp_path / "both.mov")
    assert (facts.rate, facts.timecode.timebase) == (DOUBLE, Timebase(NTSC, drop=True))
    assert facts.timecode_at(float(21 / DOUBLE)) == "01:00:01;00"

    phone = read_file_facts(source(tmp_path / "phone.mov", 30, "-timecode", "16:37:10;02"))
    assert phone.timecode.frame / phone.rate == Fraction(298851, 5)  # where Final Cut Pro anchors such a clip


def test_without_timecode_a_video_counts_from_zero_and_a_photo_has_none(tmp_path):
    assert read_file_facts(source(tmp_path / "a.mkv", NTSC)).timecode_at(1.001) == "00:00:01:00"
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "NIKON CORPORATION", ExifTags.Base.Model: "NIKON D850\0 "})
    Image.fromarray(photo("coffee")).save(tmp_path / "a.jpg", exif=exif)
    facts = read_file_facts(tmp_path / "a.jpg")
    assert (facts.kind, facts.rate, facts.camera, facts.timecode_at(0)) == ("photo", None, "NIKON D850", None)


@pytest.mark.parametrize(
    ("finest", "average", "expected"),
    [
        ("359/12", "359/12", NTSC),
        ("2997/100", None, NTSC),
        ("120", "29.917", NTSC),
        ("600", "27.5", NTSC),
        ("120", "11", NTSC),
        ("200/7", "21.7", NTSC),
        ("30", "29.98", 30),
        ("60", "11", 60),
        ("120", "120", 120),
        ("25/2", "25/2", Fraction(25, 2)),
    ],
)
def test_uneven_rates_count_as_a_standard_one(finest, average, expected):
    assert nominal_rate(Fraction(finest), average and Fraction(average), typical=lambda: Fraction(29)) == expected


@pytest.mark.parametrize(
    ("tags", "camera"),
    [
        ({"com.android.manufacturer": "Google", "com.android.model": "Pixel 8"}, "Google Pixel 8"),
        ({"encoder": "DJIMavic3", "handler_name": "VideoHandler"}, "DJI Mavic3"),
        ({"company_name": "CANON", "product_name": "EOS C300"}, "CANON EOS C300"),
        ({"company_name": "FFmpeg", "product_name": "OP1a Muxer"}, None),
        ({"encoded_by": "ZOOM F8", "time_reference": "0"}, "ZOOM F8"),
        ({"encoder": "Lavf59.27.100"}, None),
    ],
)
def test_cameras_are_named_and_software_is_not(tags, camera):
    assert camera_of_tags(tags) == camera


def test_a_sony_camera_is_named_from_its_appended_description(tmp_path):
    path = source(tmp_path / "C0001.mp4", 25, "-brand", "XAVC")
    xml = b'\0\0\0\0<NonRealTimeMeta><Device manufacturer="Sony" modelName="ILCE-7M3"/></NonRealTimeMeta>'
    path.write_bytes(path.read_bytes() + struct.pack(">I4s", len(xml) + 8, b"meta") + xml)
    assert read_file_facts(path).camera == "Sony ILCE-7M3"


@pytest.mark.shared
def test_real_cameras():
    gopro = read_file_facts(SHARED / "data" / "cameras" / "gopro_karma.mp4")
    assert (gopro.camera, gopro.timecode_at(0), gopro.timecode.timebase.rate) == ("GoPro HERO5", "19:26:48:04", NTSC)
    phone = read_file_facts(SHARED / "data" / "cameras" / "iphone_dolby_vision.MOV")
    assert (phone.camera, phone.rate, phone.codec) == ("Apple iPhone 14 Pro", 30, "hevc")
