"""Indices as functions of a tuning curve: the named ones, and the user's own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from spikeassay.core.arrays import Array, Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.labels import ANGLE_TOLERANCE
from spikeassay.stats.design import ConditionMeans
from spikeassay.tuning import vectors

Index: TypeAlias = str | Callable[[Any, Any], Any]
"""A name in `NAMED`, or ``function(conditions, means)`` for one unit's mean responses."""


@dataclass(frozen=True, eq=False)
class Curves:
    """Tuning curves: `mean` is ``(condition, curve)``, and `variance` that of each mean."""

    conditions: Array
    period: float | None
    mean: Array
    variance: Array | float = 0.0

    def peak(self) -> Array:
        """The largest mean, or NaN if it is not positive."""
        top = self.mean.max(axis=0)
        return np.where(top > 0, top, np.nan)

    def beside_peak(self, away: float) -> Array:
        """The average of the means at ±`away` degrees from the peak; NaN if one was not shown."""
        period, peak, sides = float(self.period or 360), self.mean.argmax(axis=0), []
        for turn in (away, -away):
            gap = np.abs(
                (self.conditions - self.conditions[:, None] - turn + period / 2) % period
                - period / 2
            )
            side = self.mean[gap.argmin(axis=1)[peak], np.arange(peak.size)]
            sides.append(np.where(gap.min(axis=1)[peak] <= ANGLE_TOLERANCE, side, np.nan))
        return np.asarray(np.mean(sides, axis=0))


def _drop(curves: Curves, away: float) -> Array:
    return np.asarray(1 - curves.beside_peak(away) / curves.peak())


def _contrast(curves: Curves, away: float) -> Array:
    peak, other = curves.peak(), curves.beside_peak(away)
    return np.asarray((peak - other) / np.where(peak + other > 0, peak + other, np.nan))


def _axial(curves: Curves) -> Array:
    axis = curves.peak() + curves.beside_peak(180)
    return np.asarray(1 - 2 * curves.beside_peak(90) / np.where(axis > 0, axis, np.nan))


def _vector(curves: Curves, harmonic: int, corrected: bool) -> Array:
    directions = vectors.phasors(curves.conditions, harmonic)
    if directions is None:
        return np.full(curves.mean.shape[1], np.nan)
    if not corrected:
        return vectors.raw_length(curves.mean, directions)
    stats = ConditionMeans(
        curves.mean, np.broadcast_to(curves.variance, curves.mean.shape), np.empty(0, np.int64)
    )
    return np.asarray(np.sqrt(vectors.squared_length(stats, directions).clip(0)))


PEAK_INDICES: dict[str, Callable[[Curves], Array]] = {
    "osi": partial(_drop, away=90),
    "osi_axial": _axial,
    "osi_contrast": partial(_contrast, away=90),
    "dsi": partial(_drop, away=180),
    "dsi_contrast": partial(_contrast, away=180),
}
NAMED: dict[str, Callable[[Curves], Array]] = PEAK_INDICES | {
    f"{kind}_vector{end}": partial(_vector, harmonic=harmonic, corrected=not end)
    for kind, harmonic in vectors.HARMONICS.items()
    for end in ("", "_raw")
}


def as_function(
    index: Index, period: float | None, *, vectorized: bool
) -> Callable[[Curves], Array]:
    """Turn a name or a user's function into one that takes many curves at once."""
    if isinstance(index, str):
        name = find_name(index, NAMED, what="index")
        if period is None or (period != 360 and name.startswith("d")):
            needed = (
                "period=360"
                if name.startswith("d")
                else "a period: 360 for directions, 180 for orientations"
            )
            raise InputError(f"{name} needs {needed}.")
        return NAMED[name]

    def apply(curves: Curves) -> Floats:
        means = curves.mean.astype(np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            found = (
                index(curves.conditions, means)
                if vectorized
                else [index(curves.conditions, m) for m in means.T]
            )
        values = np.asarray(found, np.float64)
        if values.shape != means.shape[1:]:
            raise InputError(
                f"The index gave shape {values.shape} for {means.shape[1]} curves. Return one "
                "number a curve."
            )
        return np.where(np.isfinite(values), values, np.nan)

    return apply
