import itertools

import numpy as np
import pytest
import scipy.special
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from kinoseek.evaluation import metrics
from kinoseek.evaluation.metrics import Scores, intervals, paired_p_value, retrieval_figures, retrieval_ranks
from kinoseek.evaluation.steps import order_steps

seeded = settings(max_examples=50, derandomize=True, deadline=None)


def scores_of(matrix):
    return Scores(matrix.__getitem__, *matrix.shape)


@seeded
@given(seed=st.integers(0, 999), texts=st.integers(1, 30), clips=st.integers(1, 9), block=st.sampled_from([7, 999]))
def test_ranks_equal_scipys_with_ties_against_the_model(seed, texts, clips, block):
    rng = np.random.default_rng(seed)
    matrix, owners = rng.integers(-1, 2, (texts, clips)).astype(np.float32), rng.integers(clips, size=texts)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "_BLOCK_SCORES", block)
        to_video, to_text = retrieval_ranks(scores_of(matrix), owners)

    def best_caption(clip):
        column = [matrix[owners == clip, clip].max(), *matrix[owners != clip, clip]]
        return scipy.stats.rankdata(np.negative(column), "max")[0]

    np.testing.assert_array_equal(to_video, scipy.stats.rankdata(-matrix, "max", axis=1)[np.arange(texts), owners])
    np.testing.assert_array_equal(to_text, [best_caption(clip) for clip in sorted(set(owners))])


@pytest.mark.parametrize("value", [0.3, np.nan])
def test_a_model_that_knows_nothing_scores_nothing(value):
    for ranks in retrieval_ranks(scores_of(np.full((20, 20), value)), np.arange(20)):
        assert retrieval_figures(ranks) == {"R@1": 0, "R@5": 0, "R@10": 0, "MedR": 20, "MeanR": 20}


@pytest.mark.parametrize("axis", [0, 1])
def test_dual_softmax_in_blocks_equals_the_whole_matrix(axis, monkeypatch):
    monkeypatch.setattr(metrics, "_BLOCK_SCORES", 20)
    matrix = np.random.default_rng(0).uniform(-0.1, 0.2, (12, 7))

    blocks = [block for _, block in scores_of(matrix).dual_softmax(axis).blocks()]

    np.testing.assert_allclose(np.concatenate(blocks), matrix * scipy.special.softmax(matrix * 100, axis))


def test_intervals_match_the_binomial_and_do_not_shrink_for_repeated_captions():
    ranks, exact = np.repeat([1, 3], [160, 240]), scipy.stats.binomtest(160, 400).proportion_ci()

    for copies in (1, 10):
        repeated, groups = np.tile(ranks, copies), np.tile(np.arange(400), copies)
        found = intervals(lambda which, repeated=repeated: retrieval_figures(repeated[which]), groups)
        assert found["R@1"] == pytest.approx((100 * exact.low, 100 * exact.high), abs=0.7)


def test_the_paired_test_equals_mcnemars():
    differences = np.repeat([1, -1, 0], [20, 9, 100])

    assert paired_p_value(differences, np.arange(129)) == pytest.approx(scipy.stats.binomtest(20, 29).pvalue, abs=0.01)
    assert paired_p_value(np.zeros(5), np.arange(5)) == 1


@seeded
@given(seed=st.integers(0, 999), steps=st.integers(1, 4), spare=st.integers(0, 6))
def test_ordered_steps_equal_brute_force(seed, steps, spare):
    scores = np.random.default_rng(seed).normal(size=(steps + spare, steps))

    best = max(itertools.combinations(range(len(scores)), steps), key=lambda at: scores[at, range(steps)].sum())

    assert tuple(order_steps(scores)) == best
