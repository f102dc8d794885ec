"""Trying an index on simulated cells before trusting it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Floats, Seed
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.labels import code_labels
from spikeassay.stats.design import Design
from spikeassay.stats.prepare import Prepared
from spikeassay.tuning.index_functions import Curves, Index, as_function


@dataclass(frozen=True, eq=False)
class Robustness:
    """How an index behaves from untuned to sharply tuned cells.

    Attributes
    ----------
    table
        A row a ``depth`` of tuning: the ``true`` index of the noise-free curve; the ``mean``,
        ``bias``, ``sd`` and ``rmse`` of the measured one; and the shares of cells that score
        ``high`` or are ``undefined``.
    cells
        A row a simulated cell: ``depth, true, measured``.
    name, high
        The index, and the value above which it counts as high.
    """

    table: pd.DataFrame
    cells: pd.DataFrame
    name: str
    high: float

    @property
    def untuned_high(self) -> float:
        """The share of untuned cells that score high."""
        return float(self.table["high"].iloc[0])


def robustness(
    index: Index,
    *,
    angles: ArrayLike = range(0, 180, 10),
    period: float | None = 180,
    n_repeats: int = 1,
    rate: float = 10.0,
    noise_sd: float | None = None,
    like: Prepared | None = None,
    width: float = 20.0,
    preferred: float | None = None,
    opposite: float = 0.5,
    high: float = 0.3,
    n_cells: int = 1000,
    vectorized: bool = False,
    rng: Seed = 0,
) -> Robustness:
    """Simulate cells at eleven depths of tuning, and measure an index on each.

    At depth t, from 0 to 1, a cell's mean response is rate·(1 - t + 2t·g), where g is a Gaussian
    lobe of height 1.

    Parameters
    ----------
    index, vectorized
        As for `bootstrap`.
    angles, period, n_repeats
        The experiment. Without a period, angles are neither pooled nor circular.
    rate
        An untuned cell's mean response.
    noise_sd
        Gaussian noise of this size; by default the responses are Poisson counts.
    like
        Your own responses, from `prepare`. Their angles, period and trial counts are used, and
        each cell gets the mean count and Fano factor of one of your units.
    width, preferred
        The lobe's σ and its centre, in degrees; by default each cell has a random centre.
    opposite
        With a period of 360, the height of the opposite lobe.
    high
        The value above which an index would be read as tuning.
    n_cells
        Cells at each depth.
    """
    require_at_least(1, n_repeats=n_repeats, n_cells=n_cells)
    if not (rate > 0 and width > 0):
        raise InputError(f"The rate is {rate:g} and the width {width:g}. Give positive numbers.")
    generator = np.random.default_rng(rng)
    if like is None:
        coded = code_labels(np.repeat(angles, n_repeats), name="angles", period=period)
        design = Design(coded.codes, coded.conditions)
    else:
        design, period = Design(like.design.codes, like.design.conditions), like.period
    degrees, function = _degrees(design), as_function(index, period, vectorized=vectorized)
    if isinstance(index, str) and index.endswith("vector") and design.counts.min() < 2:
        raise InputError(
            f"{index} is corrected by the trials' variance. Give n_repeats=2 or more, or use "
            f"{index}_raw."
        )
    rates, fano = np.full(n_cells, rate), np.ones(n_cells)
    cells = []
    for depth in np.linspace(0, 1, 11):
        centres = (
            generator.uniform(0, period or degrees.max(), n_cells)
            if preferred is None
            else np.full(n_cells, preferred)
        )
        means = 1 - depth + 2 * depth * _lobes(degrees[:, None] - centres, width, period, opposite)
        if like is not None:
            rates, fano = _matched(like, n_cells, generator)
            rates /= np.average(means, axis=0, weights=design.counts)
        means *= rates
        stats = design.means(_noisy(means[design.codes], noise_sd, fano, generator))
        true, measured = (
            function(Curves(degrees, period, *parts))
            for parts in ((means,), (stats.mean, stats.variance))
        )
        cells.append(pd.DataFrame({"depth": round(depth, 1), "true": true, "measured": measured}))
    every = pd.concat(cells, ignore_index=True)
    return Robustness(_summary(every, high), every, getattr(index, "__name__", str(index)), high)


def _degrees(design: Design) -> Floats:
    if not pd.api.types.is_numeric_dtype(design.conditions):
        raise InputError(f'The study needs angles, and a condition is "{design.conditions[-1]}".')
    return design.conditions.to_numpy(np.float64)


def _lobes(gap: Floats, width: float, period: float | None, opposite: float) -> Floats:
    gap = gap if period is None else np.abs((gap + period / 2) % period - period / 2)
    second = opposite * np.exp(-0.5 * ((180 - gap) / width) ** 2) if period == 360 else 0
    return np.asarray(np.exp(-0.5 * (gap / width) ** 2) + second)


def _matched(like: Prepared, n_cells: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The mean count and Fano factor of random real units."""
    rates, variances = [], []
    for cohort in like.before_subtraction().totals().cohorts():
        design = Design(cohort.design.codes, cohort.design.conditions)
        rates += cohort.values.mean(axis=0).tolist()
        variances += (
            design.counts**2 @ design.means(cohort.values).variance / design.n_trials
        ).tolist()
    firing = np.flatnonzero(np.array(rates) > 0)
    if not firing.size:
        raise InputError(
            "No unit has a positive mean response to match. Give a rate and noise_sd instead."
        )
    drawn = rng.choice(firing, n_cells)
    return np.take(rates, drawn), np.take(variances, drawn) / np.take(rates, drawn)


def _noisy(means: Floats, noise_sd: float | None, fano: Floats, rng: np.random.Generator) -> Floats:
    if noise_sd is not None:
        return np.asarray(rng.normal(means, noise_sd))
    excess = (fano - 1).clip(1e-9)
    counts = rng.poisson(rng.gamma(means / excess, excess))
    # Counts more regular than Poisson are drawn towards their mean.
    return np.asarray(
        means + (counts - means) * np.sqrt(fano.clip(max=1)) if fano.min() < 1 else counts,
        np.float64,
    )


def _summary(cells: pd.DataFrame, high: float) -> pd.DataFrame:
    error, measured = cells["measured"] - cells["true"], cells["measured"]
    parts = {
        "true": cells["true"],
        "mean": measured,
        "bias": error,
        "rmse": error**2,
        "high": measured > high,
        "undefined": measured.isna(),
    }
    table = pd.DataFrame(parts).groupby(cells["depth"]).mean()
    table.insert(3, "sd", error.groupby(cells["depth"]).std())
    return table.assign(rmse=np.sqrt(table["rmse"])).reset_index()
