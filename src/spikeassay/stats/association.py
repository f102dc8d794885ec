"""How the label goes with time, with its own past, and with other trial columns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from spikeassay.core.arrays import Array, Bools, Floats, Ints

_STICKY = 0.5  # a label that keeps over half of its memory from trial to trial comes in blocks
_SURELY = 3.5  # standard errors: about one randomised experiment in a thousand passes for blocked
_FORGOTTEN = 0.1  # of its memory
_HABIT = 3  # trials; the design allows for a memory this short through the recent labels
_FEW_VALUES = 20
_TRIALS_A_VALUE = 10  # holding so many values fixed one by one costs a tenth of the trials


@dataclass(frozen=True)
class Association:
    """How well a grouping of the trials predicts the label.

    Attributes
    ----------
    share
        Of the label's variance, beyond what chance explains: 1 if it fixes the label.
    p_value
        Against no association.
    """

    share: float
    p_value: float


def association(codes: Ints, groups: Ints, strata: Ints) -> Association:
    """Test whether the mix of conditions differs between groups of trials, within strata.

    The statistic is the between-group sum of squares of the labels' indicators (Light and Margolin,
    1971). It is set against a chi-square with the mean and variance that it has under shuffling.
    """
    by_stratum, members = crosstab(strata, codes), crosstab(groups, strata)
    n_stratum, n_group = by_stratum.sum(axis=1), members.sum(axis=1).clip(1)
    mix = by_stratum / n_stratum.clip(1)[:, None]
    variance = 1 - np.sum(mix**2, axis=1)
    found = np.sum(np.sum((crosstab(groups, codes) - members @ mix) ** 2, axis=1) / n_group)
    sampled = members * (n_stratum - members) / (n_stratum - 1).clip(1)
    expected, total = np.sum(sampled @ variance / n_group), n_stratum @ variance
    if min(expected, total - expected) < 1e-9:
        return Association(0.0, 1.0)
    # Each of the label's dimensions adds a chi-square; rare conditions add small ones.
    shares = n_stratum @ mix / codes.size
    squares = np.sum(shares**2)
    scale = (squares - 2 * np.sum(shares**3) + squares**2) / (1 - squares)
    return Association(
        float((found - expected) / (total - expected)),
        float(chdtrc(expected / scale, found / scale)),
    )


def persistence(codes: Ints) -> int:
    """Return the number of trials over which a label remembers itself, or 0 if it hardly does."""
    n, sizes = codes.size, np.bincount(codes)
    chance = np.sum((sizes / n) ** 2)

    def memory(lag: int) -> float:
        """Cohen's kappa between labels so many trials apart."""
        return float((np.mean(codes[lag:] == codes[:-lag]) - chance) / (1 - chance))

    # Under ten trials, one run for each condition is no surprise.
    in_one_run_each = n >= 10 and run_starts(codes).size == sizes.size
    first = memory(1)
    if not in_one_run_each and first < _SURELY * np.sqrt(chance / (1 - chance) / n):
        return 0
    lags = np.unique(np.geomspace(1, n / 2, 100).astype(int)).tolist()
    lasts = int(next((lag for lag in lags if memory(lag) < _FORGOTTEN * first), lags[-1]))
    if in_one_run_each or first > _STICKY:
        return lasts
    return lasts if lasts > _HABIT and _slowest_memory(codes) > _STICKY else 0


def _slowest_memory(codes: Ints) -> float:
    """The lag-one correlation of the scoring of conditions that changes most slowly.

    A slow variable that is cut into many bins seldom repeats one, yet moves only to the next. The
    scoring is chosen on some steps and judged on the others, or chance would flatter it.
    """
    sizes, before = np.bincount(codes), np.roll(codes, 1)

    def memory(chosen_on: Bools, judged_on: Bools) -> float:
        steps = np.zeros((sizes.size, sizes.size))
        np.add.at(steps, (codes[chosen_on], before[chosen_on]), 1)
        scoring = np.linalg.eigh((steps + steps.T) / np.sqrt(np.outer(sizes, sizes)))[1][:, -2]
        scores = (scoring / np.sqrt(sizes))[codes]
        change = (scores - np.roll(scores, 1))[judged_on]
        return float(1 - np.mean(change**2) / (2 * scores.var()))

    thirds = np.arange(codes.size) % 3
    return float(np.mean([memory(thirds != third, thirds == third) for third in range(3)]))


def run_starts(codes: Ints) -> Ints:
    """Return the first trial of each run of one label."""
    return np.flatnonzero(np.diff(codes, prepend=-1))


def crosstab(rows: Ints, columns: Ints) -> Floats:
    """Count the trials with each pair of codes."""
    shape = int(rows.max()) + 1, int(columns.max()) + 1
    counts = np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1])
    return counts.reshape(shape).astype(np.float64)


def crossed(first: Ints, second: Ints) -> Ints:
    """Number the combinations of two codes that occur."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def quantile_groups(values: Floats, n: int) -> Ints:
    """Cut values into `n` groups of near-equal size, with ties together and NaN apart."""
    edges = np.nanquantile(values, np.arange(1, n) / n)
    groups = np.where(np.isnan(values), n, np.searchsorted(edges, values))
    return np.unique(groups, return_inverse=True)[1]


def is_continuous(column: Array) -> bool:
    """Whether a column holds numbers with too many values to be held fixed one by one."""
    if column.dtype.kind not in "iuf":
        return False
    # In a short table, even a few values may leave no trials to compare within each.
    few = max(column.size / _TRIALS_A_VALUE, min(_FEW_VALUES, column.size / 4), 2)
    return pd.unique(column).size > few
