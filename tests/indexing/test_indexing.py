"""Watching, the CPU limit, qualities, the coarse pass, thumbnails, and libraries of an earlier format."""

import base64
import io
import os
import re
import shutil
import sqlite3
import threading
import time

import numpy as np
import pytest
from footage import encode, photo, picture_error, save_photo, slideshow
from PIL import Image

import kinoseek
from kinoseek.core.cores import usable_cores
from kinoseek.core.types import unit
from kinoseek.library import watching
from kinoseek.pipeline import engine
from kinoseek.signals.picture.records import record_type, set_vectors
from kinoseek.signals.picture.thumbnails import Thumbnails

FORMAT_1 = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE files (path BLOB PRIMARY KEY, version TEXT NOT NULL, inode TEXT NOT NULL, fingerprint TEXT, key TEXT,
    state TEXT NOT NULL, reason TEXT, kind TEXT, duration REAL, width INTEGER, height INTEGER) WITHOUT ROWID;
CREATE TABLE results (fingerprint TEXT NOT NULL, key TEXT NOT NULL, info TEXT NOT NULL, data BLOB NOT NULL,
    UNIQUE (fingerprint, key));
CREATE TABLE stamps (stamp BLOB PRIMARY KEY, fingerprint TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE texts (key BLOB PRIMARY KEY, vector BLOB NOT NULL);
INSERT INTO settings SELECT * FROM new.settings WHERE name IN ('model', 'revision');
INSERT INTO files SELECT path, version, inode, fingerprint, 'embed/1', state, reason, kind, duration, width, height
    FROM new.files;
INSERT INTO files (path, version, inode, state, reason) VALUES (x'2fff2e6d7034', '', '', 'failed', 'empty');
INSERT INTO results SELECT fingerprint, 'embed/1', info, data FROM new.results;
PRAGMA main.user_version = 1;
"""


@pytest.fixture
def opened(encoder):
    with kinoseek.Library() as library:
        library.encoder = encoder
        yield library


def pictures_in(html):
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall(r'base64,([^"]+)', html)]


def test_a_library_of_format_1_opens_whole_and_gains_thumbnails(indexed, footage, library, opened):
    library.mkdir()
    with sqlite3.connect(library / "library.sqlite") as old:
        old.execute("ATTACH ? AS new", (str(indexed.folder / "library.sqlite"),))
        old.executescript(FORMAT_1)
    old.close()

    assert opened.search("a cat") == indexed.search("a cat")
    assert len(opened.status()) == 5
    assert len(pictures_in(opened.search("a cat", top=2)._repr_html_())) == 2
    opened.index(footage)
    assert opened.store.execute("SELECT count(*) FROM results") == [(4,)]
    assert opened.store.execute("SELECT count(*) FROM stills") == indexed.store.execute("SELECT count(*) FROM stills")


def test_a_notebook_shows_the_right_thumbnails_with_the_drive_unplugged(footage, tmp_path, opened):
    (drive := tmp_path / "drive").mkdir()
    shutil.copy(footage / "trip.mp4", drive / os.fsdecode(b"<img src=x onerror=a()>\xff.mp4"))
    opened.index(drive)
    shutil.rmtree(drive)

    html = opened.search(["a cat", "a cup of coffee", "a rocket"], top=1)[:2]._repr_html_()

    assert "<img src=x" not in html and html.encode()
    for picture, name in zip(pictures_in(html), ("chelsea", "coffee"), strict=True):
        assert picture.width / picture.height == pytest.approx(320 / 192, abs=0.02)
        assert picture_error(np.asarray(picture), photo(name, picture.size)) < 8


def test_thumbnails_of_busy_pictures_cut_every_second_stay_within_their_budget():
    thumbnails, busy = Thumbnails(), photo("grass", (224, 224))

    assert sum(len(thumbnails.of(busy, 16 / 9, second)) for second in range(360)) < 10e6 / 10


def test_a_higher_quality_redoes_a_file_and_a_lower_one_does_not(tmp_path, opened):
    wide = photo("coffee", (900, 192))
    video = encode(tmp_path / "pan.mp4", [wide[:, 4 * n : 4 * n + 320].copy() for n in range(120)], rate=10)
    counts = []
    for quality in ("fast", None, "best", "balanced"):
        counts.append((opened.index(video, quality=quality).embedded, len(opened.records(video))))

    fast, best = counts[0][1], counts[2][1]
    assert counts == [(1, fast), (0, fast), (1, best), (0, best)]
    assert best >= max(12, fast + 1)
    assert opened.store.execute("SELECT count(*) FROM results") == [(1,)]


def test_a_coarse_pass_makes_everything_searchable_before_the_full_one(tmp_path, opened):
    (folder := tmp_path / "archive").mkdir()
    slideshow(folder / "a.mp4", [("rocket", 60), ("coffee", 4), ("chelsea", 56)], rate=5)
    slideshow(folder / "b.ts", [("brick", 8)], rate=5)

    def stop_before_the_full_pass(progress):
        if (progress.task, progress.done) == ("A first look", 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        opened.index(folder, coarse_first=True, on_progress=stop_before_the_full_pass)
    assert [(file.state, file.duration) for file in opened.status()] == [("partial", 120), ("partial", 8)]
    assert opened.search("a cat")[0].time > 64
    assert opened.search("a cup of coffee")[0].weak

    assert opened.index(folder, coarse_first=True) == kinoseek.IndexReport(embedded=2)
    assert 60 <= opened.search("a cup of coffee")[0].time < 64
    assert opened.store.execute("SELECT count(*) FROM results") == [(2,)]


def test_watch_waits_for_a_copy_and_does_not_retry_a_bad_file(footage, tmp_path, opened, monkeypatch):
    monkeypatch.setattr(watching, "QUIET_SECONDS", 1.0)
    monkeypatch.setattr(watching, "_LEAST_PAUSE", 0.05)
    (folder := tmp_path / "inbox").mkdir()
    (folder / "bad.mp4").write_text("not a video")
    content = (footage / "trip.mp4").read_bytes()

    def copy_slowly():
        with open(folder / "trip.mp4", "wb", buffering=0) as file:
            for at in range(0, len(content), step := len(content) // 25):
                file.write(content[at : at + step])
                time.sleep(0.1)

    threading.Thread(target=copy_slowly).start()
    reports = opened.watch(folder)

    assert [problem.path.name for problem in next(reports).problems] == ["bad.mp4"]
    assert next(reports) == kinoseek.IndexReport(embedded=1)
    save_photo(folder / "later" / "coins.jpg", "coins")
    assert next(reports) == kinoseek.IndexReport(embedded=1)


def test_the_cpu_limit_pauses_until_the_time_used_is_within_the_share(tmp_path, monkeypatch):
    class Clock:
        """Each block that is hashed costs a second of one core."""

        now = used = 0.0
        monotonic, process_time = (lambda self: self.now), (lambda self: self.used)

        def sleep(self, seconds):
            self.now += seconds

    def hashed(path, tick):
        for _ in range(20):
            clock.used, clock.now = clock.used + 1, clock.now + 1
            tick()

    monkeypatch.setattr(engine, "time", clock := Clock())
    monkeypatch.setattr(engine, "fingerprint", hashed)
    engine.LocalEngine(cpu=10 / usable_cores() + 1).fingerprint(tmp_path, lambda: None)

    assert clock.used / clock.now == pytest.approx(0.1 + usable_cores() / 100, rel=0.02)


def test_a_long_files_records_are_the_same_on_any_number_of_cores(encoder):
    vectors = unit(np.random.default_rng(0).normal(size=(300, encoder.spec.dim)))
    together, singly = np.zeros((2, len(vectors)), record_type(encoder.spec.dim))
    set_vectors(together, vectors, encoder.bank, 1)
    for at in range(len(vectors)):  # too little at a time for any library to share among threads
        set_vectors(singly[at : at + 1], vectors[at : at + 1], encoder.bank, 1)

    assert together.tobytes() == singly.tobytes()
