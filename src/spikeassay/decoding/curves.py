"""Decoding accuracy against the number of units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array, Floats, Ints, Seed
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.parallel import batch_sizes, parallel_map, seeded_map
from spikeassay.core.prepare import Cohort, Data, Label, prepare
from spikeassay.core.significance import exceedances, permutation_p_values
from spikeassay.decoding import lda
from spikeassay.decoding.accuracy import accuracy_interval, confusion_matrix, trial_weights

_FIRST_PERMUTATIONS = 199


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
    responses: Data,
    label: Label = None,
    *,
    sizes: Sequence[int] | None = None,
    n_subsets: int = 100,
    n_folds: int = 5,
    n_repeats: int = 5,
    permutations: int | None = None,
    rng: Seed = 0,
    jobs: int | None = None,
) -> SizeCurve:
    """Decode the label from random subsets of units, by cross-validated shrinkage LDA.

    Parameters
    ----------
    responses, label
        As for `spikeassay.prepare`. The largest block of complete data is used.
    sizes
        Numbers of units; by default 1, 2, 4, ... and all.
    n_subsets
        Random subsets of each size, shared out among the repeats.
    n_folds, n_repeats
        The cross-validation, and how often it is repeated with new folds.
    permutations
        A fixed number of label permutations, or 0 for no test. By default 199, and more where
        that limits the result.
    rng
        A seed or generator.
    jobs
        Threads; by default all cores. The result does not depend on it.
    """
    require_at_least(1, n_subsets=n_subsets, n_repeats=n_repeats)
    require_at_least(2, n_folds=n_folds)
    data = prepare(responses, label).totals()
    block, notes = data.complete_block()
    design = block.design
    chosen = checked_sizes(sizes, block.columns.size)
    curve_rng, test_rng = np.random.default_rng(rng).spawn(2)
    n_orders = -(-n_subsets // n_repeats)
    splits = [design.folds(n_folds, curve_rng) for _ in range(n_repeats)]
    predictions = _cross_validate(block, splits, n_orders, chosen, curve_rng, jobs)
    correct = predictions == design.codes
    by_subset = np.einsum("rost,t->ros", correct, trial_weights(design)[design.codes])
    # The spread is taken within repeats, so that it holds no noise from the folds.
    spread = by_subset.var(axis=1, ddof=int(n_orders > 1)).mean(axis=0).round(20)
    low, high = accuracy_interval(
        correct.mean(axis=(0, 1)).T, design, spread / (n_repeats * n_orders)
    )
    p_values, n_permutations = np.full(chosen.size, np.nan), 0
    if permutations != 0 and design.testable:
        folds = design.folds(n_folds, test_rng, for_test=True)
        p_values, n_permutations = _test(
            block, folds, n_orders, chosen, permutations, test_rng, jobs
        )
    table = {
        "n_units": chosen,
        "accuracy": by_subset.mean(axis=(0, 1)).clip(0, 1),
        "accuracy_low": low,
        "accuracy_high": high,
        "accuracy_sd": np.sqrt(spread),
        "chance": 1 / design.n_conditions,
        "p_value": p_values,
    }
    return SizeCurve(
        pd.DataFrame(table),
        confusion_matrix(predictions[:, :, -1], design),
        design.n_trials,
        int(splits[0].max()) + 1,
        n_repeats,
        n_repeats * n_orders,
        n_permutations,
        design.blocked,
        (*data.notes, *notes),
    )


def checked_sizes(sizes: Sequence[int] | None, n_units: int) -> Ints:
    """Sort the sizes, or choose powers of two and the whole population."""
    if sizes is None:
        return np.unique([*2 ** np.arange(n_units.bit_length()), n_units])
    chosen = np.unique(np.asarray(sizes, np.int64))
    if not chosen.size or chosen[0] < 1 or chosen[-1] > n_units:
        raise InputError(
            f"The sizes are {chosen.tolist()}, and {n_units:,} units have complete data. "
            f"Give sizes from 1 to {n_units}."
        )
    return chosen


def _cross_validate(
    block: Cohort,
    splits: list[Ints],
    n_orders: int,
    sizes: Ints,
    rng: np.random.Generator,
    jobs: int | None,
) -> Array:
    """Predict every trial from nested random subsets: codes ``(repeat, order, size, trial)``."""
    n_trials, n_units = block.values.shape
    orders = rng.permuted(np.tile(np.arange(n_units), (len(splits), n_orders, 1)), axis=2)
    predictions = np.empty((len(splits), n_orders, sizes.size, n_trials), np.int32)

    def predict(task: tuple[int, int]) -> None:
        repeat, index = task
        fold = lda.split(block.values, splits[repeat] == index)
        predicted = lda.predict_subsets(fold, block.design.codes, orders[repeat], sizes)
        predictions[repeat][:, :, fold.held_out] = predicted

    tasks = [(r, index) for r, folds in enumerate(splits) for index in range(folds.max() + 1)]
    parallel_map(predict, tasks, jobs=jobs, title="Decoding")
    return predictions


def _test(
    block: Cohort,
    folds: Ints,
    n_orders: int,
    sizes: Ints,
    permutations: int | None,
    rng: np.random.Generator,
    jobs: int | None,
) -> tuple[Floats, int]:
    """Compare one split's accuracy with that of permuted labels on the same folds.

    The test is exact for the whole population. Below that it sets the mean over subsets against
    the null of one subset a fold, which varies more, and so errs on the safe side.
    """
    design, weights = block.design, trial_weights(block.design)
    correct = _cross_validate(block, [folds], n_orders, sizes, rng, jobs)[0] == design.codes
    observed = correct.mean(axis=0) @ weights[design.codes]

    def whiten(index: int, rng: np.random.Generator) -> tuple[Array, Array]:
        order = rng.permutation(block.columns.size)[: sizes[-1]]
        return lda.whiten(lda.split(block.values, folds == index), order)

    whitened = seeded_map(whiten, range(folds.max() + 1), rng=rng, jobs=jobs, title="Whitening")

    def count(tests: Ints, n: int, rng: np.random.Generator) -> Ints:
        def batch(n_labellings: int, rng: np.random.Generator) -> Ints:
            labellings = design.shuffles(n_labellings, rng, folds)
            null = np.zeros((n_labellings, tests.size))
            for index, (train, test) in enumerate(whitened):
                taught, truth = labellings[:, folds != index].copy(), labellings[:, folds == index]
                predicted = lda.predict_labellings(
                    train, test, taught, design.n_conditions, sizes[tests]
                )
                null += np.einsum("pst,pt->ps", predicted == truth[:, None], weights[truth])
            return exceedances(null, observed[tests])

        batches = batch_sizes(n, 50)
        return sum(
            seeded_map(batch, batches, rng=rng, jobs=jobs, title="Permuting labels"),
            np.zeros_like(tests),
        )

    p_values, drawn = permutation_p_values(
        count, sizes.size, permutations=permutations, rng=rng, first=_FIRST_PERMUTATIONS
    )
    return p_values, int(drawn[-1])
