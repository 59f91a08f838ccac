"""Answers and their sources. A stand-in endpoint names the photos that it is shown, so an answer tells what was."""

import json
import shutil

import pytest
from chat_server import chat_server, shown_in, text_of
from commands import run
from footage import ffmpeg, save_photo

import kinoseek
from kinoseek.core.errors import ModelError, NothingIndexedError, UsageError

SUBTITLES = "1\n00:00:15,000 --> 00:00:17,000\nThe espresso costs four euros\n"


@pytest.fixture(scope="module")
def drive(footage, tmp_path_factory, fake_model):
    """The trip shows a rocket until 6 s, a cat until 14 s, and coffee until 20 s."""
    folder = tmp_path_factory.mktemp("asked") / "private drive"
    shutil.copytree(footage, folder)
    (folder / "trip.srt").write_text(SUBTITLES)
    kinoseek.index(folder, library=folder.with_name("library"), model=fake_model)
    return folder


@pytest.fixture
def server():
    with chat_server() as started:
        yield started


@pytest.fixture
def options(drive, server):
    return {"library": drive.with_name("library"), "endpoint": server.url, "model": "seer"}


def spans(answer):
    return [(hit.path.name, round(hit.start), round(hit.end)) for hit in answer.sources]


def test_the_model_is_shown_the_moment_that_the_question_is_about(options, server):
    answer = kinoseek.ask("What colour is the cat?", **options)

    [request] = server.requests
    assert (answer.answer, answer.query, spans(answer)) == ("cat", "the cat", [("trip.mp4", 6, 14)])
    assert (request["model"], len(shown_in(request))) == ("seer", 12)
    assert text_of(request["messages"][-1]).endswith("What colour is the cat?")
    assert "private drive" not in json.dumps(request)


def test_the_words_of_a_moment_go_with_it_and_those_of_others_do_not(options, server, drive, tmp_path):
    options["library"] = shutil.copytree(options["library"], tmp_path / "copy")
    kinoseek.note([{"path": drive / "trip.mp4", "start": 15, "end": 19}], "Shot in Turin", library=options["library"])

    answer = kinoseek.ask("How much does the espresso cost?", **options)
    kinoseek.ask("Where is the rocket?", **options)

    about_coffee, about_rocket = (text_of(request["messages"][-1]) for request in server.requests)
    assert (answer.answer, answer.sources[0].said) == ("coffee", "The espresso costs four euros")
    assert "Said: The espresso costs four euros" in about_coffee and "Notes: Shot in Turin" in about_coffee
    assert "espresso" not in about_rocket and "Turin" not in about_rocket


@pytest.mark.parametrize(
    "question",
    ["What colour is the giraffe?", "What does the giraffe hold in its mouth?", "Where is the giraffe at the end?"],
)
def test_a_model_that_would_invent_is_not_heard_when_nothing_matches(question, options, server, drive):
    server.reply = "It is purple."

    for within in ([], [drive / "trip.mp4"]):
        answer = kinoseek.ask(question, within=within, **options)

        assert answer.answer.startswith("Nothing in the footage matches \u201cthe giraffe") and not answer.sources
    assert not any(question in text_of(request["messages"][-1]) for request in server.requests)


def test_a_weak_hit_serves_if_the_model_sees_the_subject(options, server, drive):
    server.reply = "Yes, on the table."

    answer = kinoseek.ask("Is the saucer there at the end?", within=drive / "trip.mp4", **options)

    assert (answer.answer, spans(answer), len(server.requests)) == (server.reply, [("trip.mp4", 13, 20)], 2)


def test_a_model_may_say_that_the_moments_do_not_hold_the_answer(options, server):
    server.reply = "**NOT SHOWN**"

    answer = kinoseek.ask("How old is the cat?", **options)

    assert (answer.answer, answer.sources) == ("Nothing in the footage answers that.", [])


def test_a_question_about_the_whole_is_shown_all_of_it(options, drive):
    video = kinoseek.ask("What happens here?", drive / "trip.mp4", **options)
    library = kinoseek.ask("What is in my library?", **options)
    photos = kinoseek.ask("What is shown?", only=kinoseek.Filter(kind="photo"), frames=2, **options)

    assert (video.answer, spans(video)) == ("rocket then cat then coffee", [("trip.mp4", 0, 10), ("trip.mp4", 10, 20)])
    assert {"astronaut", "brick", "coins", "cat"} <= set(library.answer.split())
    assert [hit.kind for hit in photos.sources] == ["photo", "photo"]


def test_follow_ups_keep_move_or_change_the_sources(options, server):
    expected = {
        "Where is the cat?": "cat",
        "What colour is it?": "cat",
        "What happens next?": "coffee",
        "And then?": "Nothing in the footage answers that.",
        "What about the rocket?": "rocket",
        "What happens at 0:10?": "cat",
        "Is there an astronaut?": "astronaut",
        "And the giraffe?": "Nothing in the footage matches \u201cthe giraffe\u201d.",
        "What colour is its neck?": "Nothing in the footage matches \u201cits neck\u201d.",
        "What happened earlier?": "Nothing in the footage answers that.",
    }
    with kinoseek.Conversation(**options) as conversation:
        answers = {question: conversation.ask(question).answer for question in expected}

    assert answers == expected
    assert list(map(text_of, server.requests[1]["messages"][1:3])) == ["Where is the cat?", "cat"]


def test_the_command_gives_a_row_for_each_question(options, drive):
    arguments = [f"--{name}={value}" for name, value in options.items()]

    first, second = run("ask", "Where is the cat?", *arguments, "--chat", "--json", stdin="?\n\nAnd then?\n").rows
    plain = run("ask", "Where is the cat?", drive, *arguments)

    [hit] = run("search", "the cat", "--top=1", "--json", "--library", options["library"]).rows
    assert (first["answer"], first["sources"], second["answer"]) == ("cat", [hit], "coffee")
    assert plain.output.startswith("cat\n") and "trip.mp4" in plain.output


def test_a_thumbnail_stands_in_for_a_file_that_is_gone_or_damaged(opened, server, tmp_path, caplog):
    cat, coins = save_photo(tmp_path / "a" / "1.jpg", "chelsea"), save_photo(tmp_path / "a" / "2.jpg", "coins")
    opened.index(tmp_path / "a")
    cat.unlink()
    coins.write_bytes(b"no picture")

    answers = [kinoseek.ask(f"Where is the {name}?", model="m", endpoint=server.url) for name in ("cat", "coins")]

    assert [(answer.answer, answer.sources[0].offline) for answer in answers] == [("cat", True), ("coins", False)]
    assert "2.jpg cannot be read" in caplog.text


def test_sound_with_no_transcript_gives_a_model_nothing_to_invent_from(opened, server, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "sine=d=2", tmp_path / "talk.wav")

    answer = kinoseek.ask("What is said?", tmp_path / "talk.wav", model="m", endpoint=server.url)

    assert (answer.answer, server.requests) == ("Nothing in the footage answers that.", [])


def test_mistakes_are_named(options, server, tmp_path):
    server.reply = ""
    for change, kind, cause in [
        ({"model": None}, UsageError, "Name the model"),
        ({"frames": 65}, UsageError, "1 to 64 frames"),
        ({"library": tmp_path}, NothingIndexedError, "is empty"),
        ({"within": tmp_path}, NothingIndexedError, "Nothing searchable"),
        ({"endpoint": None, "model": tmp_path / "absent"}, ModelError, "no model at"),
        ({}, ModelError, "answer was empty"),
    ]:
        with pytest.raises(kind, match=cause):
            kinoseek.ask("Where is the cat?", **options | change)


def test_the_default_model_answers_on_this_machine(indexed):
    with kinoseek.Conversation(library=indexed.folder, frames=1) as conversation:
        found = conversation.ask("What animal is looking at the camera with green eyes?")
        absent = conversation.ask("What colour is the tractor?")

    assert "cat" in found.answer.lower() and spans(found)[0][0] == "trip.mp4"
    assert not absent.sources
