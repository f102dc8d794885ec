"""Mazurek, Kager and Van Hooser's tests, in which each complete repeat gives one vector.

Each needs exchangeable trials, and two repeats or more.
"""

import numpy as np
from scipy.special import stdtr

from spikeassay.core.arrays import Array, Floats
from spikeassay.stats.design import Design
from spikeassay.tuning.vectors import ROUNDING, Phasors, t_squared_p


def complete_repeats(values: Array, design: Design) -> Floats:
    """``(repeat, angle, unit)``: each angle's first trials, as many as all have."""
    by_angle = np.argsort(design.codes, kind="stable")
    first = np.cumsum(design.counts) - design.counts
    return np.asarray(values[by_angle[first + np.arange(design.counts.min())[:, None]]], np.float64)


def hotelling_p(repeats: Floats, directions: Phasors) -> Floats:
    """Hotelling's T² that the repeats' mean vector is zero; NaN if they lie on one line."""
    n, parts = len(repeats), np.array([directions.real @ repeats, directions.imag @ repeats])
    x, y = mean = parts.mean(axis=1)
    dx, dy = parts - mean[:, None]
    xx, xy, yy = covariance = np.sum([dx * dx, dx * dy, dy * dy], axis=1) / (n - 1)
    scale = xx + yy + ROUNDING * np.abs(repeats).max(axis=(0, 1)) ** 2
    covariance[:, xx * yy - xy**2 <= ROUNDING * scale**2] = np.nan
    return t_squared_p(x, y, covariance / n, np.asarray(n - 1))


def dot_product_p(repeats: Floats, directions: Phasors, axis_degrees: Floats) -> Floats:
    """A two-sided t-test of the repeats' direction vectors along the orientation axis."""
    n, axis = len(repeats), np.radians(axis_degrees)
    along = directions.real @ repeats * np.cos(axis) + directions.imag @ repeats * np.sin(axis)
    # Not `ttest_1samp`: importing scipy.stats would take longer than all of `selectivity`.
    error = along.std(axis=0, ddof=1) / np.sqrt(n)
    t = along.mean(axis=0) / np.where(error > ROUNDING, error, np.nan)
    return np.asarray(2 * stdtr(n - 1, -np.abs(t)))
