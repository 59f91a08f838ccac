"""The lines and cells of a text file, which is streamed if it is large."""

import codecs
import collections
import csv
import io
import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from kinoseek.core.textfile import read_text

_MAX_HELD_BYTES = 16_000_000
_HEAD_CHARACTERS = 100_000
_BLOCK_LINES = 10_000
_MAX_CELL_LINES = 10_000


class TextFile:
    """A file that is held in memory, in any encoding; or, if it is large and in UTF-8, read anew for each pass."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def open(self) -> io.TextIOBase:
        """The text, with every kind of line ending as `\\n`."""
        if self._held is None:
            return io.TextIOWrapper(self._path.open("rb"), "utf-8-sig")
        return io.StringIO(self._held, newline=None)

    @cached_property
    def head(self) -> str:
        with self.open() as text:
            return text.read(_HEAD_CHARACTERS)

    @cached_property
    def _held(self) -> str | None:
        is_streamed = self._path.stat().st_size > _MAX_HELD_BYTES and _is_utf8(self._path)
        return None if is_streamed else read_text(self._path)

    def rows(self, delimiter: str, skipped: int) -> Iterator[tuple[int, list[str] | csv.Error]]:
        """The cells of each row after so many lines, or its fault, with the number of its first line."""
        quoted_cell = re.compile(rf'(?<![^{delimiter}\n]) *("(?:[^"]|"")*+") *(?![^{delimiter}\n])')
        # In most TSV files a quote is just a character; a spreadsheet quotes whole cells only.
        quoted_blocks = (block for block in self._blocks(skipped) if '"' in block)
        loose = delimiter == "\t" and any('"' in quoted_cell.sub("", block) for block in quoted_blocks)
        # Space after a closing quote is harmless, but the strict reader would stop at it.
        blocks = (quoted_cell.sub(r"\1", b) if '" ' in b and not loose else b for b in self._blocks(skipped))
        lines = _Lines(itertools.chain.from_iterable(map(io.StringIO, blocks)))
        quoting: Any = csv.QUOTE_NONE if loose else csv.QUOTE_MINIMAL
        reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
        number = skipped + 1
        while True:
            try:
                cells = next(reader, None)
            except csv.Error as error:
                yield number, error
                lines.give_back_all_but_first()  # the open quote swallowed the rows after it
            else:
                if cells is None:
                    return
                yield number, [cell.strip() for cell in cells]
            number += len(lines.taken)
            lines.taken.clear()

    def _blocks(self, skipped: int) -> Iterator[str]:
        """Runs of whole lines that do not end inside a quoted cell."""
        with self.open() as text:
            lines = itertools.islice(text, skipped, None)
            while block := list(itertools.islice(lines, _BLOCK_LINES)):
                quotes = sum(line.count('"') for line in block)
                for line in itertools.islice(lines, _MAX_CELL_LINES if quotes % 2 else 0):
                    block.append(line)
                    quotes += line.count('"')
                    if quotes % 2 == 0:
                        break
                yield "".join(block)


class _Lines(Iterator[str]):
    """Lines for a CSV reader, of which those of the current row can be read again."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._given_back: collections.deque[str] = collections.deque()
        self.taken: list[str] = []

    def __next__(self) -> str:
        line = self._given_back.popleft() if self._given_back else next(self._lines)
        self.taken.append(line)
        return line

    def give_back_all_but_first(self) -> None:
        self._given_back.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def _is_utf8(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            texts = codecs.iterdecode(iter(lambda: file.read(1 << 20), b""), "utf-8")
            return all("\0" not in text for text in texts)  # UTF-16 without its mark can be valid UTF-8
        except UnicodeDecodeError:
            return False
