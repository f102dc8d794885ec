"""Balanced accuracy, its interval over trials, and the confusion matrix."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from spikeassay.core.arrays import Array, Floats
from spikeassay.core.design import Design


def trial_weights(design: Design) -> Floats:
    """Weights, by condition, that turn a sum over correct trials into balanced accuracy."""
    return 1 / (design.n_conditions * design.counts.astype(np.float64))


def accuracy_interval(
    correct: Floats, design: Design, extra_variance: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """A 95% interval for balanced accuracy, from each trial's share of correct predictions.

    `correct` is ``(trial, ...)``. Cross-validated trials are not independent: each is in the
    others' training sets, which up to doubles the variance, so it is doubled. The limits are
    Wilson's, at the number of independent trials that would give that variance.
    """
    stats = design.means(correct)
    accuracy = stats.mean.mean(axis=0)
    variance = 2 * stats.variance.sum(axis=0) / design.n_conditions**2 + extra_variance
    binomial = accuracy * (1 - accuracy)
    harmonic = design.n_conditions**2 / np.sum(1 / design.replicates)
    n = np.where(variance == 0, harmonic, binomial / np.where(variance == 0, 1, variance))
    shrink = stdtrit(max(float(np.sum(design.replicates - 1)), 1), 0.975) ** 2 / n
    reach = np.sqrt(shrink * (binomial + shrink / 4))
    low, high = ((accuracy + shrink / 2 + side) / (1 + shrink) for side in (-reach, reach))
    return np.clip(low, 0, accuracy), np.clip(high, accuracy, 1)


def confusion_matrix(predictions: Array, design: Design) -> pd.DataFrame:
    """The share of each condition decoded as each condition, from codes ``(..., trial)``."""
    k = design.n_conditions
    counts = np.bincount((design.codes * k + predictions).ravel(), minlength=k * k).reshape(k, k)
    return pd.DataFrame(
        counts / counts.sum(axis=1, keepdims=True),
        design.conditions.rename("true"),
        design.conditions.rename("predicted"),
    )
