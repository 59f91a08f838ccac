"""What is said in a video: its subtitles, else recognised speech."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from kinoseek.core.errors import MediaError
from kinoseek.core.folders import library_folder
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, PathLike
from kinoseek.data.curate.rows import Candidate, alive
from kinoseek.data.curate.work import Work
from kinoseek.indexing.caching import LibraryCache
from kinoseek.indexing.opening import open_catalogue
from kinoseek.library.catalogue import FILE_NAME
from kinoseek.library.mounts import Mounts
from kinoseek.library.tracks import EVERY_LOCATION, StoredTrack
from kinoseek.media.cues import Cue, unpack_cues
from kinoseek.media.endings import SUBTITLE_SUFFIXES
from kinoseek.media.identity import stamp
from kinoseek.media.opening import Media
from kinoseek.media.readings import are_readings
from kinoseek.media.sidecars import sidecar_of
from kinoseek.media.subtitle_writing import check_subtitle_path, write_subtitles
from kinoseek.media.subtitles import read_subtitles
from kinoseek.models.naming import resolve
from kinoseek.pipeline.extractor import Extractor
from kinoseek.pipeline.stage import Tick
from kinoseek.signals.speech import tracks
from kinoseek.signals.speech.recognition import SpeechExtractor
from kinoseek.signals.speech.subtitles import SubtitleExtractor


class TrackStage:
    """One extractor as a stage, whose result is its track's data. A library's track of that method stands in for it."""

    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self.key = extractor.method
        self.in_flight = extractor.in_flight

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        track = self._extractor.start(media, clip, tick).finish()
        return lambda: track().data


def narrate(videos: Sequence[Candidate], work: Work, speech_model: PathLike | None) -> dict[Candidate, list[Cue]]:
    """Each video's cues. Without a `speech_model`, only subtitles are read."""
    found = _subtitles(videos, work)
    unheard = [video for video, cues in found.items() if not cues]
    if speech_model and unheard:
        model = resolve(speech_model)
        found |= {video: _earlier_cues(video.path, work, tracks.transcript_method(model, 1)) for video in unheard}
        found |= _extracted("Listening", SpeechExtractor(model), [v for v in unheard if not found[v]], work)
    return {video: found[video] for video in alive(found)}


def transcript(
    video: PathLike,
    *,
    model: PathLike | None = None,
    out: PathLike | None = None,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> list[Cue]:
    """The subtitles beside or inside a video or sound file, else its speech. Also reads a subtitle file.

    What the library has of the file is used, also while the file is offline, unless another Whisper `model` is named.
    With `out`, the lines are also written to a new `.srt` or `.vtt` file.
    """
    path = as_path(video).absolute()
    target = None if out is None else Path(out).expanduser().absolute()
    if target:
        check_subtitle_path(target)
    if not path.is_file():
        cues = _offline_cues(path, library, model)
    elif path.suffix.lower() in SUBTITLE_SUFFIXES:
        cues = read_subtitles(path)
    else:
        with contextlib.closing(LibraryCache(library)) as cache:
            cues = _present_cues(path, Work(cache, on_progress), library, model)
    if target and cues:
        write_subtitles(cues, target)
    return cues


def _subtitles(videos: Sequence[Candidate], work: Work) -> dict[Candidate, list[Cue]]:
    found: dict[Candidate, list[Cue]] = {}
    for video in alive(videos):
        try:
            sidecar = sidecar_of(video.path)
            found[video] = read_subtitles(sidecar) if sidecar else []
        except (MediaError, OSError) as error:
            video.reason = f"bad subtitles: {error}"
    lacking = [video for video, cues in found.items() if not cues]
    inside = _extracted("Reading subtitles", SubtitleExtractor(), lacking, work)
    # Earlier versions cached a camera's readings as subtitles.
    found |= {video: cues for video, cues in inside.items() if not are_readings([cue.text for cue in cues])}
    return {video: found[video] for video in alive(found)}


def _extracted(task: str, extractor: Extractor, videos: list[Candidate], work: Work) -> dict[Candidate, list[Cue]]:
    with extractor:
        results = work.results(task, TrackStage(extractor), videos) if videos else {}
    return {video: unpack_cues(result.data) for video, result in results.items()}


def _earlier_cues(path: Path, work: Work, method: str) -> list[Cue]:
    result = work.cached(path, method)
    return unpack_cues(result.data) if result else []


def _present_cues(path: Path, work: Work, library: PathLike | None, model: PathLike | None) -> list[Cue]:
    """A model that is named is obeyed, and gives word times."""
    video = Candidate(path)
    cues = _subtitles([video], work).get(video, [])
    if not cues and not video.reason:
        stored = None if model else _stored_track(path, library, stamp(path).version)
        if stored and stored.method not in (tracks.SIDECAR_METHOD, tracks.SUBTITLES_METHOD):
            return unpack_cues(stored.data)
        if model:
            cues = _extracted("Listening", SpeechExtractor(resolve(model)), [video], work).get(video, [])
        else:
            cues = narrate([video], work, tracks.DEFAULT_SPEECH_MODEL).get(video, [])
    if video.reason:
        raise MediaError(f"{path}: {video.reason}.")
    return cues


def _offline_cues(path: Path, library: PathLike | None, model: PathLike | None) -> list[Cue]:
    stored = _stored_track(path, library)
    if stored is None:
        raise MediaError(f"{path} is not a file, and the library has no transcript of it.")
    cues = unpack_cues(stored.data)
    if model and cues and cues[0].origin == "speech" and not tracks.is_transcript_by(resolve(model), stored.method):
        raise MediaError(f"{path} is offline, and the library's transcript of it is by another model than {model}.")
    return cues


def _stored_track(path: Path, library: PathLike | None, version: str | None = None) -> StoredTrack | None:
    """The track with the lines of the file that the library knows at `path`; if a `version` is given, in that one."""
    folder = library_folder(library)
    if path.is_dir() or not (folder / FILE_NAME).exists():
        return None
    with contextlib.closing(open_catalogue(folder)) as catalogue:
        mounts = Mounts(catalogue)
        places = mounts.under(path)
        for location in mounts.locations_under(path, limit=1):
            if location.asset and (location.volume, location.path) in places and version in (None, location.version):
                spoken = tracks.spoken_tracks(catalogue, location.asset, [location.id])
                heard = catalogue.tracks.get(location.asset, tracks.TRANSCRIPT)  # it may be empty
                return spoken[location.id] or spoken[EVERY_LOCATION] or heard
    return None
