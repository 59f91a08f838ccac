"""One way to write a draft and give it its name."""

import os
import re
from pathlib import Path

import pytest
from systems import posix_only

import kinoseek
from kinoseek.core import atomic


def test_a_failure_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    target = tmp_path / "result"
    target.write_text("good")

    with pytest.raises(ZeroDivisionError), atomic.writing(target) as draft:
        draft.write_text("half")
        raise ZeroDivisionError

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"result": "good"}


@posix_only
def test_all_of_a_folder_is_synced_before_it_takes_its_name(tmp_path, monkeypatch):
    synced = {}
    monkeypatch.setattr(os, "fsync", lambda opened: synced.update({os.fstat(opened).st_ino: target.exists()}))
    target = tmp_path / "result"

    with atomic.writing(target) as draft:
        (draft / "inner").mkdir(parents=True)
        (draft / "inner" / "file").write_text("whole")

    before = [target, target / "inner", target / "inner" / "file"]
    assert synced == {path.stat().st_ino: False for path in before} | {tmp_path.stat().st_ino: True}


@pytest.mark.parametrize("has_links", [True, False])
def test_a_name_that_is_taken_is_not_overwritten_when_asked(tmp_path, monkeypatch, has_links):
    def refuse(*arguments):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    for name in ("first", "second"):
        (tmp_path / name).write_text(name)
    atomic.commit(tmp_path / "first", tmp_path / "result", overwrite=False)

    with pytest.raises(FileExistsError):
        atomic.commit(tmp_path / "second", tmp_path / "result", overwrite=False)
    assert (tmp_path / "result").read_text() == "first"


def test_no_other_module_renames_a_file():
    renaming = re.compile(r"os\.(replace|rename)\(|shutil\.move\(|(?<!volumes)\.rename\([^,)]*\)|draft\.replace\(")
    sources = Path(kinoseek.__file__).parent.rglob("*.py")

    assert [path.name for path in sources if renaming.search(path.read_text())] == ["atomic.py"]
