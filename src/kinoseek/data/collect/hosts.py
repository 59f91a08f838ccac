"""Politeness: few transfers at once with each host, gaps between requests, and pauses when it asks."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field

from kinoseek.data.collect.items import FailedForNow

_MAX_REMEMBERED_HOSTS = 10_000


@dataclass(slots=True)
class _Host:
    threads: set[int] = field(default_factory=set)
    next_turn: float = 0.0


class Hosts:
    """Gives threads their turns. Each holds a place at one host at a time, so redirects cannot deadlock."""

    def __init__(self, places: int, gap: float) -> None:
        self._places = places
        self._gap = gap
        self._hosts: defaultdict[str, _Host] = defaultdict(_Host)
        self._held: dict[int, _Host] = {}
        self._changed = threading.Condition()
        self._stopped = threading.Event()

    def wait_turn(self, name: str) -> None:
        with self._changed:
            self.leave()
            while True:
                self.check_running()
                host = self._hosts[name]
                seconds_to_wait = host.next_turn - time.monotonic()
                if seconds_to_wait <= 0 and len(host.threads) < self._places:
                    break
                self._changed.wait(seconds_to_wait if seconds_to_wait > 0 else None)
            host.threads.add(threading.get_ident())
            host.next_turn = time.monotonic() + self._gap
            self._held[threading.get_ident()] = host

    def leave(self) -> None:
        with self._changed:
            host = self._held.pop(threading.get_ident(), None)
            if host is not None:
                host.threads.remove(threading.get_ident())
                self._changed.notify_all()
            if len(self._hosts) > _MAX_REMEMBERED_HOSTS:
                self._forget_idle_hosts()

    def _forget_idle_hosts(self) -> None:
        now = time.monotonic()
        idle = [name for name, host in self._hosts.items() if not host.threads and host.next_turn < now]
        for name in idle:
            del self._hosts[name]

    def pause(self, name: str, seconds: float) -> None:
        with self._changed:
            host = self._hosts[name]
            host.next_turn = max(host.next_turn, time.monotonic() + seconds)

    def sleep(self, seconds: float) -> None:
        self._stopped.wait(seconds)

    def stop(self) -> None:
        """Ends every wait and transfer."""
        with self._changed:
            self._stopped.set()
            self._changed.notify_all()

    def check_running(self) -> None:
        if self._stopped.is_set():
            raise FailedForNow("stopped: the run was ended")
