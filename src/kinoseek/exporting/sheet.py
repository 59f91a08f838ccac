"""A contact sheet: each hit's best frame, with its name, time and query."""

import contextlib
import functools
import importlib.resources
import itertools
import math
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from kinoseek.exporting.job import Job
from kinoseek.exporting.selects import Select
from kinoseek.media.opening import open_media

_COLUMNS, _PAGE = 5, 60  # hits
_WIDTH, _HEIGHT, _LINE, _GAP, _FONT_SIZE = 384, 216, 20, 14, 14  # pixels
_LINES = 3
_LONGEST_LABEL = 120  # more characters than fit
_PAPER, _INKS = "#ffffff", ("#111111", "#555555", "#555555")
_EAST_ASIAN_FONTS = ("NotoSansCJK-Regular.ttc", "Hiragino Sans GB.ttc", "msyh.ttc", "wqy-zenhei.ttc")


def write_sheet(job: Job) -> list[Path]:
    """Further pages are numbered: sheet.jpg, sheet-2.jpg."""
    cells, files = _cells(job), list[Path]()
    while page := list(itertools.islice(cells, _PAGE)):
        across, down = (side + _GAP for side in page[0].size)
        size = _GAP + across * min(len(page), _COLUMNS), _GAP + down * math.ceil(len(page) / _COLUMNS)
        sheet = Image.new("RGB", size, _PAPER)
        for number, cell in enumerate(page):
            sheet.paste(cell, (_GAP + across * (number % _COLUMNS), _GAP + down * (number // _COLUMNS)))
        files.append(job.draft.with_stem(f"{job.draft.stem}-{len(files) + 1}") if files else job.draft)
        sheet.save(files[-1], "PNG" if job.draft.suffix.lower() == ".png" else "JPEG", quality=90)
    return files


def _cells(job: Job) -> Iterator[Image.Image]:
    for select in job.each(job.selects, "Drawing"):
        with job.attempt(select.hit):
            yield _cell(select)


def _cell(select: Select) -> Image.Image:
    hit = select.hit
    with open_media(hit.path) as media:
        still = Image.fromarray(next(media.at([hit.time])).rgb(_WIDTH))
    still.thumbnail((_WIDTH, _HEIGHT))
    cell = Image.new("RGB", (_WIDTH, _HEIGHT + _LINES * _LINE + 4), _PAPER)
    cell.paste(ImageOps.pad(still, (_WIDTH, _HEIGHT), color="black") if min(still.size) > 1 else still)
    when = "photo" if select.is_photo else "{} to {}".format(*select.timecodes)
    lines = f"{hit.number}. {select.name}", when, f"“{hit.said}”" if hit.said else hit.query
    for row, (line, ink) in enumerate(zip(lines, _INKS, strict=True)):
        font = _font(any(unicodedata.east_asian_width(character) == "W" for character in line))
        ImageDraw.Draw(cell).text((0, _HEIGHT + 4 + row * _LINE), _shortened(line, font), ink, font)
    return cell


def _shortened(text: str, font: ImageFont.FreeTypeFont) -> str:
    shown, length = text[:_LONGEST_LABEL], min(len(text), _LONGEST_LABEL)
    while length and font.getlength(shown) > _WIDTH:
        shown = text[: (length := length - 1)] + "…"
    return shown


@functools.cache
def _font(east_asian: bool) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu has Latin, Greek, Cyrillic, Arabic and Hebrew. Other letters need a font of the system."""
    for name in _EAST_ASIAN_FONTS if east_asian else ():
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, _FONT_SIZE)
    return ImageFont.truetype(
        str(importlib.resources.files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"), _FONT_SIZE
    )
