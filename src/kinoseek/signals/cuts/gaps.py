"""What the looks on either side of a gap say of transitions in it.

A gap is the frames after one look, up to and including the next. The first and the last gap are open at one end.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinoseek.core.types import Floats, Integers
from kinoseek.signals.cuts.filmstrip import MIN_CHANGE, Filmstrip
from kinoseek.signals.cuts.network import Measurements

NEAR_GAPS = 3  # on each side


def gap_numbers(look_rows: Integers, frame_count: int) -> Integers:
    """For each frame, the number of its gap."""
    return np.searchsorted(look_rows, np.arange(frame_count))


def measure_gaps(looks: Filmstrip) -> Measurements:
    """For each gap, so one more than there are looks."""
    before = np.arange(len(looks) - 1)
    after = before + 1
    differs = looks.steps > MIN_CHANGE
    unexplained = np.zeros(len(before), np.float32)
    unexplained[differs] = looks.unexplained_change(before[differs], after[differs])
    # After a flash the old picture comes back, so a wider pair differs little.
    wider = (np.maximum(before - 1, 0), after), (before, np.minimum(after + 1, len(looks) - 1))
    of_closed_gaps: Measurements = {
        **_with_neighbours("change", np.log(looks.steps + 1)),
        **_with_neighbours("unexplained change", np.log(unexplained + 0.03)),
        **_with_neighbours("colour change", np.log(looks.colour_change(before, after) + 0.05)),
        **_with_neighbours("layout change", np.log(looks.layout_change(before, after) + 0.003)),
        **_with_neighbours("level change", np.log(looks.level_change(before, after) + 0.02)),
        **_with_neighbours("seconds", np.log(np.diff(looks.times).clip(0.1, 5))),
        "shape change": looks.shape_change(before, after),
        "lasting shape change": np.minimum(*(looks.shape_change(*pair) for pair in wider)),
        "lasting colour change": np.minimum(*(looks.colour_change(*pair) for pair in wider)),
        "brightness's share of the change": np.abs(np.diff(looks.brightness)) / (looks.steps + 1),
        "changed share of the picture": looks.changed_share(before, after),
        "lower contrast": np.log(1 + np.minimum(looks.contrast[before], looks.contrast[after])),
        "higher contrast": np.log(1 + np.maximum(looks.contrast[before], looks.contrast[after])),
        "is closed": np.ones(len(before)),
    }
    return {name: np.concatenate([[0], values, [0]]) for name, values in of_closed_gaps.items()}


def _with_neighbours(name: str, values: Floats) -> Measurements:
    if len(values):
        windows = sliding_window_view(np.pad(values, NEAR_GAPS, "reflect"), 2 * NEAR_GAPS + 1)
    else:
        windows = np.empty((0, 2 * NEAR_GAPS + 1), np.float32)
    previous = windows[:, NEAR_GAPS - 1]
    following = windows[:, NEAR_GAPS + 1]
    return {
        name: values,
        f"smaller adjacent {name}": np.minimum(previous, following),
        f"larger adjacent {name}": np.maximum(previous, following),
        f"median {name} nearby": np.sort(windows)[:, NEAR_GAPS],
    }
