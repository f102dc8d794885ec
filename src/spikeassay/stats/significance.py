"""Permutation p values and false-discovery q values."""

from collections.abc import Callable

import numpy as np

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import require_at_least

_RESOLVED_Q = 0.01
_ENOUGH_EXCEEDANCES = 10
_MOST_PER_TEST = 200  # with this many a test, a lone discovery reaches q = 0.005

CountExceedances = Callable[[Ints, int, np.random.Generator], Ints]


def exceedances(null: Array, observed: Array | float, *, rtol: float = 1e-9) -> Ints:
    """Count the rows of `null` that reach `observed`, ties within rounding error included."""
    reached = null >= observed - rtol * np.abs(observed)
    return np.asarray(np.count_nonzero(reached, axis=0), np.int64)


def q_values(p_values: Floats) -> Floats:
    """Give Benjamini and Hochberg's (1995) q values. NaN is no test, and stays NaN."""
    tested = np.flatnonzero(~np.isnan(p_values))
    order = tested[np.argsort(p_values[tested])]
    scaled = p_values[order] * order.size / np.arange(1, order.size + 1)
    q = np.full(p_values.shape, np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q


def permutation_p_values(
    count: CountExceedances,
    n_tests: int,
    *,
    permutations: int | None,
    rng: np.random.Generator,
    first: int = 999,
) -> tuple[Floats, Ints]:
    """Run a family of permutation tests until the number of permutations no longer limits q.

    Every test gets `first` permutations. Those with q above 0.01 and fewer than ten exceedances
    then get four times as many in all, and so on.

    Parameters
    ----------
    count
        ``count(tests, n, rng)`` draws `n` new permutations and returns the `exceedances` of the
        tests at those positions.
    n_tests
        The size of the family.
    permutations
        A fixed number, in place of the automatic one.
    rng
        Each round gets its own stream from it.
    first
        The size of the first round.

    Returns
    -------
    p_values, n_permutations
        For each test, (1 + exceedances)/(1 + permutations) and the number drawn.
    """
    require_at_least(1, permutations=permutations)
    reached, drawn = np.zeros((2, n_tests), np.int64)
    active, total = np.arange(n_tests), permutations or first
    while active.size:
        reached[active] += count(active, int(total - drawn[active[0]]), rng.spawn(1)[0])
        drawn[active] = total
        if permutations or total + 1 >= _MOST_PER_TEST * n_tests:
            break
        limited = q_values((1 + reached) / (1 + drawn)) > _RESOLVED_Q
        active = active[(limited & (reached < _ENOUGH_EXCEEDANCES))[active]]
        total = min(4 * (total + 1), _MOST_PER_TEST * n_tests) - 1
    return (1 + reached) / (1 + drawn), drawn


def cluster_masses(excess: Floats) -> Floats:
    """Give each positive entry the sum of its run of positive neighbours along the last axis.

    With `excess` a statistic less its threshold, the largest mass of each permutation is the null
    of the cluster test (Maris and Oostenveld), which controls the family-wise error over time.
    """
    inside = excess > 0
    total = np.where(inside, excess, 0).cumsum(axis=-1)
    before = np.maximum.accumulate(np.where(inside, 0, total), axis=-1)
    ends = np.where(inside, total[..., -1:], total)[..., ::-1]
    return np.where(inside, np.minimum.accumulate(ends, axis=-1)[..., ::-1] - before, 0)
