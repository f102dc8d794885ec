"""Figures of the graph method's features, classifiers and clusters."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Array, Bools
from spikeassay.core.errors import InputError, find_name
from spikeassay.report.panels import BLUE, INK, ORANGE, Axis, Heatmap, Lines, Panel, Points
from spikeassay.report.plotting import plot_panel

_CLASSES = ("bad", "good")
_COLORS = (ORANGE, BLUE)
_BINS, _GRID = (
    30,
    80,
)  # of a histogram, and along each side of the plane that a boundary is found in
_TAIL, _MARGIN = 0.005, 0.04  # an axis leaves out this share at each end, and adds this much room


def plot_feature_distribution(
    table: pd.DataFrame, feature: str, good: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Plot one metric's distribution among the good and the bad edges or nodes of a graph.

    Parameters
    ----------
    table, feature
        A graph's edges or nodes, and one of its columns.
    good
        1 or 0 for each row; rows where it is NaN are left out.
    ax
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> edges = pd.DataFrame({"similarity": [0.1, 0.2, 0.8, 0.9]})
    >>> sa.report.plot_feature_distribution(edges, "similarity", [0, 0, 1, 1]).get_xlabel()
    'Similarity'
    """
    values = _column(table, feature)
    edges = np.histogram_bin_edges(values, _BINS, _range(values))
    counts = np.array(
        [np.histogram(values[rows].clip(*edges[[0, -1]]), edges)[0] for rows in _split(table, good)]
    )
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    steps = Lines(edges.repeat(2)[1:-1], shares.repeat(2, axis=1), colors=_COLORS, labels=_CLASSES)
    y = Axis("Share of the class", zero=True)
    return plot_panel(Panel("Distribution by class", Axis(_label(feature)), y, (steps,)), ax=ax)


def plot_feature_correlations(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the rank correlations between the numeric columns of a table of metrics.

    Parameters
    ----------
    table
        Such as a graph's edges, or the `z_scores` of its nodes.
    ax
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> metrics = pd.DataFrame({"firing_rate": [1, 2, 9], "contamination": [0.3, 0.2, 0.0]})
    >>> sa.report.plot_feature_correlations(metrics).images[0].get_array().tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    matrix = table.select_dtypes("number").dropna(axis=1, how="all").rank().corr()
    n, names = len(matrix), tuple(_label(str(name)) for name in matrix)
    x, y = (Axis("", ends, np.arange(n), names) for ends in ((-0.5, n - 0.5), (n - 0.5, -0.5)))
    cells = Heatmap(matrix.to_numpy(), (-1, 1), "Rank correlation")
    return plot_panel(Panel("Correlations", x, y, (cells,)), ax=ax)


def plot_decision_boundary(
    table: pd.DataFrame,
    features: tuple[str, str],
    good: ArrayLike,
    decision: Callable[[pd.DataFrame], Array],
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot good and bad rows on two metrics, and a slice through a classifier's boundary.

    Parameters
    ----------
    table, features
        A graph's edges or nodes, and two of its columns. In the slice, the other metrics stay at
        their medians.
    good
        1 or 0 for each row; rows where it is NaN are left out.
    decision
        Gives a table's decision values, as ``graph_method.edge_decision`` and ``node_decision`` do.
    ax
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> edges = pd.DataFrame({"similarity": [0.1, 0.9], "agreement": [0.2, 0.7]})
    >>> ax = sa.report.plot_decision_boundary(
    ...     edges, ("similarity", "agreement"), [0, 1], lambda t: t["similarity"].to_numpy() - 0.5
    ... )
    >>> ax.get_ylabel()
    'Agreement'
    """
    x, y = (_column(table, name) for name in features)
    points = tuple(
        Points(x[rows], y[rows], color=color, label=label)
        for rows, color, label in zip(_split(table, good), _COLORS, _CLASSES, strict=True)
    )
    limits = _range(x), _range(y)
    across, up = (Axis(_label(name), ends) for name, ends in zip(features, limits, strict=True))
    ax = plot_panel(Panel("Decision boundary", across, up, points[::-1]), ax=ax)
    mesh = np.meshgrid(*(np.linspace(*ends, _GRID) for ends in limits))
    names = (find_name(name, table, what="metric") for name in features)
    varied = dict(zip(names, map(np.ravel, mesh), strict=True))
    typical = table.select_dtypes("number").dropna(axis=1, how="all").median()
    plane = pd.DataFrame(typical.to_dict() | varied).reindex(columns=table.columns)
    values = decision(plane).reshape(_GRID, _GRID)
    if values.min() < 0 < values.max():
        ax.contour(*mesh, values, [0], colors=INK, zorder=3)
    return ax


def plot_cluster_sizes(predicted: ArrayLike, true: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot the number of clusters of each size.

    Parameters
    ----------
    predicted, true
        Each node's cluster, negative for none.
    ax
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> sa.report.plot_cluster_sizes([0, 0, 1, 1, -1], [0, 0, 0, 1, 1]).get_xlabel()
    'Nodes in the cluster'
    """
    sizes = [
        np.unique(labels[labels >= 0], return_counts=True)[1]
        for labels in (np.asarray(predicted), np.asarray(true))
    ]
    edges = np.arange(max(own.max(initial=1) for own in sizes) + 1) + 0.5
    counts = np.array([np.histogram(own, edges)[0] for own in sizes]).repeat(2, axis=1)
    steps = Lines(edges.repeat(2)[1:-1], counts, colors=(BLUE, INK), labels=("predicted", "true"))
    x, y = Axis("Nodes in the cluster"), Axis("Clusters", zero=True)
    return plot_panel(Panel("Cluster sizes", x, y, (steps,)), ax=ax)


def _label(feature: str) -> str:
    return feature.replace("_", " ").capitalize().replace("snr", "SNR").replace(" sd", " SD")


def _column(table: pd.DataFrame, name: str) -> Array:
    values = table[find_name(name, table, what="metric")].to_numpy(np.float64)
    if np.isnan(values).all():
        raise InputError(f'No row has a value for "{name}". Choose another metric.')
    return values


def _range(values: Array) -> tuple[float, float]:
    """Limits that hold all but the most extreme values."""
    low, high = np.nanquantile(values, [_TAIL, 1 - _TAIL])
    margin = _MARGIN * (high - low) or 0.5
    return low - margin, high + margin


def _split(table: pd.DataFrame, good: ArrayLike) -> tuple[Bools, Bools]:
    classes = np.asarray(good, np.float64)
    if classes.shape != (len(table),):
        raise InputError(
            f"There are {classes.size:,} classes for {len(table):,} rows. Give one each."
        )
    return classes == 0, classes == 1
