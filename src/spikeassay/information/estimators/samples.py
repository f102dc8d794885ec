"""Responses in the form that the default estimator fits, with whatever the design holds fixed.

Exchangeable trials collapse into a table of levels. In any other design each trial is a level of
its own: its scores are adjusted by analysis of covariance, and its conditions have their own prior.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from spikeassay.core.arrays import Floats
from spikeassay.information.estimators.contrasts import Contrasts, label_covariance
from spikeassay.information.estimators.levels import NOTHING_LEFT, Levels, polynomials, tabulate
from spikeassay.stats.design import Design

_LEAST_PRIOR = 0.05  # of a condition's overall share: a linear fit may stray below zero


@dataclass(frozen=True, eq=False)
class Sample:
    """Some units' responses.

    Attributes
    ----------
    tables, basis
        ``(unit, condition, level)`` counts, and ``(unit, level, power)`` scores from the constant.
    counts
        The trials of each condition.
    prior
        ``(condition, level)``: P(condition | all that is held fixed). None if nothing is.
    n_trials
        The trials, less the worth of what the prior was fitted with.
    excess
        ``(unit, power)``: the squared differences between conditions, beyond chance, as a deviance.
    effects, effects_df
        ``(unit, power)``: how many times more than for exchangeable trials chance contributes (Rao
        and Scott, 1984), and the degrees of freedom behind that.
    """

    tables: Floats
    basis: Floats
    counts: Floats
    prior: Floats | None
    n_trials: float
    excess: Floats
    effects: Floats
    effects_df: float


def conditional_sample(levels: Levels, design: Design) -> Sample:
    """Describe the responses for the information that is left with the design held fixed."""
    counts, n = design.counts.astype(np.float64), design.n_trials
    if design.exchangeable:
        tables = tabulate(levels.index, levels.basis.shape[1], design)
        return _tabled(tables, levels.basis, counts, (design.n_conditions - 1) * n / (n - 1))
    # Blocks are a schedule: that time predicts them does not make a response say less.
    timeless, indicators = replace(design, persistence=0), np.eye(design.n_conditions)[design.codes]
    prior = indicators - timeless.residuals(indicators) + counts / n
    prior = np.where(prior < -NOTHING_LEFT, _LEAST_PRIOR * counts / n, prior.clip(NOTHING_LEFT))
    prior /= prior.sum(axis=1, keepdims=True)
    scores = levels.scores(levels.basis.shape[2] - 1)
    sample = _adjusted(scores, design, label_covariance(timeless))
    return replace(sample, prior=prior.T, n_trials=_n_free(timeless))


def equal_sample(levels: Levels, design: Design, degree: int) -> Sample:
    """Weigh the trials so that the conditions are equally likely, whatever is held fixed.

    Each then counts as their harmonic mean number of trials, which has the same sampling error.
    """
    size, k = 1 / np.mean(1 / design.counts), design.n_conditions
    weights, counts = size / design.counts, np.full(k, size)
    if not design.exchangeable:
        covariance = size * (np.eye(k) - 1 / k)
        sample = _adjusted(levels.scores(degree), design, covariance, weights[design.codes])
        tables = sample.tables * weights[:, None]
        return replace(sample, tables=tables, counts=counts, n_trials=size * k)
    tables = tabulate(levels.index, levels.basis.shape[1], design) * weights[:, None]
    basis = polynomials(levels.basis[..., 1], tables.sum(axis=1) / (size * k), degree)
    return _tabled(tables, basis, counts, (k - 1) * size * k / (size * k - 1))


def _tabled(tables: Floats, basis: Floats, counts: Floats, chance: float) -> Sample:
    """Describe exchangeable trials, in which each power that a unit has adds `chance`."""
    squares = np.sum((tables @ basis[..., 1:]) ** 2 / counts[:, None], axis=1)
    excess = squares - chance * np.any(basis[..., 1:], axis=1)
    return Sample(tables, basis, counts, None, counts.sum(), excess, np.ones_like(excess), np.inf)


def _adjusted(
    scores: Floats, design: Design, covariance: Floats, weights: Floats | None = None
) -> Sample:
    """Give each trial a level of its own, for ``(trial, unit, power)`` scores."""
    scores = _whitened(design.adjusted(scores), design, weights)
    contrasts = Contrasts.of(scores, design, covariance, pooled=weights is not None)
    n_trials, n_units, _ = scores.shape
    # Adjusting took some noise along, without which the conditions would look further apart.
    means = design.as_exchangeable().means(scores).mean[design.codes]
    scores = means + (scores - means) * np.sqrt(n_trials / _n_free(design))
    indicators = np.eye(design.n_conditions)[:, design.codes]
    basis = np.concatenate([np.ones((n_trials, n_units, 1)), scores], axis=2)
    return Sample(
        np.broadcast_to(indicators, (n_units, *indicators.shape)),
        np.ascontiguousarray(basis.swapaxes(0, 1)),
        design.counts.astype(np.float64),
        None,
        n_trials,
        contrasts.squares - contrasts.chance,
        contrasts.effects,
        contrasts.degrees_of_freedom,
    )


def _n_free(design: Design) -> int:
    """The trials that the adjustment leaves. Redundant columns must not take them all."""
    return max(design.n_trials - design.n_fitted, design.n_trials // 4)


def _whitened(scores: Floats, design: Design, weights: Floats | None) -> Floats:
    """Make the powers orthonormal again, over the trials that the estimate compares."""
    scores = scores - np.average(scores, axis=0, weights=weights)
    if weights is None:
        varying = replace(design, persistence=0).residuals(scores)
    else:
        varying = scores * np.sqrt(weights / weights.mean())[:, None, None]
    varying = varying / np.sqrt(_n_free(design))
    both = np.stack([varying, scores]).transpose(3, 0, 1, 2).copy()
    for power, column in enumerate(both):
        for earlier in both[:power]:
            column -= earlier * np.einsum("tu,tu->u", earlier[0], column[0])
        norm = np.linalg.norm(column[0], axis=0)
        column /= np.where(norm > NOTHING_LEFT, norm, np.inf)
    return np.ascontiguousarray(np.moveaxis(both[:, 1], 0, 2))
