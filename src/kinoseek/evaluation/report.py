"""An evaluation as one HTML file, with its worst misses as pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinoseek.core.errors import UsageError
from kinoseek.core.remote import Remote
from kinoseek.evaluation.results import Evaluation
from kinoseek.evaluation.trials import Trials
from kinoseek.reports import is_report, render

_MAX_MISSES = 24


def check_report_path(path: Path) -> None:
    if isinstance(path, Remote):
        raise UsageError(f"--report takes a file on this machine, and not {path}.")
    if path.exists() and not is_report(path):
        raise UsageError(f"{path} exists and is not a kinoseek report. Choose another name.")


def write_report(path: Path, evaluations: Sequence[Evaluation], trials: Trials) -> None:
    assert trials.miss is not None
    worst: dict[int, int] = {}  # one miss a clip, as a bad clip fails all of its captions
    for at in np.argsort(-trials.ranks, kind="stable"):
        if len(worst) == _MAX_MISSES or trials.ranks[at] == 1:
            break
        worst.setdefault(trials.groups[at], int(at))
    render("evaluation.html", path, evaluations=evaluations, misses=[trials.miss(at) for at in worst.values()])
