"""Clips, and the reel that joins them."""

import re
from pathlib import Path

from kinoseek.exporting.hits import plain
from kinoseek.exporting.job import ExportJob
from kinoseek.exporting.selects import PlacedSelect
from kinoseek.media.cut import cut
from kinoseek.media.encode import new_movie
from kinoseek.media.reel import Reel
from kinoseek.media.remux import NotCopyableError, copy_clip

_NOT_IN_NAMES = re.compile(r'[<>:"/\\|?*\ufffd]')  # on any system
_MAX_STEM_CHARACTERS = 50  # of up to four bytes each, in a name of at most 255


def write_clips(job: ExportJob) -> list[Path]:
    digits = max(3, len(str(job.hits[-1].number)))
    files = []
    for select in job.each(job.selects, "Cutting"):
        name = _NOT_IN_NAMES.sub("_", plain(select.clip.path.stem))[:_MAX_STEM_CHARACTERS]
        with job.attempt(select.hit):
            files.append(_write_clip(job, select, job.draft.with_name(f"{select.hit.number:0{digits}} {name}")))
    return files


def _write_clip(job: ExportJob, select: PlacedSelect, stem: Path) -> Path:
    """Photos and sound lose nothing in `cut` either."""
    if job.copy and select.facts.kind == "video":
        try:
            return copy_clip(select.clip, select.facts, stem, job.check)
        except NotCopyableError as error:
            job.notes.append(f"Hit {select.hit.number}, {select.name}, was re-encoded: {error}.")
    return cut(select.clip, stem, job.check)


def write_reel(job: ExportJob) -> list[Path]:
    size = (job.sequence.width, job.sequence.height)
    track_count = 1 if any(select.facts.sound_tracks for select in job.selects) else 0
    with new_movie(job.draft, size, job.sequence.rate, track_count) as movie:
        reel = Reel(movie, size, job.sequence.rate, job.check)
        for select in job.each(job.selects, "Joining"):
            fault = reel.append(select.clip, with_sound=bool(select.facts.sound_tracks))
            if fault is not None:
                job.report(select.hit, fault)
    return [job.draft] if reel.frame_count else []
