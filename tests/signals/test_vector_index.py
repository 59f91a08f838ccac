"""The search index gives what an exact scan gives, and looks after itself."""

import datetime
import os
import shutil

import numpy as np
import pytest
from footage import ffmpeg, photo
from PIL import ExifTags, Image

import kinoseek
from kinoseek.core.types import Clip, MediaInfo, unit
from kinoseek.pipeline.stage import Outcome, Result
from kinoseek.signals.picture.index import upkeep, view
from kinoseek.signals.picture.records import record_type, set_vectors

QUERIES = ["a dog on a beach", "a man plays the guitar", "cooking pasta", "a football match", "a rocket launch"]


def add_files(library, numbers):
    """Each is a run of similar vectors near a few captions of the bank, as frames of a scene are."""
    encoder, bank = library.encoder, library.encoder.bank
    library.catalogue.set(model=encoder.ref.name, revision=encoder.ref.revision)
    with library.store.transaction():
        for number in numbers:
            rng = np.random.default_rng(number)
            records = np.zeros(count := int(rng.integers(1, 24)), record_type(768))
            scene = rng.dirichlet([1] * 3) @ bank[rng.integers(len(bank), size=3)] - 0.8 * bank.mean(0)
            set_vectors(records, unit(scene + 0.3 * bank[rng.integers(len(bank), size=count)]), bank, encoder.bank_id)
            records["start"] = records["time"] = 2 * np.arange(count)
            records["end"] = records["start"] + 2
            result = Result(MediaInfo("video", 2 * count, 64, 64), records.tobytes())
            library.store.put_result(f"f{number}", "key", result)
            path = library.folder.parent / "archive" / str(number % 20) / f"{number}.mp4"
            library.catalogue.record(Outcome(Clip(path), f"f{number}", result), None, "key")


@pytest.fixture
def archive(encoder, monkeypatch):
    monkeypatch.setattr(upkeep, "MOST_LOOSE", 1000)
    monkeypatch.setattr(upkeep, "_MOST_A_SEGMENT", 8000)
    monkeypatch.setattr(view, "_LEAST_SCANNED", 0)
    with kinoseek.Library() as library:
        library.encoder = encoder
        add_files(library, range(1000))
        library.warm_up()
        yield library


def segments(library):
    return sorted(library.folder.glob("index/*/*.segment"))


def exact(library, tmp_path, **options):
    """The same catalogue with no index at all."""
    (folder := tmp_path / "exact").mkdir(exist_ok=True)
    shutil.copy(library.folder / "library.sqlite", folder)
    with pytest.MonkeyPatch.context() as patch, kinoseek.Library(folder) as plain:
        patch.setattr(upkeep, "MOST_LOOSE", 10**9)
        plain.encoder = library.encoder
        return places(plain.search(QUERIES, **options))


def places(hits):
    return [(hit.query, hit.path.name, hit.start, hit.end) for hit in hits]


def test_hits_equal_an_exact_scan_with_and_without_filters(archive, tmp_path):
    assert len(segments(archive)) == 2
    folder, long = tmp_path / "archive" / "7", kinoseek.Filter(min_length=40)
    for options in ({}, {"per": "file"}, {"within": folder}, {"only": long}, {"within": folder, "only": long}):
        assert places(archive.search(QUERIES, **options)) == exact(archive, tmp_path, **options)
    assert len(archive.search(QUERIES[0], per="file", top=5000)) == 1000


def test_an_added_file_is_found_without_a_rebuild_and_many_are_merged(archive, tmp_path):
    before = segments(archive)
    add_files(archive, [1000])
    assert len(archive.search(QUERIES[0], per="file", top=5000)) == 1001
    assert segments(archive) == before

    add_files(archive, range(1001, 1250))
    assert places(archive.search(QUERIES)) == exact(archive, tmp_path)
    assert (len(segments(archive)), len({*segments(archive)} & {*before})) == (2, 1)


@pytest.mark.parametrize("damage", ["missing", "cut short", "overwritten"])
def test_a_damaged_index_is_rebuilt_even_while_it_is_open(archive, damage):
    expected, path = places(archive.search(QUERIES)), segments(archive)[0]
    size = path.stat().st_size
    if damage == "missing":
        shutil.rmtree(archive.folder / "index")
    elif damage == "cut short":
        os.truncate(path, size // 9)
    else:
        with path.open("r+b") as file:
            file.seek(size // 2)
            file.write(bytes(size // 4))

    assert places(archive.search(QUERIES)) == expected
    assert sum(segment.stat().st_size for segment in segments(archive)) > size


def test_what_is_forgotten_leaves_the_index_too(archive):
    [best] = archive.search(QUERIES[0], top=1)
    vector = archive.records(best.path)["vector"][0].tobytes()
    holding = lambda: [file for file in archive.folder.rglob("*.segment") if vector in file.read_bytes()]  # noqa: E731
    assert holding()

    archive.forget(best.path)

    assert not holding()
    assert best.path not in [hit.path for hit in archive.search(QUERIES[0])]


def test_filters_by_kind_length_and_date(footage, tmp_path, encoder):
    shutil.copytree(footage, folder := tmp_path / "copy")
    os.utime(folder / "photos" / "bricks.png", (0, datetime.datetime(2019, 5, 4, 23, 59).timestamp()))
    day = datetime.date(2019, 5, 4)
    with kinoseek.Library() as library:
        library.encoder = encoder
        library.index(folder)

        def names(**rules):
            return {hit.path.stem for hit in library.search("a cat", only=kinoseek.Filter(**rules))}

        assert names(kind="video") == names(min_length=20) == {"trip"}
        assert names(kind="photo") == names(max_length=19.9) == {"astronaut", "bricks", "coins"}
        assert names(since=day, until=day) == {"bricks"}
        assert names(since=day + datetime.timedelta(1), kind="photo") == {"astronaut", "coins"}
        assert names(until=datetime.date(2, 1, 1)) == set()


def test_a_file_that_says_when_it_was_shot_is_dated_by_that(footage, tmp_path, encoder):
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
    with kinoseek.Library() as library:
        library.encoder = encoder
        library.index(folder)
        found = [
            {hit.path.stem for hit in library.search("a cat", only=kinoseek.Filter(since=day, until=day))}
            for day in (datetime.date(2011, 3, 9), datetime.date.fromtimestamp((folder / "unset.jpg").stat().st_mtime))
        ]

    assert found == [{"camera", "camcorder", "recorder", "phone"}, {"unset"}]
