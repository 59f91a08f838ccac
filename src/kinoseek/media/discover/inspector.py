"""Look into files from a process of its own, so that a decoder that crashes or hangs cannot stop a survey."""

import contextlib
import logging
import pickle
import subprocess
import sys
from typing import Literal, Self

from kinoseek.core.children import start_child
from kinoseek.core.errors import KinoseekError
from kinoseek.core.patience import within

log = logging.getLogger(__name__)

Question = Literal[
    "is_live_movie",
    "is_raw_twin",
    "is_cameras_proxy",
    "is_proxy",
    "may_be_render",
    "is_camera_photo",
    "continues",
    "moves_as_a_shot",
]

_PATIENCE_SECONDS = 120.0
_QUESTIONS_WORTH_A_MESSAGE = 200
_SERVER = "kinoseek.media.discover.likeness"


class Inspector:
    """Asks the functions of `likeness`. The process starts with the first question."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._asked = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()

    def ask(self, question: Question, *paths: str) -> bool:
        """The answer is no if a file cannot be read. It then stays footage of its own, and indexing says why."""
        self._asked += 1
        if self._asked == _QUESTIONS_WORTH_A_MESSAGE:
            log.info("Looking into files to tell footage from its proxies, twins and frames.")
        process = self._process or self._start()
        assert process.stdin is not None
        try:
            process.stdin.write(pickle.dumps((question, paths)))
            process.stdin.flush()
            answer = _receive(process)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._stop()
            return False
        if isinstance(answer, str):
            raise RuntimeError(f"Looking into {paths[0]} failed:\n{answer}")
        return answer

    def _start(self) -> "subprocess.Popen[bytes]":
        self._process = start_child(_SERVER, environment={"OPENBLAS_NUM_THREADS": "1"}, stderr=subprocess.DEVNULL)
        try:
            _receive(self._process)
        except (EOFError, OSError) as error:
            raise KinoseekError(f"The decoders do not load. To see why, run: {sys.executable} -m {_SERVER}") from error
        return self._process

    def _stop(self) -> None:
        process = self._process
        self._process = None
        if process is None:
            return
        process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired, OSError):  # a read from a hung share outlasts a kill
            process.wait(timeout=5)
            assert process.stdin is not None and process.stdout is not None
            process.stdout.close()
            process.stdin.close()


def _receive(process: "subprocess.Popen[bytes]") -> bool | str:
    """An answer, or the traceback of a bug."""
    answers = process.stdout
    assert answers is not None
    return within(_PATIENCE_SECONDS, process, lambda: pickle.load(answers))
