import json

import captioners
import numpy as np
import pytest
from captioners import SENTENCES, ByColour
from commands import run
from footage import encode, pan, photo, save_photo

import kinoseek
from kinoseek.captioning import stage
from kinoseek.captioning.consensus import ranked
from kinoseek.captioning.similarity import similarity
from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.types import unit
from kinoseek.models.conversation import Answer, Question


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(stage, "local_model", lambda name, bulk: ByColour(name))
    captioners.ASKED.clear()


def test_the_caption_is_what_the_answers_agree_on_and_is_neither_short_nor_vague_nor_cut_off():
    answers = [
        Answer("A street.", votes=9),
        Answer("A man is riding something down a street.", votes=3),
        Answer("A man is riding a bicycle down a street and", votes=3, is_finished=False),
        Answer("A man is standing in front of a person.", votes=2),
        Answer("A man is riding a bicycle in traffic."),
    ]

    assert ranked(answers) == ["A man is riding a bicycle in traffic.", "A man is standing in front of a person."]
    assert ranked([Answer(""), Answer("A street.")]) == ["A street."]


@pytest.mark.parametrize(
    ("of_grid", "wins"),
    [("A close-up of a tabby cat's face with green eyes.", True), ("A bus is crossing a bridge.", False)],
)
def test_a_merged_caption_replaces_the_middle_frames_only_if_it_scores_no_lower(of_grid, wins, tmp_path, monkeypatch):
    monkeypatch.setattr(stage, "local_model", lambda name, bulk: ByColour(name, of_grid))
    encode(tmp_path / "cat.mp4", [frame.astype(np.uint8) for frame in pan("chelsea", 90)])

    [row] = kinoseek.caption(tmp_path / "cat.mp4")

    assert row.caption == (of_grid if wins else SENTENCES["chelsea"])
    assert row.caption_origin.endswith("merged by consensus") == wins


def test_a_short_true_caption_is_not_outscored_by_padding_and_a_wrong_one_stays_low(encoder):
    from PIL import Image

    size = encoder.spec.framing.size
    [clip] = unit(encoder.run("video", np.asarray(Image.fromarray(photo("coffee")).resize((size, size)))[None, None]))
    captions = [
        "A cup of coffee.",
        "A cup of coffee with a spoon is standing on a saucer on a wooden table and it is ready for someone to drink.",
        "A street.",
        "A man is riding a bicycle down a busy street in the rain while the cars are waiting at the lights.",
    ]
    texts = encoder.embed_text(captions)

    short, long, *wrong = (similarity(clip, *pair, encoder.bank) for pair in zip(texts, captions, strict=True))

    assert clip @ texts[0] < clip @ texts[1] and short >= long > max(wrong) + 0.04


def test_files_and_spans_are_captioned_uncut_and_a_bad_file_is_skipped(stand_in, tmp_path):
    frames = pan("chelsea", 40) + pan("rocket", 40)
    encode(tmp_path / "long.mp4", [frame.astype(np.uint8) for frame in frames])
    (tmp_path / "spans.csv").write_text(
        "path,start,end,split\nlong.mp4,2,3,val\nlong.mp4,0,1,train\nlong.mp4,0,1,train\n"
    )
    save_photo(tmp_path / "clips" / "cat.png", "chelsea")
    (tmp_path / "clips" / "broken.mp4").write_text("<html>")
    arguments = [tmp_path / "spans.csv", tmp_path / "clips"]
    out = tmp_path / "captions.parquet"

    rows = kinoseek.caption(arguments, out=out)

    cat, rocket = SENTENCES.values()
    expected = [(2, 3, rocket), (0, 1, cat), (0, None, None), (0, None, cat)]
    assert [(row.start, row.end, row.caption) for row in rows] == expected and rows[2].reason
    data = kinoseek.read_dataset(out)
    assert (data.column("caption"), data.column("split")[:2]) == ([rocket, cat, cat], ["val", "train"])
    assert kinoseek.caption(arguments, out=out) == rows and len(captioners.ASKED) == 3


def test_the_prompt_and_the_length_are_settings_and_no_cached_caption_outlives_them(stand_in, tmp_path):
    picture = save_photo(tmp_path / "cat.png", "chelsea")
    for settings in ({}, {"caption_prompt": "Was ist das?"}, {"caption_prompt": "Was ist das?", "caption_tokens": 9}):
        kinoseek.caption(picture, settings=settings)

    assert captioners.ASKED[1:] == [([Question("Was ist das?")], 64), ([Question("Was ist das?")], 9)]


def test_bad_arguments_are_refused_and_no_other_file_is_replaced(stand_in, tmp_path):
    picture = save_photo(tmp_path / "cat.png", "chelsea")
    (tmp_path / "mine.parquet").write_text("precious")
    (tmp_path / "broken.mp4").write_text("<html>")
    for options, complaint in [
        ({"out": tmp_path / "mine.parquet"}, "did not write it"),
        ({"out": picture}, "takes a .parquet file"),
        ({"settings": {"caption_token": 3}}, "Did you mean `caption_tokens`"),
        ({"settings": {"caption_prompt": " "}}, "caption_prompt"),
        ({"settings": {"endpoint": "http://127.0.0.1:1/v1"}}, "Name the endpoint's model"),
    ]:
        with pytest.raises(UsageError, match=complaint):
            kinoseek.caption(picture, **options)
    with pytest.raises(DatasetError, match="None of the 1 clips"):
        kinoseek.caption(tmp_path / "broken.mp4")
    assert (tmp_path / "mine.parquet").read_text() == "precious"


def test_the_command_names_the_subject_in_a_sentence(tmp_path):
    done = run("caption", save_photo(tmp_path / "photo.png", "chelsea"), "--json")

    text = json.loads(done.output)["caption"]
    assert "cat" in text and len(text.split()) >= 5
