"""The filters that judge one file or one clip, for every recipe. They run before captioning and scoring."""

import json
import math
from collections.abc import Mapping, Sequence

from kinoseek.data.curate.measures import FormatStage, QualityStage, TextStage
from kinoseek.data.curate.rows import Candidate, alive
from kinoseek.data.curate.settings import Settings
from kinoseek.data.curate.work import Work, metadata_of
from kinoseek.pipeline.stage import Result

# Each measure, with the kind of reason that it gives.
_FORMAT = {"width": "size", "height": "size", "aspect": "size", "fps": "rate"}
_PICTURE = {"darkness": "darkness", "brightness": "brightness", "bars": "bars", "blur": "blur"}
_TEXT = {"watermark": "watermark", "text_area": "text"}


def filter_files(rows: Sequence[Candidate], rules: Settings, work: Work) -> None:
    """Fill in each row's size, rate and sound, and drop those whose file the settings rule out."""
    max_seconds = rules.most_video_seconds or math.inf
    too_long = f"length: over {max_seconds:g} s"
    for row in alive(rows) if rules.least_views or rules.most_video_seconds else []:
        facts = metadata_of(row.path)
        if _number(facts, "view_count", math.inf) < rules.least_views:
            row.reason = f"views: under {rules.least_views}"
        elif _number(facts, "duration", 0) > max_seconds:
            row.reason = too_long
    for row, result in work.file_results("Opening", FormatStage(), rows).items():
        _judge(row, result, _FORMAT, rules)
        if result.info.duration > max_seconds:
            row.reason = too_long
        elif row.reason is None and rules.has_sound not in (None, row.has_sound):
            row.reason = "sound: it has some" if row.has_sound else "sound: it has none"


def filter_clips(rows: Sequence[Candidate], rules: Settings, work: Work) -> None:
    """Drop clips by length and motion, then by picture, then by text. The last two are measured only if asked for."""
    for row in alive(rows):
        row.reason = _length_fault(row, rules) or _motion_fault(row, rules)
    if rules.measure_picture or _has_bounds(_PICTURE, rules):
        for row, result in work.essential_results("Measuring pictures", QualityStage(), rows).items():
            _judge(row, result, _PICTURE, rules)
    if rules.measure_text or _has_bounds(_TEXT, rules):
        for row, result in work.essential_results("Finding text", TextStage(), rows).items():
            _judge(row, result, _TEXT, rules)


def _length_fault(row: Candidate, rules: Settings) -> str | None:
    least = rules.least_seconds or 0
    most = rules.most_seconds or math.inf
    if least <= round(row.seconds or 0, 3) <= most:  # a photo lasts no time
        return None
    return f"length: not from {least:g} to {most:g} s" if most < math.inf else f"length: under {least:g} s"


def _motion_fault(row: Candidate, rules: Settings) -> str | None:
    motion = row.motion if row.seconds else 0  # a photo is still
    if motion is None:
        return None
    if motion < (rules.least_motion or 0):
        return "motion: still"
    return "motion: extreme" if motion > (rules.most_motion or math.inf) else None


def _has_bounds(measures: Mapping[str, str], rules: Settings) -> bool:
    return any(rules.bounds(name) != (None, None) for name in measures)


def _judge(row: Candidate, result: Result, measures: Mapping[str, str], rules: Settings) -> None:
    """Fill in a stage's columns, and drop the row for the first measure that is out of bounds."""
    for name, value in json.loads(result.data).items():
        setattr(row, name, value)
    for name, kind in measures.items():
        value = getattr(row, name)
        least, most = rules.bounds(name)
        subject = f"{kind}:" if name == kind else f"{kind}: {name}"
        if value is None or row.reason:
            continue
        if least is not None and value < least:
            row.reason = f"{subject} under {least:g}"
        elif most is not None and value > most:
            row.reason = f"{subject} over {most:g}"


def _number(facts: Mapping[str, object], name: str, default: float) -> float:
    value = facts.get(name)
    return value if isinstance(value, int | float) else default
