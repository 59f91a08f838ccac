"""The plan of looks, on made-up packets."""

from types import SimpleNamespace

import numpy as np
import pytest

from kinoseek.media.looks import plan_looks
from kinoseek.media.packets import Slot

GAP, RATE = 2.47, 30


def plan(group_lengths, b_frames=0, pixels=1920 * 1080, large=(), **options):
    """The numbers of the frames that are looked at, given how many lie from each keyframe to the next."""
    slots = []
    for length in group_lengths:
        first = len(slots)
        for n in range(length):
            is_anchor = n % (b_frames + 1) == 0 or n == length - 1
            decoded_as = first + n + (0 if is_anchor else b_frames + 1)
            packet = SimpleNamespace(size=90_000 if n == 0 or first + n in large else 9_000)
            slots.append(Slot(packet, decoded_as, (first + n) / RATE, (first + n + 1) / RATE, key=n == 0))
    decoder = SimpleNamespace(pixels=pixels, is_idle=lambda slot: False, skip_to=lambda key: None)
    return [round(slot.time * RATE) for slot, _ in plan_looks(iter(slots), decoder, GAP, 0, np.inf, **options)]


@pytest.mark.parametrize("length", [80, 100, 150, 250])
def test_the_last_gap_before_a_keyframe_is_not_decoded(length):
    looks = np.array(plan([length] * 3 + [1]))

    assert (looks % length).max() == length - 75  # 74 frames then go unseen, which is just under the gap


def test_a_run_goes_on_towards_a_packet_that_stands_out():
    assert max(plan([100, 1], large=[60])[:-1]) > 60


@pytest.mark.parametrize("seed", range(40))
def test_nothing_goes_unseen_for_a_gap_wherever_the_keyframes_lie(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, rng.choice([20, 100, 300]), 12).tolist()
    pixels = rng.choice([64 * 64, 320 * 240, 1920 * 1080, 1920 * 1080])
    from_first = bool(seed % 2)

    looks = plan(lengths, rng.integers(4), pixels, rng.integers(sum(lengths), size=5), from_first=from_first)

    steps = np.diff([-1, *looks, sum(lengths)])
    assert steps.min() > 0
    assert (steps.max() - 1) / RATE < 2.5
    assert looks[0] <= (0 if from_first else GAP / 2 * RATE)
