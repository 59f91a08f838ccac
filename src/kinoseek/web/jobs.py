"""What the server asks of its workers. Each job imports what it needs, so that a worker starts quickly."""

import contextlib
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kinoseek.core.errors import LibraryBusyError, MediaError, UsageError
from kinoseek.core.types import Clip, Floats, as_text
from kinoseek.web.worker import Caller

if TYPE_CHECKING:
    from kinoseek.exporting.formats import Format
    from kinoseek.media.opening import Media
    from kinoseek.models.encoder import Encoder

_PICTURE_PIXELS = 1600


@dataclass(frozen=True, slots=True)
class IndexedFile:
    """Where a file of the library is, and how long indexing found it to be."""

    path: Path
    duration: float


def browser_type(caller: Caller, file: IndexedFile) -> str | None:
    """The MIME type, if browsers play the file as it is."""
    from kinoseek.media.browser import plays_in_browser

    return plays_in_browser(file.path)


def thumbnail(caller: Caller, file: IndexedFile, time: float) -> bytes:
    from kinoseek.signals.picture.thumbnails import Thumbnailer

    with _opened(file) as media:
        return Thumbnailer().of_picture(next(media.at([time])))


def picture(caller: Caller, file: IndexedFile, time: float) -> bytes:
    with _opened(file) as media:
        return next(media.at([time])).jpeg(_PICTURE_PIXELS, 85)


def preview(caller: Caller, file: IndexedFile, start: float, end: float, out: Path) -> None:
    from kinoseek.media.cut import write_preview

    with _opened(file):
        write_preview(Clip(file.path, start, end), out, check=caller.check)


def embed_upload(caller: Caller, path: Path, encoder: "Encoder") -> Floats:
    from kinoseek.signals.picture.queries import embed_example

    try:
        return embed_example(path, encoder).vector
    except MediaError as error:
        raise UsageError(f"That file cannot be used: {error.__cause__}.") from error


def export_selects(
    caller: Caller, hits: list[dict[str, object]], folder: Path, format: "Format", handles: float
) -> tuple[Path, list[str]]:
    """The one file to download, and what could not be exported."""
    from kinoseek.exporting.export import SUFFIXES, export

    out = folder / f"selects{SUFFIXES[format]}"
    report = export(hits, out, format=format, handles=handles, on_progress=caller.send)
    problems = [as_text(str(problem)) for problem in report.problems]
    if len(report.files) == 1:
        return report.files[0], problems
    with zipfile.ZipFile(folder / "selects.zip", "x") as archive:
        for file in report.files:
            caller.check()
            archive.write(file, as_text(file.name))
            file.unlink()
    return folder / "selects.zip", problems


def index_folder(caller: Caller, library: Path, model: str, path: Path, speech: bool, cpu: float | None) -> bool:
    """Whether there was anything to index. Waits for any other process that is indexing."""
    from kinoseek.api.library import Library

    with Library(library, model=model) as writer:
        while True:
            caller.check()
            try:
                report = writer.index(path, speech=speech, cpu=cpu, on_progress=lambda progress: caller.check())
            except LibraryBusyError:
                continue  # taking the lock has waited a second
            return bool(report.embedded or report.reused or report.unchanged or report.failed)


@contextlib.contextmanager
def _opened(file: IndexedFile) -> Iterator["Media"]:
    """The file, made quick to enter at any time by what indexing learnt of it."""
    from kinoseek.media.opening import open_media
    from kinoseek.media.video import Video

    with open_media(file.path) as media:
        if isinstance(media, Video):
            media.trust_length(file.duration)
        yield media
