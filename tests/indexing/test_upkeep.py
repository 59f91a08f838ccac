"""A library can be checked, backed up while in use, and salvaged."""

import contextlib
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading

import numpy as np
import pytest
from commands import run
from footage import save_photo, slideshow
from made_up import add_video
from release import unpack_release

import kinoseek
from kinoseek.core import database
from kinoseek.core.errors import LibraryBusyError, LibraryError
from kinoseek.core.types import unit
from kinoseek.indexing.upkeep.checking import check_library
from kinoseek.indexing.upkeep.pages import PageFile
from kinoseek.library.catalogue import only_writer
from kinoseek.pipeline.cache import Cache
from kinoseek.signals.picture.index import upkeep
from kinoseek.signals.speech import signal as speech

PAGE = 4096
FILES = 5
QUERIES = ["cat", "rocket", "coins", "bricks"]


@pytest.fixture(scope="module", autouse=True)
def without_the_sentence_model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(speech, "embed_new_lines", lambda *_: None)
        yield


@pytest.fixture(scope="module")
def built(fake_model, tmp_path_factory):
    top = tmp_path_factory.mktemp("upkeep")
    media = top / "media"
    for name in ("astronaut", "brick", "coins"):
        save_photo(media / "photos" / f"{name}.jpg", name)
    slideshow(media / "long.mp4", [("rocket", 2), ("chelsea", 2), ("coffee", 2)] * 12, rate=2)
    slideshow(media / "short.mp4", [("grass", 2), ("chelsea", 2)], rate=2)
    cues = (f"{n}\n00:00:{n:02},000 --> 00:00:{n:02},900\nLine {n} of the harbour log.\n\n" for n in range(1, 50))
    (media / "long.srt").write_text("".join(cues))
    with kinoseek.Library(top / "library", model=fake_model) as library:
        library.index(media)
    return top / "library", media


@pytest.fixture
def media(built, library):
    shutil.copytree(built[0], library)
    return built[1]


def query(folder, sql):
    with contextlib.closing(sqlite3.connect(folder / "library.sqlite")) as connection:
        return connection.execute(sql).fetchall()


def pages_of(folder, name, kind="leaf"):
    """By SQLite's own account. The pages of a long value come in their order."""
    listing = f"SELECT pageno FROM dbstat WHERE name = '{name}' AND pagetype = '{kind}' ORDER BY path"
    return [page for (page,) in query(folder, listing)]


def zero(path, page):
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(bytes(PAGE))


def content(folder):
    """All that a user can see of a library."""
    with kinoseek.Library(folder) as library:
        hits = [*library.search(QUERIES), *library.search(said="line 7 of the harbour")]
        files = library.status()
    return {
        "hits": sorted((hit.query, hit.rank, hit.path, hit.start, hit.end, round(hit.score, 4)) for hit in hits),
        "files": sorted((f.path, f.state, f.asset, f.duration, f.width, f.companions, f.tracks) for f in files),
        "thumbnails": query(folder, "SELECT asset, start, image FROM thumbnails ORDER BY 1, 2"),
    }


def test_pages_give_the_rows_that_sql_gives(tmp_path):
    rng = random.Random(0)
    values = [None, 0, 1, -1, 2**40, -(2**62), 0.5, "é" * 900]
    rows = [(rng.getrandbits(63), rng.choice(values), rng.randbytes(size)) for size in range(0, 13_000, 37)]
    with contextlib.closing(sqlite3.connect(tmp_path / "library.sqlite")) as connection, connection:
        connection.execute("PRAGMA secure_delete = OFF")
        connection.execute("CREATE TABLE plain (id INTEGER PRIMARY KEY, a, b)")
        connection.execute("CREATE TABLE keyed (id INTEGER PRIMARY KEY, a, b) WITHOUT ROWID")
        for table in ("plain", "keyed"):
            connection.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", rows)
        connection.execute("CREATE TABLE dropped AS SELECT id, a, 'gone' FROM plain")
        connection.execute("DROP TABLE dropped")

    with contextlib.closing(PageFile(tmp_path / "library.sqlite")) as pages:
        records = [record for record in pages.records() if len(record.values) == 3]

    assert sorted((rowid, *values[1:]) for rowid, values in records if rowid) == sorted(rows)
    assert sorted(tuple(values) for rowid, values in records if not rowid) == sorted(rows)


def test_whichever_page_is_zeroed_repair_and_index_give_the_same_library(built, fake_model, tmp_path):
    sound, media = built
    expected = content(sound)
    kinds = query(sound, "SELECT min(pageno), max(pageno) FROM dbstat GROUP BY name, pagetype")
    chosen = {1, 2} | {page for (page,) in query(sound, "SELECT rootpage FROM sqlite_master WHERE type = 'table'")}
    chosen |= set(random.Random(1).sample(sorted({page for pair in kinds for page in pair}), 8))
    if os.environ.get("KINOSEEK_EVERY_PAGE"):
        chosen = range(1, (sound / "library.sqlite").stat().st_size // PAGE + 1)

    for page in filter(None, sorted(chosen)):
        folder = shutil.copytree(sound, tmp_path / str(page))
        zero(folder / "library.sqlite", page)
        damaged = (folder / "library.sqlite").read_bytes()

        report = kinoseek.repair(library=folder, model=fake_model)

        assert [problem.part for problem in report.problems] == ["catalogue"], page
        assert report.set_aside.read_bytes() == damaged
        assert (report.kept + report.incomplete, report.lost, check_library(folder)) == (FILES, 0, []), page
        assert sum(file.state == "partial" for file in kinoseek.status(library=folder)) == report.incomplete, page
        assert kinoseek.index(media, library=folder).embedded <= report.incomplete, page
        assert content(folder) == expected, page


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("sqlite_schema", "internal"),
        ("thumbnails", "internal"),
        ("methods", "leaf"),
        ("assets", "leaf"),
        ("locations", "leaf"),
        ("volumes", "leaf"),
        ("tracks_by_asset", "leaf"),
        ("words_speech_data", "leaf"),
    ],
)
def test_a_page_that_holds_no_vectors_costs_no_embedding(name, kind, media, library):
    zero(library / "library.sqlite", pages_of(library, name, kind)[0])

    kinoseek.repair()

    assert kinoseek.search("rocket")[0].path.name == "long.mp4"
    assert kinoseek.index(media).embedded == 0


@pytest.mark.parametrize("table", ["tracks", "thumbnails"])
def test_a_zeroed_end_of_a_long_value_is_found_though_sqlite_misses_it(table, media, library, built):
    ends = f"SELECT pageno, max(path) FROM dbstat WHERE name = '{table}' AND pagetype = 'overflow'"
    pages = [page for page, _ in query(library, f"{ends} GROUP BY substr(path, 1, instr(path, '+'))")]
    zero(library / "library.sqlite", pages[0])
    assert query(library, "PRAGMA integrity_check") == [("ok",)]

    report = kinoseek.repair()

    assert (report.kept, report.incomplete, report.to_index) == (FILES - 1, 1, [media])
    assert kinoseek.index(media).unchanged == FILES - 1
    assert content(library) == content(built[0])


def test_one_changed_bit_of_a_vector_is_found(media, library):
    [(data,)] = query(library, "SELECT data FROM tracks JOIN methods m ON m.id = method AND kind = 'picture' LIMIT 1")
    whole = bytearray((library / "library.sqlite").read_bytes())
    whole[whole.index(data[50:90])] ^= 1
    (library / "library.sqlite").write_bytes(whole)

    assert [problem.part for problem in check_library(library)] == ["catalogue"]


@pytest.mark.parametrize("share", [0, 0.3, 0.7, 0.99])
@pytest.mark.parametrize("is_backed_up", [False, True])
def test_a_truncated_file(share, is_backed_up, media, library, built, fake_model, tmp_path):
    if is_backed_up:
        kinoseek.backup(tmp_path / "copy")
    os.truncate(library / "library.sqlite", int(share * (library / "library.sqlite").stat().st_size))

    report = kinoseek.repair(model=None if is_backed_up else fake_model)

    assert check_library(library) == []
    assert report.lost is None or report.kept + report.incomplete + report.lost == FILES
    assert kinoseek.index(media).embedded <= FILES - report.kept
    assert content(library) == content(built[0])
    if is_backed_up and not share:
        assert (report.kept, report.backup) == (FILES, tmp_path / "copy")


def test_a_backup_gives_lost_rows_but_not_forgotten_files(media, library, tmp_path):
    kinoseek.backup(tmp_path / "copy")
    kinoseek.forget(media / "short.mp4")
    expected = content(library)
    for page in [page for name in ("tracks", "settings", "volumes", "thumbnails") for page in pages_of(library, name)]:
        zero(library / "library.sqlite", page)

    report = kinoseek.repair()

    assert (report.kept, report.incomplete) == (FILES - 1, 0)
    assert content(library) == expected


def test_lost_vectors_of_offline_files_come_from_the_search_index(opened, library, monkeypatch):
    monkeypatch.setattr(upkeep, "MAX_LOOSE", 100)
    rng = np.random.default_rng(0)
    with opened.catalogue.transaction():
        for number in range(30):
            vectors = unit(rng.normal(size=(10, 256)).astype(np.float32))
            asset = add_video(opened, library.parent / "away", f"{number}.mp4", vectors)
            opened.catalogue.thumbnails.put(asset, [(0, b"picture")])
    opened.warm_up()
    opened.close()
    expected = query(library, "SELECT * FROM tracks")
    zero(library / "library.sqlite", pages_of(library, "tracks")[3])

    assert kinoseek.repair().kept == 30
    assert query(library, "SELECT * FROM tracks") == expected


def test_a_lost_local_model_is_asked_for_and_nothing_is_changed(media, library):
    zero(library / "library.sqlite", pages_of(library, "settings")[0])
    before = sorted(os.listdir(library)), (library / "library.sqlite").read_bytes()

    with pytest.raises(LibraryError, match="--model"):
        kinoseek.repair()

    assert (library / "library.sqlite").read_bytes() == before[1]
    assert set(os.listdir(library)) - set(before[0]) <= {"library.pause", "writer.lock"}


def test_damaged_derived_files_are_dropped_and_the_catalogue_is_left_alone(media, library, monkeypatch):
    monkeypatch.setattr(upkeep, "MAX_LOOSE", 10)
    expected = content(library)
    Cache(library).close()
    [segment] = library.glob("index/*/*.segment")
    zero(segment, 2)
    zero(library / "cache.sqlite", 3)
    catalogue = (library / "library.sqlite").read_bytes()

    assert {problem.part for problem in kinoseek.repair().problems} == {"cache", "search index"}
    sound = kinoseek.repair()

    assert (sound.problems, sound.kept, sound.set_aside) == ([], FILES, None)
    assert (library / "library.sqlite").read_bytes() == catalogue
    assert content(library) == expected


def test_the_commands_lead_from_an_emptied_file_to_a_sound_library(media, library, tmp_path):
    run("backup", tmp_path / "copy", "--json").rows  # noqa: B018
    os.truncate(library / "library.sqlite", 0)
    advice = f"kinoseek repair --library {library}"

    found = run("doctor", "--json")

    assert (found.status, json.loads(found.output)["problems"][0]["cause"]) == (1, "it is empty")
    assert advice in found.errors
    with pytest.raises(LibraryError, match=advice):
        kinoseek.search("cat")
    assert f"kept whole: {FILES}" in run(*advice.split()[1:]).errors
    assert kinoseek.doctor().problems == []


def test_a_killed_repair_changes_nothing_and_the_next_one_clears_up(media, library):
    zero(library / "library.sqlite", 1)
    damaged = (library / "library.sqlite").read_bytes()
    dying = "import kinoseek, os; os.replace = lambda *_: os._exit(9); kinoseek.repair()"

    assert subprocess.run([sys.executable, "-c", dying], check=False).returncode == 9
    assert (library / "library.sqlite").read_bytes() == damaged
    assert kinoseek.repair().kept == FILES
    assert not list(library.glob(".*"))


def test_projects_are_backed_up_checked_and_restored(media, library, tmp_path):
    kinoseek.select(kinoseek.search("rocket", top=1), "Trailer")
    copy = kinoseek.backup(tmp_path / "copy")
    shutil.rmtree(library / "work-backups")
    zero(library / "work.sqlite", 1)

    assert [problem.part for problem in kinoseek.repair().problems] == ["work"]

    assert (copy.has_work, check_library(library)) == (True, [])
    for folder in (library, copy.path):
        assert [(project.name, project.count) for project in kinoseek.project_list(library=folder)] == [("Trailer", 1)]


def test_a_damaged_library_of_the_release_is_found_and_salvaged(built, tmp_path):
    media = built[1]
    unpack_release(tmp_path)
    old = tmp_path / "old"
    indexing = [sys.executable, "-m", "kinoseek", "index", media / "photos", media / "short.mp4", "--library", old]
    subprocess.run(indexing, env=os.environ | {"PYTHONPATH": str(tmp_path / "src")}, check=True)
    listing = "SELECT asset, length(data) FROM tracks JOIN methods m ON m.id = method AND kind = 'picture' ORDER BY 1"
    migrated = shutil.copytree(old, tmp_path / "migrated")
    assert (kinoseek.doctor(library=migrated).files, check_library(migrated)) == (4, [])
    pages = {"header": 1} | {name: pages_of(old, name)[0] for name in ("settings", "files", "stills", "lines_data")}

    for name, page in pages.items():
        folder = shutil.copytree(old, tmp_path / name)
        zero(folder / "library.sqlite", page)
        assert [problem.part for problem in kinoseek.doctor(library=folder).problems] == ["catalogue"], name

        report = kinoseek.repair(library=folder)

        assert (report.kept + report.incomplete, report.lost) == (4, 0), name
        assert (report.incomplete > 0) == (name in ("files", "stills")), name
        assert (check_library(folder), query(folder, listing)) == ([], query(migrated, listing)), name


def test_repair_waits_for_no_writer(media, library):
    with only_writer(library), pytest.raises(LibraryBusyError):
        kinoseek.repair()


def test_a_backup_made_during_writes_is_consistent_and_opens(media, library, built, tmp_path):
    stop = threading.Event()

    def write():
        with kinoseek.Library() as writer, only_writer(library):
            while not stop.wait(0.002):
                stamp = os.urandom(2000).hex()
                writer.catalogue.settings.set(first=stamp, second=stamp)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        for _ in range(3):
            kinoseek.backup(tmp_path / "copy")
            pair = query(tmp_path / "copy", "SELECT DISTINCT value FROM settings WHERE name IN ('first', 'second')")
            assert len(pair) <= 1
    finally:
        stop.set()
        thread.join()

    assert content(tmp_path / "copy") == content(built[0])


def test_a_writer_outwaits_a_long_check_while_readers_go_on(media, library, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_SECONDS", 0.01)
    with kinoseek.Library() as checker, kinoseek.Library() as writer:
        thread = threading.Thread(target=writer.catalogue.settings.set, kwargs={"late": "yes"})
        with checker.catalogue.database.writers_paused():
            thread.start()
            thread.join(0.3)
            assert thread.is_alive()
            assert len(kinoseek.status()) == FILES
        thread.join()
        assert writer.catalogue.settings.get("late") == "yes"


def test_a_good_backup_is_not_replaced_by_a_damaged_or_emptied_library(media, library, tmp_path):
    copy = kinoseek.backup(tmp_path / "copy").path
    good = (copy / "library.sqlite").read_bytes()
    zero(library / "library.sqlite", pages_of(library, "tracks")[0])
    with pytest.raises(LibraryError, match="kinoseek repair"):
        kinoseek.backup(copy)

    copy.rename(tmp_path / "unplugged")
    os.truncate(library / "library.sqlite", 0)
    assert "not there" in kinoseek.repair().notes[0]
    (tmp_path / "unplugged").rename(copy)
    with pytest.raises(LibraryError, match="before a repair"):
        kinoseek.backup(copy)

    assert (copy / "library.sqlite").read_bytes() == good


def test_a_backup_goes_into_no_folder_that_holds_something_else(media, library, built):
    for taken in (media, media / "short.mp4", built[0], library, library / "inside"):
        before = sorted(taken.parent.rglob("*")) if library not in (taken, taken.parent) else None
        with pytest.raises(LibraryError, match=r"new or empty folder|outside the library"):
            kinoseek.backup(taken)
        assert before is None or sorted(taken.parent.rglob("*")) == before
