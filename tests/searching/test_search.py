"""Search with the real default model."""

import numpy as np
import pytest
from footage import X264, encode, photo, save_photo, slideshow
from PIL import Image

import kinoseek
from kinoseek.core.errors import UsageError
from kinoseek.core.types import Framing, unit
from kinoseek.media.opening import open_media
from kinoseek.signals.picture.browsing import records_of
from kinoseek.signals.picture.quality import PACES
from kinoseek.signals.picture.ranking import QueryVectors, Ranker
from kinoseek.signals.picture.records import record_type, set_vectors, vectors_of
from kinoseek.signals.picture.selection import Look, Selector

QUERIES_OF_A_CAT = ("a cat", "a cat -coffee", "a cat without a cup of coffee", "a cat -giraffe")


def stored(library):
    [file] = library.status()
    return records_of(library.catalogue, library.encoder, int(file.asset, 16))


def choose(media):
    selector = Selector(PACES["balanced"], 0.0)
    chosen = [own for picture in media.looks(2.47) for own in selector.add(Look(picture, Framing(224)))]
    return chosen + selector.flush(media.info.duration)


def test_a_shot_is_one_hit_with_its_span(indexed):
    first, *others = indexed.search("a cat")

    assert (first.path.name, first.rank, first.weak) == ("trip.mp4", 1, False)
    assert (first.start, first.end) == (6, 14)
    assert 6 <= first.time < 14
    assert all(hit.weak and not 6 <= hit.time < 14 for hit in others)


def test_a_query_with_no_match_is_weak_but_answered(indexed):
    hits = indexed.search("a giraffe playing tennis", top=3)

    assert [(hit.rank, hit.weak) for hit in hits] == [(1, True), (2, True), (3, True)]


def test_per_file_lists_each_file_once_and_whole(indexed):
    hits = indexed.search("a rocket", per="file")

    assert (hits[0].path.name, hits[0].start, hits[0].end) == ("trip.mp4", 0, 20)
    assert hits[0].time < 6
    assert len({hit.path for hit in hits}) == len(hits) == 4


def test_a_restriction_applies_before_ranking_and_is_no_mere_prefix(indexed, footage):
    assert [hit.path.parent.name for hit in indexed.search("coins", within=footage / "photos")] == ["photos"] * 2
    assert indexed.search("a cat", within=footage / "photos2" / "coins.jpg", top=1)[0].path.name == "coins.jpg"


def test_an_example_picture_or_clip_finds_its_like(indexed, tmp_path):
    picture, clip = save_photo(tmp_path / "a.jpg", "coffee"), slideshow(tmp_path / "b.mp4", [("rocket", 1)])

    [by_picture], [by_clip] = (indexed.search(like=example, top=1) for example in (picture, clip))

    assert (by_picture.time >= 14, by_picture.weak, by_clip.time < 6, by_clip.weak) == (True, False, True, False)
    assert indexed.search(like=save_photo(tmp_path / "c.jpg", "retina"), top=1)[0].weak


def test_words_and_a_picture_both_count_and_a_true_match_of_both_is_not_weak(encoder, tmp_path):
    def pair(left, right):
        return np.hstack([photo(left, (224, 224)), photo(right, (224, 224))])

    pictures = {"a": pair("chelsea", "coffee"), "b": pair("rocket", "coffee"), "c": pair("chelsea", "brick")}
    for name, picture in (pictures | {"d": pair("rocket", "brick")}).items():
        Image.fromarray(picture).save(tmp_path / f"{name}.jpg")
    with kinoseek.Library() as library:
        library.encoder = encoder
        library.index(tmp_path)
        examples = {name: save_photo(tmp_path / "examples" / f"{name}.jpg", name) for name in ("coffee", "brick")}
        firsts = [library.search(words, like=like)[0] for like in examples.values() for words in ("a cat", "a rocket")]
        itself = library.search("a cat", like=tmp_path / "a.jpg")

    assert [hit.path.stem for hit in firsts] == ["a", "b", "c", "d"]
    assert (itself[0].path.stem, itself[0].weak, itself[-1].weak) == ("a", False, True)


def test_what_is_excluded_is_not_shown(encoder, tmp_path):
    both = np.hstack([photo("chelsea", (224, 224)), photo("coffee", (224, 224))])
    Image.fromarray(both).save(tmp_path / "a.jpg")
    save_photo(tmp_path / "b.jpg", "chelsea")
    with kinoseek.Library() as library:
        library.encoder = encoder
        library.index(tmp_path)
        found = [[hit.path.stem for hit in library.search(query, all=True)] for query in QUERIES_OF_A_CAT]

    assert [sorted(names) for names in found] == [["a", "b"], ["b"], ["b"], ["a", "b"]]


def test_an_accent_may_be_typed_in_either_form(indexed):
    composed, combining = (indexed.search(f"a cup in a {word}") for word in ("caf\u00e9", "cafe\u0301"))

    assert [hit.score for hit in composed] == [hit.score for hit in combining]


def test_a_long_query_is_not_cut(indexed):
    filler = "It is there. " * 20
    [hit] = indexed.search(filler + "A cat. " * 40, top=1)

    assert 6 <= hit.time < 14


@pytest.mark.parametrize("arguments", [{}, {"query": " "}, {"query": "x" * 10_001}, {"query": "x", "top": 0}])
def test_senseless_arguments_are_refused(indexed, arguments):
    with pytest.raises(UsageError):
        indexed.search(**arguments)


@pytest.mark.parametrize("at", [0.0, 3.3, 7.46, 17.5])
def test_anything_shown_for_two_and_a_half_seconds_is_found_between_sparse_keyframes(tmp_path, at):
    shots = [(photo(name, (640, 400)), s) for name, s in (("grass", at), ("chelsea", 2.5), ("grass", 17.5 - at))]
    video = slideshow(tmp_path / "a.mp4", shots, *X264, "-g", "100", "-preset", "ultrafast", rate=10)

    [hit] = kinoseek.search("a cat", video, top=1)

    assert at - 0.05 <= hit.time < at + 2.5
    assert not hit.weak


def test_blank_and_repeated_pictures_cost_nothing(tmp_path, opened):
    black = np.zeros_like(photo("grass"))
    video = slideshow(tmp_path / "a.mp4", [(black, 5), ("chelsea", 40), (black, 5), ("rocket", 5)], rate=5)

    with kinoseek.Library() as library:
        library.index(video)
        records = stored(library)

    np.testing.assert_allclose(np.c_[records["start"], records["end"]], [[5, 45], [50, 55]], atol=0.3)


def test_a_wholly_black_video_is_still_searchable(tmp_path):
    video = slideshow(tmp_path / "a.mp4", [(np.zeros_like(photo("grass")), 6)], rate=5)

    [hit] = kinoseek.search("a black screen", video)

    assert (hit.start, hit.end) == (0, 6)


@pytest.mark.parametrize("brightness", [1, 0.06])
def test_a_small_thing_entering_a_still_scene_is_embedded_even_in_the_dark(tmp_path, opened, brightness):
    scene, visited = photo("rocket"), photo("rocket").copy()
    visited[20:44, 40:72] = photo("astronaut", (32, 24))
    shots = [((picture * brightness).astype(np.uint8), s) for picture, s in ((scene, 8), (visited, 3), (scene, 8))]

    with kinoseek.Library() as library:
        library.index(slideshow(tmp_path / "a.mp4", shots, rate=5))
        assert any(8 <= time < 11 for time in stored(library)["time"])


@pytest.mark.parametrize("codec", ["libx264 -x264-params", "libx265 -x265-params"])
def test_a_still_screen_is_hardly_decoded_yet_a_small_brief_change_is_seen(tmp_path, codec):
    screen = photo("page", (1280, 720))
    toast = screen.copy()
    toast[640:672, 1100:1164] = (200, 30, 30)
    options = f"-preset ultrafast -pix_fmt yuv420p -c:v {codec} keyint=100:qp=24:scenecut=0:bframes=3".split()
    video = slideshow(tmp_path / "a.mp4", [(screen, 23.2), (toast, 2.6), (screen, 14.2)], *options, rate=5)

    with open_media(video) as media:
        looks = [picture.time for picture in media.looks(2.47)]
        seen = [chosen for chosen in choose(media) if chosen.look.pixels[204, 198, 1] < 60]

    assert seen and seen[0].start == pytest.approx(23.2, abs=1.3)
    assert not [time for time in looks if 10 < time < 20 or time > 32]


def test_fast_cutting_gets_more_frames_than_a_slow_pan(tmp_path):
    wide, names = photo("coffee", (400, 192)), ["chelsea", "rocket", "coffee", "brick", "coins"] * 2
    pan = encode(tmp_path / "pan.mp4", [wide[:, n // 4 : n // 4 + 320].copy() for n in range(300)])
    cuts = slideshow(tmp_path / "cuts.mp4", [(name, 1.2) for name in names])

    with open_media(pan) as slow, open_media(cuts) as fast:
        assert len(list(choose(slow))) <= 5
        assert {int(chosen.look.time / 1.2) for chosen in choose(fast)} == {*range(10)}


def test_scores_equal_a_plain_loop_over_files(encoder):
    rng, files = np.random.default_rng(0), []
    for count in (1, 2, 5, 8, 16):
        records = np.zeros(count, record_type(768))
        near_captions = encoder.bank[rng.integers(400, size=count)] + 0.3 * rng.normal(size=(count, 768))
        set_vectors(records, unit(near_captions), encoder.bank, encoder.bank_id)
        files.append(records)
    queries = encoder.bank[::50]

    def plain(passage, query):
        vectors, bias, spread = vectors_of(passage), 0.6 * passage["typical"], passage["spread"].mean()
        weights = np.exp((vectors @ query - bias) / (1.3 * spread))
        weights /= weights.sum()
        return max(unit(weights @ vectors) @ query - weights @ bias, (vectors @ query - bias).max() - spread / 2)

    expected = [[max(plain(f[at : at + 8], q) for at in range(0, len(f), 8)) for q in queries] for f in files]
    files[2]["bank"], files[2]["typical"] = 0, 9  # as if made with another caption bank
    ranker = Ranker([records.tobytes() for records in files], encoder)
    np.testing.assert_allclose(
        ranker.track_scores(next(ranker.record_scores(QueryVectors(queries, True)))), expected, atol=1e-5
    )
