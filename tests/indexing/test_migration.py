"""A library that the released code made opens whole. That code is taken from this repository's history."""

import contextlib
import copy
import json
import os
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest
from commands import run
from footage import X264, ffmpeg, save_photo, slideshow
from release import unpack_release
from systems import ODD_LETTER

import kinoseek
from kinoseek.core.errors import LibraryError
from kinoseek.models.encoder import Encoder
from kinoseek.pipeline.cache import Cache

QUERIES = ["a cat", "a space suit", "old money", "a launch pad at dusk", "a wall", "green plants"]
PHRASES = ["from beside", "from within", "good morning"]
MAKE = """
import json, pathlib, sys, kinoseek
from kinoseek.library.index import upkeep
upkeep.MOST_LOOSE = 4  # so that there is a search index
top, queries, phrases = pathlib.Path(sys.argv[1]), json.loads(sys.argv[2]), json.loads(sys.argv[3])
with kinoseek.Library(top / "library") as library:
    library.index([top / "home", top / "unplugged"], speech=True)
    embed_text, vectors = library.encoder.embed_text, {}
    def noted(texts):
        embedded = embed_text(texts)
        vectors.update(zip(texts, embedded.tolist()))
        return embedded
    library.encoder.embed_text = noted
    kinoseek.shots(top / "home" / "trip.mp4", library=library.folder)
    (top / "unplugged").rename(top / "away")
    print(json.dumps({
        "files": [[str(f.path), f.state, f.kind, f.duration, f.width] for f in library.status()],
        "ranking": [[h.query, str(h.path), h.score] for h in library.search(queries, per="file")],
        "lines": [[str(h.path), h.start, h.end, h.said] for p in phrases for h in library.search(said=p)],
    }))
    (top / "queries.json").write_text(json.dumps(vectors))
"""
AS_FORMAT_1 = """
DROP TABLE stills; DROP TABLE lines; DROP INDEX files_by_id; DROP INDEX files_by_vectors; DROP INDEX files_by_script;
ALTER TABLE files DROP COLUMN id; ALTER TABLE files DROP COLUMN content; ALTER TABLE files DROP COLUMN day;
ALTER TABLE files DROP COLUMN sidecar; ALTER TABLE files DROP COLUMN script;
DELETE FROM results WHERE key NOT LIKE 'embed/%'; DELETE FROM settings WHERE name NOT IN ('model', 'revision');
UPDATE files SET key = 'embed/1' WHERE key NOT NULL; UPDATE results SET key = 'embed/1';
PRAGMA user_version = 1;
"""


@pytest.fixture(scope="module")
def released(footage, tmp_path_factory):
    """A folder with footage and the library that the release made of it; and what the release then found."""
    top = tmp_path_factory.mktemp("released")
    unpack_release(top)
    home = shutil.copytree(footage, top / "home")
    (home / "trip.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nFrom beside.\n")
    (top / "inside.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nFrom within.\n")
    (home / "broken.mp4").write_text("not a video")
    (top / "unplugged").mkdir()
    ffmpeg(
        "-i", slideshow(top / "a.mp4", [("moon", 3)]), "-i", top / "inside.srt", "-c", "copy", top / "unplugged/in.mkv"
    )
    subprocess.run(["espeak-ng", "-s", "140", "-w", top / "a.wav", "Good morning. The weather is nice."], check=True)
    slideshow(home / "voice.mp4", [("grass", 4)], "-i", top / "a.wav", *X264)
    save_photo(top / "unplugged" / "deep" / f"caf{ODD_LETTER}.jpg", "camera")
    arguments = [sys.executable, "-c", MAKE, top, json.dumps(QUERIES), json.dumps(PHRASES)]
    found = subprocess.check_output(arguments, env=os.environ | {"PYTHONPATH": str(top / "src")})
    return top, json.loads(found)


@pytest.fixture
def old(released, library):
    shutil.copytree(released[0] / "library", library)
    return released


@pytest.fixture
def encoder(encoder, released):
    """Today's, but with the release's own vectors of the queries. Each conversion of a model rounds in its own way."""
    vectors = json.loads((released[0] / "queries.json").read_text())

    def embed_text(texts):
        return np.array([vectors.get(text) or encoder.embed_text([text])[0] for text in texts], np.float32)

    as_released = copy.copy(encoder)
    as_released.embed_text = embed_text
    return as_released


def found_now(encoder):
    with kinoseek.Library() as library:
        library.encoder = encoder
        return {
            "files": [[str(f.path), f.state, f.kind, f.duration, f.width] for f in library.status()],
            "ranking": [
                [h.query, str(h.path), pytest.approx(h.score, abs=1e-5)] for h in library.search(QUERIES, per="file")
            ],
            "lines": [[str(h.path), h.start, h.end, h.said] for p in PHRASES for h in library.search(said=p)],
        }


def column(library, sql):
    with contextlib.closing(sqlite3.connect(library / "library.sqlite")) as db:
        return db.execute(sql).fetchall()


def test_files_lines_thumbnails_ranking_and_the_search_index_are_the_same(old, library, encoder):
    thumbnails = column(library, "SELECT start, image FROM stills ORDER BY 1, 2")
    segments = sorted(library.rglob("*.segment"))

    assert found_now(encoder) == old[1]
    assert len(old[1]["lines"]) == 3
    assert column(library, "SELECT start, image FROM thumbnails ORDER BY 1, 2") == thumbnails
    assert segments and sorted(library.rglob("*.segment")) == segments
    assert kinoseek.prune() == []


def test_nothing_is_embedded_or_transcribed_again_and_the_new_tracks_are_added(old, library, monkeypatch):
    home = old[0] / "home"
    [(fingerprint, key, shots)] = column(library, "SELECT fingerprint, key, data FROM results WHERE key LIKE 'scan/%'")
    monkeypatch.setattr(Encoder, "tower", None)

    report = kinoseek.index(home, speech=True)

    assert (report.embedded, report.reused, report.transcribed, report.unchanged, report.failed) == (0, 0, 0, 5, 1)
    [trip] = [file for file in kinoseek.status() if file.path.name == "trip.mp4"]
    assert {"picture", "cuts", "facts", "speech"} <= {*trip.tracks}
    with contextlib.closing(Cache(library)) as cache:
        assert cache.result(fingerprint, key).data == shots


def test_a_kill_at_any_point_leaves_a_library_that_opens_whole(old, library, encoder):
    script = """
import os, sys, kinoseek
from kinoseek.core import atomic, database
steps = [int(sys.argv[1])]
def dying(function):
    def counted(*arguments, **options):
        steps[0] -= 1
        if not steps[0]:
            os._exit(9)
        return function(*arguments, **options)
    return counted
database.Database.execute = dying(database.Database.execute)
atomic._sync = dying(atomic._sync)
kinoseek.Library().catalogue
print(int(sys.argv[1]) - steps[0])
"""
    steps = int(subprocess.check_output([sys.executable, "-c", script, "100000"]))
    for step in (*range(10, steps, steps // 4), steps - 3, steps - 2):
        shutil.rmtree(library)
        shutil.copytree(old[0] / "library", library)

        assert subprocess.run([sys.executable, "-c", script, str(step)], capture_output=True).returncode == 9
        assert found_now(encoder) == old[1], step
        assert not list(library.glob("*draft*"))


def test_a_full_disk_leaves_the_old_library_as_it_was(old, library, encoder, monkeypatch):
    resource = pytest.importorskip("resource")
    before = (library / "library.sqlite").read_bytes()

    full = run("status", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (170_000, 170_000)))
    with monkeypatch.context() as patch, pytest.raises(LibraryError, match="more than its drive has free"):
        patch.setattr(shutil, "disk_usage", lambda path: shutil._ntuple_diskusage(0, 0, 1000))
        kinoseek.status()

    assert (full.status, "Traceback" in full.errors) == (1, False)
    assert (library / "library.sqlite").read_bytes() == before
    assert found_now(encoder) == old[1]


def test_a_library_of_format_1_opens_whole_and_gains_thumbnails(old, library, encoder):
    shutil.rmtree(library / "index")
    with contextlib.closing(sqlite3.connect(library / "library.sqlite")) as db:
        db.executescript(AS_FORMAT_1)

    assert found_now(encoder) == old[1] | {"lines": []}
    ids = [file.asset for file in kinoseek.status()]
    assert kinoseek.search("a cat", top=1)._repr_html_().count("base64,") == 1
    assert kinoseek.index(old[0] / "home").embedded == 5
    assert column(library, "SELECT count(DISTINCT asset) FROM thumbnails") == [(5,)]
    assert [file.asset for file in kinoseek.status()] == ids
