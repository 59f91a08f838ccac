"""Find dissolves and fades in a filmstrip that has several frames a second."""

import numpy as np

from kinoseek.core.types import Floats, Integers, Span
from kinoseek.signals.cuts.filmstrip import HEIGHT, MIN_CHANGE, WIDTH, Filmstrip, sharpness_of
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
    # A false dissolve takes its whole length out of a shot, so one of over a second must be surer.
    seconds = np.diff(strip.times[spans]).ravel()
    likely = np.flatnonzero(odds > min_log_odds + np.log(np.maximum(seconds, 1)))
    chosen: list[Span] = []
    for first, last in spans[likely[np.argsort(-odds[likely])]]:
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

    def pace(start: Integers, end: Integers) -> Floats:
        return np.log(0.5 + (path[end] - path[start]) / np.maximum(end - start, 1))

    def blend(frames: Integers, pictures: Floats) -> Floats:
        """The mix of the span's ends that a dissolve would show at these frames."""
        share = ((times[frames] - times[first]) / length).astype(np.float32)
        start = pictures[first]
        return start + share.reshape(-1, *[1] * (pictures.ndim - 1)) * (pictures[last] - start)

    def blend_error(frames: Integers) -> Floats:
        return np.abs(blocks[frames] - blend(frames, blocks)).mean((1, 2, 3)) / total

    def against_blend(frames: Integers) -> tuple[Floats, Floats, Floats]:
        """The error, and the gain in sharpness and in contrast. Mixing dulls a picture however the two shots move."""
        expected = blend(frames, strip.grey)
        error = np.abs(strip.grey[frames] - expected).mean((1, 2)) / total
        gain_in_contrast = contrast[frames] - np.log(1 + expected.std((1, 2)))
        return error, sharpness[frames] - sharpness_of(expected), gain_in_contrast

    before = frames_at(-_OUTSIDE)
    early = frames_at(0.25)
    middle = frames_at(0.5).clip(first + 1, last - 1)
    late = frames_at(0.75)
    after = frames_at(1 + _OUTSIDE)
    blocks = strip.rgb.reshape(-1, 3, HEIGHT // 3, 3, WIDTH // 3, 3).mean((2, 4))  # motion hardly shows in these
    sharpness = strip.sharpness
    contrast = np.log(1 + strip.contrast)
    at_middle = against_blend(middle)
    at_quarters = np.add(against_blend(early), against_blend(late))
    path = np.r_[0, strip.steps.cumsum()]
    measurements: Measurements = {
        "change": np.log(total),
        "length": np.log(length),
        "colour change": strip.colour_change(first, last),
        "shape change": strip.shape_change(first, last),
        "blend error in the middle": at_middle[0],
        "blend error at the quarters": at_quarters[0],
        "sharpness of the middle against a blend": at_middle[1],
        "sharpness of the quarters against a blend": at_quarters[1],
        "contrast of the middle against a blend": at_middle[2],
        "contrast of the quarters against a blend": at_quarters[2],
        "sharpness of the ends against their blend": (sharpness[first] + sharpness[last]) / 2
        - (sharpness[middle] - at_middle[1]),
        "steps": np.log(last - first),
        "detour": np.log((path[last] - path[first]) / total),
        "unexplained change": strip.unexplained_change(first, last),
        "unexplained change in the middle": strip.unexplained_change(middle - 1, middle + 1),
        "shape change in the middle": strip.shape_change(middle - 1, middle + 1),
        "shape change between the quarters": strip.shape_change(early, late),
        "largest step": np.array([strip.steps[start:end].max() for start, end in spans]) / total,
        "blend error of blocks": blend_error(early) + blend_error(middle) + blend_error(late),
        "change of blocks": np.abs(blocks[first] - blocks[last]).mean((1, 2, 3)) / total,
    }

    at_both_ends = {
        "sharpness of the middle": (sharpness[middle] - sharpness[first], sharpness[middle] - sharpness[last]),
        "sharpness of the quarter": (sharpness[early] - sharpness[first], sharpness[late] - sharpness[last]),
        "sharpness against outside": (sharpness[first] - sharpness[before], sharpness[last] - sharpness[after]),
        "change outside": (strip.change(before, first) / total, strip.change(last, after) / total),
        "pace outside": (pace(before, first) - pace(first, last), pace(last, after) - pace(first, last)),
        "change to the quarter": (strip.change(first, early) / total, strip.change(late, last) / total),
        "colour change outside": (strip.colour_change(before, first), strip.colour_change(last, after)),
        "contrast of the middle": (contrast[middle] - contrast[first], contrast[middle] - contrast[last]),
        "contrast": (contrast[first], contrast[last]),
    }
    for name, (at_start, at_end) in at_both_ends.items():  # a dissolve looks the same backwards
        measurements[f"lower {name}"] = np.minimum(at_start, at_end)
        measurements[f"higher {name}"] = np.maximum(at_start, at_end)
    return measurements
