"""Turn an export's hits into selects, from their files or else from the library."""

import bisect
import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from kinoseek.core.errors import MediaError
from kinoseek.exporting.hits import CheckedHit
from kinoseek.exporting.job import ExportJob
from kinoseek.exporting.selects import FrameTimes, PlacedSelect, place
from kinoseek.exporting.stored import is_present
from kinoseek.media.cancelling import open_checked_media
from kinoseek.media.clock import is_steady
from kinoseek.media.facts import ROUNDING, Facts
from kinoseek.media.source import read_whole_facts
from kinoseek.media.video import Video


def place_hits(job: ExportJob, *, needs_files: bool) -> None:
    """Fill `job.selects`. Each file is opened once. Unless the export `needs_files`, offline ones will do."""
    hits_of_file: defaultdict[Path, list[CheckedHit]] = defaultdict(list)
    for hit in job.hits:
        hits_of_file[hit.path].append(hit)
    for path, hits in job.each(list(hits_of_file.items()), "Reading"):
        try:
            job.selects += _from_file(job, path, hits)
        except (MediaError, OSError) as fault:
            for hit in hits:
                _from_library(job, hit, fault, needs_files)
    job.selects.sort(key=lambda select: select.hit.number)


def _from_file(job: ExportJob, path: Path, hits: Sequence[CheckedHit]) -> list[PlacedSelect]:
    is_present(path)  # raises for a hung share, where opening would wait for ever
    selects = []
    with open_checked_media(path, job.check) as media:
        facts = _as_the_editor_sees(read_whole_facts(media), job)
        frame_times = _frame_times(media) if isinstance(media, Video) else None
        for hit in hits:
            job.check()
            with job.attempt(hit):
                selects.append(place(hit, facts, job.handles, frame_times))
                if facts.damage and hit.end > facts.end + ROUNDING:
                    job.report(hit, MediaError(f"exported only in part ({facts.damage})"))
    return selects


def _from_library(job: ExportJob, hit: CheckedHit, fault: Exception, needs_files: bool) -> None:
    """A file that is away, or that only the editor can decode, goes by what the library stored."""
    facts = None if needs_files else job.stored.facts(hit)
    if facts is None:
        job.report(hit, fault)
        return
    with job.attempt(hit):
        select = place(hit, _as_the_editor_sees(facts, job), job.handles)
        job.selects.append(dataclasses.replace(select, is_offline=isinstance(fault, OSError)))
        if facts.kind == "video" and facts.rate is None:
            cause = "exported without its rate, timecode and sound, which the library learns when it next sees the file"
            job.report(hit, MediaError(cause))


def _as_the_editor_sees(facts: Facts, job: ExportJob) -> Facts:
    """Final Cut does not read the timecode in Sony's `rtmd` track, and refuses a timeline that counts from it."""
    if job.editor == "final-cut" and facts.timecode is not None and facts.timecode.track == "rtmd":
        return dataclasses.replace(facts, timecode=None)
    return facts


def _frame_times(video: Video) -> FrameTimes:
    """A video in which one cannot seek is read once, not once for each hit."""
    if is_steady(video.container):
        return video.frame_times
    times = video.frame_times()

    def within(start: float, end: float) -> list[float]:
        first = max(0, bisect.bisect_right(times, start) - 1)
        return times[first : bisect.bisect_left(times, end)]

    return within
