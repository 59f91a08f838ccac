"""One run of `collect`: list the items, search, download and report."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from kinoseek.core.progress import OnProgress, Progress
from kinoseek.data.collect.files import fetch_file
from kinoseek.data.collect.folder import CollectionFolder, Fetched
from kinoseek.data.collect.items import Item, Listed, Missed, Skipped
from kinoseek.data.collect.ledger import ItemState, Ledger
from kinoseek.data.collect.network import GuardedNetwork, host_of
from kinoseek.data.collect.scheduler import run_all
from kinoseek.data.collect.settings import CollectSettings

if TYPE_CHECKING:
    from kinoseek.data.collect.videos import Videos

Result = TypeVar("Result")


@dataclass(frozen=True)
class CollectReport:
    """What a run of `collect` did."""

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


class _KeptFile(NamedTuple):
    path: Path
    is_new: bool


@dataclass
class Collector:
    """Keeps the ledger in the calling thread, and fetches in the pool's."""

    rules: CollectSettings
    excluded: Collection[str]
    network: GuardedNetwork
    videos: "Videos | None"  # None for a table of URLs
    folder: CollectionFolder
    ledger: Ledger
    pool: ThreadPoolExecutor
    on_progress: OnProgress
    searches: list[Item] = dataclasses.field(default_factory=list)
    downloaded: int = 0

    def admit(self, listed: Iterable[Listed]) -> int:
        """Enter items in the ledger, and return their number."""
        count = 0
        for item, miss in listed:
            count += 1
            if item.kind == "search" and miss is None:
                self.searches.append(item)
            self.ledger.admit(item, miss or self._verdict(item))
        return count

    def search(self) -> None:
        videos = self.videos
        if videos is None or not self.searches:
            return

        def results_of(search: Item) -> list[Item]:
            return self.network.retrying(lambda: videos.search(search))

        for search, results in self._each_success("Searching", results_of):
            self.ledger.record_results(search, results)
        self.admit(
            Listed(dataclasses.replace(video, place=search.place, facts=video.facts | search.facts))
            for search, video in self.ledger.results(self.searches)
        )

    def download(self) -> None:
        for item, kept in self._each_success("Downloading", self._keep):
            self.ledger.record_file(item, kept.path.suffix, kept.path.stat().st_size)
            if kept.is_new:
                self.downloaded += 1

    def report(self, layout: str) -> CollectReport:
        return CollectReport(
            out=self.folder.root,
            layout=layout,
            downloaded=self.downloaded,
            present=self.ledger.count("done") - self.downloaded,
            repeats=self.ledger.repeats,
            skipped=self._write_misses("skipped", "skipped.jsonl"),
            failed=self._write_misses("failed", "failures.jsonl"),
            waiting=self.ledger.count("waiting"),
            bytes=self.ledger.bytes,
        )

    def _verdict(self, item: Item) -> Missed | None:
        """Why an item is missed, if that is known without a request."""
        if item.kind == "search":
            return None
        if item.id in self.excluded:
            return Skipped("excluded id")
        try:
            host_of(item.url)
            self.rules.check_video(item.facts)
        except Missed as missed:
            return missed
        return None

    def _each_success(self, task: str, work: Callable[[Item], Result]) -> Iterator[tuple[Item, Result]]:
        """Work through the waiting items. Those that are missed are recorded here."""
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

    def _keep(self, item: Item) -> _KeptFile:
        path = self.folder.kept(item.stem)
        if path is not None:
            return _KeptFile(path, is_new=False)
        with self.folder.scratch() as scratch:
            fetched = self.network.retrying(lambda: self._fetch(item, Path(scratch)))
            # `curate` takes files with one id for one video, so a table's id is given in its unique form.
            unique_id = item.stem.partition("/")[2]
            fetched = dataclasses.replace(fetched, facts={"id": unique_id, **fetched.facts})
            return _KeptFile(self.folder.keep(item.stem, fetched), is_new=True)

    def _fetch(self, item: Item, scratch: Path) -> Fetched:
        return self.videos.fetch(item, scratch) if self.videos else fetch_file(item, scratch, self.network)

    def _write_misses(self, state: ItemState, name: str) -> dict[str, int]:
        """List the items of a state in a file, and count them by kind of reason."""
        kinds: Counter[str] = Counter()

        def rows() -> Iterator[dict[str, str]]:
            for item, reason in self.ledger.missed(state):
                kinds[reason.partition(":")[0]] += 1
                yield {"place": item.place, "kind": item.kind, "id": item.id, "url": item.url, "reason": reason}

        self.folder.write_rows(name, rows())
        return dict(kinds.most_common())
