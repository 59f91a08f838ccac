"""eval, classify and locate with the real default model."""

import shutil

import numpy as np
import pytest
from annotation_files import write
from commands import SHARED, run
from tiny_models import save_image_text_model

import kinoseek
from kinoseek.core.errors import DatasetError, MediaError, UsageError
from kinoseek.core.progress import no_progress
from kinoseek.evaluation.embedding import open_embedder
from kinoseek.media.sampling import midpoints, strided_views
from kinoseek.models.encoder import Encoder

TABLE = """path,caption,start,end,label
trip.mp4,a rocket on its pad,0,6,Rocket
trip.mp4,a cat,6,14,cat
trip.mp4,green eyes and whiskers,6,14,Cat
trip.mp4,a cup of coffee,14,20,CoffeeCup
photos/astronaut.jpg,an astronaut,,,astronaut
photos2/coins.jpg,<script>alert(1)</script> a rocket,,,coins
"""


@pytest.fixture
def table(footage, tmp_path):
    return write(shutil.copytree(footage, tmp_path / "data"), {"clips.csv": TABLE})


def test_the_segment_rules_match_the_papers_examples():
    assert midpoints(100, 4).tolist() == [12, 37, 62, 87]
    assert midpoints(2, 4).tolist() == [0, 1, 1, 1]
    assert strided_views(100, 4, 12).tolist() == [[0, 25, 50, 75], [12, 37, 62, 87]]


@pytest.mark.parametrize("protocol", ["search", "paper"])
def test_retrieval_over_spans_and_photos_prints_one_row(table, protocol):
    [row] = run("eval", table, "--protocol", protocol, "--json").rows

    assert list(row["text_to_video"]) == list(row["video_to_text"]) == ["R@1", "R@5", "R@10", "MedR", "MeanR"]
    assert row["text_to_video"]["R@1"] == pytest.approx(100 * 5 / 6)  # the last caption is a lie
    assert [row["settings"][name] for name in ("protocol", "clips", "queries")] == [protocol, 5, 6]
    assert ("int8" in row["settings"]["precision"]) <= (protocol == "search")


def test_the_search_protocol_ranks_as_search_does(indexed, footage, tmp_path):
    files, queries = ([file.path for file in indexed.status()], ["a pattern", "something round", "a person", "sky"])
    pairs = [(path, query) for path in files for query in queries[: 1 + files.index(path)]]
    table = write(tmp_path, {"t.csv": "path,caption\n" + "".join(f"{path},{query}\n" for path, query in pairs)})

    [result] = kinoseek.eval(table, library=indexed.folder)

    ranks = [hit.rank for path, query in pairs for hit in indexed.search(query, per="file") if hit.path == path]
    assert result["text_to_video"]["MeanR"] == pytest.approx(np.mean(ranks))


def test_a_second_evaluation_runs_no_model(table, monkeypatch):
    first = kinoseek.eval(table)
    monkeypatch.delattr(Encoder, "tower")

    assert kinoseek.eval(table) == first
    assert kinoseek.status() == []


def test_an_accent_typed_another_way_is_the_same_cached_text(fake_model, monkeypatch):
    with open_embedder(fake_model, "search", None, no_progress) as embedder:
        composed = embedder.texts(["caf\u00e9"])
        monkeypatch.delattr(Encoder, "tower")

        np.testing.assert_array_equal(embedder.texts(["cafe\u0301"]), composed)


def test_missing_and_unreadable_clips_are_listed_and_never_passed_over_in_silence(table):
    (table.parent / "photos2" / "coins.jpg").write_text("not a photo")
    with pytest.raises(DatasetError, match=r"(?s)1 of 5.*coins\.jpg: not a video"):
        kinoseek.eval(table)
    (table.parent / "photos" / "astronaut.jpg").unlink()
    with pytest.raises(DatasetError, match=r"astronaut\.jpg: not found"):
        kinoseek.eval(table)

    [result] = kinoseek.eval(table, skip_missing=True)

    assert [result.settings[name] for name in ("clips", "missing", "queries")] == [3, 2, 4]


def test_long_text_is_counted_and_its_end_is_read(table):
    table.write_text(TABLE.replace("a cup of coffee", "It is there. " * 16 + "A cup of coffee. " * 30))

    [result] = kinoseek.eval(table)

    assert (result.settings["long_queries"], round(result["text_to_video"]["R@1"])) == (1, 83)


def test_dual_softmax_and_a_second_model_get_rows_of_their_own_and_a_report(table, tmp_path):
    other = save_image_text_model(tmp_path / "random", "clip")
    arguments = ["eval", table, "--against", other, "--dual-softmax", "--report", tmp_path / "r.html"]

    rows, page = run(*arguments, "--json").rows, (tmp_path / "r.html").read_text()

    assert [(row["settings"]["dual_softmax"], "comparison" in row) for row in rows] == [
        *((False, False), (True, False), (False, True), (True, True))
    ]
    lost = rows[2]["text_to_video"]["R@1"] - rows[0]["text_to_video"]["R@1"]
    assert rows[2]["comparison"]["text_to_video"]["difference"] == pytest.approx(lost) and lost < 0
    assert ("<script>" in page, "&lt;script&gt;" in page, page.count("data:image/jpeg")) == (False, True, 4)
    assert "Against the first model" in run(*arguments).output
    with pytest.raises(UsageError, match="not a kinoseek report"):
        kinoseek.eval(table, report=table)


def test_labels_in_any_spelling_are_classified(table):
    [result] = kinoseek.eval(table, task="classification")

    assert (result["classification"], result.settings["classes"]) == ({"top1": 100, "top5": 100, "mean": 100}, 5)


def test_classify_labels_each_readable_file(table):
    (table.parent / "photos" / "broken.jpg").touch()

    rows = run("classify", table.parent / "photos", "--labels", "A wall, a person", "--labels", "a dog", "--json").rows

    assert [list(row) for row in rows] == [["path", "label", "score"]] * 2
    assert [row["label"] for row in rows] == ["a person", "A wall"]


def test_locate_places_steps_in_order(footage, tmp_path):
    steps = write(tmp_path, {"steps.txt": "a rocket\n\na cat\ncoffee\n"})

    rocket, cat, coffee = run("locate", footage / "trip.mp4", "--steps", steps, "--json").rows

    assert (list(cat), cat["step"]) == (["step", "time", "score"], "a cat")
    assert 0 <= rocket["time"] < 6 <= cat["time"] < 14 <= coffee["time"] < 20
    with pytest.raises(MediaError, match="21 steps"):
        kinoseek.locate(footage / "trip.mp4", ["a cat"] * 21)


def test_crosstask_recall_is_the_mean_over_tasks_of_annotated_steps(table):
    files = {"tasks_primary.txt": "1\nA\nurl\n3\na rocket,a cat,coffee\n\n2\nB\nurl\n2\na cat,coffee\n\n"}
    files |= {"videos_val.csv": "", "annotations/1_trip.csv": "1,0,5.2\n2,0,1\n2,6.5,14\n3,0,3\n"}

    [result] = kinoseek.eval(write(table.parent, files | {"annotations/2_trip.csv": "2,14,20\n"}))

    assert result["localisation"]["recall"] == pytest.approx(100 * (2 / 3 + 1) / 2)


@pytest.mark.shared
def test_real_clips_are_found_from_their_own_annotation_file():
    data = SHARED / "data"

    [result] = kinoseek.eval(
        data / "annotations" / "MSRVTT_JSFUSION_test.csv", media=data / "msrvtt_1ka", skip_missing=True
    )

    assert result["text_to_video"]["R@1"] > 60
    assert result.published == []
