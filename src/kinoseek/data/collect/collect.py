"""The `collect` command."""

import contextlib
import dataclasses
import importlib.util
import itertools
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import xxhash

from kinoseek.core.errors import DatasetError, MissingExtraError, UsageError
from kinoseek.core.progress import OnProgress, Progress, no_progress
from kinoseek.core.settings import checked
from kinoseek.core.types import PathLike, Paths, as_paths
from kinoseek.data.collect.files import fetch_file
from kinoseek.data.collect.folder import Folder
from kinoseek.data.collect.items import Item, Missed, Skipped
from kinoseek.data.collect.ledger import Ledger
from kinoseek.data.collect.network import Network, host_of
from kinoseek.data.collect.scheduler import run_all
from kinoseek.data.collect.settings import RECIPES, Recipe, Settings
from kinoseek.data.collect.sources import ID_LAYOUTS, URL_LAYOUTS, Listed, Source, read_ids

if TYPE_CHECKING:
    from kinoseek.data.collect.videos import Videos

Result = TypeVar("Result")
_PACE_SETTINGS = {"workers", "per_host", "gap_seconds", "retries", "backoff_seconds", "most_wait_seconds"}


@dataclass(frozen=True)
class CollectReport:
    out: Path
    layout: str
    downloaded: int
    present: int  # from an earlier run
    repeats: int  # rows and results that name something listed before
    skipped: dict[str, int]  # by kind of reason
    failed: dict[str, int]
    waiting: int  # after a dry run, or at the limit on the folder's size
    bytes: int  # of all media in the folder

    def __str__(self) -> str:
        counts = f"{self.downloaded} downloaded, {self.present} already there, {self.repeats} repeats"
        waiting = f"{self.waiting} waiting, " if self.waiting else ""
        return f"{counts}, {waiting}{sum(self.skipped.values())} skipped, {sum(self.failed.values())} failed"


def collect(
    source: PathLike,
    *,
    out: PathLike,
    recipe: Recipe | None = None,
    layout: str | None = None,
    exclude: Paths = (),
    limit: int | None = None,
    settings: Mapping[str, Any] | None = None,
    allow: Collection[str] = (),
    allow_private: bool = False,
    retry_failed: bool = False,
    dry_run: bool = False,
    on_progress: OnProgress = no_progress,
) -> CollectReport:
    """Fetch what a list of tasks, a list of ids or a table of URLs leads to. A second run does only what is left.

    `limit` reads only so many rows. `allow` names private addresses or networks that may be reached.
    A `dry_run` makes no request.
    """
    if recipe not in (None, *RECIPES) or (limit is not None and limit < 1):
        raise UsageError(f"Recipes are {', '.join(RECIPES)}; a limit is 1 or more.")
    listing = Source(Path(source), layout)
    layout, paper = listing.layout, _paper(listing.layout, recipe)
    rules = checked(Settings, RECIPES.get(paper or "", {}) | dict(settings or {}), "the settings")
    if "{query}" not in rules.search_url or "{id}" not in rules.video_url:
        raise UsageError("`search_url` must hold {query}, and `video_url` must hold {id}.")
    excluded = set[str]().union(*map(read_ids, as_paths(exclude)))
    allow = [allow] if isinstance(allow, str) else sorted(allow)
    network, folder = Network(rules, allow, allow_private), Folder(Path(out).expanduser().resolve())
    videos = None if layout in URL_LAYOUTS else _videos(rules, excluded, network, folder)
    deciding = rules.model_dump(exclude={*_PACE_SETTINGS, "most_gigabytes"}), allow, allow_private, sorted(excluded)
    digest = xxhash.xxh3_64_hexdigest(ascii(deciding).encode())
    try:
        with (
            folder.opened(),
            contextlib.closing(Ledger(folder.ledger, folder.media, digest, retry_failed)) as ledger,
            ThreadPoolExecutor(rules.workers) as pool,
            contextlib.closing(_Run(rules, excluded, network, videos, folder, ledger, pool, on_progress)) as run,
        ):
            if not run.admit(itertools.islice(listing.items(paper, rules), limit)):
                raise DatasetError(f"{source} lists nothing to collect.")
            del listing  # frees the table's text
            if not dry_run:
                run.search()
                run.download()
            return run.report(layout)
    except sqlite3.Error as error:
        raise DatasetError(f"{folder.ledger} cannot be used: {error}.") from error


def _paper(layout: str, recipe: str | None) -> str | None:
    if layout == "tasks" and recipe is None:
        raise UsageError("For a list of tasks or actions, give --recipe howto100m or --recipe internvid.")
    if layout in URL_LAYOUTS and recipe:
        raise UsageError("A table of URLs takes no --recipe.")
    return recipe or (layout if layout in ID_LAYOUTS else None)


def _videos(rules: Settings, excluded: Collection[str], network: Network, folder: Folder) -> "Videos":
    if importlib.util.find_spec("yt_dlp") is None:
        raise MissingExtraError("Collecting by search or video id", "collect")
    from kinoseek.data.collect.videos import Videos

    return Videos(rules, excluded, network, folder.root / ".cache")


@dataclass
class _Run:
    rules: Settings
    excluded: Collection[str]
    network: Network
    videos: "Videos | None"
    folder: Folder
    ledger: Ledger
    pool: ThreadPoolExecutor
    on_progress: OnProgress
    searches: list[Item] = dataclasses.field(default_factory=list)
    downloaded: int = 0

    def close(self) -> None:
        self.network.stop()

    def admit(self, listed: Iterable[Listed]) -> int:
        count = 0
        for item, miss in listed:
            count += 1
            if item.kind == "search" and miss is None:
                self.searches.append(item)
            self.ledger.admit(item, miss or self._verdict(item))
        return count

    def search(self) -> None:
        if not (videos := self.videos) or not self.searches:
            return
        for search, results in self._each("Searching", lambda item: self._retried(videos.search, item)):
            self.ledger.record_results(search, results)
        self.admit(
            (dataclasses.replace(video, place=search.place, facts=video.facts | search.facts), None)
            for search, video in self.ledger.results(self.searches)
        )

    def download(self) -> None:
        for item, (path, is_new) in self._each("Downloading", self._fetch):
            self.ledger.record_file(item, path.suffix, path.stat().st_size)
            self.downloaded += is_new

    def report(self, layout: str) -> CollectReport:
        skipped, failed = self._list("skipped", "skipped.jsonl"), self._list("failed", "failures.jsonl")
        ledger, new = self.ledger, self.downloaded
        present, waiting = ledger.count("done") - new, ledger.count("waiting")
        return CollectReport(
            self.folder.root, layout, new, present, ledger.repeats, skipped, failed, waiting, ledger.bytes
        )

    def _verdict(self, item: Item) -> Missed | None:
        try:
            if item.kind != "search":
                if item.id in self.excluded:
                    raise Skipped("excluded id")
                host_of(item.url)
                self.rules.check_video(item.facts)
        except Missed as missed:
            return missed
        return None

    def _each(self, task: str, work: Callable[[Item], Result]) -> Iterator[tuple[Item, Result]]:
        """The waiting items that succeed. The others are recorded here."""
        total = self.ledger.count("waiting")
        outcomes = run_all(
            self.ledger.waiting(), work, self.pool, self.rules.workers, self.rules.per_host, self._has_room
        )
        for done, (item, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, Missed):
                self.ledger.record_miss(item, outcome)
            else:
                yield item, outcome
            self.on_progress(Progress(task, done, total, done / total))

    def _has_room(self) -> bool:
        return self.rules.most_gigabytes is None or self.ledger.bytes < self.rules.most_gigabytes * 1e9

    def _retried(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return self.network.retrying(lambda: work(*arguments))

    def _fetch(self, item: Item) -> tuple[Path, bool]:
        if path := self.folder.kept(item.stem):
            return path, False
        with self.folder.scratch() as scratch:
            if self.videos:
                fetched = self._retried(self.videos.fetch, item, Path(scratch))
            else:
                fetched = self._retried(fetch_file, item, Path(scratch), self.network)
            # `curate` takes files with one id for one video, so a table's id is given in its unique form.
            fetched = dataclasses.replace(fetched, facts={"id": item.stem.partition("/")[2], **fetched.facts})
            return self.folder.keep(item.stem, fetched), True

    def _list(self, state: str, name: str) -> dict[str, int]:
        kinds: Counter[str] = Counter()

        def rows() -> Iterator[dict[str, str]]:
            for item, reason in self.ledger.missed(state):
                kinds[reason.partition(":")[0]] += 1
                yield {"place": item.place, "kind": item.kind, "id": item.id, "url": item.url, "reason": reason}

        self.folder.write_rows(name, rows())
        return dict(kinds.most_common())
