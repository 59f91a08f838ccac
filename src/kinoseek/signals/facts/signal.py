"""Facts as filters, and as words that a query can name: "GoPro", "A001", "4K", "50 fps", "14:02:11:08"."""

import functools
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kinoseek.library.catalogue import Catalogue
from kinoseek.library.locations import Location
from kinoseek.library.words import Line
from kinoseek.media.facts import Facts
from kinoseek.media.timecode import parse_timecode
from kinoseek.models.encoder import Encoder
from kinoseek.signals.base import IndexRun, Requirement, Signal
from kinoseek.signals.facts.track import KIND, METHOD
from kinoseek.signals.labels import EVIDENCE_KIND, LabelRetriever
from kinoseek.signals.retrieval import Match, Query, Retriever, Scope, log_odds_of

if TYPE_CHECKING:
    from kinoseek.pipeline.extractor import Extractor

_TIMECODE = re.compile(r"(\d\d):([0-5]\d):([0-5]\d)[:;.]\d\d")
_TIMECODE_CONFIDENCE = 0.99
_SIZE_NAMES = {720: "HD", 1080: "HD", 2160: "4K UHD", 4320: "8K"}  # by the shorter side


class FactsSignal(Signal):
    name = KIND

    def requirements(self, run: IndexRun) -> list[Requirement]:
        return [Requirement(KIND, METHOD.__eq__, _extractor, media=("video", "photo", "sound"))]

    def derive(self, catalogue: Catalogue, asset: int, locations: Sequence[Location]) -> None:
        track = catalogue.tracks.get(asset, KIND)
        if track is None:
            return
        facts = Facts.from_json(track.data)
        start = _seconds_after_midnight(str(facts.timecode)) if facts.timecode else None
        catalogue.assets.set_facts(asset, facts.camera, facts.reel, float(facts.rate) if facts.rate else None, start)
        catalogue.words.of(KIND).put(asset, str(track.id), functools.partial(_lines, facts))

    def retriever(self, catalogue: Catalogue, encoder: Encoder) -> Retriever:
        return FactsRetriever(catalogue, KIND)


class FactsRetriever(LabelRetriever):
    """A query that is a timecode finds that frame, in the files that carry one."""

    def matches(self, query: Query, scope: Scope, count: int) -> list[Match]:
        label = query.wording.strip()
        seconds = _seconds_after_midnight(label)
        if seconds is None:
            return super().matches(query, scope, count)
        assets = np.array(self.catalogue.assets.running_at(seconds), np.int64)
        return [match for asset in assets[scope.allows(assets)].tolist() for match in self._frame(asset, label)][:count]

    def _frame(self, asset: int, label: str) -> list[Match]:
        track = self.catalogue.tracks.get(asset, KIND)
        facts = Facts.from_json(track.data) if track else Facts()
        if facts.timecode is None:
            return []
        timebase = facts.timecode.timebase
        parsed = parse_timecode(label[:8] + (";" if timebase.drop else ":") + label[9:], timebase.rate)
        frame = math.ceil((parsed[1] - facts.timecode.frame) / facts.labels_per_frame) if parsed else -1
        time = facts.start + float(frame / facts.frame_rate)
        if frame < 0 or time >= facts.end:
            return []
        span = (time, min(time + 1, facts.end))
        return [Match(asset, EVIDENCE_KIND, log_odds_of(_TIMECODE_CONFIDENCE), span, time, facts.timecode_of(frame))]


def _extractor() -> "Extractor":
    from kinoseek.signals.facts.extractor import FactsExtractor

    return FactsExtractor()


def _seconds_after_midnight(label: str) -> float | None:
    found = _TIMECODE.fullmatch(label)
    return 3600 * int(found[1]) + 60 * int(found[2]) + int(found[3]) if found else None


def _lines(facts: Facts) -> list[Line]:
    shown = [facts.camera, facts.reel]
    also = []
    if facts.kind != "sound":
        shown.append(f"{facts.width}x{facts.height}")
    if facts.rate:
        shorter_side = min(facts.width, facts.height)
        rate = f"{float(facts.rate):.5g}"
        shown.append(f"{rate} fps")
        also = [f"{shorter_side}p", _SIZE_NAMES.get(shorter_side, ""), f"{rate}fps", f"{rate}p"]
    text = ", ".join(filter(None, shown))
    return [Line(0.0, 0.0, text, " ".join(also))] if text else []


SIGNAL = FactsSignal()
