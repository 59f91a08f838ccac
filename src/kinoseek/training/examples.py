"""From datasets to the examples that are trained and validated on."""

import collections
import dataclasses
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

from kinoseek.core.errors import DatasetError
from kinoseek.core.types import Clip
from kinoseek.data.readers.table import Dataset, shuffled_sources
from kinoseek.evaluation.labels import class_name

log = logging.getLogger(__name__)

_MOST_VALIDATION_SOURCES = 1000


@dataclass(frozen=True, slots=True)
class Example:
    clip: Clip
    captions: tuple[str, ...]  # its class name, if it has only a label
    label: str | None
    source: str
    dataset: int  # which of the DATA arguments


@dataclass(frozen=True)
class Examples:
    training: list[Example]
    validation: list[Example]


def split_examples(
    datasets: Sequence[Dataset], split: str | None, validation_share: float, fraction: float, seed: int
) -> Examples:
    """No source video is on both sides, and a test split is on neither unless `split` names it.

    A smaller `fraction` gives a subset of a larger one's training videos, and the same validation.
    """
    training: list[Example] = []
    validation: list[Example] = []
    for number, data in enumerate(datasets):
        if split:
            training += _examples(data.select(split, ()), number)
            continue
        names = data.column("split")
        if not any(usable := [name in (None, "train") for name in names]):
            raise DatasetError(
                f"{data.origin} has no training split, only {', '.join(data.splits)}. Name one with --split."
            )
        training += _examples(data.where(usable), number)
        validation += _examples(data.where([name == "val" for name in names]), number)

    def shuffled(examples: list[Example]) -> list[str]:
        return shuffled_sources((example.source for example in examples), seed)

    sources = {example.source for example in training}
    validation = [example for example in validation if example.source not in sources]
    if validation:
        held = set(shuffled(validation)[:_MOST_VALIDATION_SOURCES])
    else:
        validation = training
        held = set(shuffled(training)[: min(round(validation_share * len(sources)), _MOST_VALIDATION_SOURCES)])
    training, kept = [example for example in training if example.source not in held], set()
    for number in range(len(datasets)):
        own = shuffled([example for example in training if example.dataset == number])
        kept.update(own[: math.ceil(fraction * len(own))])
    return Examples([e for e in training if e.source in kept], [e for e in validation if e.source in held])


def merge_short_lines(examples: list[Example], least_seconds: float) -> list[Example]:
    """Lengthen each line of narration by the neighbour that adds less, the earlier on a tie. Words keep their order."""
    merged, by_video = [], collections.defaultdict(list)
    for example in examples:
        by_video[example.clip.path].append(example)
    for lines in by_video.values():
        lines.sort(key=lambda line: line.clip.start)
        for at, line in enumerate(lines):
            first = last = at
            while lines[last].clip.end - lines[first].clip.start < least_seconds and last - first + 1 < len(lines):
                back = lines[last].clip.end - lines[first - 1].clip.start if first else math.inf
                if last + 1 == len(lines) or (first and back <= lines[last + 1].clip.end - lines[first].clip.start):
                    first -= 1
                else:
                    last += 1
            if first < last:
                text = " ".join(other.captions[0] for other in lines[first : last + 1])
                clip = Clip(line.clip.path, lines[first].clip.start, lines[last].clip.end)
                line = dataclasses.replace(line, clip=clip, captions=(text,))
            merged.append(line)
    return merged


def without_unreadable(examples: Examples, reasons: dict[Clip, str]) -> Examples:
    for clip, reason in list(reasons.items())[:20]:
        log.warning("Skipping %s: %s", clip, reason)
    kept = Examples(*([e for e in side if e.clip not in reasons] for side in (examples.training, examples.validation)))
    if len(kept.training) < 2:
        raise DatasetError(f"Training needs at least 2 readable clips, and there are {len(kept.training)}.")
    return kept


def _examples(data: Dataset, number: int) -> list[Example]:
    rows = collections.defaultdict(list)
    for clip, *row in zip(data.clip_of_row, *map(data.column, ("caption", "label", "source")), strict=True):
        rows[clip].append(row)
    examples = []
    for clip, own in rows.items():
        label = next((class_name(label) for _, label, _ in own if label), None)
        captions = tuple(caption for caption, *_ in own if caption) or (label or "",)
        examples.append(Example(data.clips[clip], captions, label, own[0][2], number))
    return examples
