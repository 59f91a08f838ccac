"""How each paper gets from files to captioned clips. Cheap rules run before costly stages."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from kinoseek.core.errors import KinoseekError, UsageError
from kinoseek.core.textfile import read_text
from kinoseek.data.curate import settings, text
from kinoseek.data.curate.caption_stage import Captions, CaptionStage
from kinoseek.data.curate.narration import narrate
from kinoseek.data.curate.rows import Candidate, alive
from kinoseek.data.curate.work import Work, metadata_of
from kinoseek.models.captioner import DEFAULT_CAPTION_MODEL, DEFAULT_MERGE_MODEL, CaptionMerger, FrameCaptioner
from kinoseek.models.endpoint import Endpoint
from kinoseek.models.naming import resolve
from kinoseek.signals.cuts.shots import LengthStage, Scan, ScanStage


def source_rows(files: Sequence[Path]) -> list[Candidate]:
    """One row a file. Files with one id in their metadata are one source video."""
    rows = []
    for path in files:
        facts = metadata_of(path)
        language = str(facts.get("language") or "").partition("-")[0].lower()
        rows.append(Candidate(path, source=str(facts.get("id") or path), language=language or None))
    return rows


def internvid(videos: list[Candidate], rules: settings.InternVid, work: Work, needs_speech: bool) -> list[Candidate]:
    for video in videos:
        if video.language:  # its metadata decides, so it need not be decoded
            _set_language(video, [], rules.language)
    scans = _scans(videos, work, rules.detector)
    # Narration plays no part in the captions, so bad subtitles cost a video nothing else.
    twins = {dataclasses.replace(video): video for video in scans}
    heard = narrate(list(twins), work, rules.speech_model if needs_speech else None)
    cues = {twins[twin]: found for twin, found in heard.items()}
    rows = [twin for twin in twins if twin.reason]
    for video, scan in scans.items():
        _set_language(video, [cue.text for cue in cues.get(video, [])], rules.language)
        for start, end in _takes(scan, rules.split_seconds) if video.reason is None else ():
            rows.append(row := dataclasses.replace(video, start=start, end=end, motion=scan.motion(start, end)))
            if said := [cue for cue in cues.get(video, []) if start <= (cue.start + cue.end) / 2 < end]:
                row.narration, row.narration_origin = " ".join(cue.text for cue in said), said[0].origin
            if not rules.least_seconds <= round(end - start, 3) <= rules.most_seconds:
                row.reason = f"length: not from {rules.least_seconds:g} to {rules.most_seconds:g} s"
            elif row.motion is not None and not rules.least_motion <= row.motion <= rules.most_motion:
                row.reason = "motion: still" if row.motion < rules.least_motion else "motion: extreme"
        if not scan.shots:
            video.reason = video.reason or "not a video: a photo has no shots"
    if alive(rows):
        _caption(rows, rules, work)
    return [video for video in videos if video.reason] + rows


def howto100m(videos: list[Candidate], rules: settings.HowTo100M, work: Work) -> list[Candidate]:
    seen: set[str | None] = set()
    for video in videos:
        facts = metadata_of(video.path)
        if _number(facts, "view_count", math.inf) < rules.least_views:
            video.reason = f"views: under {rules.least_views}"
        elif _number(facts, "duration", 0) > rules.most_video_seconds:
            video.reason = f"length: over {rules.most_video_seconds:g} s"
    for video, result in work.results("Opening", LengthStage(), videos).items():
        if result.info.duration > rules.most_video_seconds:
            video.reason = f"length: over {rules.most_video_seconds:g} s"
        elif video.source in seen:
            video.reason = "duplicate id"
        seen.add(video.source)
    cues = narrate(videos, work, rules.speech_model)
    for video, lines in cues.items():
        if not lines or sum(text.word_count(line.text) for line in lines) < rules.least_words:
            video.reason = f"words: under {max(rules.least_words, 1)}"
        _set_language(video, [line.text for line in lines], rules.language)
    rows = []
    for video, scan in _scans(videos, work, None).items():
        for cue in cues[video]:
            end = min(cue.end, scan.duration) if cue.start < scan.duration else cue.end
            row = dataclasses.replace(video, start=cue.start, end=end, motion=scan.motion(cue.start, end))
            row.caption, row.caption_origin, row.caption_no_stop_words = (
                cue.text,
                cue.origin,
                text.without_stop_words(cue.text),
            )
            row.reason = None if cue.start < scan.duration else "length: the line starts after the video's end"
            rows.append(row)
    return [video for video in videos if video.reason] + rows


def webvid(rows: list[Candidate], rules: settings.WebVid, work: Work) -> list[Candidate]:
    for row in rows:
        try:
            raw, row.caption_origin = (row.caption, "table") if row.caption else _alt_text(row.path)
        except (KinoseekError, OSError) as error:
            row.reason = f"alt text: {error}"
            continue
        row.caption = text.clean_alt_text(raw or "") or None
        row.reason = text.alt_text_fault(row.caption or "", rules.least_words) if raw else "alt text: none found"
        _set_language(row, [row.caption] if row.caption else [], rules.language)
    for row, scan in _scans(rows, work, None).items():
        row.end = min(row.end, scan.duration) or math.inf
        row.motion = scan.motion(row.start, row.end)
    return rows


def _scans(videos: Sequence[Candidate], work: Work, detector: str | None) -> dict[Candidate, Scan]:
    wholes = {Candidate(video.path): video for video in alive(videos)}
    results = work.results("Scanning", ScanStage(detector), list(wholes))
    for whole, video in wholes.items():
        video.reason = whole.reason
    return {wholes[whole]: Scan.of(result) for whole, result in results.items()}


def _takes(scan: Scan, longest: float) -> Iterator[tuple[float, float]]:
    """Each shot without its dissolves, in equal parts if it is long."""
    for start, end in scan.clean_spans:
        edges = np.linspace(start, end, max(1, math.ceil((end - start) / longest)) + 1).round(6).tolist()
        yield from itertools.pairwise(edges)


def _caption(rows: list[Candidate], rules: settings.InternVid, work: Work) -> None:
    merging = rules.caption_frames > 1
    if rules.endpoint:
        if rules.caption_model == DEFAULT_CAPTION_MODEL:
            raise UsageError("Name the endpoint's model with --caption-model.")
        merge_model = rules.caption_model if rules.merge_model == DEFAULT_MERGE_MODEL else rules.merge_model
        stage = CaptionStage(
            Endpoint(rules.endpoint, rules.caption_model), Endpoint(rules.endpoint, merge_model), rules.caption_frames
        )
    else:
        merge_model, merger = (rules.merge_model, CaptionMerger(resolve(rules.merge_model)) if merging else None)
        stage = CaptionStage(FrameCaptioner(resolve(rules.caption_model)), merger, rules.caption_frames)
    for row, result in work.results("Captioning", stage, rows).items():
        found = Captions.of(result.data)
        row.caption_middle, row.caption_frames, row.caption_merged = found.middle, found.frames, found.merged
        row.caption = found.merged or found.middle
        row.caption_origin = (
            f"frames by {rules.caption_model}, merged by {merge_model}"
            if found.merged
            else f"middle frame by {rules.caption_model}"
        )
        row.reason = None if row.caption else "caption: the model gave none"


def _set_language(video: Candidate, lines: Sequence[str], wanted: str | None) -> None:
    if video.language is None and lines:
        video.language = text.language_of(" ".join(lines[:200]))
    if wanted and video.reason is None and video.language != wanted.lower():
        video.reason = f"language: {video.language or 'unknown'}, not {wanted}"


def _alt_text(path: Path) -> tuple[str | None, str | None]:
    for beside in (path.with_suffix(".txt"), path.with_name(path.name + ".txt")):
        if beside.is_file():
            return read_text(beside), "text file"
    facts = metadata_of(path)
    name = next((name for name in ("caption", "alt", "name", "title") if facts.get(name)), None)
    return (str(facts[name]), f"metadata {name}") if name else (None, None)


def _number(facts: Mapping[str, object], name: str, default: float) -> float:
    value = facts.get(name)
    return value if isinstance(value, int | float) else default
