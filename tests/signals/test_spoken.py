"""Finding what is said."""

import os
import shutil

import pysubs2
import pytest
import webvtt
from commands import run
from footage import X264, ffmpeg, slideshow
from voices import DINNER, placed, save_wav, spoken

import kinoseek
from kinoseek.core.errors import KinoseekError, MediaError, ModelError, UsageError
from kinoseek.media.cues import Cue, pack_cues
from kinoseek.models.naming import resolve
from kinoseek.signals.speech.meaning import embedding, retriever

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
def talk(footage, tmp_path, opened):
    folder = tmp_path / "talks"
    folder.mkdir()
    shutil.copy(footage / "trip.mp4", folder / "talk.mp4")
    write_srt(folder / "Talk.en.srt", LINES)
    opened.index(folder)
    return opened, folder


def files_holding(content, folder):
    return [path for path in folder.rglob("*") if path.is_file() and content in path.read_bytes()]


def spans(hits):
    return [(hit.start, hit.end) for hit in hits]


def test_phrases_are_found_as_people_type_them(talk):
    library, _ = talk
    expected = {
        "WELCOME  back": [(1, 3), (16, 18)],
        "the cafe everyone": [(1, 3)],
        "budget was approved": [(3, 7)],
        "budget approved": [],
        "budgets": [(3, 5)],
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
    write_srt(folder / "Talk.en.srt", [(2, 4, "We sailed to zanzibar.")])
    assert library.index(folder) == kinoseek.IndexReport(unchanged=1)
    assert (library.search(said="welcome"), spans(library.search(said="zanzibar"))) == ([], [(2, 4)])

    library.index(moved := folder.rename(tmp_path / "moved"))
    assert [hit.path for hit in library.search(said="zanzibar")] == [moved / "talk.mp4"]
    library.forget(moved)
    assert files_holding(b"zanzibar", library.folder) == []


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
    slideshow(folder / "DJI_1.mp4", [("grass", 5)], "-i", save_wav(tmp_path / "a.wav", spoken("Good morning.")), *X264)
    write_srt(folder / "DJI_1.srt", [(n, n + 1, f"[iso: 100] [shutter: 1/500] [rel_alt: {n}.5]") for n in range(5)])
    library.index(folder)
    assert library.search(said="good morning") == library.search(said="shutter") == []

    assert (library.index(folder, speech=True).transcribed, library.index(folder, speech=True).transcribed) == (1, 0)
    (folder / "DJI_1.mp4").rename(folder / "renamed.mp4")
    library.index(folder)
    assert [hit.path.name for hit in library.search(said="good morning")] == ["renamed.mp4"]


def test_an_earlier_transcript_stays_until_another_model_is_named(opened, tmp_path):
    recording = save_wav(tmp_path / "ZOOM1.wav", placed(5, (1, spoken(DINNER))))
    base = resolve("openai/whisper-base")
    opened.index(recording)
    [asset] = opened.catalogue.assets.ids().tolist()
    earlier = [Cue(1, 4, "As it was heard before.", "speech")]
    opened.catalogue.tracks.put(asset, "speech.transcript", f"speech/1 {base.revision}", pack_cues(earlier))

    assert opened.index(recording, speech=True).transcribed == 0
    assert opened.index(recording, speech_model=base.name).transcribed == 0
    assert kinoseek.transcript(recording) == earlier

    opened.catalogue.tracks.put(asset, "speech.transcript", "speech/1 another-model", pack_cues(earlier))
    assert opened.index(recording, speech=True).transcribed == 0
    assert opened.index(recording, speech_model=base.name).transcribed == 1
    recording.unlink()
    [cue] = kinoseek.transcript(recording)
    assert [word.text for word in cue.words] == DINNER.split()
    assert [hit.kind for hit in opened.search("an evening meal with relatives", top=1)] == ["sound"]


def test_a_line_is_found_by_its_meaning_in_any_language(talk):
    library, _ = talk
    expected = {
        "the spending plan for the quarter was accepted": (3, 7),
        "der Haushalt wurde ohne Diskussion genehmigt": (3, 7),
        "we have a meeting in the Chinese capital tomorrow": (8, 9),
        "I went to school in the morning": (10, 11),
    }
    firsts = {query: library.search(query)[0] for query in expected}

    assert {query: (hit.start, hit.end) for query, hit in firsts.items()} == expected
    assert not any(hit.weak for hit in firsts.values())
    assert all(hit.weak for hit in library.search("the tax on imported steel has risen") if hit.said)


def test_meaning_is_kept_in_the_catalogue_and_stays_within_the_scope(talk, footage, tmp_path, monkeypatch):
    library, folder = talk
    other = tmp_path / "other"
    other.mkdir()
    slideshow(other / "b.mp4", [("grass", 5)])
    write_srt(other / "b.srt", [(1, 3, "Our zeppelin departs at midnight.")])
    library.index(other)
    query = "the airship leaves at twelve at night"
    assert library.search(query)[0].said == "Our zeppelin departs at midnight."
    assert not any(hit.path.parent == other for hit in library.search(query, within=folder))

    shutil.rmtree(library.folder / "index")
    monkeypatch.setattr(embedding, "SentenceModel", None)  # nothing is embedded again
    assert library.search(query)[0].said == "Our zeppelin departs at midnight."
    library.index(folder)
    assert files_holding(b"zeppelin", library.folder / "index")

    library.forget(other)
    assert files_holding(b"zeppelin", library.folder) == []
    assert library.search("I went to school in the morning")[0].start == 10


def test_a_library_without_speech_never_loads_the_sentence_model(opened, footage, monkeypatch):
    monkeypatch.setattr(embedding, "SentenceModel", None)
    monkeypatch.setattr(retriever, "SentenceModel", None)
    opened.index(footage / "trip.mp4")

    assert 6 <= opened.search("a cat")[0].time < 14


def test_words_are_found_while_the_sentence_model_cannot_be_had(talk, monkeypatch, caplog):
    def offline(**settings):
        raise ModelError("It could not be downloaded.")

    library, folder = talk
    write_srt(folder / "Talk.en.srt", [(1, 3, "Our zeppelin departs at midnight.")])
    with monkeypatch.context() as patch:
        patch.setattr(embedding, "SentenceModel", offline)
        library.index(folder)
    assert "could not be downloaded" in caplog.text
    assert spans(library.search(said="zeppelin")) == [(1, 3)]
    assert "only by their words" in " ".join(library.search(said="airship").notes)

    library.index(folder)
    assert library.search("the airship leaves at twelve at night")[0].start == 1


def test_the_transcript_of_an_offline_file_is_written_as_subtitles(talk, tmp_path):
    library, folder = talk
    lines = [(1, 3, "Is 2 < 3 & 4 --> 5?"), (3, 59, "我们明天去北京开会")]
    write_srt(folder / "Talk.en.srt", lines)
    library.index(folder)
    folder.rename(tmp_path / "unplugged")

    assert run("transcript", folder / "talk.mp4", "--out", tmp_path / "a.srt").status == 0
    kinoseek.transcript(folder / "talk.mp4", out=tmp_path / "a.vtt")

    events = pysubs2.load(tmp_path / "a.srt", keep_html_tags=True)
    assert [(e.start / 1000, e.end / 1000, e.text.replace("\u2060", "")) for e in events] == lines
    assert [(cue.end, cue.raw_text) for cue in webvtt.read(tmp_path / "a.vtt")] == [
        ("00:00:03.000", "Is 2 &lt; 3 &amp; 4 --&gt; 5?"),
        ("00:00:59.000", "我们明天去北京开会"),
    ]
    with pytest.raises(MediaError, match="the library has no transcript"):
        kinoseek.transcript(folder / "other.mp4")


def test_a_transcript_never_replaces_a_file(tmp_path):
    source = write_srt(tmp_path / "a.srt", [(1, 2, "Hello")])
    (tmp_path / "mine.vtt").write_text("mine")

    with pytest.raises(KinoseekError, match="exists already"):
        kinoseek.transcript(source, out=tmp_path / "mine.vtt")
    with pytest.raises(UsageError, match=r"\.srt or \.vtt"):
        kinoseek.transcript(source, out=tmp_path / "a.txt")
    assert (tmp_path / "mine.vtt").read_text() == "mine"
    assert sorted(os.listdir(tmp_path)) == ["a.srt", "mine.vtt"]
