"""A new signal needs its own folder and one line; see tests/support/brightness."""

import csv

import pytest
from footage import photo, slideshow

import kinoseek
from kinoseek import signals


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(signals, "FOLDERS", [*signals.FOLDERS, "brightness"])
    (tmp_path / "media").mkdir()
    slideshow(tmp_path / "media" / "a.mp4", [("rocket", 4), (photo("coins") // 8 + 220, 4), ("coffee", 4)])
    return tmp_path / "media"


def test_hits_evidence_status_and_exports_carry_it(folder, opened, tmp_path):
    opened.index(folder, brightness=True)

    [hit] = opened.search('"dazzling"')
    kinoseek.export([hit], tmp_path / "hits.csv")

    assert 4 <= hit.start < hit.end <= 8
    assert [(item.kind, item.text) for item in hit.evidence] == [("brightness", "dazzling")]
    assert "brightness" in opened.status()[0].tracks
    with open(tmp_path / "hits.csv", encoding="utf-8-sig") as file:
        assert "dazzling" in next(csv.DictReader(file))["evidence"]


def test_an_optional_signal_is_remembered_for_its_folders_until_it_is_turned_off(folder, opened, tmp_path):
    def measured():
        return {file.path.stem for file in opened.status() if "brightness" in file.tracks}

    opened.index(folder)
    assert measured() == set()
    opened.index(folder, brightness=True)
    (folder / "later").mkdir()
    slideshow(folder / "later" / "b.mp4", [("grass", 1)])
    slideshow(tmp_path / "c.mp4", [("brick", 1)])
    opened.index(tmp_path)
    assert measured() == {"a", "b"}

    opened.index(folder, brightness=False)
    slideshow(folder / "d.mp4", [("coins", 1)])
    opened.index(folder)
    assert measured() == {"a", "b"}
