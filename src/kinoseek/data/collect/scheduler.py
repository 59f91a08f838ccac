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
    """In order of completion. At most `LOOK_AHEAD` items are held, and `workers` futures."""
    unread, held = iter(items), 0
    ready: deque[Item] = deque()
    active: Counter[str] = Counter()  # ready or running
    behind: defaultdict[str, deque[Item]] = defaultdict(deque)
    running: dict[Future[Result | Missed], Item] = {}
    finished: queue.SimpleQueue[Future[Result | Missed]] = queue.SimpleQueue()
    while True:
        for item in itertools.islice(unread, LOOK_AHEAD - held):
            held += 1
            if active[host := _host(item)] < per_host:
                active[host] += 1
                ready.append(item)
            else:
                behind[host].append(item)
        while ready and len(running) < workers and may_start():
            future = pool.submit(_outcome, work, item := ready.popleft())
            running[future] = item
            future.add_done_callback(finished.put)
        if not running:
            return
        item, held = running.pop(future := finished.get()), held - 1
        if behind[host := _host(item)]:
            ready.append(behind[host].popleft())
        else:
            del behind[host]
            active[host] -= 1
            if not active[host]:
                del active[host]
        yield item, future.result()


def _host(item: Item) -> str:
    with contextlib.suppress(Failed):
        return host_of(item.url)
    return ""  # one of yt-dlp's search prefixes


def _outcome(work: Callable[[Item], Result], item: Item) -> Result | Missed:
    try:
        return work(item)
    except Missed as missed:
        return missed
    except OSError:  # the drive's fault, which every other item would meet too
        raise
    except Exception as error:  # decoders and extractors raise many types on strange input
        return Failed(f"unexpected: {type(error).__name__}: {error}")
