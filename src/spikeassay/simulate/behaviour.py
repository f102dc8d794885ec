"""What makes real experiments hard: rates that drift, and labels that depend on time."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from spikeassay.core.arrays import Floats, Ints, Seed


def drift(
    n_trials: int, n_units: int, *, timescale: float = 30, size: float = 0.3, rng: Seed = 0
) -> Floats:
    """Simulate slow, independent changes in each unit's log rate.

    Parameters
    ----------
    n_trials, n_units
        The shape of the result.
    timescale
        The number of trials over which the autocorrelation falls to 1/e.
    size
        The standard deviation.
    rng
        A seed or a random generator.

    Returns
    -------
    numpy.ndarray
        ``(trial, unit)``: a stationary Gaussian autoregression of order one.

    Examples
    --------
    >>> log_rates = sa.simulate.drift(5000, 20, timescale=10)
    >>> round(float(log_rates.std()), 1)
    0.3
    """
    kept = np.exp(-1 / timescale)
    values = np.random.default_rng(rng).normal(0, size, (n_trials, n_units))
    for trial in range(1, n_trials):
        values[trial] = kept * values[trial - 1] + np.sqrt(1 - kept**2) * values[trial]
    return values


def choices(log_odds: ArrayLike, *, habit: float = 0.0, rng: Seed = 0) -> Ints:
    """Simulate an animal's choices between 0 and 1.

    Parameters
    ----------
    log_odds
        In favour of 1 on each trial, from the stimulus or from learning.
    habit
        The log odds that are added in favour of repeating the previous choice.
    rng
        A seed or a random generator.

    Returns
    -------
    numpy.ndarray
        One choice for each trial.

    Examples
    --------
    >>> correct = sa.simulate.choices(np.linspace(0, 3, 4000))
    >>> correct.reshape(2, -1).mean(axis=1).round(1)
    array([0.7, 0.9])
    """
    odds = np.asarray(log_odds, np.float64)
    chances, chosen = np.random.default_rng(rng).random(odds.size), np.zeros(odds.size, np.int64)
    lean = 0.0
    for trial in range(odds.size):
        chosen[trial] = chances[trial] < expit(odds[trial] + lean)
        lean = habit if chosen[trial] else -habit
    return chosen
