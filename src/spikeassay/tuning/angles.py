"""Orientation and direction selectivity."""

from collections import Counter

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Floats
from spikeassay.core.errors import InputError, counted
from spikeassay.core.labels import ANGLE_TOLERANCE
from spikeassay.core.prepare import Cohort, Data, Label, Prepared, prepare
from spikeassay.tuning import vectors

_HARMONICS = {"orientation": 2, "direction": 1}


def selectivity(
    responses: Data, label: Label = None, *, period: float | None = None
) -> pd.DataFrame:
    """Measure each unit's tuning to an angle.

    Parameters
    ----------
    responses, label
        As for `spikeassay.prepare`; labels are angles in degrees.
    period
        360 for directions, 180 for orientations.

    Returns
    -------
    pandas.DataFrame
        A row a unit. ``orientation_vector`` is the length of the mean vector, from 0 (flat) to 1,
        corrected for sampling; ``_raw`` is uncorrected, ``_squared`` is the unbiased square to
        average over units, and ``_low`` and ``_high`` are a 95% interval. ``orientation_p`` tests
        for no tuning, ``preferred_orientation`` is in degrees, and ``osi`` is the classic,
        uncorrected (peak - orthogonal)/peak. With a period of 360 the same follow for
        ``direction``, and ``dsi``. What the angles do not allow is NaN, with the reason in
        ``attrs["notes"]``.
    """
    data = prepare(responses, label, period=period).totals()
    if data.period is None:
        raise InputError("Selectivity needs a period: 360 for directions, 180 for orientations.")
    kinds = ["orientation", "direction"] if data.period == 360 else ["orientation"]
    columns = {name: np.full(len(data.units), np.nan) for kind in kinds for name in _columns(kind)}
    remarks: Counter[str] = Counter()
    counts = data.before_subtraction()
    for cohort in data.cohorts():
        for kind in kinds:
            measures = _measure(cohort, counts, kind, remarks)
            for name, values in zip(_columns(kind), measures, strict=True):
                columns[name][cohort.columns] = values
    table = pd.DataFrame(columns, data.units.index)
    notes = [remark.format(counted(n, "unit")) for remark, n in remarks.items() if n]
    if data.baseline is not None:
        notes.append(
            "Corrected vector indices, their intervals and tests use the counts before baseline "
            "subtraction; raw indices, OSI and DSI use them after."
        )
    table.attrs["notes"] = (*data.notes, *notes)
    return table


def _columns(kind: str) -> list[str]:
    vector = [f"{kind}_vector{end}" for end in ("", "_raw", "_squared", "_low", "_high")]
    return [*vector, f"{kind}_p", f"preferred_{kind}", f"{kind[0]}si"]


def _measure(cohort: Cohort, counts: Prepared, kind: str, remarks: Counter[str]) -> list[Floats]:
    """One kind's columns for one cohort; `remarks` tallies the units that each note is about."""
    design, harmonic, n_units = cohort.design, _HARMONICS[kind], cohort.columns.size
    degrees = design.conditions.to_numpy(np.float64)
    means = design.means(cohort.values).mean
    peak = _peak_index(means, degrees, 180 / harmonic, float(counts.period or 360))
    firing = means.max(axis=0) > 0
    remarks[
        f"{kind[0].upper()}SI is empty for {{}}: no angle lies {180 // harmonic}° from the peak."
    ] += int(np.sum(np.isnan(peak) & firing))
    if kind == "orientation":
        tied = firing & (np.sum(means == means.max(axis=0), axis=0) > 1)
        remarks["The peak is tied in {}; OSI and DSI take the lowest angle."] += int(tied.sum())
        remarks["Some mean responses are negative in {}, so OSI and DSI may exceed 1."] += int(
            np.any(means < 0, axis=0).sum()
        )
    blank = np.full(n_units, np.nan)
    directions = vectors.phasors(degrees, harmonic)
    if directions is None:
        remarks[
            f"The {kind} vector is empty for {{}}: it needs three or more evenly spaced {kind}s."
        ] += n_units
        return [*[blank] * 7, peak]
    stats = design.means(counts.values[np.ix_(cohort.rows, cohort.columns)])
    squared = vectors.squared_length(stats, directions)
    p = vectors.welch_p(stats, directions) if design.testable else blank
    return [
        np.sqrt(np.maximum(squared, 0)),
        vectors.raw_length(means, directions),
        squared,
        *vectors.interval(stats, directions, p),
        p,
        vectors.preferred_angle(means, directions, harmonic),
        peak,
    ]


def _peak_index(means: Floats, degrees: Floats, away: float, period: float) -> Floats:
    """(P - X)/P, with P the largest mean and X the average of the means at ±`away` from it."""
    peak = means.argmax(axis=0)
    sides = []
    for turn in (away, -away):
        gap = np.abs((degrees - (degrees[:, None] + turn) + period / 2) % period - period / 2)
        side = means[gap.argmin(axis=1)[peak], np.arange(peak.size)]
        sides.append(np.where(gap.min(axis=1)[peak] <= ANGLE_TOLERANCE, side, np.nan))
    top = means.max(axis=0)
    index: Floats = 1 - np.mean(sides, axis=0) / np.where(top > 0, top, np.nan)
    return index
