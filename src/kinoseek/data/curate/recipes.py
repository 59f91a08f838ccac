"""How each paper gets from files to captioned clips. Cheap rules run before costly stages."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from kinoseek.captioning.settings import CaptionSettings
from kinoseek.captioning.stage import Captions, CaptionStage, stage_for
from kinoseek.core.errors import KinoseekError, is_drive_fault
from kinoseek.core.textfile import read_text
from kinoseek.core.types import Span
from kinoseek.data.curate import settings, text
from kinoseek.data.curate.filters import filter_clips, filter_files
from kinoseek.data.curate.narration import narrate
from kinoseek.data.curate.rows import UNREADABLE, Candidate, alive
from kinoseek.data.curate.sources import chunks
from kinoseek.data.curate.work import Work, drive_gone, metadata_of
from kinoseek.media.cues import Cue
from kinoseek.media.files import is_file
from kinoseek.signals.cuts.shots import Detector, Scan, ScanStage

REPEATED_ID = "duplicate id"
_MAX_FLICKER = 1.5  # on a scale of 255: how much an encoder may change a still picture at a keyframe
_MAX_FLICKER_STEPS = 6  # of a quarter of a second
_MOTION_MARGIN_SECONDS = 0.5
_MIN_GAP_SECONDS = 0.001


def captioned(sources: list[Candidate], rules: settings.Settings, work: Work, needs_speech: bool) -> list[Candidate]:
    """The rows that a recipe makes of some sources, with those that it drops, in the order of the sources."""
    for row in sources:
        if row.source is None:
            read_metadata(row)
    if isinstance(rules, settings.InternVid):
        rows = _internvid(sources, rules, work, needs_speech or rules.language is not None or rules.names_speech_model)
    elif isinstance(rules, settings.HowTo100M):
        rows = _howto100m(sources, rules, work)
    else:
        rows = _webvid(sources, rules, work)
    return sorted(rows, key=lambda row: (row.place, row.start))


def read_metadata(file: Candidate) -> None:
    """Fill in a file's source and language. Files with one id in their metadata are one source video."""
    facts = metadata_of(file.path)
    file.source = str(facts.get("id") or file.path)
    file.language = str(facts.get("language") or "").partition("-")[0].lower() or None


def _internvid(videos: list[Candidate], rules: settings.InternVid, work: Work, needs_speech: bool) -> list[Candidate]:
    """A row for each take, for what lies between the takes, and for each video that gave none."""
    for video in videos:
        if video.language:  # its metadata decides, so it need not be decoded
            _set_language(video, [], rules.language)
    filter_files(videos, rules, work)
    scans = _scans(videos, work, rules.detector)
    # Narration plays no part in the captions. It is read for copies, so bad subtitles cost a video nothing else.
    copies = {video: dataclasses.replace(video) for video in scans}
    narration = narrate(list(copies.values()), work, rules.speech_model if needs_speech else None)
    rows = [copy for copy in copies.values() if copy.reason]
    for video, scan in scans.items():
        cues = narration.get(copies[video], [])
        _set_language(video, [cue.text for cue in cues], rules.language)
        if video.reason is None and not scan.shots:
            video.reason = "not a video: a photo has no shots"
        if video.reason is None:
            takes = list(_takes(scan, rules.split_seconds))
            rows += [_take_row(video, span, scan, cues) for span in takes]
            rows += _gap_rows(video, takes, scan, "transition: between two shots, or before the first picture")
    filter_clips(rows, rules, work)
    for some in chunks(alive(rows)):
        caption(some, rules, work)
    for row in alive(rows):
        if rules.least_words and text.word_count(row.caption or "") < rules.least_words:
            row.reason = f"words: under {rules.least_words}"
    return [video for video in videos if video.reason] + rows


def _take_row(video: Candidate, span: Span, scan: Scan, cues: list[Cue]) -> Candidate:
    start, end = span
    row = dataclasses.replace(video, start=start, end=end, motion=scan.motion(start, end))
    said = [cue for cue in cues if start <= (cue.start + cue.end) / 2 < end]
    if said:
        row.narration = " ".join(cue.text for cue in said)
        row.narration_origin = said[0].origin
    return row


def _gap_rows(video: Candidate, spans: Iterable[Span], scan: Scan, reason: str) -> Iterator[Candidate]:
    """A dropped row for each part of a video that lies in none of the spans."""
    reached = 0.0
    for start, end in [*sorted(spans), (math.inf, math.inf)]:
        gap_end = min(start, scan.duration)
        if gap_end - reached >= _MIN_GAP_SECONDS:
            yield dataclasses.replace(video, start=reached, end=gap_end, reason=reason)
        reached = max(reached, end)


def _howto100m(videos: list[Candidate], rules: settings.HowTo100M, work: Work) -> list[Candidate]:
    """A row for each line of narration, for what lies between the lines, and for each video that a rule drops."""
    filter_files(videos, rules, work)
    seen: set[str | None] = set()
    for video in alive(videos):
        if video.source in seen:
            video.reason = REPEATED_ID
        seen.add(video.source)
    narration = narrate(videos, work, rules.speech_model)
    for video, cues in narration.items():
        if not cues or sum(text.word_count(cue.text) for cue in cues) < rules.least_words:
            video.reason = f"words: under {max(rules.least_words, 1)}"
        _set_language(video, [cue.text for cue in cues], rules.language)
    rows: list[Candidate] = []
    for video, scan in _scans(videos, work, None).items():
        cues = narration[video]
        rows += [_line_row(video, cue, scan) for cue in cues]
        rows += _gap_rows(video, ((cue.start, cue.end) for cue in cues), scan, "no narration: between two lines")
    filter_clips(rows, rules, work)
    return [video for video in videos if video.reason] + rows


def _line_row(video: Candidate, cue: Cue, scan: Scan) -> Candidate:
    is_inside = cue.start < scan.duration
    end = min(cue.end, scan.duration) if is_inside else cue.end
    return dataclasses.replace(
        video,
        start=cue.start,
        end=end,
        motion=_motion_around(scan, cue.start, end),
        caption=cue.text,
        caption_origin=cue.origin,
        caption_no_stop_words=text.without_stop_words(cue.text),
        reason=None if is_inside else "length: the line starts after the video's end",
    )


def _webvid(rows: list[Candidate], rules: settings.Settings, work: Work) -> list[Candidate]:
    """The same rows, captioned with their cleaned alt text."""
    for row in rows:
        try:
            raw, row.caption_origin = (row.caption, "table") if row.caption else _alt_text(row.path)
        except (KinoseekError, OSError) as error:
            if is_drive_fault(error):
                raise drive_gone(row.path, str(error)) from error
            row.reason = f"alt text: {error}"
            continue
        row.caption = text.clean_alt_text(raw or "") or None
        row.reason = text.alt_text_fault(row.caption or "", rules.least_words) if raw else "alt text: none found"
        if not raw and not is_file(row.path):
            row.reason = f"{UNREADABLE}: it is no longer there"
        _set_language(row, [row.caption] if row.caption else [], rules.language)
    filter_files(rows, rules, work)
    for row, scan in _scans(rows, work, None).items():
        if row.start >= scan.duration > 0:
            row.reason = "length: the row starts after the video's end"
            continue
        row.end = min(row.end, scan.duration) or math.inf
        row.motion = _motion_around(scan, row.start, row.end)
    filter_clips(rows, rules, work)
    return rows


def _scans(rows: Sequence[Candidate], work: Work, detector: Detector | None) -> dict[Candidate, Scan]:
    """A scan of each row's whole file."""
    results = work.file_results("Scanning", ScanStage(detector), rows)
    by_file = {row.path: result for row, result in results.items()}
    scans = {path: _without_flicker(Scan.of(result)) for path, result in by_file.items()}
    return {row: scans[row.path] for row in results}


def _without_flicker(scan: Scan) -> Scan:
    """An encoder redraws a still picture now and then. So a faint, brief change between two rests counts as none."""
    changes: list[float] = []
    for is_moving, steps in itertools.groupby(scan.changes, lambda change: change >= settings.MIN_MOTION):
        run = list(steps)
        is_brief = len(run) <= _MAX_FLICKER_STEPS and len(run) < len(scan.changes)
        is_flicker = is_moving and is_brief and max(run) < _MAX_FLICKER
        changes += [0.0] * len(run) if is_flicker else run
    return dataclasses.replace(scan, changes=changes)


def _motion_around(scan: Scan, start: float, end: float) -> float | None:
    """A span that is too short to measure takes the motion around it."""
    motion = scan.motion(start, end)
    if motion is None:
        return scan.motion(max(0.0, start - _MOTION_MARGIN_SECONDS), end + _MOTION_MARGIN_SECONDS)
    return motion


def _takes(scan: Scan, max_seconds: float) -> Iterator[Span]:
    """Each shot without its dissolves, in equal parts if it is long."""
    for start, end in scan.clean_spans:
        parts = max(1, math.ceil((end - start) / max_seconds))
        yield from itertools.pairwise(np.linspace(start, end, parts + 1).round(6).tolist())


def caption_stage(rules: settings.InternVid) -> CaptionStage:
    own = CaptionSettings(**rules.model_dump(include=set(CaptionSettings.model_fields)))  # these can go to a worker
    return stage_for(own, rules.score_model)


def caption(rows: list[Candidate], rules: settings.InternVid, work: Work) -> None:
    for row, result in work.essential_results("Captioning", caption_stage(rules), rows).items():
        captions = Captions.of(result.data)
        row.caption = captions.best
        row.caption_origin = captions.origin(rules)
        row.caption_middle = captions.middle
        row.caption_frames = captions.frames
        row.caption_merged = captions.merged
        if not row.caption:
            row.reason = "caption: the model gave none"


def _set_language(video: Candidate, lines: Sequence[str], wanted: str | None) -> None:
    if video.language is None and lines:
        video.language = text.language_of(" ".join(lines[:200]))
    if wanted and video.reason is None and video.language != wanted.lower():
        video.reason = f"language: {video.language or 'unknown'}, not {wanted}"


def _alt_text(path: Path) -> tuple[str | None, str | None]:
    """The text, and where it came from."""
    for beside in (path.with_suffix(".txt"), path.with_name(path.name + ".txt")):
        if beside.is_file():
            return read_text(beside), "text file"
    facts = metadata_of(path)
    name = next((name for name in ("caption", "alt", "name", "title") if facts.get(name)), None)
    return (str(facts[name]), f"metadata {name}") if name else (None, None)
