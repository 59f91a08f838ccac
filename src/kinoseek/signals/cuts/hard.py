"""Find hard cuts in a filmstrip that has every frame, or nearly."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from kinoseek.core.types import Floats, Integers
from kinoseek.signals.cuts.filmstrip import MIN_CHANGE, Filmstrip
from kinoseek.signals.cuts.network import Measurements, log_odds

CONTEXT_FRAMES = 6  # on each side of a candidate, to show how much change is usual there
_FLASH_FRAMES = 3
_STANDS_OUT = 4  # times the change round about
_OBVIOUS_HUE, _OBVIOUS_SHAPE, _OBVIOUS_UNEXPLAINED = 0.1, 0.5, 0.3


@dataclass(frozen=True, slots=True)
class CutCandidates:
    frames: Integers  # those that may begin a shot
    measurements: Measurements
    is_obvious: NDArray[np.bool_]


def find_cuts(strip: Filmstrip, min_log_odds: float = 0.0) -> Integers:
    """The positions of the frames that begin a shot."""
    candidates = cut_candidates(strip)
    is_likely = log_odds("cut", candidates.measurements) > min_log_odds
    return candidates.frames[candidates.is_obvious | is_likely]


def cut_candidates(strip: Filmstrip) -> CutCandidates:
    before = np.flatnonzero(strip.steps > MIN_CHANGE)
    after = before + 1
    step = strip.steps[before]
    unexplained = np.zeros(len(strip), np.float32)  # one spare, so that a lone frame has a window too
    unexplained[before] = strip.unexplained_change(before, after)
    steps_around = _Surroundings(np.append(strip.steps, 0), before, floor=1.0)
    unexplained_around = _Surroundings(unexplained, before, floor=0.03)

    # After a flash the old picture comes back, so one of these wider pairs differs little.
    reaches = range(1, _FLASH_FRAMES + 1)
    wider = [(np.maximum(before - reach, 0), after) for reach in reaches]
    wider += [(before, np.minimum(after + reach, len(strip) - 1)) for reach in reaches]
    lasting_change = np.min([strip.change(*pair) for pair in wider], 0)
    lasting_shape_change = np.min([strip.shape_change(*pair) for pair in wider], 0)

    measurements: Measurements = {
        "colour change": strip.colour_change(before, after),
        "brightness's share of the change": np.abs(strip.brightness[after] - strip.brightness[before]) / step,
        **steps_around.measurements("change"),
        **unexplained_around.measurements("unexplained change"),
        "lasting share of the change": lasting_change / step,
        "lasting shape change": lasting_shape_change,
        "changed share of the picture": strip.changed_share(before, after),
        "lower contrast": np.log(1 + np.minimum(strip.contrast[before], strip.contrast[after])),
        "higher contrast": np.log(1 + np.maximum(strip.contrast[before], strip.contrast[after])),
        "shape change": strip.shape_change(before, after),
    }

    # A lasting change of shape or of hue, far above its surroundings, is not left to the network.
    is_obvious = unexplained_around.stands_out & (lasting_shape_change > _OBVIOUS_SHAPE)
    is_obvious &= unexplained[before] > _OBVIOUS_UNEXPLAINED
    sudden = steps_around.stands_out
    hue_changes = [strip.hue_change(a[sudden], b[sudden]) for a, b in [(before, after), *wider]]
    is_obvious[sudden] |= np.min(hue_changes, 0) > _OBVIOUS_HUE
    return CutCandidates(after, measurements, is_obvious)


class _Surroundings:
    """Some values of a series, each beside its neighbours. Adding `floor` keeps noise from standing out."""

    def __init__(self, series: Floats, positions: Integers, floor: float) -> None:
        windows = sliding_window_view(np.pad(series, CONTEXT_FRAMES), 2 * CONTEXT_FRAMES + 1)[positions] + floor
        self._own = windows[:, CONTEXT_FRAMES]
        self._adjacent = np.sort(windows[:, [CONTEXT_FRAMES - 1, CONTEXT_FRAMES + 1]])
        self._others = np.sort(np.delete(windows, CONTEXT_FRAMES, 1))
        self.stands_out = self._own > _STANDS_OUT * self._others[:, -2]  # the largest may be another cut

    def measurements(self, name: str) -> Measurements:
        values = {
            name: self._own,
            f"smaller adjacent {name}": self._adjacent[:, 0],
            f"larger adjacent {name}": self._adjacent[:, 1],
            f"largest {name} nearby": self._others[:, -1],
            f"second largest {name} nearby": self._others[:, -2],
            f"fourth largest {name} nearby": self._others[:, -4],
            f"median {name} nearby": self._others[:, CONTEXT_FRAMES - 1],
        }
        return {key: np.log(value) for key, value in values.items()}
