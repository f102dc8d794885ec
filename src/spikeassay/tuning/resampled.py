"""Bootstrap intervals for any index of a tuning curve."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from spikeassay.core.arrays import Array, Floats, Seed
from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.core.parallel import seeded_map
from spikeassay.stats.design import Design
from spikeassay.stats.prepare import Cohort, Data, Label, prepare
from spikeassay.tuning.index_functions import Curves, Index, as_function

_CURVE_POINTS_AT_ONCE = 2**19


def bootstrap(
    responses: Data,
    label: Label = None,
    *,
    index: Index,
    period: float | None = None,
    method: Literal["percentile", "bca"] = "percentile",
    n_resamples: int = 1000,
    confidence_level: float = 0.95,
    vectorized: bool = False,
    rng: Seed = 0,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Give an index an interval, by resampling trials (or blocks) within each condition.

    An index that cannot be negative, as most are, is above zero in every resample: the interval
    then almost never covers an untuned cell's zero. `selectivity` has intervals that do.

    Parameters
    ----------
    index
        The name of an index of `selectivity`, such as ``"osi"``; or ``function(conditions,
        means)``, which gives one number for one unit's mean responses.
    method
        Percentile, or bias-corrected and accelerated.
    vectorized
        Whether the function takes means ``(condition, curve)`` and gives a number a curve.

    Returns
    -------
    pandas.DataFrame
        A row a unit: ``estimate, low, high, se``, and the share of resamples for which the index
        was ``undefined``; those are left out.
    """
    require_at_least(2, n_resamples=n_resamples)
    if not 0 < confidence_level < 1:
        raise InputError(
            f"The confidence level is {confidence_level:g}. Give a share, such as 0.95."
        )
    accelerated = find_name(method, ["percentile", "bca"], what="method") == "bca"
    data = prepare(responses, label, period=period).totals()
    function = as_function(index, data.period, vectorized=vectorized)
    results = np.full((5, len(data.units)), np.nan)
    tails = np.array([[1 - confidence_level], [1 + confidence_level]]) / 2

    def run(cohort: Cohort, rng: np.random.Generator) -> None:
        design, stats = cohort.design, cohort.design.means(cohort.values)

        def score(means: Array, units: slice = slice(None)) -> Floats:
            """From ``(condition, unit, resample)`` to ``(unit, resample)``."""
            needs_variance = isinstance(index, str) and index.endswith("vector")
            variance = (
                stats.variance[:, units].repeat(means.shape[2], axis=1) if needs_variance else 0.0
            )
            curves = Curves(
                design.conditions.to_numpy(), data.period, means.reshape(len(means), -1), variance
            )
            return function(curves).reshape(means.shape[1:])

        estimate = score(stats.mean[..., None])
        resampled = _in_chunks(
            score, cohort, design.bootstrap_weights(n_resamples, rng), np.float32
        )
        levels = np.broadcast_to(tails, (2, len(estimate)))
        if accelerated:
            levels = _bca_levels(
                tails,
                estimate,
                resampled,
                _in_chunks(score, cohort, _leave_one_out(design), np.float64),
                design,
            )
        undefined = np.isnan(resampled)
        n = n_resamples - np.count_nonzero(undefined, axis=1)
        centred = resampled - estimate.astype(resampled.dtype)
        centred[undefined] = 0
        variance = (np.vecdot(centred, centred) - centred.sum(axis=1) ** 2 / n.clip(1)) / np.where(
            n > 1, n - 1, np.nan
        )
        spread = [*quantiles(resampled, levels), np.sqrt(variance.clip(0))]
        results[:, cohort.columns] = (
            estimate[:, 0],
            *(np.where(design.replicates.min() > 1, spread, np.nan)),
            1 - n / n_resamples,
        )

    seeded_map(
        run, data.cohorts(1024), rng=np.random.default_rng(rng), jobs=jobs, title="Bootstrap"
    )
    table = pd.DataFrame(
        results.T, data.units.index, ["estimate", "low", "high", "se", "undefined"]
    )
    table.attrs["notes"] = data.notes
    return table


def weighted_means(values: Array, design: Design, weights: Array) -> Callable[[slice], Array]:
    """Return a function from some units to their ``(condition, unit, resample)`` means.

    `weights` is ``(resample, trial)``. A few units at a time stay in the cache.
    """
    by_condition = [design.codes == code for code in range(design.n_conditions)]
    shares = [np.ascontiguousarray(weights.T[own]) for own in by_condition]
    shares = [own / own.sum(axis=0).clip(1) for own in shares]
    responses = [np.ascontiguousarray(values[own].T, weights.dtype) for own in by_condition]

    def means(units: slice) -> Array:
        found = np.empty((len(shares), len(responses[0][units]), len(weights)), weights.dtype)
        for own, share, out in zip(responses, shares, found, strict=True):
            np.matmul(own[units], share, out=out)
        return found

    return means


def quantiles(samples: Floats, levels: Floats) -> Floats:
    """Each row's quantiles at its own ``(level, row)`` levels, skipping NaN."""
    ordered, last = np.sort(samples, axis=1), np.full(len(samples), samples.shape[1] - 1)
    gappy = np.isnan(ordered[:, -1])
    last[gappy] = np.isfinite(ordered[gappy]).sum(axis=1).clip(1) - 1
    position = np.nan_to_num(levels) * last
    below, rows = position.astype(np.int64), np.arange(len(samples))
    low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
    return np.where(np.isnan(levels), np.nan, low + (position - below) * (high - low))


def _in_chunks(
    score: Callable[[Array, slice], Floats], cohort: Cohort, weights: Floats, dtype: type
) -> Floats:
    n_units, design = cohort.columns.size, cohort.design
    means = weighted_means(cohort.values, design, weights.astype(dtype))
    step = max(_CURVE_POINTS_AT_ONCE // (design.n_conditions * len(weights)), 1)
    chunks = (slice(first, first + step) for first in range(0, n_units, step))
    return np.concatenate([score(means(units), units) for units in chunks])


def _leave_one_out(design: Design) -> Floats:
    lengths = np.diff(design.replicate_starts, append=design.n_trials)
    return np.repeat(1 - np.eye(lengths.size), lengths, axis=1)


def _bca_levels(
    tails: Floats, estimate: Floats, resampled: Floats, jackknife: Floats, design: Design
) -> Floats:
    """Efron's bias correction and acceleration, with a jackknife within each condition."""
    tie = 1e-6 * np.abs(estimate)
    below = np.sum(resampled < estimate - tie, axis=1) + np.sum(resampled <= estimate + tie, axis=1)
    n = np.isfinite(resampled).sum(axis=1).clip(1)
    bias = ndtri(below.clip(1, 2 * n - 1) / (2 * n))
    codes = design.codes[design.replicate_starts]
    centre = Design(codes, design.conditions).means(jackknife.T).mean[codes].T
    influence = np.nan_to_num(centre - jackknife) * (1 - 1 / design.replicates[codes])
    acceleration = np.sum(influence**3, axis=1) / (
        6 * np.sum(influence**2, axis=1).clip(1e-100) ** 1.5
    )
    z = bias + ndtri(tails)
    return np.asarray(ndtr(bias + z / (1 - acceleration * z)))
