"""A drive that goes or hangs is no fault of its files."""

import shutil
import threading
from pathlib import Path

import pytest
from stages import GreyStage, MeanModel, MemoryStore, grey_photos
from systems import make_pipe

from kinoseek.core import patience
from kinoseek.core.errors import MediaError
from kinoseek.pipeline import drives, engine
from kinoseek.pipeline.runner import outcomes


def run(clips, store=None):
    with GreyStage(MeanModel()) as stage:
        return outcomes(stage, clips, store or MemoryStore())


def states(done):
    return ["done" if outcome.result else "offline" if outcome.offline else "failed" for outcome in done]


@pytest.fixture
def hang(monkeypatch):
    """Makes a function block for the paths at or below one. Gives the list of the calls that blocked."""
    monkeypatch.setattr(patience, "STALL_SECONDS", 3.0)
    monkeypatch.setattr(drives, "PROBE_SECONDS", 1.0)
    released = threading.Event()
    blocked = []

    def make_hang(module, name, below):
        original = getattr(module, name)

        def hanging(path, *args):
            if Path(path).is_relative_to(below):
                blocked.append(path)
                released.wait()
            return original(path, *args)

        monkeypatch.setattr(module, name, hanging)
        return blocked

    yield make_hang
    released.set()


def test_files_that_vanish_with_their_folder_are_offline(tmp_path):
    leaving = grey_photos(tmp_path / "drive", ["unplug", *range(60)])
    staying = grey_photos(tmp_path / "other", range(2))

    done = states(run(leaving + staying))

    assert "failed" not in done
    assert [done[0], *done[-3:]] == ["offline", "offline", "done", "done"]


def test_an_empty_mount_point_is_offline_and_a_deleted_file_is_not(tmp_path):
    [unmounted] = grey_photos(tmp_path / "mount", ["a"])
    deleted, kept = grey_photos(tmp_path / "folder", ["a", "b"])
    unmounted.path.unlink()
    deleted.path.unlink()

    assert states(run([unmounted, deleted, kept])) == ["offline", "failed", "done"]


def test_a_read_error_of_the_drive_is_offline(tmp_path):
    assert states(run(grey_photos(tmp_path, ["eio", "late-stale", "good"]))) == ["offline", "offline", "done"]


def test_a_pipe_in_place_of_a_file_fails(tmp_path):
    pipe, good = grey_photos(tmp_path, ["pipe", "good"])
    pipe.path.unlink()
    make_pipe(pipe.path)

    done = run([pipe, good])

    assert states(done) == ["failed", "done"]
    assert "not a regular file" in done[0].reason


def test_a_hung_drive_is_waited_for_once(tmp_path, hang):
    hung = [clip for day in range(20) for clip in grey_photos(tmp_path / "share" / str(day), range(5))]
    good = grey_photos(tmp_path / "disk", range(2))
    hang(drives, "stamp", tmp_path / "share")
    blocked = hang(shutil, "disk_usage", tmp_path / "share")

    assert states(run([good[0], *hung, good[1]])) == ["done", *["offline"] * 100, "done"]
    assert blocked == [hung[0].path, tmp_path / "share"]


def test_a_share_that_lists_its_files_but_gives_none_is_given_up(tmp_path, hang):
    hung = grey_photos(tmp_path / "share", range(200))
    blocked = hang(engine, "fingerprint", tmp_path / "share")

    done = states(run(hung))

    assert done.count("offline") >= 198
    assert len(blocked) <= 12  # those that were under way


def test_one_file_whose_stat_hangs_is_the_only_one_to_fail(tmp_path, hang):
    clips = grey_photos(tmp_path, range(3))
    hang(drives, "stamp", clips[1].path)

    done = run(clips)

    assert states(done) == ["done", "failed", "done"]
    assert isinstance(done[1].error, MediaError)
