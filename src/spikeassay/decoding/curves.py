"""Decoding accuracy against the number of units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array, Floats, Ints, Seed
from spikeassay.core.errors import require_at_least
from spikeassay.core.parallel import parallel_map
from spikeassay.decoding.accuracy import (
    PERMUTATIONS,
    accuracy_columns,
    balanced_accuracy,
    confusion_matrix,
)
from spikeassay.decoding.decoders.choice import Decoder, Teach, choose_decoder
from spikeassay.decoding.population import (
    Population,
    Recordings,
    by_group,
    gather,
    prepare_each,
)
from spikeassay.stats.prepare import Label
from spikeassay.stats.significance import exceedances, permutation_p_values
from spikeassay.stats.sizes import checked_sizes

_LABELLINGS_AT_ONCE = 100


@dataclass(frozen=True, eq=False)
class SizeCurve:
    """How well populations of each size tell the conditions apart.

    Attributes
    ----------
    table
        A row a size: ``n_units``; ``accuracy``, balanced and held out, averaged over subsets;
        its 95% interval over trials, ``accuracy_low`` and ``accuracy_high``; ``accuracy_sd``
        over subsets, which is no standard error; ``chance``; and the permutation ``p_value``.
    confusion
        At the largest size: the share of each true condition (rows) decoded as each condition.
    n_trials, n_folds, n_repeats, n_subsets, n_permutations
        What the table rests on.
    blocked
        Whether folds were contiguous and permutations reordered whole blocks.
    notes
        What was dropped or assumed.
    """

    table: pd.DataFrame
    confusion: pd.DataFrame
    n_trials: int
    n_folds: int
    n_repeats: int
    n_subsets: int
    n_permutations: int
    blocked: bool
    notes: tuple[str, ...]


def size_curve(
    responses: Recordings,
    label: Label | Sequence[Any] = None,
    *,
    sizes: Sequence[int] | None = None,
    n_subsets: int = 100,
    in_order: bool = False,
    decoder: Decoder = "lda",
    pca: int | None = None,
    balance: str | None = None,
    n_trials: int | None = None,
    n_folds: int = 5,
    n_repeats: int = 5,
    permutations: int | None = None,
    rng: Seed = 0,
    jobs: int | None = None,
) -> SizeCurve:
    """Decode the label from random subsets of units.

    Parameters
    ----------
    sizes
        Numbers of units; by default 1, 2, 4, ... and all.
    n_subsets
        Random subsets of each size, shared out among the repeats.
    in_order
        Take the first units, in the order given, in place of random subsets.

    The other arguments are those of `decode`.
    """
    require_at_least(1, n_subsets=n_subsets, n_repeats=n_repeats)
    teach = choose_decoder(decoder, pca)
    population = gather(prepare_each(responses, label), stratify=balance, n_trials=n_trials)
    design, chosen = population.design, checked_sizes(sizes, len(population.units))
    n_orders = 1 if in_order else -(-n_subsets // n_repeats)
    plan = _Plan(population, teach, chosen, n_orders, in_order, jobs)
    curve_rng, test_rng = np.random.default_rng(rng).spawn(2)
    splits = [population.folds(n_folds, curve_rng) for _ in range(n_repeats)]
    predictions = plan.cross_validate(
        [population.draw(curve_rng) for _ in splits], splits, curve_rng
    )
    # The spread is taken within repeats, so that it holds no noise from the folds.
    spread = (
        balanced_accuracy(predictions, design.codes, design)
        .var(axis=1, ddof=int(n_orders > 1))
        .mean(axis=0)
        .round(20)
    )
    correct = np.mean(predictions == design.codes, axis=1)
    columns = accuracy_columns(correct, population, spread / (n_repeats * n_orders))
    p_values, n_permutations = np.full(chosen.size, np.nan), 0
    if permutations != 0 and population.testable:
        p_values, n_permutations = plan.test(
            population.folds(n_folds, test_rng, for_test=True), permutations, test_rng
        )
    table = pd.DataFrame({"n_units": chosen, **columns, "p_value": p_values})
    table.insert(4, "accuracy_sd", np.sqrt(spread))
    return SizeCurve(
        table,
        confusion_matrix(predictions[:, :, -1], design),
        design.n_trials,
        int(splits[0].max()) + 1,
        n_repeats,
        n_repeats * n_orders,
        n_permutations,
        population.blocked,
        population.notes,
    )


def group_curves(
    responses: Recordings, label: Label | Sequence[Any] = None, *, group: str, **options: Any
) -> dict[str, SizeCurve]:
    """Give a `size_curve` for each value of the unit column `group`. No group affects another."""
    groups = by_group(responses, label, group=group)
    return {name: size_curve(own, **options) for name, own in groups.items()}


@dataclass(frozen=True, eq=False)
class _Plan:
    population: Population
    teach: Teach
    sizes: Ints
    n_orders: int
    in_order: bool
    jobs: int | None

    def orders(self, shape: tuple[int, ...], rng: np.random.Generator) -> Ints:
        orders = np.tile(np.arange(len(self.population.units)), (*shape, 1))
        return orders if self.in_order else rng.permuted(orders, axis=-1)

    def cross_validate(
        self, samples: list[Array], splits: list[Ints], rng: np.random.Generator
    ) -> Array:
        """Predict every trial from nested subsets: codes ``(repeat, order, size, trial)``."""
        design, orders = self.population.design, self.orders((len(splits), self.n_orders), rng)
        predictions = np.empty((*orders.shape[:2], self.sizes.size, design.n_trials), np.int32)

        def predict(task: tuple[int, int]) -> None:
            repeat, fold = task
            values, held_out = samples[repeat], splits[repeat] == fold
            learner = self.teach(values[~held_out], design.n_conditions)
            predicted = learner.predict_subsets(
                values[held_out], design.codes[~held_out], orders[repeat], self.sizes
            )
            predictions[repeat][:, :, held_out] = predicted

        tasks = [(r, fold) for r, folds in enumerate(splits) for fold in range(folds.max() + 1)]
        parallel_map(predict, tasks, jobs=self.jobs, title="Decoding")
        return predictions

    def test(
        self, folds: Ints, permutations: int | None, rng: np.random.Generator
    ) -> tuple[Floats, int]:
        """Compare one split's accuracy with that of permuted labels on the same folds.

        The test is exact for the whole population. Below that it sets the mean over subsets
        against the null of one subset a fold, which varies more, and so errs on the safe side.
        """
        design, values = self.population.design, self.population.draw(rng)
        observed = balanced_accuracy(
            self.cross_validate([values], [folds], rng)[0], design.codes, design
        ).mean(axis=0)
        orders = self.orders((folds.max() + 1,), rng)

        def count(tests: Ints, n: int, rng: np.random.Generator) -> Ints:
            labellings = self.population.shuffles(n, rng, folds)

            def score(fold: int) -> Floats:
                """Give the fold's share of each labelling's accuracy, ``(labelling, size)``."""
                whole, test = (
                    self.teach(values[folds != fold], design.n_conditions),
                    values[folds == fold],
                )
                taught, truth = labellings[:, folds != fold], labellings[:, folds == fold]
                shares = []
                for units in (orders[fold, :size] for size in self.sizes[tests]):
                    learner, own = whole.on(units), test[:, units]
                    predicted = [
                        learner.fit(part).predict(own)
                        for part in np.array_split(taught, -(-n // _LABELLINGS_AT_ONCE))
                    ]
                    shares.append(balanced_accuracy(np.concatenate(predicted), truth, design))
                return np.transpose(shares)

            null = parallel_map(score, range(len(orders)), jobs=self.jobs, title="Permuting labels")
            return exceedances(np.sum(null, axis=0), observed[tests])

        p_values, drawn = permutation_p_values(
            count, self.sizes.size, permutations=permutations, rng=rng, first=PERMUTATIONS
        )
        return p_values, int(drawn[-1])
