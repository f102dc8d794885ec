"""Mazurek, Kager and Van Hooser's tests, in which each complete repeat gives one vector."""

import numpy as np
from scipy.special import fdtrc, stdtr

from spikeassay.core.arrays import Array, Floats
from spikeassay.stats.design import Design
from spikeassay.tuning.vectors import Phasors


def complete_repeats(values: Array, design: Design) -> Floats:
    """``(repeat, angle, unit)``: each angle's first trials or blocks, as many as all have."""
    starts = design.replicate_starts
    if design.blocked:
        values = np.add.reduceat(values, starts) / np.diff(starts, append=design.n_trials)[:, None]
    first = np.cumsum(design.replicates) - design.replicates
    rows = np.argsort(design.codes[starts], kind="stable")[
        first + np.arange(design.replicates.min())[:, None]
    ]
    return np.asarray(values[rows], np.float64)


def hotelling_p(repeats: Floats, directions: Phasors) -> Floats:
    """Hotelling's T² that the repeats' mean vector is zero; NaN if they lie on one line."""
    n = len(repeats)
    if n < 3:
        return np.full(repeats.shape[2], np.nan)
    parts = np.array([directions.real @ repeats, directions.imag @ repeats])
    x, y = mean = parts.mean(axis=1)
    dx, dy = parts - mean[:, None]
    xx, xy, yy = (np.sum(product, axis=0) / (n - 1) for product in (dx * dx, dx * dy, dy * dy))
    determinant = xx * yy - xy**2
    determinant[
        determinant <= 1e-12 * (xx + yy + 1e-12 * np.abs(repeats).max(axis=(0, 1)) ** 2) ** 2
    ] = np.nan
    t_squared = n * (x * x * yy - 2 * x * y * xy + y * y * xx) / determinant
    return np.asarray(fdtrc(2, n - 2, t_squared * (n - 2) / (2 * (n - 1))))


def dot_product_p(repeats: Floats, directions: Phasors, axis_degrees: Floats) -> Floats:
    """A two-sided t-test of the repeats' direction vectors along the orientation axis."""
    n = len(repeats)
    if n < 2:
        return np.full(repeats.shape[2], np.nan)
    axis = np.radians(axis_degrees)
    along = directions.real @ repeats * np.cos(axis) + directions.imag @ repeats * np.sin(axis)
    error = along.std(axis=0, ddof=1) / np.sqrt(n)
    return np.asarray(
        2 * stdtr(n - 1, -np.abs(along.mean(axis=0)) / np.where(error > 1e-12, error, np.nan))
    )
