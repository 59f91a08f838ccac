import numpy as np
import pytest
from footage import photo, slideshow
from PIL import Image, ImageOps

import kinoseek
from kinoseek.media.opening import open_media
from kinoseek.signals.tone import signal
from kinoseek.signals.tone.measures import HEIGHT, WIDTH, Swatch
from kinoseek.signals.tone.wording import wish_in

COLOURFUL = ["chelsea", "rocket", "coffee", "astronaut"]


def toned(name, black="black", white="white", mid=None, size=(320, 192)):
    return np.array(ImageOps.colorize(Image.fromarray(photo(name, size)).convert("L"), black, white, mid))


def noisy(picture):
    return (picture + np.random.default_rng(0).normal(0, 14, picture.shape)).clip(0, 255).astype(np.uint8)


def with_logo(picture):
    picture[10:40, -70:-10] = 230, 20, 20
    return picture


def in_bars(picture):
    return np.pad(picture, ((50, 50), (0, 0), (0, 0)))


def swatch(picture):
    return Swatch(np.asarray(Image.fromarray(picture).resize((WIDTH, HEIGHT), Image.Resampling.BOX)))


@pytest.mark.parametrize("name", COLOURFUL)
def test_grey_tinted_and_sepia_pictures_are_monochrome_through_noise_bars_and_a_logo(name):
    sepia = toned(name, (20, 10, 0), (255, 240, 205), (150, 120, 85))
    blueish = toned(name, (0, 4, 14), (235, 245, 255))

    for picture in (toned(name), sepia, blueish, noisy(toned(name)), with_logo(toned(name)), in_bars(sepia)):
        assert swatch(picture).is_monochrome
    for picture in (photo(name), in_bars(photo(name)), photo(name) // 4, toned(name, "navy", "cyan")):
        assert not swatch(picture).is_monochrome


def test_a_title_card_and_a_blank_are_not_monochrome_footage():
    card = np.full((192, 320, 3), 255, np.uint8)
    assert not swatch(card).is_monochrome
    card[80:100, 60:260] = 0
    assert not swatch(card).is_monochrome


def test_darkness_is_judged_inside_the_bars_and_is_neither_black_nor_vivid_blue():
    narrow = np.pad(photo("coffee", (100, 192)), ((0, 0), (110, 110), (0, 0)))

    assert swatch(photo("coffee") // 6).is_dark
    for picture in (photo("coffee"), narrow, 0 * photo("coffee"), toned("coffee", (0, 0, 90), (0, 0, 255))):
        assert not swatch(picture).is_dark


@pytest.mark.parametrize(
    ("query", "facts", "has_subject"),
    [
        ("black and white", ("monochrome",), False),
        ("Old black-and-white films", ("monochrome",), False),
        ("B&W footage", ("monochrome",), False),
        ("a dark shot", ("dark",), False),
        ("dimly lit", ("dark",), False),
        ("vertical video", ("portrait",), False),
        ("portrait", ("portrait",), False),
        ("dark vertical clips", ("dark", "portrait"), False),
        ("a street in black and white", ("monochrome",), True),
        ("a black and white photo of a dog", ("monochrome",), True),
        ("a black and white dog in the dark", ("dark",), True),
        ("a dark room", ("dark",), True),
    ],
)
def test_these_ask_for_a_tone(query, facts, has_subject):
    wish = wish_in(query)

    assert (wish.facts, wish.has_subject) == (facts, has_subject)


@pytest.mark.parametrize(
    "query",
    [
        "a black and white dog",
        "a dog that is black and white",
        "a woman dressed in black and white",
        "a man in a dark suit",
        "a portrait of a woman",
        "a portrait shot of a man",
        "a portrait",
        "a vertical cliff",
        "an upright piano",
        "dark chocolate",
        "",
    ],
)
def test_these_do_not(query):
    assert wish_in(query) is None


@pytest.fixture(scope="module")
def toned_library(tmp_path_factory, fake_model):
    folder = tmp_path_factory.mktemp("reels")
    slideshow(folder / "a.mp4", [("rocket", 4), (noisy(toned("chelsea")), 5), ("coffee", 3)])
    slideshow(folder / "b.mp4", [("chelsea", 4)])
    slideshow(folder / "c.mp4", [(photo("astronaut") // 6, 4)])
    slideshow(folder / "d.mp4", [(photo("coffee", (192, 320)), 4)])
    Image.fromarray(photo("rocket", (192, 320))).save(folder / "e.jpg")
    Image.fromarray(toned("astronaut")).save(folder / "f.png")
    with kinoseek.Library(tmp_path_factory.mktemp("library"), model=fake_model) as library:
        library.index(folder)
        yield library


def measured(hit):
    return [(item.kind, item.text) for item in hit.evidence if item.text]


def test_monochrome_film_comes_first_from_cut_to_cut(toned_library):
    film, still = toned_library.search("black and white film")[:2]

    assert (film.path.name, film.start, film.end, film.weak) == ("a.mp4", 4, 9, False)
    assert measured(film) == [("picture", "monochrome")]
    assert (still.path.name, still.weak) == ("f.png", False)


@pytest.mark.parametrize(
    ("query", "name", "fact"),
    [
        ("a dark shot", "c.mp4", "dark"),
        ("vertical video", "d.mp4", "portrait"),
        ("vertical photo", "e.jpg", "portrait"),
    ],
)
def test_dark_and_upright_footage_comes_first(toned_library, query, name, fact):
    hit = toned_library.search(query)[0]

    assert (hit.path.name, hit.weak, measured(hit)) == (name, False, [("picture", fact)])


def test_a_subject_in_black_and_white_is_favoured_only_where_it_is_monochrome(toned_library, monkeypatch):
    hits = toned_library.search("a cat in black and white")
    monkeypatch.setattr(signal, "_LIFT", 0.0)
    unaided = {(hit.path, hit.start): hit.score for hit in toned_library.search("a cat in black and white")}

    favoured = [hit for hit in hits if hit.score > unaided[hit.path, hit.start]]
    assert {(hit.path.name, round(hit.start)) for hit in favoured} == {("a.mp4", 4), ("f.png", 0)}
    assert favoured == [hit for hit in hits if measured(hit)]


def test_a_black_and_white_thing_is_left_to_the_picture(toned_library):
    assert not any(measured(hit) for hit in toned_library.search("a black and white cat"))


@pytest.mark.parametrize("exclusion", ["-monochrome", '-"black and white"', "-b&w"])
def test_monochrome_footage_can_be_excluded(toned_library, exclusion):
    places = {(hit.path.name, round(hit.start)) for hit in toned_library.search(f"a cat {exclusion}")}

    assert ("b.mp4", 0) in places
    assert places.isdisjoint({("a.mp4", 4), ("f.png", 0)})


def test_a_photo_is_not_decoded_again_for_its_tone(tmp_path):
    Image.fromarray(toned("rocket")).save(tmp_path / "a.png")
    with open_media(tmp_path / "a.png") as media:
        media.picture.render(224, 224, "bilinear")  # as for the model

    assert Swatch(media.picture.render(WIDTH, HEIGHT, "area")).is_monochrome  # though the file is closed
