"""What lets `curate` stream: batches, the cache of their rows, the database, and versions in object storage."""

import collections
import json
import os
import subprocess
import sys

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from footage import encode, pan, save_photo
from servers import s3_server

import kinoseek
from kinoseek.core.types import unit
from kinoseek.data.curate import neighbours, pool, sources, subset
from kinoseek.data.curate.database import open_database
from kinoseek.data.curate.settings import TableSettings
from kinoseek.data.readers.table import shuffled_sources

NAMES = ["astronaut", "brick", "chelsea", "coffee", "coins", "grass", "rocket"]


def verdicts(folder, source_names, scores, **settings):
    count = len(scores)
    columns = {"id": np.arange(count), "source": source_names, "path": source_names, "similarity": scores}
    empty = {name: pa.nulls(count, pa.string()) for name in ("path_bytes", "reason", "duplicate_of", "split")}
    parts = [pa.table(batch) for batch in pa.table(columns | empty).to_batches(count // 3)]
    with open_database(folder) as database:
        subset.load(database, parts, 42)
        database.execute("CREATE TABLE duplicates (id BIGINT, duplicate_of VARCHAR, is_of_test BOOLEAN)")
        subset.choose(database, TableSettings(**settings), ["similarity"])
        return pa.concat_tables(subset.judged(database, parts))


def kept(table):
    return np.flatnonzero(table["reason"].is_null())


def test_div_draws_as_numpy_does_with_the_authors_weights(tmp_path):
    names = [f"{letter}{group}" for group in range(3000) for letter in "aaaaaabbc"]
    counts = collections.Counter(names)
    weights = np.array([1 / counts[name] for name in names])

    ours = kept(verdicts(tmp_path, names, np.zeros(len(names)), sample=12_000))
    theirs = np.random.default_rng(0).choice(len(names), 12_000, replace=False, p=weights / weights.sum())

    assert len(ours) == 12_000
    np.testing.assert_allclose(np.bincount(ours % 9) / 3000, np.bincount(theirs % 9) / 3000, atol=0.04)


def test_the_top_share_is_exact_despite_ties(tmp_path):
    scores = [1.0, 5, 3, 3, 3, 0, 0, 0, 0, 0]

    assert kept(verdicts(tmp_path, ["a"] * 10, scores, keep_top=0.3)).tolist() == [1, 2, 3]


def test_sources_are_split_in_the_order_that_training_uses(tmp_path):
    names = [f"/videos/{number % 50}.mp4" for number in range(200)]

    table = verdicts(tmp_path, names, np.zeros(200), test_share=0.1, val_share=0.2)

    split_of = dict(zip(shuffled_sources(names, 42), ["test"] * 5 + ["val"] * 10 + ["train"] * 35, strict=True))
    assert table["split"].to_pylist() == [split_of[name] for name in names]


def test_neighbours_are_found_in_a_set_too_large_to_compare_whole(tmp_path):
    rng = np.random.default_rng(0)
    vectors = unit(rng.normal(size=(21_000, 64)) + 0.8)
    vectors[-500:] = unit(vectors[:500] + 0.02 * rng.normal(size=(500, 64)))
    table = pa.table({"id": np.arange(len(vectors)), "sketch": neighbours.sketches(vectors)})

    with open_database(tmp_path) as database:
        neighbours.find_neighbours(database, len(table), lambda: map(pa.table, table.to_batches(5000)))
        pairs = database.execute("FROM neighbours ORDER BY id").fetchall()

    assert {(20_500 + number, number) for number in range(500)} <= set(pairs)
    assert all(earlier < later and vectors[later] @ vectors[earlier] > 0.79 for later, earlier in pairs)


def test_the_database_fetches_no_extension_and_reads_no_other_file(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    with open_database(tmp_path) as database:
        for query in (f"FROM '{tmp_path / 'a.csv'}'", "LOAD httpfs", "SET autoinstall_known_extensions = true"):
            with pytest.raises(duckdb.Error, match=r"disabled|locked"):
                database.execute(query)


@pytest.fixture
def curate(fake_model, tmp_path, monkeypatch):
    """Gives both tables, and the names of the files whose rows had to be made."""
    made = []
    table_of = pool.RowMaker.table_of

    def noting(self, rows, work):
        made.extend(row.path.stem for row in rows)
        return table_of(self, rows, work)

    def curate(recipe="webvid", **settings):
        made.clear()
        settings |= {"score_model": str(fake_model), "least_words": 1}
        kinoseek.curate(tmp_path / "raw", recipe=recipe, out=tmp_path / "out", settings=settings)
        tables = [pq.read_table(tmp_path / "out" / f"{name}.parquet").to_pylist() for name in ("clips", "dropped")]
        return tables, list(made)

    monkeypatch.setattr(pool.RowMaker, "table_of", noting)
    return curate


@pytest.fixture
def raw(tmp_path):
    for name in NAMES:
        save_photo(tmp_path / "raw" / f"{name}.png", name).with_suffix(".txt").write_text(f"a photo of {name}")
    save_photo(tmp_path / "raw" / "twin.png", "astronaut").with_suffix(".txt").write_text("a woman")
    (tmp_path / "raw" / "a_broken.png").write_text("<html>")
    (tmp_path / "raw" / "a_broken.txt").write_text("some words")
    return tmp_path / "raw"


def test_the_rows_do_not_depend_on_the_batches(raw, curate, monkeypatch):
    settings = {"keep_top": 0.8, "sample": 4, "drop_duplicates": True, "val_share": 0.3}
    whole, _ = curate(**settings)

    monkeypatch.setattr(sources, "_MAX_ROWS", 1)  # so the first batch holds only the broken file
    in_parts, made = curate(**settings)

    assert in_parts == whole and len(made) == 9
    assert [row["reason"].partition(":")[0] for row in whole[1]].count("duplicate") == 1


def test_another_subset_makes_no_row_again_but_a_changed_sidecar_does(raw, curate, monkeypatch):
    monkeypatch.setattr(sources, "_MAX_ROWS", 3)
    curate()

    (clips, _), made = curate(keep_top=0.5)
    assert (len(clips), made) == (4, ["a_broken"])  # what failed is always tried again
    (raw / "coffee.txt").write_text("a full cup")
    (clips, _), made = curate()
    assert made == ["a_broken", "chelsea", "coffee", "coins"] and clips[3]["caption"] == "a full cup"


def test_a_repeated_id_is_noticed_across_batches(curate, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_MAX_ROWS", 1)
    (tmp_path / "raw").mkdir()
    for name in ("chelsea", "rocket"):
        video = encode(tmp_path / "raw" / f"{name}.mp4", [frame.astype(np.uint8) for frame in pan(name, 25)])
        video.with_suffix(".info.json").write_text(json.dumps({"id": "one"}))
        video.with_suffix(".srt").write_text(f"1\n00:00:00,000 --> 00:00:01,000\n{name}\n")

    ([clip], [dropped]), _ = curate("howto100m")
    assert (clip["caption"], dropped["reason"]) == ("chelsea", "duplicate id")
    (tmp_path / "raw" / "chelsea.mp4").unlink()
    ([clip], []), _ = curate("howto100m")
    assert clip["caption"] == "rocket"


REPLACING = """if True:
    import os, pathlib, shutil, sys, kinoseek, pyarrow.fs as fs, pyarrow.parquet as pq
    from kinoseek.core.remote import Remote
    from kinoseek.media.files import open_file
    store = fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], allow_bucket_creation=True)
    store.create_dir("sets")
    def curate(out, count, form):
        files = sorted(pathlib.Path("raw").glob("[b-r]*.png"))[-count:]
        kinoseek.curate(files, recipe="webvid", out=out, write=[form], settings={"score_model": sys.argv[1]})
    def seen(data):
        for clip, caption in zip(data.clips, data.column("caption")):
            with open_file(clip.path) as file:
                own = pathlib.Path("raw", caption.split()[-1] + ".png").read_bytes()
                assert str(clip.path).startswith("s3://") and own[40:400] in file.read(), (clip, caption)
        return len(data)
    def then_read(change):
        def changed(*arguments):
            change(*arguments)
            counts.append(seen(kinoseek.read_dataset("s3://sets/mine")))
        return changed

    curate("plain", 2, "clips")  # as earlier versions uploaded it
    fs.copy_files("plain", "sets/mine", destination_filesystem=store)
    Remote.upload, Remote.unlink = then_read(Remote.upload), then_read(Remote.unlink)
    for count, form in ((3, "clips"), (4, "shards"), (1, "clips")):
        counts = []
        earlier = kinoseek.read_dataset("s3://sets/mine")
        curate("s3://sets/mine", count, form)
        assert counts == sorted(counts, key=lambda found: found == count), counts
        print(seen(earlier), *dict.fromkeys(counts))
    [file] = pq.read_table("sets/mine/clips.parquet", filesystem=store)["file"].to_pylist()
    versions = {path.parts[4] for path in Remote("s3://sets/mine/versions").listing(deep=True) if path.suffix}
    print(Remote("s3://sets/mine", file).is_file(), len(versions), Remote("s3://sets/mine/clips/000000000.png").exists())
"""


@pytest.mark.s3
def test_at_each_step_of_a_replacement_a_reader_gets_the_old_dataset_or_the_new(raw, fake_model, tmp_path):
    (tmp_path / "s3").mkdir()
    with s3_server(tmp_path / "s3") as storage:
        arguments = {"cwd": tmp_path, "env": os.environ | storage, "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, "-c", REPLACING, fake_model], **arguments)

    assert done.stdout.splitlines() == ["2 2 3", "3 3 4", "4 4 1", "True 2 False"], done.stderr
