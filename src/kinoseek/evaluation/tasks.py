"""The tests that are scored from vectors: retrieval, classification and the localisation of steps."""

import collections
import math
from collections.abc import Sequence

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
from kinoseek.evaluation.trials import Miss, Sections, Trials


def retrieval(data: Dataset, results: Sequence[bytes], embedder: Embedder, dual_softmax: bool) -> list[Sections]:
    """The sections for plain scores, then for dual softmax if asked. A clip without a caption stays in the pool."""
    captions = data.column("caption")
    texts = [text for text in captions if text]
    clip_of_text = data.clip_of_row[[bool(text) for text in captions]]

    def sections(scores: Scores, to_video: Integers, to_text: Integers) -> Sections:
        def miss(text: int) -> Miss:
            right = clip_of_text[text]
            order = np.argsort(-scores.rows(slice(text, text + 1))[0])
            first = next(clip for clip in order if clip != right)
            return Miss(texts[text], int(to_video[text]), data.clips[right], data.clips[first])

        each_clip = np.arange(len(to_text))
        return {
            "text_to_video": Trials(to_video, clip_of_text, lambda at: retrieval_figures(to_video[at]), "R@1", miss),
            "video_to_text": Trials(to_text, each_clip, lambda at: retrieval_figures(to_text[at]), "R@1"),
        }

    plain = embedder.scores(texts, results)
    variants = [sections(plain, *retrieval_ranks(plain, clip_of_text))]
    if dual_softmax:
        over_texts = plain.dual_softmax(0)
        to_video, _ = retrieval_ranks(over_texts, clip_of_text)
        _, to_text = retrieval_ranks(plain.dual_softmax(1), clip_of_text)
        variants.append(sections(over_texts, to_video, to_text))
    return variants


def class_names(data: Dataset) -> list[str]:
    """The classes, sorted. Spellings that differ only in case or spacing are one, named by the first."""
    names: dict[str, str] = {}
    for label in data.table["label"].drop_null().unique().to_pylist():
        names.setdefault(_class_key(label), class_name(label))
    return sorted(names.values())


def _class_of_each_clip(data: Dataset, classes: Sequence[str]) -> Integers:
    number_of = {_class_key(name): number for number, name in enumerate(classes)}
    found = np.full(len(data.clips), -1)
    for clip, label in zip(data.clip_of_row, data.column("label"), strict=True):
        if label is None:
            raise DatasetError(f"{data.origin}: {data.clips[clip]} has no label.")
        number = number_of[_class_key(label)]
        if found[clip] not in (-1, number):
            raise DatasetError(f"{data.origin}: {data.clips[clip]} has two labels.")
        found[clip] = number
    return found


def _class_key(label: str) -> str:
    return class_name(label).replace(" ", "")


def classification(
    data: Dataset, results: Sequence[bytes], embedder: Embedder, classes: Sequence[str], prompts: Sequence[str]
) -> Sections:
    right = _class_of_each_clip(data, classes)
    scores = embedder.clip_vectors(results) @ class_vectors(embedder, classes, prompts).T
    ranks = ranks_in_rows(scores, right)

    def miss(clip: int) -> Miss:
        first = next(at for at in np.argsort(-scores[clip]) if at != right[clip])
        return Miss(classes[right[clip]], int(ranks[clip]), data.clips[clip], classes[first])

    each_clip = np.arange(len(ranks))
    return {"classification": Trials(ranks, each_clip, lambda at: accuracy_figures(ranks[at]), "top1", miss)}


def localisation(data: Dataset, results: dict[Clip, bytes], embedder: Embedder) -> Sections:
    """A trial is a step that the video shows. It is right if its chosen second is inside one of its spans."""
    spans: dict[tuple[str, Clip], dict[int, list[Clip]]] = collections.defaultdict(dict)
    for number, task, step in zip(data.clip_of_row, data.column("label"), data.column("step"), strict=True):
        clip = data.clips[number]
        spans[task, Clip(clip.path)].setdefault(step, []).append(clip)
    tasks = list(data.steps)
    trials: list[Miss] = []
    video_of_trial = []
    task_of_trial = []
    for number, ((task, video), shown) in enumerate(spans.items()):
        try:
            seconds = order_steps(embedder.floats(results[video]) @ embedder.texts(data.steps[task]).T)
        except MediaError as error:
            raise DatasetError(f"{video}: {error}.") from error
        for step, clips in shown.items():
            second = int(seconds[step])
            is_right = any(math.floor(clip.start) <= second < math.ceil(clip.end) for clip in clips)
            chosen = Clip(video.path, second, second + 1)
            trials.append(Miss(data.steps[task][step], 1 if is_right else 2, clips[0], chosen))
            video_of_trial.append(number)
            task_of_trial.append(tasks.index(task))
    ranks = np.array([trial.rank for trial in trials])
    task_numbers = np.array(task_of_trial)

    def figures_of(which: Integers) -> Figures:
        hits = np.bincount(task_numbers[which], ranks[which] == 1)
        counts = np.bincount(task_numbers[which])
        return {"recall": 100 * float(np.mean(hits[counts > 0] / counts[counts > 0]))}

    return {"localisation": Trials(ranks, np.array(video_of_trial), figures_of, "recall", trials.__getitem__)}
