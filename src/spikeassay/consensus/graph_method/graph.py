"""The graph as two tables: a row a node, and a row an edge."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spikeassay.consensus.metrics.edges import edge_table
from spikeassay.consensus.metrics.units import amplitude_spread, quality
from spikeassay.consensus.scoring import score
from spikeassay.consensus.sweep.nodes import Nodes, Sortings, gather_nodes
from spikeassay.consensus.sweep.pairs import Pairs, find_pairs
from spikeassay.core.arrays import Floats
from spikeassay.core.spikes import Spikes

EDGE_FEATURES = (
    "similarity",
    "asymmetric_similarity",
    "correlogram_difference",
    "cross_contamination",
    "template_difference",
)
NODE_FEATURES = (
    "contamination",
    "presence_ratio",
    "firing_rate",
    "synchrony",
    "quality_score",
    "relative_snr",
    "relative_sd",
)

_TRUTH_TOLERANCE = 0.8e-3  # seconds; wide, because each sorter stamps spikes in its own way


@dataclass(frozen=True, eq=False)
class Graph:
    """Every unit of every sorting, and the pairs of them that coincide.

    Attributes
    ----------
    nodes
        ``sorting``, ``unit``, ``n_spikes`` and `NODE_FEATURES`. ``relative_snr`` is the template's
        peak, and ``relative_sd`` the amplitudes' spread, on one scale for all sortings: they are
        SNR and SD ratio but for the noise level, which cancels within a cluster. With ground
        truth, also ``neuron`` (the row of the one that gave most of the node's spikes, or -1) and
        ``accuracy``.
    edges
        The table of `spikeassay.consensus.edges`, with the smaller ``asymmetric_similarity``.
        With ground truth, also ``same``: 1 for one neuron, 0 if not, NaN if neither end is known.
    """

    nodes: pd.DataFrame
    edges: pd.DataFrame

    @classmethod
    def of(cls, nodes: Nodes, pairs: Pairs) -> Graph:
        """Measure the nodes and edges of a sweep."""
        edges = edge_table(nodes, pairs)
        edges["asymmetric_similarity"] = edges.filter(like="asymmetric_similarity").min(axis=1)
        metrics = pd.concat(
            [_metrics(spikes, nodes) for spikes in nodes.sortings.values()], ignore_index=True
        )
        gains = _gains(nodes, pairs, metrics["relative_snr"].to_numpy())
        metrics[["relative_snr", "relative_sd"]] /= gains[nodes.sorting, None]
        return cls(nodes.table().join(metrics), edges)


def build_graph(sortings: Sortings, *, truth: Spikes | None = None) -> Graph:
    """Build the graph of 2 to 10 sortings, labelled by the `truth` if there is one."""
    nodes = gather_nodes(sortings)
    graph = Graph.of(nodes, find_pairs(nodes))
    if truth is None:
        return graph
    accuracies = np.concatenate(
        [
            score(spikes, truth, tolerance=_TRUTH_TOLERANCE).accuracy[spikes.n_spikes > 0]
            for spikes in nodes.sortings.values()
        ]
    )
    matches = accuracies / (1 + accuracies) * (nodes.n_spikes[:, None] + truth.n_spikes)
    source = matches.argmax(axis=1)
    neuron = np.where(matches.max(axis=1) >= 0.5 * nodes.n_spikes, source, -1)
    a, b = neuron[graph.edges["node_a"]], neuron[graph.edges["node_b"]]
    return Graph(
        graph.nodes.assign(neuron=neuron, accuracy=accuracies[np.arange(len(nodes)), source]),
        # Two nodes of no known neuron may still be one small neuron that the truth leaves out.
        graph.edges.assign(same=np.where((a < 0) & (b < 0), np.nan, a == b)),
    )


def _metrics(spikes: Spikes, nodes: Nodes) -> pd.DataFrame:
    table = quality(spikes, duration=nodes.duration / nodes.sample_rate)
    peak = variation = np.full(spikes.n_units, np.nan)
    if spikes.templates is not None:
        peak = np.abs(spikes.templates).max(axis=(1, 2)).astype(np.float64)
        peak[peak == 0] = np.nan
    if spikes.amplitudes is not None:
        totals = np.append(0, np.abs(spikes.amplitudes).cumsum(dtype=np.float64))
        total = np.diff(totals[spikes.offsets])
        spread = amplitude_spread(spikes, spikes.amplitudes)
        variation = spread * spikes.n_spikes / np.where(total > 0, total, np.nan)
    table = table.assign(
        synchrony=table["synchrony_2"], relative_snr=peak, relative_sd=peak * variation
    )
    return table.loc[spikes.n_spikes > 0, list(NODE_FEATURES)]


def _gains(nodes: Nodes, pairs: Pairs, peaks: Floats) -> Floats:
    """Each sorting's scale, such that units which agree get equal peaks, and the median is 1."""
    ratios = np.log(peaks[pairs.first] / peaks[pairs.second])
    usable = np.isfinite(ratios) & (pairs.agreement >= 0.5)
    marks = np.eye(len(nodes.sortings))[nodes.sorting]
    design = marks[pairs.first[usable]] - marks[pairs.second[usable]]
    # Sortings that no pair links are left with equal median peaks.
    start = pd.Series(np.log(peaks)).groupby(nodes.sorting).median().fillna(0).to_numpy()
    return np.exp(start + np.linalg.lstsq(design, ratios[usable] - design @ start)[0])
