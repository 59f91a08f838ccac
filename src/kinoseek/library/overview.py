"""A library at a glance, without a look at each of its files."""

import functools
import json
import os
from dataclasses import dataclass
from pathlib import Path

from kinoseek.core.remote import as_path, is_at_hand
from kinoseek.library.catalogue import Catalogue, FileStatus, bounds_of
from kinoseek.pipeline.store import Store

_LISTED = 100
_PROBLEM = "state IN ('failed', 'partial')"


@dataclass(frozen=True)
class Overview:
    files: int
    hours: float
    folders: list[Path]
    offline: list[Path]
    problem_count: int
    problems: list[FileStatus]


def remember_folders(store: Store, paths: list[Path], *, tidy: bool = False) -> None:
    """The folders that were indexed, as the user named them. `tidy` drops those that hold no file any more."""
    kept = [folder for folder in _named_folders(store) if not tidy or _some_files(store, folder)]
    names = dict.fromkeys(map(str, kept + paths))
    Catalogue(store).set(folders=json.dumps(list(names)))


def overview(store: Store) -> Overview:
    files, seconds, problem_count, folders = _counted(store, store.generation)
    # A mount point stays when its drive goes, so a folder is judged by its files.
    offline = [folder for folder, samples in folders.items() if not any(map(is_at_hand, samples))]
    problems = Catalogue(store).statuses(f"{_PROBLEM} LIMIT {_LISTED}") if problem_count else []
    return Overview(files, seconds / 3600, sorted(folders), offline, problem_count, problems)


@functools.lru_cache(maxsize=1)
def _counted(store: Store, generation: object) -> tuple[int, float, int, dict[Path, list[bytes]]]:
    [(files, seconds, problems)] = store.execute(
        f"SELECT count(key), total(duration), count(*) FILTER (WHERE {_PROBLEM}) FROM files"
    )
    samples = {folder: _some_files(store, folder) for folder in _named_folders(store) or _common_folder(store)}
    return files, seconds, problems, {folder: some for folder, some in samples.items() if some}


def _some_files(store: Store, folder: Path) -> list[bytes]:
    ends = [f"SELECT path FROM files WHERE path > ? AND path < ? ORDER BY path {way} LIMIT 3" for way in ("", "DESC")]
    return [row[0] for end in ends for bounds in bounds_of(folder) for row in store.execute(end, bounds[1:])]


def _named_folders(store: Store) -> list[Path]:
    return list(map(as_path, json.loads(Catalogue(store).setting("folders") or "[]")))


def _common_folder(store: Store) -> list[Path]:
    [ends] = store.execute("SELECT (SELECT min(path) FROM files), (SELECT max(path) FROM files)")
    return [as_path(os.path.commonpath([os.path.dirname(end) for end in ends]))] if ends[0] else []
