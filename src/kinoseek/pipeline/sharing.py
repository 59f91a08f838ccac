"""Share one long video among workers.

Its hash must take the bytes in order. So this process reads the file from start to end, which also suits a hard disk,
and sends each worker the bytes of its section.
"""

import contextlib
import dataclasses
import itertools
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, wait
from typing import TYPE_CHECKING

from kinoseek.core.patience import POLL_SECONDS, Check, in_background, watched
from kinoseek.media.blocks import BlockFile
from kinoseek.media.identity import Identity
from kinoseek.pipeline.orders import Answer, Division, Order, PartResult, joined
from kinoseek.pipeline.stage import Report, Result, Stage

if TYPE_CHECKING:
    from kinoseek.media.seams import Section

Perform = Callable[[Order, Report, Callable[[], None]], Answer]  # it calls the last when a worker has the order


class SharedVideo:
    """One video on its way through several workers."""

    def __init__(self, stage: Stage, order: Order, division: Division, perform: Perform, report: Report) -> None:
        self._stage = stage
        self._order = order
        self._division = division
        self._perform = perform
        self._report = report
        self._answers: list[Future[Answer]] = []
        self._shares = [0.0] * len(division.sections)
        self._is_abandoned = False

    def finish(self, turn: threading.Semaphore) -> Result:
        """`turn` is held while sections are handed out, which bounds the memory that waits for workers."""
        try:
            while not turn.acquire(timeout=POLL_SECONDS):
                self._check()
            try:
                identity = watched(self._hand_out, self._check)
            finally:
                turn.release()
            while wait(self._answers, POLL_SECONDS, FIRST_EXCEPTION).not_done:
                self._check()
            done = [answer.result() for answer in self._answers]
        finally:
            self._is_abandoned = True
        result = joined(self._stage, [answer for answer in done if isinstance(answer, PartResult)])
        return dataclasses.replace(result, identity=identity)

    def _check(self) -> None:
        """Report progress, and raise the error of a section that has failed."""
        self._report(sum(self._shares) / len(self._shares))
        for answer in self._answers.copy():
            if answer.done():
                answer.result()

    def _hand_out(self, progressed: Check) -> Identity | None:
        clip = self._order.clip
        sections = self._division.sections
        taken = threading.Event()  # the last section, by a worker; one is read ahead, and no more
        taken.set()
        with contextlib.ExitStack() as opened:
            file = None
            if self._order.hashes:  # else each worker reads its own section
                file = opened.enter_context(BlockFile(clip.path, self._division.blocks, hashes=True))
                file.capacity = max(one.blocks.stop - two.blocks.start for one, two in itertools.pairwise(sections))
            for number, section in enumerate(sections):
                while not taken.wait(POLL_SECONDS):
                    progressed()
                taken = threading.Event()
                blocks = self._blocks_of(file, section, progressed) if file and not clip.proxy else {}
                self._start(number, Order(clip, section=section, blocks=blocks), taken.set)
            return file.identity(progressed) if file else None

    def _blocks_of(self, file: BlockFile, section: "Section", progressed: Check) -> dict[int, bytes]:
        blocks = dict(self._division.blocks)
        for number in section.blocks:
            blocks[number] = file.block(number)
            progressed()
        return blocks

    def _start(self, number: int, order: Order, on_taken: Callable[[], None]) -> None:
        def report(share: float) -> None:
            if self._is_abandoned:
                raise CancelledError
            self._shares[number] = min(max(share, 0.0), 1.0)

        self._answers.append(in_background(lambda: self._perform(order, report, on_taken)))
