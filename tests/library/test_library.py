"""The library survives what real life does to files, disks and processes."""

import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import time

import numpy as np
import pytest
from commands import command, run
from footage import photo, save_photo
from PIL import Image
from systems import make_pipe, posix_only

import kinoseek
from kinoseek.core.errors import KinoseekError, LibraryError, ModelMismatchError
from kinoseek.library.catalogue import only_writer


@pytest.fixture
def drive(tmp_path, opened):
    for name in ("chelsea", "rocket"):
        save_photo(tmp_path / "drive" / f"{name}.bmp", name)
    assert opened.index(tmp_path / "drive").embedded == 2
    return tmp_path / "drive"


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Named so that they cannot be the frames of one shot."""
    folder = tmp_path_factory.mktemp("many")
    for n in range(100):
        Image.fromarray(np.roll(photo("coffee"), 3 * n, axis=1)).save(
            folder / f"{chr(97 + n // 10)}{chr(97 + n % 10)}.jpg"
        )
    return folder


def states():
    return {(file.path.parent.name, file.path.name): file.state for file in kinoseek.status()}


def started(folder):
    child = subprocess.Popen(command("index", folder), stderr=subprocess.PIPE, text=True)
    while len(kinoseek.status()) < 5:
        assert child.poll() is None, child.stderr.read()
        time.sleep(0.02)
    return child


def test_nothing_is_done_twice(drive):
    assert kinoseek.index(drive) == kinoseek.IndexReport(unchanged=2)


def test_a_moved_folder_and_a_renamed_file_keep_their_ids_and_are_not_embedded_again(drive, tmp_path):
    ids = {file.asset for file in kinoseek.status()}
    moved = drive.rename(tmp_path / "moved")
    (moved / "chelsea.bmp").rename(moved / "cat.bmp")

    assert kinoseek.index(moved) == kinoseek.IndexReport(reused=2)
    assert states() == {("moved", "cat.bmp"): "indexed", ("moved", "rocket.bmp"): "indexed"}
    assert {file.asset for file in kinoseek.status()} == ids
    assert [volume.path for volume in kinoseek.volumes()] == [moved]


def test_files_that_swap_names_swap_vectors(drive):
    for old, new in (("chelsea", "x"), ("rocket", "chelsea"), ("x", "rocket")):
        (drive / f"{old}.bmp").rename(drive / f"{new}.bmp")

    assert kinoseek.index(drive) == kinoseek.IndexReport(reused=2)
    assert kinoseek.search("a cat")[0].path.name == "rocket.bmp"


@pytest.mark.parametrize("indexed_folders", [["a", "b"], ["a"]])
def test_swapped_folders_whose_files_share_name_size_and_times_are_noticed(tmp_path, opened, indexed_folders):
    top = tmp_path / "top"
    paths = [save_photo(top / "a" / "shot.bmp", "chelsea"), save_photo(top / "b" / "shot.bmp", "rocket")]
    for _ in range(1000):  # until both fall within one tick of the file system's clock
        for path in paths:
            os.utime(path, ns=(10**18, 10**18))
        if len({path.stat().st_ctime_ns for path in paths}) == 1:
            break
    else:
        pytest.skip("this file system's clock is too fine for two files to agree")
    opened.index([top / name for name in indexed_folders])
    for old, new in (("a", "x"), ("b", "a"), ("x", "b")):
        (top / old).rename(top / new)

    assert opened.index([top / name for name in indexed_folders]).unchanged == 0
    [hit] = opened.search(like=top / "a" / "shot.bmp", top=1)
    assert (hit.path, hit.weak) == (top / "a" / "shot.bmp", False)


def test_an_unplugged_drive_stays_searchable_even_beside_a_copy(drive, tmp_path):
    (tmp_path / "backup").mkdir()
    shutil.copy2(drive / "rocket.bmp", tmp_path / "backup")
    drive.rename(tmp_path / ".unplugged")

    kinoseek.index([tmp_path, drive])

    assert states() == {
        ("drive", "chelsea.bmp"): "offline",
        ("drive", "rocket.bmp"): "offline",
        ("backup", "rocket.bmp"): "indexed",
    }
    assert [(hit.path.parent.name, hit.offline) for hit in kinoseek.search("a cat")] == [
        ("drive", True),
        ("backup", False),
    ]
    (tmp_path / ".unplugged").rename(drive)
    assert kinoseek.index(drive) == kinoseek.IndexReport(unchanged=2)


def test_a_change_is_seen_though_size_and_time_are_kept(drive):
    before = (drive / "rocket.bmp").stat()
    os.utime(save_photo(drive / "rocket.bmp", "coffee"), ns=(before.st_atime_ns, before.st_mtime_ns))

    assert kinoseek.index(drive) == kinoseek.IndexReport(embedded=1, unchanged=1)
    assert not kinoseek.search("a cup of coffee")[0].weak


def test_files_that_differ_in_one_byte_are_two(drive):
    content = bytearray((drive / "rocket.bmp").read_bytes())
    content[len(content) // 3] ^= 1
    (drive / "twin.bmp").write_bytes(content)

    assert kinoseek.index(drive).embedded == 1


def test_an_unreadable_file_is_a_row_with_a_reason_and_is_tried_again(drive):
    (drive / "late.jpg").write_text("<html>")

    assert (kinoseek.index(drive).failed, kinoseek.index(drive).failed) == (1, 1)
    assert next(file.reason for file in kinoseek.status() if file.state == "failed").startswith("not a video")
    save_photo(drive / "late.jpg", "coins")
    assert kinoseek.index(drive).embedded == 1


@posix_only
def test_links_that_loop_or_dangle_and_pipes_are_passed_over(drive):
    (drive / "loop").symlink_to(drive)
    (drive / "gone.mp4").symlink_to(drive / "nothing")
    make_pipe(drive / "pipe.mp4")

    assert kinoseek.index(drive) == kinoseek.IndexReport(unchanged=2)


def test_forget_removes_rows_and_vectors_but_no_file(drive):
    with pytest.raises(KinoseekError, match="typo"):
        kinoseek.forget([drive / "rocket.bmp", drive / "typo"])

    assert kinoseek.forget(drive / "rocket.bmp") == 1
    assert list(states()) == [("drive", "chelsea.bmp")]
    assert kinoseek.index(drive).embedded == 1


def test_forgetting_gives_the_space_back_and_leaves_no_name(many, drive, library):
    before = (library / "library.sqlite").stat().st_size
    kinoseek.index(many)
    assert (library / "library.sqlite").stat().st_size > before + 300_000

    kinoseek.forget(many)

    content = (library / "library.sqlite").read_bytes()
    assert len(content) < before + 20_000
    assert many.name.encode() not in content


def test_an_open_library_sees_what_another_adds(drive, opened):
    assert len(opened.search("coins")) == 2

    kinoseek.index(save_photo(drive / "money.jpg", "coins"))

    assert opened.search("coins")[0].path.name == "money.jpg"


def test_another_model_is_refused_by_name(drive, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "config.json").write_text("{}")

    with pytest.raises(ModelMismatchError, match=r"fake-model.*other"):
        kinoseek.search("a cat", model=tmp_path / "other")


def test_an_open_empty_library_notices_that_it_was_begun_with_another_model(fake_model):
    with kinoseek.Library(model=fake_model) as empty:
        empty.warm_up()
        empty.catalogue.settings.set(model="other/model", revision="1")

        with pytest.raises(ModelMismatchError, match="other/model"):
            empty.search("a cat")


def test_a_newer_format_and_a_foreign_file_are_refused_untouched(drive, library):
    with contextlib.closing(sqlite3.connect(library / "library.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(LibraryError, match="Upgrade"):
        kinoseek.status()

    (library / "library.sqlite").write_text("something else" * 99)
    with pytest.raises(LibraryError, match="not a database"):
        kinoseek.index(drive)
    assert (library / "library.sqlite").read_text() == "something else" * 99


def test_a_second_writer_is_told_and_a_search_goes_on(drive, library):
    with only_writer(library):
        refused = run("index", drive)
        found = run("search", "a cat", drive, "--json")

    assert (refused.status, "Another kinoseek process" in refused.errors) == (1, True)
    assert found.rows[0]["path"].endswith("chelsea.bmp")


@posix_only
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_stopped_run_keeps_its_work_and_resumes(many, name):
    how = signal.Signals[name]
    child = started(many)
    child.send_signal(how)
    errors = child.communicate(timeout=30)[1]
    kept = len(kinoseek.status())

    assert 5 <= kept < 100
    assert how == signal.SIGKILL or (child.returncode == 130 and "Stopped" in errors and "Traceback" not in errors)
    assert kinoseek.index(many) == kinoseek.IndexReport(embedded=100 - kept, unchanged=kept)


def test_search_works_while_indexing(many, encoder):
    with kinoseek.Library() as searching:
        searching.encoder = encoder
        child = started(many)
        counts = set()
        while child.poll() is None:
            counts.add(len(searching.search("coffee", top=100)))

    assert child.returncode == 0
    assert len(counts) > 1


def test_a_full_disk_keeps_what_was_finished(many, opened):
    resource = pytest.importorskip("resource")
    full = run("index", many, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)))
    kept = len(kinoseek.status())

    assert (full.status, "cannot be used" in full.errors, "Traceback" in full.errors) == (1, True, False)
    assert 0 < kept < 100
    assert len(kinoseek.search("coffee", top=100)) == kept
