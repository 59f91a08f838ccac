"""The vector index gives what an exact scan gives, and looks after itself."""

import os
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest
from made_up import add_video

import kinoseek
from kinoseek.core.types import unit
from kinoseek.models.probes import caption_bank
from kinoseek.signals.picture.browsing import records_of
from kinoseek.signals.picture.index import codes, upkeep, view

QUERIES = ["a dog on a beach", "a man plays the guitar", "cooking pasta", "a football match", "a rocket launch"]


def add_files(library, numbers):
    """Each is a run of similar vectors near a few captions of the bank, as frames of a scene are."""
    bank = library.encoder.bank
    with library.catalogue.transaction():
        for number in numbers:
            rng = np.random.default_rng(number)
            count = int(rng.integers(1, 24))
            scene = rng.dirichlet([1] * 3) @ bank[rng.integers(len(bank), size=3)] - 0.8 * bank.mean(0)
            vectors = unit(scene + 0.3 * bank[rng.integers(len(bank), size=count)])
            add_video(library, library.folder.parent / "archive", f"{number % 20}/{number}.mp4", vectors)


@pytest.fixture(scope="module")
def built(encoder, tmp_path_factory):
    with (
        pytest.MonkeyPatch.context() as patch,
        kinoseek.Library(tmp_path_factory.mktemp("built") / "library") as library,
    ):
        patch.setattr(upkeep, "MAX_LOOSE", 1000)
        patch.setattr(upkeep, "_MAX_SEGMENT", 8000)
        library.encoder = encoder
        add_files(library, range(1000))
        library.warm_up()
    return library.folder


@pytest.fixture
def archive(built, library, encoder, monkeypatch):
    monkeypatch.setattr(upkeep, "MAX_LOOSE", 1000)
    monkeypatch.setattr(upkeep, "_MAX_SEGMENT", 8000)
    shutil.copytree(built, library)
    with kinoseek.Library() as opened:
        opened.encoder = encoder
        opened.warm_up()
        yield opened


def segments(library):
    return sorted(library.folder.glob("index/*/*.segment"))


def exact(library, queries=QUERIES, **options):
    """The same catalogue with no index at all."""
    folder = library.folder.with_name("exact")
    folder.mkdir(exist_ok=True)
    shutil.copy(library.folder / "library.sqlite", folder)
    with pytest.MonkeyPatch.context() as patch, kinoseek.Library(folder) as plain:
        patch.setattr(upkeep, "MAX_LOOSE", 10**9)
        plain.encoder = library.encoder
        return places(plain.search(queries, **options))


def places(hits):
    return [(hit.query, hit.path.name, hit.start, hit.end) for hit in hits]


def test_hits_equal_an_exact_scan_with_and_without_filters(archive, built):
    folder = built.parent / "archive" / "7"
    long = kinoseek.Filter(min_length=40)

    assert len(segments(archive)) == 2
    for options in ({}, {"per": "file"}, {"within": folder}, {"only": long}, {"within": folder, "only": long}):
        assert places(archive.search(QUERIES, **options)) == exact(archive, **options)
    assert len(archive.search(QUERIES[0], per="file", top=5000)) == 1000


def test_scanning_only_the_likeliest_clusters_finds_nearly_all_the_best(archive, monkeypatch):
    scanned = []
    products = codes.products
    monkeypatch.setattr(codes, "products", lambda some, query: scanned.append(len(some)) or products(some, query))
    monkeypatch.setattr(view, "_MIN_SCANNED", 4000)
    monkeypatch.setattr(view, "_SCANNED_A_CANDIDATE", 0)

    queries = [*QUERIES, *caption_bank()[::15]]  # five alone leave the share to chance
    found = places(archive.search(queries, per="file"))

    assert 0 < sum(scanned) / len(queries) < 0.4 * 12_000
    assert len({*found} & {*exact(archive, queries, per="file")}) >= 0.9 * len(found)


def test_an_added_file_is_found_without_a_rebuild_and_many_are_merged(archive):
    before = segments(archive)
    add_files(archive, [1000])
    assert len(archive.search(QUERIES[0], per="file", top=5000)) == 1001
    assert segments(archive) == before

    add_files(archive, range(1001, 1250))
    assert places(archive.search(QUERIES)) == exact(archive)
    assert (len(segments(archive)), len({*segments(archive)} & {*before})) == (2, 1)


@pytest.mark.parametrize("damage", ["missing", "cut short", "overwritten"])
def test_a_damaged_index_is_rebuilt_even_while_it_is_open(archive, damage):
    expected = places(archive.search(QUERIES))
    path = segments(archive)[0]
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


def first_vector(library, hit):
    return records_of(library.catalogue, library.encoder, int(hit.asset, 16))["vector"][0].tobytes()


def holding(library, vector):
    return [file for file in library.folder.rglob("*.*") if file.is_file() and vector in file.read_bytes()]


def test_what_is_forgotten_leaves_the_index_and_the_rest_of_its_segment_stays(archive, monkeypatch):
    [best] = archive.search(QUERIES[0], top=1)
    vector = first_vector(archive, best)
    size = sum(segment.stat().st_size for segment in segments(archive))
    assert {file.suffix for file in holding(archive, vector)} >= {".segment"}
    monkeypatch.setattr(upkeep, "clustered", None)  # building a segment anew would now fail

    archive.forget(best.path)

    assert not holding(archive, vector)
    assert 0.99 * size < sum(segment.stat().st_size for segment in segments(archive)) < size
    assert places(archive.search(QUERIES)) == exact(archive)


def test_where_mapped_files_cannot_be_deleted_forgetting_and_merging_still_work(archive, encoder, monkeypatch):
    unlink = Path.unlink

    def as_on_windows(path, missing_ok=False):
        if str(path) in {mapping.path for mapping in psutil.Process().memory_maps()}:
            raise PermissionError(13, "The file is being used by another process", str(path))
        unlink(path, missing_ok)

    monkeypatch.setattr(Path, "unlink", as_on_windows)
    [best] = archive.search(QUERIES[0], top=1)
    vector = first_vector(archive, best)
    with kinoseek.Library() as other:  # as a running server is
        other.encoder = encoder
        other.warm_up()
        archive.forget(best.path)
        assert holding(archive, vector)
        add_files(archive, range(1000, 1250))

        assert places(archive.search(QUERIES)) == exact(archive)
        assert places(other.search(QUERIES)) == exact(archive)
    archive.close()
    archive.warm_up()

    assert not holding(archive, vector)
    assert len(segments(archive)) == 2
