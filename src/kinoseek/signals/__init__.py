"""The ways in which footage can be found. Each is a folder here, whose `signal.py` holds a `SIGNAL`."""

import functools
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kinoseek.signals.base import Signal

FOLDERS = [
    "kinoseek.signals.picture",
    "kinoseek.signals.cuts",
    "kinoseek.signals.tone",
    "kinoseek.signals.facts",
    "kinoseek.signals.names",
    "kinoseek.signals.speech",
    "kinoseek.signals.text",
    "kinoseek.signals.notes",
]


def all_signals() -> "list[Signal]":
    return [_signal_in(folder) for folder in FOLDERS]


@functools.cache
def _signal_in(folder: str) -> "Signal":
    return importlib.import_module(f"{folder}.signal").SIGNAL
