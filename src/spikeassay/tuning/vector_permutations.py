"""The permutation test of a tuning curve's mean vector."""

import numpy as np

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.stats.permutation import Tests
from spikeassay.stats.prepared import Cohort
from spikeassay.tuning.vectors import HARMONICS, ROUNDING, phasors

_PERMUTATIONS_AT_ONCE = 1000  # enough for an efficient matrix product
_SMOOTHING = 6  # neighbouring frequencies, over which a true effect's peak is spread thin


def vector_tests(cohort: Cohort, kind: str) -> Tests | None:
    """The tests of the vector's length |Z| on the residuals, if the angles allow a vector."""
    design, degrees = cohort.design, cohort.design.conditions.to_numpy(np.float64)
    if (directions := phasors(degrees, HARMONICS[kind])) is None:
        return None
    weights, varies = directions / design.counts, np.ptp(cohort.values, axis=0) > 0
    residuals = design.residuals(cohort.values - cohort.values.mean(axis=0, dtype=np.float64))
    spectrum = _smooth_spectrum(residuals) if design.blocked else None

    def length(labellings: Array, chosen: Ints) -> Array:
        parts = weights.real[labellings], weights.imag[labellings]
        values = residuals.take(chosen, axis=1)
        squared = (parts[0] @ values) ** 2 + (parts[1] @ values) ** 2
        if spectrum is not None:
            # Some orders of blocks let in more slow noise than their rotations do, so each is set
            # against the noise that it lets in.
            admitted = sum(np.abs(np.fft.rfft(design.residuals(p.T).T)) ** 2 for p in parts)
            squared /= np.maximum(admitted @ spectrum[:, chosen], ROUNDING)
        return np.where(varies[chosen], np.sqrt(squared), np.nan)

    return Tests(design, cohort.columns, length, _PERMUTATIONS_AT_ONCE, atol=ROUNDING)


def _smooth_spectrum(values: Floats) -> Floats:
    """``(frequency, unit)``: the power of ``(trial, unit)`` values, by a Gaussian lag window."""
    n = len(values)
    covariance = np.fft.irfft(np.abs(np.fft.rfft(values, axis=0)) ** 2, n, axis=0)
    window = np.exp(-0.5 * (2 * np.pi * _SMOOTHING * np.fft.fftfreq(n)) ** 2)
    return np.fft.rfft(covariance * window[:, None], axis=0).real.clip(0)
