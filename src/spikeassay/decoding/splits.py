"""Drawing folds, and forming each fold's training and test responses."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from spikeassay.core.arrays import Array, Bools, Ints
from spikeassay.core.errors import require_at_least
from spikeassay.decoding.population import Population, ranks_in_cells


@dataclass(frozen=True, eq=False)
class Fold:
    """One fold's training and test trials. Every decoder gets its responses from here.

    Attributes
    ----------
    values
        ``(bin, trial, unit)``, for all trials.
    train_trials, test_trials
        Positions among those.
    train_codes, test_codes
        ``(labelling, trial)``: their conditions under each labelling.
    """

    values: Array
    train_trials: Ints
    test_trials: Ints
    train_codes: Ints
    test_codes: Ints

    def train(self, bin: int = 0) -> Array:
        """Give the training responses ``(trial, unit)``."""
        return np.asarray(self.values[bin, self.train_trials])

    def test(self, bin: int | slice = 0) -> Array:
        """Give the held-out responses ``([bin,] trial, unit)``."""
        return self.values[bin, self.test_trials]


@dataclass(frozen=True, eq=False)
class Split:
    """One repeat of a cross-validation.

    Attributes
    ----------
    values
        ``(bin, trial, unit)``; responses without time have one bin.
    fold_codes
        Each trial's fold, alike in all bins.
    labellings
        ``(labelling, trial)``: the true conditions, then any permutations of them.
    suits_test
        Whether permuting the labels is a valid null on these folds.
    """

    values: Array
    fold_codes: Ints
    labellings: Ints
    suits_test: bool = False

    @classmethod
    def draw(
        cls, population: Population, n_folds: int, rng: np.random.Generator, for_test: bool = False
    ) -> Split:
        """Draw the folds, and the trials too if the population's are drawn."""
        require_at_least(2, n_folds=n_folds)
        if (quota := population.quota) is None:
            folds = population.design.folds(n_folds, rng)
        else:  # the trials are drawn at random, so each cell is simply cut into pieces
            pieces = ranks_in_cells(quota) * n_folds // np.repeat(quota, quota)
            folds = np.unique(pieces, return_inverse=True)[1]
        drawn = population.draw(rng)
        values = drawn[None] if drawn.ndim == 2 else np.ascontiguousarray(drawn.transpose(2, 0, 1))
        return cls(values, folds, population.design.codes[None], for_test or not population.blocked)

    @property
    def n_folds(self) -> int:
        """The number of folds, which few trials may hold below the number asked for."""
        return int(self.fold_codes.max()) + 1

    def folds(self, train_on: Bools | bool = True) -> list[Fold]:
        """Hold out each fold in turn, and train on the others' trials that `train_on` marks."""
        folds = []
        for held_out in self.fold_codes == np.arange(self.n_folds)[:, None]:
            train, test = np.flatnonzero(~held_out & train_on), np.flatnonzero(held_out)
            codes = (self.labellings.take(trials, axis=1) for trials in (train, test))
            folds.append(Fold(self.values, train, test, *codes))
        return folds
