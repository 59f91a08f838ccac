"""The three kinds of test. Each turns a dataset into trials: queries with the rank that they reached."""

import collections
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kinoseek.core.errors import DatasetError, MediaError
from kinoseek.core.types import Clip, Integers
from kinoseek.data.readers.table import Dataset
from kinoseek.evaluation.embedding import Embedder
from kinoseek.evaluation.labels import class_name, class_vectors
from kinoseek.evaluation.metrics import (
    Figures,
    Scores,
    accuracy_figures,
    ranks_in_rows,
    retrieval_figures,
    retrieval_ranks,
)
from kinoseek.evaluation.steps import order_steps


@dataclass(frozen=True)
class Miss:
    query: str
    rank: int
    right: Clip
    instead: Clip | str  # what came first


@dataclass(frozen=True)
class Trials:
    ranks: Integers
    groups: Integers  # trials on one clip are not independent
    summary: Callable[[Integers, Integers], Figures]  # of some trials' ranks, given with their numbers
    miss: Callable[[int], Miss] | None = field(default=None)

    def figures(self, which: Integers | None = None) -> Figures:
        which = np.arange(len(self.ranks)) if which is None else which
        return self.summary(self.ranks[which], which)


def retrieval(
    data: Dataset, results: Sequence[bytes], embedder: Embedder, dual_softmax: bool
) -> list[dict[str, Trials]]:
    """Plain scores, then dual softmax if asked. A clip without a caption stays in the pool."""
    captions = data.column("caption")
    texts = [text for text in captions if text]
    owners = data.clip_of_row[[bool(text) for text in captions]]
    scores = embedder.scores(texts, results)

    def both_ways(to_video: Integers, to_text: Integers, ranked: Scores) -> dict[str, Trials]:
        def miss(text: int) -> Miss:
            order = np.argsort(-ranked.rows(slice(text, text + 1))[0])
            first = next(clip for clip in order if clip != owners[text])
            return Miss(texts[text], int(to_video[text]), data.clips[owners[text]], data.clips[first])

        return {
            "text_to_video": Trials(to_video, owners, lambda ranks, _: retrieval_figures(ranks), miss),
            "video_to_text": Trials(to_text, np.arange(len(to_text)), lambda ranks, _: retrieval_figures(ranks)),
        }

    variants = [both_ways(*retrieval_ranks(scores, owners), scores)]
    if dual_softmax:
        over_texts, over_clips = scores.dual_softmax(0), scores.dual_softmax(1)
        variants.append(
            both_ways(retrieval_ranks(over_texts, owners)[0], retrieval_ranks(over_clips, owners)[1], over_texts)
        )
    return variants


def class_names(data: Dataset) -> list[str]:
    """Spellings that differ only in case or spacing are one class."""
    names = {
        _class_key(label): class_name(label) for label in reversed(data.table["label"].drop_null().unique().to_pylist())
    }
    return sorted(names.values())


def class_numbers(data: Dataset, classes: Sequence[str]) -> Integers:
    """The class of each clip."""
    number_of, found = {_class_key(name): at for at, name in enumerate(classes)}, np.full(len(data.clips), -1)
    for clip, label in zip(data.clip_of_row, data.column("label"), strict=True):
        if label is None or found[clip] not in (-1, number_of[_class_key(label)]):
            raise DatasetError(f"{data.origin}: {data.clips[clip]} has {'two labels' if label else 'no label'}.")
        found[clip] = number_of[_class_key(label)]
    return found


def _class_key(label: str) -> str:
    return class_name(label).replace(" ", "")


def classification(
    data: Dataset, results: Sequence[bytes], embedder: Embedder, classes: Sequence[str], prompts: Sequence[str]
) -> dict[str, Trials]:
    right = class_numbers(data, classes)
    scores = embedder.clip_vectors(results) @ class_vectors(embedder, classes, prompts).T
    ranks = ranks_in_rows(scores, right)

    def miss(clip: int) -> Miss:
        first = next(at for at in np.argsort(-scores[clip]) if at != right[clip])
        return Miss(classes[right[clip]], int(ranks[clip]), data.clips[clip], classes[first])

    return {"classification": Trials(ranks, np.arange(len(ranks)), lambda ranks, _: accuracy_figures(ranks), miss)}


def localisation(data: Dataset, results: dict[Clip, bytes], embedder: Embedder) -> dict[str, Trials]:
    """A trial is a step that the video shows. It ranks 1 if its chosen second is inside it, else 2."""
    spans: dict[tuple[str, Clip], dict[int, list[Clip]]] = collections.defaultdict(dict)
    for row, task, step in zip(data.clip_of_row, data.column("label"), data.column("step"), strict=True):
        spans[task, Clip(data.clips[row].path)].setdefault(step, []).append(data.clips[row])
    tasks, trials, misses = list(data.steps), [], []
    for number, ((task, video), shown) in enumerate(spans.items()):
        try:
            seconds = order_steps(embedder.floats(results[video]) @ embedder.texts(data.steps[task]).T)
        except MediaError as error:
            raise DatasetError(f"{video}: {error}.") from error
        for step, clips in shown.items():
            second = int(seconds[step])
            rank = 2 - any(math.floor(clip.start) <= second < math.ceil(clip.end) for clip in clips)
            trials.append((rank, number, tasks.index(task)))
            misses.append(Miss(data.steps[task][step], rank, clips[0], Clip(video.path, second, second + 1)))
    ranks, videos, task_of = np.array(trials).T

    def summary(ranks: Integers, which: Integers) -> Figures:
        hits, counts = np.bincount(task_of[which], ranks == 1), np.bincount(task_of[which])
        return {"recall": 100 * float(np.mean(hits[counts > 0] / counts[counts > 0]))}

    return {"localisation": Trials(ranks, videos, summary, misses.__getitem__)}
