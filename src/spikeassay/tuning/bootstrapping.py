"""Bootstrap intervals for any index of a tuning curve."""

from collections.abc import Iterator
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
from spikeassay.stats.design import Design
from spikeassay.stats.intervals import tails
from spikeassay.stats.levels import CONFIDENCE_LEVEL
from spikeassay.stats.prepare import Data, Label, prepare
from spikeassay.stats.prepared import Cohort
from spikeassay.tuning.curve_indices import CurveIndex, Curves, Index, find_index
from spikeassay.tuning.vectors import positive

_METHODS = {"percentile": "percentile", "bca": "bias-corrected and accelerated"}
_COLUMNS = ("estimate", "low", "high", "se", "undefined")
_UNITS_A_TASK = 1024  # they share one draw of the weights
_MEANS_AT_ONCE = 2**19  # few enough to stay in the processor's cache
_TIE = 1e-6  # resamples are in single precision, which has seven digits


@logged
def bootstrap(
    responses: Data,
    label: Label = None,
    *,
    index: Index,
    period: float | None = None,
    method: Literal["percentile", "bca"] = "percentile",
    n_resamples: int = 1000,
    confidence_level: float = CONFIDENCE_LEVEL,
    vectorized: bool = False,
    rng: Seed = 0,
    jobs: int | None = None,
) -> ResultFrame:
    """Give an index an interval, by resampling trials (or blocks) within each condition.

    An index that cannot be negative, as most are, is above zero in every resample: the interval
    then almost never covers an untuned cell's zero. `selectivity` has intervals that do.

    Parameters
    ----------
    responses, label, period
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
    data = prepare(responses, label, period=period).totals()
    measure = find_index(index, data.period, vectorized=vectorized)
    results = np.full((len(data.units), len(_COLUMNS)), np.nan)

    def resample(cohort: Cohort, rng: np.random.Generator) -> None:
        design, stats = cohort.design, cohort.design.means(cohort.values)
        curves = Curves(design.conditions.to_numpy(), data.period, stats.mean, stats.variance)
        estimate, levels = measure.of(curves)[:, None], nominal
        weights = design.bootstrap_weights(n_resamples, rng).astype(np.float32)
        resampled = _reweighted(measure, curves, cohort, weights)
        if name == "bca":
            jackknife = _reweighted(measure, curves, cohort, _leave_one_out(design))
            levels = _bca_levels(nominal, estimate, resampled, jackknife, design)
        error, n_defined = _standard_error(resampled, estimate)
        spread = np.column_stack([*quantiles(resampled, levels), error])
        if design.replicates.min() < 2:  # a lone block is the same in every resample
            spread[:] = np.nan
        results[cohort.columns] = np.column_stack([estimate, spread, 1 - n_defined / n_resamples])

    cohorts = data.cohorts(_UNITS_A_TASK)
    seeded_map(resample, cohorts, rng=np.random.default_rng(rng), jobs=jobs, title="Bootstrap")
    state_method(
        f"The index {measure.name} has {100 * confidence_level:g}% {_METHODS[name]} bootstrap "
        f"intervals, from {n_resamples:,} resamples within condition."
    )
    return ResultFrame.named("bootstrap", pd.DataFrame(results, data.units.index, _COLUMNS))


def weighted_means(cohort: Cohort, weights: Array) -> Iterator[tuple[slice, Array]]:
    """Yield a few units at a time, with their means under each row of ``(resample, trial)``.

    The means are ``(condition, unit x resample)``, in the precision of the weights.
    """
    by_condition = [cohort.design.codes == code for code in range(cohort.design.n_conditions)]
    shares = [np.ascontiguousarray(weights.T[own]) for own in by_condition]
    shares = [own / own.sum(axis=0).clip(1) for own in shares]
    responses = [np.ascontiguousarray(cohort.values[own].T, weights.dtype) for own in by_condition]
    step = max(_MEANS_AT_ONCE // (len(shares) * len(weights)), 1)
    for first in range(0, cohort.columns.size, step):
        units = slice(first, first + step)
        means = np.empty((len(shares), cohort.columns[units].size, len(weights)), weights.dtype)
        for own, share, out in zip(responses, shares, means, strict=True):
            np.matmul(own[units], share, out=out)
        yield units, means.reshape(len(means), -1)


def quantiles(samples: Floats, levels: Floats) -> Floats:
    """Each row's quantiles, skipping NaN. Unlike NumPy's, `levels` may be ``(level, row)``."""
    ordered, last = np.sort(samples, axis=1), np.full(len(samples), samples.shape[1] - 1)
    has_nan = np.isnan(ordered[:, -1])
    last[has_nan] = np.isfinite(ordered[has_nan]).sum(axis=1).clip(1) - 1
    position = np.nan_to_num(levels) * last
    below, rows = position.astype(np.int64), np.arange(len(samples))
    low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
    return np.where(np.isnan(levels), np.nan, low + (position - below) * (high - low))


def _reweighted(index: CurveIndex, curves: Curves, cohort: Cohort, weights: Array) -> Floats:
    """``(unit, resample)``: the index under each row of weights, with the variances as observed."""
    values, observed = [], curves.variance if index.corrected else None
    for units, means in weighted_means(cohort, weights):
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


def _leave_one_out(design: Design) -> Floats:
    """The jackknife's weights: each row leaves out one replicate."""
    return 1 - np.eye(design.replicate_codes.size)[:, design.replicate_of]


def _bca_levels(
    nominal: Floats, estimate: Floats, resampled: Floats, jackknife: Floats, design: Design
) -> Floats:
    """Efron's bias correction and acceleration, with a jackknife within each condition."""
    tie, n = _TIE * np.abs(estimate), np.isfinite(resampled).sum(axis=1).clip(1)
    # Counting in halves lets ties count half, and keeps the share off 0 and 1.
    below = np.sum(resampled < estimate - tie, axis=1) + np.sum(resampled <= estimate + tie, axis=1)
    bias = ndtri(below.clip(1, 2 * n - 1) / (2 * n))
    codes = design.replicate_codes
    centre = Design(codes, design.conditions).means(jackknife.T).mean[codes].T
    influence = np.nan_to_num(centre - jackknife) * (1 - 1 / design.replicates[codes])
    skewness = np.sum(influence**3, axis=1) / positive(np.sum(influence**2, axis=1) ** 1.5)
    acceleration, z = np.nan_to_num(skewness) / 6, bias + ndtri(nominal)
    return np.asarray(ndtr(bias + z / (1 - acceleration * z)))
