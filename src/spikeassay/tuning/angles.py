"""Orientation and direction selectivity."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Array, Floats, Ints, Seed
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import logged, note, state_method
from spikeassay.core.results import ResultFrame
from spikeassay.core.wording import counted
from spikeassay.stats.levels import CONFIDENCE_LEVEL
from spikeassay.stats.permutation import Tests, permutation_test
from spikeassay.stats.prepare import Data, Label, prepare
from spikeassay.stats.prepared import Cohort, Prepared
from spikeassay.tuning import classic_tests, vectors
from spikeassay.tuning.curve_indices import PEAK_INDICES, Curves

_VECTOR_COLUMNS = ("vector", "vector_raw", "vector_squared", "vector_low", "vector_high", "p")
_CLASSIC_COLUMNS = {
    "orientation": ("osi", "osi_axial", "osi_contrast", "orientation_hotelling_p"),
    "direction": ("dsi", "dsi_contrast", "direction_dot_p"),
}
_PERMUTATIONS_AT_ONCE = 1000  # enough for an efficient matrix product


@logged
def selectivity(
    responses: Data,
    label: Label = None,
    *,
    period: float | None = None,
    baseline: ArrayLike = 0.0,
    clip: bool = False,
    permutations: int | None = 0,
    confidence_level: float = CONFIDENCE_LEVEL,
    rng: Seed = 0,
    jobs: int | None = None,
) -> ResultFrame:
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
    permutations
        Unless 0, a permutation test of each vector is added, as ``*_permutation_p``: with this
        many permutations or, for None, until their number no longer limits q.
    confidence_level
        The coverage of the intervals.
    rng, jobs
        The seed of the permutations, and their number of threads.

    Returns
    -------
    ResultFrame
        A row a unit. ``orientation_vector`` is the length of the mean vector, from 0 (flat) to 1,
        corrected for sampling; ``_squared`` is the unbiased square to average over units, and
        ``_low`` and ``_high`` are its interval. ``orientation_p`` tests for no tuning, and
        ``preferred_orientation`` is in degrees. Classic and uncorrected are
        ``orientation_vector_raw``, ``orientation_circular_variance``, ``osi``, ``osi_axial`` and
        ``osi_contrast``; ``orientation_hotelling_p`` is the classic test. With a period of 360
        the same follow for ``direction``, with ``dsi``, ``dsi_contrast`` and
        ``direction_dot_p``. What the angles do not allow is NaN, with the reason in the notes.

    References
    ----------
    Ringach (2002), for the circular variance. Mazurek, Kager and Van Hooser (2014), for the
    classic tests.

    Examples
    --------
    >>> counts = [2, 9, 3, 1, 4, 12, 2, 0, 3, 9, 4, 2]
    >>> table = sa.tuning.selectivity(counts, [0, 45, 90, 135] * 3, period=180)
    >>> table[["preferred_orientation", "orientation_vector", "osi"]].round(2)
          preferred_orientation  orientation_vector  osi
    unit
    0                      45.0                0.52  0.9
    """
    data = prepare_angles(responses, label, period)
    n_units, generator = len(data.units), np.random.default_rng(rng)
    if np.ndim(baseline) and np.shape(baseline) != (n_units,):
        raise InputError(
            f"The baseline has shape {np.shape(baseline)}. Give one number, or one for each of "
            f"{n_units:,} units."
        )
    resting = np.broadcast_to(np.asarray(baseline, np.float64), n_units)
    kinds = ["orientation", "direction"] if data.period == 360 else ["orientation"]
    table = {name: np.full(n_units, np.nan) for k in kinds for name in _columns(k, permutations)}
    caveats: Counter[str] = Counter()
    unsubtracted = list(data.before_subtraction().cohorts())
    for cohort, counts in zip(data.cohorts(), unsubtracted, strict=True):
        means = cohort.design.means(cohort.values).mean - resting[cohort.columns]
        degrees = cohort.design.conditions.to_numpy(np.float64)
        curves = Curves(degrees, data.period, means.clip(0) if clip else means)
        measures = {name: index(curves) for name, index in PEAK_INDICES.items() if name in table}
        measures.update(_vector_measures(counts, curves, kinds, confidence_level))
        caveats.update(dict(_caveats(curves, measures, kinds)))
        for name, values in measures.items():
            table[name][cohort.columns] = values
    for kind in kinds if permutations != 0 else ():
        family = (tests for each in unsubtracted if (tests := _vector_tests(each, kind)))
        table[f"{kind}_permutation_p"], _ = permutation_test(
            family, n_units, permutations=permutations, rng=generator, jobs=jobs
        )
    note(*(caveat.format(counted(n, "unit")) for caveat, n in caveats.items() if n))
    if subtracted := data.baseline is not None or bool(resting.any()):
        note(
            "Corrected vector indices, their intervals and tests use the counts before baseline "
            "subtraction; raw indices, OSI and DSI use them after."
        )
    if filled := {name for name, values in table.items() if not np.isnan(values).all()}:
        state_method(" ".join(_method(filled, subtracted, confidence_level)))
    return ResultFrame.named("selectivity", pd.DataFrame(table, data.units.index))


def prepare_angles(responses: Data, label: Label, period: float | None) -> Prepared:
    """Prepare responses whose labels must be angles."""
    data = prepare(responses, label, period=period).totals()
    if data.period is None:
        raise InputError("Angles need a period: 360 for directions, 180 for orientations.")
    return data


def _columns(kind: str, permutations: int | None) -> list[str]:
    vector = [f"{kind}_{name}" for name in _VECTOR_COLUMNS]
    columns = [*vector, f"preferred_{kind}", *_CLASSIC_COLUMNS[kind], f"{kind}_circular_variance"]
    return columns if permutations == 0 else [*columns, f"{kind}_permutation_p"]


def _vector_measures(
    counts: Cohort, curves: Curves, kinds: list[str], confidence_level: float
) -> Iterator[tuple[str, Floats]]:
    """Name and values of each column that the angles allow; only raw ones come from `curves`."""
    design, stats = counts.design, counts.design.means(counts.values)
    repeats = classic_tests.complete_repeats(counts.values, design)
    for kind in kinds:
        harmonic = vectors.HARMONICS[kind]
        if (directions := vectors.phasors(curves.conditions, harmonic)) is None:
            continue
        raw = vectors.raw_length(curves.mean, directions)
        squared = vectors.squared_length(stats.mean, stats.variance, directions)
        p = vectors.welch_p(stats, directions) if design.testable else np.full(raw.size, np.nan)
        low, high = vectors.interval(stats, directions, p, confidence_level)
        measures = np.sqrt(squared.clip(0)), raw, squared, low, high, p
        yield from zip((f"{kind}_{name}" for name in _VECTOR_COLUMNS), measures, strict=True)
        yield f"{kind}_circular_variance", 1 - raw
        yield f"preferred_{kind}", vectors.preferred_angle(curves.mean, directions, harmonic)
        if not design.testable or len(repeats) < 2:
            continue
        if kind == "orientation":
            yield "orientation_hotelling_p", classic_tests.hotelling_p(repeats, directions)
        elif (axes := vectors.phasors(curves.conditions, 2)) is not None:
            axis = vectors.preferred_angle(stats.mean, axes, 2)
            yield "direction_dot_p", classic_tests.dot_product_p(repeats, directions, axis)


def _vector_tests(cohort: Cohort, kind: str) -> Tests | None:
    """The permutation tests of the vector's length |Z|, if the angles allow a vector."""
    design, degrees = cohort.design, cohort.design.conditions.to_numpy(np.float64)
    if (directions := vectors.phasors(degrees, vectors.HARMONICS[kind])) is None:
        return None
    weights = directions / design.counts

    def length(labellings: Array, chosen: Ints) -> Array:
        values = cohort.values.take(chosen, axis=1)
        values = values - values.mean(axis=0, dtype=np.float64)
        x, y = weights.real[labellings] @ values, weights.imag[labellings] @ values
        return np.asarray(np.sqrt(x * x + y * y))

    return Tests(design, cohort.columns, length, _PERMUTATIONS_AT_ONCE, atol=vectors.ROUNDING)


def _caveats(
    curves: Curves, measures: dict[str, Floats], kinds: list[str]
) -> Iterator[tuple[str, int]]:
    """Notes with a gap for a number of units, each with that number."""
    peak = curves.peak()
    tied = np.sum(curves.mean == peak, axis=0) > 1
    yield "The peak is tied in {}; OSI and DSI take the lowest angle.", tied.sum()
    negative = curves.mean.min(axis=0) < 0
    yield "Some mean responses are negative in {}, so OSI and DSI may exceed 1.", negative.sum()
    for kind in kinds:
        name, away = _CLASSIC_COLUMNS[kind][0], 180 // vectors.HARMONICS[kind]
        empty = int(np.sum(np.isnan(measures[name]) & (peak > 0)))
        yield f"{name.upper()} is empty for {{}}: no angle lies {away}° from the peak.", empty
        uneven = (
            f"The {kind} vector is empty for {{}}: without three or more evenly spaced {kind}s, "
            "a flat cell would look tuned. Use the fitted curves."
        )
        yield uneven, 0 if f"{kind}_vector" in measures else peak.size


def _method(filled: set[str], subtracted: bool, confidence_level: float) -> Iterator[str]:
    """The sentences on the columns that hold a number."""
    for kind, angle in (("orientation", "twice the angle"), ("direction", "the angle itself")):
        if f"{kind}_vector_raw" in filled:
            yield (
                f"{kind.capitalize()} selectivity and the preferred {kind} were taken from the "
                f"tuning curve's normalised mean vector at {angle}."
            )
    if filled & {"orientation_vector", "direction_vector"}:
        when = ", before baseline subtraction" if subtracted else ""
        yield (
            "Vector lengths were corrected for sampling by subtracting the variance of the "
            f"condition means from the squared numerator and denominator{when}; their "
            f"{100 * confidence_level:g}% intervals are by the delta method."
        )
    if filled & {"orientation_p", "direction_p"}:
        yield "Vectors were tested against zero by a Welch-type T² test with moderated variances."
    if filled & {"orientation_permutation_p", "direction_permutation_p"}:
        yield "Their lengths were also tested by permuting the angles."
    for index, other in (("osi", "orthogonal"), ("dsi", "opposite")):
        if index in filled:
            yield f"The classic {index.upper()} is (peak − {other})/peak, uncorrected."
