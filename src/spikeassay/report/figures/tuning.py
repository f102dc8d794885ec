"""Figures of a population's tuning."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Bools
from spikeassay.report.figures.histograms import count_axis, significance_labels, stacked_bars
from spikeassay.report.panels import (
    BLUE,
    GREY,
    INK,
    Axis,
    Lines,
    Panel,
    Points,
)
from spikeassay.report.plotting import plot_panel, require_columns
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL
from spikeassay.stats.significance import q_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from spikeassay.tuning import Robustness


Kind = Literal["orientation", "direction"]


def angle_kinds(period: float | None) -> tuple[Kind, ...]:
    """The kinds of selectivity that angles with this period have."""
    if period is None:
        return ()
    return ("orientation", "direction") if period == 360 else ("orientation",)


def selective(units: pd.DataFrame, kind: Kind) -> Bools:
    """Which units' vectors are significant, with the false-discovery rate held over units."""
    return q_values(units[f"{kind}_p"].to_numpy(np.float64)) < SIGNIFICANCE_LEVEL


def preferred_panel(units: pd.DataFrame, kind: Kind) -> Panel:
    """A polar histogram of preferred angles."""
    period = 180 if kind == "orientation" else 360
    edges = (np.arange(13) - 0.5) * period / 12
    angles = (units[f"preferred_{kind}"].to_numpy(np.float64) - edges[0]) % period + edges[0]
    return Panel(
        f"Preferred {kind}",
        Axis(),
        count_axis(np.histogram(angles, edges)[0].max()),
        stacked_bars(angles, selective(units, kind), edges, p=units[f"{kind}_p"]),
        "The angle of each unit's mean vector. It means little where that is not significant.",
        period,
    )


def vector_panel(units: pd.DataFrame, kind: Kind, *, subtracted: bool = False) -> Panel:
    """Each unit's corrected vector index against its raw one, which may be baseline-subtracted."""
    raw, corrected = (units[f"{kind}_vector{end}"].to_numpy(np.float64) for end in ("_raw", ""))
    top = min(1.08 * np.nanmax([0.1, *raw, *corrected]), 1.03)
    passed = selective(units, kind)
    others, found = significance_labels(units[f"{kind}_p"])
    dots = (
        Points(
            raw[chosen],
            corrected[chosen],
            color=color,
            label=label,
            names=tuple(f"Unit {unit}" for unit in units.index[chosen]),
        )
        for chosen, color, label in ((~passed, GREY, others), (passed, BLUE, found))
        if chosen.any()
    )
    gap = "The drop below the diagonal is what noise adds to the raw index."
    if subtracted:
        gap = "The raw index is taken after baseline subtraction, the corrected one before."
    diagonal = np.array([0, top])
    return Panel(
        f"{kind.capitalize()} vector index",
        Axis("Raw (classic, uncorrected)", (-0.02 * top, top)),
        Axis("Corrected for sampling", (-0.02 * top, top)),
        (Lines(diagonal, diagonal, colors=(GREY,), dashed=True), *dots),
        f"0 is flat and 1 a response to one {kind} only. {gap}",
    )


def plot_preferred_angles(
    units: pd.DataFrame, *, kind: Kind = "orientation", ax: Axes | None = None
) -> Axes:
    """Plot a polar histogram of preferred angles, from `spikeassay.tuning.selectivity`.

    `kind` is ``"orientation"`` or ``"direction"``; `ax` must be polar.
    """
    require_columns(units, [f"preferred_{kind}", f"{kind}_p"], "tuning.selectivity")
    return plot_panel(preferred_panel(units, kind), ax=ax)


def plot_vector_indices(
    units: pd.DataFrame, *, kind: Kind = "orientation", ax: Axes | None = None
) -> Axes:
    """Plot corrected against raw vector indices, from `spikeassay.tuning.selectivity`.

    `kind` is ``"orientation"`` or ``"direction"``.
    """
    require_columns(
        units, [f"{kind}_vector", f"{kind}_vector_raw", f"{kind}_p"], "tuning.selectivity"
    )
    return plot_panel(vector_panel(units, kind), ax=ax)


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
