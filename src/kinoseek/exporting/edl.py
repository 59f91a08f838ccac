"""A CMX 3600 edit decision list."""

from collections.abc import Sequence
from pathlib import Path

from kinoseek.core.errors import KinoseekError
from kinoseek.exporting.job import Job
from kinoseek.exporting.selects import Select, sequence_settings
from kinoseek.exporting.timecode import Counting

_MOST_EVENTS, _HIGHEST_RATE, _TITLE_CHARACTERS = 999, 60, 70
_REEL = "AX"  # a source that is a file, not a tape; the comments name it
_TRACKS = ("V", "B", "AA/V")  # by the number of sound channels


def write_edl(job: Job) -> list[Path]:
    _check_fits(job.selects)
    _, record = sequence_settings(job.selects)
    lines, mode, at = [f"TITLE: {job.title[:_TITLE_CHARACTERS]}", _mode(record)], record, record.frame(1)
    for number, select in enumerate(job.selects, 1):
        counting, length = record if select.is_photo else select.counting, select.frames_at(record.rate)
        lines += ["", _mode(counting)] if counting != mode else [""]
        times = [counting.label(select.source_in), counting.label(select.source_in + length)]
        times += [record.label(at), record.label(at + length)]
        lines += [
            f"{number:03}  {_REEL:8} {_TRACKS[min(select.source.channels, 2)]:5} C        {' '.join(times)}",
            f"* FROM CLIP NAME: {select.name}",
            f"* FROM FILE: {select.source.path.as_uri()}",
        ]
        lines += [f"* COMMENT: {text}" for text in (select.hit.query, select.hit.said) if text]
        mode, at = counting, at + length
    job.draft.write_text("\n".join(lines) + "\n", "utf-8", newline="\r\n")
    return [job.draft]


def _mode(counting: Counting) -> str:
    return "FCM: DROP FRAME" if counting.drop else "FCM: NON-DROP FRAME"


def _check_fits(selects: Sequence[Select]) -> None:
    names = {select.source.rate: select.name for select in selects if select.source.rate}
    rates = ", ".join(f"{float(rate):.5g} ({name})" for rate, name in names.items())
    if len(selects) > _MOST_EVENTS:
        cause = f"holds at most {_MOST_EVENTS} events, and there are {len(selects)} hits"
    elif len(names) > 1:
        cause = f"has one frame rate, and these sources have several: {rates}"
    elif any(rate > _HIGHEST_RATE for rate in names):
        cause = f"counts at most {_HIGHEST_RATE} frames a second, not {rates}"
    else:
        return
    raise KinoseekError(f"An EDL {cause}. Export FCPXML or OpenTimelineIO instead.")
