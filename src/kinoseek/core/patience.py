"""Give up on a call that may never return, such as a `stat` on a hung network share."""

import errno
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

Answer = TypeVar("Answer")

_unanswered: dict[object, Future[object]] = {}


def within(seconds: float, subject: object, call: Callable[[], Answer]) -> Answer:
    """The call's answer, or `TimeoutError`, which is an `OSError` like any other fault of a drive.

    A blocked read cannot be interrupted, so its thread is left behind. Until that ends, further calls about the same
    `subject` fail at once, so threads do not pile up.
    """
    earlier = _unanswered.get(subject)
    if earlier is None or earlier.done():
        _unanswered.pop(subject, None)
        answer: Future[Answer] = Future()
        threading.Thread(target=_answer, args=(call, answer), daemon=True).start()
        if wait([answer], seconds).done:
            return answer.result()
        _unanswered[subject] = answer  # type: ignore[assignment]
    raise TimeoutError(errno.ETIMEDOUT, "its drive does not answer")


def _answer(call: Callable[[], Answer], answer: Future[Answer]) -> None:
    try:
        answer.set_result(call())
    except BaseException as error:
        answer.set_exception(error)
