"""The figure of an index, group by group."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Seed
from spikeassay.core.labels import code_labels
from spikeassay.report.panels import (
    GREY,
    INK,
    ORANGE,
    Axis,
    Bars,
    Panel,
    Points,
)
from spikeassay.report.plotting import plot_panel
from spikeassay.report.wording import condition_names
from spikeassay.tuning.counts_means import group_means

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_indices(
    index: ArrayLike, groups: ArrayLike, *, rng: Seed = 0, ax: Axes | None = None
) -> Axes:
    """Plot each group's mean as a bar with its 95% interval, under the rows as jittered points.

    Parameters
    ----------
    index, groups
        One value a row, as from `spikeassay.tuning.count_index`, and one label a row.
    rng
        The seed of the bootstrap.
    ax
        Where to draw; by default a new figure.
    """
    means = group_means(index, groups, rng=rng)
    return plot_panel(indices_panel(pd.Series(index), groups, means), ax=ax)


def save_figure(panel: Panel, path: Path) -> None:
    """Write a panel as an SVG file that is the same on every run."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"svg.hashsalt": "spikeassay"}):
        figure = Figure(figsize=(4.8, 3.6), layout="constrained")
        plot_panel(panel, ax=figure.add_subplot())
        figure.savefig(path, metadata={"Date": None})


def indices_panel(index: pd.Series, groups: ArrayLike, means: pd.DataFrame) -> Panel:
    """Describe the figure. Infinite values cannot be drawn, so the axis counts them."""
    values = index.to_numpy(np.float64, na_value=np.nan)
    codes, places = code_labels(groups, name="group").codes, np.arange(len(means))
    shown = np.isfinite(values) & (codes >= 0)
    x = codes + np.random.default_rng(0).uniform(-0.32, 0.18, codes.size)
    mean, low, high = means[["mean", "mean_low", "mean_high"]].to_numpy(np.float64).T
    finite = np.isfinite(mean)
    infinite = np.bincount(codes[np.isinf(values) & (codes >= 0)], minlength=places.size)
    names = tuple(
        f"{name} ({n} infinite)" if n else name
        for name, n in zip(condition_names(means.index), infinite, strict=True)
    )
    bars = [Bars(np.array([i - 0.4, i + 0.4]), mean[[i]], color=GREY) for i in places[finite]]
    low, high = (np.where(np.isnan(end), mean, end)[finite] for end in (low, high))
    return Panel(
        "Mean, 95% interval and each row",
        Axis("", (-0.6, places.size - 0.4), places, names),
        Axis(str(index.name or "Index"), zero=True),
        (
            *bars,
            Points(x[shown], values[shown], color=INK),
            Points(places[finite] + 0.29, mean[finite], low, high, color=ORANGE),
        ),
    )
