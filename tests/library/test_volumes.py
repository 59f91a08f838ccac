"""Drives that are unplugged, mounted elsewhere, swapped, or that ignore letter case."""

import json
import os
import shutil
import threading

import pytest
from commands import run
from footage import save_photo

import kinoseek
from kinoseek.library import mounts
from kinoseek.pipeline import engine

NAMES = ("chelsea", "rocket", "coffee", "coins")


@pytest.fixture
def drive(tmp_path, opened):
    for name in NAMES:
        save_photo(tmp_path / "Archive" / "day" / f"{name}.bmp", name)
    opened.index(tmp_path / "Archive")
    return tmp_path / "Archive"


def rows():
    return {file.path.stem: (file.state, file.missing, file.volume) for file in kinoseek.status()}


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_an_unplugged_drive_is_told_from_a_deleted_file_and_only_that_is_pruned(drive, tmp_path, leaves_mount_point):
    for name in ("brick", "grass"):
        save_photo(tmp_path / "Laptop" / f"{name}.bmp", name)
    kinoseek.index(tmp_path / "Laptop")
    (tmp_path / "Laptop" / "grass.bmp").unlink()
    drive.rename(tmp_path / "away")
    if leaves_mount_point:
        drive.mkdir()

    unplugged = dict.fromkeys(NAMES, ("offline", False, "Archive"))
    assert rows() == unplugged | {"brick": ("indexed", False, "Laptop"), "grass": ("offline", True, "Laptop")}
    assert run("prune", "--dry-run", "--json").rows == [{"path": str(tmp_path / "Laptop" / "grass.bmp")}]
    assert "grass" in rows()
    assert kinoseek.prune() == [tmp_path / "Laptop" / "grass.bmp"]
    assert rows() == unplugged | {"brick": ("indexed", False, "Laptop")}


def test_status_says_which_drives_some_hits_need(drive, tmp_path):
    kinoseek.index(save_photo(tmp_path / "Laptop" / "wall.bmp", "brick").parent)
    assert run("volumes", "--rename", drive, "Red LaCie").status == 0
    drive.rename(tmp_path / "away")
    hits = [run("search", query, "--top", 1, "--json").rows[0] for query in ("a cat", "a brick wall")]

    told = run("status", "--hits", "-", stdin="\n".join(map(json.dumps, hits)))

    assert "Plug in Red LaCie for 1 of them" in told.errors
    assert ("wall.bmp" in told.output, "rocket" in told.output) == (True, False)
    assert [(row["name"], row["online"]) for row in run("volumes", "--json").rows] == [
        ("Red LaCie", False),
        ("Laptop", True),
    ]


def test_a_drive_at_another_path_is_recognised_unread_and_going_back_and_forth_loses_nothing(
    drive, tmp_path, monkeypatch
):
    ids = [file.asset for file in kinoseek.status()]
    elsewhere = tmp_path / "colleague" / "Archive 1"
    shutil.copytree(drive, elsewhere)  # other inodes and times of change, as on another machine
    monkeypatch.setattr(engine, "fingerprint", None)  # reading a file whole would now fail
    drive.rename(tmp_path / "first")

    assert kinoseek.index(elsewhere / "day") == kinoseek.IndexReport(reused=4)
    assert kinoseek.search("a cat")[0].path == elsewhere / "day" / "chelsea.bmp"

    elsewhere.rename(tmp_path / "second")
    (tmp_path / "first").rename(drive)
    [hit] = kinoseek.search("a cat", top=1)  # found without indexing
    assert (hit.path, hit.offline, hit.copies) == (drive / "day" / "chelsea.bmp", False, ())
    assert kinoseek.index(drive) == kinoseek.IndexReport(reused=4)
    assert kinoseek.index(drive) == kinoseek.IndexReport(unchanged=4)
    assert [(file.asset, file.volume) for file in kinoseek.status()] == [(asset, "Archive") for asset in ids]


def test_what_a_backup_lacks_is_not_pruned_while_the_drive_itself_is_away(drive, tmp_path):
    shutil.copytree(drive, backup := tmp_path / "Backup")
    (backup / "day" / "coins.bmp").unlink()
    drive.rename(tmp_path / "away")

    kinoseek.index(backup)

    assert kinoseek.prune() == []
    assert rows()["coins"][:2] == ("offline", False)


def test_other_files_with_the_same_paths_sizes_and_times_are_not_taken_for_the_drive(drive, tmp_path):
    for name, shown in zip(NAMES, ("brick", "grass", "astronaut", "camera"), strict=True):
        shutil.copystat(drive / "day" / f"{name}.bmp", save_photo(tmp_path / "Other" / "day" / f"{name}.bmp", shown))
    drive.rename(tmp_path / "away")

    assert kinoseek.index(tmp_path / "Other") == kinoseek.IndexReport(embedded=4)


def test_a_second_card_at_the_same_mount_point_does_not_replace_the_first(drive, tmp_path):
    drive.rename(tmp_path / "first card")
    os.utime(save_photo(drive / "day" / "chelsea.bmp", "brick"), (1e9, 1e9))

    kinoseek.index(drive)

    [hit] = kinoseek.search("a cat", top=1)
    assert (hit.path.name, hit.weak, hit.offline) == ("chelsea.bmp", False, True)
    assert kinoseek.prune() == []


def test_a_drive_that_goes_in_mid_run_is_named_and_its_files_do_not_fail(tmp_path, opened):
    drive = tmp_path / "Shoot"
    for letter in "abcdefghijklmnopqrstuvwx":
        with save_photo(drive / f"{letter}.bmp", "coffee").open("ab") as file:
            file.write(letter.encode())

    def unplug(progress):
        if progress.done and drive.exists():
            drive.rename(tmp_path / "away")

    report = opened.index(drive, on_progress=unplug)

    assert (report.failed, report.problems, list(report.offline)) == (0, [], [f"Shoot ({drive})"])
    (tmp_path / "away").rename(drive)
    assert opened.index(drive) == kinoseek.IndexReport(embedded=24 - report.embedded, unchanged=report.embedded)


def test_a_search_goes_on_while_a_share_hangs(drive, opened, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(mounts, "_holds", lambda *arguments: released.wait())
    try:
        hits = [opened.search("a cat", top=1)[0] for _ in range(3)]
    finally:
        released.set()

    assert {(hit.path.name, hit.offline) for hit in hits} == {("chelsea.bmp", True)}


def test_where_names_ignore_case_another_spelling_is_the_same_file(drive, opened, monkeypatch):
    real_stat = os.stat

    def stat_in_any_case(path, *arguments, **options):
        if isinstance(path, int) or not os.fspath(path).startswith(str(drive.parent)):
            return real_stat(path, *arguments, **options)
        found = drive.parent
        for part in os.path.relpath(path, drive.parent).split(os.sep):
            names = {name.casefold(): name for name in os.listdir(found)}
            found /= names.get(part.casefold(), part)
        return real_stat(found, *arguments, **options)

    monkeypatch.setattr(os, "stat", stat_in_any_case)
    other_spelling = drive.with_name("archive") / "DAY"

    assert opened.index(other_spelling) == kinoseek.IndexReport(unchanged=4)
    assert len(opened.search("a cat", within=other_spelling)) == 4
    (drive / "day" / "rocket.bmp").rename(drive / "day" / "Rocket.bmp")
    assert opened.index(drive) == kinoseek.IndexReport(reused=1, unchanged=3)
    assert sorted(rows()) == ["Rocket", "chelsea", "coffee", "coins"]
