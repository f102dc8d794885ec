"""The permutation test of whether the label changes a unit's responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt
from typing import Protocol

import numpy as np
from numba import njit
from numpy.typing import NDArray

from spikeassay.core.arrays import Floats, Ints
from spikeassay.core.parallel import batch_sizes, seeded_map
from spikeassay.information.estimators.levels import Levels
from spikeassay.stats.design import Design
from spikeassay.stats.significance import exceedances, permutation_p_values

_DEGREE = 2
_WIDTH = 64  # units a pass: enough to fill the vector registers, few enough to stay in cache
_MOST_VALUES = 2**22  # in one task's shuffles
_TIE = 1e-4  # relative; covers the rounding of the scores to whole numbers


class Testable(Protocol):
    """A cohort with a statistic that can be permuted."""

    @property
    def design(self) -> Design:
        """The design of its trials."""

    @property
    def n_units(self) -> int:
        """The number of its units."""

    def count(self, units: Ints, n: int, rng: np.random.Generator) -> Ints:
        """Count how many of `n` permutations reach the statistic of each of these units."""


@dataclass(frozen=True, eq=False)
class Scores:
    """A cohort's scores; the statistic is the sum over conditions of |summed scores|^2 / trials.

    Attributes
    ----------
    values
        ``(trial, unit, power)`` in fixed point, which adds up exactly and twice as fast.
    design
        Of those trials.
    """

    values: NDArray[np.int32]
    design: Design

    @property
    def n_units(self) -> int:
        """The number of units."""
        return int(self.values.shape[1])

    def count(self, units: Ints, n: int, rng: np.random.Generator) -> Ints:
        """Count how many of `n` permutations reach the statistic of each of these units."""
        return _count(self.values[:, units], self.design, n, rng)


def score(levels: Levels, design: Design) -> Scores:
    """Score each response by its first two orthonormal polynomials."""
    # With a mean square of 1, no sum over trials can exceed their number.
    scaled = levels.features(_DEGREE) * (2**30 / design.n_trials)
    return Scores(np.rint(scaled).astype(np.int32), design)


def label_p_values(
    cohorts: Sequence[Testable],
    *,
    permutations: int | None,
    rng: np.random.Generator,
    jobs: int | None,
) -> Floats:
    """Test the units of all cohorts, in order, as one family."""
    sizes = [cohort.n_units for cohort in cohorts]
    owner = np.repeat(np.arange(len(cohorts)), sizes)
    first = np.cumsum([0, *sizes])

    def run(task: tuple[Ints, int], rng: np.random.Generator) -> Ints:
        tests, n = task
        home = int(owner[tests[0]])
        return cohorts[home].count(tests - first[home], n, rng)

    def count(tests: Ints, n: int, rng: np.random.Generator) -> Ints:
        tasks = [
            (group, size)
            for group in np.split(tests, np.flatnonzero(np.diff(owner[tests])) + 1)
            for size in batch_sizes(n, _MOST_VALUES // cohorts[owner[group[0]]].design.n_trials)
        ]
        reached = np.zeros(owner.size, np.int64)
        results = seeded_map(run, tasks, rng=rng, jobs=jobs, title="Permutations")
        for (group, _), result in zip(tasks, results, strict=True):
            reached[group] += result
        return reached[tests]

    return permutation_p_values(count, owner.size, permutations=permutations, rng=rng)[0]


def _count(values: NDArray[np.int32], design: Design, n: int, rng: np.random.Generator) -> Ints:
    """Count how many of `n` permutations reach each unit's statistic.

    For few units, drawing permutations costs more than using them. So exchangeable trials are
    themselves shuffled into several copies, and every copy meets every shuffle of the labels.
    The pairings are uniform and pairwise independent: the count keeps its mean and variance.
    """
    n_trials, n_units, _ = values.shape
    observed = _statistic(values, design, design.codes[None])[0]
    copies = 1 if design.blocked else min(_WIDTH // n_units, isqrt(n) // 2)
    if copies > 1:
        orders = np.stack([rng.permutation(n_trials) for _ in range(copies)], axis=1)
        values = values.take(orders, axis=0).reshape(n_trials, -1, _DEGREE)
    null = _statistic(values, design, design.shuffles(-(-n // max(copies, 1)), rng))
    return exceedances(null.reshape(-1, n_units)[:n], observed, rtol=_TIE)


def _statistic(values: NDArray[np.int32], design: Design, codes: Ints) -> Floats:
    """``(shuffle, unit)``: the statistic under each row of `codes`."""
    parts = []
    for start in range(0, values.shape[1], _WIDTH):
        columns = np.ascontiguousarray(values[:, start : start + _WIDTH]).reshape(len(values), -1)
        sums = np.empty((design.n_conditions, columns.shape[1]), np.int32)
        squares = np.zeros((len(codes), columns.shape[1]))
        _add_squared_sums(columns, codes, 1 / design.counts, sums, squares)
        parts.append(squares.reshape(len(codes), -1, _DEGREE).sum(axis=2))
    return np.concatenate(parts, axis=1)


@njit(cache=True, nogil=True)
def _add_squared_sums(
    columns: NDArray[np.int32], codes: Ints, weights: Floats, sums: NDArray[np.int32], out: Floats
) -> None:
    """For each row of `codes`, add each column's weighted squared condition sums to `out`."""
    n_conditions, width = sums.shape
    for shuffle in range(codes.shape[0]):
        for condition in range(n_conditions):
            for j in range(width):
                sums[condition, j] = 0
        for trial in range(codes.shape[1]):
            condition = codes[shuffle, trial]
            for j in range(width):
                sums[condition, j] += columns[trial, j]
        for condition in range(n_conditions):
            for j in range(width):
                total = float(sums[condition, j])
                out[shuffle, j] += weights[condition] * total * total
