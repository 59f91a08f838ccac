"""Every file can be reached without a query, and an empty result names its cause."""

import datetime
import os

import numpy as np
import pytest
from footage import photo
from PIL import Image
from systems import ODD_LETTER

import kinoseek
from kinoseek import Filter
from kinoseek.library.work.errors import NotFoundError

NAMES = ["b.png", "C.png", "a.png", "é/x.png", "é/deep/y.png", "é.png", "é2/z.png", f"ÿ{ODD_LETTER}/w.png"]


@pytest.fixture
def tree(opened, tmp_path):
    """Each file was changed a day after the one before it."""
    for day, name in enumerate(NAMES):
        path = tmp_path / "tree" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.roll(photo("coffee"), 9 * day, axis=1)).save(path)
        os.utime(path, (0, datetime.datetime(2020, 1, 1 + day, 12).timestamp()))
    opened.index(tmp_path / "tree")
    return tmp_path / "tree"


def test_the_tree_agrees_with_the_disk_also_when_its_drive_is_away(opened, tree):
    expected = {
        folder: (sorted(own.name for own in folder.glob("*.png")), len(list(folder.rglob("*.png"))))
        for folder in [tree, *filter(os.path.isdir, tree.rglob("*"))]
    }
    tree.rename(tree.with_name("away"))

    found = {}
    waiting = opened.browse.folders()
    while waiting:
        folder = waiting.pop()
        children = opened.browse.folders(folder.path, folder.volume)
        files = opened.browse.files(folder.path, folder.volume).files
        assert (folder.has_subfolders, folder.online) == (bool(children), False)
        assert all(file.offline for file in files)
        found[folder.path] = (sorted(file.path.name for file in files), folder.files)
        waiting += children

    assert found == expected
    assert [folder.path for folder in opened.browse.folders(tree.parent)] == [tree]
    assert opened.browse.files(tree.parent).total == 0
    with pytest.raises(NotFoundError):
        opened.browse.files(tree / "nowhere")


def test_pages_reach_every_file_by_date_and_by_name(opened, tree):
    pages = [opened.browse.files(offset=offset, limit=3) for offset in (0, 3, 6, 9)]

    assert [file.path for page in pages for file in page.files] == [tree / name for name in reversed(NAMES)]
    assert ({page.total for page in pages}, pages[0].files[0].date) == ({8}, "2020-01-08")
    assert [file.name for file in opened.browse.files(tree, order="name").files] == ["a.png", "b.png", "C.png", "é.png"]

    kinoseek.forget(tree / "a.png")
    kinoseek.tag(tree / "é", "mine")
    assert opened.browse.files().total == 7
    only = Filter(tag="mine", since=datetime.date(2020, 1, 5))
    assert [file.name for file in opened.browse.files(only=only).files] == ["y.png"]


def test_each_facet_counts_the_files_that_its_filter_gives(opened, drive):
    kinoseek.tag(drive / "photos", "old")

    facets = opened.browse.facets()

    assert (facets.kinds, facets.tags) == ({"photo": 3, "video": 1}, {"old": 2})
    assert sum(facets.sizes.values()) == 4 and sum(facets.rates.values()) == 1
    for size, count in facets.sizes.items():
        assert opened.browse.files(only=Filter(min_size=size, max_size=size)).total == count
    for rate, count in facets.rates.items():
        assert opened.browse.files(only=Filter(rate=rate)).total == count
    assert opened.browse.facets(drive / "photos2").tags == {}


def test_a_file_is_a_strip_of_its_shots(opened, drive):
    [video] = opened.browse.files(drive).files

    np.testing.assert_allclose(opened.browse.shots(video.asset), [(0, 6), (6, 14), (14, 20)], atol=0.1)


def test_an_empty_result_names_the_filters_that_caused_it(opened, drive):
    kinoseek.note(drive / "trip.mp4", "shaky")

    def cause(query=None, within=(), **only):
        hits = opened.search(query, within=within, only=Filter(**only))
        assert not hits
        return [note for note in hits.notes if note.startswith("Nothing")]

    assert cause("cat", kind="video", camera="Arri", min_length=1) == ["Nothing passes the filter camera (Arri)."]
    assert cause(within=drive / "photos", kind="video", max_length=99) == [
        f"Nothing passes these filters together: kind (video), folder ({drive / 'photos'})."
    ]
    assert cause('"shaky"', kind="photo", min_size=1) == ["Nothing passes the filter kind (photo)."]
    assert cause('"steady"', kind="photo") == []
    assert opened.browse.files(drive, only=Filter(min_size=1, rate=7)).notes == ["Nothing passes the filter rate (7)."]


def test_a_saved_search_keeps_its_filters_and_sees_what_is_new(opened, drive):
    only = Filter(tag="keep", since=datetime.date(2001, 2, 3))
    assert not kinoseek.search("brick", within=drive / "photos", only=only, save="Walls")
    kinoseek.tag(drive, "keep")

    assert [hit.path.name for hit in kinoseek.search(saved="walls")] == ["bricks.png", "astronaut.jpg"]
    assert kinoseek.searches(delete="Walls") == []
    kinoseek.undo()
    assert kinoseek.searches() == [kinoseek.SavedSearch("Walls", "brick", within=(drive / "photos",), only=only)]
