"""Figures of the observers."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array
from spikeassay.report.panels import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    Axis,
    Lines,
    Mark,
    Panel,
    Points,
)
from spikeassay.report.plotting import plot_panel, require_unit
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from spikeassay.observer import Comparison


def accuracy_panel(table: pd.DataFrame) -> Panel:
    """Each unit's ideal observer against its best linear rule."""
    linear = 100 * table[["linear_ideal", "logistic", "majority"]].max(axis=1).to_numpy()
    ideal, helped = (
        100 * table["ideal"].to_numpy(),
        (table["gain_q"] < SIGNIFICANCE_LEVEL).to_numpy(),
    )
    ends = np.array([np.nanmin([linear, ideal]) - 2, min(np.nanmax([linear, ideal]) + 2, 100)])
    dots = (
        Points(
            linear[own],
            ideal[own],
            color=color,
            label=label,
            names=tuple(map(str, table.index[own])),
        )
        for own, color, label in (
            (~helped, BLUE, "no gain found"),
            (helped, ORANGE, f"q < {SIGNIFICANCE_LEVEL}"),
        )
    )
    marks: tuple[Mark, ...] = (Lines(ends, ends, colors=(INK,), dashed=True), *dots)
    return Panel(
        "Does nonlinearity help?",
        Axis("Best linear rule (%)"),
        Axis("Ideal observer (%)"),
        marks,
        "Held-out accuracy; a dot a unit.",
    )


def filter_panel(bits: pd.DataFrame) -> Panel:
    """One unit's rows of `Comparison.filters`."""
    members = list(bits.groupby("member", sort=False))
    marks: list[Lines | Points] = []
    for (member, own), color in zip(members, cycle(PALETTE)):
        time, weight = np.nan_to_num(own["time"].to_numpy()), own["weight"].to_numpy()
        marks += [
            Lines(time, weight, colors=(color,)),
            Points(time, weight, color=color, label=str(member) * (len(members) > 1)),
        ]
    caption = (
        "Yes where the weights of the bins with a spike add up to over "
        f"{bits['threshold'].iloc[0]:.2f}."
    )
    return Panel(
        "Linear filter",
        Axis("Time from event (s)"),
        Axis("Weight", zero=True),
        tuple(marks),
        caption,
    )


def cube_panel(answers: Array) -> Panel:
    """The eight words of three bits as a cube, with the ideal observer's answers."""
    words, yes = (np.arange(8)[:, None] >> np.arange(3)) & 1, np.asarray(answers, bool)
    x, y = (words @ [[1, 0], [0, 1], [0.45, 0.35]]).T
    path = [0, 1, 3, 2, 0, 4, 5, 1, 5, 7, 3, 7, 6, 2, 6, 4]
    names = np.array(["".join(map(str, word)) for word in words])
    marks: tuple[Mark, ...] = (
        Lines(x[path], y[path], colors=(GREY,)),
        *(
            Points(x[own], y[own], color=color, label=label, names=tuple(names[own].tolist()))
            for own, color, label in ((yes, ORANGE, "yes"), (~yes, BLUE, "no"))
        ),
    )
    first, second = (
        Axis(f"Spike in the {n} third", (-0.15, 1.6), np.arange(2), ("0", "1"))
        for n in ("first", "second")
    )
    return Panel(
        "Answers for three bits",
        first,
        second,
        marks,
        "The far face has a spike in the last third of the word.",
    )


def plot_observers(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot each unit's ideal observer against its best linear rule, from `observer.compare`."""
    return plot_panel(accuracy_panel(result.table), ax=ax)


def plot_filter(result: Comparison, unit: Hashable, *, ax: Axes | None = None) -> Axes:
    """Plot one unit's linear ideal observer over time."""
    require_unit(unit, result.filters["unit"].unique().tolist())
    return plot_panel(filter_panel(result.filters[result.filters["unit"] == unit]), ax=ax)


def plot_cube(result: Comparison, unit: Hashable, *, ax: Axes | None = None) -> Axes:
    """Plot one unit's answers on the cube of three bits."""
    require_unit(unit, result.cubes.index.tolist())
    return plot_panel(cube_panel(result.cubes.T[unit].to_numpy()), ax=ax)
