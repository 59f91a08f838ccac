"""The bridge between a frozen video encoder and a frozen language model, through `train` and `ask`."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from commands import run
from motion import make_motion_clips
from safetensors.torch import load_file
from tiny_models import save_image_text_model

import kinoseek
from kinoseek.core.errors import DatasetError, ModelError
from kinoseek.core.types import Clip
from kinoseek.models.naming import resolve
from kinoseek.models.videochat.language import LanguageModel, Turn
from kinoseek.models.videochat.patches import PatchEncoder
from kinoseek.training import tiny_dialogue
from kinoseek.training.dialogue_examples import dialogue_examples, read_interleaved

QUESTION = "Which way does the square move?"


@pytest.fixture(autouse=True)
def on_the_processor(monkeypatch):
    monkeypatch.setenv("KINOSEEK_DEVICE", "cpu")


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    """A table with a caption, a question and its answer for each clip."""
    table = make_motion_clips(tmp_path_factory.mktemp("moving"), 100, seed=0)
    header, *rows = table.read_text().splitlines()
    answered = [f"{row},{QUESTION},{way_of(row.split(',')[0])}" for row in rows]
    table.write_text("\n".join([f"{header},question,answer", *answered]))
    return table


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return make_motion_clips(tmp_path_factory.mktemp("few"), 10, seed=1)


def way_of(name):
    return str(name).removesuffix(".mp4").rpartition("-")[2]


def tiny(data, out, **arguments):
    return kinoseek.train(data, recipe="videochat", size="tiny", out=out, **arguments)


def test_a_tiny_bridge_says_which_way_a_thing_moves_and_one_on_single_frames_cannot(questions, few, opened, tmp_path):
    opened.index(few.parent)
    clips = sorted(few.parent.glob("*.mp4"))

    def share_right(model):
        return np.mean([kinoseek.ask(QUESTION, within=clip, model=model).answer == way_of(clip) for clip in clips])

    tiny(questions, tmp_path / "video")
    tiny(questions, tmp_path / "still", settings={"frames": 1})
    moved = shutil.move(tmp_path / "video", tmp_path / "moved")
    [row] = run("ask", QUESTION, few.parent / "1-up.mp4", "--model", moved, "--json").rows

    assert share_right(moved) >= 0.9
    assert share_right(tmp_path / "still") <= 0.7
    assert (row["answer"], [hit["path"] for hit in row["sources"]]) == ("up", [str(few.parent / "1-up.mp4")])


def test_only_the_bridge_changes_and_the_encoder_runs_once(few, tmp_path, monkeypatch):
    first = tiny(few, tmp_path / "first", steps=2, library=tmp_path / "cache").model
    monkeypatch.setattr(PatchEncoder, "_feature_maps", None)
    second = tiny(few, tmp_path / "second", steps=2, start=first, library=tmp_path / "cache").model

    def is_same(part):
        before, after = (load_file(folder / part / "model.safetensors") for folder in (first, second))
        return all(torch.equal(before[name], after[name]) for name in before)

    assert (is_same("."), is_same("video_model"), is_same("language_model")) == (False, True, True)
    with pytest.raises(ModelError, match="cannot answer questions"):
        kinoseek.ask(QUESTION, model=first / "video_model")


def test_a_table_may_have_questions_without_captions(few, tmp_path):
    rows = ["0-left.mp4,,Which way?,left", "0-left.mp4,,How many?,1", "1-up.mp4,rising,Why?,"]
    (tmp_path / "questions.csv").write_text("\n".join(["path,caption,question,answer", *rows]))

    left, up = dialogue_examples(kinoseek.read_dataset(tmp_path / "questions.csv", media=few.parent), 0)

    assert (left.captions, left.exchanges) == ((), (("Which way?", "left"), ("How many?", "1")))
    assert (up.captions, up.exchanges) == (("rising",), ())


def test_interleaved_sequences_give_each_clip_what_came_before(few, tmp_path):
    def clip(name):
        return {"type": "clip", "path": str(few.parent / name), "start": 0.0, "end": 2.0}

    def said(kind, text):
        return {"type": kind, "text": text}

    one, two, three = "0-left.mp4", "0-right.mp4", "1-up.mp4"
    items = [clip(one), said("caption", "left"), said("caption", "a dropped clip"), clip(two), said("caption", "right")]
    items += [said("narration", "off it goes"), clip(three), said("caption", "up")]
    path = tmp_path / "captions_and_narration.jsonl"
    path.write_text(json.dumps({"sources": ["a"], "split": "train", "items": items}) + "\n")

    _, second, third = dialogue_examples(read_interleaved(path, earlier_clips=1), 0)
    model = tiny([path, few], tmp_path / "model", steps=2, settings={"validation_share": 0.0}).model

    one, two, three = (Clip(few.parent / name, 0.0, 2.0) for name in (one, two, three))
    assert (second.prompt, second.captions) == (
        (one, "left\n", "a dropped clip\n", two, "Said: off it goes\n"),
        ("right",),
    )
    assert third.prompt == (two, "right\n", "Said: off it goes\n", three)
    assert json.loads((model / "config.json").read_text())["clips"] == 3
    path.write_text(path.read_text() + json.dumps({"sources": [], "items": [clip("0-left.mp4")]}))
    with pytest.raises(DatasetError, match="Line 2"):
        tiny(path, tmp_path / "broken")


def test_it_trains_on_what_curate_writes(footage, tmp_path):
    lines = (
        f"{n}\n00:00:{2 * n:02},000 --> 00:00:{2 * n + 2:02},000\nnow comes step number {n}\n" for n in range(1, 9)
    )
    video = shutil.copy(footage / "trip.mp4", tmp_path)
    (tmp_path / "trip.srt").write_text("\n".join(lines))
    kinoseek.curate(video, recipe="howto100m", out=tmp_path / "set", write=["interleaved"], settings={"least_words": 0})
    sequences = tmp_path / "set" / "interleaved" / "captions_and_narration.jsonl"

    report = tiny(sequences, tmp_path / "model", steps=2, settings={"precision": "bf16"})

    assert (report.steps, report.clips) == (2, sequences.read_text().count('"clip"'))


def test_the_loss_is_that_of_transformers_on_the_answer_alone():
    folder = tiny_dialogue.language_model(["what is it a red square blue"])
    pairs = [("what is it", "a red square"), ("what", "blue")]
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    expected = []
    for question, answer in pairs:
        prompt = tokenizer.encode(f"{question}<end>")
        reply = tokenizer.encode(f"{answer}<end>")
        labels = torch.tensor([[-100] * len(prompt) + reply])
        expected.append(model(torch.tensor([prompt + reply]), labels=labels).loss.item())

    conversations = [[Turn("user", [f"{question} <end>"])] for question, _ in pairs]  # a typed mark is only text
    measured = LanguageModel(resolve(folder)).measure(conversations, [answer for _, answer in pairs])

    assert measured["loss"].tolist() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("kind", ["clip", "siglip", "siglip2", "frozen", "viclip"])
def test_each_encoder_gives_a_vector_for_each_place_of_each_frame(kind, few, tmp_path):
    if kind in ("frozen", "viclip"):
        kinoseek.train(few, recipe=kind, size="tiny", out=tmp_path, steps=0)
    else:
        save_image_text_model(tmp_path, kind)
    encoder = PatchEncoder(resolve(tmp_path), frames=6, grid=4)
    plain = np.full((6, 64, 64, 3), 100, np.uint8)
    marked = plain.copy()
    marked[5, 16:32, 32:48] = np.random.default_rng(0).integers(0, 256, (16, 16, 3))

    change = np.abs(encoder(list(marked)) - encoder(list(plain))).sum(-1, dtype=float)

    assert np.unravel_index(change.argmax(), (6, 4, 4)) == (5, 1, 2)
