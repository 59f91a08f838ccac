"""The cache of `curate`, `eval` and `train` keeps to its size, and losing it costs the library nothing."""

import contextlib

import kinoseek
from kinoseek.core.types import MediaInfo
from kinoseek.pipeline.cache import Cache
from kinoseek.pipeline.stage import Result

RESULT = Result(MediaInfo("video", 1.0, 2, 2), bytes(100_000))


def run_with(folder, put=(), get=()):
    with contextlib.closing(Cache(folder)) as cache:
        for name in put:
            cache.put_result(name, "key", RESULT)
        return [name for name in get if cache.result(name, "key")]


def test_what_was_unused_for_longest_goes_but_never_what_the_last_run_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("KINOSEEK_CACHE_GB", "0.00035")
    run_with(tmp_path, put="abc")
    run_with(tmp_path, get="a")

    run_with(tmp_path, put="de")

    assert (tmp_path / "cache.sqlite").stat().st_size < 350_000
    assert run_with(tmp_path, get="abcde") == ["a", "d", "e"]
    run_with(tmp_path, put="fghij")
    assert run_with(tmp_path, get="adefghij") == list("fghij")


def test_a_damaged_cache_is_started_anew_and_the_library_is_untouched(footage, opened, library):
    opened.index(footage)
    record = (library / "library.sqlite").read_bytes()
    shots = kinoseek.shots(footage / "trip.mp4")

    (library / "cache.sqlite").write_bytes(b"rubbish" * 1000)

    assert kinoseek.shots(footage / "trip.mp4") == shots
    assert (library / "library.sqlite").read_bytes() == record


def test_classify_reads_the_vectors_that_index_made(footage, opened, fake_model, monkeypatch):
    opened.index(footage)
    monkeypatch.setattr("kinoseek.pipeline.engine.LocalEngine.process", None)

    [row] = kinoseek.classify(footage / "photos2", ["coins", "cat"], model=fake_model)

    assert row.label == "coins"
