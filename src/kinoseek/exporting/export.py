"""From hits to files that an editor can use."""

import functools
import math
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from kinoseek.core.errors import KinoseekError, MediaError, UsageError
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.types import PathLike
from kinoseek.exporting.edl import write_edl
from kinoseek.exporting.fcpxml import write_fcpxml
from kinoseek.exporting.formats import SUFFIXES, Format, choose_format
from kinoseek.exporting.hits import read_hit
from kinoseek.exporting.job import Job, Problem
from kinoseek.exporting.movies import write_clips, write_reel
from kinoseek.exporting.otio import write_otio
from kinoseek.exporting.publish import check_free, publish
from kinoseek.exporting.selects import place
from kinoseek.exporting.sheet import write_sheet
from kinoseek.exporting.source import read_source
from kinoseek.exporting.table import write_table
from kinoseek.media.facts import ROUNDING

__all__ = ["SUFFIXES", "ExportReport", "Format", "Problem", "export"]

_WRITERS: dict[Format, Callable[[Job], list[Path]]] = {
    "clips": write_clips,
    "reel": write_reel,
    "sheet": write_sheet,
    "csv": write_table,
    "otio": write_otio,
    "fcpxml": write_fcpxml,
    "edl": write_edl,
}
_CAUSES_SHOWN = 5


@dataclass(frozen=True, slots=True)
class ExportReport:
    files: list[Path]
    problems: list[Problem]


def export(
    hits: Iterable[object],
    out: PathLike,
    *,
    format: Format | None = None,
    handles: float = 0.0,
    on_progress: OnProgress = no_progress,
) -> ExportReport:
    """Write hits, in their order, to `out`, which must not exist yet.

    A hit is an object or a mapping with `path`, `start` and `end`, and optionally `time`, `query`, `score`, `rank`
    and `said`. `format` defaults to what the suffix of `out` says; none means a folder of clips. `handles` adds
    seconds on both sides. Hits that cannot be exported are listed in the report; if none can, that is an error.
    """
    out = Path(out).expanduser().absolute()
    format = choose_format(out, format)
    if not 0 <= handles < math.inf:
        raise UsageError(f"Handles must be zero or more seconds, not {handles}.")
    if not (wanted := [read_hit(hit, number) for number, hit in enumerate(hits, 1)]):
        raise UsageError("There are no hits to export.")
    check_free(out, as_folder=format == "clips")
    out.parent.mkdir(parents=True, exist_ok=True)
    # On the drive of the result, so that finished files only have to be named.
    with tempfile.TemporaryDirectory(".partial", ".kinoseek-", out if out.is_dir() else out.parent) as scratch:
        job, source_of = Job(wanted, Path(scratch, out.name), on_progress), functools.cache(read_source)
        for hit in job.each(wanted, "Reading"):
            with job.attempt(hit):
                job.selects.append(place(hit, source := source_of(hit.path), handles))
                if source.damage and hit.end > source.end + ROUNDING:
                    job.report(hit, MediaError(f"exported only in part ({source.damage})"))
        drafts = _WRITERS[format](job) if job.selects or format == "csv" else []
        problems = sorted(job.problems, key=lambda problem: problem.hit)
        if not drafts:
            raise KinoseekError("\n".join(["No hit could be exported.", *map(str, problems[:_CAUSES_SHOWN])]))
        return ExportReport(publish(drafts, out if format == "clips" else out.parent), problems)
