"""Read text files as people save them, and write tables that are safe to open."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from kinoseek.core.errors import KinoseekError
from kinoseek.core.types import as_text

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes(), str(path))


def decode_text(data: bytes, name: str) -> str:
    import chardet

    found = chardet.detect(
        data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1, prefer_superset=True
    )
    try:
        return data.decode(found["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        raise KinoseekError(f"{name} is not text in a known encoding. Save it as UTF-8.") from error


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, without the space around them."""
    if not (lines := [line.strip() for line in read_text(path).splitlines() if line.strip()]):
        raise KinoseekError(f"{path} has no lines of text.")
    return lines


def write_csv(path: Path, rows: Iterable[Sequence[Any]], encoding: str = "utf-8") -> None:
    """A leading space keeps a spreadsheet from running a cell as a formula, and our readers strip it."""
    with open(path, "w", newline="", encoding=encoding) as file:
        cells = (
            [" " * cell.startswith(_FORMULA_STARTS) + as_text(cell) if isinstance(cell, str) else cell for cell in row]
            for row in rows
        )
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(cells)
