"""Balanced accuracy, its interval over trials, and the confusion matrix."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.decoding.population import Population
from spikeassay.stats.design import Design

PERMUTATIONS = 199


def balanced_accuracy(predicted: Array, truth: Ints, design: Design) -> Floats:
    """The mean recall over conditions, for codes ``(..., trial)``."""
    weights = 1 / (design.n_conditions * design.counts)
    accuracy: Floats = np.einsum("...t,...t->...", predicted == truth, weights[truth])
    return accuracy


def accuracy_columns(
    correct: Array,
    population: Population,
    extra_variance: Floats | float = 0.0,
    trials: Ints | None = None,
) -> dict[str, Floats]:
    """Balanced accuracy with its 95% interval and chance, from ``(repeat, ..., trial)`` successes.

    Cross-validated trials are not independent: each is in the others' training sets, which up to
    doubles the variance, so it is doubled. The limits are Wilson's, at the number of independent
    trials that would give that variance. `trials` chooses some of the trials.
    """
    design = population.design
    if trials is not None:
        correct, design = correct[..., trials], Design(design.codes[trials], design.conditions)
    stats = design.means(np.moveaxis(correct.mean(axis=0), -1, 0))
    accuracy = stats.mean.mean(axis=0).clip(0, 1)
    by_condition = stats.variance
    if population.quota is not None:
        # A place in a draw is another trial in each repeat, so repeats must not average noise away.
        by_condition = design.means(np.moveaxis(correct, -1, 0)).variance.mean(axis=1)
    variance = 2 * by_condition.sum(axis=0) / design.n_conditions**2 + extra_variance
    binomial = accuracy * (1 - accuracy)
    harmonic = design.n_conditions**2 / np.sum(1 / design.replicates)
    exact = (variance < 1e-20) | (binomial == 0)
    n = np.where(exact, harmonic, binomial / np.where(exact, 1, variance))
    shrink = stdtrit(max(float(np.sum(design.replicates - 1)), 1), 0.975) ** 2 / n
    reach = np.sqrt(shrink * (binomial + shrink / 4))
    low, high = ((accuracy + shrink / 2 + side) / (1 + shrink) for side in (-reach, reach))
    return {
        "accuracy": accuracy,
        "accuracy_low": np.clip(low, 0, accuracy),
        "accuracy_high": np.clip(high, accuracy, 1),
        "chance": np.full_like(accuracy, 1 / design.n_conditions),
    }


def confusion_matrix(predictions: Array, design: Design) -> pd.DataFrame:
    """The share of each condition decoded as each condition, from codes ``(..., trial)``."""
    k = design.n_conditions
    counts = np.bincount((design.codes * k + predictions).ravel(), minlength=k * k).reshape(k, k)
    return pd.DataFrame(
        counts / counts.sum(axis=1, keepdims=True),
        design.conditions.rename("true"),
        design.conditions.rename("predicted"),
    )
