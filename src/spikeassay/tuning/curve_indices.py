"""Indices of a tuning curve: the named ones, and the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.labels import ANGLE_TOLERANCE
from spikeassay.tuning.vectors import (
    HARMONICS,
    phasors,
    positive,
    raw_length,
    squared_length,
    wrapped,
)

Index: TypeAlias = str | Callable[[Any, Any], Any]
"""The name of an index, or ``function(conditions, means)`` for one unit's mean responses."""


@dataclass(frozen=True, eq=False)
class Curves:
    """Tuning curves: `mean` is ``(condition, curve)``, and `variance` that of each mean, if any."""

    conditions: Array
    period: float | None
    mean: Array
    variance: Array | None = None

    def peak(self) -> Array:
        """The largest mean, or NaN if it is not positive."""
        return positive(self.mean.max(axis=0))

    def beside_peak(self, away: float) -> Array:
        """The average of the means at ±`away` degrees from the peak; NaN if one was not shown."""
        peak, sides = self.mean.argmax(axis=0), []
        for sought in (self.conditions + away, self.conditions - away):
            gap = np.abs(wrapped(self.conditions - sought[:, None], self.period or 360))
            side = self.mean[gap.argmin(axis=1)[peak], np.arange(peak.size)]
            sides.append(np.where(gap.min(axis=1)[peak] <= ANGLE_TOLERANCE, side, np.nan))
        return np.asarray(np.mean(sides, axis=0))


@dataclass(frozen=True)
class CurveIndex:
    """An index: `of` measures many curves at once, and needs their variance if `corrected`.

    The length of a vector has that vector's `harmonic`.
    """

    name: str
    of: Callable[[Curves], Array]
    corrected: bool = False
    harmonic: int = 0


def _drop(curves: Curves, away: float) -> Array:
    return np.asarray(1 - curves.beside_peak(away) / curves.peak())


def _contrast(curves: Curves, away: float) -> Array:
    peak, other = curves.peak(), curves.beside_peak(away)
    return np.asarray((peak - other) / positive(peak + other))


def _axial(curves: Curves) -> Array:
    axis = curves.peak() + curves.beside_peak(180)
    return np.asarray(1 - 2 * curves.beside_peak(90) / positive(axis))


def _vector(curves: Curves, harmonic: int, corrected: bool) -> Array:
    if (directions := phasors(curves.conditions, harmonic)) is None:
        return np.full(curves.mean.shape[1], np.nan)
    if not corrected or curves.variance is None:
        return raw_length(curves.mean, directions)
    return np.asarray(np.sqrt(squared_length(curves.mean, curves.variance, directions).clip(0)))


PEAK_INDICES: dict[str, Callable[[Curves], Array]] = {
    "osi": partial(_drop, away=90),
    "osi_axial": _axial,
    "osi_contrast": partial(_contrast, away=90),
    "dsi": partial(_drop, away=180),
    "dsi_contrast": partial(_contrast, away=180),
}
_NAMED = PEAK_INDICES | {
    "orientation_vector": partial(_vector, harmonic=2, corrected=True),
    "orientation_vector_raw": partial(_vector, harmonic=2, corrected=False),
    "direction_vector": partial(_vector, harmonic=1, corrected=True),
    "direction_vector_raw": partial(_vector, harmonic=1, corrected=False),
}


def find_index(index: Index, period: float | None, *, vectorized: bool) -> CurveIndex:
    """Look up a name, or adapt a user's function."""
    if not isinstance(index, str):
        return CurveIndex(getattr(index, "__name__", str(index)), partial(_own, index, vectorized))
    name = find_name(index, _NAMED, what="index")
    if vectorized:
        raise InputError(f"{argument('vectorized')} is for your own function. Leave it out.")
    if name.startswith(("dsi", "direction")) and period != 360:
        raise InputError(f"{name} needs {argument('period', 360)}.")
    if period is None:
        raise InputError(f"{name} needs a period: 360 for directions, 180 for orientations.")
    harmonic = HARMONICS.get(name.partition("_")[0], 0)
    return CurveIndex(name, _NAMED[name], name.endswith("vector"), harmonic)


def _own(function: Callable[[Any, Any], Any], vectorized: bool, curves: Curves) -> Floats:
    index, means = partial(function, curves.conditions), curves.mean.astype(np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.asarray(index(means) if vectorized else list(map(index, means.T)), np.float64)
    if values.shape != means.shape[1:]:
        raise InputError(
            f"The index gave shape {values.shape} for {means.shape[1]} curves. Return one "
            "number a curve."
        )
    return np.where(np.isfinite(values), values, np.nan)
