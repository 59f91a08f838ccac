"""An evaluation as one HTML file, with its worst misses as pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kinoseek.core.errors import UsageError
from kinoseek.evaluation.tasks import Trials
from kinoseek.reports import is_report, render

_MISSES = 24


def check_report_path(path: Path) -> None:
    if path.exists() and not is_report(path):
        raise UsageError(f"{path} exists and is not a kinoseek report. Choose another name.")


def write_report(path: Path, evaluations: Sequence[Any], trials: Trials) -> None:
    assert trials.miss is not None
    worst: dict[int, int] = {}  # one miss a clip, as a bad clip fails all of its captions
    for at in np.argsort(-trials.ranks, kind="stable"):
        if len(worst) == _MISSES or trials.ranks[at] == 1:
            break
        worst.setdefault(trials.groups[at], int(at))
    render("evaluation.html", path, evaluations=evaluations, misses=[trials.miss(at) for at in worst.values()])
