"""The trials' conditions, and the ways in which trials may be shuffled, split and resampled."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from math import lgamma, log

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.core.kernels import kernel
from spikeassay.stats.sums import sum_by

MIN_TRIALS = 2
"""A condition needs this many trials to have a variance, or to be both trained and tested on."""

_BLOCKED_Z = 3.1  # one random order in a thousand
_FEWEST_ARRANGEMENTS = 20  # fewer cannot give p <= 0.05


@dataclass(frozen=True, eq=False)
class ConditionMeans:
    """Mean responses with their sampling variance.

    Attributes
    ----------
    mean, variance
        ``(condition, ...)``: each mean, and the squared standard error of that mean.
    replicates
        The number of independent replicates (trials, or blocks) behind each condition.
    """

    mean: Floats
    variance: Floats
    replicates: Ints


@dataclass(frozen=True, eq=False)
class Design:
    """Which condition each trial had, with trials in time order where that is known.

    Attributes
    ----------
    codes
        Each trial's position in `conditions`. Every condition occurs.
    conditions
        The sorted labels.
    blocked
        Whether labels came in blocks. Then a block, not a trial, is the independent replicate.
    strata
        Each trial's stratum, if labels may only be exchanged within those.
    """

    codes: Ints
    conditions: pd.Index
    blocked: bool = False
    strata: Ints | None = None

    @property
    def n_trials(self) -> int:
        """The number of trials."""
        return self.codes.size

    @property
    def n_conditions(self) -> int:
        """The number of conditions."""
        return len(self.conditions)

    @cached_property
    def counts(self) -> Ints:
        """The number of trials of each condition."""
        return np.bincount(self.codes, minlength=self.n_conditions)

    @cached_property
    def replicate_starts(self) -> Ints:
        """The first trial of each independent replicate: every trial, or each block's first."""
        if self.blocked:
            return np.flatnonzero(np.diff(self.codes, prepend=-1))
        return np.arange(self.n_trials)

    @cached_property
    def replicates(self) -> Ints:
        """The number of independent replicates of each condition."""
        return np.bincount(self.codes[self.replicate_starts], minlength=self.n_conditions)

    @property
    def testable(self) -> bool:
        """Whether there are blocks enough for a test to tell the label from slow drift."""
        if not self.blocked:
            return True
        # Swapping the names of conditions with equally many blocks changes no statistic.
        symmetries = Counter(self.replicates.tolist()).values()
        arrangements = lgamma(self.replicates.sum() + 1) - sum(
            lgamma(n + 1) for n in (*self.replicates, *symmetries)
        )
        return arrangements >= log(_FEWEST_ARRANGEMENTS) - 1e-9

    @property
    def exchangeable(self) -> bool:
        """Whether, under the null hypothesis, any order of the trials is as likely as another."""
        return not self.blocked and self.strata is None

    def as_exchangeable(self) -> Design:
        """Return the design that a method assumes if it takes all trials to be independent."""
        return Design(self.codes, self.conditions)

    def restrict(self, usable: Bools, least: int = MIN_TRIALS) -> tuple[Ints, Design]:
        """Keep the usable trials of conditions that have enough; return their rows and design."""
        present = np.bincount(self.codes[usable], minlength=self.n_conditions) >= least
        rows = np.flatnonzero(usable & present[self.codes])
        codes = (present.cumsum() - 1)[self.codes[rows]]
        strata = None if self.strata is None else self.strata[rows]
        return rows, replace(self, codes=codes, conditions=self.conditions[present], strata=strata)

    def means(self, values: Array) -> ConditionMeans:
        """Average ``(trial, ...)`` values by condition.

        In a blocked design the variance is cluster-robust, and NaN for a single block.
        """
        flat = values.reshape(self.n_trials, -1)
        mean = sum_by(flat, self.codes) / self.counts[:, None]
        residuals = flat - mean[self.codes]
        if self.blocked:
            residuals = np.add.reduceat(residuals, self.replicate_starts)
        squares = sum_by(np.square(residuals, out=residuals), self.codes[self.replicate_starts])
        degrees_of_freedom = np.where(self.replicates > 1, self.replicates - 1, np.nan)
        variance = squares * (self.replicates / degrees_of_freedom / self.counts**2)[:, None]
        shape = (self.n_conditions, *values.shape[1:])
        return ConditionMeans(mean.reshape(shape), variance.reshape(shape), self.replicates)

    def within(self, strata: Ints) -> Design:
        """Return the design whose shuffles stay within these groups of trials, such as folds."""
        return replace(self, strata=strata)

    def unstratified(self) -> Design:
        """Return the design whose bootstrap lets the conditions' sizes vary, unless in blocks."""
        return self if self.blocked else Design(np.zeros_like(self.codes), self.conditions[:1])

    def shuffles(self, n: int, rng: np.random.Generator) -> Ints:
        """Draw ``(n, trial)`` codes under the null hypothesis; each keeps the class sizes.

        Blocks are reordered whole. Exchangeable trials are shuffled within their strata.
        """
        if self.blocked:
            lengths = np.diff(self.replicate_starts, append=self.n_trials)
            order = rng.permuted(np.tile(np.arange(lengths.size), (n, 1)), axis=1).ravel()
            labels = self.codes[self.replicate_starts][order]
            return np.repeat(labels, lengths[order]).reshape(n, self.n_trials)
        strata = np.zeros_like(self.codes) if self.strata is None else self.strata
        trials = np.argsort(strata, kind="stable")
        first = np.searchsorted(strata[trials], strata[trials])
        randoms = rng.integers(2**32, size=(n, self.n_trials), dtype=np.uint32)
        shuffled = np.empty(randoms.shape, np.int64)
        _shuffle(self.codes[trials], trials, first, randoms, shuffled)
        return shuffled

    def folds(self, n_folds: int, rng: np.random.Generator, *, for_test: bool = False) -> Ints:
        """Give each trial a cross-validation fold: stratified, or contiguous if blocked.

        Contiguous folds start at a random trial and wrap round. Where one would hold most of a
        condition, each condition is cut into contiguous pieces instead, unless the folds are
        `for_test`: reordering blocks is a valid null only on folds that ignore the labels.
        """
        n_folds = min(n_folds, self.n_trials)
        folds = np.empty(self.n_trials, np.int64)
        if not self.blocked:
            order = np.lexsort((rng.random(self.n_trials), self.codes))
            folds[order] = np.arange(self.n_trials) % n_folds
            return folds
        order = np.roll(np.arange(self.n_trials), rng.integers(self.n_trials))
        folds[order] = np.arange(self.n_trials) * n_folds // self.n_trials
        held_out = np.bincount(self.codes * n_folds + folds, minlength=self.n_conditions * n_folds)
        if for_test or (held_out.reshape(-1, n_folds).max(axis=1) <= 0.75 * self.counts).all():
            return folds
        return np.unique(self.pieces(n_folds, rng), return_inverse=True)[1]

    def pieces(self, n: int, rng: np.random.Generator) -> Ints:
        """Cut each condition's trials into `n` near-equal pieces, contiguous if blocked."""
        order = np.roll(np.arange(self.n_trials), rng.integers(self.n_trials))
        order = order if self.blocked else rng.permutation(order)
        order = order[np.argsort(self.codes[order], kind="stable")]
        rank = np.arange(self.n_trials) - np.repeat(self.counts.cumsum() - self.counts, self.counts)
        pieces = np.empty(self.n_trials, np.int64)
        pieces[order] = rank * n // np.repeat(self.counts, self.counts)
        return pieces

    def bootstrap_weights(self, n: int, rng: np.random.Generator) -> Floats:
        """Draw how often each trial occurs in `n` resamples of replicates within condition."""
        codes = self.codes[self.replicate_starts]
        by_condition = np.argsort(codes, kind="stable")
        first = np.cumsum(self.replicates) - self.replicates
        picks = rng.random((n, codes.size))
        picks *= self.replicates[codes]
        picks += first[codes]
        drawn = by_condition.take(picks.astype(np.int64))
        drawn += codes.size * np.arange(n)[:, None]
        weights = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        if self.blocked:
            weights = weights.repeat(np.diff(self.replicate_starts, append=self.n_trials), axis=1)
        return weights.astype(np.float64)


@kernel
def _shuffle(codes: Ints, trials: Ints, first: Ints, randoms: Array, shuffled: Ints) -> None:
    """Fill each row by Fisher and Yates's method, several times quicker than NumPy's ``permuted``.

    `trials` lists the trials stratum by stratum, with their `codes`. `first` gives, for each place
    in that list, the place at which its stratum begins.
    """
    for row in range(len(shuffled)):
        labels = shuffled[row]
        for i in range(trials.size):
            other = trials[first[i] + (np.int64(randoms[row, i]) * (i - first[i] + 1) >> 32)]
            labels[trials[i]] = labels[other]
            labels[other] = codes[i]


def comes_in_runs(codes: Ints) -> bool:
    """Whether a label repeats from one trial to the next more often than chance allows.

    This is the runs test for several kinds of element (Wald and Wolfowitz; Mood), by its normal
    approximation. A sequence in which every label forms one run of three or more counts too.
    """
    n = codes.size
    sizes = np.bincount(codes).astype(np.float64)
    sizes = sizes[sizes > 0]
    if sizes.size < 2:
        return False
    runs = 1 + np.count_nonzero(np.diff(codes))
    if runs == sizes.size and sizes.min() >= 3 and n >= 10:
        return True
    squares, cubes = np.sum(sizes**2), np.sum(sizes**3)
    expected = n + 1 - squares / n
    variance = (squares * (squares + n * (n + 1)) - 2 * n * cubes - n**3) / (n**2 * (n - 1))
    # With many conditions repeats are rare and Poisson-like; the margin covers their longer tail.
    return bool(expected - runs > _BLOCKED_Z * np.sqrt(max(variance, 0)) + 1.5)
