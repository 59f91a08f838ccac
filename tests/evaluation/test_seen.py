"""`eval` knows what a model was trained on."""

import contextlib
import shutil

import numpy as np
import pytest
from footage import encode, ffmpeg, pan

import kinoseek
from kinoseek.core.progress import no_progress
from kinoseek.core.types import Clip
from kinoseek.evaluation.seen import TrainingRecord, entries_by_content, entries_by_name
from kinoseek.pipeline.cache import Cache

NAMES = ("chelsea", "rocket", "coffee", "astronaut", "coins")


def table(path, lines):
    path.write_text("\n".join(["path,start,end,caption,split", *lines]))
    return path


def shot(folder, number, split=""):
    return f"{folder}/film.mp4,{2 * number},{2 * number + 2},{NAMES[number]},{split}"


def train(data, out, **options):
    options["settings"] = {"validation_share": 0.0} | options.get("settings", {})
    return kinoseek.train(data, recipe="viclip", size="tiny", steps=2, out=out, **options).model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A film of five shots, and a model that was trained on the first two."""
    folder = tmp_path_factory.mktemp("seen")
    encode(folder / "film.mp4", [frame.astype(np.uint8) for name in NAMES for frame in pan(name, 50)])
    table(folder / "all.csv", [shot(folder, number) for number in range(5)])
    train(table(folder / "first.csv", [shot(folder, 0), shot(folder, 1)]), folder / "model")
    return folder


def has_seen(model, clips, cache):
    with contextlib.closing(Cache(cache)) as opened:
        by_content = entries_by_content(clips, opened, no_progress)
    return TrainingRecord.of_model(model).has_seen(by_content, entries_by_name(clips)).tolist()


def test_a_clip_is_known_when_moved_overlapped_or_cut_out_and_its_neighbour_is_not(folder, tmp_path):
    moved = shutil.copy(folder / "film.mp4", tmp_path / "renamed.mp4")
    for name, start in (("trained.mp4", 2), ("new.mp4", 4)):
        ffmpeg("-ss", start, "-i", moved, "-t", 2, "-vf", "scale=160:96,lutyuv=y=val+2", "-crf", 28, tmp_path / name)
    known = [Clip(moved, 0, 2), Clip(moved, 3, 5), Clip(moved), Clip(tmp_path / "trained.mp4")]
    new = [Clip(moved, 4, 6), Clip(moved, 3.96, 6), Clip(tmp_path / "new.mp4")]

    assert has_seen(folder / "model", known + new, tmp_path) == [True] * 4 + [False] * 3


def test_the_record_follows_a_chain_and_counts_held_back_clips_only_if_they_chose_the_weights(folder, tmp_path):
    shutil.copy(folder / "film.mp4", tmp_path)
    data = table(tmp_path / "t.csv", [shot(folder, 0, "train"), shot(folder, 2, "train"), shot(tmp_path, 3, "val")])
    shots = [Clip(folder / "film.mp4", start, start + 2) for start in range(0, 10, 2)]

    last = train(data, tmp_path / "last", start=folder / "model")
    best = train(data, tmp_path / "best", start=folder / "model", settings={"keep": "best"})

    assert has_seen(last, shots, tmp_path) == [True, True, True, False, False]
    assert has_seen(best, shots, tmp_path) == [True, True, True, True, False]


def test_eval_leaves_them_out_for_both_models_unless_asked(folder, tmp_path, fake_model):
    [expected] = kinoseek.eval(
        table(tmp_path / "new.csv", [shot(folder, n) for n in (2, 3, 4)]), model=folder / "model"
    )

    plain, trained = kinoseek.eval(folder / "all.csv", model=fake_model, against=folder / "model")
    [asked] = kinoseek.eval(folder / "all.csv", model=folder / "model", include_trained=True)

    counts = [[row.settings[name] for name in ("clips", "trained_on", "left_out")] for row in (plain, trained, asked)]
    assert counts == [[3, 2, 2], [3, 2, 2], [5, 2, 0]]
    assert trained.figures == expected.figures


def test_figures_on_the_training_set_never_take_a_tests_names(folder, tmp_path):
    [result] = kinoseek.eval(folder / "first.csv", model=folder / "model", report=tmp_path / "r.html")

    assert list(result.figures) == ["training_set_text_to_video", "training_set_video_to_text"]
    assert "2 of them were trained on" in (tmp_path / "r.html").read_text()


def test_a_folder_without_a_record_is_known_and_so_is_a_model_made_from_it(folder, tmp_path):
    old = shutil.copytree(folder / "model", tmp_path / "old", ignore=shutil.ignore_patterns("trained_on.npz"))

    assert TrainingRecord.of_model(old).coverage == "missing"
    assert TrainingRecord.of_model(train(folder / "first.csv", tmp_path / "new", start=old)).coverage == "incomplete"
