"""A contact sheet: each hit's best frame, with its name, time, query and notes."""

import contextlib
import functools
import importlib.resources
import io
import itertools
import math
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

from kinoseek.core.errors import MediaError
from kinoseek.exporting.job import ExportJob
from kinoseek.exporting.selects import PlacedSelect
from kinoseek.media.cancelling import open_checked_media
from kinoseek.media.facts import EXPORT_MARK

_COLUMNS = 5
_HITS_PER_PAGE = 60
_STILL_WIDTH = 384  # this and the following are in pixels
_STILL_HEIGHT = 216
_LINE_HEIGHT = 20
_FONT_SIZE = 14
_GAP = 14
_TEXT_TOP = _STILL_HEIGHT + 4
_MAX_LABEL_CHARACTERS = 120  # more than fit
_PAPER = "#ffffff"
_NAME_INK = "#111111"
_DETAIL_INK = "#555555"
_EAST_ASIAN_FONTS = ("NotoSansCJK-Regular.ttc", "Hiragino Sans GB.ttc", "msyh.ttc", "wqy-zenhei.ttc")


def write_sheet(job: ExportJob) -> list[Path]:
    line_count = max(len(_labels(select)) for select in job.selects)
    cells = _cells(job, line_count)
    files: list[Path] = []
    while True:
        page = list(itertools.islice(cells, _HITS_PER_PAGE))
        if not page:
            return files
        files.append(job.draft_of_part(len(files) + 1))
        _save(_arranged(page), files[-1])


def _arranged(cells: Sequence[Image.Image]) -> Image.Image:
    across = cells[0].width + _GAP
    down = cells[0].height + _GAP
    columns = min(len(cells), _COLUMNS)
    rows = math.ceil(len(cells) / _COLUMNS)
    sheet = Image.new("RGB", (_GAP + across * columns, _GAP + down * rows), _PAPER)
    for number, cell in enumerate(cells):
        row, column = divmod(number, _COLUMNS)
        sheet.paste(cell, (_GAP + across * column, _GAP + down * row))
    return sheet


def _save(sheet: Image.Image, path: Path) -> None:
    if path.suffix.lower() == ".png":
        chunks = PngImagePlugin.PngInfo()
        chunks.add_text("Comment", EXPORT_MARK)
        sheet.save(path, "PNG", pnginfo=chunks)
    else:
        sheet.save(path, "JPEG", quality=90, comment=EXPORT_MARK)


def _cells(job: ExportJob, line_count: int) -> Iterator[Image.Image]:
    for select in job.each(job.selects, "Drawing"):
        with job.attempt(select.hit):
            cell = Image.new("RGB", (_STILL_WIDTH, _TEXT_TOP + line_count * _LINE_HEIGHT), _PAPER)
            cell.paste(_framed(_still(job, select)))
            for row, label in enumerate(_labels(select)):
                _draw_label(cell, row, label)
            yield cell


def _still(job: ExportJob, select: PlacedSelect) -> Image.Image:
    """The hit's best frame, else the library's thumbnail."""
    if not select.has_picture:
        return _placeholder("\N{BEAMED EIGHTH NOTES} sound only")
    if select.is_offline:
        thumbnail = job.stored.thumbnail(select.hit)
        return Image.open(io.BytesIO(thumbnail)).convert("RGB") if thumbnail else _placeholder("offline")
    try:
        with open_checked_media(select.clip.path, job.check) as media:
            return Image.fromarray(next(media.at([select.hit.time])).rgb(_STILL_WIDTH))
    except MediaError:
        thumbnail = job.stored.thumbnail(select.hit)
        if thumbnail is None:
            raise
        return Image.open(io.BytesIO(thumbnail)).convert("RGB")


def _placeholder(text: str) -> Image.Image:
    still = Image.new("RGB", (_STILL_WIDTH, _STILL_HEIGHT), _DETAIL_INK)
    ImageDraw.Draw(still).text((_STILL_WIDTH / 2, _STILL_HEIGHT / 2), text, _PAPER, _font(False), anchor="mm")
    return still


def _framed(still: Image.Image) -> Image.Image:
    still.thumbnail((_STILL_WIDTH, _STILL_HEIGHT))
    if min(still.size) <= 1:  # Pillow cannot pad a strip so thin
        return still
    return ImageOps.pad(still, (_STILL_WIDTH, _STILL_HEIGHT), color="black")


def _labels(select: PlacedSelect) -> list[str]:
    hit = select.hit
    if select.timecodes:
        when = " to ".join(select.timecodes)
    else:
        when = "photo" if select.is_photo else f"{select.clip.start:.1f} to {select.clip.end:.1f} s"
    details = [when, select.facts.reel, "offline" if select.is_offline else None]
    evidence = [str(evidence) for evidence in hit.evidence if evidence.text and evidence.text != hit.said]
    logged = [hit.logged, *(marker.text for marker in hit.markers)]
    labels = [
        f"{hit.number}. {select.name}",
        ", ".join(filter(None, details)),
        f"“{hit.said}”" if hit.said else hit.query,
        "; ".join(evidence),
        "; ".join(filter(None, logged)),
    ]
    return [label for label in labels if label]


def _draw_label(cell: Image.Image, row: int, label: str) -> None:
    shown = label[:_MAX_LABEL_CHARACTERS]
    font = _font(any(unicodedata.east_asian_width(character) == "W" for character in shown))
    ink = _DETAIL_INK if row else _NAME_INK
    ImageDraw.Draw(cell).text((0, _TEXT_TOP + row * _LINE_HEIGHT), _shortened(shown, font), ink, font)


def _shortened(text: str, font: ImageFont.FreeTypeFont) -> str:
    shown = text
    while text and font.getlength(shown) > _STILL_WIDTH:
        text = text[:-1]
        shown = text + "…"
    return shown


@functools.cache
def _font(east_asian: bool) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu has Latin, Greek, Cyrillic, Arabic and Hebrew. Other letters need a font of the system."""
    for name in _EAST_ASIAN_FONTS if east_asian else ():
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, _FONT_SIZE)
    dejavu = importlib.resources.files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(str(dejavu), _FONT_SIZE)
