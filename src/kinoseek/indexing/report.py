"""What a run of `index` did."""

import collections
import logging
from dataclasses import dataclass, field

from kinoseek.library.status import FileStatus

log = logging.getLogger(__name__)

_PROBLEMS_LOGGED = 20
_ENDINGS_LOGGED = 12


@dataclass
class IndexReport:
    """Each file is counted once: under one of the first five numbers, or under `offline`."""

    embedded: int = 0
    reused: int = 0  # moved or copied, so its vectors were there already
    unchanged: int = 0
    skipped: int = 0
    failed: int = 0
    problems: list[FileStatus] = field(default_factory=list)  # failed, or readable only in part
    transcribed: int = 0
    offline: dict[str, int] = field(default_factory=dict)  # files not reached as their drive went, by its name
    other_files: dict[str, int] = field(default_factory=dict, compare=False)  # that are no footage, by ending
    left_out: dict[str, int] = field(default_factory=dict, compare=False)  # files and folders, by reason

    def __str__(self) -> str:
        counts = [f"{self.embedded} indexed", f"{self.reused} moved or copied", f"{self.unchanged} unchanged"]
        if self.transcribed:
            counts.append(f"{self.transcribed} transcribed")
        if self.offline:
            counts.append(f"{sum(self.offline.values())} not reached")
        return ", ".join([*counts, f"{self.skipped} skipped", f"{self.failed} failed"])

    def log(self) -> None:
        for problem in self.problems[:_PROBLEMS_LOGGED]:
            log.warning("%s (%s): %s", problem.path, problem.state, problem.reason)
        if len(self.problems) > _PROBLEMS_LOGGED:
            log.warning("...and %d more; `kinoseek status` lists them.", len(self.problems) - _PROBLEMS_LOGGED)
        for drive, count in self.offline.items():
            log.warning("The drive %s went offline, with %d files to go. Plug it in and run this again.", drive, count)
        if self.other_files:
            commonest = collections.Counter(self.other_files).most_common(_ENDINGS_LOGGED)
            listed = [f"{count} {ending or 'with no ending'}" for ending, count in commonest]
            rest = sum(self.other_files.values()) - sum(count for _, count in commonest)
            log.info("Not footage: %s.", ", ".join([*listed, f"{rest} others"] if rest else listed))
        if self.left_out:
            log.info("Left out: %s.", ", ".join(f"{count} {reason}" for reason, count in self.left_out.items()))
        log.info("%s", self)
