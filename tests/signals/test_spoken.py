"""Finding what is said."""

import shutil
import subprocess

import pytest
from commands import run
from footage import X264, ffmpeg, slideshow
from hypothesis import given, settings
from hypothesis import strategies as st

import kinoseek
from kinoseek.core.errors import UsageError
from kinoseek.library.lines import Lines
from kinoseek.library.terms import terms_of
from kinoseek.media.subtitles import Cue
from kinoseek.pipeline.store import Store

LINES = [
    (1, 3, "Welcome back to the Café, everyone!"),
    (3, 5, "The quarterly budget was"),
    (5, 7, "approved without debate."),
    (8, 9, "我们明天去北京开会"),
    (10, 11, "ذَهَبْتُ إِلَى المَدْرَسَةِ صباحاً"),
    (12, 13, 'He said "NEAR(x) OR y*" -- don\'t; DROP TABLE lines'),
    (16, 18, "Welcome back."),
]


def write_srt(path, lines):
    cues = (f"{n}\n00:00:{a:02},000 --> 00:00:{b:02},000\n{text}\n\n" for n, (a, b, text) in enumerate(lines, 1))
    path.write_text("".join(cues), "utf-8")
    return path


@pytest.fixture
def talk(footage, tmp_path, encoder):
    (folder := tmp_path / "talks").mkdir()
    shutil.copy(footage / "trip.mp4", folder / "talk.mp4")
    write_srt(folder / "Talk.en.srt", LINES)
    with kinoseek.Library() as library:
        library.encoder = encoder
        library.index(folder)
        yield library, folder


def spans(hits):
    return [(hit.start, hit.end) for hit in hits]


def test_phrases_are_found_as_people_type_them(talk):
    library, _ = talk
    expected = {
        "WELCOME  back": [(1, 3), (16, 18)],
        "the cafe everyone": [(1, 3)],
        "budget was approved": [(3, 7)],
        "budget approved": [],
        "budgets": [],
        "come": [],
        "北京": [(8, 9)],
        "京北": [],
        "الى المدرسة": [(10, 11)],
        "مدرسه": [(10, 11)],
        '"NEAR(x) OR y*': [(12, 13)],
        "dont drop table": [(12, 13)],
        "budget OR welcome": [],
    }
    assert {said: spans(library.search(said=said)) for said in expected} == expected
    with pytest.raises(UsageError, match="no words"):
        library.search(said='"*"')


def test_a_description_ranks_the_places_where_a_phrase_is_said(talk):
    library, folder = talk

    assert spans(library.search("a cup of coffee", said="welcome back")) == [(16, 18), (1, 3)]
    assert spans(library.search("a rocket", said="welcome back")) == [(1, 3), (16, 18)]
    assert spans(library.search(said="welcome back", per="file")) == [(0, 20)]
    assert library.search(said="welcome back", only=kinoseek.Filter(kind="photo")) == []
    [row] = run("search", "--said", "北京", folder, "--json").rows
    assert (row["query"], row["said"], row["weak"]) == ("北京", "我们明天去北京开会", False)


def test_a_plain_query_uses_speech_but_a_chance_word_does_not_beat_the_picture(talk):
    library, folder = talk
    best = library.search("approving quarterly budgets")[0]
    assert (best.start, best.end, best.weak, "quarterly budget" in best.said) == (3, 7, False, True)

    write_srt(folder / "Talk.en.srt", [(1, 3, "I used to have a cat.")])
    library.index(folder)
    seen, mentioned = library.search("a cat", top=2)
    assert (6 <= seen.time < 14, seen.said, mentioned.said) == (True, None, "I used to have a cat.")


def test_lines_follow_their_file_and_leave_with_it(talk, tmp_path):
    library, folder = talk
    write_srt(folder / "Talk.en.srt", [(2, 4, "zanzibar")])
    assert library.index(folder) == kinoseek.IndexReport(unchanged=1)
    assert (library.search(said="welcome"), spans(library.search(said="zanzibar"))) == ([], [(2, 4)])

    library.index(moved := folder.rename(tmp_path / "moved"))
    assert [hit.path for hit in library.search(said="zanzibar")] == [moved / "talk.mp4"]
    library.forget(moved)
    assert b"zanzibar" not in (library.folder / "library.sqlite").read_bytes()
    assert library.store.execute("SELECT count(*) FROM stills") == [(0,)]


def test_a_bad_subtitle_file_is_reported_and_the_track_inside_is_used(talk, tmp_path):
    library, folder = talk
    inside = write_srt(tmp_path / "inside.srt", [(1, 2, "from within")])
    ffmpeg("-i", folder / "talk.mp4", "-i", inside, "-c", "copy", folder / "both.mkv")
    (folder / "both.srt").write_text("<html>not found</html>")

    report = library.index(folder)

    assert (report.embedded, "bad subtitles" in report.problems[0].reason) == (1, True)
    assert [hit.path.name for hit in library.search(said="from within")] == ["both.mkv"]


def test_speech_is_transcribed_only_where_there_are_no_subtitles_and_is_kept(talk, tmp_path):
    library, folder = talk
    subprocess.run(
        ["espeak-ng", "-s", "140", "-w", tmp_path / "a.wav", "Good morning. The weather is very nice today."],
        check=True,
    )
    slideshow(folder / "voice.mp4", [("grass", 5)], "-i", tmp_path / "a.wav", *X264)
    library.index(folder)
    assert library.search(said="good morning") == []

    assert (library.index(folder, speech=True).transcribed, library.index(folder, speech=True).transcribed) == (1, 0)
    (folder / "voice.mp4").rename(folder / "renamed.mp4")
    library.index(folder)
    assert [hit.path.name for hit in library.search(said="good morning")] == ["renamed.mp4"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.sampled_from("abc"), max_size=4), min_size=1, max_size=12),
    st.lists(st.sampled_from("abc"), min_size=1, max_size=16),
    st.integers(0, 20),
)
def test_phrase_search_equals_a_plain_scan(tmp_path_factory, script, phrase, at):
    words = [(word, number) for number, line in enumerate(script) for word in line]
    phrase = [word for word, _ in words[at : at + len(phrase)]] or phrase
    lines = Lines(Store(tmp_path_factory.mktemp("lines")))
    lines.add([Cue(n, n + 1, " ".join(line), "sidecar") for n, line in enumerate(script)])

    expected = {line for at, (_, line) in enumerate(words) if [w for w, _ in words[at : at + len(phrase)]] == phrase}
    assert [line.start for line in lines.saying(phrase, None)] == sorted(expected)


def test_terms_keep_what_tells_words_apart():
    assert terms_of("Straße ＡＢＣ काम कम がか") == ["strasse", "abc", "काम", "कम", "が", "か"]  # noqa: RUF001
