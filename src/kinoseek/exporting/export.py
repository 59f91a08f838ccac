"""From hits to files that an editor can use."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kinoseek.core import atomic
from kinoseek.core.errors import KinoseekError, MediaError, UsageError
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.types import PathLike
from kinoseek.exporting.edl import write_edl
from kinoseek.exporting.fcpxml import write_fcpxml
from kinoseek.exporting.formats import SUFFIXES, USUAL_EDITOR, Editor, Format, choose_format
from kinoseek.exporting.hits import BadHitError, check_hit, path_of
from kinoseek.exporting.job import ExportJob, ExportProblem
from kinoseek.exporting.logged import selects_of, with_log
from kinoseek.exporting.movies import write_clips, write_reel
from kinoseek.exporting.otio import write_otio
from kinoseek.exporting.placing import place_hits
from kinoseek.exporting.publish import check_free, publish, publish_clips
from kinoseek.exporting.sheet import write_sheet
from kinoseek.exporting.stored import StoredFootage
from kinoseek.exporting.table import write_table
from kinoseek.exporting.xmeml import write_xmeml
from kinoseek.media.facts import STILLS_CODEC

if TYPE_CHECKING:
    from kinoseek.api.library import Library

__all__ = ["SUFFIXES", "Editor", "ExportProblem", "ExportReport", "Format", "export"]

_WRITERS: dict[Format, Callable[[ExportJob], list[Path]]] = {
    "clips": write_clips,
    "reel": write_reel,
    "sheet": write_sheet,
    "csv": write_table,
    "otio": write_otio,
    "fcpxml": write_fcpxml,
    "xmeml": write_xmeml,
    "edl": write_edl,
}
_MOVIE_FORMATS = ("clips", "reel")
_TIMELINE_FORMATS = ("otio", "fcpxml", "xmeml", "edl")
_MAX_CAUSES_SHOWN = 5
_MIN_SIZE = 16


@dataclass(frozen=True, slots=True)
class ExportReport:
    """The files that were written, the hits that had problems, and what the editor should know of the rest."""

    files: list[Path]
    problems: list[ExportProblem]
    notes: list[str]


def export(
    hits: Iterable[object] | None = None,
    out: PathLike | None = None,
    *,
    project: int | str | None = None,
    format: Format | None = None,
    editor: Editor | None = None,
    handles: float = 0.0,
    max_size: int | None = None,
    copy: bool = False,
    library: "Library | PathLike | None" = None,
    on_progress: OnProgress = no_progress,
) -> ExportReport:
    """Write hits, or the selects of a `project`, in their order, to `out`, which must not exist yet.

    A hit is an object or a mapping with `path`, `start` and `end`. `format` defaults to what `editor` reads, else to
    what the suffix of `out` says; none means a folder of clips. `handles` adds seconds on both sides. `max_size` limits
    the shorter side of a reel or a sequence. With `copy`, clips are not re-encoded. Footage that has moved or is
    offline is looked up in `library`, by default the one that the hits came from, else the user's. Its tags, notes
    and ratings become markers and columns.

    Hits that cannot be exported are listed in the report; if none can, that is an error. Raising from `on_progress`
    cancels the export, which then leaves nothing.
    """
    if out is None or (hits is None) == (project is None):
        raise UsageError("Give either hits or a project, and `out` to write them to.")
    format, out = choose_format(Path(out).expanduser().absolute(), format, editor)
    _check_options(format, handles, max_size, copy)
    library = library or getattr(hits, "library", None)
    hits = list((hits or ()) if project is None else selects_of(project, library))
    if not hits:
        raise UsageError("There are no hits to export.")
    check_free(out, as_folder=format == "clips")
    out.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        # On the drive of the result, so that finished files only have to be named.
        scratch = stack.enter_context(atomic.draft_in(out if out.is_dir() else out.parent))
        scratch.mkdir()
        job = ExportJob(
            draft=scratch / out.name,
            editor=editor or USUAL_EDITOR.get(format),
            handles=handles,
            max_size=max_size,
            copy=copy,
            stored=stack.enter_context(contextlib.closing(StoredFootage(library))),
            on_progress=on_progress,
        )
        drafts = _write_drafts(job, hits, format, library)
        files = publish_clips(drafts, out) if format == "clips" else publish(drafts, out.parent)
    return ExportReport(files, job.problems, job.notes)


def _check_options(format: Format, handles: float, max_size: int | None, copy: bool) -> None:
    if not 0 <= handles < math.inf:
        raise UsageError(f"Handles must be zero or more seconds, not {handles}.")
    if max_size is not None and not _MIN_SIZE <= max_size < math.inf:
        raise UsageError(f"The largest size is the shorter side in pixels, such as 1080, not {max_size}.")
    if max_size is not None and format not in ("reel", "fcpxml", "xmeml"):
        raise UsageError(f"Only a reel, FCPXML and Final Cut 7 XML have a size to limit, not the format {format}.")
    if copy and format != "clips":
        raise UsageError(f"Only clips can be cut without re-encoding, not the format {format}.")


def _write_drafts(
    job: ExportJob, hits: list[object], format: Format, library: "Library | PathLike | None"
) -> list[Path]:
    has_bad_hits = False
    for number, given in enumerate(hits, 1):
        job.check()
        try:
            hit = check_hit(given, number)
        except BadHitError as error:
            job.problems.append(ExportProblem(number, path_of(given), str(error)))
            has_bad_hits = True
            continue
        with job.attempt(hit):
            if getattr(given, "state", None) == "changed":
                raise MediaError("its footage is not in the library, and other footage has taken its name")
            job.hits.append(dataclasses.replace(hit, path=job.stored.present_path(hit)))
    job.hits[:] = with_log(job.hits, library)
    place_hits(job, needs_files=format in _MOVIE_FORMATS)
    has_rows = format == "csv" and bool(job.hits)
    drafts = _WRITERS[format](job) if job.selects or has_rows else []
    job.problems.sort(key=lambda problem: problem.hit)
    if not drafts:
        error_kind = UsageError if has_bad_hits else KinoseekError
        raise error_kind("\n".join(["No hit could be exported.", *map(str, job.problems[:_MAX_CAUSES_SHOWN])]))
    job.notes += _notes_on_sources(job, format)
    return drafts


def _notes_on_sources(job: ExportJob, format: Format) -> Iterator[str]:
    offline_files = {select.clip.path for select in job.selects if select.is_offline}
    if offline_files:
        yield f"Offline files: {len(offline_files)}. They are exported as the library last saw them."
    if format in _TIMELINE_FORMATS and job.editor != "resolve":
        for name in sorted({select.name for select in job.selects if select.facts.codec == STILLS_CODEC}):
            yield f"{name} is a run of stills, named as Resolve names one. In another editor, relink it by hand."
