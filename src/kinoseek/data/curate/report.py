"""A dataset's card and its HTML report."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import pyarrow as pa

from kinoseek.data.curate import text
from kinoseek.data.curate.rows import UNREADABLE, Candidate
from kinoseek.data.curate.score_stage import StillStage
from kinoseek.data.curate.scoring import score
from kinoseek.data.curate.settings import MIN_MOTION, Settings
from kinoseek.data.curate.tally import Tally
from kinoseek.data.curate.work import Work
from kinoseek.reports import render

_KEPT_EXAMPLES = 12
_DROPPED_EXAMPLES = 4
_BINS = 24

Measure = Callable[[Candidate], float | None]
_MEASURES: dict[str, Measure] = {
    "Length (s)": lambda row: row.seconds,
    "Caption (words)": lambda row: text.word_count(row.caption) if row.caption else None,
}
_COLUMN_TITLES = {
    "similarity": "Clip-caption similarity",
    "clip_score": "Frame-caption similarity",
    "motion": "Motion",
    "aesthetic": "Aesthetics",
    "height": "Height (pixels)",
    "fps": "Frames a second",
    "blur": "Blur",
    "brightness": "Brightness",
    "darkness": "Share of dark frames",
    "bars": "Share under black bars",
    "text_area": "Share under text",
    "watermark": "Share under fixed text",
}


class DatasetSummary(TypedDict):
    """The counts in `dataset.json`."""

    clips: int
    videos: int
    hours: float
    splits: dict[str, int]
    origins: dict[str, int]
    dropped: dict[str, int]
    vocabulary: dict[str, float | None]
    warnings: list[str]


@dataclasses.dataclass(frozen=True)
class _Histogram:
    bars: list[list[float]]  # each bin's heights in percent: of all rows, and of the kept ones
    low: float
    high: float


def describe(tally: Tally, videos: int, rules: Settings) -> DatasetSummary:
    captions = [row.caption or "" for row in tally.kept_sample.rows]
    tokens = [word.lower() for caption in captions for word in text.words(caption)]
    return DatasetSummary(
        clips=tally.clips,
        videos=videos,
        hours=tally.seconds / 3600,
        splits=dict(tally.splits),
        origins=dict(tally.origins),
        dropped=dict(tally.dropped.most_common()),
        vocabulary={"words": len(set(tokens)), "verbs": len(text.verbs(tokens)), "mtld": text.mtld(tokens)},
        warnings=list(_warnings(tally, videos, rules)),
    )


def _warnings(tally: Tally, videos: int, rules: Settings) -> Iterator[str]:
    """What would surprise somebody who trains on the set."""
    if not tally.clips:
        yield "No clip was kept."
        return
    if tally.stills + tally.photos > tally.clips / 2:
        advice = f"To drop them, use --set least_motion={MIN_MOTION:g}."
        yield f"{tally.stills + tally.photos} of the {tally.clips} clips are still pictures. {advice}"
    if tally.repeats >= tally.clips / 2:
        advice = "To drop them, use --set drop_duplicates=true."
        yield f"{tally.repeats} of the {tally.clips} clips repeat the footage of an earlier clip. {advice}"
    if not tally.splits["val"]:
        cause = f"Splits go by source video, and the clips come from {videos}. Add videos, or raise `val_share`."
        yield f"There are no validation rows. {cause if rules.val_share else '`val_share` is 0.'}"


def write_report(
    tally: Tally, facts: Mapping[str, object], scorers: Sequence[str], folder: Path, rules: Settings, work: Work
) -> None:
    examples = {"Kept": _spread(tally.kept_sample.rows, _KEPT_EXAMPLES)}
    for kind, _ in tally.dropped.most_common():
        examples[f"Dropped for {kind}"] = _spread(tally.dropped_samples[kind].rows, _DROPPED_EXAMPLES)
    _take_stills([row for group in examples.values() for row in group], rules, work)
    titles = _COLUMN_TITLES | {name: name for name in scorers}
    render("dataset.html", folder / "report.html", facts=facts, groups=examples, histograms=_histograms(tally, titles))
    render("dataset.md", folder / "README.md", facts=facts)


def _take_stills(rows: list[Candidate], rules: Settings, work: Work) -> None:
    """Scoring has cached a still of each clip that it saw. The others are decoded."""
    # Stages run only on live rows, and a failure here must not change a reason.
    copies = {row: dataclasses.replace(row, reason=None) for row in rows if row.reason_kind != UNREADABLE}
    scored = [copy for copy in copies.values() if copy.similarity is not None]
    if scored:
        score(scored, rules.model_copy(update={"exclude": None, "similarity_model": None}), work)
    lacking = [copy for copy in copies.values() if not copy.still]
    for copy, result in work.results("Taking stills", StillStage(), lacking).items():
        copy.still = result.data
    for row, copy in copies.items():
        row.still = copy.still


def _spread(rows: list[Candidate], count: int) -> list[Candidate]:
    """At most `count` rows, evenly spaced."""
    return rows if len(rows) <= count else [rows[at * len(rows) // count] for at in range(count)]


def _histograms(tally: Tally, titles: Mapping[str, str]) -> dict[str, _Histogram]:
    rows = tally.sample.rows
    table: pa.Table = tally.sample.table
    measured = {title: list(map(measure, rows)) for title, measure in _MEASURES.items()}
    measured |= {title: table[name].to_pylist() for name, title in titles.items()}
    is_kept = np.array([row.reason is None for row in rows])
    histograms = {}
    for title, cells in measured.items():
        values = np.array(cells, float)
        is_known = np.isfinite(values)
        if is_known.any():
            values = values.round(6)  # or a range within rounding error could not be divided
            counts, edges = np.histogram(values[is_known], _BINS)
            kept_counts, _ = np.histogram(values[is_known & is_kept], edges)
            heights = 100 * np.array([counts, kept_counts]) / counts.max()
            histograms[title] = _Histogram(heights.T.round(1).tolist(), edges[0], edges[-1])
    return histograms
