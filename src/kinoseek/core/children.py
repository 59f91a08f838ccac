"""Run a module of ours in a new interpreter. `multiprocessing` would fork, or run the user's script a second time."""

import os
import subprocess
import sys
from collections.abc import Mapping
from typing import BinaryIO

_WRITE_BUFFER_BYTES = 1 << 20  # the parent wakes once for all that is written at once


def command_for(module: str, *arguments: object) -> list[str]:
    # -P: a `numpy.py` in the user's working folder must not be imported.
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def import_path() -> list[str]:
    """Where this process finds its modules, without the entry that follows the working folder."""
    return [entry for entry in sys.path if isinstance(entry, str) and entry]


def start_child(
    module: str,
    *arguments: object,
    environment: Mapping[str, str] | None = None,
    stderr: int | None = None,
) -> "subprocess.Popen[bytes]":
    """A child that takes messages on its standard input, and answers on its standard output."""
    return subprocess.Popen(
        command_for(module, *arguments),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env={**os.environ, **(environment or {}), "PYTHONPATH": os.pathsep.join(import_path())},
        # Out of reach of the terminal's Ctrl-C. A session would not do, as Linux gives each an equal share of time.
        process_group=None if sys.platform == "win32" else 0,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """In the child: its standard input and output, moved to where no library can read or print."""
    incoming = os.fdopen(os.dup(0), "rb")
    outgoing = os.fdopen(os.dup(1), "wb", _WRITE_BUFFER_BYTES)
    with open(os.devnull, "r+b") as nowhere:
        os.dup2(nowhere.fileno(), 0)
        os.dup2(nowhere.fileno(), 1)
    return incoming, outgoing
