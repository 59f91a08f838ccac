"""The time and memory of the `curate` command on millions of rows whose stage results are cached.

python benchmarks/many_rows.py [MILLIONS...]

No model could make so many rows here. So a first run, which is not timed, fills the cache with made-up rows for real
files: links to one small video, with InternVid's 33 clips each. The timed run is the real command, unchanged. It lists
and checks the files, looks for duplicates, applies FLT and DIV, and writes both tables and the report.

The vectors lie round 2,000 topics, and one clip in 2,000 is a copy of an earlier one, with a cosine of 0.95.
"""

import contextlib
import json
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from common import DATA, KINOSEEK, read_csv, scratch, timed

import kinoseek
from kinoseek.core.types import unit
from kinoseek.data.curate import pool, subset
from kinoseek.data.curate.rows import CLIPS_SCHEMA
from kinoseek.media.encode import write_video

CLIPS_A_VIDEO = 33
COPY_EVERY = 2000
DIM = 128
RNG = np.random.default_rng(0)
TOPICS = unit(RNG.normal(size=(2000, DIM)))
SHARED = unit(RNG.normal(size=DIM))
CAPTIONS = pa.array([row["caption"] for row in read_csv(DATA / "msrvtt_1ka" / "captions_all.csv")])


class FilledError(Exception):
    """The cache is full, and the first run need not go on."""


def make_files(folder, count):
    for number in range(count):
        if number % 10_000 == 0:  # a file can have only so many names
            (folder / f"{number // 10_000:03}").mkdir(parents=True)
            first = folder / f"{number // 10_000:03}" / f"{number:011}.mp4"
            frames = np.random.default_rng(0).integers(256, size=(CLIPS_A_VIDEO, 32, 32, 3), dtype=np.uint8)
            write_video(first, frames, 1)
        else:
            os.link(first, first.with_stem(f"{number:011}"))


class MadeUpRows:
    """Stands in for the stages. A copy is the first clip of a video, and its original a first clip of any before."""

    def __init__(self):
        self.originals = []
        self.copies = 0

    def __call__(self, sources, work):
        count = len(sources) * CLIPS_A_VIDEO
        place = np.repeat([row.place for row in sources], CLIPS_A_VIDEO).astype(np.int32)
        paths = pa.array([str(row.path) for row in sources]).take(np.arange(count) // CLIPS_A_VIDEO)
        starts = np.arange(count, dtype=float) % CLIPS_A_VIDEO
        captions = [CAPTIONS.take(RNG.integers(len(CAPTIONS), size=count)) for _ in range(2)]
        caption = pc.binary_join_element_wise(*captions, " while ")
        columns = {"path": paths, "source": paths, "start": starts, "end": starts + 1, "caption": caption}
        columns |= {"caption_middle": captions[0], "caption_merged": caption}
        columns |= {name: RNG.random(count) for name in ("similarity", "clip_score", "motion", "aesthetic")}
        same = {"caption_origin": "made up", "caption_language": "en", "aesthetic_method": "prompts", "fps": 1.0}
        same |= {"width": 32, "height": 32, "has_sound": False}
        columns |= {name: pa.repeat(value, count) for name, value in same.items()}
        table = pa.table({f.name: columns.get(f.name, pa.nulls(count)) for f in CLIPS_SCHEMA})
        table = table.cast(CLIPS_SCHEMA.remove_metadata())
        rest = {"path_bytes": pa.nulls(count, pa.binary()), "reason": pa.nulls(count, pa.string())}
        for name, values in (rest | {"place": pa.array(place), "sketch": self._sketches(count)}).items():
            table = table.append_column(name, values)
        return table

    def _sketches(self, count):
        own = RNG.random((count, DIM), np.float32) - 0.5
        vectors = unit(0.5 * SHARED + 0.5 * TOPICS[RNG.integers(len(TOPICS), size=count)] + 0.7 * unit(own))
        firsts = RNG.permutation(np.arange(0, count, CLIPS_A_VIDEO))
        copies = firsts[: min(count // COPY_EVERY, len(self.originals))]
        for copy in copies:
            original = self.originals.pop(RNG.integers(len(self.originals)))
            vectors[copy] = unit(original + 0.33 * unit(RNG.normal(size=DIM)))
        self.copies += len(copies)
        self.originals += list(vectors[firsts[len(copies) :][: 2 * count // COPY_EVERY]])
        cells = np.rint(127 * vectors / abs(vectors).max(1, keepdims=True)).astype(np.int8)
        return pa.Array.from_buffers(pa.binary(DIM), count, [None, pa.py_buffer(cells)]).cast(pa.binary())


def fill_cache(folder):
    """Returns the number of copies."""
    made_up = MadeUpRows()
    with (
        mock.patch.object(pool.RowMaker, "table_of", made_up),
        mock.patch.object(subset, "load", side_effect=FilledError),
        contextlib.suppress(FilledError),
    ):
        kinoseek.curate(folder / "raw", recipe="internvid", out=folder / "out", library=folder / "library")
    return made_up.copies


def measure(millions):
    folder = scratch()
    try:
        videos = round(millions * 1e6 / CLIPS_A_VIDEO)
        make_files(folder / "raw", videos)
        with ProcessPoolExecutor(1) as apart:  # a command's peak memory would count this process's
            copies = apart.submit(fill_cache, folder).result()
        options = ["--keep-top", 0.3, "--sample", round(millions * 1e5), "--set", "drop_duplicates=true", "--json"]
        places = ["--out", folder / "out", "--library", folder / "library"]
        run = timed(*KINOSEEK, "curate", folder / "raw", "--recipe", "internvid", *options, *places)
        report = json.loads(run.output)
        rows = sum(pq.read_metadata(folder / "out" / f"{name}.parquet").num_rows for name in ("clips", "dropped"))
        assert (rows, report["clips"]) == (videos * CLIPS_A_VIDEO, round(millions * 1e5))
        print(
            f"{rows:,} rows of {videos:,} files: {run.megabytes:.0f} MB, {run.cpu_seconds:.1f} s of processor time,",
            end=" ",
        )
        print(f"{run.seconds:.0f} s; {report['dropped'].get('duplicate')} of {copies} copies found", flush=True)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    for size in map(float, sys.argv[1:] or (1, 10)):
        measure(size)
