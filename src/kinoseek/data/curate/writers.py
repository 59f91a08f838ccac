"""A dataset's clips as files of their own, and as WebDataset shards."""

import collections
import io
import itertools
import json
import os
import tarfile
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kinoseek.core.errors import MediaError
from kinoseek.core.progress import OnProgress, Progress
from kinoseek.data.curate.rows import CLIPS_SCHEMA, UNREADABLE, Candidate, as_table
from kinoseek.media.cut import cut

_MAX_SHARD_CLIPS = 1000
_MAX_SHARD_BYTES = 1 << 30
_CUTTERS = 2  # each encoder uses several cores by itself


def write_media(
    rows: Sequence[Candidate], folder: Path, clips: bool, shards: bool, on_progress: OnProgress
) -> dict[Candidate, str]:
    """Cut each clip once, for both forms. Returns the clip files' paths within the dataset."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        clips_folder = folder / "clips" if clips else Path(scratch)
        clips_folder.mkdir(exist_ok=True)
        files = _cut_all(rows, clips_folder, on_progress)
        if shards:
            _write_shards(files, folder / "shards", delete_files=not clips)
    return {row: f"clips/{file.name}" for row, file in files.items()} if clips else {}


def _cut_all(rows: Sequence[Candidate], folder: Path, on_progress: OnProgress) -> dict[Candidate, Path]:
    stems = [folder / f"{number:09}" for number in range(len(rows))]
    files = {}
    with ThreadPoolExecutor(_CUTTERS) as pool:
        for done, (row, file) in enumerate(zip(rows, pool.map(_cut_or_drop, rows, stems), strict=True), 1):
            on_progress(Progress("Cutting", done, len(rows), done / len(rows)))
            if file:
                files[row] = file
    return files


def _cut_or_drop(row: Candidate, stem: Path) -> Path | None:
    try:
        return cut(row.clip, stem)
    except MediaError as error:
        row.reason = f"{UNREADABLE}: {error}"
        stem.with_suffix(".mp4").unlink(missing_ok=True)
        return None


def _write_shards(files: dict[Candidate, Path], folder: Path, *, delete_files: bool) -> None:
    folder.mkdir()
    for split in sorted({str(row.split) for row in files}):
        waiting = collections.deque(row for row in files if row.split == split)
        numbers = itertools.count()
        while waiting:
            with tarfile.open(folder / f"{split}-{next(numbers):05}.tar", "w") as tar:
                clips = 0
                while waiting and clips < _MAX_SHARD_CLIPS and tar.offset < _MAX_SHARD_BYTES:
                    row = waiting.popleft()
                    _add_sample(tar, row, files[row])
                    clips += 1
                    if delete_files:
                        files[row].unlink()


def _add_sample(tar: tarfile.TarFile, row: Candidate, file: Path) -> None:
    [facts] = as_table([row], CLIPS_SCHEMA).to_pylist()
    facts["path"] = os.path.basename(facts["path"])
    members = {
        file.name: file.read_bytes(),
        f"{file.stem}.txt": facts["caption"].encode(),
        f"{file.stem}.json": json.dumps(facts).encode(),
    }
    for name, content in members.items():
        member = tarfile.TarInfo(name)
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))
