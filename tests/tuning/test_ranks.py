import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import spikeassay as sa
from spikeassay.core.responses import make_responses
from spikeassay.stats.ranks.kernels import centred_ranks

VALUES = np.array([1, 2, 2, 3, 5, 2, 4, 4, 6, 7, 5, 7, 8, 8, 9])
GROUPS = np.repeat([1, 2, 3], 5)


def test_worked_example():
    test = sa.tuning.rank_test(VALUES, GROUPS).iloc[0]
    assert [test.kruskal_H, test.kruskal_p] == pytest.approx([8.831159, 0.0120875], rel=1e-5)
    assert [test.mean_rank_1, test.mean_rank_2, test.mean_rank_3] == pytest.approx([4.1, 7.5, 12.4])
    holm = sa.tuning.dunn(VALUES, GROUPS).p_holm
    assert holm.tolist() == pytest.approx([0.225987, 0.009359, 0.161998], abs=1e-6)
    two = sa.tuning.mann_whitney(VALUES, GROUPS, between=(1, 2), permutations=0)
    assert two.p_value[0] == pytest.approx(0.111612, abs=1e-6)


def test_reference_cell():
    counts = [
        [3, 2, 13, 8, 7, 1, 0, 1, 6, 4, 2, 5],
        [3, 3, 9, 12, 4, 1, 3, 6, 7, 3, 4, 0],
        [1, 7, 15, 11, 3, 2, 2, 5, 6, 12, 3, 5],
        [1, 4, 14, 12, 5, 0, 4, 5, 1, 4, 2, 0],
        [4, 3, 18, 9, 3, 2, 3, 3, 8, 6, 1, 1],
    ]
    test = sa.tuning.rank_test(np.ravel(counts), np.tile(np.arange(12), 5)).iloc[0]
    assert [test.kruskal_H, test.kruskal_p] == pytest.approx([37.42305, 9.785425e-05], rel=1e-6)


def test_reference_recording(real_data):
    table = pd.read_csv(real_data / "tuning/gratings_lp.csv")
    tests = sa.tuning.rank_test(table[["unit_13", "unit_18"]], table["direction_deg"])
    np.testing.assert_allclose(tests.kruskal_H, [94.90747, 30.40173], rtol=1e-6)
    np.testing.assert_allclose(tests.kruskal_p, [1.051745e-10, 0.1382133], rtol=1e-6)


@given(st.lists(st.integers(0, 5) | st.floats(allow_nan=False), min_size=1))
def test_ranks_equal_scipys(values):
    column = np.array(values, float)[:, None]
    expected = stats.rankdata(column, axis=0) - (len(values) + 1) / 2
    np.testing.assert_array_equal(centred_ranks(column), expected)


@pytest.mark.parametrize("offset", [0, 1e6 + 0.5])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_each_unit_equals_scipy_on_its_own_trials(rng, offset, missing):
    labels = rng.choice(list("abc"), 90)
    values = np.where(rng.random((90, 5)) < missing, np.nan, rng.poisson(4, (90, 5)) + offset)
    tests = sa.tuning.rank_test(values, labels)
    two = sa.tuning.mann_whitney(values, labels, between=("c", "a"), permutations=0)
    for unit, column in enumerate(values.T - offset):
        a, b, c = (column[(labels == name) & ~np.isnan(column)] for name in "abc")
        expected = [*stats.kruskal(a, b, c), *stats.f_oneway(a, b, c)]
        found = tests.loc[unit, ["kruskal_H", "kruskal_p", "anova_F", "anova_p"]]
        assert found.tolist() == pytest.approx(expected)
        u = stats.mannwhitneyu(c, a, use_continuity=False, method="asymptotic")
        expected = [*u, *stats.ttest_ind(c, a, equal_var=False)]
        assert two.loc[unit, ["U", "p_value", "t", "t_p"]].tolist() == pytest.approx(expected)


def test_small_samples_get_the_exact_p_value():
    test = sa.tuning.mann_whitney([1, 2, 3, 4, 5, 6], list("aaabbb")).iloc[0]
    assert test.p_value == pytest.approx(2 / 20, abs=0.01)


@pytest.mark.parametrize(
    ("sizes", "rate"), [([4, 5, 6], 20), ([30] * 8, 3), ([12, 200], 0.03), ([17] * 24, 0.02)]
)
def test_false_positives(rng, sizes, rate):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    counts = rng.poisson(rate, (labels.size, 2000))
    tests = sa.tuning.rank_test(counts, labels, jobs=1)
    assert (0.035 if rate > 1 else 0.01) < (tests.p_value < 0.05).mean() < 0.065
    assert tests.effect_size.mean() == pytest.approx(0, abs=0.015)
    if rate > 1:
        pairs = sa.tuning.dunn(counts, labels)
        assert 0.02 < (pairs.groupby("unit").p_holm.min() < 0.05).mean() < 0.065


def drifting(rng, blocks):
    labels = np.repeat(blocks, 10)
    counts = rng.poisson(10 * np.exp(rng.normal(0, 0.1, (labels.size, 400)).cumsum(axis=0)))
    trials, units = pd.DataFrame({"drug": labels}), pd.DataFrame(index=range(400))
    return make_responses(counts.astype(float), trials, units, clock=np.arange(labels.size) * 1.0)


def test_drift_across_blocks_is_no_effect(rng):
    responses = drifting(rng, np.concatenate([rng.permutation(3) for _ in range(5)]))
    tests = sa.tuning.rank_test(responses, "drug", jobs=1)
    assert (stats.chi2.sf(tests.kruskal_H, 2) < 0.05).mean() > 0.15
    assert (tests.p_value < 0.05).sum() <= 30
    assert tests.p_value.notna().all()
    assert tests[["kruskal_p", "anova_p"]].isna().all(axis=None)
    assert (sa.tuning.dunn(responses, "drug").p_value < 0.05).mean() < 0.075


@pytest.mark.parametrize("test", ["rank_test", "mann_whitney", "dunn"])
def test_two_blocks_give_no_p_value(rng, test):
    assert getattr(sa.tuning, test)(drifting(rng, [0, 1]), "drug").p_value.isna().all()


def test_a_lone_column_keeps_its_closing_zeros(rng):
    flies = pd.DataFrame({"index": [*rng.random(40), *[0] * 20], "strain": list("ab") * 30})
    assert sa.tuning.rank_test(flies["index"], flies.strain).n_trials.tolist() == [60]
    assert sa.tuning.rank_test(flies, "strain").n_trials.tolist() == [60]


def test_tied_and_unobserved_units_and_threads(rng):
    values = np.column_stack([0 * VALUES, np.nan * VALUES, rng.random((15, 600))])
    one, two = (sa.tuning.rank_test(values, GROUPS, jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    assert one.p_value.isna().tolist() == [True] * 2 + [False] * 600
    assert sa.tuning.dunn(values, GROUPS).p_holm.isna().sum() == 6
    with pytest.raises(sa.InputError, match="between="):
        sa.tuning.mann_whitney(VALUES, GROUPS)


def test_no_permutations_leave_the_chi_square_p_value():
    test = sa.tuning.rank_test(VALUES, GROUPS, permutations=0)
    assert (test.p_value[0], test.n_permutations[0]) == (pytest.approx(0.0120875, rel=1e-5), 0)
    assert test.methods[-1:] == (
        "Ranks were compared by the Kruskal-Wallis test, with p from the chi-square distribution.",
    )


@pytest.mark.parametrize("test", ["rank_test", "mann_whitney", "dunn", "condition_means", "rates"])
def test_a_period_pools_angles_a_turn_apart(test):
    run = getattr(sa.tuning, test)
    pooled = run(VALUES, np.repeat([0, 90, 360], 5), period=360)
    pd.testing.assert_frame_equal(pooled, run(VALUES, np.repeat([0, 90, 0], 5)))


@pytest.mark.parametrize("blocked", [False, True])
def test_dunn_adjusts_over_the_pairs_that_a_unit_has(rng, blocked):
    labels = np.tile(np.repeat([0, 1, 2], 10 if blocked else 1), 6)
    responses = make_responses(
        np.column_stack([np.where(labels == 1, np.nan, labels), labels])
        + rng.random((labels.size, 2)),
        pd.DataFrame({"drug": labels}),
        pd.DataFrame(index=range(2)),
        clock=np.arange(labels.size) * 1.0,
    )
    pairs = sa.tuning.dunn(responses, "drug")
    assert pairs.p_holm.isna().tolist() == [True, False, True, False, False, False]
    assert pairs.p_holm[1] == pairs.p_value[1] < 0.01
    assert pairs.p_holm[4] == pytest.approx(3 * pairs.p_value[4])
    assert ("permutations" in pairs.methods[-1]) == blocked
