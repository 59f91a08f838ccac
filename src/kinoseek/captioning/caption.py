"""The `caption` command."""

import contextlib
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kinoseek.captioning.settings import CaptionSettings
from kinoseek.captioning.stage import Captions, stage_for
from kinoseek.core import atomic
from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import Remote, as_path
from kinoseek.core.types import Clip, PathLike, Paths, as_paths, as_text
from kinoseek.data.readers.reading import tables_among
from kinoseek.indexing.caching import LibraryCache
from kinoseek.media.find import find_media
from kinoseek.pipeline.engine import Engine
from kinoseek.pipeline.engines import EngineName, open_engine
from kinoseek.pipeline.runner import outcomes

log = logging.getLogger(__name__)

_MARK = b"kinoseek_captions"  # in the table's metadata, with the version of its form
_SCHEMA = pa.schema(
    {"path": pa.string(), "start": pa.float64(), "end": pa.float64()}
    | dict.fromkeys(["caption", "caption_origin", "source", "split"], pa.string()),
    metadata={_MARK: b"1"},
)
_MAX_LISTED = 20


@dataclass(frozen=True)
class CaptionedClip:
    """A clip with its caption, or with the `reason` why it has none. A whole file has no `end`."""

    path: Path
    start: float
    end: float | None
    caption: str | None
    caption_origin: str | None
    source: str | None = None  # these two are as its table gave them
    split: str | None = None
    reason: str | None = None


def caption(
    paths: Paths,
    *,
    out: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    media: PathLike | None = None,
    layout: str | None = None,
    columns: Mapping[str, str] | None = None,
    engine: EngineName = "local",
    address: str | None = None,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> list[CaptionedClip]:
    """Caption files, and the spans that tables list, without cutting or filtering them.

    `out` names a Parquet file for the captioned clips, which `train`, `eval` and `curate` read.
    """
    rules = CaptionSettings.of(settings or {})
    target = as_path(out).absolute() if out else None
    if target:
        _check_target(target)
    listed = _listed(as_paths(paths), media, layout, columns)
    with open_engine(engine, address) as opened:
        found, problems = caption_clips(list(listed), rules, library, on_progress, opened)
    if not found:
        clip, reason = next(iter(problems.items()))
        raise DatasetError(f"None of the {len(listed)} clips could be captioned. The first is {clip}: {reason}.")
    for clip, reason in list(problems.items())[:_MAX_LISTED]:
        log.warning("Skipped %s: %s", clip, reason)
    rows = []
    for clip, (source, split) in listed.items():
        text, origin = (found[clip].best, found[clip].origin(rules)) if clip in found else (None, None)
        end = None if clip.end == math.inf else clip.end
        rows.append(CaptionedClip(clip.path, clip.start, end, text, origin, source, split, problems.get(clip)))
    if target:
        records = [vars(row) | {"path": as_text(row.path)} for row in rows if row.caption]
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic.writing(target) as draft, open(draft, "wb") as file:
            pq.write_table(pa.Table.from_pylist(records, _SCHEMA), file)
    return rows


def caption_clips(
    clips: Sequence[Clip],
    rules: CaptionSettings,
    library: PathLike | None,
    on_progress: OnProgress,
    engine: Engine | None = None,
) -> tuple[dict[Clip, Captions], dict[Clip, str]]:
    """The captions, which the library's cache keeps, and why each other clip has none."""
    with contextlib.closing(LibraryCache(library)) as cache, stage_for(rules) as stage:
        done = outcomes(stage, clips, cache, on_progress, engine)
    found = {}
    problems = {}
    for outcome in done:
        captions = Captions.of(outcome.result.data) if outcome.result else None
        if captions and captions.best:
            found[outcome.clip] = captions
        else:
            problems[outcome.clip] = "the model gave no caption" if captions else outcome.reason
    return found, problems


def _check_target(path: Path) -> None:
    if isinstance(path, Remote) or path.suffix.lower() != ".parquet":
        raise UsageError(f"--out takes a .parquet file on this machine, and not {path}.")
    if not path.exists():
        return
    with contextlib.suppress(OSError, pa.ArrowException), open(path, "rb") as file:
        if _MARK in (pq.read_schema(file).metadata or {}):
            return
    raise UsageError(f"{path} exists, and `caption` did not write it. Choose another name.")


def _listed(
    paths: list[Path], media: PathLike | None, layout: str | None, columns: Mapping[str, str] | None
) -> dict[Clip, tuple[str | None, str | None]]:
    """Each clip once, in the order given, with its source and its split."""
    dataset_of = tables_among(paths, media, layout, columns)
    listed: dict[Clip, tuple[str | None, str | None]] = {}
    for path in paths:
        data = dataset_of.get(path)
        if data is None:
            for file in sorted(find_media([path])):
                listed.setdefault(Clip(file), (None, None))
        else:
            for number, source, split in zip(
                data.clip_of_row, data.column("source"), data.column("split"), strict=True
            ):
                listed.setdefault(data.clips[number], (source and as_text(source), split))
    if not listed:
        raise DatasetError(f"There are no videos or photos in {', '.join(map(str, paths))}.")
    return listed
