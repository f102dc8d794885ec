"""Fitted tuning curves."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Floats, Seed
from spikeassay.core.errors import find_name, require_at_least
from spikeassay.core.parallel import seeded_map
from spikeassay.core.wording import counted
from spikeassay.stats.prepare import Cohort, Data, Label
from spikeassay.tuning import lobes
from spikeassay.tuning.angles import prepare_angles
from spikeassay.tuning.resampled import quantiles, weighted_means

_MEASURES = ("baseline", "amplitude", "opposite_amplitude", "preferred", "width", "half_width")
_COLUMNS = (
    *_MEASURES,
    "sse",
    "r_squared",
    *(f"{m}_{end}" for m in _MEASURES for end in ("low", "high")),
)


@dataclass(frozen=True, eq=False)
class Fits:
    """A fitted curve for each unit.

    Attributes
    ----------
    table
        A row a unit: ``baseline``; the lobes' ``amplitude`` and ``opposite_amplitude``; and in
        degrees the ``preferred`` angle, the ``width`` (σ, or 1/√κ) and the ``half_width`` at half
        height. Each has a 95% bootstrap interval, ``_low`` and ``_high``; that of the preferred
        angle may pass 0 or the period. Then the squared error ``sse`` and ``r_squared`` of the
        condition means, and whether the width or an amplitude is ``at_bound``.
    model, period
        What was fitted.
    notes
        What was dropped or assumed.
    """

    table: pd.DataFrame
    model: str
    period: float
    notes: tuple[str, ...]

    def curves(self, angles: ArrayLike) -> pd.DataFrame:
        """Evaluate every unit's curve at angles in degrees: ``(unit, angle)``."""
        degrees, turn = np.asarray(angles, np.float64), 2 * np.pi / self.period
        parameters = np.nan_to_num(self.table[list(_MEASURES[:5])].to_numpy(), nan=1.0) * [
            1,
            1,
            1,
            turn,
            turn,
        ]
        values = lobes.curves(parameters, degrees * turn, self.model == "von-mises")
        values[self.table["baseline"].isna()] = np.nan
        return pd.DataFrame(values, self.table.index, degrees)


def fit(
    responses: Data,
    label: Label = None,
    *,
    period: float | None = None,
    model: Literal["gaussian", "von-mises"] = "gaussian",
    n_resamples: int = 200,
    rng: Seed = 0,
    jobs: int | None = None,
) -> Fits:
    """Fit each unit's mean responses with two opposite lobes, or one for orientations.

    Angles need not be evenly spaced. An untuned unit is fitted too, to its noise: read a fit only
    where a test finds tuning. A constant unit has no preferred angle or width.

    Parameters
    ----------
    period
        360 for directions, 180 for orientations.
    model
        The lobes' shape.
    n_resamples
        Bootstrap resamples within condition; 0 for no intervals.
    """
    require_at_least(0, n_resamples=n_resamples)
    name = find_name(model, ["gaussian", "von-mises"], what="model")
    data = prepare_angles(responses, label, period)
    whole_turn = float(data.period or 360)
    results = np.full((len(_COLUMNS) + 1, len(data.units)), np.nan)
    fewest = 6 if whole_turn == 360 else 5

    def run(cohort: Cohort, rng: np.random.Generator) -> None:
        results[:, cohort.columns] = _fit(cohort, whole_turn, name == "von-mises", n_resamples, rng)

    seeded_map(
        run,
        data.cohorts(32 if n_resamples else 512, fewest_conditions=fewest),
        rng=np.random.default_rng(rng),
        jobs=jobs,
        title="Fitting",
    )
    table = pd.DataFrame(results[:-1].T, data.units.index, _COLUMNS).assign(
        at_bound=results[-1] == 1
    )
    notes = data.notes
    if unfitted := table["baseline"].isna().sum():
        notes += (
            f"No curve was fitted for {counted(unfitted, 'unit')}: that needs {fewest} or more "
            "angles.",
        )
    return Fits(table, name, whole_turn, notes)


def _fit(
    cohort: Cohort, period: float, von_mises: bool, n_resamples: int, rng: np.random.Generator
) -> Floats:
    design, n_units = cohort.design, cohort.columns.size
    phases = design.conditions.to_numpy(np.float64) * 2 * np.pi / period
    means = design.means(cohort.values).mean.T
    scale = np.abs(means).max(axis=1, keepdims=True).clip(1e-300)
    scaled = np.ascontiguousarray(means / scale)
    step = np.median(np.diff(phases, append=phases[0] + 2 * np.pi))
    low, high = np.array(
        [[-1, 0, 0, -np.inf, step / 2], [1, 3, 3 * (period == 360), np.inf, np.pi]]
    )
    starts = lobes.starting_points(scaled, phases, low, high, von_mises)
    best = lobes.refine(scaled, starts[:, ::-1].copy(), phases, low, high, von_mises, 1e-8)
    error = np.sum((lobes.curves(best, phases, von_mises) - scaled) ** 2, axis=1)
    spread = scaled.var(axis=1) * phases.size
    flat = spread < 1e-20
    best[flat, :3], error[flat] = scaled[flat, :1] * [1, 0, 0], 0
    estimate = _measures(best, scale[:, 0], period, von_mises)
    estimate[3:, flat] = np.nan
    limits = np.full((len(_MEASURES), 2, n_units), np.nan)
    if n_resamples and design.replicates.min() > 1:
        weights = design.bootstrap_weights(n_resamples, rng)
        resampled = weighted_means(cohort.values, design, weights)(slice(None))
        resampled = np.ascontiguousarray(resampled.transpose(1, 2, 0) / scale[..., None]).reshape(
            -1, phases.size
        )
        refits = lobes.refine(
            resampled, best.repeat(n_resamples, axis=0)[:, None], phases, low, high, von_mises, 1e-3
        )
        drawn = _measures(refits, scale[:, 0].repeat(n_resamples), period, von_mises).reshape(
            -1, n_units, n_resamples
        )
        centre = estimate[3, :, None]
        drawn[3] = centre + (drawn[3] - centre + period / 2) % period - period / 2
        limits = np.array([quantiles(each, np.tile([[0.025], [0.975]], n_units)) for each in drawn])
        limits[3:, :, flat] = np.nan
    at_bound = ~flat & (
        (best[:, 4] <= low[4])
        | (best[:, 4] >= high[4])
        | (best[:, 1:3].max(axis=1) >= 3)
        | (np.abs(best[:, 0]) >= 1)
    )
    r_squared = 1 - error / np.where(flat, np.nan, spread)
    return np.vstack(
        [estimate, error * scale[:, 0] ** 2, r_squared, limits.reshape(-1, n_units), at_bound]
    )


def _measures(parameters: Floats, scale: Floats, period: float, von_mises: bool) -> Floats:
    """`_MEASURES` in the responses' units and in degrees, with the larger lobe first."""
    base, first, second, centre, width = parameters.T
    half = width * np.sqrt(np.log(4))
    if von_mises:
        cosine = 1 - np.log(2) * width**2
        half = np.arccos(np.where(cosine >= -1, cosine, np.nan))
    heights = np.array([base, np.maximum(first, second), np.minimum(first, second)]) * scale
    angles = np.array([(centre + np.pi * (second > first)) % (2 * np.pi), width, half])
    return np.vstack([heights, angles * period / (2 * np.pi)])
