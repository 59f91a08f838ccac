"""What a hit is: its edges, its evidence, its one place among copies, and where the weak ones begin."""

import shutil

import numpy as np
import pytest
from commands import run
from footage import X264, ffmpeg, photo, save_photo, slideshow
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import kinoseek
from kinoseek.signals.picture.spans import Stretches, choose_span


def spans(hits):
    return [(hit.start, hit.end) for hit in hits]


def test_a_hit_is_a_shot_or_a_run_of_matching_shots_within_two_frames(tmp_path, opened):
    closer = np.asarray(Image.fromarray(photo("chelsea")[6:, 10:]).resize((320, 192)))
    shots = [("rocket", 3.12), ("chelsea", 2.04), ("brick", 4.4), ("chelsea", 3), (closer, 2.2), ("coffee", 3)]
    opened.index(slideshow(tmp_path / "edit.mp4", shots))

    two_frames = 2.01 / 25
    cats = sorted(spans(opened.search("a cat", all=True)))
    assert np.allclose(cats, [(3.12, 5.16), (9.56, 14.76)], atol=two_frames)
    assert np.allclose(spans(opened.search("a brick wall", top=1)), [(5.16, 9.56)], atol=two_frames)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 60), st.sampled_from([0.05, 0.3, 1.5]))
def test_spans_cover_every_record_once_and_never_reach_a_little_way_into_a_shot(seed, count, deviation):
    rng = np.random.default_rng(seed)
    times = 2.0 * np.arange(count) + 1
    cuts = times[:-1][rng.random(count - 1) < 0.15] + rng.uniform(0.1, 1.9)
    scores = rng.normal(scale=deviation, size=count)
    stretches = Stretches(times, times - 1, times + 1, scores, rng.uniform(0, 0.1, count - 1), np.ones(count, bool))

    found = []
    for peak in np.argsort(-scores):
        if stretches.is_free[peak]:
            first, last, span = choose_span(stretches, peak, np.c_[cuts, cuts])
            assert first <= peak <= last and stretches.is_free[first : last + 1].all()
            stretches.is_free[first : last + 1] = False
            found.append(span)

    starts, ends = np.array(sorted(found)).T
    assert (starts[0], ends[-1]) == (0, 2 * count)
    np.testing.assert_array_equal(starts[1:], ends[:-1])
    distances = np.abs(starts[1:, None] - cuts).min(1, initial=np.inf)
    assert ((distances == 0) | (distances >= 3)).all()


def test_copies_and_transcodes_take_one_place_which_lists_the_others(footage, tmp_path, opened):
    folder = tmp_path / "media"
    folder.mkdir()
    original = shutil.copy(footage / "trip.mp4", folder / "a.mp4")
    shutil.copy(original, folder / "b.mp4")
    ffmpeg(
        "-i", original, "-vf", "scale=160:96", "-r", 10, "-c:v", "libvpx", "-b:v", "200k", folder / "0 for the web.webm"
    )
    ffmpeg("-i", original, "-vf", "hflip", *X264, folder / "mirrored.mkv")
    opened.index(folder)

    for per in ("moment", "file"):
        first, *others = opened.search("a cat", per=per)
        assert (first.path.name, {path.name for path in first.copies}) == ("a.mp4", {"b.mp4", "0 for the web.webm"})
        assert all(hit.weak or hit.path.name == "mirrored.mkv" for hit in others)
        assert "mirrored.mkv" in {hit.path.name for hit in others}


def test_files_of_one_fixed_camera_that_look_alike_stay_apart(tmp_path, opened):
    visited = photo("chelsea").copy()
    visited[20:40, 20:40] = 0
    for number, picture in enumerate((photo("chelsea"), visited)):
        slideshow(tmp_path / f"cam_{number}.mp4", [(picture, 4)])

    assert len(opened.search("a cat", tmp_path)) == 2


@pytest.fixture
def named(tmp_path, opened):
    top = tmp_path / "top"
    for path, shown in {
        "2026 Lisbon harbour/B007_C012_pickups.mp4": [("chelsea", 3), ("rocket", 3)],
        "2025 Oslo/A001_C003.mp4": [("coffee", 3), ("chelsea", 4)],
        "2025 Oslo/fjordWalk03.mp4": [("grass", 3)],
    }.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        slideshow(top / path, shown)
    save_photo(top / "cat.jpg", "coins")
    opened.index(top)
    return opened


@pytest.mark.parametrize(
    "query", ["B007_C012", "Lisbon", "pickups", "lisbon harbour", '"C012"', "b007_c012_pickups.mp4"]
)
def test_a_name_finds_its_file_whole_once_and_not_weak(named, query):
    [hit] = named.search(query, all=True)

    assert (hit.path.name, hit.start, hit.end) == ("B007_C012_pickups.mp4", 0, 6)
    assert (hit.evidence[0].kind, hit.evidence[0].text) == ("name", "top/2026 Lisbon harbour/B007_C012_pickups.mp4")


def test_names_join_the_picture_but_do_not_outrank_a_clear_sight(named):
    def found(query):
        return [(hit.path.stem[:4], hit.start) for hit in named.search(query, all=True)]

    assert found("fjord walk") == [("fjor", 0)]
    assert found("a cat in Lisbon")[0] == ("B007", 0)
    assert found("a cat in Oslo")[0] == ("A001", 3)
    assert found('a cat "Oslo"')[0] == ("A001", 3)
    assert found("a cat")[-1] == ("cat", 0)
    assert ("B007", 0) not in found("a cat -pickups")


def test_weak_hits_come_last_and_all_counts_those_before_them(named):
    hits = named.search("a cat", top=100)
    every = run("search", "a cat", "--all", "--top", 1, "--json")

    confidences = [hit.confidence for hit in hits]
    assert confidences == sorted(confidences, reverse=True)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert [hit.weak for hit in hits] == [confidence < 0.5 for confidence in confidences]
    assert [row["start"] for row in every.rows] == [hit.start for hit in hits if not hit.weak]
    assert "3 found" in every.errors and len(hits) > 3


def test_a_signal_that_some_files_lack_is_told_with_their_number_and_the_remedy(named):
    assert ["3 " in note and "--speech" in note for note in named.search(said="hello").notes] == [True]
    assert "--text" in run("search", "--text", "exit").errors
    assert named.search("a cat").notes == []


def test_a_list_of_files_has_them_all(named, tmp_path):
    assert len(kinoseek.search(within=tmp_path)) == 4
    assert [hit.kind for hit in kinoseek.search(only=kinoseek.Filter(kind="photo"))] == ["photo"]
