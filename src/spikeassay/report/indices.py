"""The figure and the page for an index compared between groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Seed
from spikeassay.core.errors import counted
from spikeassay.core.labels import code_labels
from spikeassay.report.page import Column, Page, Section, Table
from spikeassay.report.panels import GREY, INK, ORANGE, Axis, Bars, Panel, Points
from spikeassay.report.wording import LEVEL, condition_names
from spikeassay.tuning.counts_means import group_means

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {
    "groups": "Groups, with the mean's 95% bootstrap interval",
    "tests": "Do the groups differ?",
    "pairs": "Pairs of groups (Dunn's test)",
}
_FORMULAS = {
    "fraction": "{a}/({a} + {b})",
    "ratio": "{a}/{b}",
    "difference": "{a} − {b}",
    "contrast": "({a} − {b})/({a} + {b})",
}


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
    from spikeassay.report.drawing import plot_panel

    means = group_means(index, groups, rng=rng)
    return plot_panel(indices_panel(pd.Series(index), groups, means), ax=ax)


def save_figure(panel: Panel, path: Path) -> None:
    """Write a panel as an SVG file that is the same on every run."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from spikeassay.report.drawing import plot_panel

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


def indices_page(
    tables: Mapping[str, pd.DataFrame],
    panel: Panel,
    *,
    kind: str,
    names: tuple[str, str],
    notes: Sequence[str],
) -> Page:
    """Describe the report on ``groups`` and, if there are any, ``tests`` and ``pairs``."""
    definition = f"{panel.y.label} = {_FORMULAS[kind].format(a=names[0], b=names[1])}"
    findings = [f"The index is {definition}."]
    methods = (
        f"Each pair of counts was summed up as {definition}. Group means have 95% expanded "
        "percentile bootstrap intervals (Hesterberg, 2015) from 9,999 resamples."
    )
    if "tests" in tables:
        test = tables["tests"].iloc[0]
        findings.append(_verdict(test))
        methods += f" Groups were compared by the Kruskal-Wallis test (p from {test['p_from']})."
    if "pairs" in tables:
        methods += " Pairs were compared by Dunn's test, with Holm's adjustment."
    shown = [
        Table([Column(str(name), column, ".4g") for name, column in tables[key].items()], title)
        for key, title in _TITLES.items()
        if key in tables
    ]
    groups = tables["groups"]
    return Page(
        panel.y.label,
        f"{counted(groups['n'].sum(), 'row')} · {counted(len(groups), 'group')}",
        findings,
        notes,
        [Section("The index by group", panels=[panel], tables=shown)],
        methods=[methods],
    )


def _verdict(test: pd.Series) -> str:
    if np.isnan(test["p_value"]):
        return "Every row has the same index, so there is nothing to test."
    found = "The groups differ" if test["p_value"] < LEVEL else "No difference was shown"
    return (
        f"{found}: Kruskal-Wallis H = {test['statistic']:.4g}, p = {test['p_value']:.3g} "
        f"({test['p_from']}), effect size {test['effect_size']:.2f}."
    )
