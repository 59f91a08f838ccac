"""Someone who sits and talks needs few vectors, yet whatever appears meanwhile gets its own."""

import numpy as np
import pytest
from footage import X264, encode, photo
from lettering import blank, lettered
from PIL import Image

import kinoseek
from kinoseek.core.types import Framing
from kinoseek.media.pictures import Picture
from kinoseek.signals.picture.browsing import records_of
from kinoseek.signals.picture.selection import Look

SIZE, RATE = (640, 360), 4


def sitter(seconds, brightness=1):
    """A portrait whose middle sways, with the noise of a sensor."""
    rng = np.random.default_rng(round(seconds * RATE))
    rows, columns = np.mgrid[: SIZE[1], : SIZE[0]]
    sway = 10 * np.sin(1.3 * seconds) * np.exp(-(((columns - 280) / 130) ** 2) - ((rows - 90) / 130) ** 2)
    frame = photo("astronaut", SIZE)[rows, np.rint(columns + sway).astype(int)]
    return (brightness * (frame + rng.normal(0, 3, (*rows.shape, 1)))).clip(0, 255).astype(np.uint8)


def with_thing(frame, thing, left, top):
    frame = frame.copy()
    frame[top : top + len(thing), left : left + thing.shape[1]] = thing
    return frame


def look_at(frame):
    return Look(Picture.of_image(Image.fromarray(frame)), Framing(224))


def is_twin(frame, known):
    return look_at(frame).twin_among([look_at(known)]) is not None


@pytest.mark.parametrize("brightness", [1, 0.2])
def test_a_sitter_who_has_moved_is_a_twin_unless_a_small_thing_has_come_or_gone(brightness):
    before, after = sitter(0, brightness), sitter(1, brightness)
    assert not look_at(after).repeats(look_at(before))
    assert is_twin(after, before)

    rng = np.random.default_rng(0)
    for name in ("chelsea", "rocket", "coffee") * 8:
        thing = (brightness * photo(name, (64, 36))).astype(np.uint8)
        visited = with_thing(after, thing, *rng.integers((576, 324)))
        assert not is_twin(visited, before)
    assert not is_twin(before, with_thing(after, brightness * photo("rocket", (128, 72)), 500, 20))


def test_other_words_in_the_same_place_are_no_twin():
    def captioned(seconds, word):
        return lettered(with_thing(sitter(seconds), blank((320, 50)), 20, 300), word, at=(30, 300), size=40)

    assert is_twin(captioned(1, "Lisbon harbour"), captioned(0, "Lisbon harbour"))
    assert not is_twin(captioned(1, "Tokyo station"), captioned(0, "Lisbon harbour"))


def test_a_slide_with_another_small_word_is_no_twin():
    title = lettered(blank(), "Results", size=50)

    assert not is_twin(lettered(title, "Sales rose", (40, 200), 14), lettered(title, "Sales fell", (40, 200), 14))


def test_a_talk_costs_few_vectors_yet_a_small_thing_shown_for_the_promised_time_is_found(tmp_path):
    frames = [sitter(number / RATE) for number in range(40 * RATE)]
    for number in range(21 * RATE, 21 * RATE + 10):
        frames[number] = with_thing(frames[number], photo("chelsea", (128, 90)), 490, 20)
    video = encode(tmp_path / "talk.mp4", frames, *X264, "-g", 2 * RATE, "-preset", "ultrafast", rate=RATE)

    with kinoseek.Library() as library:
        library.index(video)
        [hit] = library.search("a cat", top=1)
        records = records_of(library.catalogue, library.encoder, int(hit.asset, 16))

    assert 21 <= hit.time < 23.5
    assert hit.end - hit.start < 6
    assert len(np.unique(records["vector"], axis=0)) <= len(records) / 3
