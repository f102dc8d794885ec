"""The figures of Rolls's analyses as matplotlib functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from spikeassay.report.drawing import plot_panel
from spikeassay.report.rolls_figures import information_per_spike_panel, population_curve_panel

if TYPE_CHECKING:
    from spikeassay.information import PopulationCurve, SingleCell


def plot_population_curve(curve: PopulationCurve, *, ax: Axes | None = None) -> Axes:
    """Plot I_ml and I_p against the number of units, from `information.population_curve`."""
    return plot_panel(population_curve_panel(curve), ax=ax)


def plot_information_per_spike(cells: SingleCell, *, ax: Axes | None = None) -> Axes:
    """Plot information per spike against sparseness, from `information.single_cell`."""
    return plot_panel(information_per_spike_panel(cells.units), ax=ax)
