"""The default estimator: a smooth model of the responses, refined as far as the data demand.

Sums here are deviances, 2 N ln 2 times bits. On that scale, fitting one more parameter to noise
adds about 1, with a variance of about 2.
"""

from dataclasses import dataclass

import numpy as np

from spikeassay.core.arrays import Floats
from spikeassay.information.estimators.blocks import design_effects
from spikeassay.information.estimators.interval import Scatter, interval
from spikeassay.information.estimators.levels import Levels, tabulate
from spikeassay.information.estimators.logit import fit_logit
from spikeassay.information.estimators.tables import (
    chance_deviance,
    independent_counts,
    plug_in_information,
)
from spikeassay.stats.design import Design

_RIDGE = np.array([0.002, 0.002, 0.02, 0.05])  # for each power of the response
DEGREE = _RIDGE.size
# A refinement counts half if it gains this many standard deviations: for a unit in which the
# quadratic finds nothing, and for one in which it finds almost pure signal.
_EVIDENCE = (3.5, 1.5)
_STRONG_SHARE = 0.7  # of signal in the deviance, from which the fit alone is used
_LEAST_SPREAD = 0.2  # a fit that separates a few trials perfectly still has sampling error


@dataclass(frozen=True, eq=False)
class _Model:
    """A polynomial fit: `chance` is each power's ``(unit, power)`` share of `deviance` on noise."""

    weights: Floats
    log_ratio: Floats
    deviance: Floats
    chance: Floats
    score_excess: Floats

    def steadied(self, signal_share: Floats) -> Floats:
        """Return the deviance, or for a unit that is mostly noise its score approximation.

        On noise the score's mean is exact for any distribution, while `chance` runs low for
        sparse, bursty units. With a strong signal the score is no measure of information.
        """
        weight = np.minimum(signal_share / _STRONG_SHARE, 1) ** 2
        score = self.score_excess + self.chance.sum(axis=1)
        return np.asarray(weight * self.deviance + (1 - weight) * score)


def smooth_information(levels: Levels, design: Design) -> Floats:
    """Return ``(3, unit)`` bits: the estimate and the ends of its 95% interval.

    A quadratic logit has little variance, but misses what is not smooth in the response, as when a
    cell switches between two gains. So a quartic and then the full table may each add what they
    find beyond chance, weighted by the evidence for it.
    """
    tables = tabulate(levels.index, levels.basis.shape[1], design)
    effects, spare_blocks = design_effects(levels.features(2), design)
    inflation = np.maximum(effects.max(axis=1), 1)
    model = _fit(tables, levels, design, degree=2)
    freedom = np.maximum(model.chance, 1e-9)
    chance = np.sum(freedom * effects, axis=1)
    signal_share = np.clip(1 - chance / np.maximum(model.deviance, 1e-9), 0, 1)
    estimate = model.steadied(signal_share) - chance
    variance = 2 * freedom * np.maximum(effects, 1) ** 2 * (1 + freedom / max(spare_blocks, 1))
    variance = variance.sum(axis=1) * np.mean(1 + 1 / design.counts)

    per_bit = 2 * design.n_trials * np.log(2)
    model = _fit(tables, levels, design, degree=DEGREE, start=model.weights)
    refinements = [
        (model.steadied(signal_share), model.chance.sum(axis=1)),
        (per_bit * plug_in_information(tables), _table_chance(tables, model, signal_share)),
    ]
    for deviance, all_freedom in refinements:
        extra = np.maximum(all_freedom - freedom.sum(axis=1), 0)
        gain = np.maximum(deviance - chance - inflation * extra - estimate, 0)
        gain_variance = 2 * (extra + 1) * inflation**2
        odds = (gain / np.sqrt(gain_variance) / np.interp(signal_share, (0, 1), _EVIDENCE)) ** 6
        estimate += gain * odds / (1 + odds)
        variance += gain_variance * odds / (1 + odds)

    spread = np.maximum(_relative_spread(tables, model), _LEAST_SPREAD)
    slope = 4 * inflation * (1 + signal_share * (spread - 1)) * np.mean(1 + 1 / design.counts)
    ends = interval(estimate, Scatter(chance, variance, slope, spare_blocks))
    bits: Floats = np.stack([estimate, *ends]) / per_bit
    bits[:, levels.index.max(axis=1) == 0] = 0
    prior = design.counts / design.n_trials
    return np.minimum(bits, -prior @ np.log2(prior), out=bits)


def _table_chance(tables: Floats, model: _Model, signal_share: Floats) -> Floats:
    """Return the whole table's deviance on noise, if the responses are distributed as fitted."""
    # A fit to noise is too sharp, and so understates how many cells chance could fill.
    flat = independent_counts(tables)
    tuned = chance_deviance(flat * np.exp(model.log_ratio))
    return signal_share * tuned + (1 - signal_share) * chance_deviance(flat)


def _fit(
    tables: Floats, levels: Levels, design: Design, *, degree: int, start: Floats | None = None
) -> _Model:
    fit = fit_logit(tables, levels.basis[..., : degree + 1], _RIDGE[:degree], start=start)
    freedom = fit.freedom[..., 1:]
    # A weight shrunk by the factor c still fits 1 - (1 - c)^2 of its noise. The first two powers
    # are held back only where they separate conditions, and there is no noise left to fit.
    freedom[..., 2:] *= 2 - freedom[..., 2:]
    small_sample = np.mean(1 + (1.5 if degree == 2 else 1.0) / design.counts)
    deviance = 2 * np.sum(tables * fit.log_ratio, axis=(1, 2))
    chance = small_sample * np.maximum(freedom.sum(axis=1), 0)
    basis = levels.basis[..., 1 : degree + 1]
    score = np.sum((tables @ basis) ** 2 / design.counts[:, None], axis=(1, 2))
    per_power = (design.n_conditions - 1) * design.n_trials / (design.n_trials - 1)
    n_powers = np.count_nonzero(np.abs(basis).sum(axis=1), axis=1)
    return _Model(fit.weights, fit.log_ratio, deviance, chance, score - n_powers * per_power)


def _relative_spread(tables: Floats, model: _Model) -> Floats:
    """Compare the variance of single trials' information, within condition, with its weak limit."""
    sums = np.sum(tables * model.log_ratio, axis=2)
    squares = np.sum(tables * model.log_ratio**2, axis=2) - sums**2 / tables.sum(axis=2)
    return np.asarray(squares.sum(axis=1) / np.maximum(model.deviance, 1e-9))
