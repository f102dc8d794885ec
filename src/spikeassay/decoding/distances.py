"""How far apart conditions lie in a population: the LDA score, corrected d'² and crossnobis."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import blas

from spikeassay.core.arrays import Array, Floats, Ints, Seed
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.parallel import parallel_map
from spikeassay.core.wording import counted
from spikeassay.decoding.decoders.cholesky import cholesky
from spikeassay.decoding.decoders.lda import LDA
from spikeassay.decoding.population import Population, Recordings, gather, prepare_each
from spikeassay.stats.design import Design
from spikeassay.stats.prepare import Label
from spikeassay.stats.sizes import checked_sizes


@dataclass(frozen=True, eq=False)
class SeparationCurve:
    """How separation grows with the number of units.

    Attributes
    ----------
    table
        A row a size: ``n_units``, ``lda_score`` (uncorrected), ``d2`` with its ``d2_se`` over
        trials and ``d2_sd`` over subsets. With several conditions, means over their pairs.
    slope, limit
        The fit of 1/d'² = 1/(slope·N) + 1/limit. The limit is infinite if the curve does not
        bend, both are NaN without a clear signal, and a limit far beyond the data is a guess.
    notes
        What was dropped or assumed.
    """

    table: pd.DataFrame
    slope: float
    limit: float
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Scatter:
    """The class means and within-class scatter of the units that vary."""

    values: Array
    design: Design
    means: Floats
    residuals: Floats
    notes: tuple[str, ...]

    @classmethod
    def of(cls, population: Population, rng: np.random.Generator) -> "_Scatter":
        design, values = population.design, population.draw(rng)
        means = design.means(values).mean
        residuals = values - means[design.codes]
        varying = np.abs(residuals).max(axis=0) > 1e-9 * np.abs(values).max(axis=0)
        notes = list(population.notes)
        if not varying.all():
            notes.append(
                f"Separation leaves out {counted((~varying).sum(), 'unit')} that never varied "
                "within a condition."
            )
        if population.blocked:
            notes.append(
                "In a blocked design, separation includes drift, and its error is too small."
            )
        return cls(
            values[:, varying], design, means[:, varying], residuals[:, varying], tuple(notes)
        )

    @property
    def freedom(self) -> int:
        return self.design.n_trials - self.design.n_conditions

    @property
    def pairs(self) -> Array:
        return np.array(list(combinations(range(self.design.n_conditions), 2))).T

    def measures(self, within: Floats, order: Ints, sizes: Ints) -> Floats:
        """``(3, size, pair)``: the LDA score, corrected d'² and its variance."""
        a, b = self.pairs
        block = within[order][:, order]
        scale = np.diag(block).copy()
        # A unit that repeats others adds nothing: the tiny ridge finds it, and it is not counted.
        block.flat[:: len(block) + 1] += 1e-10 * scale
        factor = cholesky(block)
        new = np.diag(factor) ** 2 > 1e-7 * scale
        whitened = blas.dtrsm(1.0, factor, self.means[:, order].T, lower=1) * new[:, None]
        distance = np.cumsum((whitened[:, a] - whitened[:, b]) ** 2, axis=0)[sizes - 1]
        n, v = new.cumsum()[sizes - 1, None], self.freedom
        c = 1 / self.design.counts[a] + 1 / self.design.counts[b]
        d2 = distance * (v - n - 1) - n * c
        signal = d2.clip(0)
        variance = 2 * (signal**2 + 2 * c * (v - 1) * signal + c**2 * n * (v - 1)) / (v - n - 3)
        return np.array([np.sqrt(distance * self.design.n_trials), d2, variance])


def separation(
    responses: Recordings, label: Label | Sequence[Any] = None, *, n_folds: int = 5, rng: Seed = 0
) -> pd.DataFrame:
    """Measure the distance between each two conditions, with the noise pooled over all.

    Returns
    -------
    pandas.DataFrame
        A row a pair: ``condition_a, condition_b, n_units``; the classic ``lda_score``, which grows
        with the number of units even on noise; ``d2``, the corrected d'², with its ``d2_se``; and
        ``crossnobis``. Both are zero on noise, and may be negative. With too few trials for d'²
        (about one a unit), only crossnobis is given, with a shrunk covariance.
    """
    population = gather(prepare_each(responses, label))
    generator = np.random.default_rng(rng)
    scatter = _Scatter.of(population, generator)
    (a, b), n_units, notes = scatter.pairs, scatter.means.shape[1], list(scatter.notes)
    score, d2, variance = np.full((3, a.size), np.nan)
    if 0 < n_units < scatter.freedom - 3:
        within = scatter.residuals.T @ scatter.residuals
        score, d2, variance = scatter.measures(within, np.arange(n_units), np.array([n_units]))[
            :, 0
        ]
    else:
        notes.append(
            f"d'² is left empty: {counted(n_units, 'unit')} need more than "
            f"{n_units + 3 + scatter.design.n_conditions:,} trials."
        )
    crossnobis, shrunk = _crossnobis(scatter, population.folds(n_folds, generator))
    if shrunk:
        notes.append(
            "Crossnobis uses a shrunk covariance here: it is zero on noise, but is no estimate "
            "of d'²."
        )
    names = scatter.design.conditions
    columns = {
        "condition_a": names[a],
        "condition_b": names[b],
        "n_units": n_units,
        "lda_score": score,
        "d2": d2,
        "d2_se": np.sqrt(variance),
        "crossnobis": crossnobis,
    }
    table = pd.DataFrame(columns)
    table.attrs["notes"] = tuple(notes)
    return table


def _crossnobis(scatter: _Scatter, folds: Ints) -> tuple[Floats, bool]:
    """The mean over folds of d_trainᵀ C⁻¹ d_test, and whether C had to be shrunk."""
    design, (a, b), n_units = scatter.design, scatter.pairs, scatter.means.shape[1]
    shrunk = bool(n_units > 0.8 * (scatter.freedom - np.bincount(folds).max()) - 3)
    total, n_used = np.zeros((2, a.size))
    for fold in range(folds.max() + 1 if n_units else 0):
        taught, tested = design.codes[folds != fold], design.codes[folds == fold]
        train = LDA(
            scatter.values[folds != fold],
            design.n_conditions,
            None if shrunk else 1e-10 * np.sum(scatter.residuals**2, axis=0),
        )
        (means,), (counts,) = LDA(scatter.values[folds == fold], design.n_conditions).class_means(
            tested[None]
        )
        # Unshrunk, the inverse scatter is too large by a known factor, which this undoes.
        freedom = taught.size - design.n_conditions - (0 if shrunk else n_units + 1)
        products = freedom * train.fit(taught[None]).unit_weights()[0] @ means.T
        present = (counts > 0) & (counts < design.counts)
        usable = present[a] & present[b]
        total += usable * (products[a, a] - products[a, b] - products[b, a] + products[b, b])
        n_used += usable
    return total / np.where(n_used > 0, n_used, np.nan), shrunk and n_units > 0


def separation_curve(
    responses: Recordings,
    label: Label | Sequence[Any] = None,
    *,
    sizes: Sequence[int] | None = None,
    n_subsets: int = 100,
    in_order: bool = False,
    rng: Seed = 0,
    jobs: int | None = None,
) -> SeparationCurve:
    """Measure the LDA score and corrected d'² against the number of units, and fit its saturation.

    The arguments are those of `size_curve`. By default sizes stop at 80% of the trials.
    """
    require_at_least(1, n_subsets=n_subsets)
    generator = np.random.default_rng(rng)
    scatter = _Scatter.of(gather(prepare_each(responses, label)), generator)
    n_units = scatter.means.shape[1]
    most = min(
        n_units, scatter.freedom - 4 if sizes is not None else int(0.8 * scatter.freedom) - 3
    )
    if most < 1:
        raise InputError(
            "d'² needs a unit that varies, and five more trials than conditions. Keep more trials."
        )
    chosen = checked_sizes(sizes, most)
    orders = np.tile(np.arange(n_units), (1 if in_order else n_subsets, 1))
    orders = (orders if in_order else generator.permuted(orders, axis=1))[:, : chosen[-1]]
    within = scatter.residuals.T @ scatter.residuals

    def measure(order: Ints) -> Floats:
        score, d2, variance = scatter.measures(within, order, chosen)
        return np.asarray(np.mean([score, d2, np.sqrt(variance)], axis=2))

    score, d2, error = np.stack(
        parallel_map(measure, orders, jobs=jobs, title="Separation"), axis=1
    )
    table = pd.DataFrame(
        {
            "n_units": chosen,
            "lda_score": score.mean(axis=0),
            "d2": d2.mean(axis=0),
            "d2_se": error.mean(axis=0),
            "d2_sd": d2.std(axis=0),
        }
    )
    return SeparationCurve(
        table, *_saturation(chosen, d2.mean(axis=0), error.mean(axis=0)), scatter.notes
    )


def _saturation(sizes: Ints, d2: Floats, error: Floats) -> tuple[float, float]:
    """Weighted least squares for d'² = aN/(1 + bN), over a fine grid of b ≥ 0; return a and a/b."""
    if sizes.size < 3 or d2[-1] < 2 * error[-1]:
        return np.nan, np.nan
    bends = np.concatenate([[0], np.geomspace(0.02 / sizes[-1], 10, 2000)])
    shapes, target = sizes / (1 + bends[:, None] * sizes) / error, d2 / error
    slopes = shapes @ target / np.sum(shapes**2, axis=1)
    best = np.sum((slopes[:, None] * shapes - target) ** 2, axis=1).argmin()
    return float(slopes[best]), float(slopes[best] / bends[best]) if best else np.inf
