"""Mid-ranks and sums of squares for many units at once."""

import numpy as np

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.kernels import kernel

_LEVELS = 1024  # whole numbers below this are ranked by counting, which is quicker than sorting


def centred_ranks(values: Array) -> Array:
    """Rank each column of ``(trial, unit)``, less the mean rank. Ties share their mid-rank."""
    # float32 holds halves exactly up to 2**23.
    ranks = np.empty(values.shape, np.float32 if len(values) < 2**23 else np.float64)
    if values.min() >= 0 and (top := values.max()) < _LEVELS:
        levels = values.astype(np.uint16, order="C")
        if (levels == values).all():
            _rank_by_counting(levels, int(top) + 1, ranks)
            return ranks
    by_unit = np.ascontiguousarray(values.T, np.float64)
    _rank_in_order(by_unit, by_unit.argsort(axis=1), ranks)
    return ranks


@kernel
def _rank_by_counting(levels: Array, n_levels: int, ranks: Array) -> None:
    n_trials, n_units = levels.shape
    table = np.zeros((n_units, n_levels), ranks.dtype)
    for trial in range(n_trials):
        for unit in range(n_units):
            table[unit, levels[trial, unit]] += 1
    for unit in range(n_units):
        below = 0.0
        for level in range(n_levels):
            tied = table[unit, level]
            table[unit, level] = below + (tied - n_trials) / 2
            below += tied
    for trial in range(n_trials):
        for unit in range(n_units):
            ranks[trial, unit] = table[unit, levels[trial, unit]]


@kernel
def _rank_in_order(by_unit: Floats, orders: Ints, ranks: Array) -> None:
    n_units, n_trials = by_unit.shape
    for unit in range(n_units):
        row, order, first = by_unit[unit], orders[unit], 0
        for end in range(1, n_trials + 1):
            if end == n_trials or row[order[end]] != row[order[first]]:
                for position in range(first, end):
                    ranks[order[position], unit] = (first + end - n_trials) / 2
                first = end


@kernel
def sums_and_squares(
    values: Array, origin: Floats, codes: Ints, n_conditions: int
) -> tuple[Floats, Floats]:
    """Sum ``values - origin`` by condition, and its squares over all trials, in one pass."""
    n_trials, n_units = values.shape
    sums, squares = np.zeros((n_conditions, n_units)), np.zeros(n_units)
    for trial in range(n_trials):
        total, row = sums[codes[trial]], values[trial]
        for unit in range(n_units):
            value = row[unit] - origin[unit]
            total[unit] += value
            squares[unit] += value * value
    return sums, squares
