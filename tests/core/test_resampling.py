import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from spikeassay.core.parallel import seeded_map
from spikeassay.stats.association import persistence
from spikeassay.stats.design import Design
from spikeassay.stats.permutation import Tests as Family
from spikeassay.stats.permutation import permutation_test
from spikeassay.stats.significance import q_values

class_sizes = st.lists(st.integers(2, 30), min_size=2, max_size=6)


def design_of(codes, blocked=False):
    return Design(np.asarray(codes), pd.RangeIndex(max(codes) + 1), persistence=2 * blocked)


@given(class_sizes, st.integers(2, 6))
def test_folds_are_stratified_and_shuffles_stay_inside_them(sizes, n_folds):
    rng = np.random.default_rng(0)
    design = design_of(np.repeat(range(len(sizes)), sizes))
    folds = design.folds(n_folds, rng)
    table = pd.crosstab(design.codes, folds)
    assert np.ptp(table.to_numpy(), axis=1).max() <= 1
    assert pd.crosstab(design.within(folds).shuffles(1, rng)[0], folds).equals(table)


def test_blocked_shuffles_and_folds_keep_neighbours_together(rng):
    design = design_of(np.repeat([0, 1, 2] * 4, 10), blocked=True)
    shuffles = design.shuffles(20, rng)
    assert (np.sort(shuffles) == np.sort(design.codes)).all()
    # Each of at most five windows adds a break where it wraps round, and one at its edge.
    assert np.count_nonzero(np.diff(shuffles), axis=1).max() <= 11 + 2 * 5
    assert len(np.unique(shuffles, axis=0)) == 20
    assert np.count_nonzero(np.diff(design.folds(5, rng))) <= 5


def test_every_condition_is_trained_on_when_each_is_one_block(rng):
    design = design_of(np.repeat(range(8), 10), blocked=True)
    assert (pd.crosstab(design.codes, design.folds(5, rng)) == 2).all(axis=None)


@pytest.mark.parametrize("blocked", [False, True])
def test_bootstrap_spread_matches_the_standard_error(rng, blocked):
    design = design_of(np.repeat([0, 1] * 30, 5), blocked)
    values = rng.normal(size=300) + np.repeat(rng.normal(size=60), 5)
    weights = design.bootstrap_weights(4000, rng)[:, design.codes == 0]
    assert (weights.sum(axis=1) == 150).all()
    spread = np.std(weights @ values[design.codes == 0] / 150)
    replicates = values.reshape(60, 5)[::2].mean(axis=1) if blocked else values[design.codes == 0]
    assert np.sqrt(design.means(values).variance[0]) == pytest.approx(stats.sem(replicates))
    assert spread == pytest.approx(stats.sem(replicates), rel=0.06)


@pytest.mark.parametrize("sizes", [[50, 50], [10, 190], [5] * 8, [3] * 60])
def test_random_orders_are_rarely_called_blocked(rng, sizes):
    codes = np.repeat(range(len(sizes)), sizes)
    assert sum(persistence(rng.permutation(codes)) > 0 for _ in range(2000)) <= 6


@given(st.lists(st.floats(1e-9, 1), min_size=1, max_size=30))
def test_q_values_match_scipy_and_skip_nan(p):
    q = q_values(np.array([np.nan, *p]))
    np.testing.assert_allclose(q, [np.nan, *stats.false_discovery_control(p)])


def test_permutations_go_on_only_where_they_limit_q(rng):
    observed = np.append(rng.random(999), 2.0)

    def statistic(labellings, chosen):
        return np.vstack([observed[chosen], rng.random((len(labellings) - 1, chosen.size))])

    family = [Family(design_of([0, 1] * 10), np.arange(1000), statistic)]
    p, drawn = permutation_test(family, 1000, permutations=None, rng=rng, jobs=1)
    assert q_values(p)[-1] <= 0.01
    assert np.median(drawn) == 999
    assert 0.03 < np.mean(p < 0.05) < 0.07


def test_streams_follow_tasks_not_workers():
    def draw(jobs):
        rng = np.random.default_rng(1)
        return seeded_map(lambda _, rng: rng.random(), range(9), rng=rng, jobs=jobs, title="Draws")

    assert draw(1) == draw(3)
