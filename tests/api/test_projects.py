"""Projects keep their order and their footage, whoever writes to them and whatever happens to the files."""

import json
import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from commands import command, run
from footage import ffmpeg, save_photo, slideshow
from systems import posix_only
from work import span

import kinoseek
from kinoseek.core.errors import UsageError
from kinoseek.library.catalogue import only_writer
from kinoseek.library.work.errors import ConflictError, NotFoundError, WorkAtStakeError


def starts(library, name="Cut"):
    return [select.start for select in library.projects.selects(name)]


def fill(library, drive, count=3):
    return library.projects.append("Cut", [span(drive / "trip.mp4", at, at + 1) for at in range(count)]).ids


def test_any_run_of_edits_agrees_with_a_plain_list_and_can_be_undone_step_by_step(opened, drive):
    rng = random.Random(0)
    projects = opened.projects
    expected = list(fill(opened, drive, 6))
    past = []
    for _ in range(60):
        before_change = list(expected)
        chosen = rng.sample(expected, rng.randint(1, min(2, len(expected))))
        rest = [select for select in expected if select not in chosen]
        before = rng.choice([None, *rest])
        deed = rng.choice(["add", "move", "move", "remove"]) if len(expected) > 3 else "add"
        if deed == "add":
            rest = expected
            chosen = list(projects.append("Cut", [drive / "trip.mp4"] * 2, before).ids)
        elif deed == "move":
            projects.move(chosen, before)
        else:
            projects.remove(chosen)
            chosen = []
        at = len(rest) if before is None else rest.index(before)
        expected = rest[:at] + chosen + rest[at:]
        past.append(before_change)
        assert [select.id for select in projects.selects("Cut")] == expected

    for earlier in reversed(past):
        projects.undo("Cut")
        assert [select.id for select in projects.selects("Cut")] == earlier


def test_there_is_always_room_between_two_selects(opened, drive):
    first, *pair = fill(opened, drive)
    with opened.work.writing() as tables:
        for _ in range(300):
            tables.selects.move(opened.projects.get("Cut").id, [pair[1]], pair[0])
            pair.reverse()
            assert [row.id for row in tables.selects.of_project(1)] == [first, *pair]


def test_a_trim_keeps_every_digit_and_an_old_version_is_refused(opened, drive):
    first, second, _ = fill(opened, drive)
    seen = opened.projects.select(first)
    opened.projects.move(first)
    trim = opened.projects.edit(first, start=1001 / 30000, version=seen.version)

    with pytest.raises(ConflictError):
        opened.projects.edit(first, end=9, version=seen.version)
    with pytest.raises(UsageError, match="before the start"):
        opened.projects.edit(second, end=0.5)
    assert starts(opened) == [1, 2, 1001 / 30000]

    opened.projects.edit(first, end=0.5)
    with pytest.raises(ConflictError, match="later change"):
        opened.history.undo(trim.id)


def test_a_removal_is_undone_in_place_after_other_changes_and_can_be_redone(opened, drive):
    ids = fill(opened, drive)
    removal = opened.projects.remove(ids[2])
    assert opened.projects.remove(ids[2]).id is None
    opened.projects.append("Cut", span(drive / "trip.mp4", 9, 10))

    undoing = opened.history.undo(removal.id)
    assert starts(opened) == [0, 1, 2, 9]
    assert opened.history.undo(undoing.id).summary.startswith("Redid")
    assert starts(opened) == [0, 1, 9]


def test_names_are_unique_and_a_deleted_project_comes_back(opened, drive):
    fill(opened, drive)
    with pytest.raises(ConflictError):
        kinoseek.project_create(" CUT ")
    kinoseek.project_rename("cut", "Café")
    deletion = kinoseek.project_delete("Cafe\u0301")
    with pytest.raises(NotFoundError):
        kinoseek.project_show("Café")

    kinoseek.project_create("café")
    with pytest.raises(ConflictError, match="already"):
        kinoseek.undo(deletion.id)
    kinoseek.project_rename("café", "Other")
    kinoseek.project_undo("Café")
    assert [(own.name, own.count) for own in kinoseek.project_list()] == [("Café", 3), ("Other", 0)]


def test_writers_lose_nothing_of_each_other_while_the_library_is_being_indexed(opened, drive):
    def write(number):
        with kinoseek.Library() as own:
            for step in range(5):
                own.projects.append("Cut", span(drive / "trip.mp4", number * 5 + step, 20))

    with only_writer(opened.folder), ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))

    assert sorted(starts(opened)) == list(range(20))


def test_a_bad_hit_is_named_and_stops_no_other(opened, drive):
    video = drive / "trip.mp4"
    hits = [
        span(video, 1, 2),
        span(drive / "no.mp4", 0, 1),
        span(video, "x", 1),
        span(video, 50, 60),
        7,
        span(video, 3, 99),
    ]

    change = opened.projects.append("Cut", hits)

    assert [problem.partition(":")[0] for problem in change.problems] == ["Hit 2", "Hit 3", "Hit 4", "Hit 5"]
    assert [(own.start, own.end) for own in opened.projects.selects("Cut")] == [(1, 2), (3, 20)]
    with pytest.raises(UsageError, match=r"no\.mp4"):
        opened.projects.append("Other", hits[1])
    with pytest.raises(UsageError, match="has changed since"):
        opened.projects.append("Other", span(video, 1, 2, asset="0123456789abcdef"))
    assert len(opened.projects.all()) == 1


def test_selects_follow_a_moved_file_and_outlive_the_catalogue(opened, drive, tmp_path, fake_model):
    fill(opened, drive, 1)
    moved = drive.rename(tmp_path / "moved")
    assert opened.projects.selects("Cut")[0].state == "offline"
    (moved / "trip.mp4").rename(moved / "holiday.mp4")
    opened.index(moved)
    assert [(own.path, own.state) for own in opened.projects.selects("Cut")] == [(moved / "holiday.mp4", "present")]

    opened.close()
    (opened.folder / "library.sqlite").unlink()
    assert [(own.path, own.state) for own in kinoseek.project_show("Cut")] == [(moved / "holiday.mp4", "missing")]
    kinoseek.index(moved.rename(drive), model=fake_model)
    assert [(own.path, own.state) for own in kinoseek.project_show("Cut")] == [(drive / "holiday.mp4", "present")]


def test_work_on_a_coarse_asset_passes_to_the_known_one_that_it_turns_out_to_be(opened, drive):
    copy = drive.parent / "card" / "copy.mp4"
    copy.parent.mkdir()
    shutil.copy(drive / "trip.mp4", copy)
    known = opened.browse.files(drive).files[0].asset
    coarse = []

    def log_the_coarse_asset(progress):
        for file in [] if coarse else kinoseek.status():
            if file.path == copy and file.state == "partial":
                coarse.append(file.asset)
                kinoseek.select(span(copy, 1, 2), "Cut")
                kinoseek.tag(copy, "early")

    opened.index(copy.parent, coarse_first=True, on_progress=log_the_coarse_asset)

    assert coarse and coarse != [known]
    assert [(own.asset, own.state) for own in opened.projects.selects("Cut")] == [(known, "present")]
    assert [hit.asset for hit in opened.search(only=kinoseek.Filter(tag="early"))] == [known]


def test_a_select_follows_new_metadata_but_not_new_footage_under_its_name(opened, drive, tmp_path, caplog):
    video = drive / "trip.mp4"
    fill(opened, drive, 1)
    [old] = opened.projects.selects("Cut")
    ffmpeg("-i", video, "-c", "copy", "-metadata", "title=Edited", tmp_path / "edited.mp4")
    shutil.copy(tmp_path / "edited.mp4", video)
    opened.index(drive)
    [followed] = opened.projects.selects("Cut")
    assert followed.state == "present" and followed.asset != old.asset

    slideshow(video, [("coins", 20)], "-y")
    opened.index(drive)
    assert [(own.asset, own.state) for own in opened.projects.selects("Cut")] == [(followed.asset, "changed")]
    assert "has changed" in caplog.text
    opened.projects.append("Copy", opened.projects.selects("Cut"))
    assert [(own.asset, own.state) for own in opened.projects.selects("Copy")] == [(followed.asset, "changed")]
    with pytest.raises(kinoseek.KinoseekError, match="other footage has taken its name"):
        kinoseek.export(out=tmp_path / "cut.otio", project="Cut")

    shutil.copy(tmp_path / "edited.mp4", drive / "found.mp4")
    opened.index(drive)
    assert [(own.path.name, own.state) for own in opened.projects.selects("Cut")] == [("found.mp4", "present")]


def test_a_saved_project_finds_its_footage_in_another_library(opened, drive, tmp_path, fake_model):
    kinoseek.select([span(drive / "trip.mp4", 1.25, 2, note="é\n=1"), drive / "photos2"], "Cut")
    saved = kinoseek.project_save("Cut", tmp_path / "cut.json")
    with pytest.raises(UsageError, match="not a saved project"):
        kinoseek.project_save("Cut", drive / "trip.mp4")
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    shutil.copy(drive / "trip.mp4", theirs / "a.mp4")

    with kinoseek.Library(tmp_path / "other", model=fake_model) as other:
        other.index(theirs)
        [problem] = other.projects.load(saved).problems
        assert "coins.jpg" in problem
        found = [(own.path.name, own.start, own.note, own.state) for own in other.projects.selects("Cut")]
        assert found == [("a.mp4", 1.25, "é\n=1", "present"), ("coins.jpg", 0, "", "missing")]

        shutil.copy(drive / "photos2" / "coins.jpg", theirs / "b.jpg")
        other.index(theirs)
        assert other.projects.selects("Cut")[1].path == theirs / "b.jpg"


@pytest.mark.parametrize(
    "wrong",
    [
        {"start": None},
        {"end": -1},
        {"start": float("nan")},
        pytest.param({"path": "\ud800"}, marks=posix_only),
        {"kind": 3},
    ],
)
def test_a_project_file_that_makes_no_sense_is_refused_whole(opened, wrong):
    select = {"path": "/a.mp4", "size": 1, "kind": "video", "duration": 9, "start": 0, "end": 1, "time": 0}
    select |= {"query": "", "note": ""}
    document = {"format": "kinoseek project", "version": 1, "name": "Cut", "note": ""}

    with pytest.raises(UsageError, match="not a project"):
        opened.projects.loads(json.dumps(document | {"selects": [select, select | wrong]}).encode())

    opened.projects.loads(json.dumps(document | {"selects": [select]}).encode())
    assert starts(opened) == [0]


def test_forget_and_prune_list_what_they_would_take_and_wait_to_be_told(opened, drive):
    fill(opened, drive)
    kinoseek.note(drive / "trip.mp4", "Good")
    kinoseek.tag(drive / "photos2", "money")
    shutil.copy(drive / "photos2" / "coins.jpg", drive / "coins.jpg")
    opened.index(drive)
    assert kinoseek.forget([drive / "photos", drive / "photos2"]) == 3  # the tagged one has a copy

    with pytest.raises(WorkAtStakeError) as refusal:
        kinoseek.forget(drive)
    assert sorted(refusal.value.stakes) == ["1 note", "1 tag", "3 selects of the project Cut"]
    (drive / "trip.mp4").rename(drive.parent / "trip.mp4")
    with pytest.raises(WorkAtStakeError, match="3 selects"):
        kinoseek.prune()
    assert len(kinoseek.status()) == 2

    assert kinoseek.prune(yes=True) == [drive / "trip.mp4"]
    assert (starts(opened), [entry.text for entry in kinoseek.log()]) == ([], ["money"])
    kinoseek.undo()
    assert {own.state for own in opened.projects.selects("Cut")} == {"missing"}
    opened.index(drive.parent / "trip.mp4")
    assert {own.state for own in opened.projects.selects("Cut")} == {"present"}


def test_the_commands_take_hits_from_a_pipe_to_a_timeline(opened, drive, tmp_path):
    save_photo(tmp_path / "unindexed.jpg", "coins")
    lines = [span(str(drive / "trip.mp4"), 6, 8), span(str(tmp_path / "unindexed.jpg"), 0, 0)]

    added = run("select", "--project", "Cut", "--json", stdin="\n".join(map(json.dumps, lines)))
    assert "unindexed.jpg" in added.errors
    assert [(row["id"], row["start"]) for row in run("project", "show", "Cut", "--json").rows] == [
        (added.rows[0]["ids"][0], 6)
    ]
    assert run("export", "--project", "Cut", "--out", tmp_path / "cut.edl").status == 0
    assert "00:00:06:00 00:00:08:00" in (tmp_path / "cut.edl").read_text()

    refused = run("forget", drive)
    assert refused.status == 1 and "1 select of the project Cut" in refused.errors and "--yes" in refused.errors
    assert len(kinoseek.status()) == 4


@posix_only
def test_forget_asks_on_a_terminal(opened, drive):
    fill(opened, drive)
    for answer, files_left in [(b"n\n", 4), (b"y\n", 0)]:
        keyboard, terminal = os.openpty()
        os.write(keyboard, answer)
        done = subprocess.run(command("forget", drive), stdin=terminal, capture_output=True, text=True)
        os.close(keyboard)
        os.close(terminal)

        assert "3 selects of the project Cut" in done.stderr
        assert (len(kinoseek.status()), bool(done.returncode)) == (files_left, bool(files_left))
