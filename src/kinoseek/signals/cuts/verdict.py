"""Judge the hard cuts in a short run of decoded frames, in the light of what the packets said of them."""

import numpy as np

from kinoseek.core.types import Floats, Integers
from kinoseek.signals.cuts.filmstrip import Filmstrip
from kinoseek.signals.cuts.network import Measurements, log_odds

CONTEXT_FRAMES = 3  # before a cut, and as many from it on
_MIN_CHANGE = 2.0  # on a scale of 255
_MIN_RELATIVE_CHANGE = 0.12  # of the contrast


def judge_cuts(strip: Filmstrip, estimated: Floats, activity: Floats) -> Integers:
    """The positions of the frames that begin a shot. The other arguments are those of its frames' `Estimate`."""
    frames = jumps(strip)
    if not len(frames):
        return frames
    return frames[log_odds("verdict", measure_jumps(strip, frames, estimated, activity)) > 0]


def jumps(strip: Filmstrip) -> Integers:
    """The frames that differ from the one before, and by more than is usual beside them."""
    steps = np.pad(strip.steps, 1)
    contrast = np.maximum(strip.contrast[:-1], strip.contrast[1:]) + 4
    is_large = strip.steps > np.maximum(_MIN_CHANGE, _MIN_RELATIVE_CHANGE * contrast)
    return np.flatnonzero(is_large & (strip.steps > 1.15 * np.minimum(steps[:-2], steps[2:]))) + 1


def measure_jumps(strip: Filmstrip, frames: Integers, estimated: Floats, activity: Floats) -> Measurements:
    # The three frames before each jump, and the three after it.
    window = (frames[:, None] + np.arange(-CONTEXT_FRAMES, CONTEXT_FRAMES)).clip(0, len(strip) - 1).T
    before, after = window[CONTEXT_FRAMES - 1], window[CONTEXT_FRAMES]
    earlier, later = window[:-1].ravel(), window[1:].ravel()
    measurements: Measurements = {}
    for name, change, floor in (
        ("change", strip.change, 0.5),
        ("unexplained change", strip.unexplained_change, 0.03),
        ("layout change", strip.layout_change, 0.003),
        ("level change", strip.level_change, 0.02),
    ):
        steps = np.log(change(earlier, later) + floor).reshape(-1, len(frames))
        middle = CONTEXT_FRAMES - 1
        measurements[name] = steps[middle]
        measurements[f"smaller adjacent {name}"] = np.minimum(steps[middle - 1], steps[middle + 1])
        measurements[f"larger adjacent {name}"] = np.maximum(steps[middle - 1], steps[middle + 1])
        measurements[f"largest {name} nearby"] = np.delete(steps, middle, 0).max(0)
    # After a flash the old picture comes back, so one of these wider pairs differs little.
    wider = [(frame, after) for frame in window[: CONTEXT_FRAMES - 1]]
    wider += [(before, frame) for frame in window[CONTEXT_FRAMES + 1 :]]
    step = strip.change(before, after)
    return measurements | {
        "lasting share of the change": np.min([strip.change(*pair) for pair in wider], 0) / step,
        "lasting shape change": np.min([strip.shape_change(*pair) for pair in wider], 0),
        "shape change": strip.shape_change(before, after),
        "colour change": strip.colour_change(before, after),
        "brightness's share of the change": np.abs(strip.brightness[after] - strip.brightness[before]) / step,
        "changed share of the picture": strip.changed_share(before, after),
        "lower contrast": np.log(1 + np.minimum(strip.contrast[before], strip.contrast[after])),
        "higher contrast": np.log(1 + np.maximum(strip.contrast[before], strip.contrast[after])),
        "estimate": np.log(estimated[window].sum(0).clip(0.003, 1)),
        "activity": activity[frames],
    }
