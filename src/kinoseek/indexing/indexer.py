"""One run of `index`: identify what is new, then make the tracks that any asset lacks."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinoseek.core.errors import HarmfulFileError, NoPictureError
from kinoseek.core.progress import Progress
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, Integers
from kinoseek.indexing.changes import compare
from kinoseek.indexing.folders import RememberedSignals
from kinoseek.indexing.options import IndexOptions
from kinoseek.indexing.placing import Placer
from kinoseek.indexing.recording import KnownContent, Recorder, derive, remove_unlocated
from kinoseek.indexing.report import IndexReport
from kinoseek.indexing.sampling import sample_of
from kinoseek.library.mounts import Place
from kinoseek.library.status import FileStatus, status_of
from kinoseek.media.discover import Survey
from kinoseek.media.endings import MOVIE_SUFFIXES
from kinoseek.media.identity import Stamp
from kinoseek.pipeline.engine import Engine
from kinoseek.pipeline.stage import Outcome
from kinoseek.signals import all_signals
from kinoseek.signals.base import IndexRun, Requirement

if TYPE_CHECKING:  # a run with nothing to do need not load the decoder
    from kinoseek.indexing.stage import IndexStage
    from kinoseek.pipeline.extractor import Track

Record = Callable[[str, Outcome, Stamp | None], None]

_COARSE_FILE_BYTES = 10**7  # a smaller video is done in full almost as quickly
_COARSE_TOTAL_BYTES = 10**10  # some minutes of work
_FILES_A_COMMIT = 500
_HARM = "harm"  # the kind of the empty track that says: this stage crashed or hung on this asset


class Indexer:
    def __init__(self, run: IndexRun, options: IndexOptions, engine: Engine, paths: Sequence[Path], survey: Survey):
        """`paths` are those that the survey began at, as the library spells them."""
        self._run = run
        self._catalogue = run.catalogue
        self._options = options
        self._engine = engine
        self._survey = survey
        self._files = survey.files
        self._named = {str(path) for path in paths if str(path) in survey.files}
        self._folders = [str(path) for path in paths if path.is_dir()]
        self._placer = Placer(run.catalogue)
        self._recorder = Recorder(run.catalogue, self._placer, survey.files)
        self._assets: dict[str, int] = {}  # of the searchable files
        self._verdicts: dict[str, str] = {}  # the field of the report, for each file that is not unchanged
        self._unsettled: collections.deque[str] = collections.deque()
        self._report = IndexReport()

    def index(self) -> IndexReport:
        tops = {*self._folders, *(str(as_path(name).parent) for name in self._named)}
        with self._catalogue.transaction():
            self._placer.take_in(tops, self._survey)
            remembered = RememberedSignals(self._catalogue, self._placer, self._options.signals, self._folders)
        requirements = {signal.name: signal.requirements(self._run) for signal in all_signals()}
        usual = [own for each in requirements.values() for own in each if own.task is None]

        self._identify(usual)
        self._complete("Reading files", usual, self._assets)
        self._finish_pass()
        for name, own in requirements.items():
            for optional in (requirement for requirement in own if requirement.task):
                asked = remembered.asking_for(name, self._assets)
                if self._complete(optional.task or "", [optional], asked):
                    self._finish_pass()
        return self._counted()

    def _identify(self, usual: Sequence[Requirement]) -> None:
        changes = compare(self._catalogue, self._placer, self._files, self._named)
        self._assets = changes.assets
        self._verdicts = dict.fromkeys(changes.moved, "reused")
        for name in changes.hopeless:
            self._count_refusal(name)
        for at in range(0, len(changes.restamped), _FILES_A_COMMIT):
            with self._catalogue.transaction():
                for name in changes.restamped[at : at + _FILES_A_COMMIT]:
                    self._recorder.restamp(name)
        self._unsettled.extend(changes.restamped + changes.unsettled)
        self._settle()
        large = self._worth_a_first_look(changes.unseen)
        if large:
            previews = [dataclasses.replace(own, extractor=own.preview) for own in usual if own.preview]
            self._pass("A first look", previews, large, self._record_coarse, is_new=True, hashing=False)
        if changes.unidentified:
            self._pass("Reading files", usual, changes.unidentified, self._record_new, is_new=True)

    def _complete(self, task: str, requirements: Sequence[Requirement], assets: dict[str, int]) -> bool:
        """Make the tracks that some files' assets lack; those that one lacks share a decode. False if none did."""
        ids = np.fromiter(assets.values(), np.int64, len(assets))
        rising = np.argsort(ids)
        lacking = np.zeros(len(ids), np.int64)  # a bit for each requirement
        for bit, requirement in enumerate(requirements if assets else ()):
            lacking[rising] |= self._lacks(requirement, ids[rising]) << bit
        names = list(assets)
        for bits in np.unique(lacking[lacking > 0]).tolist():
            needed = [requirement for bit, requirement in enumerate(requirements) if bits >> bit & 1]
            one_copy = {assets[names[at]]: names[at] for at in np.flatnonzero(lacking == bits).tolist()}
            harm = f"{_HARM}.{'+'.join(requirement.kind for requirement in needed)}"
            for asset in self._catalogue.tracks.assets_with(harm).tolist():
                if one_copy.get(asset) not in self._named:
                    one_copy.pop(asset, None)
            if one_copy:
                self._pass(task, needed, one_copy.values(), self._completing(needed, harm), is_new=False)
        return bool(lacking.any())

    def _lacks(self, requirement: Requirement, ids: np.ndarray) -> np.ndarray:
        lacks = ~_are_among(ids, self._catalogue.tracks.assets_with(requirement.kind, requirement.is_current))
        if lacks.any():
            lacks &= _are_among(ids, self._catalogue.assets.ids(*requirement.media))
        if lacks.any() and requirement.exempt:
            lacks &= ~_are_among(ids, requirement.exempt())
        return lacks.astype(np.int64)

    def _pass(
        self,
        task: str,
        requirements: Sequence[Requirement],
        names: Iterable[str],
        record: Record,
        *,
        is_new: bool,
        hashing: bool = True,
    ) -> None:
        from kinoseek.pipeline.runner import run

        uses_proxy = not any(requirement.needs_original for requirement in requirements)
        name_of = {self._clip(name, uses_proxy): name for name in names}

        def on_outcome(outcome: Outcome, stamp: Stamp | None) -> None:
            name = name_of[outcome.clip]
            if outcome.offline:
                self._verdicts[name] = "offline"
                self._assets.pop(name, None)
            else:
                record(name, outcome, stamp)

        def on_progress(progress: Progress) -> None:
            self._settle()  # here, as no transaction is open
            self._run.on_progress(dataclasses.replace(progress, task=task))

        known = KnownContent(self._catalogue, reuses=is_new and hashing)
        # An asset's content is known, and a file that has changed since the survey is left to the next run.
        hashing = hashing and is_new
        lookalikes = known.lookalikes([self._files[name] for name in name_of.values()]) if hashing else None
        with self._stage(requirements, is_new) as stage:
            clips = list(name_of)
            run(stage, clips, known, on_outcome, on_progress, self._engine, hashing=hashing, lookalikes=lookalikes)
        self._settle()

    def _stage(self, requirements: Sequence[Requirement], is_new: bool) -> "IndexStage":
        from kinoseek.indexing.stage import IndexStage

        extractors = [requirement.extractor() for requirement in requirements]
        exports = frozenset(map(as_path, self._named)) if is_new else None
        return IndexStage(extractors, [requirement.media for requirement in requirements], exports)

    def _clip(self, name: str, uses_proxy: bool) -> Clip:
        found = self._files[name]
        return Clip(as_path(found.source or name), proxy=as_path(found.proxy) if found.proxy and uses_proxy else None)

    def _record_coarse(self, name: str, outcome: Outcome, stamp: Stamp | None) -> None:
        if outcome.result and stamp:  # a failure is left for the full pass to judge
            self._store(self._recorder.identified(name, stamp, None, outcome.result), outcome)
            self._unsettled.append(name)

    def _record_new(self, name: str, outcome: Outcome, stamp: Stamp | None) -> None:
        if outcome.result is None or stamp is None:
            self._record_refusal(name, outcome, stamp)
            return
        has_companions = bool(self._files[name].companions)
        self._assets[name] = self._recorder.identified(name, stamp, outcome.fingerprint, outcome.result)
        self._verdicts[name] = "reused" if outcome.cached else "embedded"
        if not outcome.cached:
            self._store(self._assets[name], outcome, derives=has_companions)  # else settling does, just below
        if outcome.result.info.damage:
            self._report.problems.append(self._status(name))
        if has_companions:
            self._unsettled.append(name)
        else:
            self._recorder.settle(name, ())

    def _record_refusal(self, name: str, outcome: Outcome, stamp: Stamp | None) -> None:
        is_skipped = isinstance(outcome.error, NoPictureError)
        earlier = self._placer.location_at(name)
        is_unchanged = bool(earlier and stamp and earlier.version == stamp.version)
        if earlier and earlier.asset and (isinstance(outcome.error, OSError) or is_unchanged):
            # The content is not shown to be at fault, so what is known of the file stays searchable.
            self._verdicts[name] = "failed"
            self._report.problems.append(FileStatus(as_path(name), "failed", outcome.reason))
            return
        self._recorder.refused(name, stamp, outcome.fingerprint, "skipped" if is_skipped else "failed", outcome.reason)
        self._recorder.settle(name, (), is_final=is_skipped or isinstance(outcome.error, HarmfulFileError))
        self._count_refusal(name)

    def _completing(self, requirements: Sequence[Requirement], harm: str) -> Record:
        counters = {requirement.counter for requirement in requirements}

        def record(name: str, outcome: Outcome, stamp: Stamp | None) -> None:
            asset = self._assets[name]
            if outcome.result is None or stamp is None or stamp.version != self._files[name].version:
                lacking = " or ".join(requirement.kind.rpartition(".")[2] for requirement in requirements)
                cause = outcome.reason if outcome.error else "it changed meanwhile"
                self._report.problems.append(FileStatus(as_path(name), "partial", f"no {lacking}: {cause}"))
                if isinstance(outcome.error, HarmfulFileError):
                    self._catalogue.tracks.put(asset, harm, _HARM, b"")
                return
            self._store(asset, outcome)
            self._catalogue.assets.set_sample(asset, sample_of(name))
            self._report.transcribed += "transcribed" in counters
            if "embedded" in counters:
                self._verdicts[name] = "embedded"

        return record

    def _store(self, asset: int, outcome: Outcome, *, derives: bool = True) -> None:
        from kinoseek.pipeline.extractor import tracks_in

        assert outcome.result is not None
        self._recorder.store(asset, tracks_in(outcome.result.data))
        if derives:
            derive(self._catalogue, asset)

    def _settle(self) -> None:
        """Read the waiting files' sidecars, then record them. Parsing must not hold the write lock."""
        while self._unsettled:
            read: dict[str, tuple[list[Track], str | None]] = {}
            size = 0
            while self._unsettled and len(read) < _FILES_A_COMMIT and size < _COARSE_FILE_BYTES / 10:
                name = self._unsettled.popleft()
                read[name] = self._recorder.read_sidecars(name)
                size += sum(len(track.data) for track in read[name][0])
            with self._catalogue.transaction():
                for name, (tracks, fault) in read.items():
                    self._recorder.settle(name, tracks, is_final=fault is None)
                    problem = FileStatus(as_path(name), "partial", fault)
                    if fault and problem not in self._report.problems:
                        self._report.problems.append(problem)

    def _finish_pass(self) -> None:
        remove_unlocated(self._catalogue)
        for signal in all_signals():
            signal.after_indexing(self._run)

    def _worth_a_first_look(self, names: list[str]) -> list[str]:
        asked = self._options.coarse_first
        sizes = {name: self._files[name].size for name in names if Path(name).suffix.lower() in MOVIE_SUFFIXES}
        large = [name for name, size in sizes.items() if asked or size >= _COARSE_FILE_BYTES]
        if asked is False or (not asked and sum(sizes[name] for name in large) < _COARSE_TOTAL_BYTES):
            return []
        return [name for name in large if not self._catalogue.locations.with_inode(self._files[name].inode)]

    def _count_refusal(self, name: str) -> None:
        status = self._status(name)
        self._verdicts[name] = status.state
        if status.state == "failed":
            self._report.problems.append(status)

    def _status(self, name: str) -> FileStatus:
        location = self._placer.location_at(name)
        assert location is not None
        asset = self._catalogue.assets.get(location.asset) if location.asset else None
        return status_of(Place(location, self._placer.place(name)[0], is_present=True), asset)

    def _counted(self) -> IndexReport:
        counts = collections.Counter(self._verdicts.values())
        away = (self._placer.place(name)[0] for name, verdict in self._verdicts.items() if verdict == "offline")
        return dataclasses.replace(
            self._report,
            embedded=counts["embedded"],
            reused=counts["reused"],
            unchanged=len(self._files) - len(self._verdicts),
            skipped=counts["skipped"],
            failed=counts["failed"],
            offline=dict(collections.Counter(f"{mount.volume.name} ({mount.root})" for mount in away)),
            other_files=dict(self._survey.other_endings),
            left_out=dict(collections.Counter(self._survey.left_out.values())),
        )


def _are_among(rising_ids: Integers, others: Integers) -> np.ndarray:
    """As `np.isin`, in a tenth of the time."""
    others = np.sort(others)
    return np.searchsorted(others, rising_ids) < np.searchsorted(others, rising_ids, side="right")
