"""Bootstrap intervals for any index of a tuning curve."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from spikeassay.core.arrays import Array, Floats, Seed
from spikeassay.core.errors import find_name, require_at_least
from spikeassay.core.logbook import logged, state_method
from spikeassay.core.parallel import seeded_map
from spikeassay.core.results import ResultFrame
from spikeassay.stats.controls import Control
from spikeassay.stats.intervals import tails
from spikeassay.stats.levels import CONFIDENCE_LEVEL
from spikeassay.stats.prepare import Data, Label, prepare
from spikeassay.stats.prepared import Cohort, Prepared
from spikeassay.tuning.curve_indices import CurveIndex, Curves, Index, find_index
from spikeassay.tuning.resamples import Resampler, resampling
from spikeassay.tuning.vectors import has_length, phasors, positive, shared_variance

_METHODS = {"percentile": "percentile", "bca": "bias-corrected and accelerated"}
_COLUMNS = ("estimate", "low", "high", "se", "undefined")
_UNITS_A_TASK = 1024  # they share one draw of the weights
_TIE = 1e-6  # resamples are in single precision, which has seven digits


@logged
def bootstrap(
    responses: Data,
    label: Label = None,
    *,
    index: Index,
    period: float | None = None,
    control: Control = None,
    method: Literal["percentile", "bca"] = "percentile",
    n_resamples: int = 1000,
    confidence_level: float = CONFIDENCE_LEVEL,
    vectorized: bool = False,
    rng: Seed = 0,
    jobs: int | None = None,
) -> ResultFrame:
    """Give an index an interval, by resampling trials within each condition.

    Unless trials are exchangeable, the index is that of the adjusted means, and the bootstrap is
    a wild one.

    An index that cannot be negative, as most are, is above zero in every resample: the interval
    then almost never covers an untuned cell's zero. `selectivity` has intervals that do.

    Parameters
    ----------
    responses, label, period, control
        As for `spikeassay.prepare`. A named index needs the period.
    index
        The name of an index of `selectivity`, such as ``"osi"``; or ``function(conditions,
        means)``, which gives one number for one unit's mean responses.
    method
        Percentile, or bias-corrected and accelerated.
    n_resamples
        The number of resamples.
    confidence_level
        The coverage of the intervals.
    vectorized
        Whether your function takes means ``(condition, curve)`` and gives a number a curve.
    rng, jobs
        The seed of the resamples, and the number of threads.

    Returns
    -------
    ResultFrame
        A row a unit: the ``estimate``, its interval ``low, high``, its standard error ``se``, and
        the share of resamples for which the index was ``undefined``; those are left out.

    Examples
    --------
    >>> counts = [2, 9, 3, 1, 4, 12, 2, 0, 3, 9, 4, 2]
    >>> sa.tuning.bootstrap(counts, [0, 45, 90, 135] * 3, index="osi", period=180).round(1)
          estimate  low  high   se  undefined
    unit
    0          0.9  0.8   1.0  0.0        0.0
    """
    require_at_least(2, n_resamples=n_resamples)
    name, nominal = find_name(method, _METHODS, what="method"), tails(confidence_level)[:, None]
    data = prepare(responses, label, period=period, control=control).totals()
    measure = find_index(index, data.period, vectorized=vectorized)
    if measure.corrected:  # as in `selectivity`
        data = data.before_subtraction()
    results = np.full((len(data.units), len(_COLUMNS)), np.nan)

    def resample(cohort: Cohort, rng: np.random.Generator) -> None:
        design, resampler = cohort.design, Resampler(cohort)
        curves = _curves(measure, resampler, data)
        estimate, levels = measure.of(curves)[:, None], nominal
        weights = resampler.draw(n_resamples, rng).astype(np.float32)
        resampled = _reweighted(measure, curves, resampler, weights)
        resampled[np.isnan(curves.mean[0])] = np.nan
        if name == "bca":
            acceleration = _acceleration(measure, curves, resampler)
            levels = _bca_levels(nominal, estimate, resampled, acceleration)
        error, n_defined = _standard_error(resampled, estimate)
        spread = np.column_stack([*quantiles(resampled, levels), error])
        if design.replicates.min() < 2:  # a lone block shows nothing of its error
            spread[:] = np.nan
        results[cohort.columns] = np.column_stack([estimate, spread, 1 - n_defined / n_resamples])

    cohorts = data.cohorts(_UNITS_A_TASK)
    seeded_map(resample, cohorts, rng=np.random.default_rng(rng), jobs=jobs, title="Bootstrap")
    state_method(
        f"The index {measure.name} has {100 * confidence_level:g}% {_METHODS[name]} bootstrap "
        f"intervals, from {n_resamples:,} resamples {resampling(data.design.exchangeable)}."
    )
    return ResultFrame.named("bootstrap", pd.DataFrame(results, data.units.index, _COLUMNS))


def _curves(index: CurveIndex, resampler: Resampler, data: Prepared) -> Curves:
    """The curves to measure: adjusted where need be, and NaN if they cannot have the index."""
    cohort, held = resampler.cohort, resampler.held
    stats, conditions = cohort.design.means(cohort.values), cohort.design.conditions.to_numpy()
    mean, variance = stats.mean if held is None else held.mean, stats.variance
    if index.harmonic and (directions := phasors(conditions, index.harmonic)) is not None:
        mean = np.where(has_length(stats.mean) | (data.baseline is not None), mean, np.nan)
        variance = variance if held is None else shared_variance(held, directions)
    return Curves(conditions, data.period, mean, variance)


def quantiles(samples: Floats, levels: Floats) -> Floats:
    """Each row's quantiles, skipping NaN. Unlike NumPy's, `levels` may be ``(level, row)``."""
    ordered, last = np.sort(samples, axis=1), np.full(len(samples), samples.shape[1] - 1)
    has_nan = np.isnan(ordered[:, -1])
    last[has_nan] = np.isfinite(ordered[has_nan]).sum(axis=1).clip(1) - 1
    position = np.nan_to_num(levels) * last
    below, rows = position.astype(np.int64), np.arange(len(samples))
    low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
    return np.where(np.isnan(levels), np.nan, low + (position - below) * (high - low))


def _reweighted(index: CurveIndex, curves: Curves, resampler: Resampler, weights: Array) -> Floats:
    """``(unit, resample)``: the index under each row of weights, with the variances as observed."""
    values, observed = [], curves.variance if index.corrected else None
    for units, means in resampler.means(weights):
        variance = None if observed is None else observed[:, units].repeat(len(weights), axis=1)
        values.append(index.of(replace(curves, mean=means, variance=variance)))
    return np.concatenate(values).reshape(-1, len(weights))


def _standard_error(resampled: Floats, estimate: Floats) -> tuple[Floats, Array]:
    """Each row's standard deviation and number of values, in fewer passes than ``np.nanstd``."""
    undefined = np.isnan(resampled)
    n = resampled.shape[1] - np.count_nonzero(undefined, axis=1)
    centred = resampled - estimate.astype(resampled.dtype)
    centred[undefined] = 0
    squares = np.vecdot(centred, centred) - centred.sum(axis=1) ** 2 / positive(n)
    return np.sqrt(squares.clip(0) / positive(n - 1)), n


def _acceleration(index: CurveIndex, curves: Curves, resampler: Resampler) -> Floats | float:
    """Efron's, by a jackknife within each condition. The wild bootstrap's errors have no skew."""
    if resampler.held is not None:
        return 0.0
    design = resampler.cohort.design
    jackknife = _reweighted(index, curves, resampler, 1 - np.eye(design.n_trials))
    centre = design.means(jackknife.T).mean[design.codes].T
    influence = np.nan_to_num(centre - jackknife) * (1 - 1 / design.counts[design.codes])
    skewness = np.sum(influence**3, axis=1) / positive(np.sum(influence**2, axis=1) ** 1.5)
    return np.asarray(np.nan_to_num(skewness) / 6)


def _bca_levels(
    nominal: Floats, estimate: Floats, resampled: Floats, acceleration: Floats | float
) -> Floats:
    """Move the quantiles by Efron's bias correction and acceleration."""
    tie, n = _TIE * np.abs(estimate), np.isfinite(resampled).sum(axis=1).clip(1)
    # Counting in halves lets ties count half, and keeps the share off 0 and 1.
    below = np.sum(resampled < estimate - tie, axis=1) + np.sum(resampled <= estimate + tie, axis=1)
    bias = ndtri(below.clip(1, 2 * n - 1) / (2 * n))
    z = bias + ndtri(nominal)
    return np.asarray(ndtr(bias + z / (1 - acceleration * z)))
