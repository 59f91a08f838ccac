"""Projects, logging and export from the page, in real browsers."""

import csv
import json
import shutil
from xml.etree import ElementTree

import pytest
from browsers import eventually
from commands import serving

import kinoseek

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)

PHOTOS = ["astronaut.jpg", "bricks.png", "coins.jpg"]
MARKUP = "<b>=1+1</b>"


@pytest.fixture(scope="module")
def served(footage, tmp_path_factory, fake_model):
    folder = tmp_path_factory.mktemp("projects") / "drive"
    shutil.copytree(footage, folder)
    with kinoseek.Library(folder.with_name("library"), model=fake_model) as library:
        library.index(folder)
        with serving("--library", library.folder) as address:
            yield Served(address, library, folder)


class Served:
    def __init__(self, address, library, folder):
        self.address = address
        self.library = library
        self.folder = folder

    def path(self, name):
        return next(self.folder.rglob(name))

    def selects(self, project="Trailer"):
        return self.library.projects.selects(project)

    def names(self, project="Trailer"):
        return [select.path.name for select in self.selects(project)]

    def open_panel(self, tab):
        tab.open(self.address)
        tab.click("#show-project")
        tab.box(".select")


@pytest.fixture
def site(served):
    """With no project and nothing logged."""
    yield served
    for project in served.library.projects.all():
        served.library.projects.delete(project.id)
    served.library.log.remove([entry.id for entry in served.library.log.entries()])


@pytest.fixture
def trailer(site):
    """Four selects: two seconds of the cat, and three photos."""
    hits = [{"path": site.path("trip.mp4"), "start": 7, "end": 9}, *({"path": site.path(name)} for name in PHOTOS)]
    site.library.projects.append("Trailer", hits)
    return site


@in_both_browsers
def test_hits_are_kept_in_the_library_and_exported_for_premiere(tab, site):
    tab.open(f"{site.address}/?q=a+cat")
    tab.click("#query")
    tab.press("Enter")
    eventually(lambda: tab.run("document.activeElement.ariaLabel"), "trip.mp4")
    tab.press("s")
    tab.sees(".select .name", ["trip.mp4"])
    [select] = site.selects("Selects")
    assert (select.start, select.end) == pytest.approx((6, 14), abs=0.1)

    tab.choose("#export-target", "premiere")
    timeline = ElementTree.parse(tab.downloaded(lambda: tab.click("#export-start")))
    [clip] = timeline.findall(".//sequence/media/video/track/clipitem")
    assert (int(clip.findtext("in")), int(clip.findtext("out"))) == (round(25 * select.start), round(25 * select.end))


@in_both_browsers
def test_selects_are_dragged_moved_and_removed_one_at_a_time_with_undo(tab, trailer):
    trailer.open_panel(tab)
    x, y = tab.middle(".grip")
    below_third = tab.box(".select", nth=2)["bottom"]
    tab.drag((x, y), (x, y + 30), (x, below_third))
    order = ["astronaut.jpg", "bricks.png", "trip.mp4", "coins.jpg"]
    tab.sees(".select .name", order)
    eventually(lambda: tab.run("document.activeElement.textContent"), lambda text: text.startswith("trip.mp4"))
    tab.press("Alt+ArrowDown", "Alt+ArrowUp", "Alt+ArrowUp")
    order = ["astronaut.jpg", "trip.mp4", "bricks.png", "coins.jpg"]
    tab.sees(".select .name", order)

    tab.click(".select > .quiet", times=2)
    tab.sees("#toast", "Removed 1 select")
    assert trailer.names() == order[1:]
    tab.click("#toast button", "Undo")
    tab.sees(".select .name", order)
    assert trailer.names() == order


def test_two_tabs_keep_each_others_trims_and_notes(tab, browser, trailer):
    with browser.tab() as other:
        for each in (tab, other):
            trailer.open_panel(each)
        other.page.route("**/api/status", lambda route: route.abort())  # so that it stays behind
        for each, field, time, note in [(tab, "#in-field", "7.4", "first"), (other, "#out-field", "10", "second")]:
            each.fill(".select .note", note)
            each.press("Enter")
            each.click(".select .open")
            each.fill(field, time)
            each.press("Enter")
            each.click("#keep")
            each.sees("#player-title", [])
        eventually(
            lambda: [(own.start, own.end, own.note) for own in trailer.selects()[:1]], [(7.4, 10.04, "first / second")]
        )
    tab.sees(".select small", "0:07.4 \N{EN DASH} 0:10.0")


def test_a_cards_tick_never_takes_out_a_trimmed_select(tab, trailer):
    tab.open(f"{trailer.address}/?q=a+cat")
    tab.sees("#project-count", ["4"])
    for count in ("5", "4"):
        tab.click(".card .keep")
        tab.sees("#project-count", [count])
        assert tab.texts(".card .keep")[0] == {"5": "✓", "4": "+"}[count]
    assert (trailer.selects()[0].start, trailer.selects()[0].end) == (7, 9)


def test_an_offline_select_is_marked_and_named_and_fails_no_other(tab, trailer, tmp_path):
    path = trailer.path("trip.mp4")
    shutil.move(path, tmp_path)
    try:
        trailer.open_panel(tab)
        tab.sees(".select.trouble .name", ["trip.mp4"])
        tab.choose("#export-target", "clips")
        archive = tab.downloaded(lambda: tab.click("#export-start"))
        tab.sees("#export-outcome", "trip.mp4")
    finally:
        shutil.move(tmp_path / "trip.mp4", path)
    shutil.unpack_archive(archive, tmp_path / "clips")
    assert (archive.name.endswith("Trailer.zip"), len(list((tmp_path / "clips").iterdir()))) == (True, 3)


def test_a_project_goes_through_a_file_and_its_removal_is_undone(tab, trailer):
    trailer.open_panel(tab)
    tab.click("#project-menu summary")
    file = tab.downloaded(lambda: tab.click("#project-menu button", "Write"))
    tab.click("#project-menu summary")
    tab.click("#project-menu button", "Remove project")
    tab.sees(".select", [])
    tab.press("Control+z")
    tab.sees("#project-count", ["4"])

    trailer.library.projects.rename("Trailer", "Old")
    tab.page.set_input_files("#project-upload", file)
    tab.sees("#toast", "with 4 selects")
    assert trailer.names("Trailer") == trailer.names("Old")


def test_many_hits_are_logged_at_once_and_found_by_their_tag(tab, site):
    tab.open(f"{site.address}/?kind=photo")
    tab.click(".card .tick")
    tab.each(".card:nth-child(2)", "element.focus()")
    tab.press("Shift+X", "t")
    chosen = tab.texts(".card .name")[:2]
    tab.fill("#log-tags", f"keeper, {MARKUP}")
    tab.fill("#log-note", "for the poster")
    tab.choose("#log-rating", "4")
    tab.press("Enter")
    tab.click("#chips .chip")
    tab.choose("#filter-tag", "keeper")
    tab.sees(".card .name", chosen)

    tab.click(".card")
    tab.sees("#logs .entry span", MARKUP)
    tab.click("#logs .of-rating button")
    tab.sees("#logs .of-rating", [])
    tab.click("#toast button", "Undo")
    tab.sees("#logs .of-rating span", ["★★★★"])
    tab.press("s")
    tab.sees("#toast", "Added")
    tab.press("Escape")
    tab.choose("#export-target", "csv")
    [row] = csv.DictReader(tab.downloaded(lambda: tab.click("#export-start")).open(encoding="utf-8-sig"))
    assert ("keeper" in row["tags"], row["rating"]) == (True, "4")


def test_selects_that_an_older_version_kept_in_the_browser_become_a_project(tab, site):
    kept = [{"id": "0" * 16, "path": str(site.path("trip.mp4")), "start": 1.5, "end": 3, "time": 2, "from": 2}]
    tab.open(f"{site.address}/icon.svg")
    tab.run(f"localStorage.setItem('selects', {json.dumps(json.dumps(kept))})")
    tab.open(site.address)
    tab.sees("#project-count", ["1"])

    assert [(select.start, select.end) for select in site.selects("Selects")] == [(1.5, 3)]
    assert tab.run("localStorage.getItem('selects')") is None


def test_removing_a_folder_first_says_what_projects_would_lose(tab, trailer):
    tab.open(trailer.address)
    tab.click("#show-library")
    tab.click("#library button", "Remove")
    tab.sees("#question-text", "Trailer")
    tab.click("#question .close")

    assert [select.state for select in trailer.selects()] == ["present"] * 4
