"""Orientation and direction selectivity."""

from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Floats, Seed
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.parallel import batch_sizes
from spikeassay.core.wording import counted
from spikeassay.stats.prepare import Cohort, Data, Label, Prepared, prepare
from spikeassay.stats.significance import exceedances
from spikeassay.tuning import repeats, vectors
from spikeassay.tuning.index_functions import PEAK_INDICES, Curves

_ENDINGS = ("vector", "vector_raw", "vector_squared", "vector_low", "vector_high", "p")
_OWN = {
    "orientation": ("osi", "osi_axial", "osi_contrast", "orientation_hotelling_p"),
    "direction": ("dsi", "dsi_contrast", "direction_dot_p"),
}


def selectivity(
    responses: Data,
    label: Label = None,
    *,
    period: float | None = None,
    baseline: ArrayLike = 0.0,
    clip: bool = False,
    permutations: int = 0,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Measure each unit's tuning to an angle.

    Parameters
    ----------
    responses, label
        As for `spikeassay.prepare`; labels are angles in degrees.
    period
        360 for directions, 180 for orientations.
    baseline
        A response for each unit, to subtract before the classic indices are taken. To subtract a
        window trial by trial, give `align` a baseline.
    clip
        Raise negative means to zero before the classic indices are taken.
    permutations, rng
        If positive, a permutation test of each vector is added, as ``*_permutation_p``.

    Returns
    -------
    pandas.DataFrame
        A row a unit. ``orientation_vector`` is the length of the mean vector, from 0 (flat) to 1,
        corrected for sampling; ``_squared`` is the unbiased square to average over units, and
        ``_low`` and ``_high`` are a 95% interval. ``orientation_p`` tests for no tuning, and
        ``preferred_orientation`` is in degrees. Classic and uncorrected are
        ``orientation_vector_raw``, ``orientation_circular_variance``, ``osi``, ``osi_axial`` and
        ``osi_contrast``; ``orientation_hotelling_p`` is the classic test. With a period of 360
        the same follow for ``direction``, with ``dsi``, ``dsi_contrast`` and
        ``direction_dot_p``. What the angles do not allow is NaN, with the reason in
        ``attrs["notes"]``.
    """
    require_at_least(0, permutations=permutations)
    data = prepare_angles(responses, label, period)
    if np.ndim(baseline) and np.shape(baseline) != (len(data.units),):
        raise InputError(
            f"The baseline has shape {np.shape(baseline)}. Give one number, or one for each of "
            f"{len(data.units):,} units."
        )
    resting = np.broadcast_to(np.asarray(baseline, np.float64), len(data.units))
    kinds = ["orientation", "direction"] if data.period == 360 else ["orientation"]
    table = {
        name: np.full(len(data.units), np.nan)
        for kind in kinds
        for name in _columns(kind, permutations)
    }
    remarks: Counter[str] = Counter()
    counts, generator = data.before_subtraction(), np.random.default_rng(rng)
    for cohort in data.cohorts():
        design = cohort.design
        means = design.means(cohort.values).mean - resting[cohort.columns]
        curves = Curves(
            design.conditions.to_numpy(np.float64), data.period, means.clip(0) if clip else means
        )
        found = {name: index(curves) for name, index in PEAK_INDICES.items() if name in table}
        unsubtracted = Cohort(
            cohort.columns, cohort.rows, counts.values[np.ix_(cohort.rows, cohort.columns)], design
        )
        for kind in kinds:
            found |= _vector_measures(unsubtracted, curves, kind, permutations, generator)
        remarks.update(_remarks(curves, found, kinds))
        for name, values in found.items():
            table[name][cohort.columns] = values
    notes = [remark.format(counted(n, "unit")) for remark, n in remarks.items() if n]
    if data.baseline is not None or resting.any():
        notes.append(
            "Corrected vector indices, their intervals and tests use the counts before baseline "
            "subtraction; raw indices, OSI and DSI use them after."
        )
    result = pd.DataFrame(table, data.units.index)
    result.attrs["notes"] = (*data.notes, *notes)
    return result


def prepare_angles(responses: Data, label: Label, period: float | None) -> Prepared:
    """Prepare responses whose labels must be angles."""
    data = prepare(responses, label, period=period).totals()
    if data.period is None:
        raise InputError(
            "Tuning to angles needs a period: 360 for directions, 180 for orientations."
        )
    return data


def _columns(kind: str, permutations: int) -> list[str]:
    vector = [f"{kind}_{ending}" for ending in _ENDINGS]
    more = [f"{kind}_circular_variance", *[f"{kind}_permutation_p"] * bool(permutations)]
    return [*vector, f"preferred_{kind}", *_OWN[kind], *more]


def _vector_measures(
    cohort: Cohort, curves: Curves, kind: str, permutations: int, rng: np.random.Generator
) -> dict[str, Floats]:
    design, harmonic = cohort.design, vectors.HARMONICS[kind]
    directions = vectors.phasors(curves.conditions, harmonic)
    if directions is None:
        return {}
    stats = design.means(cohort.values)
    squared, raw = (
        vectors.squared_length(stats, directions),
        vectors.raw_length(curves.mean, directions),
    )
    p = vectors.welch_p(stats, directions) if design.testable else raw * np.nan
    measures = [np.sqrt(squared.clip(0)), raw, squared, *vectors.interval(stats, directions, p), p]
    found = {f"{kind}_{ending}": values for ending, values in zip(_ENDINGS, measures, strict=True)}
    found[f"{kind}_circular_variance"] = 1 - raw
    found[f"preferred_{kind}"] = vectors.preferred_angle(curves.mean, directions, harmonic)
    if not design.testable:
        return found
    complete = repeats.complete_repeats(cohort.values, design)
    if kind == "orientation":
        found["orientation_hotelling_p"] = repeats.hotelling_p(complete, directions)
    elif (axes := vectors.phasors(curves.conditions, 2)) is not None:
        found["direction_dot_p"] = repeats.dot_product_p(
            complete, directions, vectors.preferred_angle(stats.mean, axes, 2)
        )
    if permutations:
        found[f"{kind}_permutation_p"] = _permutation_p(cohort, directions, permutations, rng)
    return found


def _permutation_p(
    cohort: Cohort, directions: vectors.Phasors, permutations: int, rng: np.random.Generator
) -> Floats:
    design, values = cohort.design, cohort.values - cohort.values.mean(axis=0, dtype=np.float64)
    each = directions / design.counts
    observed = np.abs(each[design.codes] @ values)
    reached = np.zeros(observed.size, np.int64)
    for n in batch_sizes(permutations, 1000):
        shuffled = design.shuffles(n, rng)
        reached += exceedances(
            np.hypot(each.real[shuffled] @ values, each.imag[shuffled] @ values), observed - 1e-12
        )
    return np.asarray((1 + reached) / (1 + permutations))


def _remarks(curves: Curves, found: dict[str, Floats], kinds: list[str]) -> dict[str, int]:
    """Sentences with a gap for a number of units, and that number."""
    firing = curves.mean.max(axis=0) > 0
    tied = firing & (np.sum(curves.mean == curves.mean.max(axis=0), axis=0) > 1)
    remarks = {
        "The peak is tied in {}; OSI and DSI take the lowest angle.": int(tied.sum()),
        "Some mean responses are negative in {}, so OSI and DSI may exceed 1.": int(
            np.any(curves.mean < 0, axis=0).sum()
        ),
    }
    for kind in kinds:
        name, away = f"{kind[0]}si", 180 // vectors.HARMONICS[kind]
        remarks[f"{name.upper()} is empty for {{}}: no angle lies {away}° from the peak."] = int(
            np.sum(np.isnan(found[name]) & firing)
        )
        if f"{kind}_vector" not in found:
            remarks[
                f"The {kind} vector is empty for {{}}: without three or more evenly spaced "
                f"{kind}s, a flat cell would look tuned. Use the fitted curves."
            ] = firing.size
    return remarks
