"""Columns under the user's own names, rows without a caption, and dialogue."""

import csv
import io
import json
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kinoseek import read_dataset
from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.data.readers.reading import read_datasets

FORMS = ["csv", "jsonl", "parquet"]


def saved(folder, records, form="csv", name="t"):
    path = folder / f"{name}.{form}"
    names = list(dict.fromkeys(key for record in records for key in record))
    if form == "parquet":
        pq.write_table(pa.table({key: [record.get(key) for record in records] for key in names}), path)
    elif form == "jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    else:
        with open(path, "w", newline="") as file:
            writer = csv.DictWriter(file, names)
            writer.writeheader()
            writer.writerows(records)
    return path


@pytest.mark.parametrize("form", FORMS)
def test_named_columns_are_read_in_place_of_the_usual_ones(tmp_path, form):
    record = {"Clip File": "a.mp4", "Title": "a dog", "text": "buy now", "In": 2, "Out": 5, "source": "stock"}
    columns = {"path": "Clip File", "caption": "title", "start": "In", "end": "Out", "source": ""}

    data = read_dataset(saved(tmp_path, [record], form), columns=columns)

    row = data.table.to_pylist()[0]
    assert (row["path"], row["caption"], row["start"], row["end"]) == (str(tmp_path / "a.mp4"), "a dog", 2, 5)
    assert (row["source"], row["text"]) == (row["path"], "buy now")


def test_a_named_column_serves_no_other_field(tmp_path):
    data = read_dataset(saved(tmp_path, [{"path": "a.mp4", "text": "sport"}]), columns={"label": "text"})

    assert (data.column("label"), data.column("caption")) == (["sport"], [None])


def test_named_columns_outrank_a_published_layout_that_the_table_resembles(tmp_path):
    table = saved(tmp_path, [{"videoid": "7", "name": "a dog", "page_dir": "x", "file": "a.mp4", "mine": "a puppy"}])

    assert read_dataset(table).column("caption") == ["a dog"]
    assert read_dataset(table, columns={"caption": "mine"}).column("caption") == ["a puppy"]


def test_one_name_may_suit_only_one_of_several_tables(tmp_path):
    usual = saved(tmp_path, [{"path": "a.mp4", "caption": "a dog"}], name="usual")
    own = saved(tmp_path, [{"path": "b.mp4", "title": "a cat"}], name="own")

    datasets = read_datasets([usual, own], columns={"caption": "title"})

    assert [data.column("caption") for data in datasets] == [["a dog"], ["a cat"]]


def test_shards_take_named_columns_and_skip_samples_without_a_caption(tmp_path):
    members = {"0.mp4": b"", "0.txt": b"buy now", "0.json": b'{"title": "a dog"}', "1.mp4": b""}
    with tarfile.open(tmp_path / "0.tar", "w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))

    data = read_dataset(tmp_path, columns={"caption": "title"})

    assert (data.column("caption"), data.skipped) == (["a dog"], 1)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("record", "columns", "message"),
    [
        ({"name": "a.mp4", "words": "a"}, {}, "only: name, words.*--column path=NAME --column caption=NAME"),
        ({"path": "a.mp4", "words": "a"}, {}, "no column named caption, only: path, words.*with --column caption=NAME"),
        ({"name": "a.mp4", "text": "a"}, {}, "no column named path, only: name, text.*with --column path=NAME,"),
        ({"path": "a.mp4", "title": "a"}, {"caption": "titel"}, "Did you mean --column caption=title"),
        ({"path": "a.mp4", "text": "a", "title": "b"}, {"caption": "titel"}, "Did you mean --column caption=title"),
        ({"path": "a.mp4", "title": "a"}, {"title": "caption"}, "'title' is not a field. Choose from: path, caption"),
    ],
)
def test_a_column_that_is_not_found_gets_a_message_that_says_what_to_change(tmp_path, form, record, columns, message):
    with pytest.raises((DatasetError, UsageError), match=message):
        read_dataset(saved(tmp_path, [record], form), columns=columns)


@pytest.mark.parametrize("form", FORMS)
def test_rows_without_a_caption_are_skipped_and_counted(tmp_path, caplog, form):
    records = [{"path": "a.mp4"}, {"path": "b.mp4", "caption": "a dog"}, {"path": "c.mp4", "caption": "  "}]
    records.append({"path": "d.mp4", "caption": "NA"})
    table = saved(tmp_path, records, form)

    data = read_dataset(table)

    assert ([clip.path.name for clip in data.clips], data.skipped) == (["b.mp4"], 3)
    assert "Skipped 3 of the 4 rows" in caplog.text
    assert read_dataset(table, keep_uncaptioned=True).column("caption") == [None, "a dog", None, None]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("charades_sta_test.txt", "AAA 1 2##a dog\nBBB 1 2##\n"),
        ("results.csv", "videoid,name,page_dir\n1,a dog,x\n2,,x\n"),
        ("cc3m.tsv", "a dog\thttp://localhost/1\n \thttp://localhost/2\n"),
    ],
)
def test_published_layouts_skip_and_count_them_too(tmp_path, name, text):
    (tmp_path / name).write_text(text)

    data = read_dataset(tmp_path / name)

    assert (data.column("caption"), data.skipped) == (["a dog"], 1)


def test_a_table_of_spans_alone_is_read_on_request(tmp_path):
    table = saved(tmp_path, [{"video": "a.mp4", "start": 1, "end": 2}])

    assert [(clip.start, clip.end) for clip in read_dataset(table, keep_uncaptioned=True).clips] == [(1, 2)]


@pytest.mark.parametrize("form", FORMS)
def test_a_question_with_its_answer_stands_for_a_caption(tmp_path, form):
    records = [{"path": "a.mp4", "Q": "How many?", "answer": 0}, {"path": "a.mp4", "Q": "Why?"}]

    data = read_dataset(saved(tmp_path, records, form), columns={"question": "Q"})
    pq.write_table(data.table, tmp_path / "again.parquet")

    assert (data.column("question"), data.column("answer"), data.skipped) == (["How many?"], ["0"], 1)
    assert read_dataset(tmp_path / "again.parquet").table.equals(data.table)
