"""A dataset's card and its HTML report."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinoseek.data.curate import text
from kinoseek.data.curate.rows import UNREADABLE, Candidate, candidates
from kinoseek.data.curate.score_stage import ScoreStage, StillStage
from kinoseek.data.curate.settings import MIN_MOTION, Settings
from kinoseek.data.curate.tally import Tally
from kinoseek.data.curate.work import Work
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import resolve
from kinoseek.pipeline.runner import result_key
from kinoseek.reports import render

_KEPT_EXAMPLES = 12
_DROPPED_EXAMPLES = 4
_BINS = 24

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
    captions = tally.kept_sample.table["caption"].to_pylist() if tally.clips else []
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
    examples = {"Kept": _spread(tally.kept_sample.table, _KEPT_EXAMPLES)}
    for kind, _ in tally.dropped.most_common():
        examples[f"Dropped for {kind}"] = _spread(tally.dropped_samples[kind].table, _DROPPED_EXAMPLES)
    _take_stills([row for group in examples.values() for row in group], rules, work)
    titles = _COLUMN_TITLES | {name: name for name in scorers}
    histograms = _histograms(tally.sample.table, titles)
    render("dataset.html", folder / "report.html", facts=facts, groups=examples, histograms=histograms)
    render("dataset.md", folder / "README.md", facts=facts)


def _take_stills(rows: list[Candidate], rules: Settings, work: Work) -> None:
    """Scoring has cached a still of each clip that it saw. The others are decoded."""
    scoring = ScoreStage(Encoder(resolve(rules.score_model))) if any(row.similarity for row in rows) else None
    for row in rows:
        scored = scoring and work.cached(row.path, result_key(scoring, row.clip))
        row.still = scoring.unpack(scored.data)[1] if scoring and scored else None
    lacking = [row for row in rows if not row.still and row.reason_kind != UNREADABLE]
    # Stages run only on live rows, and a failure here must not change a reason.
    row_of_copy = {dataclasses.replace(row, reason=None): row for row in lacking}
    for copy, result in work.results("Taking stills", StillStage(), list(row_of_copy)).items():
        row_of_copy[copy].still = result.data


def _spread(table: pa.Table, count: int) -> list[Candidate]:
    """At most `count` rows, evenly spaced."""
    count = min(count, len(table))
    return candidates(table.take([at * len(table) // count for at in range(count)])) if count else []


def _histograms(table: pa.Table, titles: Mapping[str, str]) -> dict[str, _Histogram]:
    measured = {
        "Length (s)": pc.subtract(table["end"], table["start"]).to_pylist(),
        "Caption (words)": [text.word_count(caption) if caption else None for caption in table["caption"].to_pylist()],
    }
    measured |= {title: table[name].to_pylist() for name, title in titles.items()}
    is_kept = table["reason"].is_null().to_numpy()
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
