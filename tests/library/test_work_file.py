"""What people typed backs itself up, and comes back when its file is harmed."""

import datetime
import sqlite3
import subprocess
import sys

import pytest

import kinoseek
from kinoseek.core.errors import LibraryError
from kinoseek.library.work.file import WorkFile


def names():
    return [project.name for project in kinoseek.project_list()]


def zero_projects(path):
    database = sqlite3.connect(path)
    [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'projects'")
    [(size,)] = database.execute("PRAGMA page_size")
    database.close()
    with open(path, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))


HARMS = {
    "emptied": lambda path: path.write_bytes(b""),
    "overwritten": lambda path: path.write_bytes(b"x" * 9000),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:9000]),
    "a page zeroed": zero_projects,
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_harmed_file_restores_itself_with_the_last_change(library, harm, caplog):
    kinoseek.project_create("A")
    kinoseek.project_create("B")

    HARMS[harm](library / "work.sqlite")

    assert WorkFile(library).damage()
    assert names() == ["A", "B"]
    assert "restored" in caplog.text
    assert WorkFile(library).damage() is None


def test_an_open_library_goes_on_after_another_has_restored_the_file(library):
    with kinoseek.Library() as opened:
        opened.projects.create("A")
        opened.work.close()
        (library / "work.sqlite").write_bytes(b"")
        assert names() == ["A"]
        opened.projects.create("B")
    assert names() == ["A", "B"]


def test_damage_is_never_backed_up_and_a_damaged_backup_is_passed_over(library):
    kinoseek.project_create("A")
    kinoseek.project_create("B")
    with kinoseek.Library() as opened:
        opened.projects.create("C")
        zero_projects(library / "work.sqlite")
    _, newest = sorted((library / "work-backups").iterdir())
    zero_projects(newest)

    assert names() == ["A"]


def test_without_a_backup_the_error_names_repair_which_keeps_the_damaged_file(library):
    kinoseek.project_create("A")
    for path in [library / "work.sqlite", *(library / "work-backups").iterdir()]:
        path.write_bytes(b"scrambled" * 999)

    with pytest.raises(LibraryError, match="kinoseek repair"):
        names()

    assert "begin anew" in WorkFile(library).repair()
    assert names() == []
    assert [path.read_bytes() for path in library.glob("*.damaged")] == [b"scrambled" * 999]


def test_a_few_copies_are_kept_and_one_of_each_earlier_day(library):
    kinoseek.project_create("first")
    [first] = (library / "work-backups").iterdir()
    old = first.rename(first.with_name(first.name.replace(str(datetime.date.today()), "2001-02-03")))
    for number in range(6):
        kinoseek.project_create(str(number))

    copies = list((library / "work-backups").iterdir())
    assert len(copies) == 4 and old in copies


def test_a_script_that_never_closes_its_library_is_backed_up(library):
    subprocess.run([sys.executable, "-c", "import kinoseek; kinoseek.Library().projects.create('A')"], check=True)
    (library / "work.sqlite").unlink()

    assert names() == ["A"]


def test_reading_makes_no_file_and_a_newer_format_is_left_alone(library):
    assert (names(), kinoseek.log(), kinoseek.searches()) == ([], [], [])
    assert not library.exists()

    kinoseek.project_create("A")
    database = sqlite3.connect(library / "work.sqlite")
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(LibraryError, match="Upgrade"):
        names()
