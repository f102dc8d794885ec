"""Cross-validating a whole population, bin by bin, for the true labels and for permuted ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.core.errors import require_at_least
from spikeassay.core.parallel import parallel_map
from spikeassay.decoding.accuracy import PERMUTATIONS
from spikeassay.decoding.decoders.choice import Teach
from spikeassay.decoding.decoders.learner import Rule
from spikeassay.decoding.population import Population

Result = TypeVar("Result")

_LABELLINGS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Split:
    """One draw of responses ``(bin, trial, unit)``, with its folds.

    The first row of `labellings` is the truth, and the others are permutations, alike in all bins.
    """

    values: Array
    folds: Ints
    labellings: Ints


@dataclass(frozen=True, eq=False)
class Validation:
    """A population, a decoder and the settings of its cross-validation."""

    population: Population
    teach: Teach
    n_folds: int
    jobs: int | None

    def repeat(self, rng: np.random.Generator, folds: Ints | None = None) -> Split:
        """Draw a split for the true labels."""
        folds = self.population.folds(self.n_folds, rng) if folds is None else folds
        return Split(self._values(rng), folds, self.population.design.codes[None])

    def for_test(
        self, permutations: int | None, rng: np.random.Generator, like: Split | None = None
    ) -> Split | None:
        """Draw a split with permuted labels too, or add them to `like`; None for no test."""
        require_at_least(0, permutations=permutations)
        population = self.population
        if permutations == 0 or not population.testable:
            return None
        split = like or self.repeat(rng, population.folds(self.n_folds, rng, for_test=True))
        shuffles = population.shuffles(permutations or PERMUTATIONS, rng, split.folds)
        return replace(split, labellings=np.vstack([split.labellings, shuffles]))

    def _values(self, rng: np.random.Generator) -> Array:
        values = self.population.draw(rng)
        return values[None] if values.ndim == 2 else np.ascontiguousarray(values.transpose(2, 0, 1))

    def each_fit(
        self,
        split: Split,
        use: Callable[[Rule, int, Ints, slice], Result],
        *,
        among: Bools | None = None,
    ) -> list[Result]:
        """Fit in every bin and fold, training on the trials `among` alone.

        ``use(rule, bin, held_out_trials, labellings)`` gets each fit. A bin's fits run in turn,
        so `use` may add to that bin's results.
        """
        n_bins, n_folds = len(split.values), int(split.folds.max()) + 1
        chunks = [
            slice(i, i + _LABELLINGS_AT_ONCE)
            for i in range(0, len(split.labellings), _LABELLINGS_AT_ONCE)
        ]
        taught = [
            np.flatnonzero((split.folds != fold) & (True if among is None else among))
            for fold in range(n_folds)
        ]
        lessons = [np.ascontiguousarray(split.labellings[:, rows]) for rows in taught]
        held_out = [np.flatnonzero(split.folds == fold) for fold in range(n_folds)]

        def run(index: int) -> list[Result]:
            results = []
            for rows, codes, tested in zip(taught, lessons, held_out, strict=True):
                learner = self.teach(split.values[index, rows], self.population.design.n_conditions)
                results += [
                    use(learner.fit(codes[chunk]), index, tested, chunk) for chunk in chunks
                ]
            return results

        by_bin = parallel_map(run, range(n_bins), jobs=self.jobs, title="Decoding")
        return [result for results in by_bin for result in results]

    def predictions(self, split: Split, *, among: Bools | None = None) -> Array:
        """Predict each trial in the bin trained on: codes ``(bin, labelling, trial)``."""
        predicted = np.empty((len(split.values), *split.labellings.shape), np.int16)

        def keep(rule: Rule, index: int, trials: Ints, labellings: slice) -> None:
            predicted[index, labellings][:, trials] = rule.predict(split.values[index, trials])

        self.each_fit(split, keep, among=among)
        return predicted


def largest_null_p(accuracy: Floats) -> Floats:
    """Test each of ``accuracy[0]`` against the largest of every row: family-wise p values."""
    largest = accuracy.reshape(len(accuracy), -1).max(axis=1)
    return np.asarray(np.mean(largest >= accuracy[0][..., None] - 1e-9, axis=-1))
