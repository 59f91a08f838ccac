"""`eval --task moments`."""

import shutil

import numpy as np
import pytest
from annotation_files import write

import kinoseek
from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.evaluation.metrics import temporal_iou


@pytest.fixture
def videos(footage, tmp_path, monkeypatch):
    monkeypatch.setattr("kinoseek.evaluation.moments.cache_folder", lambda: tmp_path / "cache")
    shutil.copy(footage / "trip.mp4", tmp_path)
    return tmp_path


def iou_by_counting(first, second):
    ticks = np.arange(0, 30, 0.001) + 0.0005
    inside = [(start <= ticks) & (ticks < end) for start, end in (first, second)]
    return (inside[0] & inside[1]).sum() / (inside[0] | inside[1]).sum()


@pytest.mark.parametrize("other", [(2, 6), (0, 3), (3, 4), (6, 9), (8, 9), (5, 3)])
def test_iou_is_shared_time_over_covered_time(other):
    assert temporal_iou((2, 6), other) == pytest.approx(iou_by_counting((2, 6), other))


def test_the_figures_are_those_of_the_first_hits_of_search(videos, opened, fake_model):
    labels = {
        "a rocket": [(0, 6)],
        "a cat": [(0, 2), (6, 14)],
        "a cup of coffee": [(17.5, 20)],
        "the cat again": [(0, 5)],
    }
    lines = [f"trip.mp4,{text},{start},{end},{text}" for text, spans in labels.items() for start, end in spans]
    table = write(videos, {"t.csv": "\n".join(["path,caption,start,end,query_id", *lines])})

    [result] = kinoseek.eval(table, task="moments", model=fake_model, report=videos / "r.html")

    assert kinoseek.status() == []
    hits = {text: opened.search(text, videos / "trip.mp4", top=1)[0] for text in labels}
    ious = np.array([max(iou_by_counting((h.start, h.end), s) for s in labels[text]) for text, h in hits.items()])
    assert 0 < np.mean(ious >= 0.5) < 1
    assert result["moments"]["R@1"] == {str(level): 100 * np.mean(ious >= level) for level in (0.3, 0.5, 0.7)}
    assert result["moments"]["mIoU"] == pytest.approx(100 * ious.mean(), abs=0.1)
    assert list(result.intervals["moments"]["R@1"]) == ["0.3", "0.5", "0.7"]
    assert result.settings["queries"] == 4
    assert "a cup of coffee" in (videos / "r.html").read_text()


def test_activitynet_is_read_by_sentence_and_a_broken_video_is_counted(videos, fake_model):
    item = {"timestamps": [[0, 6], [6, 14]], "sentences": ["A rocket.", " A cat."]}
    labels = write(videos, {"val_1.json": {"v_trip": item, "v_broken": item}, "broken.mp4": "<html>"})
    with pytest.raises(DatasetError, match=r"(?s)1 of 2.*broken\.mp4"):
        kinoseek.eval(labels, task="moments", model=fake_model)

    [result] = kinoseek.eval(labels, task="moments", model=fake_model, skip_missing=True)

    assert [result.settings[name] for name in ("clips", "missing", "queries")] == [1, 1, 2]
    assert result["moments"]["R@1"]["0.3"] == 100


def test_what_does_not_suit_moments_is_refused(videos):
    charades = write(videos, {"charades_sta_test.txt": "trip 0 6##a rocket\n"})
    with pytest.raises(UsageError, match="--protocol paper"):
        kinoseek.eval(charades, protocol="paper")
    with pytest.raises(UsageError, match="--prompts"):
        kinoseek.eval(charades, prompts="plain")
    with pytest.raises(DatasetError, match="`start` and an `end`"):
        kinoseek.eval(write(videos, {"t.csv": "path,caption\ntrip.mp4,a cat\n"}), task="moments")
