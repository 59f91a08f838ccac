"""`embed`: files, tables and libraries to Parquet."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import run
from footage import save_photo

import kinoseek
from kinoseek.core.errors import MediaError, NothingIndexedError, UsageError
from kinoseek.embedding import parquet

WORDS = ["rocket", "cat", "coffee", "astronaut", "brick", "coins"]


def rows_of(path):
    """Each row, with the word that its vector is nearest to."""
    rows = pq.read_table(path).to_pylist()
    vectors = np.array([row["vector"] for row in rows])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    nearest = (vectors @ kinoseek.load_model().embed_texts(WORDS).T).argmax(1)
    return [row | {"word": WORDS[number]} for row, number in zip(rows, nearest, strict=True)]


def test_a_table_gives_a_row_for_each_readable_row(opened, footage, tmp_path):
    spans = [("late", 15, 19), ("", 0, 5), ("late again", 15, 19)]
    lines = [f"{footage}/trip.mp4,{title},{start},{end}" for title, start, end in spans]
    (tmp_path / "t.csv").write_text("\n".join(["clip,title,start,end", "absent.mp4,gone,,", *lines]))
    out = tmp_path / "new" / "v.parquet"

    done = run("embed", tmp_path / "t.csv", "--column=path=clip", "--column=caption=title", "--out", out, "--json")

    assert [(report["rows"], report["unreadable"]) for report in done.rows] == [(3, 1)]
    assert "absent.mp4" in done.errors
    found = [(row["caption"], row["start"], row["end"], row["word"]) for row in rows_of(out)]
    assert found == [("late", 15, 19, "coffee"), (None, 0, 5, "rocket"), ("late again", 15, 19, "coffee")]
    assert pq.read_schema(out).field("vector").type == pa.list_(pa.float32(), 256)
    assert kinoseek.read_dataset(out).column("vector")[1] == rows_of(out)[2]["vector"]


def test_a_library_gives_what_its_files_give_even_when_they_are_gone(opened, footage, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 2000)
    photo = save_photo(tmp_path / "drive" / "cat.jpg", "chelsea")
    paths = [footage, photo.parent]
    for per in ("file", "moment"):
        kinoseek.embed(paths, out=tmp_path / f"{per}.parquet", per=per)
    opened.index(paths)
    photo.unlink()

    for per in ("file", "moment"):
        kinoseek.embed(opened.folder, out=tmp_path / "library.parquet", per=per)
        stored = pq.read_table(tmp_path / "library.parquet").drop_columns("asset")
        assert stored.sort_by("path").equals(pq.read_table(tmp_path / f"{per}.parquet").sort_by("path"))

    kinoseek.embed(out=tmp_path / "library.parquet")
    rows = rows_of(tmp_path / "library.parquet")
    trip = [row for row in rows if row["path"].endswith("trip.mp4")]
    assert [row["word"] for time in (3, 10, 17) for row in trip if row["start"] <= time < row["end"]] == WORDS[:3]
    assert {row["path"]: row["asset"] for row in rows} == {str(file.path): file.asset for file in opened.status()}
    assert pq.ParquetFile(tmp_path / "library.parquet").num_row_groups > 1


def test_a_file_of_the_user_is_never_replaced(opened, footage, tmp_path):
    table = tmp_path / "clips.parquet"
    pq.write_table(pa.table({"path": [str(footage / "trip.mp4")]}), table)

    with pytest.raises(UsageError, match="was not written by `embed`"):
        kinoseek.embed(table, out=table)
    with pytest.raises(UsageError, match=r"ends in \.parquet"):
        kinoseek.embed(table, out=tmp_path / "v.npy")


def test_no_file_is_written_where_there_are_no_vectors(opened, tmp_path):
    (tmp_path / "empty.mp4").touch()

    with pytest.raises(MediaError, match="the file is empty"):
        kinoseek.embed(tmp_path / "empty.mp4", out=tmp_path / "out" / "v.parquet")
    with pytest.raises(NothingIndexedError):
        kinoseek.embed(out=tmp_path / "out" / "v.parquet")
    assert not list((tmp_path / "out").iterdir())
