"""Published annotation layouts, as small files of the same shape."""

import json
import math
import os
import zlib

import numpy as np
import pyarrow.parquet as pq
import pytest
from annotation_files import write
from commands import SHARED

from kinoseek import read_dataset
from kinoseek.core.errors import DatasetError
from kinoseek.evaluation.standard import published_figures

ALL = math.inf
MSRVTT = {
    "videos": [{"video_id": "video1", "url": "u1"}, {"video_id": "video7020", "url": "u2"}],
    "sentences": [{"video_id": v, "caption": c} for v, c in (("video1", "a"), ("video7020", "b"), ("video7020", "c"))],
}
DIDEMO = [
    {"video": "1@N_2.", "description": "one.", "times": [[0, 0], [1, 1], [1, 1]]},
    {"video": "1@N_2.", "description": "two.", "times": [[3, 4]]},
]
KARPATHY = [{"filename": "1.jpg", "split": "restval", "sentences": [{"raw": "a "}]}]
NARRATION = {"-x_1": {"start": [1, 4], "end": [4, 6], "text": ["cut it", math.nan]}}
URL = "http://example.com/a.jpg"
CRC = str(zlib.crc32(URL.encode()))

# layout, files (the first is given), the media file, and rows of (caption or label, start, end, split)
CASES = [
    (
        "msrvtt-1ka",
        {"t.csv": "key,vid_key,video_id,sentence\nr,m,video7020,b\n"},
        "video7020.mp4",
        [("b", 0, ALL, "test")],
    ),
    (
        "msrvtt-1ka",
        {
            "val_list_jsfusion.txt": "video7020\n",
            "MSR_VTT.json": MSRVTT,
            "jsfusion_val_caption_idx.pkl": {"video7020": np.int64(1)},
        },
        "video7020.mp4",
        [("c", 0, ALL, "test")],
    ),
    (
        "msrvtt-9k",
        {"MSRVTT_train.9k.csv": "video_id\nvideo1\n", "MSRVTT_data.json": MSRVTT},
        "video1.mp4",
        [("a", 0, ALL, "train")],
    ),
    (
        "msrvtt-7k",
        {"MSRVTT_train.7k.csv": "video_id\nvideo1\n", "MSRVTT_data.json": MSRVTT},
        "video1.mp4",
        [("a", 0, ALL, "train")],
    ),
    (
        "msrvtt-full",
        {"d.json": MSRVTT},
        "video1.mp4",
        [("a", 0, ALL, "train"), ("b", 0, ALL, "test"), ("c", 0, ALL, "test")],
    ),
    (
        "msvd",
        {"test_list.txt": "x_1_2\n", "raw-captions.pkl": {"x_1_2": [["a", "dog"], ["b"]]}},
        "x_1_2.avi",
        [("a dog", 0, ALL, "test"), ("b", 0, ALL, "test")],
    ),
    ("didemo", {"test_data.json": DIDEMO}, "1@N_2.", [("one. two.", 0, 30, "test")]),
    (
        "lsmdc",
        {"LSMDC16_challenge_1000_publictect.csv": "01_M_00.1-00.2" + "\t00.00.01.000" * 4 + '\t"He" runs.\n'},
        "01_M/01_M_00.1-00.2.avi",
        [('"He" runs.', 0, ALL, "test")],
    ),
    (
        "activitynet",
        {"val_1.json": {"v_x": {"timestamps": [], "sentences": ["A.", " B."]}}},
        "x.mkv",
        [("A. B.", 0, ALL, "val")],
    ),
    (
        "charades-sta",
        {"charades_sta_test.txt": "AO8RW 0.0 6.9##a person puts a book on a shelf.\nAO8RW 5 9##person ## sits.\n"},
        "AO8RW.mp4",
        [("a person puts a book on a shelf.", 0, 6.9, "test"), ("person ## sits.", 5, 9, "test")],
    ),
    (
        "qvhighlights",
        {
            "highlight_val_release.jsonl": {
                "qid": 7,
                "query": "A dog.",
                "vid": "a_b_60.0_210.0",
                "relevant_windows": [[2, 8], [20, 26]],
            }
        },
        "a_b_60.0_210.0.mp4",
        [("A dog.", 2, 8, "val"), ("A dog.", 20, 26, "val")],
    ),
    (
        "youcook2",
        {
            "y.json": {
                "database": {"x": {"subset": "validation", "annotations": [{"segment": [1, 9], "sentence": "mix"}]}}
            }
        },
        "validation/226/x.webm",
        [("mix", 1, 9, "val")],
    ),
    ("youcook2", {"v.csv": "end,start,task,text,video_id\n9,1,226,mix,x\n"}, "x.mp4", [("mix", 1, 9, "val")]),
    (
        "crosstask",
        {
            "tasks_primary.txt": "7\nTea\nurl\n2\nboil,pour\n\n",
            "videos_val.csv": "7,y,url\n",
            "annotations/7_x_1.csv": "2,3.5,6\n",
        },
        "x_1.mp4",
        [("pour", 3.5, 6, "test")],
    ),
    (
        "flickr8k",
        {"t.txt": "1_ab.jpg#0\tA dog .\n", "Flickr_8k.devImages.txt": "1_ab.jpg\n"},
        "1_ab.jpg",
        [("A dog .", 0, ALL, "val")],
    ),
    ("flickr30k", {"d.json": {"dataset": "flickr30k", "images": KARPATHY}}, "1.jpg", [("a", 0, ALL, "train")]),
    ("coco", {"d.json": {"dataset": "coco", "images": KARPATHY}}, "val2014/1.jpg", [("a", 0, ALL, "train")]),
    ("cc3m", {"Train_GCC-training.tsv": f'"a" dog\t{URL}\r\n'}, f"training/{CRC}", [('"a" dog', 0, ALL, "train")]),
    ("cc12m", {"cc12m.tsv": f"{URL}\ta dog\n"}, f"{CRC}.jpg", [("a dog", 0, ALL, None)]),
    (
        "webvid",
        {
            "results_2M_val.csv": "videoid,name,page_idx,page_dir,duration,contentUrl\n"
            "5,a dog,1,001_050,PT00H00M17S,u\n6,,1,0,P,u\n"
        },
        "001_050/5.mp4",
        [("a dog", 0, ALL, "val")],
    ),
    (
        "internvid",
        {
            "i.jsonl": {
                "YoutubeID": "a_b",
                "Start_timestamp": "00:01:02.500",
                "End_timestamp": "00:01:03.130",
                "Caption": "c",
            }
        },
        "a_b.mp4",
        [("c", 62.5, 63.13, None)],
    ),
    ("howto100m", {"caption.pickle": NARRATION}, "-x_1.webm", [("cut it", 1, 4, None)]),
    (
        "howto100m",
        {
            "HowTo100M_v1.csv": "video_id,category_1,category_2,rank,task_id\n-x_1,a,b,1,2\n",
            "raw_caption.json": NARRATION,
        },
        "-x_1.mp4",
        [("cut it", 1, 4, None)],
    ),
    (
        "kinetics",
        {"k.csv": 'label,youtube_id,time_start,time_end,split\n"air drumming",x,7,17,validate\n'},
        "air drumming/x_000007_000017.mp4",
        [("air drumming", 0, ALL, "val")],
    ),
    (
        "ucf101",
        {"trainlist01.txt": "YoYo/v_YoYo_g08_c01.avi 101\r\n"},
        "YoYo/v_YoYo_g08_c01.avi",
        [("YoYo", 0, ALL, "train")],
    ),
    (
        "hmdb51",
        {"brush_hair_test_split2.txt": "a.avi 2 \nb.avi 0 \n"},
        "brush_hair/a.avi",
        [("brush_hair", 0, ALL, "test")],
    ),
]


@pytest.mark.parametrize(("layout", "files", "media", "rows"), CASES, ids=[case[0] for case in CASES])
def test_a_layout_is_recognised_and_its_media_found(tmp_path, layout, files, media, rows):
    video = write(tmp_path / "set" / "videos", {media: ""})

    data = read_dataset(write(tmp_path / "set" / "labels", files))

    found = [(row["caption"] or row["label"], row["start"], row["end"], row["split"]) for row in data.table.to_pylist()]
    assert (data.layout, found, data.clips[0].path) == (layout, rows, video)
    pq.write_table(data.table, tmp_path / "saved.parquet")
    again = read_dataset(tmp_path / "saved.parquet")
    assert (again.table.to_pylist(), again.steps) == (data.table.to_pylist(), data.steps)


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("msvd_retrieval_train.json", "train"),
        ("msvd_latest_val.json", "val"),
        ("msvdRetrievalTest.json", "test"),
        ("msvd_pretrained_testing.json", "test"),
        ("msvd-validation2014.json", "val"),
        ("msvd_intervals.json", None),
    ],
)
def test_only_a_whole_word_of_a_files_name_gives_its_split(tmp_path, name, split):
    assert read_dataset(write(tmp_path, {name: [{"video": "a.avi", "caption": "a"}]})).column("split") == [split]


def test_a_moment_without_a_sentence_is_skipped_and_counted(tmp_path):
    moments = [{"qid": 1, "query": query, "vid": "a", "relevant_windows": [[0, 2]]} for query in (None, "a dog")]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, moments)))

    data = read_dataset(tmp_path / "q.jsonl")

    assert (data.column("caption"), data.skipped) == (["a dog"], 1)


def test_activitynet_gives_a_row_a_sentence_as_moments(tmp_path):
    labels = write(tmp_path, {"val_2.json": {"v_x": {"timestamps": [[0, 4.5], [3, 9]], "sentences": ["A.", " B."]}}})

    data = read_dataset(labels, layout="activitynet-moments")

    assert [data.column(name) for name in ("caption", "start", "end")] == [["A.", "B."], [0, 3], [4.5, 9]]


def test_didemo_proposals_are_the_agreed_moments_joined(tmp_path):
    data = read_dataset(write(tmp_path, {"test_data.json": DIDEMO}), layout="didemo-proposals")
    pq.write_table(data.table, tmp_path / "saved.parquet")

    [clip] = data.clips
    assert read_dataset(tmp_path / "saved.parquet").clips == [clip]
    assert (clip.start, clip.end, clip.gaps) == (5, 25, ((10, 15),))


def test_a_pickle_cannot_run_code(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(DatasetError, match="mkdir"):
        read_dataset(write(tmp_path, {"raw-captions.pkl": {"x": Maker()}}))
    assert not (tmp_path / "made").exists()


def test_published_figures_stand_only_beside_a_complete_test():
    assert published_figures("msrvtt-1ka", "test", {"clips": 999, "queries": 999}) == []
    assert published_figures("table", "test", {"clips": 1000, "queries": 1000}) == []
    assert 42.4 in [row["R@1"] for row in published_figures("msrvtt-1ka", "test", {"clips": 1000, "queries": 1000})]


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "layout", "first"),
    [
        ("MSRVTT_JSFUSION_test.csv", "msrvtt-1ka", "a woman creating a fondant baby and flower"),
        ("msrvtt_train_val_videodatainfo.json", "msrvtt-full", ""),
        ("msvd_caption_test.json", "msvd", "a boy playing with dog."),
        ("didemo_test_data.json", "didemo", "someone kicks the bug towards some rocks."),
        ("activitynet_captions_val_1.json", "activitynet", "A weight lifting tutorial is given. The coach"),
        ("charades_sta_test.txt", "charades-sta", "a person is holding a bag."),
        ("youcook2_validation_milnce.csv", "youcook2", "pick the ends off"),
        ("youcook2_val_activitynet_layout.json", "youcook2", "pick the ends off"),
        ("hmdb51_milnce.csv", "hmdb51", "brush_hair"),
        ("kinetics-400_val.csv", "kinetics", "abseiling"),
        ("cc3m_Validation_GCC-1.1.0-Validation.tsv", "cc3m", "author : a life"),
        ("Flickr8k.token.txt", "flickr8k", "A boy in his blue"),
    ],
)
def test_real_annotation_files(name, layout, first):
    data = read_dataset(SHARED / "data" / "annotations" / name)

    assert data.layout == layout
    assert (data.column("caption")[0] or data.column("label")[0]).startswith(first)
    assert len(data) >= 10
