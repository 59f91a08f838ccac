"""Give up on a call that may never return, such as a `stat` on a hung network share.

A blocked read cannot be interrupted, so each call gets a thread of its own, which is left behind if need be.
"""

import errno
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from typing import Any, TypeVar

Answer = TypeVar("Answer")
Check = Callable[[], None]  # called often during long work, which it cancels by raising

STALL_SECONDS = 45.0  # longer than a sleeping disk array takes to wake
POLL_SECONDS = 0.1

_unanswered: dict[object, Future[Any]] = {}


def no_answer() -> TimeoutError:
    """The error for a call that was given up. It is an `OSError`, like any other fault of a drive."""
    return TimeoutError(errno.ETIMEDOUT, "its drive does not answer")


def within(seconds: float, subject: object, call: Callable[[], Answer]) -> Answer:
    """The call's answer, or `TimeoutError`.

    Until a call that was given up ends, further calls about the same `subject` fail at once, so threads do not pile up.
    """
    earlier = _unanswered.get(subject)
    if earlier is not None and not earlier.done():
        raise no_answer()
    _unanswered.pop(subject, None)
    answer = in_background(call)
    if not wait([answer], seconds).done:
        _unanswered[subject] = answer
        raise no_answer()
    return answer.result()


def watched(call: Callable[[Check], Answer], check: Check, seconds: float | None = None) -> Answer:
    """The answer of a call that may take long, or `TimeoutError` once it has made no progress for `seconds`.

    The call shows progress by calling its argument, which raises when nobody waits for it any more. `check` is called
    all the while, so that waiting can be cut short.
    """
    limit = STALL_SECONDS if seconds is None else seconds
    silence = 0.0
    abandoned = False

    def progressed() -> None:
        nonlocal silence
        if abandoned:
            raise CancelledError
        silence = 0.0

    answer = in_background(lambda: call(progressed))
    try:
        while not wait([answer], POLL_SECONDS).done:
            check()
            silence += POLL_SECONDS  # not by the clock, which runs on while the process is suspended
            if silence > limit:
                raise no_answer()
    finally:
        abandoned = True
    return answer.result()


def in_background(call: Callable[[], Answer]) -> Future[Answer]:
    """Start the call on a thread that does not keep the process from ending."""
    answer: Future[Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return answer
