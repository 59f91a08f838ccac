"""How each paper gets from files to captioned clips. Cheap rules run before costly stages."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from kinoseek.core.errors import KinoseekError, UsageError, is_drive_fault
from kinoseek.core.textfile import read_text
from kinoseek.core.types import Span
from kinoseek.data.curate import settings, text
from kinoseek.data.curate.caption_stage import Captions, CaptionStage
from kinoseek.data.curate.narration import narrate
from kinoseek.data.curate.rows import UNREADABLE, Candidate, alive
from kinoseek.data.curate.work import Work, drive_gone, metadata_of
from kinoseek.media.cues import Cue
from kinoseek.media.files import is_file
from kinoseek.models.captioner import DEFAULT_CAPTION_MODEL, DEFAULT_MERGE_MODEL, CaptionMerger, FrameCaptioner
from kinoseek.models.endpoint import Endpoint
from kinoseek.models.naming import resolve
from kinoseek.signals.cuts.shots import Detector, LengthStage, Scan, ScanStage


def source_rows(files: Sequence[Path]) -> list[Candidate]:
    """One row a file. Files with one id in their metadata are one source video."""
    rows = []
    for path in files:
        facts = metadata_of(path)
        language = str(facts.get("language") or "").partition("-")[0].lower()
        rows.append(Candidate(path, source=str(facts.get("id") or path), language=language or None))
    return rows


def internvid(videos: list[Candidate], rules: settings.InternVid, work: Work, needs_speech: bool) -> list[Candidate]:
    """A row for each take, and for each video that gave none."""
    for video in videos:
        if video.language:  # its metadata decides, so it need not be decoded
            _set_language(video, [], rules.language)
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
            rows += [_take_row(video, span, scan, cues, rules) for span in _takes(scan, rules.split_seconds)]
    if alive(rows):
        _caption(rows, rules, work)
    return [video for video in videos if video.reason] + rows


def _take_row(video: Candidate, span: Span, scan: Scan, cues: list[Cue], rules: settings.InternVid) -> Candidate:
    start, end = span
    row = dataclasses.replace(video, start=start, end=end, motion=scan.motion(start, end))
    said = [cue for cue in cues if start <= (cue.start + cue.end) / 2 < end]
    if said:
        row.narration = " ".join(cue.text for cue in said)
        row.narration_origin = said[0].origin
    if not rules.least_seconds <= round(end - start, 3) <= rules.most_seconds:
        row.reason = f"length: not from {rules.least_seconds:g} to {rules.most_seconds:g} s"
    elif row.motion is not None and not rules.least_motion <= row.motion <= rules.most_motion:
        row.reason = "motion: still" if row.motion < rules.least_motion else "motion: extreme"
    return row


def howto100m(videos: list[Candidate], rules: settings.HowTo100M, work: Work) -> list[Candidate]:
    """A row for each line of narration, and for each video that a rule drops."""
    too_long = f"length: over {rules.most_video_seconds:g} s"
    for video in videos:
        facts = metadata_of(video.path)
        if _number(facts, "view_count", math.inf) < rules.least_views:
            video.reason = f"views: under {rules.least_views}"
        elif _number(facts, "duration", 0) > rules.most_video_seconds:
            video.reason = too_long
    seen: set[str | None] = set()
    for video, result in work.essential_results("Opening", LengthStage(), videos).items():
        if result.info.duration > rules.most_video_seconds:
            video.reason = too_long
        elif video.source in seen:
            video.reason = "duplicate id"
        seen.add(video.source)
    narration = narrate(videos, work, rules.speech_model)
    for video, cues in narration.items():
        if not cues or sum(text.word_count(cue.text) for cue in cues) < rules.least_words:
            video.reason = f"words: under {max(rules.least_words, 1)}"
        _set_language(video, [cue.text for cue in cues], rules.language)
    scans = _scans(videos, work, None)
    rows = [_line_row(video, cue, scan) for video, scan in scans.items() for cue in narration[video]]
    return [video for video in videos if video.reason] + rows


def _line_row(video: Candidate, cue: Cue, scan: Scan) -> Candidate:
    is_inside = cue.start < scan.duration
    end = min(cue.end, scan.duration) if is_inside else cue.end
    return dataclasses.replace(
        video,
        start=cue.start,
        end=end,
        motion=scan.motion(cue.start, end),
        caption=cue.text,
        caption_origin=cue.origin,
        caption_no_stop_words=text.without_stop_words(cue.text),
        reason=None if is_inside else "length: the line starts after the video's end",
    )


def webvid(rows: list[Candidate], rules: settings.WebVid, work: Work) -> list[Candidate]:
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
    for row, scan in _scans(rows, work, None).items():
        row.end = min(row.end, scan.duration) or math.inf
        row.motion = scan.motion(row.start, row.end)
    return rows


def _scans(rows: Sequence[Candidate], work: Work, detector: Detector | None) -> dict[Candidate, Scan]:
    """A scan of each row's whole file."""
    row_of_file = {Candidate(row.path): row for row in alive(rows)}
    results = work.essential_results("Scanning", ScanStage(detector), list(row_of_file))
    for file, row in row_of_file.items():
        row.reason = file.reason
    return {row_of_file[file]: Scan.of(result) for file, result in results.items()}


def _takes(scan: Scan, max_seconds: float) -> Iterator[Span]:
    """Each shot without its dissolves, in equal parts if it is long."""
    for start, end in scan.clean_spans:
        parts = max(1, math.ceil((end - start) / max_seconds))
        yield from itertools.pairwise(np.linspace(start, end, parts + 1).round(6).tolist())


def _caption(rows: list[Candidate], rules: settings.InternVid, work: Work) -> None:
    merge_model = rules.merge_model
    describer: FrameCaptioner | Endpoint
    merger: CaptionMerger | Endpoint | None
    if rules.endpoint:
        if rules.caption_model == DEFAULT_CAPTION_MODEL:
            raise UsageError("Name the endpoint's model with --caption-model.")
        if merge_model == DEFAULT_MERGE_MODEL:
            merge_model = rules.caption_model
        describer = Endpoint(rules.endpoint, rules.caption_model)
        merger = Endpoint(rules.endpoint, merge_model)
    else:
        describer = FrameCaptioner(resolve(rules.caption_model))
        merger = CaptionMerger(resolve(merge_model)) if rules.caption_frames > 1 else None
    stage = CaptionStage(describer, merger, rules.caption_frames)
    for row, result in work.essential_results("Captioning", stage, rows).items():
        captions = Captions.of(result.data)
        row.caption_middle = captions.middle
        row.caption_frames = captions.frames
        row.caption_merged = captions.merged
        row.caption = captions.merged or captions.middle
        if captions.merged:
            row.caption_origin = f"frames by {rules.caption_model}, merged by {merge_model}"
        else:
            row.caption_origin = f"middle frame by {rules.caption_model}"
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


def _number(facts: Mapping[str, object], name: str, default: float) -> float:
    value = facts.get(name)
    return value if isinstance(value, int | float) else default
