"""What the plot functions share. Matplotlib is slow to load, so only a call to draw loads it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from spikeassay.core.errors import InputError
from spikeassay.core.wording import listed
from spikeassay.report.panels import Panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_panel(panel: Panel, *, ax: Axes | None = None) -> Axes:
    """Draw any panel of a report with matplotlib.

    Parameters
    ----------
    panel
        A figure as plain data; see `spikeassay.report.panels`.
    ax
        Where to draw. By default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the panel is polar and `ax` is not, or the reverse.

    Examples
    --------
    >>> from spikeassay.report.panels import Axis, Lines, Panel
    >>> line = Lines(np.arange(3), np.array([4, 6, 5]))
    >>> ax = sa.report.plot_panel(Panel("Stability", Axis("Trial"), Axis("Spikes"), (line,)))
    >>> ax.lines[0].get_ydata()
    array([4, 6, 5])
    """
    from spikeassay.report.drawing import draw_panel

    return draw_panel(panel, ax=ax)


def require_unit(unit: Hashable, ids: list[Hashable]) -> None:
    """Refuse a unit that is not among `ids`."""
    if unit not in ids:
        raise InputError(f"There is no unit {unit}. The ids are {listed(ids)}.")


def require_columns(table: pd.DataFrame, columns: Sequence[str], source: str) -> None:
    """Refuse a table that did not come from the function `source`."""
    if missing := [name for name in columns if name not in table]:
        raise InputError(
            f"The table has no {listed(missing)} (it has {listed(table.columns)}). "
            f"Give the result of spikeassay.{source}."
        )
