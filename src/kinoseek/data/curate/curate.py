"""The `curate` command."""

import contextlib
import json
import logging
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import get_args

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.folders import library_folder
from kinoseek.core.progress import OnProgress, Progress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.settings import suggestion
from kinoseek.core.types import PathLike, Paths, as_paths
from kinoseek.data.curate import output, subset
from kinoseek.data.curate.database import Database, count_of, open_database
from kinoseek.data.curate.duplicates import find_duplicates
from kinoseek.data.curate.layouts import write_interleaved, write_layout
from kinoseek.data.curate.pool import Pool, RowMaker
from kinoseek.data.curate.report import DatasetSummary, describe, write_report
from kinoseek.data.curate.rows import BAD_SUBTITLES, UNREADABLE, Candidate, candidates
from kinoseek.data.curate.scorers import Scorers, packed_scorers
from kinoseek.data.curate.settings import SCORES, Extra, Recipe, Settings, checked_settings
from kinoseek.data.curate.sources import Sources
from kinoseek.data.curate.tally import Tally
from kinoseek.data.curate.work import Work
from kinoseek.data.curate.writers import MediaWriter, TableWriter
from kinoseek.data.readers.annotation import FORMAT_VERSION
from kinoseek.indexing.caching import LibraryCache
from kinoseek.pipeline.engines import EngineName, open_engine

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CurateReport:
    """What a run of `curate` made."""

    out: Path
    files: int
    clips: int
    dropped: dict[str, int]  # by kind of reason
    projection: dict[str, float] | None = None  # after a trial: `files`, `seconds`, `clips` and `bytes` in all
    written: bool = True  # false after a trial that left a dataset in `out` alone
    warnings: list[str] = field(default_factory=list)  # on a set of stills or repeats, or without validation rows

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
    scorers: Scorers = (),
    columns: Mapping[str, str] | None = None,
    write: Collection[Extra] = (),
    trial: int | None = None,
    engine: EngineName = "local",
    address: str | None = None,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> CurateReport:
    """Make a dataset in `out`. Each stage's results are cached, so a second run does only what is new.

    Each of `scorers` is a function of a clip's frames, and of its row if it takes that, which gives a column.
    `write` adds other forms of the dataset. A `trial` uses only so many files, and projects the cost of all.
    """
    own_scorers = packed_scorers(scorers)
    names = [scorer.name for scorer in own_scorers]
    changes = {**(settings or {})} | ({} if keep_top is None else {"keep_top": keep_top})
    rules = checked_settings(recipe, changes, names)
    forms = _checked_forms(write, rules)
    if trial is not None and trial < 1:
        raise UsageError(f"--trial takes a number of files from 1 up, and not {trial}.")
    folder = as_path(out).resolve()
    output.check_replaceable(folder)
    with contextlib.ExitStack() as stack:
        draft = stack.enter_context(output.drafting(folder))
        # A trial starts from an empty cache, or it would time nothing.
        cache = Path(stack.enter_context(tempfile.TemporaryDirectory())) if trial else library_folder(library)
        with contextlib.ExitStack() as working:
            scratch = Path(working.enter_context(tempfile.TemporaryDirectory(dir=draft.folder)))
            sources = Sources(as_paths(paths), folder, scratch, takes_tables=recipe == "webvid", columns=columns)
            sample = sources.sample(trial, rules.seed) if trial else []
            started = time.perf_counter()
            store = working.enter_context(contextlib.closing(LibraryCache(cache)))
            work = Work(store, on_progress, working.enter_context(open_engine(engine, address)))
            pool = Pool(scratch)
            maker = RowMaker(rules, own_scorers, needs_speech="interleaved" in forms, keeps_vectors="vectors" in forms)
            maker.fill(pool, sample or sources, len(sample) or sources.count, work)
            database = working.enter_context(open_database(scratch))
            run = _Run(recipe, rules, names, forms, pool, database, work)
            run.choose()
            tally = run.write_data(draft.folder)
            summary = run.write_description(tally, draft.folder, is_trial=bool(trial))
            files = count_of(database, "(SELECT DISTINCT * FROM files)")
            seconds = time.perf_counter() - started
            all_files = {row.path for row in sources} if trial else set()
        projection: dict[str, float] | None = None
        if trial:
            scale = _size(all_files) / max(1, _size({row.path for row in sample}))
            bytes_made = _size([*draft.folder.rglob("*"), *cache.rglob("*")])
            amounts = {"seconds": seconds, "clips": tally.clips, "bytes": bytes_made}
            projection = {"files": len(all_files)} | {name: round(scale * value) for name, value in amounts.items()}
        written = not (trial and output.holds_dataset(folder))
        if written:
            output.check_no_worse(folder, tally)
            draft.publish()
        else:
            log.warning("%s holds a dataset, so the trial is not saved. To see it, choose another --out.", folder)
    for warning in summary["warnings"]:
        log.warning("%s", warning)
    return CurateReport(folder, files, tally.clips, summary["dropped"], projection, written, summary["warnings"])


def _checked_forms(write: Collection[str], rules: Settings) -> set[str]:
    given = [write] if isinstance(write, str) else write
    forms = {form.strip() for several in given for form in str(several).split(",")} - {""}
    known = list(get_args(Extra))
    for form in sorted(forms - {*known}):
        hint = suggestion(form.lower(), known) or " The Parquet tables and the report are always written."
        raise UsageError(f"--write takes {', '.join(known)}, joined by commas, and not {form!r}.{hint}")
    needs = {"clip_side": {"clips", "shards"}, "clip_fps": {"clips", "shards"}}
    needs |= {"shard_clips": {"shards"}, "shard_megabytes": {"shards"}}
    for key in sorted(needs.keys() & rules.model_fields_set):
        if not needs[key] & forms:
            raise UsageError(f"`{key}` applies only with --write {' or '.join(sorted(needs[key]))}.")
    return forms


@dataclass(frozen=True)
class _Run:
    """The steps from a pool of scored rows to a dataset's files."""

    recipe: Recipe
    rules: Settings
    scorers: list[str]
    forms: set[str]
    pool: Pool
    database: Database
    work: Work

    def choose(self) -> None:
        scores = [*SCORES, *self.scorers]
        subset.load(self.database, self.pool.tables([*subset.COLUMNS, *scores]), self.rules.seed)
        if self.work.total_failures and not count_of(self.database, "scored"):
            raise DatasetError(self.work.total_failures[0])
        find_duplicates(self.database, self.pool, self.rules, self.work)
        self.work.on_progress(Progress("Choosing clips", 0, 1, 0.0))
        subset.choose(self.database, self.rules, scores)

    def write_data(self, folder: Path) -> Tally:
        tally = Tally()
        with contextlib.ExitStack() as stack:
            tables = stack.enter_context(TableWriter(folder, self.rules, self.scorers, self.forms))
            media = None
            if self.forms & {"clips", "shards"}:
                total = count_of(self.database, "remaining")
                media = MediaWriter(folder, self.rules, self.scorers, self.forms, total, self.work.on_progress)
                stack.enter_context(media)
            for table in subset.judged(self.database, self.pool.tables(without="sketch")):
                if media:
                    chosen = table["reason"].is_null()
                    table = media.add(table)
                    subset.drop_later(self.database, table.select(["id", "reason"]).filter(chosen).drop_null())
                tables.add(table)
                tally.add(table)
                self.work.on_progress(Progress("Writing", tally.rows, self.pool.rows, tally.rows / self.pool.rows))
        if "layout" in self.forms:
            write_layout(self.recipe, self._kept_rows, folder / "layout")
        if "interleaved" in self.forms:
            write_interleaved(self._kept_rows, folder / "interleaved", self.rules.seed)
        return tally

    def _kept_rows(self) -> Iterator[Candidate]:
        for table in subset.judged(self.database, self.pool.tables(without="sketch")):
            yield from candidates(table.filter(table["reason"].is_null()))

    def write_description(self, tally: Tally, folder: Path, *, is_trial: bool) -> DatasetSummary:
        """Write the card, the report and the mark."""
        summary = describe(tally, count_of(self.database, "(SELECT DISTINCT source FROM remaining)"), self.rules)
        facts = {
            "kinoseek_format": FORMAT_VERSION,
            "kinoseek": metadata.version("kinoseek"),
            "recipe": self.recipe,
            "trial": is_trial,
            # An endpoint's URL can hold a password, and datasets get passed on.
            "settings": self.rules.model_dump(exclude={"endpoint"}),
            "scorers": self.scorers,
            **summary,
        }
        write_report(tally, facts, self.scorers, folder, self.rules, self.work)
        (folder / output.MARK).write_text(json.dumps(facts, indent=1), "utf-8")
        return summary


def _size(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())
