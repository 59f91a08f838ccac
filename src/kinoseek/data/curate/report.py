"""A dataset's card and its HTML report."""

import collections
import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kinoseek.data.curate import text
from kinoseek.data.curate.rows import Candidate, alive
from kinoseek.data.curate.score_stage import StillStage
from kinoseek.data.curate.work import UNREADABLE, Work
from kinoseek.reports import render

_KEPT_EXAMPLES, _DROPPED_EXAMPLES, _BINS = 12, 4, 24
_MOST_CAPTIONS = 20_000  # for the measures of vocabulary


def describe(rows: Sequence[Candidate]) -> dict[str, Any]:
    kept = alive(rows)
    tokens = [word.lower() for row in _spread(kept, _MOST_CAPTIONS) for word in text.words(row.caption or "")]
    return {
        "clips": len(kept),
        "videos": len({row.source for row in kept}),
        "hours": sum(row.end - row.start for row in kept if row.end < math.inf) / 3600,
        "splits": dict(collections.Counter(row.split for row in kept)),
        "origins": dict(collections.Counter(row.caption_origin for row in kept)),
        "dropped": dict(collections.Counter(_kind(row) for row in rows if row.reason).most_common()),
        "vocabulary": {"words": len(set(tokens)), "verbs": len(text.verbs(tokens)), "mtld": text.mtld(tokens)},
    }


def write_report(rows: Sequence[Candidate], facts: dict[str, Any], folder: Path, work: Work) -> None:
    groups = {"Kept": _spread(alive(rows), _KEPT_EXAMPLES)}
    for kind in facts["dropped"]:
        groups[f"Dropped for {kind}"] = _spread(
            [row for row in rows if row.reason and _kind(row) == kind], _DROPPED_EXAMPLES
        )
    lacking = [row for group in groups.values() for row in group if not row.still and _kind(row) != UNREADABLE]
    twins = {dataclasses.replace(row, reason=None): row for row in lacking}
    for twin, result in work.results("Taking stills", StillStage(), list(twins)).items():
        twins[twin].still = result.data
    measures = {
        "Length (s)": lambda row: row.end - row.start if row.end < math.inf else None,
        "Caption (words)": lambda row: row.caption and text.word_count(row.caption),
        "Clip-caption similarity": lambda row: row.similarity,
        "Frame-caption similarity": lambda row: row.clip_score,
        "Motion": lambda row: row.motion,
        "Aesthetics": lambda row: row.aesthetic,
    }
    histograms = {name: found for name, measure in measures.items() if (found := _histogram(rows, measure))}
    render(
        "dataset.html",
        folder / "report.html",
        facts=facts,
        groups=groups,
        histograms=histograms,
    )
    render("dataset.md", folder / "README.md", facts=facts)


def _kind(row: Candidate) -> str:
    return (row.reason or "").partition(":")[0]


def _spread(rows: list[Candidate], count: int) -> list[Candidate]:
    return rows if len(rows) <= count else [rows[at * len(rows) // count] for at in range(count)]


def _histogram(rows: Sequence[Candidate], measure: Any) -> dict[str, Any] | None:
    pairs = [(value, row.reason is None) for row in rows if (value := measure(row)) is not None]
    if not pairs:
        return None
    values, kept = map(np.array, zip(*pairs, strict=True))
    counts, edges = np.histogram(values, _BINS)
    heights = 100 * np.array([counts, np.histogram(values[kept], edges)[0]]) / counts.max()
    return {"bars": heights.T.round(1).tolist(), "low": edges[0], "high": edges[-1]}
