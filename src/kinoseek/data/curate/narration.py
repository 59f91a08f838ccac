"""What is said in a video: its subtitles, else recognised speech."""

import contextlib
from collections.abc import Callable, Sequence

from kinoseek.core.errors import MediaError
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.types import PathLike
from kinoseek.data.curate.rows import Candidate, alive
from kinoseek.data.curate.work import Work
from kinoseek.indexing.caching import LibraryCache
from kinoseek.media.sidecars import SUFFIXES, sidecar_of
from kinoseek.media.subtitles import Cue, read_subtitles, unpack_cues
from kinoseek.models.naming import resolve
from kinoseek.pipeline.stage import Stage
from kinoseek.signals.speech.recognition import DEFAULT_SPEECH_MODEL, SpeechStage
from kinoseek.signals.speech.subtitles import EmbeddedStage


def narrate(videos: Sequence[Candidate], work: Work, speech_model: PathLike | None) -> dict[Candidate, list[Cue]]:
    """Each video's cues. Without a `speech_model`, only subtitles are read."""
    found: dict[Candidate, list[Cue]] = {}
    for video in alive(videos):
        try:
            found[video] = read_subtitles(sidecar) if (sidecar := sidecar_of(video.path)) else []
        except (MediaError, OSError) as error:
            video.reason = f"bad subtitles: {error}"

    def fill(task: str, make_stage: Callable[[], Stage]) -> None:
        if silent := alive(video for video, cues in found.items() if not cues):
            for video, result in work.results(task, make_stage(), silent).items():
                found[video] = unpack_cues(result.data)

    fill("Reading subtitles", EmbeddedStage)
    if speech_model:
        fill("Listening", lambda: SpeechStage(resolve(speech_model)))
    return {video: found[video] for video in alive(found)}


def transcript(
    video: PathLike,
    *,
    model: PathLike | None = None,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> list[Cue]:
    """Subtitles beside or inside a video, else speech recognised by the Whisper `model`. Also reads a subtitle file."""
    row = Candidate(as_path(video).absolute())
    if not row.path.is_file():
        raise MediaError(f"{row.path} is not a file.")
    if row.path.suffix.lower() in SUFFIXES:
        return read_subtitles(row.path)
    with contextlib.closing(LibraryCache(library)) as store:
        found = narrate([row], Work(store, on_progress), model or DEFAULT_SPEECH_MODEL)
    if row.reason:
        raise MediaError(f"{row.path}: {row.reason}.")
    return found[row]
