"""The `curate` command."""

import contextlib
import dataclasses
import json
import math
import random
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, get_args

import pyarrow.parquet as pq

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.folders import library_folder
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.settings import checked
from kinoseek.core.types import PathLike, Paths, as_paths
from kinoseek.data.curate import recipes, writers
from kinoseek.data.curate.output import MARK, check_replaceable, replacing
from kinoseek.data.curate.report import describe, write_report
from kinoseek.data.curate.rows import Candidate, alive, as_table
from kinoseek.data.curate.scoring import choose_subset, score
from kinoseek.data.curate.settings import KINDS, Extra, HowTo100M, InternVid, Recipe, Settings, WebVid
from kinoseek.data.curate.work import UNREADABLE, Work
from kinoseek.data.readers.annotation import FORMAT_VERSION
from kinoseek.data.readers.reading import read_dataset
from kinoseek.data.readers.table import shuffled_sources
from kinoseek.media.find import find_media
from kinoseek.pipeline.engines import EngineName, open_engine
from kinoseek.pipeline.store import Store

_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".parquet")


@dataclass(frozen=True)
class CurateReport:
    out: Path
    files: int
    clips: int
    dropped: dict[str, int]  # by kind of reason
    projection: dict[str, float] | None = None  # after a trial: `files`, `seconds`, `clips` and `bytes` in all

    def __str__(self) -> str:
        unreadable = self.dropped.get(UNREADABLE, 0) + self.dropped.get("bad subtitles", 0)
        dropped = sum(self.dropped.values())
        return f"{self.clips} clips kept from {self.files} files, {dropped} rows dropped, {unreadable} unreadable"


def curate(
    paths: Paths,
    *,
    recipe: Recipe,
    out: PathLike,
    keep_top: float | None = None,
    settings: Mapping[str, Any] | None = None,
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
    if recipe not in KINDS or not set(write) <= set(get_args(Extra)) or (trial is not None and trial < 1):
        raise UsageError(
            f"Recipes are {', '.join(KINDS)}; forms to write are {', '.join(get_args(Extra))}; a trial is 1 or more."
        )
    rules = checked(
        KINDS[recipe],
        dict(settings or {}) | ({} if keep_top is None else {"keep_top": keep_top}),
        f"the {recipe} recipe",
    )
    check_replaceable(folder := as_path(out).resolve())
    sources = _sources(as_paths(paths), folder, recipe)
    used = (
        sorted(random.Random(rules.seed).sample(sources, min(trial, len(sources))), key=sources.index)
        if trial
        else sources
    )
    started = time.perf_counter()
    with contextlib.ExitStack() as stack:
        # A trial starts from an empty cache, or it would time nothing.
        cache = Path(stack.enter_context(tempfile.TemporaryDirectory())) if trial else library_folder(library)
        work = Work(
            stack.enter_context(contextlib.closing(Store(cache))),
            on_progress,
            stack.enter_context(open_engine(engine, address)),
        )
        draft = stack.enter_context(replacing(folder))
        rows = _captioned(used, rules, work, "interleaved" in write)
        if alive(rows):
            score(rows, rules, work)
            choose_subset(rows, rules)
        _split(rows, rules)
        facts = _write(rows, recipe, rules, write, draft, work)
        size = sum(file.stat().st_size for file in [*draft.rglob("*"), *cache.iterdir()]) if trial else 0
    report = CurateReport(folder, len({row.path for row in used}), facts["clips"], facts["dropped"])
    if not trial:
        return report
    scale = _bytes(sources) / max(1, _bytes(used))
    amounts = {"seconds": time.perf_counter() - started, "clips": report.clips, "bytes": size}
    projection = {name: round(scale * amount) for name, amount in amounts.items()}
    return dataclasses.replace(report, projection={"files": len({row.path for row in sources}), **projection})


def _sources(paths: list[Path], out: Path, recipe: str) -> list[Candidate]:
    tables = [path for path in paths if recipe == "webvid" and path.suffix.lower() in _TABLES]
    files = [
        file for file in find_media(path for path in paths if path not in tables) if not file.name.startswith("._")
    ]
    rows = recipes.source_rows(sorted(files))
    for data in map(read_dataset, tables):
        for clip, caption, source in zip(data.clip_of_row, data.column("caption"), data.column("source"), strict=True):
            span = data.clips[clip]
            rows.append(Candidate(span.path, span.start, span.end, caption, source=source))
    if any(path.resolve().is_relative_to(out) for path in paths):
        raise UsageError(f"{out} will be replaced, so the sources cannot lie inside it.")
    if not (rows := [row for row in rows if not row.path.is_relative_to(out)]):
        raise DatasetError(f"There are no videos or photos in {', '.join(map(str, paths))}.")
    return rows


def _captioned(sources: list[Candidate], rules: Settings, work: Work, needs_speech: bool) -> list[Candidate]:
    if isinstance(rules, InternVid):
        return recipes.internvid(sources, rules, work, needs_speech or rules.language is not None)
    if isinstance(rules, HowTo100M):
        return recipes.howto100m(sources, rules, work)
    assert isinstance(rules, WebVid)
    return recipes.webvid(sources, rules, work)


def _split(rows: Sequence[Candidate], rules: Settings) -> None:
    """Over all sources that gave a scored clip, so that subsets of one pool agree on the splits."""
    sources = shuffled_sources({row.source or "" for row in rows if row.similarity is not None}, rules.seed)
    test, val = (math.floor(share * len(sources)) for share in (rules.test_share, rules.val_share))
    split_of = dict.fromkeys(sources[:test], "test") | dict.fromkeys(sources[test : test + val], "val")
    for row in alive(rows):
        row.split = split_of.get(row.source or "", "train")


def _write(
    rows: list[Candidate], recipe: str, rules: Settings, forms: Collection[str], folder: Path, work: Work
) -> dict[str, Any]:
    files = {}
    if "clips" in forms or "shards" in forms:
        files = writers.write_media(alive(rows), folder, "clips" in forms, "shards" in forms, work.on_progress)
    kept = alive(rows)
    table = as_table(kept, dropped=False)
    pq.write_table(
        table.append_column("file", [[files[row] for row in kept]]) if files else table, folder / "clips.parquet"
    )
    pq.write_table(as_table([row for row in rows if row.reason], dropped=True), folder / "dropped.parquet")
    if "layout" in forms:
        writers.write_layout(recipe, kept, folder / "layout")
    if "interleaved" in forms:
        writers.write_interleaved(kept, folder / "interleaved", rules.seed)
    facts = {"kinoseek_format": FORMAT_VERSION, "kinoseek": metadata.version("kinoseek"), "recipe": recipe}
    # An endpoint's URL can hold a password, and datasets get passed on.
    facts |= {"settings": rules.model_dump(exclude={"endpoint"})} | describe(rows)
    write_report(rows, facts, folder, work)
    (folder / MARK).write_text(json.dumps(facts, indent=1), "utf-8")
    return facts


def _bytes(rows: Sequence[Candidate]) -> int:
    return sum(path.stat().st_size for path in {row.path for row in rows} if path.exists())
