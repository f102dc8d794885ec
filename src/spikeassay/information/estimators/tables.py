"""Information in ``(unit, condition, level)`` tables of counts, and how much of it is chance."""

from functools import cache

import numpy as np

from spikeassay.core.arrays import Floats


def independent_counts(tables: Floats) -> Floats:
    """Return the counts that the margins predict if the condition does not matter."""
    per_level = tables.sum(axis=1, keepdims=True)
    shares: Floats = per_level / per_level.sum(axis=2, keepdims=True)
    return np.asarray(shares * tables.sum(axis=2, keepdims=True))


def plug_in_information(tables: Floats) -> Floats:
    """Return each table's uncorrected bits."""
    ratio = np.divide(
        tables, independent_counts(tables), out=np.ones_like(tables), where=tables > 0
    )
    return np.asarray(np.sum(tables * np.log2(ratio), axis=(1, 2)) / tables.sum(axis=(1, 2)))


def extrapolated(whole: Floats, half: Floats, quarter: Floats) -> Floats:
    """Extrapolate to endless trials, by the parabola in 1/trials through three sample sizes.

    This is the quadratic extrapolation of Strong et al. (1998).
    """
    return (8 * whole - 6 * half + quarter) / 3


def chance_deviance(expected: Floats) -> Floats:
    """Return the mean G statistic of samples about `expected` counts, with the margins fixed.

    For well-filled tables this is (conditions - 1)(levels - 1). Each cell contributes what a
    Poisson count of its mean would, less a first-order term for the variance that the margins
    take away, so it holds for nearly empty cells too.
    """
    per_condition = expected.sum(axis=2, keepdims=True)
    per_level = np.maximum(expected.sum(axis=1, keepdims=True), 1)
    variance_lost = 1 - (1 - expected / per_condition) * (1 - expected / per_level)
    means, deviance, slope = _poisson_deviances()
    cells = np.interp(expected, means, deviance, left=0)
    cells -= variance_lost * np.interp(expected, means, slope, left=0)
    return np.asarray(cells.sum(axis=(1, 2)))


@cache
def _poisson_deviances() -> tuple[Floats, Floats, Floats]:
    """Tabulate a Poisson count's mean deviance, and its slope against the Fano factor.

    By a mean of 200 both have all but reached their limit of 1, and counts to twice that hold
    practically all of the distribution.
    """
    means = np.geomspace(1e-6, 200, 200)
    counts = np.arange(402)
    log_counts = np.log(np.maximum(counts, 1))
    chances = np.exp(np.log(means)[:, None] * counts - means[:, None] - log_counts.cumsum())[:, :-2]
    k_log_k = counts * log_counts
    deviance = 2 * (chances @ k_log_k[:-2] - means * np.log(means))
    return means, deviance, means * (chances @ np.diff(k_log_k, 2))
