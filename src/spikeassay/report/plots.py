"""The report's figures as matplotlib functions. Each draws on `ax`, or a new figure."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from spikeassay.core.align import count_responses
from spikeassay.core.ecosystem import SpikesLike, as_spikes
from spikeassay.core.errors import InputError, listed
from spikeassay.core.prepare import Label, prepare
from spikeassay.core.windows import Window, find_windows
from spikeassay.report import decoding_panels, information, observer, population, single_units
from spikeassay.report.drawing import plot_panel
from spikeassay.report.panels import GREY, INK, Axis, Lines, Panel, Points
from spikeassay.report.population import Kind

if TYPE_CHECKING:
    from spikeassay.decoding import SeparationCurve, SizeCurve
    from spikeassay.information import TimeCourse
    from spikeassay.observer import Comparison
    from spikeassay.tuning import Fits, Robustness


def plot_size_curve(curve: SizeCurve | Mapping[str, SizeCurve], *, ax: Axes | None = None) -> Axes:
    """Plot accuracy against the number of units, with its 95% interval and chance.

    `curve` comes from `spikeassay.decoding.size_curve`, or from `group_curves`.
    """
    if isinstance(curve, Mapping):
        return plot_panel(decoding_panels.group_curves_panel(curve), ax=ax)
    return plot_panel(population.size_curve_panel(curve), ax=ax)


def plot_confusion(curve: SizeCurve, *, ax: Axes | None = None) -> Axes:
    """Plot the confusion matrix of the largest population in `curve`."""
    return plot_panel(population.confusion_panel(curve), ax=ax)


def plot_decoding_over_time(course: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot accuracy by bin, from `spikeassay.decoding.time_course`."""
    _require(course, ["time", "accuracy"], "decoding.time_course")
    return plot_panel(decoding_panels.time_course_panel({"": course}), ax=ax)


def plot_generalisation(result: xr.DataArray | pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the result of `spikeassay.decoding.time_matrix` or `spikeassay.decoding.across`."""
    if isinstance(result, pd.DataFrame):
        return plot_panel(decoding_panels.across_panel(result), ax=ax)
    return plot_panel(decoding_panels.time_matrix_panel(result), ax=ax)


def plot_separation(
    curve: SeparationCurve, *, corrected: bool = True, ax: Axes | None = None
) -> Axes:
    """Plot corrected d'², or else the LDA score, from `spikeassay.decoding.separation_curve`."""
    return plot_panel(decoding_panels.separation_panels({"": curve})[not corrected], ax=ax)


def plot_information(units: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot a histogram of corrected information, from `spikeassay.information.per_unit`."""
    _require(units, ["info_bits", "q_value"], "information.per_unit")
    return plot_panel(population.information_panel(units), ax=ax)


def plot_time_course(
    course: TimeCourse, unit: Hashable | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot one unit's information over time, or the mean, from `information.time_course`."""
    if unit is not None:
        _require_unit(unit, course.units.index.tolist())
    bins = course.mean if unit is None else course.bins[course.bins["unit"] == unit]
    return plot_panel(information.course_panel(bins), ax=ax)


def plot_synergy(groups: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot joint against summed information, from `spikeassay.information.joint`."""
    _require(groups, ["joint_bits", "linear_bits"], "information.joint")
    return plot_panel(information.synergy_panel(groups), ax=ax)


def plot_preferred_angles(
    units: pd.DataFrame, *, kind: Kind = "orientation", ax: Axes | None = None
) -> Axes:
    """Plot a polar histogram of preferred angles, from `spikeassay.tuning.selectivity`.

    `kind` is ``"orientation"`` or ``"direction"``; `ax` must be polar.
    """
    _require(units, [f"preferred_{kind}", f"{kind}_p"], "tuning.selectivity")
    return plot_panel(population.preferred_panel(units, kind), ax=ax)


def plot_vector_indices(
    units: pd.DataFrame, *, kind: Kind = "orientation", ax: Axes | None = None
) -> Axes:
    """Plot corrected against raw vector indices, from `spikeassay.tuning.selectivity`.

    `kind` is ``"orientation"`` or ``"direction"``.
    """
    _require(units, [f"{kind}_vector", f"{kind}_vector_raw", f"{kind}_p"], "tuning.selectivity")
    return plot_panel(population.vector_panel(units, kind), ax=ax)


def plot_tuning(
    conditions: pd.DataFrame,
    unit: Hashable,
    *,
    period: float | None = None,
    polar: bool = False,
    fits: Fits | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one unit's mean response to each condition, with standard errors.

    Parameters
    ----------
    conditions
        From `spikeassay.tuning.condition_means`.
    unit
        The unit's id.
    period
        360 or 180 if the conditions are angles in degrees.
    polar
        Whether to draw round a circle, with the mean vector; this needs a `period`.
    fits
        From `spikeassay.tuning.fit`, to draw the fitted curve through the means.
    ax
        Where to draw; by default a new figure.
    """
    _require(conditions, ["unit", "condition", "mean", "sem"], "tuning.condition_means")
    rows = conditions[conditions["unit"] == unit]
    _require_unit(unit, conditions["unit"].unique().tolist())
    period = fits.period if fits else period
    if polar and period is None:
        raise InputError("A polar plot needs a period: 360 for directions, 180 for orientations.")
    if period is not None:
        if not pd.api.types.is_numeric_dtype(rows["condition"]):
            raise InputError(
                f"With a period, conditions must be angles, but they are "
                f"{listed(rows['condition'])}. Give no period."
            )
        rows = rows.assign(condition=rows["condition"] % period).sort_values("condition")
    mean, sem = rows[["mean", "sem"]].to_numpy(np.float64).T
    layout = single_units.condition_axis(pd.Index(rows["condition"]), "Condition", period)
    if polar and period is not None:
        panel = single_units.polar_tuning_panel(
            layout[0], mean, sem, quantity="Response", period=period
        )
    else:
        fitted = None if fits is None else fits.curves(np.linspace(0, fits.period, 181)).T[unit]
        panel = single_units.tuning_panel(layout, mean, sem, quantity="Response", fitted=fitted)
    return plot_panel(panel, ax=ax)


def plot_robustness(study: Robustness, *, ax: Axes | None = None) -> Axes:
    """Plot the measured against the true index, from `spikeassay.tuning.robustness`."""
    cells = study.cells.dropna().iloc[:: max(len(study.cells) // 2000, 1)]
    true, mean, sd = study.table[["true", "mean", "sd"]].to_numpy().T
    marks = (
        Points(cells["true"].to_numpy(), cells["measured"].to_numpy(), color=GREY),
        Lines(true, true, colors=(INK,), labels=("no error",), dashed=True),
        Points(true, mean, mean - sd, mean + sd, label="mean ± SD"),
    )
    return plot_panel(Panel(study.name, Axis("True index"), Axis("Measured index"), marks), ax=ax)


def plot_observers(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot each unit's ideal observer against its best linear rule, from `observer.compare`."""
    return plot_panel(observer.accuracy_panel(result.table), ax=ax)


def plot_filter(result: Comparison, unit: Hashable, *, ax: Axes | None = None) -> Axes:
    """Plot one unit's linear ideal observer over time."""
    _require_unit(unit, result.filters["unit"].unique().tolist())
    return plot_panel(observer.filter_panel(result.filters[result.filters["unit"] == unit]), ax=ax)


def plot_cube(result: Comparison, unit: Hashable, *, ax: Axes | None = None) -> Axes:
    """Plot one unit's answers on the cube of three bits."""
    _require_unit(unit, result.cubes.index.tolist())
    return plot_panel(observer.cube_panel(result.cubes.T[unit].to_numpy()), ax=ax)


def _require_unit(unit: Hashable, ids: list[Hashable]) -> None:
    if unit not in ids:
        raise InputError(f"There is no unit {unit}. The ids are {listed(ids)}.")


def plot_raster(
    spikes: SpikesLike,
    trials: pd.DataFrame | ArrayLike,
    label: Label,
    unit: Hashable,
    *,
    window: Window | None = None,
    event: str | None = None,
    period: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one unit's spikes on all its observed trials, grouped by condition.

    Parameters
    ----------
    spikes, trials, window, event
        As for `spikeassay.align`.
    label, period
        As for `spikeassay.prepare`.
    unit
        The unit's id.
    ax
        Where to draw; by default a new figure.
    """
    raster, _ = _spike_panels(spikes, trials, label, unit, window, event, period, None)
    return plot_panel(raster, ax=ax)


def plot_psth(
    spikes: SpikesLike,
    trials: pd.DataFrame | ArrayLike,
    label: Label,
    unit: Hashable,
    *,
    window: Window | None = None,
    event: str | None = None,
    period: float | None = None,
    bin: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one unit's firing rate over time, a line a condition.

    Of more than eight conditions, neighbours are pooled if they are numbers; otherwise the three
    strongest are drawn beside the rest. `bin` is in seconds, and is adjusted to divide the
    window. The other arguments are those of `plot_raster`.
    """
    if bin is not None and not 0 < bin < np.inf:
        raise InputError(f"The bin width is {bin:g} s. Give a positive number of seconds.")
    _, psth = _spike_panels(spikes, trials, label, unit, window, event, period, bin)
    return plot_panel(psth, ax=ax)


def _spike_panels(
    spikes: SpikesLike,
    trials: pd.DataFrame | ArrayLike,
    label: Label,
    unit: Hashable,
    window: Window | None,
    event: str | None,
    period: float | None,
    bin: float | None,
) -> tuple[Panel, Panel]:
    spikes = as_spikes(spikes)
    spikes.train(unit)  # refuses an unknown id
    windows = find_windows(spikes, trials, window=window, event=event)
    alone = spikes.select(spikes.units.index == unit)
    prepared = prepare(count_responses(alone, windows), label, period=period)
    return single_units.AlignedSpikes(alone, windows, prepared, bin=bin).panels(unit)


def _require(table: pd.DataFrame, columns: Sequence[str], source: str) -> None:
    if missing := [name for name in columns if name not in table]:
        raise InputError(
            f"The table has no {listed(missing)} (it has {listed(table.columns)}). "
            f"Give the result of spikeassay.{source}."
        )
