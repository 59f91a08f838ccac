"""Watching, the CPU limit, qualities, the coarse pass, thumbnails, and what a run remembers and reports."""

import base64
import io
import re
import shutil
import struct
import threading
import time

import numpy as np
import pytest
from footage import encode, photo, picture_error, save_photo, slideshow
from PIL import Image
from systems import ODD_LETTER, allowed, make_pipe

import kinoseek
from kinoseek.core.cores import usable_cores
from kinoseek.core.types import unit
from kinoseek.indexing import watching
from kinoseek.pipeline import engine
from kinoseek.signals.picture.browsing import records_of
from kinoseek.signals.picture.records import record_type, set_vectors
from kinoseek.signals.picture.thumbnails import Thumbnailer


def pictures_in(html):
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall(r'base64,([^"]+)', html)]


def rows_in(library, table):
    return library.catalogue.database.value(f"SELECT count(*) FROM {table}")


def test_a_notebook_shows_the_right_thumbnails_with_the_drive_unplugged(footage, tmp_path, opened):
    (drive := tmp_path / "drive").mkdir()
    shutil.copy(footage / "trip.mp4", drive / allowed(f"<img src=x onerror=a()>{ODD_LETTER}.mp4"))
    opened.index(drive)
    shutil.rmtree(drive)

    html = opened.search(["a cat", "a cup of coffee", "a rocket"], top=1)[:2]._repr_html_()

    assert "<img src=x" not in html and html.encode()
    for picture, name in zip(pictures_in(html), ("chelsea", "coffee"), strict=True):
        assert picture.width / picture.height == pytest.approx(320 / 192, abs=0.02)
        assert picture_error(np.asarray(picture), photo(name, picture.size)) < 8


def test_thumbnails_of_busy_pictures_cut_every_second_stay_within_their_budget():
    thumbnails, busy = Thumbnailer(), photo("grass", (224, 224))

    assert sum(len(thumbnails.of(busy, 16 / 9, second)) for second in range(360)) < 10e6 / 10


def pan(path):
    wide = photo("coffee", (900, 192))
    return encode(path, [wide[:, 4 * n : 4 * n + 320].copy() for n in range(120)], rate=10)


def test_a_higher_quality_redoes_a_file_and_a_lower_one_does_not(tmp_path, opened):
    video = pan(tmp_path / "pan.mp4")
    counts = []
    ids = set()
    for quality in ("fast", None, "best", "balanced"):
        embedded = opened.index(video, quality=quality).embedded
        [file] = opened.status()
        counts.append((embedded, len(records_of(opened.catalogue, opened.encoder, int(file.asset, 16)))))
        ids.add(file.asset)

    fast, best = counts[0][1], counts[2][1]
    assert counts == [(1, fast), (0, fast), (1, best), (0, best)]
    assert best >= max(12, fast + 1)
    assert (len(ids), rows_in(opened, "thumbnails")) == (1, best)


def test_a_file_that_moves_keeps_its_better_vectors_whatever_the_quality_is_now(tmp_path, opened):
    video = pan(tmp_path / "pan.mp4")
    opened.index(video, quality="best")
    opened.index(save_photo(tmp_path / "other.jpg", "coins"), quality="fast")
    thumbnails = rows_in(opened, "thumbnails")

    assert opened.index(video.rename(tmp_path / "renamed.mp4")) == kinoseek.IndexReport(reused=1)
    assert rows_in(opened, "thumbnails") == thumbnails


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
    ids = [file.asset for file in opened.status()]

    assert opened.index(folder, coarse_first=True) == kinoseek.IndexReport(embedded=2)
    assert 60 <= opened.search("a cup of coffee")[0].time < 64
    assert ([file.asset for file in opened.status()], rows_in(opened, "assets")) == (ids, 2)


def test_watch_waits_for_a_copy_and_does_not_retry_a_bad_file(footage, tmp_path, opened, monkeypatch):
    monkeypatch.setattr(watching, "QUIET_SECONDS", 1.0)
    monkeypatch.setattr(watching, "_MIN_PAUSE", 0.05)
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


def test_a_file_that_claims_a_million_hours_is_partial_at_once_in_the_coarse_pass(tmp_path, opened):
    video = slideshow(tmp_path / "liar.mkv", [("chelsea", 2)])
    content = video.read_bytes()
    at = content.index(b"\x44\x89\x88") + 3  # Matroska's duration, in milliseconds
    video.write_bytes(content[:at] + struct.pack(">d", 3.6e12) + content[at + 8 :])

    opened.index(video, coarse_first=True)

    assert [(file.state, file.duration) for file in opened.status()] == [("partial", 2)]


def test_our_own_exports_are_not_footage_unless_named_and_all_else_is_counted(footage, tmp_path, opened):
    folder = shutil.copytree(footage, tmp_path / "project")
    hits = opened.search("a cat", folder, top=1)
    for out in ("reel.mp4", "sheet.jpg", "clips", "selects.edl"):
        kinoseek.export(hits, folder / out)
    (folder / "notes.pdf").touch()

    for _ in range(2):
        report = opened.index(folder, ignore=["photos2/"])
        assert (report.embedded, report.unchanged, report.skipped) == (0, 3, 2)
        assert (report.other_files, report.left_out["ignored"]) == ({".pdf": 1, ".edl": 1}, 2)
    assert opened.index(folder / "reel.mp4").embedded == 1


def test_a_pipe_as_subtitles_or_in_place_of_a_file_is_reported_and_search_goes_on(footage, tmp_path, opened):
    folder = shutil.copytree(footage, tmp_path / "project")
    opened.index(folder)
    make_pipe(folder / "trip.srt")
    (folder / "photos2" / "coins.jpg").unlink()
    make_pipe(folder / "photos2" / "coins.jpg")

    report = opened.index(folder)

    assert report.left_out == {"not a regular file": 1}
    assert [problem.path.name for problem in report.problems] == ["trip.mp4"]
    assert opened.search("coins", folder)[0].path.name == "coins.jpg"
