"""From datasets to the examples that are trained and validated on."""

import collections
import dataclasses
import logging
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kinoseek.core.errors import DatasetError
from kinoseek.core.types import Clip
from kinoseek.data.readers.table import Dataset, shuffled_sources
from kinoseek.evaluation.labels import class_name
from kinoseek.pipeline.stage import Outcome

log = logging.getLogger(__name__)

_MAX_VALIDATION_SOURCES = 1000
_MAX_LISTED = 20


@dataclass(frozen=True, slots=True)
class TrainingExample:
    """One clip with all its captions."""

    clip: Clip
    captions: tuple[str, ...]  # its class name, if it has only a label
    label: str | None
    source: bytes
    dataset: int  # which of the DATA arguments


@dataclass(frozen=True)
class SplitExamples:
    """The examples to train on, and those that are held back."""

    training: list[TrainingExample]
    validation: list[TrainingExample]

    @property
    def all(self) -> list[TrainingExample]:
        return self.training + self.validation

    @property
    def captions(self) -> list[str]:
        """Those that are trained on."""
        return [caption for example in self.training for caption in example.captions]

    @property
    def clips(self) -> list[Clip]:
        """The distinct clips of both sides."""
        return list(dict.fromkeys(example.clip for example in self.all))


def clip_examples(data: Dataset, dataset: int) -> list[TrainingExample]:
    """One example for each clip of a table that has a caption or a label."""
    captions = data.column("caption")
    labels = data.column("label")
    sources = data.column("source")
    rows_of_clip = collections.defaultdict(list)
    for row, clip in enumerate(data.clip_of_row):
        rows_of_clip[clip].append(row)
    examples = []
    for clip, rows in rows_of_clip.items():
        label = next((class_name(labels[row]) for row in rows if labels[row]), None)
        texts = tuple(captions[row] for row in rows if captions[row]) or (label or "",)
        if texts != ("",):
            examples.append(TrainingExample(data.clips[clip], texts, label, os.fsencode(sources[rows[0]]), dataset))
    if len(examples) < len(rows_of_clip):
        log.warning("%d clips of %s have no caption or label.", len(rows_of_clip) - len(examples), data.origin)
    return examples


def split_examples(
    datasets: Sequence[Dataset],
    split: str | None,
    validation_share: float,
    fraction: float,
    seed: int,
    examples_of: Callable[[Dataset, int], list[TrainingExample]] = clip_examples,
) -> SplitExamples:
    """Divide the data. No source video is on both sides, and a test split is on neither unless `split` names it.

    A smaller `fraction` gives a subset of a larger one's training videos, and the same validation.
    """
    training: list[TrainingExample] = []
    validation: list[TrainingExample] = []
    for number, data in enumerate(datasets):
        if split:
            training += examples_of(data.select(split, ()), number)
            continue
        names = data.column("split")
        usable = [name in (None, "train") for name in names]
        if not any(usable):
            raise DatasetError(
                f"{data.origin} has no training split, only {', '.join(data.splits)}. Name one with --split."
            )
        training += examples_of(data.where(usable), number)
        validation += examples_of(data.where([name == "val" for name in names]), number)

    sources = {example.source for example in training}
    validation = [example for example in validation if example.source not in sources]
    if validation:
        held_back = set(_shuffled_sources(validation, seed)[:_MAX_VALIDATION_SOURCES])
    else:
        validation = training
        count = min(round(validation_share * len(sources)), _MAX_VALIDATION_SOURCES)
        held_back = set(_shuffled_sources(training, seed)[:count])
    training = [example for example in training if example.source not in held_back]
    kept = set()
    for number in range(len(datasets)):
        own = _shuffled_sources([example for example in training if example.dataset == number], seed)
        kept.update(own[: math.ceil(fraction * len(own))])
    return SplitExamples(
        training=[example for example in training if example.source in kept],
        validation=[example for example in validation if example.source in held_back],
    )


def _shuffled_sources(examples: list[TrainingExample], seed: int) -> list[bytes]:
    return [os.fsencode(name) for name in shuffled_sources((os.fsdecode(e.source) for e in examples), seed)]


def merge_short_lines(examples: list[TrainingExample], min_seconds: float) -> list[TrainingExample]:
    """Lengthen each line of narration by the neighbour that adds less, the earlier on a tie. Words keep their order."""
    by_video = collections.defaultdict(list)
    for example in examples:
        by_video[example.clip.path].append(example)
    merged = []
    for lines in by_video.values():
        lines.sort(key=lambda line: line.clip.start)
        merged += [_lengthened(lines, number, min_seconds) for number in range(len(lines))]
    return merged


def _lengthened(lines: list[TrainingExample], number: int, min_seconds: float) -> TrainingExample:
    def seconds(first: int, last: int) -> float:
        return lines[last].clip.end - lines[first].clip.start

    first = last = number
    while seconds(first, last) < min_seconds and last - first + 1 < len(lines):
        is_at_end = last + 1 == len(lines)
        if is_at_end or (first > 0 and seconds(first - 1, last) <= seconds(first, last + 1)):
            first -= 1
        else:
            last += 1
    if first == last:
        return lines[number]
    text = " ".join(line.captions[0] for line in lines[first : last + 1])
    clip = Clip(lines[number].clip.path, lines[first].clip.start, lines[last].clip.end)
    return dataclasses.replace(lines[number], clip=clip, captions=(text,))


def unreadable_clips(outcomes: Iterable[Outcome]) -> dict[Clip, str]:
    """Why each clip that failed did. A drive that has gone stops the run, which would learn from a part of its data."""
    reasons = {}
    for outcome in outcomes:
        if outcome.offline:
            raise DatasetError(f"The drive or folder of {outcome.clip.path} has gone: {outcome.reason}.")
        if outcome.result is None:
            reasons[outcome.clip] = outcome.reason
    return reasons


def without_unreadable(examples: SplitExamples, reasons: dict[Clip, str]) -> SplitExamples:
    for clip, reason in list(reasons.items())[:_MAX_LISTED]:
        log.warning("Skipping %s: %s", clip, reason)
    training = [example for example in examples.training if example.clip not in reasons]
    if len(training) < 2:
        raise DatasetError(f"Training needs at least 2 readable clips, and there are {len(training)}.")
    return SplitExamples(training, [example for example in examples.validation if example.clip not in reasons])
