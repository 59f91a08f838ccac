"""A dataset's card and its HTML report."""

import collections
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np

from kinoseek.data.curate import text
from kinoseek.data.curate.rows import UNREADABLE, Candidate, alive
from kinoseek.data.curate.score_stage import StillStage
from kinoseek.data.curate.work import Work
from kinoseek.reports import render

_KEPT_EXAMPLES = 12
_DROPPED_EXAMPLES = 4
_BINS = 24
_MAX_CAPTIONS = 20_000  # for the measures of vocabulary

Measure = Callable[[Candidate], float | None]
_MEASURES: dict[str, Measure] = {
    "Length (s)": lambda row: row.seconds,
    "Caption (words)": lambda row: text.word_count(row.caption) if row.caption else None,
    "Clip-caption similarity": lambda row: row.similarity,
    "Frame-caption similarity": lambda row: row.clip_score,
    "Motion": lambda row: row.motion,
    "Aesthetics": lambda row: row.aesthetic,
}


class DatasetSummary(TypedDict):
    """The counts in `dataset.json`."""

    clips: int
    videos: int
    hours: float
    splits: dict[str | None, int]
    origins: dict[str | None, int]
    dropped: dict[str, int]
    vocabulary: dict[str, float | None]


@dataclasses.dataclass(frozen=True)
class _Histogram:
    bars: list[list[float]]  # each bin's heights in percent: of all rows, and of the kept ones
    low: float
    high: float


def describe(rows: Sequence[Candidate]) -> DatasetSummary:
    kept = alive(rows)
    tokens = [word.lower() for row in _spread(kept, _MAX_CAPTIONS) for word in text.words(row.caption or "")]
    return DatasetSummary(
        clips=len(kept),
        videos=len({row.source for row in kept}),
        hours=sum(row.seconds or 0 for row in kept) / 3600,
        splits=dict(collections.Counter(row.split for row in kept)),
        origins=dict(collections.Counter(row.caption_origin for row in kept)),
        dropped={kind: len(group) for kind, group in _dropped_by_kind(rows).items()},
        vocabulary={"words": len(set(tokens)), "verbs": len(text.verbs(tokens)), "mtld": text.mtld(tokens)},
    )


def write_report(rows: Sequence[Candidate], facts: Mapping[str, object], folder: Path, work: Work) -> None:
    examples = {"Kept": _spread(alive(rows), _KEPT_EXAMPLES)}
    for kind, group in _dropped_by_kind(rows).items():
        examples[f"Dropped for {kind}"] = _spread(group, _DROPPED_EXAMPLES)
    _take_stills([row for group in examples.values() for row in group], work)
    histograms = {name: _histogram(rows, measure) for name, measure in _MEASURES.items()}
    drawn = {name: histogram for name, histogram in histograms.items() if histogram}
    render("dataset.html", folder / "report.html", facts=facts, groups=examples, histograms=drawn)
    render("dataset.md", folder / "README.md", facts=facts)


def _take_stills(rows: list[Candidate], work: Work) -> None:
    lacking = [row for row in rows if not row.still and row.reason_kind != UNREADABLE]
    # Stages run only on live rows, and a failure here must not change a reason.
    row_of_copy = {dataclasses.replace(row, reason=None): row for row in lacking}
    for copy, result in work.results("Taking stills", StillStage(), list(row_of_copy)).items():
        row_of_copy[copy].still = result.data


def _dropped_by_kind(rows: Sequence[Candidate]) -> dict[str, list[Candidate]]:
    """The commonest kind comes first."""
    groups = collections.defaultdict(list)
    for row in rows:
        if row.reason:
            groups[row.reason_kind].append(row)
    return dict(sorted(groups.items(), key=lambda item: -len(item[1])))


def _spread(rows: list[Candidate], count: int) -> list[Candidate]:
    """At most `count` rows, evenly spaced."""
    return rows if len(rows) <= count else [rows[at * len(rows) // count] for at in range(count)]


def _histogram(rows: Sequence[Candidate], measure: Measure) -> _Histogram | None:
    values = [value for value in map(measure, rows) if value is not None]
    if not values:
        return None
    kept_values = [value for value in map(measure, alive(rows)) if value is not None]
    counts, edges = np.histogram(values, _BINS)
    kept_counts, _ = np.histogram(kept_values, edges)
    heights = 100 * np.array([counts, kept_counts]) / counts.max()
    return _Histogram(heights.T.round(1).tolist(), edges[0], edges[-1])
