"""Words on screen, and words that are said, through `index` and `search`."""

import pytest
from commands import run
from footage import encode, photo, save_photo, slideshow
from lettering import blank, lettered
from PIL import Image

import kinoseek

SIZE = (640, 360)
CUES = """1
00:00:00,500 --> 00:00:02,000
They guarded the crown jewels with humor.

2
00:00:10,000 --> 00:00:11,500
We carried the lanterns down to the old harbour wall.
"""


@pytest.fixture(scope="module")
def shown(tmp_path_factory, fake_model):
    folder = tmp_path_factory.mktemp("shown")
    slide = lettered(blank(), "Quarterly results\nin Zanzibar")
    captioned = lettered(photo("rocket", SIZE), "Stat1on launch", (200, 300), 28, "white", 2)
    slideshow(folder / "one.mp4", [(photo("brick", SIZE), 4), (slide, 4), (captioned, 4)], rate=5)
    (folder / "one.srt").write_text(CUES)
    Image.fromarray(lettered(photo("brick", SIZE), "Station coffee", (60, 60), 40, "white", 3)).save(folder / "two.png")
    save_photo(folder / "three.jpg", "coffee")
    save_photo(folder / "four.jpg", "rocket")
    with kinoseek.Library(tmp_path_factory.mktemp("library"), model=fake_model) as library:
        library.index(folder, text=True)
        yield library


def names(hits):
    return [hit.path.name for hit in hits]


def test_a_phrase_on_screen_is_found_across_lines_with_its_evidence(shown):
    [row] = run("search", "--text", "results in zanzibar", "--library", shown.catalogue.folder, "--json").rows
    [evidence] = [each for each in row["evidence"] if each["kind"] == "text"]

    assert evidence["text"] == "Quarterly results in Zanzibar"
    assert 4 <= evidence["time"] < 8
    assert 4 <= row["start"] <= 6 < row["end"] <= 9


def test_the_exact_word_comes_before_a_misread_one_and_is_surer(shown):
    exact, misread = shown.search(text="station")

    assert names([exact, misread]) == ["two.png", "one.mp4"]
    assert exact.confidence > misread.confidence > 0.5


def test_what_is_shown_is_not_said_nor_the_reverse(shown):
    assert shown.search(said="zanzibar") == shown.search(text="lanterns") == []
    assert names(shown.search('"zanzibar"')) == names(shown.search('"lanterns"')) == ["one.mp4"]


@pytest.mark.parametrize("words", ["crown jewel", "humour", "guarding the crown"])
def test_said_forgives_inflection_and_spelling(shown, words):
    assert [(hit.start, hit.end) for hit in shown.search(said=words)] == [(0.5, 2)]


def test_said_forgives_no_wrong_letter(shown):
    assert shown.search(said="clown") == []


@pytest.mark.parametrize(
    "query, line",
    [("Zanzibar", "in Zanzibar"), ("lantern wall old harbor boats", CUES.splitlines()[-1])],
)
def test_a_rare_word_or_a_half_remembered_line_comes_first(shown, query, line):
    best = shown.search(query)[0]

    assert not best.weak
    assert line in [each.text for each in best.evidence]


def test_a_word_that_is_merely_shown_comes_after_a_sight_of_the_thing(shown):
    assert names(shown.search("coffee"))[:2] == ["three.jpg", "two.png"]


def test_a_name_on_screen_is_surer_than_a_word_and_a_word_than_the_name_of_a_thing(shown):
    name, word, thing = (
        next(hit.confidence for hit in shown.search(query) if hit.path.name != "three.jpg" and not hit.weak)
        for query in ("zanzibar", "quarterly", "coffee")
    )

    assert name > 0.97 > word > 0.75 > thing


def test_a_word_on_screen_can_be_excluded(shown):
    assert "one.mp4" in names(hit for hit in shown.search("rocket") if not hit.weak)
    assert names(hit for hit in shown.search("rocket -launches") if not hit.weak) == ["four.jpg"]


def test_files_that_were_not_read_are_counted(opened, tmp_path):
    opened.index(save_photo(tmp_path / "photos" / "cup.jpg", "coffee").parent)

    [note] = opened.search(text="menu").notes

    assert "1 of the files" in note
    assert "index --text" in note


def test_a_word_that_crosses_the_screen_is_one_hit(opened, tmp_path):
    ticker = "STORM CLOSES NORTHERN PORTS"
    frames = [lettered(blank(colour="navy"), ticker, (500 - 10 * n, 320), 22, "white") for n in range(40)]
    opened.index(encode(tmp_path / "news.mp4", frames, rate=5), text=True)

    [hit] = opened.search(text="storm")

    assert hit.start <= 2
    assert hit.end == 8
    assert len([hit for hit in opened.search("storm") if not hit.weak]) == 1
