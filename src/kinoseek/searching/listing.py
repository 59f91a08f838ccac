"""Turn ranked moments into hits: one place for each piece of footage, at a copy that is at hand."""

import bisect
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from kinoseek.core.remote import as_path
from kinoseek.library.assets import asset_name
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.mounts import Mounts, Place
from kinoseek.library.tracks import EVERY_LOCATION
from kinoseek.searching.hits import Evidence, Hit
from kinoseek.searching.moments import Moment, overlap
from kinoseek.searching.scope import Selection
from kinoseek.searching.transcodes import Footage, are_transcodes, length_tolerance
from kinoseek.signals.facts.track import facts_of
from kinoseek.signals.retrieval import Match, Query

_TELLING_LOG_ODDS = -1.0  # weaker evidence is not shown beside stronger
_MAX_COMPARISONS = 20  # for each moment, with others of its length
_SPEECH = "speech"  # the evidence that is also given as `said`


@dataclass
class _Entry:
    """One place among the hits."""

    moment: Moment
    footage: list[Footage] = field(default_factory=list)  # its own first, then its transcodes


class Listing:
    """The hits of one query, as they are gathered."""

    def __init__(self, catalogue: Catalogue, selection: Selection, query: Query, dim: int) -> None:
        self._catalogue = catalogue
        self._selection = selection
        self._query = query
        self._dim = dim
        self._entries: list[_Entry] = []
        self._entries_of: dict[int, list[_Entry]] = {}  # by asset
        self._lengths: list[tuple[float, int]] = []  # of the listed assets, in rising order, with their ids
        self._footage: dict[int, Footage | None] = {}
        self._transcodes: dict[int, list[int]] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def join(self, moment: Moment) -> bool:
        """Whether a moment needs no place of its own: it is listed already, as a transcode's, or cannot be listed."""
        footage = self._footage_of(moment.asset)
        if footage is None or not _holds_for_any(moment, footage):
            return True
        if moment.span and moment.span[0] > footage.asset.info.duration and not footage.asset.info.damage:
            return True  # subtitles of a longer cut
        for asset in (moment.asset, *self._transcodes_of(footage)):
            for entry in self._entries_of.get(asset, ()):
                is_same_place = self._query.one_per_asset or overlap(entry.moment.span, moment.span)
                is_same_file = self._query.one_per_asset and asset == moment.asset
                if is_same_file or (is_same_place and _adds_nothing(moment, entry.moment)):
                    if footage not in entry.footage:
                        entry.footage.append(footage)
                    return True
        return False

    def add(self, moment: Moment) -> None:
        """After `join` has refused it."""
        footage = self._footage[moment.asset]
        assert footage is not None
        self._entries.append(_Entry(moment, [footage]))
        if moment.asset not in self._entries_of:
            bisect.insort(self._lengths, (footage.asset.info.duration, moment.asset))
        self._entries_of.setdefault(moment.asset, []).append(self._entries[-1])

    def add_file(self, moment: Moment) -> None:
        """Whatever else is listed: a list of files leaves none out."""
        if self._footage_of(moment.asset):
            self.add(moment)

    def hits(self) -> Iterator[Hit]:
        mounts = Mounts(self._catalogue)
        listed = {own.asset.id: own for entry in self._entries for own in entry.footage}
        locations = [location for own in listed.values() for location in own.locations]
        place_of = {place.location.id: place for place in mounts.places(locations)}
        matches = (match for entry in self._entries for match in entry.moment.matches.values())
        scale = next((match for match in matches if match.score is not None), None)
        rank = 0
        for entry in self._entries:
            places = [(own, place_of[at.id]) for own in entry.footage for at in own.locations if at.id in place_of]
            if places:
                rank += 1
                yield self._hit(entry.moment, rank, _in_order_of_preference(places, entry.moment), scale)

    def _hit(self, moment: Moment, rank: int, places: list[tuple[Footage, Place]], scale: Match | None) -> Hit:
        footage, place = places[0]
        info = footage.asset.info
        start, end = (0.0, info.duration) if self._query.one_per_asset or not moment.span else moment.span
        end = min(end, info.duration) if start < info.duration else end
        time = round((start + end) / 2, 3) if moment.time is None else min(moment.time, end)
        start, end = min(round(start, 3), time), max(round(end, 3), time)
        log_odds = moment.log_odds
        evidence = _evidence(moment, time)
        companions = self._catalogue.locations.companions(place.location.id)
        return Hit(
            query=self._query.name,
            rank=rank,
            path=place.path,
            start=start,
            end=end,
            time=time,
            score=round(_score(moment, scale), 6),
            weak=log_odds < 0,
            said=next((item.text for item in evidence if item.kind == _SPEECH), None),
            asset=asset_name(footage.asset.id),
            confidence=_confidence(log_odds),
            offline=not place.is_present,
            timecode=facts_of(self._catalogue, footage.asset).timecode_at(start),
            evidence=evidence,
            kind=info.kind,
            duration=info.duration,
            volume=place.mount.volume.name,
            copies=tuple(other.path for _, other in places[1:]),
            companions=tuple(as_path(place.mount.absolute(own.path)) for own in companions if own.role != "frame"),
        )

    def _footage_of(self, asset_id: int) -> Footage | None:
        if asset_id not in self._footage:
            asset = self._catalogue.assets.get(asset_id)
            locations = list(filter(self._selection.allows, self._catalogue.locations.of_asset(asset_id)))
            self._footage[asset_id] = Footage(asset, locations) if asset and locations else None
        return self._footage[asset_id]

    def _transcodes_of(self, footage: Footage) -> list[int]:
        """Among the assets that were listed before it first came up."""
        asset = footage.asset
        if asset.id not in self._transcodes:
            duration = asset.info.duration
            first = bisect.bisect(self._lengths, (duration - length_tolerance(duration), 0))
            last = bisect.bisect(self._lengths, (duration + length_tolerance(duration), 0))
            alike = [self._footage[other] for _, other in self._lengths[first:last]]
            latest = sorted(filter(None, alike), key=lambda other: self._entries_of[other.asset.id][0].moment.log_odds)
            self._transcodes[asset.id] = [
                other.asset.id
                for other in latest[:_MAX_COMPARISONS]
                if are_transcodes(self._catalogue, footage, other, self._dim)
            ]
            for other_id in self._transcodes[asset.id]:
                self._transcodes[other_id].append(asset.id)
        return self._transcodes[asset.id]


def _holds_for_any(moment: Moment, footage: Footage) -> bool:
    """Whether the copy that its best evidence is about lies within the search."""
    return moment.lead.location in (EVERY_LOCATION, *(location.id for location in footage.locations))


def _adds_nothing(moment: Moment, listed: Moment) -> bool:
    """Two files of one picture are still two hits if they say different things."""
    said = {match.text for match in listed.matches.values()}
    return all(
        match.text in said for match in moment.matches.values() if match.text and match.span and match.log_odds > 0
    )


def _in_order_of_preference(places: list[tuple[Footage, Place]], moment: Moment) -> list[tuple[Footage, Place]]:
    """The copy that the evidence is about; else one that is at hand, of the largest picture."""

    def preference(pair: tuple[Footage, Place]) -> tuple[bool, bool, int]:
        footage, place = pair
        pixels = (footage.asset.info.width or 0) * (footage.asset.info.height or 0)
        is_meant = place.location.id == moment.location
        same_name = place.path.name in {other.path.name for _, other in places if other.location.id == moment.location}
        return not (is_meant or same_name), not place.is_present, -pixels - is_meant

    return sorted(places, key=preference) if len(places) > 1 else places


def _evidence(moment: Moment, time: float) -> tuple[Evidence, ...]:
    matches = sorted(moment.matches.values(), key=lambda match: -match.log_odds)
    shown = [match for match in matches if match is matches[0] or match.log_odds > _TELLING_LOG_ODDS or match.lift > 0]
    return tuple(Evidence(match.kind, _instant(match, time), match.text) for match in shown if match.kind)


def _instant(match: Match, otherwise: float) -> float:
    if match.time is not None:
        return match.time
    return match.span[0] if match.span else otherwise


def _confidence(log_odds: float) -> float:
    """Rounded away from a half, so that it always agrees with `weak`."""
    confidence = round(0.5 + 0.5 * math.tanh(log_odds / 2), 3)
    return min(confidence, 0.499) if log_odds < 0 else confidence


def _score(moment: Moment, scale: Match | None) -> float:
    """On the scale of a signal that has one, raised by what the others add. Without any, a match scores 1."""
    own = next((match for match in moment.matches.values() if match.score is not None), scale)
    if own is None or own.score is None:
        return 1.0 if moment.log_odds > 0 else _confidence(moment.log_odds)
    return own.score + (moment.log_odds - own.log_odds) * own.score_per_log_odds
