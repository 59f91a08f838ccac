"""Fuse the signals' matches into moments, and judge how sure each is."""

import collections
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from kinoseek.core.types import Span
from kinoseek.library.tracks import EVERY_LOCATION
from kinoseek.signals.retrieval import Cuts, Match

_SNAP_SECONDS = 1.3  # half the gap between two looks
_MAX_LOG_ODDS = 30.0  # past this, softplus is the identity

SignalMatch = tuple[str, Match]  # with the name of the signal that gave it


@dataclass
class Moment:
    """A span of an asset, or all of it, with what each signal says of it."""

    asset: int
    span: Span | None
    matches: dict[str, Match] = field(default_factory=dict)

    @property
    def log_odds(self) -> float:
        """That it is a real match. Each signal is a chance of its own: it is real unless they are all wrong."""
        strength = sum(float(np.logaddexp(0, match.log_odds)) for match in self.matches.values())
        if strength == 0:
            return -math.inf
        together = strength if strength > _MAX_LOG_ODDS else math.log(math.expm1(strength))
        return together + sum(match.lift for match in self.matches.values())

    @property
    def lead(self) -> Match:
        return max(self.matches.values(), key=lambda match: match.log_odds)

    @property
    def location(self) -> int:
        """The one copy of the asset that the evidence is about, if any is."""
        bound = [match for match in self.matches.values() if match.location != EVERY_LOCATION]
        return max(bound, key=lambda match: match.log_odds).location if bound else EVERY_LOCATION

    @property
    def time(self) -> float | None:
        """The best instant that any signal names within the span."""
        start, end = self.span or (0.0, math.inf)
        for match in sorted(self.matches.values(), key=lambda match: -match.log_odds):
            if match.time is not None and start <= match.time <= end:
                return match.time
        return (start + end) / 2 if self.span else None

    def take(self, signal: str, match: Match) -> None:
        """Each signal counts once, with its best match."""
        held = self.matches.get(signal)
        if held is None or (match.log_odds, match.lift) > (held.log_odds, held.lift):
            self.matches[signal] = match


def fuse(matches: Iterable[SignalMatch]) -> list[Moment]:
    """Matches that overlap become one moment. It spans the surest of them, and any other that is not weak."""
    by_asset: dict[int, list[Moment]] = collections.defaultdict(list)
    for signal, match in sorted(matches, key=lambda pair: -pair[1].log_odds):
        assert match.span is not None
        moments = by_asset[match.asset]
        moment = next((moment for moment in moments if _belongs(signal, match, moment)), None)
        if moment is None:
            moment = Moment(match.asset, match.span)
            moments.append(moment)
        elif match.log_odds > 0 and moment.span:
            moment.span = (min(moment.span[0], match.span[0]), max(moment.span[1], match.span[1]))
        moment.take(signal, match)
    return [moment for moments in by_asset.values() for moment in moments]


def with_whole_asset_matches(moments: list[Moment], matches: list[SignalMatch]) -> list[Moment]:
    """One asset's moments, joined by what speaks of all of it, such as its name.

    Where that alone is convincing, the asset is one moment, whole. It does not make every shot in it a match.
    """
    whole = Moment(matches[0][1].asset, None)
    for signal, match in matches:
        whole.take(signal, match)
    is_convincing = whole.log_odds > 0
    joining = [moment for moment in moments if moment.log_odds > 0] if is_convincing else moments
    if is_convincing and not joining:
        best = max(moments, key=lambda moment: moment.log_odds, default=whole)
        whole.matches = best.matches | whole.matches
        return [whole]
    for moment in joining:
        for signal, match in whole.matches.items():
            moment.take(signal, match)
    return moments


def snapped(span: Span, cuts: Cuts) -> Span:
    """A rough span, with each edge moved to a cut that lies near it."""
    start, end = span
    for shot_end, shot_start in cuts[np.abs(cuts[:, 1] - start) <= _SNAP_SECONDS].tolist():
        if max(shot_end, shot_start) < (span[0] + span[1]) / 2:
            start = shot_start
    for shot_end, _ in cuts[np.abs(cuts[:, 0] - end) <= _SNAP_SECONDS][::-1].tolist():
        if shot_end > (span[0] + span[1]) / 2:
            end = shot_end
    return start, end


def overlap(one: Span | None, other: Span | None) -> bool:
    """By more than half of the shorter, which is more than the slack between subtitle lines. None is everything."""
    if one is None or other is None:
        return True
    shared = min(one[1], other[1]) - max(one[0], other[0])
    shorter = min(one[1] - one[0], other[1] - other[0])
    return shared > shorter / 2 or (shorter == 0 and shared >= 0)


def _belongs(signal: str, match: Match, moment: Moment) -> bool:
    """A long shot holds only one of the lines said during it; the others are moments of their own."""
    held = moment.matches.get(signal)
    return overlap(match.span, held.span if held else moment.span)
