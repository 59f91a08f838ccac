"""What the commands that change people's work share: hits in, and a line on the change out."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from typer import Exit, confirm

from kinoseek.cli.output import print_json, say
from kinoseek.core.errors import UsageError
from kinoseek.library.work.errors import WorkAtStakeError

if TYPE_CHECKING:
    from kinoseek.library.work.changes import Change

Done = TypeVar("Done")


def hits_from(paths: Sequence[Path] | None, command: str) -> Sequence[object]:
    """The paths, or else the hits on standard input."""
    hits = paths or piped_hits()
    if not hits:
        raise UsageError(f'Give paths, or pipe hits in: kinoseek search "a dog" --json | kinoseek {command}')
    return hits


def piped_hits() -> list[object]:
    """The hits on standard input. A terminal has none."""
    from kinoseek.exporting.hits import read_json_lines

    if sys.stdin is None or _has_terminal():
        return []
    return read_json_lines(sys.stdin.buffer.read(), "standard input")


def print_change(change: "Change", as_json: bool) -> None:
    if as_json:
        print_json([change])
    for problem in change.problems:
        say(problem, "yellow")
    say(f"{change.summary}.")


def once_confirmed(action: Callable[[bool], Done], yes: bool) -> Done:
    """`action` is given whether it may take out selects and notes. On a terminal, the user is asked."""
    try:
        return action(yes)
    except WorkAtStakeError as error:
        if not _has_terminal():
            raise
        say("This would take out:")
        for line in error.stakes:
            say(f"  {line}")
    if not confirm("Go on?", err=True):
        say("Nothing was done.")
        raise Exit(1)
    return action(True)


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
