"""Figures of decoding."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.arrays import Array
from spikeassay.core.wording import counted
from spikeassay.report.panels import (
    INK,
    PALETTE,
    Axis,
    Heatmap,
    Lines,
    Mark,
    Panel,
    Points,
)
from spikeassay.report.plotting import plot_panel, require_columns
from spikeassay.report.wording import condition_names
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from spikeassay.decoding import SeparationCurve, SizeCurve


_ACCURACY = Axis("Balanced accuracy (%)", zero=True)
_MOST_BANDS = 4


def _accuracy_lines(tables: Mapping[str, pd.DataFrame], x: str) -> list[Mark]:
    lines: list[Mark] = []
    for (name, table), color in zip(tables.items(), cycle(PALETTE)):
        accuracy, low, high = (
            100 * table[["accuracy", "accuracy_low", "accuracy_high"]].to_numpy().T
        )
        if len(tables) > _MOST_BANDS:
            low = high = None
        lines.append(
            Lines(table[x].to_numpy(), accuracy, low, high, (color,), (name,) * (len(tables) > 1))
        )
    return lines


def group_curves_panel(curves: Mapping[str, SizeCurve]) -> Panel:
    """Every group's accuracy against its number of units."""
    frame = size_curve_panel(max(curves.values(), key=lambda curve: curve.table["n_units"].max()))
    tables = {name: curve.table for name, curve in curves.items()}
    ends = (
        Points(
            table["n_units"].to_numpy()[-1:], 100 * table["accuracy"].to_numpy()[-1:], color=color
        )
        for table, color in zip(tables.values(), cycle(PALETTE))
    )
    marks = (frame.marks[0], *_accuracy_lines(tables, "n_units"), *ends)
    return replace(frame, marks=marks, caption=f"{frame.caption} Compare groups at one size only.")


def time_course_panel(courses: Mapping[str, pd.DataFrame]) -> Panel:
    """Accuracy in each bin, with dots where it is significant."""
    first = next(iter(courses.values()))
    chance = Lines(
        first["time"].to_numpy(),
        100 * first["chance"].to_numpy(),
        colors=(INK,),
        labels=("chance",),
        dashed=True,
    )
    above = (table[table["p_value"] <= SIGNIFICANCE_LEVEL] for table in courses.values())
    dots = (
        Points(bins["time"].to_numpy(), 100 * bins["accuracy"].to_numpy(), color=color)
        for bins, color in zip(above, cycle(PALETTE))
    )
    return Panel(
        "Decoding over time",
        Axis("Time from event (s)"),
        _ACCURACY,
        (chance, *_accuracy_lines(courses, "time"), *dots),
        f"Dots: above chance at a family-wise error of {SIGNIFICANCE_LEVEL:.0%}.",
    )


def time_matrix_panel(matrix: xr.DataArray) -> Panel:
    """Accuracy for each pair of training and test times."""
    names = tuple(f"{time:.3g}" for time in matrix["train_time"].to_numpy())
    return _matrix("Across time", matrix.to_numpy(), (names, names), "at (s)")


def across_panel(table: pd.DataFrame) -> Panel:
    """Accuracy for each pair of values trained and tested under."""
    trained, tested = (
        condition_names(pd.Index(table[side].unique())) for side in ("train", "test")
    )
    values = table["accuracy"].to_numpy().reshape(len(trained), len(tested))
    return _matrix("Across conditions", values, (trained, tested), "under")


def _matrix(title: str, accuracy: Array, names: tuple[tuple[str, ...], ...], word: str) -> Panel:
    rows, columns = accuracy.shape
    limits = (5 * np.floor(20 * accuracy.min()), 5 * np.floor(20 * accuracy.max()) + 5)
    return Panel(
        title,
        Axis(f"Tested {word}", (-0.5, columns - 0.5), np.arange(columns), names[1]),
        Axis(f"Trained {word}", (-0.5, rows - 0.5), np.arange(rows), names[0]),
        (Heatmap(100 * accuracy, (limits[0], min(limits[1], 100)), "Accuracy (%)"),),
        "Balanced accuracy on held-out trials.",
    )


def separation_panels(curves: Mapping[str, SeparationCurve]) -> list[Panel]:
    """Corrected d'² against the number of units, and beside it the LDA score."""
    corrected, classic = [], []
    for (name, curve), color in zip(curves.items(), cycle(PALETTE)):
        sizes, score, d2, error = curve.table[["n_units", "lda_score", "d2", "d2_se"]].to_numpy().T
        labels = (name,) * (len(curves) > 1)
        corrected.append(Lines(sizes, d2, d2 - error, d2 + error, (color,), labels))
        classic.append(Lines(sizes, score, colors=(color,), labels=labels))
    size = Axis("Number of units", zero=True)
    return [
        Panel(
            "Corrected d'²",
            size,
            Axis("d'²", zero=True),
            tuple(corrected),
            "Mean over pairs of conditions, ± its standard error. Zero on noise.",
        ),
        Panel(
            "LDA score",
            size,
            Axis("Score (uncorrected)", zero=True),
            tuple(classic),
            "It grows with the number of units even on noise.",
        ),
    ]


def size_curve_panel(curve: SizeCurve) -> Panel:
    """Accuracy against the number of units, with its interval and chance."""
    sizes = curve.table["n_units"].to_numpy()
    accuracy, low, high, chance = (
        100 * curve.table[name].to_numpy(np.float64)
        for name in ("accuracy", "accuracy_low", "accuracy_high", "chance")
    )
    single = sizes.size == 1
    interval = ", with its 95% interval over trials" if np.isfinite(low).any() else ""
    limits = (sizes[0] / 1.15, sizes[-1] * 1.15)
    # The whole population matters more than the power of two that would crowd its label.
    ticks = sizes[(sizes == sizes[-1]) | (sizes * sizes[-1] ** 0.09 < sizes[-1])]
    return Panel(
        "Decoding accuracy",
        Axis("Number of units", limits, ticks, tuple(map(str, ticks)), log=True),
        Axis("Balanced accuracy (%)", zero=True),
        (
            Lines(
                np.array(limits), chance[[0, -1]], colors=(INK,), labels=("chance",), dashed=True
            ),
            Lines(sizes, accuracy, low, high, labels=("held-out trials",)),
            Points(sizes, accuracy, low if single else None, high if single else None),
        ),
        f"Mean over random subsets of units{interval}.",
    )


def confusion_panel(curve: SizeCurve, *, period: float | None = None) -> Panel:
    """Which conditions the largest population mistakes for which."""
    names = condition_names(curve.confusion.index, period)
    shares = 100 * curve.confusion.to_numpy(np.float64)
    ticks, last = np.arange(len(names)), len(names) - 0.5
    return Panel(
        "Confusion matrix",
        Axis("Decoded condition", (-0.5, last), ticks, names),
        Axis("True condition", (last, -0.5), ticks, names),
        (Heatmap(shares, (0, min(10 * np.ceil(np.nanmax(shares) / 10), 100)), "% of trials"),),
        f"Held-out trials, decoded from {counted(curve.table['n_units'].iloc[-1], 'unit')}. "
        "Each row sums to 100%.",
    )


def plot_size_curve(curve: SizeCurve | Mapping[str, SizeCurve], *, ax: Axes | None = None) -> Axes:
    """Plot accuracy against the number of units, with its 95% interval and chance.

    `curve` comes from `spikeassay.decoding.size_curve`, or from `group_curves`.
    """
    if isinstance(curve, Mapping):
        return plot_panel(group_curves_panel(curve), ax=ax)
    return plot_panel(size_curve_panel(curve), ax=ax)


def plot_confusion(curve: SizeCurve, *, ax: Axes | None = None) -> Axes:
    """Plot the confusion matrix of the largest population in `curve`."""
    return plot_panel(confusion_panel(curve), ax=ax)


def plot_decoding_over_time(course: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot accuracy by bin, from `spikeassay.decoding.time_course`."""
    require_columns(course, ["time", "accuracy"], "decoding.time_course")
    return plot_panel(time_course_panel({"": course}), ax=ax)


def plot_generalisation(result: xr.DataArray | pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the result of `spikeassay.decoding.time_matrix` or `spikeassay.decoding.across`."""
    if isinstance(result, pd.DataFrame):
        return plot_panel(across_panel(result), ax=ax)
    return plot_panel(time_matrix_panel(result), ax=ax)


def plot_separation(
    curve: SeparationCurve, *, corrected: bool = True, ax: Axes | None = None
) -> Axes:
    """Plot corrected d'², or else the LDA score, from `spikeassay.decoding.separation_curve`."""
    return plot_panel(separation_panels({"": curve})[not corrected], ax=ax)
