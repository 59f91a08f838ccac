"""What the server asks of its workers. Each job imports what it needs, so that a worker starts quickly."""

import contextlib
import importlib
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinoseek.core.errors import LibraryBusyError, MediaError, UsageError
from kinoseek.core.remote import Remote
from kinoseek.core.types import Clip, Floats, as_text
from kinoseek.media.facts import Facts
from kinoseek.web.worker import Caller, Reply

if TYPE_CHECKING:
    from kinoseek.dialogue.answering import Briefing
    from kinoseek.dialogue.respondent import Respondent
    from kinoseek.indexing.report import IndexReport
    from kinoseek.media.frames import FrameEdges
    from kinoseek.media.opening import Media
    from kinoseek.models.encoder import Encoder

_PICTURE_PIXELS = 1600


@dataclass(frozen=True, slots=True)
class IndexedFile:
    """Where a file of the library is, and how long indexing found it to be."""

    path: Path
    source: Path  # what is opened: the file, or the pattern of a frame sequence
    proxy: Path | None
    duration: float
    is_present: bool


@dataclass(frozen=True, slots=True)
class FileInspection:
    """What a file says of itself now."""

    facts: Facts
    browser_type: str | None  # the MIME type, if browsers play the file as it is
    stream_type: str


@dataclass(frozen=True, slots=True)
class Download:
    """An export as one file, with what could not be exported, and what the editor should know."""

    file: Path
    problems: list[str]
    notes: list[str]


def warm_up(caller: Caller) -> None:
    """Load the decoder before the first click."""
    for name in ("browser", "frames", "opening", "source", "streaming"):
        importlib.import_module(f"kinoseek.media.{name}")


def inspect(caller: Caller, file: IndexedFile) -> FileInspection:
    from kinoseek.media.browser import plays_in_browser
    from kinoseek.media.source import read_facts
    from kinoseek.media.streaming import stream_type

    with _opened(file) as (media, _):
        facts = read_facts(media)
    browser_type = None if isinstance(file.source, Remote) else plays_in_browser(file.source)
    return FileInspection(facts, browser_type, stream_type(facts.kind == "video", bool(facts.channels)))


def frames(caller: Caller, file: IndexedFile, start: float, end: float) -> "FrameEdges":
    from kinoseek.media.frames import frame_edges
    from kinoseek.media.video import Video

    with _opened(file) as (media, _):
        if not isinstance(media, Video):
            raise MediaError("Only a video has frames.")
        return frame_edges(media.file, start, end, file.duration)


def stream(caller: Caller, file: IndexedFile, start: float, end: float) -> None:
    """Sends the bytes as parts."""
    from kinoseek.media.audio import sound_stream
    from kinoseek.media.files import open_file
    from kinoseek.media.photo import Photo
    from kinoseek.media.streaming import write_stream
    from kinoseek.media.video import Video

    with _opened(file) as (media, path), open_file(path) as second_handle:
        if isinstance(media, Photo):
            raise MediaError("A photo cannot be played.")
        video = media if isinstance(media, Video) else None
        sound_file = second_handle if sound_stream(media.container) else None
        write_stream(video, sound_file, start, end, partial(_send_unchecked, caller), caller.check)


def thumbnail(caller: Caller, file: IndexedFile, time: float) -> bytes:
    from kinoseek.signals.picture.thumbnails import Thumbnailer

    with _opened(file) as (media, _):
        return Thumbnailer().of_picture(next(media.at([time])))


def picture(caller: Caller, file: IndexedFile, time: float) -> bytes:
    with _opened(file) as (media, _):
        return next(media.at([time])).jpeg(_PICTURE_PIXELS, 85)


def preview(caller: Caller, file: IndexedFile, start: float, end: float, out: Path) -> None:
    from kinoseek.media.cut import write_preview

    with _opened(file) as (_, path):
        write_preview(Clip(path, start, end), out, check=caller.check)


def embed_upload(caller: Caller, path: Path, encoder: "Encoder") -> tuple[Floats, bytes]:
    """Its vector and its thumbnail."""
    from kinoseek.signals.picture.queries import embed_example

    try:
        vector = embed_example(path, encoder).vector
        caller.check()
        return vector, thumbnail(caller, IndexedFile(path, path, None, 0.0, True), 0.0)
    except MediaError as error:
        raise UsageError(f"That file cannot be used: {error.__cause__ or error}.") from error


def export_hits(caller: Caller, hits: Sequence[object] | None, out: Path, options: dict[str, Any]) -> Download:
    from kinoseek.exporting.export import export

    report = export(hits, out, on_progress=caller.send, **options)
    file = report.files[0]
    if len(report.files) > 1:
        file = out.with_name(f"{out.stem}.zip")
        with zipfile.ZipFile(file, "x") as archive:
            for part in report.files:
                caller.check()
                archive.write(part, as_text(part.name))
                part.unlink()
    return Download(file, [as_text(str(problem)) for problem in report.problems], list(map(as_text, report.notes)))


def index_folder(caller: Caller, library: Path, model: str, path: Path, options: dict[str, Any]) -> "IndexReport":
    """Waits for any other process that is indexing."""
    from kinoseek.api.library import Library

    with Library(library, model=model) as writer:
        while True:
            caller.check()
            with contextlib.suppress(LibraryBusyError):  # taking the lock has waited a second
                return writer.index(path, on_progress=lambda progress: caller.check(), **options)


def reply(caller: Caller, briefing: "Briefing", respondent: "Respondent") -> str | None:
    """The worker keeps the model for the next question."""
    from kinoseek.dialogue.answering import reply_to

    return reply_to(briefing, respondent)


def _send_unchecked(caller: Caller, part: bytes) -> None:
    """FFmpeg calls this, and an exception must not pass through it."""
    caller.reply(Reply("part", part))


@contextlib.contextmanager
def _opened(file: IndexedFile) -> Iterator[tuple["Media", Path]]:
    """The open file and its path. A proxy's frames may lie otherwise, so it stands in only for what cannot be read."""
    from kinoseek.media.opening import open_media
    from kinoseek.media.video import Video

    with contextlib.ExitStack() as stack:
        path = file.source
        try:
            media = stack.enter_context(open_media(path))
        except MediaError:
            if file.proxy is None:
                raise
            path = file.proxy
            media = stack.enter_context(open_media(path))
        if isinstance(media, Video):
            media.trust_length(file.duration)  # spares a broadcast stream being read from the top
        yield media, path
