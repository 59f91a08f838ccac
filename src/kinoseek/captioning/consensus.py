"""Rank candidate captions by how well each agrees with all the others (minimum Bayes risk decoding).

A small model's guesses differ from draw to draw and from frame to frame, and what is really there recurs.
"""

import collections
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kinoseek.captioning.wording import is_vague, ngrams, word_count, words
from kinoseek.models.conversation import Answer

MIN_WORDS = 5  # fewer seldom name both a subject and what it does
_LENGTH_SIGMA = 6
_COMMON_WEIGHT = 0.2
# Words that fit nearly any clip, so that agreeing on them shows little.
_COMMON = frozenset(
    """a an the this that these there it its he she they his her their another other some one two someone something
    is are was were be being been has have had and or but while as who which of in on at to for from with by into
    onto over under up down out off about around through towards behind front next each
    man woman person people men women group doing standing sitting looking holding wearing""".split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class Weighted:
    """A sentence as weighted runs of one to four words, which CIDEr-D compares (Vedantam et al., arXiv:1411.5726)."""

    runs: list[dict[tuple[str, ...], float]]
    norms: list[float]
    length: int

    @classmethod
    def of(cls, tokens: Sequence[str], weight: Callable[[tuple[str, ...]], float]) -> "Weighted":
        runs = [{run: count * weight(run) for run, count in counts.items()} for counts in ngrams(tokens)]
        return cls(runs, [math.hypot(*weights.values()) or 1 for weights in runs], len(tokens))

    def likeness(self, reference: "Weighted") -> float:
        """From 0 to 1. Repeating a word earns nothing, and a different length costs."""
        cosines = [
            sum(min(value, theirs[run]) * theirs[run] for run, value in ours.items() if run in theirs) / (norm * other)
            for ours, norm, theirs, other in zip(self.runs, self.norms, reference.runs, reference.norms, strict=True)
        ]
        return sum(cosines) / len(cosines) * math.exp(-((self.length - reference.length) ** 2) / (2 * _LENGTH_SIGMA**2))


def ranked(answers: Sequence[Answer]) -> list[str]:
    """The answers that are fittest to be a caption, best first. All answers vote."""
    votes: collections.Counter[str] = collections.Counter()
    for answer in answers:
        votes[answer.text] += answer.votes
    weighted = {text: Weighted.of(words(text.lower()), _weight) for text in votes}

    def support(text: str) -> float:
        return sum(count * weighted[text].likeness(weighted[other]) for other, count in votes.items())

    best_fitness = max(map(_fitness, answers), default=None)
    fittest = dict.fromkeys(answer.text for answer in answers if _fitness(answer) == best_fitness)
    return sorted(fittest, key=support, reverse=True)


def _fitness(answer: Answer) -> tuple[bool, ...]:
    return bool(answer.text), answer.is_finished, word_count(answer.text) >= MIN_WORDS, not is_vague(answer.text)


def _weight(run: tuple[str, ...]) -> float:
    return _COMMON_WEIGHT if _COMMON.issuperset(run) else 1.0
