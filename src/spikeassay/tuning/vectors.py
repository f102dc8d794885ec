"""The length of the mean vector of a tuning curve: its bias correction, test and interval."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc, stdtrit

from spikeassay.core.arrays import Floats
from spikeassay.stats.design import ConditionMeans

Phasors = NDArray[np.complex128]

HARMONICS = {"orientation": 2, "direction": 1}

_IMBALANCE = 0.01  # lets 22.5° be written as 22° or 23°


def phasors(degrees: Floats, harmonic: int) -> Phasors | None:
    """Return exp(i·harmonic·angle), or None if these angles would make a flat curve look tuned."""
    directions = np.exp(1j * harmonic * np.radians(degrees))
    on_a_line = abs(np.mean(directions**2)) > 1 - _IMBALANCE
    if on_a_line or abs(directions.mean()) > _IMBALANCE:
        return None
    centred: Phasors = directions - directions.mean()
    return centred


def raw_length(means: Floats, directions: Phasors) -> Floats:
    """L = |Σ m_k u_k| / Σ |m_k| for means ``(angle, unit)``; NaN for a silent unit."""
    x, y = np.array([directions.real, directions.imag], means.dtype) @ means
    length: Floats = np.sqrt(x * x + y * y) / _total(means)
    return length


def preferred_angle(means: Floats, directions: Phasors, harmonic: int) -> Floats:
    """The mean vector's angle in degrees; NaN where the vector has no length."""
    turns: Floats = np.round(np.angle(directions @ means) / (2 * np.pi), 12) % 1
    return np.where(raw_length(means, directions) > 1e-12, turns * 360 / harmonic, np.nan)


def squared_length(stats: ConditionMeans, directions: Phasors) -> Floats:
    """Estimate L² almost without bias, by taking the noise out of numerator and denominator."""
    power = np.abs(directions @ stats.mean) ** 2 - np.abs(directions) ** 2 @ stats.variance
    total = _total(stats.mean) ** 2
    signal = total - stats.variance.sum(axis=0)
    # A lone spike is all noise: both terms vanish, and nothing is known of the tuning.
    informative = signal > 1e-9 * total
    squared = np.minimum(power / np.where(informative, signal, 1), 1)
    estimate: Floats = np.where(informative, squared, 0 * signal)
    return estimate


def welch_p(stats: ConditionMeans, directions: Phasors) -> Floats:
    """Test that the mean vector is zero, by a Welch-type T² with moderated variances.

    Each angle's variance borrows one observation from the pooled variance, which keeps the
    test's size when an angle has few repeats or no spikes. A constant unit gives NaN.
    """
    n = stats.replicates[:, None]
    squares = (n - 1) * n * stats.variance
    pooled = squares.sum(axis=0) / max(np.sum(n - 1), 1)
    noise_free = (1e-9 * np.ptp(stats.mean, axis=0)) ** 2
    variance = (squares + np.maximum(pooled, noise_free)) / n**2
    variance[:, np.ptp(stats.mean, axis=0) + pooled == 0] = np.nan
    x, y = directions.real, directions.imag
    zx, zy = x @ stats.mean, y @ stats.mean
    vxx, vxy, vyy = (x * x) @ variance, (x * y) @ variance, (y * y) @ variance
    t_squared = (zx**2 * vyy - 2 * zx * zy * vxy + zy**2 * vxx) / (vxx * vyy - vxy**2)
    freedom = variance.sum(axis=0) ** 2 / np.sum(variance**2 / n, axis=0)
    p: Floats = fdtrc(2, freedom - 1, t_squared * (freedom - 1) / (2 * freedom))
    return p


def interval(stats: ConditionMeans, directions: Phasors, p: Floats) -> tuple[Floats, Floats]:
    """A 95% interval for L by the delta method, whose lower limit is 0 unless p < 0.05."""
    vector, total = directions @ stats.mean, _total(stats.mean)
    length = np.abs(vector) / total
    sign = np.where(stats.mean < 0, -1, 1)
    # An angle without spikes has no sample variance, yet is not known to be silent: it is given
    # that of half a spike, on the unit's own scale.
    n = stats.replicates[:, None]
    noise = np.where(stats.mean == 0, 0.5 * np.sum(n * stats.variance, axis=0) / total / n**2, 0)
    noise = np.maximum(stats.variance, noise)
    turned = directions[:, None] * np.exp(-1j * np.angle(vector))
    radial = ((turned.real - sign * length) / total) ** 2 * noise
    variance, sideways = (
        radial.sum(axis=0),
        np.sum((turned.imag / total) ** 2 * noise, axis=0),
    )
    spread = np.sum(radial**2 / np.maximum(stats.replicates[:, None] - 1, 1), axis=0)
    freedom = np.divide(variance**2, spread, out=np.ones_like(spread), where=spread > 0)
    reach = np.sqrt(variance) * stdtrit(freedom, 0.975)
    low = np.maximum(np.sqrt(np.maximum(length**2 - sideways, 0)) - reach, 0)
    return np.where(p < 0.05, low, 0 * low), np.minimum(length + reach, 1.0)


def _total(means: Floats) -> Floats:
    total = np.abs(means).sum(axis=0)
    return np.where(total > 0, total, np.nan)
