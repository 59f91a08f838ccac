"""Read text files as people save them, and write tables that are safe to open."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from kinoseek.core.errors import KinoseekError
from kinoseek.core.types import as_text

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes(), str(path))


def decode_text(data: bytes, name: str) -> str:
    """Text in whatever encoding it shows. `name` is for the error."""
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
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    if not lines:
        raise KinoseekError(f"{path} has no lines of text.")
    return lines


def write_csv(path: Path, rows: Iterable[Sequence[object]], encoding: str = "utf-8") -> None:
    """Write a table in which no cell can run as a spreadsheet's formula."""
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows([_inert(cell) for cell in row] for row in rows)


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = as_text(cell)
    return f" {text}" if text.startswith(_FORMULA_STARTS) else text  # our readers strip the space
