"""Numbered frames of one shot are one video. Other numbered pictures are not."""

import os
from pathlib import Path

import numpy as np
import pytest
from footage import number_on, numbered, pan, photo
from PIL import Image, ImageDraw

from kinoseek.media.discover import inspector, survey
from kinoseek.media.files import is_file
from kinoseek.media.identity import fingerprint, stamp
from kinoseek.media.opening import open_media
from kinoseek.media.video import Video

SUBJECTS = ["chelsea", "rocket", "coffee", "astronaut", "camera", "brick"]


def save(folder, pictures, pattern="shot.{:04}.png", first=1, **options):
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(pictures, first):
        Image.fromarray(picture).save(folder / pattern.format(number), compress_level=1, **options)


def shot(count):
    return [numbered(frame.astype(np.uint8), number) for number, frame in enumerate(pan("coffee", count, speed=2))]


def different_things(count):
    return [np.roll(photo(SUBJECTS[number % 6]), 37 * number, 1) for number in range(count)]


def pages(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        page = Image.new("L", (320, 192), 255)
        for line in range(12):
            ImageDraw.Draw(page).text((20, 8 + 14 * line), "".join(rng.choice(list("abcdefghij  "), 50)))
        yield np.asarray(page)


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    root = tmp_path_factory.mktemp("numbered")
    rng = np.random.default_rng(0)
    camera = Image.Exif()
    camera[0x010F] = "Maker"
    save(root / "shot", shot(30))
    save(root / "unpadded", shot(20), "{}.jpg", first=0)
    save(
        root / "still scene",
        [photo("rocket") // 2 + rng.integers(6, size=(192, 320, 3), dtype=np.uint8) for _ in range(20)],
    )
    save(root / "dropped frame", shot(24), "f_{:03}_beauty.tif")
    (root / "dropped frame/f_007_beauty.tif").unlink()
    save(
        root / "mixed", [*different_things(5), *shot(18), photo("camera"), *shot(20), *different_things(2)], "{:03}.jpg"
    )
    save(root / "different things", different_things(20), "IMG_{:04}.jpg")
    save(root / "burst", shot(20), "IMG_{:04}.jpg", exif=camera)
    save(root / "short burst", shot(8), "IMG_{:04}.jpg")
    save(root / "poses", [np.roll(photo("chelsea"), rng.integers(-5, 5, 2), (0, 1)) for _ in range(20)], "{}.jpg")
    save(root / "pages", pages(20), "page{}.png")
    save(root / "copies", [photo("coffee")] * 20, "{}.jpg")
    return root


@pytest.fixture(scope="module")
def surveyed(drive):
    return survey([drive]).files


@pytest.mark.parametrize(
    ("folder", "sequences", "photos"),
    [
        ("shot", ["shot.[0001-0030].png"], 0),
        ("unpadded", ["[0-19].jpg"], 0),
        ("still scene", ["shot.[0001-0020].png"], 0),
        ("dropped frame", ["f_[001-024]_beauty.tif"], 0),
        ("mixed", ["[006-023].jpg", "[025-044].jpg"], 8),
        ("different things", [], 20),
        ("burst", [], 20),
        ("short burst", [], 8),
        ("poses", [], 20),
        ("pages", [], 20),
        ("copies", [], 20),
    ],
)
def test_content_tells_a_sequence(drive, surveyed, folder, sequences, photos):
    here = {path: found for path, found in surveyed.items() if Path(path).parent.name == folder}

    assert sorted(os.path.basename(found.source) for found in here.values() if found.source) == sequences
    assert len(here) == len(sequences) + photos
    frames = [companion.path for found in here.values() for companion in found.companions]
    assert sorted([*here, *frames]) == sorted(map(str, (drive / folder).iterdir()))
    for path, found in here.items():
        assert stamp(Path(found.source or path))[:2] == found[:2]


def test_what_is_known_is_not_looked_into_again(drive, surveyed, monkeypatch):
    monkeypatch.setattr(inspector.Inspector, "ask", None)

    again = survey([drive], known=lambda path, version: path in surveyed and surveyed[path].version == version)

    assert again.files == surveyed


def test_a_sequence_opens_as_a_video_of_all_its_frames(drive):
    with open_media(drive / "shot/shot.[0001-0030].png") as video:
        assert isinstance(video, Video)
        assert [number_on(picture.rgb()) for picture in video.every()] == list(range(30))
        assert [number_on(picture.rgb()) for picture in video.at([0.5, 1.0])] == [12, 24]
        assert all(number_on(look.rgb()) == round(24 * look.time) for look in video.looks(0.5))
        info = video.info

    assert (info.kind, info.duration, info.width, info.height, info.damage) == ("video", 1.25, 320, 192, None)


def test_its_stamp_and_fingerprint_cover_every_frame_and_damage_costs_one(tmp_path):
    save(tmp_path, shot(5))
    source = tmp_path / "shot.[0001-0004].png"
    before = stamp(source), fingerprint(source)
    (tmp_path / "shot.0005.png").unlink()
    assert (stamp(source), fingerprint(source)) == before

    frame = tmp_path / "shot.0003.png"
    frame.write_bytes(frame.read_bytes()[:999])

    assert stamp(source) != before[0]
    assert fingerprint(source) != before[1]
    with open_media(source) as video:
        assert [number_on(picture.rgb()) for picture in video.every()] == [0, 1, 3]
        assert video.info.damage
    assert is_file(source)
    assert not is_file(tmp_path / "shot.[0005-0009].png")
