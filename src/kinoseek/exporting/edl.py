"""A CMX 3600 edit decision list. It has one rate, to which clips of other rates are conformed."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

from kinoseek.exporting.job import ExportJob
from kinoseek.exporting.selects import PlacedSelect
from kinoseek.media.timecode import Timebase

_MAX_EVENTS = 999
_MAX_TITLE_CHARACTERS = 70
_MAX_REEL_CHARACTERS = 32
_MAX_CHANNELS = 4
_NO_REEL = "AX"  # a source that is a file, not a tape; the comment names it
# By the number of sound channels. The third and fourth go on a line of their own.
_TRACKS_WITH_PICTURE = ("V", "B", "AA/V")
_TRACKS_WITHOUT_PICTURE = ("NONE", "A", "AA")


def write_edl(job: ExportJob) -> list[Path]:
    """More events than an EDL can number go on in further files, whose record times follow on."""
    files: list[Path] = []
    position = job.sequence.start_frame
    for first in range(0, len(job.selects), _MAX_EVENTS):
        selects = job.selects[first : first + _MAX_EVENTS]
        files.append(job.draft_of_part(len(files) + 1))
        files[-1].write_text("\n".join(_lines(job, selects, position)) + "\n", "utf-8", newline="\r\n")
        position += sum(select.frames_at(job.sequence.rate) for select in selects)
    job.notes += _notes(job)
    return files


def _lines(job: ExportJob, selects: Sequence[PlacedSelect], position: int) -> Iterator[str]:
    record = job.sequence.timebase
    yield f"TITLE: {job.title[:_MAX_TITLE_CHARACTERS]}"
    yield _frame_count_mode(record)
    mode = record
    for number, select in enumerate(selects, 1):
        source = record if select.is_photo else select.facts.timebase.at_rate(record.rate)
        source_in = _source_in(select, source)
        length = select.frames_at(record.rate)
        yield ""
        if source != mode:
            yield _frame_count_mode(source)
        source_times = f"{source.label(source_in)} {source.label(source_in + length)}"
        record_times = f"{record.label(position)} {record.label(position + length)}"
        yield f"{number:03}  {_reel(select, job):8} {_tracks(select):5} C        {source_times} {record_times}"
        if select.facts.channels > 2:
            yield "AUD  3" if select.facts.channels == 3 else "AUD  3    4"
        yield from _comments(select, record, position, length)
        mode = source
        position += length


def _comments(select: PlacedSelect, record: Timebase, position: int, length: int) -> Iterator[str]:
    """A comment with the file's path would make Premiere name the clip UNKNOWN."""
    yield f"* FROM CLIP NAME: {select.name}"
    if _is_conformed(select, record.rate):
        yield f"* COMMENT: CONFORMED FROM {_spelled(select.rate)} TO {_spelled(record.rate)} FPS"
    for text in filter(None, [select.hit.query, select.hit.said]):
        yield f"* COMMENT: {text}"
    for marker in select.markers:
        offset = min(math.floor((marker.frame - select.first) * record.rate / select.rate), length - 1)
        yield f"* LOC: {record.label(position + offset)} RED     {marker.text}"


def _source_in(select: PlacedSelect, timebase: Timebase) -> int:
    """The In point at the list's rate: the same hours, minutes and seconds, and the frames in proportion."""
    if select.is_photo:
        return 0
    own = select.facts.timebase
    hours, minutes, seconds, frames = own.split(round(select.facts.first_frame) + select.first)
    return timebase.frame(hours, minutes, seconds, frames * timebase.labels_per_second // own.labels_per_second)


def _reel(select: PlacedSelect, job: ExportJob) -> str:
    """Avid relinks by this name alone, so there a file without a reel goes by its own."""
    name = select.facts.reel or (select.clip.path.stem if job.editor == "avid" else "")
    in_ascii = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w-]", "_", in_ascii)[:_MAX_REEL_CHARACTERS] or _NO_REEL


def _tracks(select: PlacedSelect) -> str:
    names = _TRACKS_WITH_PICTURE if select.has_picture else _TRACKS_WITHOUT_PICTURE
    return names[min(select.facts.channels, 2)]


def _notes(job: ExportJob) -> Iterator[str]:
    rate = job.sequence.rate
    yield f"An EDL does not state its rate. Import it at {_spelled(rate)} fps."
    conformed = [select for select in job.selects if _is_conformed(select, rate)]
    if conformed:
        rates = ", ".join(map(_spelled, sorted({select.rate for select in conformed})))
        yield f"An EDL has one rate. Clips conformed from {rates} to {_spelled(rate)} fps: {len(conformed)}."
    if any(select.facts.channels > _MAX_CHANNELS for select in job.selects):
        yield f"An EDL names only the first {_MAX_CHANNELS} sound channels of a clip."


def _is_conformed(select: PlacedSelect, rate: Fraction) -> bool:
    return select.timecodes is not None and select.rate != rate


def _frame_count_mode(timebase: Timebase) -> str:
    return "FCM: DROP FRAME" if timebase.drop else "FCM: NON-DROP FRAME"


def _spelled(rate: Fraction) -> str:
    return f"{float(rate):.5g}"
