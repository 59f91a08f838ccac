"""Searching, browsing and the library panel in real browsers, as an editor would use them."""

import json
import os
import shutil

import numpy as np
import pytest
from browsers import eventually
from commands import serving
from footage import photo, picture_error, save_photo
from PIL import Image

import kinoseek

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)

MARKUP = "<img src=x onerror=document.title=1>"
MANY = 130
FIRST_DAY = 1_700_000_000


@pytest.fixture(scope="module")
def drive(footage, tmp_path_factory, fake_model):
    folder = tmp_path_factory.mktemp("page") / "drive"
    shutil.copytree(footage, folder / "main")
    (folder / "main" / "trip.mp4").rename(folder / "main" / f"{MARKUP}.mp4")
    (folder / "main" / f"{MARKUP}.srt").write_text(f"1\n00:00:15,000 --> 00:00:17,000\nfresh espresso {MARKUP}\n")
    shutil.copy(folder / "main" / "photos2" / "coins.jpg", folder / "main" / "photos" / "money.jpg")
    (folder / "lawns").mkdir()
    rng = np.random.default_rng(0)
    for number in range(MANY):
        path = folder / "lawns" / f"{number} lawn.jpg"
        patches = Image.fromarray(rng.integers(0, 256, (6, 10, 3), np.uint8)).resize((80, 48))
        Image.blend(Image.fromarray(photo("grass", (80, 48))), patches, 0.2).save(path)
        os.utime(path, (FIRST_DAY + 86_400 * number,) * 2)
    kinoseek.index(folder, library=folder.with_name("library"), model=fake_model)
    return folder


@pytest.fixture(scope="module")
def address(drive):
    with serving("--library", drive.with_name("library")) as served:
        yield served


def pictured(tab, selector):
    """Which of the film's photos an image shows."""
    box = tab.box(selector)
    middle = {
        "x": box["x"] + 0.3 * box["width"],
        "y": box["y"] + 0.3 * box["height"],
        "width": 0.4 * box["width"],
        "height": 0.4 * box["height"],
    }
    seen = np.asarray(Image.fromarray(tab.pixels(middle)).resize((16, 10)))

    def error(name):
        return picture_error(seen, np.asarray(Image.fromarray(photo(name)[58:134, 96:224]).resize((16, 10))))

    return min(("rocket", "chelsea", "coffee", "astronaut"), key=error)


def first_name(tab, name):
    eventually(lambda: tab.texts(".card .name")[:1], [name])


def scroll(tab):
    return tab.run("document.querySelector('main').scrollTop")


@in_both_browsers
def test_typing_is_one_step_of_history_and_back_closes_the_player(tab, address):
    tab.open(address)
    tab.sees("#summary", "files")
    steps = tab.run("history.length")
    tab.click("#query")
    tab.press(*"a cat", "Enter")
    first_name(tab, f"{MARKUP}.mp4")
    eventually(lambda: tab.run("document.activeElement.className"), "card")
    assert tab.run("history.length") == steps + 1

    tab.press("Enter")
    tab.sees("#why .kind", "picture")
    tab.reload()
    tab.sees("#player-title", [f"{MARKUP}.mp4"])
    tab.run("history.back()")
    tab.sees("#player-title", [])
    assert tab.run("[document.title, location.search]") == ["a cat · kinoseek", "?q=a+cat"]
    tab.run("history.back()")
    tab.sees("#summary", "files")


def test_more_hits_and_the_place_among_them_outlast_a_reload_and_a_likeness(tab, address):
    tab.open(f"{address}/?q=grass")
    for count in (30, 90):
        eventually(lambda: len(tab.texts(".card")), count)
        tab.click("#more")
    names = eventually(lambda: tab.texts(".card .name"), lambda names: len(names) > MANY)
    assert (len({name for name in names if "lawn" in name}), tab.texts("#more")) == (MANY, [])

    tab.each(".card", "element.focus()", text=names[100])
    place = eventually(lambda: scroll(tab))
    eventually(lambda: tab.run("history.state?.scroll"), place)
    tab.reload()
    eventually(lambda: scroll(tab), place)
    tab.each(".card", "element.focus()", text=names[100])
    tab.press("m")
    first_name(tab, names[100])
    assert scroll(tab) == 0
    tab.run("history.back()")
    eventually(lambda: scroll(tab), place)


def test_hovering_scrubs_and_a_hit_shows_its_evidence_and_copies(tab, address):
    tab.open(f"{address}/?q=a+cat")
    box = tab.box(".card .picture")
    tab.move(box["x"] + 0.9 * box["width"], box["y"] + 80)
    eventually(lambda: pictured(tab, ".card .picture"), "coffee")

    tab.fill("#query", '"espresso"')
    tab.sees(".card .evidence", [f"speech fresh espresso {MARKUP}"])
    tab.fill("#query", "coins")
    tab.sees(".card:first-child .caption", "\N{MULTIPLICATION SIGN}2")
    tab.click(".card")
    tab.sees("#details dd", "money.jpg")
    tab.sees("#details dd", "coins.jpg")


def test_a_dropped_picture_keeps_its_thumbnail_through_a_reload(tab, address, tmp_path):
    tab.open(address)
    content = json.dumps(list(save_photo(tmp_path / "a.jpg", "astronaut").read_bytes()))
    tab.run(
        f"""(() => {{
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([new Uint8Array({content})], "a.jpg"));
          document.body.dispatchEvent(new DragEvent("drop", {{ dataTransfer, bubbles: true }}));
        }})()"""
    )
    first_name(tab, "astronaut.jpg")
    tab.reload()
    eventually(lambda: pictured(tab, "#example-image"), "astronaut")
    tab.choose("[name=kind]", "video")
    tab.sees("#notice", "Nothing matches well")


@in_both_browsers
def test_any_file_is_reached_through_the_tree_and_by_keyboard(tab, address):
    tab.open(address)
    tab.click("#folders .row", "lawns")
    tab.sees("#summary", [f"{MANY} files, newest first"])
    first_name(tab, f"{MANY - 1} lawn.jpg")
    assert len(tab.texts(".card")) < MANY / 2

    tab.click("#query")
    tab.press("ArrowDown")
    eventually(lambda: tab.run("document.activeElement.ariaLabel"), f"{MANY - 1} lawn.jpg")
    tab.press("End")
    eventually(lambda: tab.run("document.activeElement.ariaLabel"), "0 lawn.jpg")
    tab.press("ArrowLeft", "Enter")
    tab.sees("#player-title", ["1 lawn.jpg"])


def test_a_list_too_long_to_lay_out_still_reaches_every_row(tab, address):
    tab.open(address)
    reached = tab.run(
        """(async () => {
          const { LongList } = await import("/core/long-list.js");
          const scroller = document.body.appendChild(document.createElement("div"));
          Object.assign(scroller.style, { position: "fixed", inset: 0, overflow: "auto", zIndex: 9 });
          const row = (index) => Object.assign(document.createElement("div"), { textContent: index });
          const list = new LongList(scroller, scroller.appendChild(document.createElement("div")), row);
          Object.assign(list.items.style, { gridAutoRows: "100px" });
          list.count = 1000000;
          return [999999, 654321, 0].map((index) => {
            list.reveal(index);
            return [...list.items.children].some((element) => {
              const { top, bottom } = element.getBoundingClientRect();
              return element.textContent === String(index) && top >= -1 && bottom <= innerHeight + 1;
            });
          });
        })()"""
    )
    assert reached == [True] * 3


def test_on_a_phone_an_empty_result_names_its_filter_and_nothing_overflows(tab, address, drive):
    tab.resize(375, 700)
    tab.open(f"{address}/?q=cat&folder={drive / 'main'}&since=2999-01-01&kind=video")
    tab.sees("#notice button", ["Remove “From Jan 1, 2999”"])
    assert len(tab.texts(".chip")) == 3
    tab.click("#notice button")
    tab.click(".card")
    tab.box("#strip")
    overflow = "element.getBoundingClientRect().right > 375.5"
    assert not any(tab.each("header button, .bar button, #player button, #player input", overflow))
    tab.click("#player .close")
    tab.click("#chips button", "Clear filters")
    tab.sees(".chip", [])


def test_a_search_is_saved_for_any_browser(tab, browser, address):
    tab.open(f"{address}/?q=rocket&kind=video")
    tab.click("#save-search")
    tab.fill("#question-field", MARKUP)
    tab.press("Enter")
    with browser.tab() as other:
        other.open(address)
        other.click("#saved .row", MARKUP)
        other.sees("#query, .chip", ["rocket", "Kind: video"])


def test_the_library_panel_adds_rescans_prunes_and_removes(tab, opened, tmp_path):
    folder = tmp_path / "new"
    save_photo(folder / "cat.jpg", "chelsea")
    (folder / "broken.mp4").write_text("?")
    (folder / "notes.docx").write_text("?")
    with serving() as address:
        tab.open(f"{address}/?q=a+cat")
        tab.click("#first-folder")
        assert tab.each("#add-folder [type=checkbox]", "element.checked") == [True, True]
        tab.click("#add-speech")
        tab.click("#add-text")
        tab.fill("#add-path", f'"{folder}"')
        tab.press("Enter")
        tab.sees(".card .name", ["cat.jpg"])

        save_photo(folder / "cup.jpg", "coffee")
        tab.click("#show-library")
        tab.sees("#problems li", "broken.mp4failed: ")
        tab.sees("#problems li", "1 .docx")
        tab.click("#library button", "Scan again")
        tab.press("Escape")
        tab.move(*tab.middle(".card"))
        tab.sees(".card .name", ["cat.jpg", "cup.jpg"])

        (folder / "cat.jpg").unlink()
        tab.sees("#activity", [])
        tab.click("#show-library")
        tab.click("#prune")
        tab.sees("#question-title", "1 missing file")
        tab.click("#question-yes")
        tab.sees(".card .name", ["cup.jpg"])
        tab.click("#library button", "Remove")
        tab.click("#question-yes")
        tab.sees("#library-folders li, #problems li, .card", [])
    assert (opened.status(), (folder / "cup.jpg").exists()) == ([], True)
