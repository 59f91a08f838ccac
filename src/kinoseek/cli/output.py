"""Results go to standard output; progress and remarks to standard error."""

import contextlib
import dataclasses
import functools
import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinoseek.core.progress import OnProgress, Progress, no_progress

if TYPE_CHECKING:
    from rich.console import Console

# Control characters in a file name could drive the terminal; surrogates stand for bytes that are not text.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MAX_TABLE_ROWS = 500  # Rich takes a second for every 4,000


@functools.cache
def _console(stderr: bool) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 10_000  # a pipe gets whole lines
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def _printable(text: object) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", str(text))


def say(text: str, style: str | None = None) -> None:
    _console(True).print(_printable(text), style=style, soft_wrap=True)


def print_text(text: str) -> None:
    _console(False).print(_printable(text), soft_wrap=True)


class LogToTerminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else None)


def reserve_stdout(as_json: bool) -> bool:
    """Ray, for one, prints its warnings to standard output. With --json, all such go to standard error."""
    if as_json:
        sys.stdout = sys.stderr
    return as_json


def print_json(rows: Iterable[Any]) -> None:
    for row in rows:
        fields = row if isinstance(row, dict) else dataclasses.asdict(row)
        print(json.dumps(fields, default=os.fspath, allow_nan=False), file=sys.__stdout__)
    if sys.__stdout__:
        sys.__stdout__.flush()


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Columns whose name starts with `>` are set to the right."""
    cells = [["" if cell is None else _printable(cell) for cell in row] for row in rows]
    if title:
        _console(False).print(_printable(title), style="bold")
    if len(cells) > _MAX_TABLE_ROWS:
        _print_plain([[name.lstrip(">") for name in columns], *cells])
        return
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in columns:
        table.add_column(name.lstrip(">"), justify="right" if name.startswith(">") else "left", overflow="fold")
    for row in cells:
        table.add_row(*row)
    _console(False).print(table)


def _print_plain(cells: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print("\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"


def short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


@contextlib.contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """Drawn only on a terminal, and only once there is something to report."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def bar() -> Any:
            from rich import progress

            columns = ["{task.description}", progress.BarColumn(), "{task.fields[count]}"]
            shown = progress.Progress(
                *columns,  # type: ignore[arg-type]
                progress.TimeRemainingColumn(),
                "left",
                console=_console(True),
                transient=True,
                speed_estimate_period=300,
                refresh_per_second=4,
                redirect_stdout=False,
            )
            return stack.enter_context(shown)

        @functools.cache
        def task(name: str) -> Any:
            return bar().add_task(name, total=1.0, count="")

        def show(state: Progress) -> None:
            bar().update(task(state.task), completed=state.fraction, count=f"{state.done}/{state.total} {state.note}")

        try:
            yield show if sys.stderr.isatty() else no_progress
        except KeyboardInterrupt:
            say("Stopped. What was finished is kept; run the same command to go on.")
            raise
