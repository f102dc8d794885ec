"""Cross-validating a decoder on a population, and testing it against permuted labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import require_at_least
from spikeassay.core.logbook import state_method
from spikeassay.core.parallel import parallel_map
from spikeassay.core.wording import counted
from spikeassay.decoding.accuracy import balanced_accuracy
from spikeassay.decoding.decoders.learner import Learner, MakeLearner
from spikeassay.decoding.population import Population
from spikeassay.decoding.sources import Source
from spikeassay.decoding.splits import Fold, Split
from spikeassay.stats.permutation import Null, Tests, permutation_test

Outcome = TypeVar("Outcome")

N_FOLDS = 5  # the usual choice: each decoder is trained on four fifths of the trials
N_REPEATS = 5  # new folds average out the luck of one split
PERMUTATIONS = 199  # each is a whole cross-validation, and these already allow p = 0.005


@dataclass(frozen=True, eq=False)
class Validation:
    """A population and a decoder, with the reported repeats and the null that tests them."""

    population: Population
    make_learner: MakeLearner
    splits: list[Split]
    null: Null
    permutations: int | None
    jobs: int | None

    def __post_init__(self) -> None:
        require_at_least(0, permutations=self.permutations)

    @property
    def tested(self) -> bool:
        """Whether a test is both wanted and possible."""
        return self.permutations != 0 and self.population.testable and self.null.testable

    def describe(self, subject: str, test: str = "", *, predefined: bool = False) -> None:
        """State the method. `subject` is what is measured, and `test` ends the last sentence."""
        population, n_folds = self.population, self.splits[0].n_folds
        stratified = population.design.exchangeable and not population.blocked
        text = (
            f"{subject} was cross-validated on {n_folds} predefined folds."
            if predefined
            else f"{subject} was averaged over {counted(len(self.splits), 'repeat')} of "
            f"{'stratified ' if stratified else ''}{n_folds}-fold cross-validation."
        )
        if any(source.fitted_by_fold for source in population.sources):
            text += (
                " What was held fixed was regressed out by a fit without the held-out trials"
                + (
                    "."
                    if population.blocked
                    else ", which spared the effects of clearly tuned units."
                )
            )
        if self.tested:
            how = "on the same folds" if population.quota is None else "of one repeat"
            if self.null is population:
                how = "of each recording, with trials drawn anew"
            text += (
                f" That accuracy was tested against {self.permutations or PERMUTATIONS:,} "
                f"permutations of the labels {how}{test}."
            )
        state_method(text)

    def learner(self, fold: Fold, bin: int = 0) -> Learner:
        """Give the decoder a fold's training responses."""
        return self.make_learner(fold.train(bin), self.population.design.n_conditions)

    def predict(self, fold: Fold) -> Array:
        """Predict held-out trials in the bin trained on: codes ``(labelling, bin, trial)``."""
        bins = range(len(fold.values))
        codes = [
            self.learner(fold, b).predict_labellings(fold.test(b), fold.train_codes) for b in bins
        ]
        return np.stack(codes, axis=1)

    def share(self, fold: Fold, predicted: Array) -> Floats:
        """A fold's share of the balanced accuracy, from codes ``(labelling, ..., trial)``."""
        truth = np.expand_dims(fold.test_codes, tuple(range(1, predicted.ndim - 1)))
        return balanced_accuracy(predicted, truth, self.population.design)

    def each_fold(
        self, work: Callable[[Fold], Outcome], permuted: Sequence[Split] | None = None
    ) -> list[Outcome]:
        """Work on every fold of the reported repeats, or of `permuted` ones, in parallel."""
        adjust = Source.for_null if permuted else Source.for_estimate
        tasks = [(split, n) for split in permuted or self.splits for n in range(split.n_folds)]
        return parallel_map(
            lambda task: work(task[0].fold(task[1], adjust)),
            tasks,
            jobs=self.jobs,
            title="Decoding",
        )

    def by_trial(self, parts: Sequence[Array]) -> Array:
        """Join each fold's ``(..., held-out trial)`` into ``(repeat, ..., trial)``."""
        folds = np.array([split.fold_codes for split in self.splits])
        joined = np.empty((len(folds), *parts[0].shape[:-1], folds.shape[1]), parts[0].dtype)
        places = ((repeat, n) for repeat, own in enumerate(folds) for n in range(own.max() + 1))
        for (repeat, number), part in zip(places, parts, strict=True):
            joined[repeat][..., folds[repeat] == number] = part
        return joined

    def test(
        self,
        observed: Floats,
        share: Callable[[Fold, Ints], Floats],
        rng: np.random.Generator,
        *,
        family_wise: bool = False,
    ) -> tuple[Floats, Ints]:
        """Test the reported accuracies, by running the same cross-validation on null labels.

        Drawn trials differ from repeat to repeat, so no one labelling suits all. Their null is that
        of a single repeat, which varies more than a mean does, and so errs on the safe side.

        Parameters
        ----------
        observed
            ``(test, ...)``: the accuracies.
        share
            ``share(fold, tests)`` gives a fold's share of them, ``(labelling, test, ...)``.
        rng, family_wise
            As for `permutation_test`, whose p values and numbers of permutations are returned.
        """
        population, seed = self.population, int(rng.integers(2**63))
        splits = self.splits if population.quota is None else self.splits[:1]

        def accuracy(splits: list[Split], tests: Ints) -> Floats:
            return np.asarray(sum(self.each_fold(lambda f: share(f, tests), splits)) / len(splits))

        def redrawn(labelling: Ints, tests: Ints) -> Floats:
            stream = np.random.default_rng([seed, int(labelling @ np.arange(labelling.size))])
            return accuracy([Split.drawn(population, splits[0].n_folds, stream, labelling)], tests)

        def statistic(labellings: Ints, tests: Ints) -> Floats:
            if self.null is population:
                null = parallel_map(
                    lambda own: redrawn(own, tests),
                    labellings[1:],
                    jobs=self.jobs,
                    title="Decoding",
                )
            else:
                null = [accuracy([replace(s, labellings=labellings[1:]) for s in splits], tests)]
            return np.concatenate([observed[tests][None], *null])

        return permutation_test(
            [Tests(self.null, np.arange(len(observed)), statistic)] if self.tested else [],
            observed.shape,
            permutations=self.permutations,
            rng=rng,
            jobs=self.jobs,
            first_round=PERMUTATIONS,
            family_wise=family_wise,
        )
