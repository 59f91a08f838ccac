"""Find a sentence's span within its video, with the same call as the `search` command."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from kinoseek.api.library import Library
from kinoseek.core.errors import UsageError
from kinoseek.core.folders import cache_folder
from kinoseek.core.progress import OnProgress, Progress
from kinoseek.core.types import Clip, Integers
from kinoseek.data.readers.table import QUERY_ID, Dataset
from kinoseek.evaluation.metrics import Figures, moment_figures, recall_name, temporal_iou
from kinoseek.evaluation.trials import Miss, Sections, Trials
from kinoseek.models.encoder import frame_model
from kinoseek.models.naming import ModelRef

_HEADLINE_IOU = 0.5
_MAX_SCRATCH_LIBRARIES = 4
_QUOTATION_MARKS = re.compile(r'["\u201c\u201d\u201e\u00ab\u00bb]')


@dataclass(frozen=True)
class MomentQuery:
    """A sentence, and the spans of one video that are right for it."""

    sentence: str
    answers: list[Clip]

    @property
    def video(self) -> Path:
        return self.answers[0].path


def moment_queries(data: Dataset) -> list[MomentQuery]:
    """Each row is a query, except that rows of one video with the same `query_id` are one."""
    queries: dict[object, MomentQuery] = {}
    rows = zip(data.clip_of_row, data.column("caption"), data.column(QUERY_ID), strict=True)
    for row, (number, sentence, query_id) in enumerate(rows):
        if sentence:
            clip = data.clips[number]
            key = row if query_id in (None, "") else (clip.path, str(query_id))
            queries.setdefault(key, MomentQuery(sentence, [])).answers.append(clip)
    return list(queries.values())


@contextlib.contextmanager
def scratch_library(model: ModelRef, videos: Sequence[Path]) -> Iterator[Library]:
    """A library in the cache folder for just these videos, so that no other footage can sway the result."""
    names = [frame_model(model).revision, *sorted(map(str, videos))]
    folder = cache_folder() / "moments" / xxhash.xxh3_64_hexdigest(os.fsencode("\0".join(names)))
    folder.mkdir(parents=True, exist_ok=True)
    os.utime(folder)
    newest_first = sorted(folder.parent.iterdir(), key=lambda path: -path.stat().st_mtime)
    for stale in newest_first[_MAX_SCRATCH_LIBRARIES:]:
        shutil.rmtree(stale, ignore_errors=True)
    with Library(folder, model=model.name) as library:
        yield library


def index_videos(library: Library, videos: Sequence[Path], on_progress: OnProgress) -> dict[Clip, str]:
    """Index them. Returns why each that cannot be searched cannot."""
    present = [video.resolve() for video in videos if video.is_file()]
    library.index(present, on_progress=on_progress)
    status_of = {status.path: status for status in library.status()}
    problems = {}
    for video in videos:
        status = status_of.get(video.resolve()) if video.is_file() else None
        if status is None:
            problems[Clip(video)] = "not found"
        elif status.state not in ("indexed", "partial"):
            problems[Clip(video)] = status.reason or status.state
    return problems


def moments(queries: Sequence[MomentQuery], library: Library, on_progress: OnProgress) -> Sections:
    """A trial's IoU is that of its first hit with the nearest right span. No hit counts as 0."""
    hits = []
    for done, query in enumerate(queries):
        on_progress(Progress("Searching", done, len(queries), done / len(queries)))
        hits.append(_first_hit(library, query))
    ious = np.array([_best_iou(hit, query) for hit, query in zip(hits, queries, strict=True)])
    ranks = np.where(ious >= _HEADLINE_IOU, 1, 2)
    _, videos = np.unique([str(query.video) for query in queries], return_inverse=True)

    def figures_of(which: Integers) -> Figures:
        return moment_figures(ious[which])

    def miss(trial: int) -> Miss:
        return Miss(queries[trial].sentence, int(ranks[trial]), queries[trial].answers[0], hits[trial] or "nothing")

    return {"moments": Trials(ranks, videos, figures_of, recall_name(_HEADLINE_IOU), miss)}


def _first_hit(library: Library, query: MomentQuery) -> Clip | None:
    sentence = _QUOTATION_MARKS.sub("", query.sentence)  # an annotator's quotes are not a demand for those words
    try:
        hits = library.search(sentence, within=query.video.resolve(), top=1)
    except UsageError:  # a sentence that `search` refuses is one that a user could not find either
        return None
    return Clip(query.video, hits[0].start, hits[0].end) if hits else None


def _best_iou(hit: Clip | None, query: MomentQuery) -> float:
    if hit is None:
        return 0.0
    return max(temporal_iou((hit.start, hit.end), (answer.start, answer.end)) for answer in query.answers)
