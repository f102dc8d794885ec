"""Which nodes are one neuron."""

from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from spikeassay.consensus.graph_method.classifiers import (
    Classifiers,
    decide,
    scale_of,
    standardised,
)
from spikeassay.consensus.graph_method.graph import PAIR_METRICS, Graph
from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.core.errors import InputError, find_name

Clustering: TypeAlias = Literal["svm", "kmeans", "affinity", "hdbscan"]

_LEAST_LINKED = 0.15  # of the pairs between two groups, for them to be one cluster
_LEAST_SUPPORT = 0.4  # of some node of a cluster; two well detected units agree at 0.6 or more
_MOST_EMBEDDED = 5000  # nodes; affinity propagation then holds about 1 GB


def edge_decision(edges: pd.DataFrame, classifiers: Classifiers) -> Floats:
    """Judge whether each edge joins two units of one neuron.

    Parameters
    ----------
    edges
        A `Graph`'s, or any table with `EDGE_FEATURES`.
    classifiers
        From `fit`, or a `Model`'s.

    Returns
    -------
    numpy.ndarray
        The SVM's value a row: positive for one neuron.

    Examples
    --------
    >>> gm = sa.consensus.graph_method
    >>> truth = sa.simulate.neurons(12, 60)
    >>> graph = gm.build_graph(sa.simulate.sortings(truth, 4), truth=truth)
    >>> good = gm.edge_decision(graph.edges, gm.fit_graphs([graph])) > 0
    >>> print(f"{graph.edges['same'][good].mean():.1f}")
    1.0
    """
    return decide(edges, classifiers, "edge")


def find_clusters(graph: Graph, classifiers: Classifiers, *, method: Clustering = "svm") -> Ints:
    """Give each node its cluster's number, or -1 if no second sorting bears the cluster out.

    Parameters
    ----------
    graph
        From `build_graph`.
    classifiers
        From `fit`; only ``"svm"`` uses them.
    method
        ``"svm"`` and ``"kmeans"`` class edges as good or bad, and join groups of nodes that
        enough good ones link. ``"affinity"`` (propagation) and ``"hdbscan"`` cluster the nodes by
        their similarity, template difference and correlogram difference to all N nodes.

    Returns
    -------
    numpy.ndarray
        A number for each row of ``graph.nodes``.

    Examples
    --------
    >>> gm = sa.consensus.graph_method
    >>> truth = sa.simulate.neurons(12, 60)
    >>> graph = gm.build_graph(sa.simulate.sortings(truth, 4), truth=truth)
    >>> clusters = gm.find_clusters(graph, {}, method="kmeans")
    >>> round(gm.cluster_score(clusters, graph.nodes["neuron"]), 1)
    0.9
    """
    name = find_name(method, get_args(Clustering), what="clustering")
    edges, n = graph.edges, len(graph.nodes)
    if name in ("affinity", "hdbscan"):
        labels = _cluster_embedding(graph, name)
    else:
        good = edge_decision(edges, classifiers) > 0 if name == "svm" else _two_means(edges)
        labels = _linked_groups(csr_array((np.ones(good.sum()), _ends(edges[good])), (n, n)))
    groups = graph.nodes.groupby(labels)
    shared = groups["sorting"].transform("nunique") > 1
    supported = groups["best_support"].transform("max") >= _LEAST_SUPPORT
    kept = (labels >= 0) & (shared & supported).to_numpy()
    clusters = np.full(n, -1)
    clusters[kept] = np.unique(labels[kept], return_inverse=True)[1]
    return clusters


def cluster_score(predicted: ArrayLike, true: ArrayLike) -> float:
    """Score clusters from 0 to 1: the mean over true clusters G of |P ∩ G| / max(|P|, |G|).

    Predicted clusters P are paired one to one with true ones so that the score is greatest.

    Parameters
    ----------
    predicted, true
        Each node's cluster. A node with a negative label is a cluster by itself if predicted, and
        belongs to none if true.

    Returns
    -------
    float
        1 if the clusters are the true ones.

    Examples
    --------
    >>> sa.consensus.graph_method.cluster_score([0, 0, 0, 1], [0, 0, 1, 1])
    0.5833333333333333
    """
    from scipy.optimize import linear_sum_assignment

    found, known = np.asarray(predicted), np.asarray(true)
    if found.shape != known.shape or not (known >= 0).any():
        raise InputError(
            f"There are {found.size:,} predicted labels and {known.size:,} true ones, of which "
            f"{(known >= 0).sum():,} name a cluster. Give both for each node."
        )
    own_labels = np.where(found < 0, -1 - np.arange(found.size), found)
    found = np.unique(own_labels, return_inverse=True)[1]
    columns = np.unique(known[known >= 0], return_inverse=True)[1]
    shared = np.zeros((found.max() + 1, columns.max() + 1))
    np.add.at(shared, (found[known >= 0], columns), 1)
    overlap = shared / np.maximum(np.bincount(found)[:, None], shared.sum(axis=0))
    return float(overlap[linear_sum_assignment(overlap, maximize=True)].sum() / shared.shape[1])


def _ends(edges: pd.DataFrame) -> tuple[Array, Array]:
    return edges["node_a"].to_numpy(), edges["node_b"].to_numpy()


def _linked_groups(links: csr_array) -> Ints:
    """Connected components, cut by average linkage where few edges hold two groups together."""
    from scipy.cluster.hierarchy import fcluster, linkage

    components = connected_components(links, directed=False)[1].astype(np.int64)
    labels = components * components.size  # leaves room for the labels of each one's parts
    for component in np.flatnonzero(np.bincount(components) > 2):
        own = np.flatnonzero(components == component)
        unlinked = 1 - links[own][:, own].toarray()[np.triu_indices(own.size, 1)]
        labels[own] += fcluster(linkage(unlinked, "average"), 1 - _LEAST_LINKED, "distance") - 1
    return labels


def _two_means(edges: pd.DataFrame) -> Bools:
    from sklearn.cluster import KMeans

    features = edges[list(PAIR_METRICS)]
    x = standardised(features, scale_of(features))
    if len(np.unique(x, axis=0)) < 2:
        return np.ones(len(x), bool)
    means = KMeans(2, n_init=5, random_state=0).fit(x)
    similar = means.cluster_centers_[:, PAIR_METRICS.index("similarity")].argmax()
    return np.asarray(means.labels_ == similar)


def _embedding(graph: Graph) -> csr_array:
    """Each node's 3N coordinates, counted from those of a node that it shares nothing with."""
    n, edges = len(graph.nodes), graph.edges
    (a, b), own = _ends(edges), np.arange(n)
    likeness = [edges["similarity"]] + [
        (1 - edges[name]).fillna(edges["similarity"])
        for name in ("template_difference", "correlogram_difference")
    ]
    values = np.concatenate([np.r_[v, v, np.ones(n)].clip(0, 1) for v in likeness])
    columns = np.r_[b, a, own] + n * np.arange(3)[:, None]
    return csr_array((values, (np.tile(np.r_[a, b, own], 3), columns.ravel())), (n, 3 * n))


def _cluster_embedding(graph: Graph, method: str) -> Array:
    from sklearn.cluster import HDBSCAN, AffinityPropagation
    from sklearn.metrics import euclidean_distances

    if len(graph.nodes) > _MOST_EMBEDDED:
        raise InputError(
            f'The sortings have {len(graph.nodes):,} units in all, and "{method}" takes at most '
            f'{_MOST_EMBEDDED:,}. Cluster by "svm" or "kmeans".'
        )
    distances = euclidean_distances(_embedding(graph))
    if method == "hdbscan":
        model = HDBSCAN(min_cluster_size=2, metric="precomputed", copy=False)
        return np.asarray(model.fit_predict(distances))
    model = AffinityPropagation(damping=0.8, max_iter=1000, affinity="precomputed", random_state=0)
    return np.asarray(model.fit_predict(-(distances**2)))
