"""The `curate` command."""

import contextlib
import json
import logging
import math
import random
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import get_args

import pyarrow.parquet as pq

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.folders import library_folder
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.settings import checked
from kinoseek.core.types import PathLike, Paths, as_paths
from kinoseek.data.curate import output, recipes, writers
from kinoseek.data.curate.layouts import write_interleaved, write_layout
from kinoseek.data.curate.report import describe, write_report
from kinoseek.data.curate.rows import (
    BAD_SUBTITLES,
    CLIPS_SCHEMA,
    DROPPED_SCHEMA,
    UNREADABLE,
    Candidate,
    alive,
    as_table,
)
from kinoseek.data.curate.scoring import choose_subset, score
from kinoseek.data.curate.settings import KINDS, Extra, HowTo100M, InternVid, Recipe, Settings, WebVid
from kinoseek.data.curate.work import Work
from kinoseek.data.readers.annotation import FORMAT_VERSION
from kinoseek.data.readers.reading import read_dataset
from kinoseek.data.readers.table import shuffled_sources
from kinoseek.indexing.caching import LibraryCache
from kinoseek.media.find import find_media
from kinoseek.pipeline.engines import EngineName, open_engine

log = logging.getLogger(__name__)

_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".parquet")


@dataclass(frozen=True)
class CurateReport:
    """What a run of `curate` made."""

    out: Path
    files: int
    clips: int
    dropped: dict[str, int]  # by kind of reason
    projection: dict[str, float] | None = None  # after a trial: `files`, `seconds`, `clips` and `bytes` in all
    written: bool = True  # false after a trial that left a dataset in `out` alone

    def __str__(self) -> str:
        unreadable = self.dropped.get(UNREADABLE, 0) + self.dropped.get(BAD_SUBTITLES, 0)
        dropped = sum(self.dropped.values())
        return f"{self.clips} clips kept from {self.files} files, {dropped} rows dropped, {unreadable} unreadable"


def curate(
    paths: Paths,
    *,
    recipe: Recipe,
    out: PathLike,
    keep_top: float | None = None,
    settings: Mapping[str, object] | None = None,
    write: Collection[Extra] = (),
    trial: int | None = None,
    engine: EngineName = "local",
    address: str | None = None,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> CurateReport:
    """Make a dataset in `out`. Each stage's results are cached, so a second run does only what is new.

    `write` adds other forms of it. A `trial` uses only so many files, and projects the cost of all.
    """
    rules = _checked_rules(recipe, settings or {}, keep_top)
    _check_options(write, trial)
    folder = as_path(out).resolve()
    output.check_replaceable(folder)
    sources = _sources(as_paths(paths), folder, recipe)
    used = _sample(sources, trial, rules.seed) if trial else sources
    started = time.perf_counter()
    with contextlib.ExitStack() as stack:
        # A trial starts from an empty cache, or it would time nothing.
        cache = Path(stack.enter_context(tempfile.TemporaryDirectory())) if trial else library_folder(library)
        work = Work(
            stack.enter_context(contextlib.closing(LibraryCache(cache))),
            on_progress,
            stack.enter_context(open_engine(engine, address)),
        )
        draft = stack.enter_context(output.drafting(folder))
        rows = _captioned(used, rules, work, "interleaved" in write)
        if alive(rows):
            score(rows, rules, work)
            choose_subset(rows, rules)
        _split(rows, rules)
        _write_data(rows, recipe, rules, write, draft.folder, on_progress)
        dropped = _write_description(rows, recipe, rules, draft.folder, work, is_trial=bool(trial))
        bytes_made = _size([*draft.folder.rglob("*"), *cache.rglob("*")]) if trial else 0
        written = not (trial and output.holds_dataset(folder))
        if written:
            output.check_no_worse(folder, rows)
            draft.publish()
        else:
            log.warning("%s holds a dataset, so the trial is not saved. To see it, choose another --out.", folder)
    clips = len(alive(rows))
    projection: dict[str, float] | None = None
    if trial:
        scale = _size(_files(sources)) / max(1, _size(_files(used)))
        amounts = {"seconds": time.perf_counter() - started, "clips": clips, "bytes": bytes_made}
        projection = {"files": len(_files(sources))}
        projection |= {name: round(scale * amount) for name, amount in amounts.items()}
    return CurateReport(folder, len(_files(used)), clips, dropped, projection, written)


def _checked_rules(recipe: str, settings: Mapping[str, object], keep_top: float | None) -> Settings:
    if recipe not in KINDS:
        raise UsageError(f"There is no recipe {recipe!r}. Choose from: {', '.join(KINDS)}.")
    if keep_top is not None:
        settings = {**settings, "keep_top": keep_top}
    rules = checked(KINDS[recipe], settings, f"the {recipe} recipe")
    if isinstance(rules, WebVid) and rules.names_speech_model:
        raise UsageError("The webvid recipe reads no speech, so `speech_model` does not apply to it.")
    if rules.sampling != "div" and not rules.sample:
        raise UsageError("`sampling` says how to draw a sample. Give its size with --sample.")
    return rules


def _check_options(forms: Collection[str], trial: int | None) -> None:
    for form in forms:
        if form not in get_args(Extra):
            raise UsageError(f"--write takes {', '.join(get_args(Extra))}, and not {form!r}.")
    if trial is not None and trial < 1:
        raise UsageError(f"--trial takes a number of files from 1 up, and not {trial}.")


def _sources(paths: list[Path], out: Path, recipe: str) -> list[Candidate]:
    """A candidate for each file, and for each row of a table."""
    if any(path.resolve().is_relative_to(out) for path in paths):
        raise UsageError(f"{out} will be replaced, so the sources cannot lie inside it.")
    tables = [path for path in paths if recipe == "webvid" and path.suffix.lower() in _TABLES]
    files = find_media(path for path in paths if path not in tables)
    rows = recipes.source_rows(sorted(file for file in files if not file.name.startswith("._")))
    for data in map(read_dataset, tables):
        for number, caption, source in zip(data.clip_of_row, *map(data.column, ("caption", "source")), strict=True):
            clip = data.clips[number]
            rows.append(Candidate(clip.path, clip.start, clip.end, caption, source=source))
    rows = [row for row in rows if not row.path.is_relative_to(out)]
    if not rows:
        raise DatasetError(f"There are no videos or photos in {', '.join(map(str, paths))}.")
    return rows


def _sample(sources: list[Candidate], count: int, seed: int) -> list[Candidate]:
    chosen = random.Random(seed).sample(range(len(sources)), min(count, len(sources)))
    return [sources[number] for number in sorted(chosen)]


def _captioned(sources: list[Candidate], rules: Settings, work: Work, needs_speech: bool) -> list[Candidate]:
    if isinstance(rules, InternVid):
        needs_speech = needs_speech or rules.language is not None or rules.names_speech_model
        return recipes.internvid(sources, rules, work, needs_speech)
    if isinstance(rules, HowTo100M):
        return recipes.howto100m(sources, rules, work)
    assert isinstance(rules, WebVid)
    return recipes.webvid(sources, rules, work)


def _split(rows: Sequence[Candidate], rules: Settings) -> None:
    """Give each kept row a split, drawn over all sources that gave a scored clip so that subsets of one pool agree."""
    sources = shuffled_sources((row.source or "" for row in rows if row.similarity is not None), rules.seed)
    test_end = math.floor(rules.test_share * len(sources))
    val_end = test_end + math.floor(rules.val_share * len(sources))
    split_of = dict.fromkeys(sources[:test_end], "test") | dict.fromkeys(sources[test_end:val_end], "val")
    for row in alive(rows):
        row.split = split_of.get(row.source or "", "train")


def _write_data(
    rows: list[Candidate], recipe: Recipe, rules: Settings, forms: Collection[str], folder: Path, progress: OnProgress
) -> None:
    clip_files = {}
    if "clips" in forms or "shards" in forms:
        clip_files = writers.write_media(alive(rows), folder, "clips" in forms, "shards" in forms, progress)
    kept = alive(rows)  # cutting may have dropped some
    table = as_table(kept, CLIPS_SCHEMA)
    if clip_files:
        table = table.append_column("file", [[clip_files[row] for row in kept]])
    pq.write_table(table, folder / output.TABLE)
    pq.write_table(as_table([row for row in rows if row.reason], DROPPED_SCHEMA), folder / "dropped.parquet")
    if "layout" in forms:
        write_layout(recipe, kept, folder / "layout")
    if "interleaved" in forms:
        write_interleaved(kept, folder / "interleaved", rules.seed)


def _write_description(
    rows: list[Candidate], recipe: Recipe, rules: Settings, folder: Path, work: Work, *, is_trial: bool
) -> dict[str, int]:
    """Write the card, the report and the mark. Returns the number of dropped rows of each kind."""
    summary = describe(rows)
    facts = {
        "kinoseek_format": FORMAT_VERSION,
        "kinoseek": metadata.version("kinoseek"),
        "recipe": recipe,
        "trial": is_trial,
        "settings": rules.model_dump(exclude={"endpoint"}),  # its URL can hold a password, and datasets get passed on
        **summary,
    }
    write_report(rows, facts, folder, work)
    (folder / output.MARK).write_text(json.dumps(facts, indent=1), "utf-8")
    return summary["dropped"]


def _files(rows: Sequence[Candidate]) -> set[Path]:
    return {row.path for row in rows}


def _size(paths: Collection[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())
