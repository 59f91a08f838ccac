"""Clips, and the reel that joins them."""

import re
from fractions import Fraction
from pathlib import Path

from kinoseek.exporting.hits import plain
from kinoseek.exporting.job import Job
from kinoseek.exporting.selects import sequence_settings
from kinoseek.media.cut import cut
from kinoseek.media.encode import even_size, new_movie
from kinoseek.media.reel import Reel

_NOT_IN_NAMES = re.compile(r'[<>:"/\\|?*\ufffd]')  # on any system
_STEM_CHARACTERS = 50  # of up to four bytes each, in a name of at most 255
_REEL_RATES = Fraction(12), Fraction(60)


def write_clips(job: Job) -> list[Path]:
    files, digits = [], max(3, len(str(len(job.hits))))
    for select in job.each(job.selects, "Cutting"):
        stem = _NOT_IN_NAMES.sub("_", plain(select.source.path.stem))[:_STEM_CHARACTERS]
        with job.attempt(select.hit):
            files.append(
                cut(select.clip, job.draft.with_name(f"{select.hit.number:0{digits}} {stem}"), whole_frames=True)
            )
    return files


def write_reel(job: Job) -> list[Path]:
    size, counting = sequence_settings(job.selects)
    size, rate = even_size(*size), min(max(counting.rate, _REEL_RATES[0]), _REEL_RATES[1])
    with new_movie(job.draft, size, rate, any(select.source.channels for select in job.selects)) as movie:
        reel = Reel(movie, size, rate)
        for select in job.each(job.selects, "Joining"):
            if fault := reel.append(select.clip, bool(select.source.channels)):
                job.report(select.hit, fault)
    return [job.draft] if reel.frames else []
