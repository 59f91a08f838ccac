"""Write a dataset's tables, and its clips as files of their own or as WebDataset shards, a part at a time."""

import contextlib
import io
import json
import os
import tarfile
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kinoseek.core.errors import MediaError, is_drive_fault
from kinoseek.core.progress import OnProgress, Progress
from kinoseek.core.types import Clip, as_text, unit
from kinoseek.data.curate.output import DROPPED_TABLE, TABLE
from kinoseek.data.curate.rows import CLIPS_SCHEMA, UNREADABLE, candidates, with_column
from kinoseek.data.curate.settings import Settings
from kinoseek.data.curate.work import drive_gone
from kinoseek.media.cut import cut
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import resolve

_CUTTERS = 2  # each encoder uses several cores by itself
_CUT_AT_ONCE = 64  # before they move into shards
_MEMBER_BYTES = 3 * 2 * tarfile.BLOCKSIZE  # at most, for a sample's headers and padding


class TableWriter(contextlib.ExitStack):
    """Writes `clips.parquet` and `dropped.parquet`."""

    def __init__(self, folder: Path, rules: Settings, scorers: Sequence[str], forms: Collection[str]) -> None:
        super().__init__()
        shared = [*CLIPS_SCHEMA, *(pa.field(name, pa.float64()) for name in scorers)]
        clips = pa.schema(shared, CLIPS_SCHEMA.metadata)
        if "clips" in forms or "shards" in forms:
            clips = clips.append(pa.field("file", pa.string()))
        if "vectors" in forms:
            encoder = Encoder(resolve(rules.score_model))
            model = {b"kinoseek_model": encoder.ref.name, b"kinoseek_model_revision": encoder.ref.revision}
            clips = clips.append(pa.field("vector", pa.list_(pa.float32(), encoder.spec.dim)))
            clips = clips.with_metadata(CLIPS_SCHEMA.metadata | model)
        dropped = pa.schema([*shared, pa.field("reason", pa.string())], CLIPS_SCHEMA.metadata)
        self._clips = self._opened(folder / TABLE, clips)
        self._dropped = self._opened(folder / DROPPED_TABLE, dropped)

    def _opened(self, path: Path, schema: pa.Schema) -> pq.ParquetWriter:
        return self.enter_context(pq.ParquetWriter(self.enter_context(open(path, "wb")), schema))

    def add(self, table: pa.Table) -> None:
        is_kept = pc.is_null(table["reason"])
        kept = table.select(self._clips.schema.names).filter(is_kept)
        if len(kept):
            if "vector" in kept.column_names:
                kept = with_column(kept, "vector", _vector_column(kept["vector"]))
            self._clips.write_table(kept.cast(self._clips.schema))
        if len(kept) < len(table):
            self._dropped.write_table(table.select(self._dropped.schema.names).filter(pc.invert(is_kept)))


def _vector_column(halves: pa.ChunkedArray) -> pa.Array:
    vectors = unit(np.frombuffer(b"".join(halves.to_pylist()), "<f2").reshape(len(halves), -1).astype(np.float32))
    return pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])


class MediaWriter(contextlib.ExitStack):
    """Cuts each kept clip once, for `clips/`, `shards/` or both. `total` is their number."""

    def __init__(
        self,
        folder: Path,
        rules: Settings,
        scorers: Sequence[str],
        forms: Collection[str],
        total: int,
        on_progress: OnProgress,
    ) -> None:
        super().__init__()
        self._folder = folder
        self._rules = rules
        self._described = [*CLIPS_SCHEMA.names, *scorers]
        self._keeps_files = "clips" in forms
        self._shards = self.enter_context(_Shards(folder / "shards", rules)) if "shards" in forms else None
        self._cutters = ThreadPoolExecutor(_CUTTERS)
        self.callback(self._cutters.shutdown, cancel_futures=True)
        self._total = total
        self._on_progress = on_progress
        self._done = 0
        (folder / "clips").mkdir()

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)
        if not self._keeps_files and exception[0] is None:
            (self._folder / "clips").rmdir()

    def add(self, table: pa.Table) -> pa.Table:
        """The table with the column `file`. A clip that cannot be cut is dropped."""
        reasons = table["reason"].to_pylist()
        files: list[str | None] = [None] * len(table)
        kept = [at for at, reason in enumerate(reasons) if reason is None]
        for start in range(0, len(kept), _CUT_AT_ONCE):
            positions = kept[start : start + _CUT_AT_ONCE]
            some = table.take(positions)
            stems = [self._folder / "clips" / f"{self._done + number:09}" for number in range(len(some))]
            outcomes = self._cutters.map(self._cut, [row.clip for row in candidates(some)], stems)
            for at, cells, outcome in zip(positions, some.select(self._described).to_pylist(), outcomes, strict=True):
                if isinstance(outcome, Path):
                    files[at] = self._stored(outcome, cells)
                else:
                    reasons[at] = as_text(f"{UNREADABLE}: {outcome}")
                self._done += 1
                self._on_progress(Progress("Cutting", self._done, self._total, self._done / self._total))
        table = with_column(table, "reason", pa.array(reasons, pa.string()))
        return table.append_column("file", pa.array(files, pa.string()))

    def _cut(self, clip: Clip, stem: Path) -> Path | Exception:
        try:
            return cut(clip, stem, short_side=self._rules.clip_side, fps=self._rules.clip_fps)
        except MediaError as error:
            stem.with_suffix(".mp4").unlink(missing_ok=True)
            return error
        except OSError as error:
            if is_drive_fault(error):
                raise drive_gone(clip.path, str(error)) from error
            raise

    def _stored(self, file: Path, cells: dict[str, Any]) -> str:
        """Where the clip lies within the dataset."""
        shard = self._shards.add(file, cells) if self._shards else None
        if self._keeps_files:
            return f"clips/{file.name}"
        file.unlink()
        return f"shards/{shard}/{file.name}"


class _Shards(contextlib.AbstractContextManager["_Shards"]):
    """The tar files of each split. A new one starts when a clip would pass either limit."""

    def __init__(self, folder: Path, rules: Settings) -> None:
        folder.mkdir()
        self._folder = folder
        self._rules = rules
        self._open: dict[str, tarfile.TarFile] = {}
        self._counts: dict[str, int] = {}  # of the shards that were started

    def __exit__(self, *exception: object) -> None:
        for tar in self._open.values():
            tar.close()

    def add(self, file: Path, cells: dict[str, Any]) -> str:
        """Returns the shard's name."""
        members = {
            file.name: file.read_bytes(),
            f"{file.stem}.txt": cells["caption"].encode(),
            f"{file.stem}.json": json.dumps(cells | {"path": os.path.basename(cells["path"])}).encode(),
        }
        tar = self._with_room(cells["split"], members.values())
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
        return os.path.basename(str(tar.name))

    def _with_room(self, split: str, members: Collection[bytes]) -> tarfile.TarFile:
        tar = self._open.get(split)
        if tar:
            size = tar.offset + sum(map(len, members)) + _MEMBER_BYTES + tarfile.RECORDSIZE
            clips = len(tar.getmembers()) // len(members)
            if clips < self._rules.shard_clips and size <= 1e6 * self._rules.shard_megabytes:
                return tar
            tar.close()
        number = self._counts.get(split, 0)
        self._counts[split] = number + 1
        self._open[split] = tarfile.open(self._folder / f"{split}-{number:05}.tar", "w")  # noqa: SIM115
        return self._open[split]
