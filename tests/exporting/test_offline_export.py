"""Footage that is offline or has moved is exported from what the library knows."""

import csv
import json
import shutil
from fractions import Fraction

import numpy as np
import pytest
from commands import run
from exports import beeping, hit, numbers
from footage import X264, encode, film, photo, picture_error, save_photo
from PIL import Image

import kinoseek
from kinoseek.core.errors import KinoseekError


@pytest.fixture
def card(tmp_path, opened):
    (card := tmp_path / "card").mkdir()
    tags = ["-timecode", "10:00:59;20", "-metadata:s:v", "reel_name=A001", "-c:a", "pcm_s16le"]
    encode(card / "C0001.mov", film()[:100], *beeping(1, 3), *X264, *tags, rate=Fraction(30000, 1001))
    save_photo(card / "still.jpg", "astronaut")
    opened.index(card)
    return card


def test_offline_timelines_tables_and_sheets_are_as_the_online_ones(card, opened, tmp_path):
    hits = [
        *opened.search("a rocket", top=1),
        *opened.search("an astronaut", top=1),
        hit(card / "C0001.mov", 0.31, 1.7),
    ]
    names = ["a.xml", "a.fcpxml", "a.otio", "a.edl", "a.csv"]
    online = [kinoseek.export(hits, tmp_path / "online" / name, handles=0.1).files[0] for name in names]
    card.rename(tmp_path / "unplugged")
    reports = [kinoseek.export(hits, tmp_path / "offline" / name, handles=0.1) for name in names]

    assert all(not report.problems and "Offline files: 2" in report.notes[-1] for report in reports)
    assert [report.files[0].read_bytes().replace(b'"yes"', b'"no"') for report in reports] == [
        file.read_bytes() for file in online
    ]
    with open(reports[-1].files[0], encoding="utf-8-sig", newline="") as file:
        *_, row = csv.DictReader(file)
    assert (row["timecode_in"], row["timecode_out"], row["reel"], row["offline"]) == (
        "10:00:59;26",
        "10:01:01;16",
        "A001",
        "yes",
    )
    sheet = Image.open(kinoseek.export(hits, tmp_path / "sheet.png").files[0])
    assert picture_error(np.asarray(sheet.crop((26, 14, 386, 230)).resize((320, 192))), photo("rocket")) < 12
    with pytest.raises(KinoseekError, match="drive is offline"):
        kinoseek.export(hits, tmp_path / "reel.mp4")


def test_a_hit_follows_its_footage_and_never_takes_what_has_its_old_name(card, opened, library, tmp_path, monkeypatch):
    [found] = opened.search("a rocket", top=1)
    select = hit(str(found.path), 0.1001, 0.2002, asset=found.asset)
    (archive := tmp_path / "archive").mkdir()
    shutil.move(found.path, archive / "launch.mov")
    encode(found.path, film()[150:170], *X264)
    opened.index([archive, card])

    monkeypatch.setenv("KINOSEEK_LIBRARY", str(tmp_path / "another"))
    [report] = run("export", "--out", tmp_path / "clips", "--library", library, "--json", stdin=json.dumps(select)).rows
    assert (numbers(report["files"][0]), (tmp_path / "another").exists()) == ([3, 4, 5], False)
    archive.rename(tmp_path / "unplugged")
    with pytest.raises(KinoseekError, match="other footage has taken its name"):
        kinoseek.export([select], tmp_path / "a.xml", library=opened)
