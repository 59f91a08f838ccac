"""Find dissolves and fades in a filmstrip that has several frames a second."""

import numpy as np

from kinoseek.core.types import Floats, Integers, Span
from kinoseek.signals.cuts.filmstrip import HEIGHT, MIN_CHANGE, WIDTH, Filmstrip
from kinoseek.signals.cuts.network import Measurements, log_odds

MAX_SECONDS = 3.4
_LENGTHS = (0.2, 0.3, 0.45, 0.7, 1.0, 1.5, 2.2, MAX_SECONDS)
MIN_LOG_ODDS = -0.5  # few spans fit a dissolve closely, so the odds of each run low
_MAX_OVERLAP = 0.2  # of the shorter of two dissolves
_OUTSIDE = 0.4  # how far beyond a span the shots are examined, as a share of its length


def find_gradual(strip: Filmstrip, cuts: Integers, min_log_odds: float) -> list[Span]:
    """The likeliest dissolves that hardly overlap each other, and hold none of the hard `cuts`."""
    spans = gradual_candidates(strip)
    odds = log_odds("gradual", measure_gradual(strip, spans))
    likely = np.argsort(-odds)[: np.count_nonzero(odds > min_log_odds)]
    chosen: list[Span] = []
    for first, last in spans[likely]:
        span = float(strip.times[first]), float(strip.times[last])
        holds_cut = np.any((first < cuts) & (cuts <= last))
        if not holds_cut and not any(_overlap(span, other) for other in chosen):
            chosen.append(span)
    return chosen


def _overlap(one: Span, other: Span) -> bool:
    shared = min(one[1], other[1]) - max(one[0], other[0])
    shorter = min(one[1] - one[0], other[1] - other[0])
    return shared > _MAX_OVERLAP * shorter


def gradual_candidates(strip: Filmstrip) -> Integers:
    """The first and last frame of each span that may be a dissolve."""
    seconds = []
    for length in _LENGTHS:
        starts = np.arange(strip.times[0], strip.times[-1] - length, length / 4)
        seconds.append(np.column_stack([starts, starts + length]))
    spans = np.searchsorted(strip.times, np.concatenate(seconds)).clip(0, len(strip) - 1)
    spans = np.unique(spans, axis=0)
    spans = spans[spans[:, 1] - spans[:, 0] >= 2]
    return spans[strip.change(*spans.T) > 2 * MIN_CHANGE]


def measure_gradual(strip: Filmstrip, spans: Integers) -> Measurements:
    times = strip.times
    first, last = spans.T
    total = strip.change(first, last)
    length = times[last] - times[first]

    def frames_at(share: float) -> Integers:
        return np.searchsorted(times, times[first] + share * length - 1e-6).clip(0, len(strip) - 1)

    def blend_error(frames: Integers, rgb: Floats) -> Floats:
        """How far the frames are from the mix of the span's ends that a dissolve would show."""
        share = ((times[frames] - times[first]) / length).astype(np.float32)[:, None, None, None]
        return np.abs(rgb[frames] - (1 - share) * rgb[first] - share * rgb[last]).mean((1, 2, 3)) / total

    before = frames_at(-_OUTSIDE)
    early = frames_at(0.25)
    middle = frames_at(0.5).clip(first + 1, last - 1)
    late = frames_at(0.75)
    after = frames_at(1 + _OUTSIDE)
    blocks = strip.rgb.reshape(-1, 3, HEIGHT // 3, 3, WIDTH // 3, 3).mean((2, 4))  # motion hardly shows in these
    measurements: Measurements = {
        "change": np.log(total),
        "length": np.log(length),
        "colour change": strip.colour_change(first, last),
        "shape change": strip.shape_change(first, last),
        "blend error in the middle": blend_error(middle, strip.rgb),
        "blend error at the quarters": blend_error(early, strip.rgb) + blend_error(late, strip.rgb),
        "unexplained change": strip.unexplained_change(first, last),
        "unexplained change in the middle": strip.unexplained_change(middle - 1, middle + 1),
        "shape change in the middle": strip.shape_change(middle - 1, middle + 1),
        "shape change between the quarters": strip.shape_change(early, late),
        "largest step": np.array([strip.steps[start:end].max() for start, end in spans]) / total,
        "blend error of blocks": blend_error(early, blocks) + blend_error(middle, blocks) + blend_error(late, blocks),
        "change of blocks": np.abs(blocks[first] - blocks[last]).mean((1, 2, 3)) / total,
    }

    sharpness = strip.sharpness
    contrast = np.log(1 + strip.contrast)
    at_both_ends = {
        "sharpness of the middle": (sharpness[middle] - sharpness[first], sharpness[middle] - sharpness[last]),
        "sharpness of the quarter": (sharpness[early] - sharpness[first], sharpness[late] - sharpness[last]),
        "sharpness against outside": (sharpness[first] - sharpness[before], sharpness[last] - sharpness[after]),
        "change outside": (strip.change(before, first) / total, strip.change(last, after) / total),
        "change to the quarter": (strip.change(first, early) / total, strip.change(late, last) / total),
        "colour change outside": (strip.colour_change(before, first), strip.colour_change(last, after)),
        "contrast of the middle": (contrast[middle] - contrast[first], contrast[middle] - contrast[last]),
        "contrast": (contrast[first], contrast[last]),
    }
    for name, (at_start, at_end) in at_both_ends.items():  # a dissolve looks the same backwards
        measurements[f"lower {name}"] = np.minimum(at_start, at_end)
        measurements[f"higher {name}"] = np.maximum(at_start, at_end)
    return measurements
