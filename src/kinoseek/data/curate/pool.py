"""Every row of a run, kept on disk as a table for each batch of sources.

The cache keeps those tables too. So a run that only chooses another subset does no work for each row in Python.
"""

import dataclasses
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from kinoseek.core.progress import Progress
from kinoseek.core.types import as_text
from kinoseek.data.curate import neighbours, recipes
from kinoseek.data.curate.measures import FormatStage, QualityStage, TextStage
from kinoseek.data.curate.rows import FAILURES, Candidate, alive, as_table, exact_paths, reason_kinds
from kinoseek.data.curate.score_stage import ScoreStage
from kinoseek.data.curate.scorers import Scorer, apply_scorers
from kinoseek.data.curate.scoring import score
from kinoseek.data.curate.settings import HowTo100M, InternVid, Settings, TableSettings
from kinoseek.data.curate.sources import Batch, batches, chunks
from kinoseek.data.curate.work import Work
from kinoseek.data.readers.table import PATH_BYTES
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import resolve
from kinoseek.signals.cuts.shots import ScanStage

_METHOD = "rows/2"  # raise it with any change in how rows are made


class Pool:
    """The tables. A row's `id` is its place in all of them.

    They have the columns of `CLIPS_SCHEMA`, one for each scorer, `PATH_BYTES`, `reason`, `place`, `sketch` and, if
    asked for, `vector` as float16 bytes.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: list[Path] = []
        self.rows = 0

    def add(self, parquet: bytes) -> None:
        self._files.append(self._folder / f"rows-{len(self._files)}.parquet")
        self._files[-1].write_bytes(parquet)
        self.rows += pq.read_metadata(pa.BufferReader(parquet)).num_rows

    def tables(self, columns: Sequence[str] | None = None, *, without: str = "") -> Iterator[pa.Table]:
        first_id = 0
        for path in self._files:
            with open(path, "rb") as file:
                parquet = pq.ParquetFile(file)
                table = parquet.read(columns or [name for name in parquet.schema_arrow.names if name != without])
            yield table.append_column("id", pa.array(np.arange(first_id, first_id + len(table))))
            first_id += len(table)


@dataclasses.dataclass(frozen=True)
class RowMaker:
    """Takes sources through a recipe's stages and the scorers."""

    rules: Settings
    scorers: Sequence[Scorer]
    needs_speech: bool
    keeps_vectors: bool

    def fill(self, pool: Pool, sources: Iterable[Candidate], count: int, work: Work) -> None:
        """Add a table for each batch. `count` is the number of sources."""
        method = self._method()
        ids_taken: set[str] = set()
        done = 0
        for batch in batches(sources):
            work.on_progress(Progress("Making rows", done, count, done / count))
            if isinstance(self.rules, HowTo100M):
                batch = _without_ids(batch, ids_taken)
            note = f"{done:,} of {count:,} sources done" if len(batch.rows) < count else ""
            parquet = self._parquet_of(batch, method, work.with_note(note))
            pool.add(parquet)
            if isinstance(self.rules, HowTo100M):
                scored = _read(parquet, ["source", "similarity"]).drop_null()
                ids_taken.update(pc.unique(scored["source"]).to_pylist())
            done += len(batch.rows)

    def table_of(self, sources: list[Candidate], work: Work) -> pa.Table:
        rows = recipes.captioned(sources, self.rules, work, self.needs_speech)
        return pa.concat_tables(self._scored(some, work) for some in chunks(rows))

    def _parquet_of(self, batch: Batch, method: str, work: Work) -> bytes:
        """The cached table, in which whatever had failed is tried again."""
        parquet = work.recalled(method, batch.digest)
        if parquet is None:
            table = self.table_of(batch.rows, work)
        else:
            outline = _read(parquet, ["place", "reason"])
            failed = pc.unique(outline["place"].filter(pc.is_in(reason_kinds(outline), pa.array(FAILURES))))
            if not len(failed):
                return parquet
            earlier = _read(parquet)
            was_failed = pc.is_in(earlier["place"], failed)
            retrying = dataclasses.replace(work, total_failures=[])  # that these all fail says nothing of the run
            again = self.table_of([batch.rows[place] for place in failed.to_pylist()], retrying)
            if again.equals(earlier.filter(was_failed)):
                return parquet
            table = pa.concat_tables([earlier.filter(pc.invert(was_failed)), again]).sort_by("place")
        file = io.BytesIO()
        pq.write_table(table, file, compression="zstd")
        work.remember(method, batch.digest, file.getvalue())
        return file.getvalue()

    def _scored(self, rows: list[Candidate], work: Work) -> pa.Table:
        if alive(rows):
            score(rows, self.rules, work)
            apply_scorers(rows, self.scorers, work)
        table = as_table(rows)
        for scorer in self.scorers:
            scores = [(row.own_scores or {}).get(scorer.name) for row in rows]
            table = table.append_column(scorer.name, pa.array(scores, pa.float64()))
        columns = {
            PATH_BYTES: exact_paths(rows),
            "reason": pa.array([row.reason and as_text(row.reason) for row in rows], pa.string()),
            "place": pa.array([row.place for row in rows], pa.int32()),
            "sketch": neighbours.sketches([row.vector for row in rows]),
        }
        if self.keeps_vectors:
            vectors = [None if row.vector is None else row.vector.astype("<f2").tobytes() for row in rows]
            columns["vector"] = pa.array(vectors, pa.binary())
        for name, values in columns.items():
            table = table.append_column(name, values)
        for row in rows:  # a batch's pictures would outweigh all the rest of it
            row.still = row.vector = None
        return table

    def _method(self) -> str:
        """Names everything but the sources that decides the rows."""
        rules = self.rules
        bounds = {f"{end}_{scorer.name}" for scorer in self.scorers for end in ("least", "most")}
        models = [Encoder(resolve(name)) for name in (rules.score_model, rules.similarity_model) if name]
        parts = [
            metadata.version("kinoseek"),
            type(rules).__name__,
            rules.model_dump(exclude={*TableSettings.model_fields, *bounds}),
            [(scorer.name, scorer.digest) for scorer in self.scorers],
            [self.needs_speech, self.keeps_vectors],
            [FormatStage.key, QualityStage.key, TextStage.key, ScanStage(None).key],
            [ScoreStage(encoder).key for encoder in models],
            [_version_of(name) for name in (rules.aesthetic_head, rules.speech_model) if name],
        ]
        if isinstance(rules, InternVid):
            parts += [ScanStage(rules.detector).key, recipes.caption_stage(rules).key]
        return f"{_METHOD} {xxhash.xxh3_128_hexdigest(json.dumps(parts).encode())}"


def _version_of(name: str) -> list[int]:
    """When a local model's files were written. A name on the Hub is not looked up, as its model may not be needed."""
    path = Path(name).expanduser()
    return [file.stat().st_mtime_ns for file in sorted([path, *path.glob("*")]) if file.is_file()]


def _without_ids(batch: Batch, taken: set[str]) -> Batch:
    """Drop the videos whose id an earlier batch had."""
    for row in batch.rows:
        recipes.read_metadata(row)
        if as_text(row.source or "") in taken:
            row.reason = recipes.REPEATED_ID
    repeats = [row.place for row in batch.rows if row.reason]
    return Batch(batch.rows, xxhash.xxh3_128_hexdigest(f"{batch.digest} {repeats}".encode()))


def _read(parquet: bytes, columns: Sequence[str] | None = None) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(parquet)).read(columns)
