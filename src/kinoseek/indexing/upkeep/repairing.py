"""Repair a library. A new catalogue is built beside the damaged one, and takes its name only when whole."""

import contextlib
import datetime
import os
import secrets
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.database import Database
from kinoseek.core.errors import LibraryError
from kinoseek.core.types import PathLike
from kinoseek.indexing.migration import migrate
from kinoseek.indexing.opening import open_catalogue
from kinoseek.indexing.upkeep import backups
from kinoseek.indexing.upkeep.checking import Damage, catalogue_damage, check_library
from kinoseek.indexing.upkeep.mending import INCOMPLETE, Mender, mend_model
from kinoseek.indexing.upkeep.old_salvage import create_old, salvage_old
from kinoseek.indexing.upkeep.pages import PageFile
from kinoseek.indexing.upkeep.salvage import salvage
from kinoseek.indexing.upkeep.tables import Table
from kinoseek.library.catalogue import FILE_NAME, FORMAT_VERSION, SCHEMA, Catalogue, only_writer
from kinoseek.library.mounts import Mounts
from kinoseek.library.work.backups import copy_database
from kinoseek.library.work.file import WorkFile
from kinoseek.pipeline.cache import FILE_NAME as CACHE_FILE_NAME
from kinoseek.signals.segment_files import retire

_IN_MEMORY = Path(":memory:")


@dataclass
class RepairReport:
    """What was damaged, and what has become of it. A sound library has no `problems`, and is not touched."""

    problems: list[Damage]
    kept: int = 0  # files that lack nothing
    incomplete: int = 0  # files that are still known, but lack something
    lost: int | None = 0  # files that are no longer known; None if there is no telling
    to_index: list[Path] = field(default_factory=list)  # the known folders in which `index` has work
    set_aside: Path | None = None  # the damaged catalogue
    backup: Path | None = None  # in which lost rows were looked for
    notes: list[str] = field(default_factory=list)


def repair_library(folder: Path, backup: Path | None, model: PathLike | None) -> RepairReport:
    with only_writer(folder):
        report = RepairReport(check_library(folder))
        for problem in report.problems:
            if problem.part == "work":
                report.notes.append(_repair_work(folder, backup))
            elif problem.part == "search index":
                retire(problem.path)
                report.notes.append("A damaged part of the search index was deleted. It is rebuilt when it is needed.")
            elif problem.part == "cache":
                problem.path.unlink()
                Path(f"{problem.path}-journal").unlink(missing_ok=True)
                report.notes.append("The damaged cache of `curate`, `eval` and `train` was deleted.")
        report.notes = list(dict.fromkeys(report.notes))
        if any(problem.part == "catalogue" for problem in report.problems):
            _CatalogueRepair(folder, model, report).run(backup)
        else:
            with contextlib.closing(Database(folder / FILE_NAME)) as database:
                is_current = database.version == FORMAT_VERSION
                report.kept = Catalogue(database).locations.count_searchable() if is_current else 0
    return report


def _repair_work(folder: Path, given_backup: Path | None) -> str:
    """From the work file's own copies, which are the newest; else from the library's backup."""
    work = WorkFile(folder)
    done = work.repair() or ""
    backup = given_backup or backups.latest_backup(folder)
    if work.exists or backup is None:
        return done
    saved = WorkFile(backup)
    if (given_backup or backups.is_backup_of(backup, folder)) and saved.path.exists() and not saved.damage():
        copy_database(saved.path, work.path)
        return f"Projects and notes are restored from the backup at {backup}."
    backups.disown_backups(folder)
    return done


class _CatalogueRepair:
    def __init__(self, folder: Path, model: PathLike | None, report: RepairReport) -> None:
        self._folder = folder
        self._path = folder / FILE_NAME
        self._model = model
        self._report = report

    def run(self, given_backup: Path | None) -> None:
        atomic.delete_drafts(self._folder)
        with atomic.draft_in(self._folder) as drafts:
            drafts.mkdir()
            with contextlib.closing(PageFile(self._path)) as pages:
                version = _format_of(pages)
                self._check_room(version)
                if version == FORMAT_VERSION:
                    self._salvage(pages, drafts, given_backup)
                else:
                    self._salvage_old(pages, drafts, version)
            self._take_over(drafts)

    def _salvage(self, pages: PageFile, drafts: Path, given_backup: Path | None) -> None:
        report = self._report
        backup = self._sound_backup(given_backup, drafts)
        with contextlib.closing(open_catalogue(drafts)) as catalogue, catalogue.transaction():
            lost, is_counted = salvage(self._path, pages, catalogue, backup)
            known = len(lost["locations"]) + len(catalogue.locations.all())
            self._mend(catalogue, Mender(catalogue, self._folder, lost), [])
            report.lost = known - len(catalogue.locations.all()) if is_counted else None

    def _salvage_old(self, pages: PageFile, drafts: Path, version: int) -> None:
        loss = salvage_old(self._path, pages, drafts / FILE_NAME, version)
        migrate(drafts)
        with contextlib.closing(open_catalogue(drafts)) as catalogue, catalogue.transaction():
            assets = filter(None, map(catalogue.assets.with_fingerprint, loss.incomplete))
            self._mend(catalogue, Mender(catalogue, self._folder, {}), [asset.id for asset in assets])
        self._report.lost = None if pages.is_truncated else loss.files
        if loss.transcripts:
            self._report.notes.append(f"Lost transcripts: {loss.transcripts}. `index --speech` makes them again.")

    def _mend(self, catalogue: Catalogue, mender: Mender, incomplete: list[int]) -> None:
        report = self._report
        mend_model(catalogue, self._model)
        mender.mend(incomplete)
        report.incomplete = sum(location.reason == INCOMPLETE for location in catalogue.locations.all())
        report.kept = catalogue.locations.count_searchable() - report.incomplete
        mounts = Mounts(catalogue)
        roots = {Path(mounts.of(volume).root): volume for volume in mounts.volumes}
        named = [Path(mounts.of(own.volume).absolute(own.path)) for own in catalogue.volumes.folders()]
        report.to_index = sorted(path for path in named or roots if not path.is_relative_to(self._folder))
        if mender.lost_volumes:
            report.notes.append(
                "It is no longer known where the footage lies, so it counts as offline. "
                "Run `kinoseek index` on each of your folders: they are recognised, and nothing is embedded again."
            )
        elif not named and (report.kept or report.incomplete):
            report.notes.append(
                "No folder is remembered, so give `index` `--speech` or `--text` again if you use them."
            )

    def _sound_backup(self, given: Path | None, drafts: Path) -> Path | None:
        """The catalogue of the backup, in today's format."""
        folder = given or backups.latest_backup(self._folder)
        if folder is None:
            return None
        path = folder / FILE_NAME
        is_there = path.exists() and (given is not None or backups.is_backup_of(folder, self._folder))
        fault = catalogue_damage(path) if is_there else "it is not there"
        if fault and given:
            raise LibraryError(f"The backup at {folder} cannot be used: {fault}. Nothing is changed.")
        if fault:
            self._report.notes.append(f"The backup at {folder} was not used: {fault}.")
            return None
        self._report.backup = folder
        with contextlib.closing(Database(path)) as database:
            if database.version == FORMAT_VERSION:
                return path
        copy = drafts / "backup"
        copy.mkdir()
        shutil.copyfile(path, copy / FILE_NAME)
        migrate(copy)
        return copy / FILE_NAME

    def _check_room(self, version: int) -> None:
        needed = self._path.stat().st_size * (1 if version == FORMAT_VERSION else 2)
        if shutil.disk_usage(self._folder).free < needed:
            raise LibraryError(
                f"Repairing the library at {self._folder} takes {needed / 1e9:.1f} GB, which its drive does not have "
                "free. Nothing is changed."
            )

    def _take_over(self, drafts: Path) -> None:
        report = self._report
        if report.backup is None and report.lost != 0:
            backups.disown_backups(self._folder)
        if (drafts / CACHE_FILE_NAME).exists() and not (self._folder / CACHE_FILE_NAME).exists():
            atomic.commit(drafts / CACHE_FILE_NAME, self._folder / CACHE_FILE_NAME)
        aside = self._folder / f"library-{datetime.date.today()}-{secrets.token_hex(2)}.damaged"
        try:
            os.link(self._path, aside)  # so that the library is never without a catalogue
        except OSError:  # a drive without hard links
            with atomic.writing(aside) as copy:
                shutil.copyfile(self._path, copy)
        try:
            backups.replace_database(drafts / FILE_NAME, self._path)
        except PermissionError as error:  # Windows
            aside.unlink()
            raise LibraryError(
                f"Another program has {self._path} open. Stop it, `kinoseek serve` too, and run this again."
            ) from error
        report.set_aside = aside


def _format_of(pages: PageFile) -> int:
    """If the header is lost, the first row of a file or an asset tells."""
    if 0 < pages.version <= FORMAT_VERSION:
        return pages.version
    with contextlib.ExitStack() as opened:
        current = opened.enter_context(contextlib.closing(Database.create(_IN_MEMORY, SCHEMA, FORMAT_VERSION)))
        telling = [(FORMAT_VERSION, Table(current, name)) for name in ("assets", "locations")]
        for version in range(1, FORMAT_VERSION):
            old = opened.enter_context(contextlib.closing(create_old(_IN_MEMORY, version)))
            telling.append((version, Table(old, "files")))
        found = (version for record in pages.records() for version, table in telling if table.holds(record))
        return next(found, FORMAT_VERSION)
