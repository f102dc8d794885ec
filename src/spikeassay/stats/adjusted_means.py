"""Condition means with all else held fixed, and their errors.

Adjusted means share the errors of what was fitted, most of all along the contrasts that go with a
control, so a variance for each condition is not enough. They are weighted sums of the trials, and
the error of any contrast follows from those weights and the residuals. Residuals are enlarged by
what the fit took from them (Bell and McCaffrey, 2002), and summed within independent periods.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.logbook import note
from spikeassay.stats.design import ConditionMeans, Design
from spikeassay.stats.nuisance import centred
from spikeassay.stats.sums import sum_by

_NEGLIGIBLE = 1e-8  # a share of a sum of squares that is only rounding error


@dataclass(frozen=True, eq=False)
class AdjustedMeans:
    """The analysis of covariance of some units' responses.

    Attributes
    ----------
    design, mean
        The design, and the ``(condition, unit)`` means.
    weights
        ``(condition, trial)``: what each trial adds to each mean.
    residuals
        ``(trial, unit)``, enlarged; NaN if a condition has only one replicate.
    degrees_of_freedom
        About how many independent terms a variance rests on.
    """

    design: Design
    mean: Floats
    weights: Floats
    residuals: Floats
    degrees_of_freedom: float

    @cached_property
    def each(self) -> ConditionMeans:
        """The means, each with its own variance."""
        variance = np.array([self.variance_of(one) for one in np.eye(len(self.mean))])
        return ConditionMeans(self.mean, variance, self.design.replicates)

    def variance_of(self, contrast: Floats) -> Floats:
        """Each unit's variance of a sum of its means, weighted by ``(condition[, unit])``."""
        errors = self._by_period(self.weights.T @ contrast.reshape(len(contrast), -1))
        return np.asarray(np.sum(errors**2, axis=0))

    def multipliers(self, n: int, rng: np.random.Generator) -> Floats:
        """Draw ``(resample, period)`` factors for a wild bootstrap, with Student's tails."""
        spread = np.sqrt(rng.chisquare(self.degrees_of_freedom, (n, 1)) / self.degrees_of_freedom)
        return rng.standard_normal((n, int(self.design.periods[-1]) + 1)) / spread

    def resampled(self, multipliers: Array, units: slice) -> Array:
        """``(condition, unit, resample)``: the means, with each period's error times its factor."""
        errors = (self._by_period(own[:, None], units) for own in self.weights)
        shifts = np.array([each.T.astype(multipliers.dtype) @ multipliers.T for each in errors])
        shifts += self.mean[:, units, None]
        return shifts

    def _by_period(self, weights: Floats, units: slice = slice(None)) -> Floats:
        errors = weights * self.residuals[:, units]
        return sum_by(errors, self.design.periods) if self.design.blocked else errors


def adjusted_means(design: Design, values: Array) -> AdjustedMeans:
    """Give the condition means of ``(trial, unit)`` values at the average of all else.

    A contrast that is wholly tied to what is held fixed cannot be adjusted, and stays as it is.
    """
    shares = design.counts / design.n_trials
    indicators = np.eye(design.n_conditions)[design.codes] - shares
    contrasts = design.residuals(indicators)
    if np.sum(np.linalg.eigvalsh(contrasts.T @ contrasts) < _NEGLIGIBLE * design.n_trials) > 1:
        note(
            "Some conditions never occur alike in all that is held fixed, so the adjusted means "
            "keep the plain differences between them."
        )
    free = contrasts + _NEGLIGIBLE * indicators
    # Adding one to every effect changes nothing; the constant settles that.
    effects = np.linalg.solve(free.T @ indicators + 1, free.T)
    weights = effects - shares @ effects + 1 / design.n_trials
    residuals, fitted_share = _enlarged_residuals(design, indicators, values)
    if design.replicates.min() < 2:
        residuals *= np.nan
    # Satterthwaite's count of the periods, less what the fit has used.
    parts = np.bincount(design.periods, np.sum(weights**2, axis=0))
    n_periods = parts.sum() ** 2 / np.sum(parts**2)
    # Conditions and drift use up whole blocks, and not single trials.
    spare_blocks = design.replicates.sum() - design.n_conditions - design.n_drift_terms
    degrees_of_freedom = float(max(min(n_periods * (1 - fitted_share) - 1, spare_blocks), 1))
    level = values.mean(axis=0, dtype=np.float64)
    mean = weights @ (values - level) + level
    return AdjustedMeans(design, mean, weights, residuals, degrees_of_freedom)


def _enlarged_residuals(design: Design, indicators: Floats, values: Array) -> tuple[Floats, float]:
    """What label and nuisance leave, at the size of the noise; and the share that they took."""
    strata = np.zeros_like(design.codes) if design.strata is None else design.strata
    columns = centred(np.hstack([indicators, design.nuisance]), strata)
    spread, axes = np.linalg.eigh(columns.T @ columns)
    kept = spread > _NEGLIGIBLE * design.n_trials
    basis, sizes = columns @ (axes[:, kept] / np.sqrt(spread[kept])), np.bincount(strata)
    residuals = centred(values, strata)
    residuals -= basis @ (basis.T @ residuals)
    leverage = np.sum(basis**2, axis=1) + 1 / sizes[strata]
    if not design.blocked:
        return residuals * _enlargement(leverage)[:, None], float(leverage.mean())
    for own in _members(design.periods):
        levels = (strata[own, None] == np.unique(strata[own])) / np.sqrt(sizes[strata[own], None])
        axes, lengths, _ = np.linalg.svd(np.hstack([basis[own], levels]), full_matrices=False)
        residuals[own] += axes * (_enlargement(lengths**2) - 1) @ (axes.T @ residuals[own])
    return residuals, float(leverage.mean())


def _enlargement(leverage: Floats) -> Floats:
    """A residual that the fit took wholly is zero, and stays so."""
    return np.asarray(np.where(leverage < 1 - _NEGLIGIBLE, 1 - leverage, np.inf) ** -0.5)


def _members(periods: Ints) -> list[Ints]:
    return np.split(np.arange(periods.size), np.flatnonzero(np.diff(periods)) + 1)
