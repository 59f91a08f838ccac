"""Filters, and the facts that files state of themselves."""

import datetime
import os
import shutil

import pytest
from commands import run
from footage import X264, ffmpeg, photo, slideshow
from PIL import ExifTags, Image

import kinoseek


def test_filters_by_kind_length_and_date(footage, tmp_path, opened):
    shutil.copytree(footage, folder := tmp_path / "copy")
    os.utime(folder / "photos" / "bricks.png", (0, datetime.datetime(2019, 5, 4, 23, 59).timestamp()))
    day = datetime.date(2019, 5, 4)
    opened.index(folder)

    def names(**rules):
        return {hit.path.stem for hit in opened.search("a cat", only=kinoseek.Filter(**rules))}

    assert names(kind="video") == names(min_length=20) == {"trip"}
    assert names(kind="photo") == names(max_length=19.9) == {"astronaut", "bricks", "coins"}
    assert names(since=day, until=day) == {"bricks"}
    assert names(since=day + datetime.timedelta(1), kind="photo") == {"astronaut", "coins"}
    assert names(until=datetime.date(2, 1, 1)) == set()


def test_a_file_that_says_when_it_was_shot_is_dated_by_that(footage, tmp_path, opened):
    (folder := tmp_path / "copied today").mkdir()
    for name, taken in {"camera": "2011:03:09 23:59:00", "unset": "0000:00:00 00:00:00"}.items():
        (exif := Image.Exif()).get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
        Image.fromarray(photo("coins")).save(folder / f"{name}.jpg", exif=exif)
    noon = datetime.datetime(2011, 3, 9, 12).astimezone(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    tags = {
        "camcorder.mp4": [f"creation_time={noon}"],
        "recorder.mkv": [f"creation_time={noon}"],
        "phone.mov": ["com.apple.quicktime.creationdate=2011-03-09T23:30:00-0800", "creation_time=2020-01-01"],
    }
    for name, own in tags.items():
        options = [word for tag in own for word in ("-metadata", tag)]
        options += ["-movflags", "use_metadata_tags"] * (name == "phone.mov")
        ffmpeg("-i", footage / "trip.mp4", "-t", 1, "-c", "copy", *options, folder / name)
    opened.index(folder)
    found = [
        {hit.path.stem for hit in opened.search(only=kinoseek.Filter(since=day, until=day))}
        for day in (datetime.date(2011, 3, 9), datetime.date.fromtimestamp((folder / "unset.jpg").stat().st_mtime))
    ]

    assert found == [{"camera", "camcorder", "recorder", "phone"}, {"unset"}]


@pytest.fixture
def shoot(tmp_path, opened):
    folder = tmp_path / "shoot"
    folder.mkdir()
    tags = ["-timecode", "14:02:11:05", "-metadata:s:v", "reel_name=A007", "-movflags", "use_metadata_tags"]
    tags += ["-metadata", "com.apple.quicktime.make=Apple", "-metadata", "com.apple.quicktime.model=iPhone 15"]
    slideshow(folder / "one.mov", [(photo("chelsea", (1280, 720)), 4), (photo("rocket", (1280, 720)), 3)], *X264, *tags)
    slideshow(folder / "two.mp4", [("coffee", 3)], rate=50)
    opened.index(folder)
    shutil.rmtree(folder)  # all of it must come from the catalogue
    return opened


@pytest.mark.parametrize(
    ("option", "value", "name"),
    [("--camera", "iphone", "one"), ("--reel", "a007", "one"), ("--min-size", 720, "one"), ("--rate", 50, "two")],
)
def test_a_filter_alone_lists_the_files(shoot, option, value, name):
    [row] = run("search", option, value, "--json").rows

    assert (os.path.basename(row["path"])[:3], row["start"], row["weak"], row["offline"]) == (name, 0, False, True)


def test_camera_reel_size_rate_and_timecode_are_found_by_a_plain_query(shoot):
    firsts = {query: shoot.search(query)[0] for query in ("iPhone", "A007", "720p", "50 fps", "14:02:14:10")}

    assert [(hit.path.stem, hit.weak) for hit in firsts.values()] == [
        (name, False) for name in ["one", "one", "one", "two", "one"]
    ]
    assert (firsts["14:02:14:10"].time, firsts["14:02:14:10"].timecode) == (3.2, "14:02:14:10")
    assert shoot.search("a rocket")[0].timecode == "14:02:15:05"
