"""Work through a stream of items in threads, so that one busy host does not hold up the others."""

import contextlib
import itertools
import queue
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from kinoseek.data.collect.items import Failed, Item, Missed
from kinoseek.data.collect.network import host_of

Result = TypeVar("Result")
LOOK_AHEAD = 10_000


def run_all(
    items: Iterable[Item],
    work: Callable[[Item], Result],
    pool: ThreadPoolExecutor,
    workers: int,
    per_host: int,
    may_start: Callable[[], bool],
) -> Iterator[tuple[Item, Result | Missed]]:
    """Each item with its outcome, in order of completion. At most `LOOK_AHEAD` items are held.

    Only `Missed` is an item's outcome. Any other error is ours or the drive's, and ends the run.
    """
    unread = iter(items)
    queues = _HostQueues(per_host)
    running: dict[Future[Result], Item] = {}
    finished: queue.SimpleQueue[Future[Result]] = queue.SimpleQueue()
    while True:
        for item in itertools.islice(unread, LOOK_AHEAD - queues.held):
            queues.add(item)
        while queues.ready and len(running) < workers and may_start():
            item = queues.ready.popleft()
            future = pool.submit(work, item)
            running[future] = item
            future.add_done_callback(finished.put)
        if not running:
            return
        future = finished.get()
        item = running.pop(future)
        queues.finish(item)
        error = future.exception()
        yield item, error if isinstance(error, Missed) else future.result()


class _HostQueues:
    """Items that wait for a place at their host, and those that have one."""

    def __init__(self, per_host: int) -> None:
        self.ready: deque[Item] = deque()
        self.held = 0  # added and not yet finished
        self._per_host = per_host
        self._places_taken: Counter[str] = Counter()
        self._waiting: defaultdict[str, deque[Item]] = defaultdict(deque)

    def add(self, item: Item) -> None:
        self.held += 1
        host = _host(item)
        if self._places_taken[host] < self._per_host:
            self._places_taken[host] += 1
            self.ready.append(item)
        else:
            self._waiting[host].append(item)

    def finish(self, item: Item) -> None:
        """Pass the item's place on. A host with nothing left is forgotten, as a table may name millions."""
        self.held -= 1
        host = _host(item)
        if self._waiting[host]:
            self.ready.append(self._waiting[host].popleft())
            return
        del self._waiting[host]
        self._places_taken[host] -= 1
        if not self._places_taken[host]:
            del self._places_taken[host]


def _host(item: Item) -> str:
    with contextlib.suppress(Failed):
        return host_of(item.url)
    return ""  # one of yt-dlp's search prefixes
