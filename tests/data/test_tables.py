"""Users' own tables, as they really save them."""

import collections
import csv
import io
import json
import math
import tarfile
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from footage import save_photo
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from systems import linux_only

from kinoseek import read_dataset
from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.data.readers.reading import read_rows
from kinoseek.media.opening import open_media

CLEAN = 'path,caption,start,end\nclips/a.mp4,"a café, at night",1.5,75\nclips/b.mp4,a dog; a cat,,\n'
RECORDS = [
    {"path": "clips/a.mp4", "caption": "a café, at night", "start": 1.5, "end": 75.0},
    {"path": "clips/b.mp4", "caption": "a dog; a cat", "start": None, "end": None},
]
SAVED = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "semicolons": "sep=;\nPath;Caption;Start;End\nclips/a.mp4;a café, at night;1,500;75\n"
    'clips/b.mp4;"a dog; a cat";;\n',
    "tabs": "path\tcaption\tstart\tend\nclips/a.mp4\ta café, at night\t0:01.5\t00:01:15\nclips/b.mp4\ta dog; a cat\n",
    "title and blanks": "My clips,,,\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "spaces": CLEAN.replace("path,caption,", " PATH , Caption ,").replace(',"a', ', "a').replace('t",', 't" ,'),
    "an open end": CLEAN.replace("a cat,,", "a cat,0,inf"),
    "backslashes": CLEAN.replace("/", "\\"),
    "another machine": CLEAN.replace("clips/", "D:\\Work\\Clips\\").replace("a.mp4", "A.MP4"),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "clips").mkdir()
    for name in "ab":
        (tmp_path / "clips" / f"{name}.mp4").touch()
    return tmp_path


def assert_clean(path):
    data = read_dataset(path)
    assert data.column("caption") == [record["caption"] for record in RECORDS]
    assert [(clip.path, clip.start, clip.end) for clip in data.clips] == [
        (path.parent / "clips" / "a.mp4", 1.5, 75),
        (path.parent / "clips" / "b.mp4", 0, math.inf),
    ]


@pytest.mark.parametrize("form", SAVED)
def test_a_table_gives_the_clean_result_however_it_was_saved(folder, form):
    (folder / "t.csv").write_bytes(SAVED[form] if isinstance(SAVED[form], bytes) else SAVED[form].encode())
    assert_clean(folder / "t.csv")


@pytest.mark.parametrize("form", SAVED)
def test_a_table_that_is_too_large_to_hold_gives_it_too(folder, form, monkeypatch):
    monkeypatch.setattr("kinoseek.data.readers.text._MAX_HELD_BYTES", 0)
    monkeypatch.setattr("kinoseek.data.readers.text._BLOCK_LINES", 1)
    test_a_table_gives_the_clean_result_however_it_was_saved(folder, form)


def test_rows_are_streamed_in_bounded_memory(folder, monkeypatch):
    monkeypatch.setattr("kinoseek.data.readers.text._MAX_HELD_BYTES", 0)
    monkeypatch.setattr("kinoseek.data.readers.text._BLOCK_LINES", 7)
    caption = "a long\n" + "w" * 5000
    (folder / "t.csv").write_text("path,caption\n" + f'clips/a.mp4,"{caption}" \n' * 4000)

    tracemalloc.start()
    lengths = collections.Counter(len(row.caption) for row in read_rows([folder / "t.csv"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert lengths == {len(caption): 4000}
    assert peak < (folder / "t.csv").stat().st_size / 2


def test_json_and_parquet_give_the_same(folder):
    (folder / "t.jsonl").write_text("\n\n".join(map(json.dumps, RECORDS)))
    (folder / "t.json").write_text(json.dumps(RECORDS, indent=1))
    pq.write_table(pa.Table.from_pylist(RECORDS), folder / "clips.parquet")

    for name in ("t.jsonl", "t.json", "clips.parquet"):
        assert_clean(folder / name)
    assert len(read_dataset(folder)) == 2


@linux_only
def test_a_table_keeps_its_scores_and_odd_names_through_parquet(folder):
    names = ["a.mp4", "caf\udce9.mp4", "caf\udce8.mp4", "two  spaces.mp4"]
    records = [
        {"video": f"clips/{name}", "text": "a dog", "similarity": n / 4, "note": n or "mixed"}
        for n, name in enumerate(names)
    ]
    for name in names:
        (folder / "clips" / name).touch()
    (folder / "t.json").write_text(json.dumps(records))

    first = read_dataset(folder / "t.json")
    pq.write_table(first.table, folder / "saved.parquet")
    second = read_dataset(folder / "saved.parquet")

    assert second.table.equals(first.table)
    assert second.column("path")[0] == str(folder / "clips" / "a.mp4")
    assert second.column("similarity") == [0, 0.25, 0.5, 0.75]
    assert [clip.path.name for clip in second.clips] == names


def test_media_is_refused_where_it_would_be_ignored(folder):
    with pytest.raises(UsageError, match="--media"):
        read_dataset(folder, media=folder / "clips")


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.text('ab ,;|"\n', min_size=1).filter(str.strip), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_captions_survive_a_csv_writer(folder, captions, delimiter):
    with open(folder / "t.csv", "w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("path", "caption"), *(("clips/a.mp4", c) for c in captions)])

    assert read_dataset(folder / "t.csv").column("caption") == [" ".join(caption.split()) for caption in captions]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,caption\n\na.mp4,a dog, a cat\n", "line 3: more cells"),
        ('path,caption\na.mp4,"a dog\nb.mp4,a cat\n', "line 2: a quote"),
        ("path,caption,start\na.mp4,a dog,soon\n", "line 2: 'soon' is not a time"),
        ('path,caption,start\na.mp4,a dog,"1,234"\n', "line 2: '1,234' could have"),
        ("path,caption,start,end\na.mp4,a dog,5,2\n", "line 2: the end"),
        ("path,caption\na.mp4,\n", "has no row with a caption or a label.*--column caption=NAME"),
        ("path,caption\n,a dog\n", "line 2: the path is empty"),
        ("path,caption,caption\na.mp4,a,b\n", "line 1: the column 'caption' appears twice"),
        ("a dog\na cat\n", "line 1: expected a header"),
        ("path,caption\n", "lists no clips"),
    ],
)
def test_a_bad_table_is_refused_with_file_line_and_cause(folder, text, message):
    (folder / "t.csv").write_text(text)

    with pytest.raises(DatasetError, match=rf"t\.csv,? {message}"):
        read_dataset(folder / "t.csv")


def test_a_file_of_the_same_name_in_another_folder_is_not_taken_for_a_missing_one(folder):
    (folder / "t.csv").write_text("path,caption\nother/a.mp4,a dog\n")

    assert read_dataset(folder / "t.csv").clips[0].path == folder / "other" / "a.mp4"


def test_shards_are_read_in_place(tmp_path, footage):
    members = {"0.mp4": (footage / "trip.mp4").read_bytes(), "0.txt": b"a trip", "0.json": b'{"start": 99}'}
    members |= {"1.jpg": (footage / "photos2" / "coins.jpg").read_bytes(), "1.cls": b"7"}
    with tarfile.open(tmp_path / "00000.tar", "w") as tar:
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(member, io.BytesIO(content))

    data = read_dataset(tmp_path)

    assert (data.column("caption"), data.column("label"), data.column("start")) == (
        ["a trip", None],
        [None, "7"],
        [0, 0],
    )
    with open_media(data.clips[0].path) as video, open_media(data.clips[1].path) as picture:
        assert (len(video.frame_times()), picture.info.kind) == (500, "photo")


def test_folders_name_classes_and_splits(tmp_path):
    for name in ("train/cat/a.jpg", "Validation/dog/deep/b.jpg"):
        save_photo(tmp_path / name, "coins")

    data = read_dataset(tmp_path)

    assert sorted(zip(data.column("label"), data.column("split"), strict=True)) == [("cat", "train"), ("dog", "val")]
    with pytest.raises(DatasetError, match="no split 'test'"):
        data.select("test", ())
