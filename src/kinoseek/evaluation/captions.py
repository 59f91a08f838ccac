"""Score machine captions against people's, by the measures of COCO's caption benchmark that need no Java."""

import collections
import functools
import math
import operator
import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from kinoseek.captioning.consensus import MIN_WORDS, Weighted
from kinoseek.captioning.settings import CaptionSettings
from kinoseek.captioning.wording import ngrams, word_count
from kinoseek.core.errors import DatasetError
from kinoseek.core.types import Clip, Integers, PathLike
from kinoseek.data.readers.table import Dataset
from kinoseek.evaluation.metrics import Figures
from kinoseek.evaluation.trials import Miss, Trials
from kinoseek.models.naming import ModelRef, resolve

Tokens = list[str]

# As the Penn Treebank splits English: "isn't" is "is n't", "man's" is "man 's", and "t-shirt" and "3.5" stay whole.
_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|(?<=\w)'(?:s|m|d|re|ve|ll)\b|\d+(?:[.,:]\d+)+|\w+(?:-\w+)*")
_ROUGE_BETA = 1.2


def captioner_ref(model: PathLike | None, rules: CaptionSettings) -> ModelRef:
    """The model to test, which by default is the settings' own. One at an endpoint has no known revision."""
    name = str(model or rules.caption_model)
    return ModelRef(name, "") if rules.endpoint else resolve(name)


def references_of(data: Dataset) -> dict[Clip, list[str]]:
    """People's captions of each clip that has any."""
    references = collections.defaultdict(list)
    for number, text in zip(data.clip_of_row, data.column("caption"), strict=True):
        if text:
            references[data.clips[number]].append(text)
    if len(references) < 2:
        raise DatasetError(f"{data.origin} needs two clips with captions, as CIDEr weighs words by their rarity.")
    return dict(references)


def caption_trials(captions: Mapping[Clip, str], references: Mapping[Clip, Sequence[str]]) -> Trials:
    """A trial for each clip. Its rank is its place by CIDEr, so that a report shows the worst."""
    clips = list(references)
    written = [tokens_of(captions[clip]) for clip in clips]
    wanted = [list(map(tokens_of, references[clip])) for clip in clips]
    ciders = 100 * _cider_scores(written, wanted)
    rouges = 100 * np.array(list(map(_rouge_l, written, wanted)))
    bleu_counts = np.array(list(map(_bleu_counts, written, wanted)))
    lengths = np.array([word_count(captions[clip]) for clip in clips])
    ranks = 1 + np.argsort(np.argsort(-ciders, kind="stable"))

    def figures_of(which: Integers) -> Figures:
        return {
            "CIDEr": float(ciders[which].mean()),
            "BLEU-4": 100 * _bleu(bleu_counts[which].sum(0)),
            "ROUGE-L": float(rouges[which].mean()),
            "words": float(lengths[which].mean()),
            "short": 100 * float(np.mean(lengths[which] < MIN_WORDS)),
        }

    def miss(trial: int) -> Miss:
        clip = clips[trial]
        return Miss(references[clip][0], int(ranks[trial]), clip, captions[clip])

    return Trials(ranks, np.arange(len(clips)), figures_of, "CIDEr", miss, scores=ciders)


def tokens_of(text: str) -> Tokens:
    """Its words in lower case, without punctuation."""
    return _TOKEN.findall(text.lower().replace("\u2019", "'"))


def _cider_scores(written: Sequence[Tokens], wanted: Sequence[Sequence[Tokens]]) -> NDArray[np.floating]:
    """CIDEr-D. A run of words weighs more, the fewer clips' references have it."""
    clips_with: collections.Counter[tuple[str, ...]] = collections.Counter()
    for references in wanted:
        clips_with.update({run for tokens in references for counts in ngrams(tokens) for run in counts})

    def weighted(tokens: Tokens) -> Weighted:
        return Weighted.of(tokens, lambda run: math.log(len(wanted) / max(1, clips_with[run])))

    pairs = zip(map(weighted, written), wanted, strict=True)
    return np.array([10 * np.mean([own.likeness(weighted(tokens)) for tokens in others]) for own, others in pairs])


def _bleu_counts(tokens: Tokens, references: Sequence[Tokens]) -> list[int]:
    """The runs of one to four words that a reference has, all such runs, and the nearest reference's length."""
    allowed = [functools.reduce(operator.or_, counts) for counts in zip(*map(ngrams, references), strict=True)]
    own = ngrams(tokens)
    nearest = min(map(len, references), key=lambda length: (abs(length - len(tokens)), length))
    matches = [(counts & most).total() for counts, most in zip(own, allowed, strict=True)]
    return [*matches, *(counts.total() for counts in own), nearest]


def _bleu(counts: Integers) -> float:
    """BLEU-4 of a whole set, from the sum of its `_bleu_counts` (Papineni et al. 2002)."""
    matches, totals, reference_length = counts[:4], counts[4:8], counts[8]
    if not matches.all():
        return 0.0
    brevity = min(1.0, math.exp(1 - reference_length / totals[0]))
    return brevity * float(np.prod(matches / totals)) ** 0.25


def _rouge_l(tokens: Tokens, references: Sequence[Tokens]) -> float:
    """The F-measure of the best precision and the best recall of a longest common subsequence (Lin 2004)."""
    shared = [(_common_length(tokens, reference), len(reference)) for reference in references]
    precision = max(length for length, _ in shared) / max(1, len(tokens))
    recall = max(length / max(1, whole) for length, whole in shared)
    if not precision:
        return 0.0
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def _common_length(first: Tokens, second: Tokens) -> int:
    """The length of the longest subsequence that both have."""
    above = [0] * (len(second) + 1)
    for word in first:
        row = [0]
        for at, other in enumerate(second):
            row.append(above[at] + 1 if word == other else max(row[at], above[at + 1]))
        above = row
    return above[-1]
