"""Cross-validating a decoder on a population, and testing it against permuted labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.core.errors import require_at_least
from spikeassay.core.logbook import state_method
from spikeassay.core.parallel import parallel_map
from spikeassay.core.wording import counted
from spikeassay.decoding.decoders.learner import Learner, MakeLearner
from spikeassay.decoding.population import Population
from spikeassay.decoding.splits import Fold, Split
from spikeassay.stats.permutation import Tests, permutation_test

Outcome = TypeVar("Outcome")

N_FOLDS = 5  # the usual choice: each decoder is trained on four fifths of the trials
N_REPEATS = 5  # new folds average out the luck of one split
PERMUTATIONS = 199  # each is a whole cross-validation, and these already allow p = 0.005


@dataclass(frozen=True, eq=False)
class Validation:
    """A population, a decoder and the settings of its cross-validation and test."""

    population: Population
    make_learner: MakeLearner
    n_folds: int
    n_repeats: int
    permutations: int | None
    jobs: int | None

    def __post_init__(self) -> None:
        require_at_least(1, n_repeats=self.n_repeats)
        require_at_least(0, permutations=self.permutations)

    @property
    def tested(self) -> bool:
        """Whether a test is both wanted and possible."""
        return self.permutations != 0 and self.population.testable

    def repeats(self, subject: str, rng: np.random.Generator, test: str = "") -> Iterator[Split]:
        """Draw a split for each repeat, and after the last state the method.

        `subject` says what is measured, and `test` ends the sentence on how it is tested.
        """
        for _ in range(self.n_repeats):
            split = Split.draw(self.population, self.n_folds, rng)
            yield split
        kind = "" if self.population.blocked else "stratified "
        text = (
            f"{subject} was averaged over {counted(self.n_repeats, 'repeat')} of "
            f"{kind}{split.n_folds}-fold cross-validation."
        )
        state_method(f"{text} {self.describe_test(test)}".strip())

    def describe_test(self, ending: str = "") -> str:
        """Say how the accuracy is tested, if it is."""
        if not self.tested:
            return ""
        return (
            "The accuracy of one cross-validation was tested against "
            f"{self.permutations or PERMUTATIONS:,} permutations of the labels on the same "
            f"folds{ending}."
        )

    def learner(self, fold: Fold, bin: int = 0) -> Learner:
        """Give the decoder a fold's training responses."""
        return self.make_learner(fold.train(bin), self.population.design.n_conditions)

    def each_bin(self, split: Split, decode: Callable[[int], Outcome]) -> list[Outcome]:
        """Call `decode` for each time bin, in parallel."""
        return parallel_map(decode, range(len(split.values)), jobs=self.jobs, title="Decoding")

    def predictions(self, split: Split, train_on: Bools | bool = True) -> Array:
        """Predict each trial in the bin trained on: codes ``(bin, labelling, trial)``."""
        predicted = np.empty((len(split.values), *split.labellings.shape), np.int16)
        folds = split.folds(train_on)

        def predict(bin: int) -> None:
            for fold in folds:
                codes = self.learner(fold, bin).predict_labellings(fold.test(bin), fold.train_codes)
                predicted[bin][:, fold.test_trials] = codes

        self.each_bin(split, predict)
        return predicted

    def test(
        self,
        accuracy: Callable[[Split, Ints], Floats],
        shape: tuple[int, ...],
        rng: np.random.Generator,
        *,
        split: Split | None = None,
        family_wise: bool = False,
    ) -> tuple[Floats, Ints]:
        """Test against labels that are permuted within the folds and strata of one split.

        Parameters
        ----------
        accuracy
            ``accuracy(split, tests)`` gives ``(labelling, test, ...)``.
        shape, rng, family_wise
            As for `permutation_test`, whose p values and numbers of permutations are returned.
        split
            The split to use if it suits a test; otherwise one is drawn.
        """
        population, family = self.population, []
        if self.tested:
            if split is None or not split.suits_test:
                split = Split.draw(population, self.n_folds, rng, for_test=True)
            cells = split.fold_codes * len(population.stratum_names) + population.strata

            def statistic(labellings: Ints, tests: Ints) -> Floats:
                return accuracy(replace(split, labellings=labellings), tests)

            family = [Tests(population.design.within(cells), np.arange(shape[0]), statistic)]
        return permutation_test(
            family,
            shape,
            permutations=self.permutations,
            rng=rng,
            jobs=self.jobs,
            first_round=PERMUTATIONS,
            family_wise=family_wise,
        )
