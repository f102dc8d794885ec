"""Which node of each cluster is best."""

from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.consensus.graph_method.classifiers import Classifiers, decide
from spikeassay.consensus.graph_method.graph import NODE_FEATURES, Graph
from spikeassay.core.arrays import Floats, Ints
from spikeassay.core.errors import find_name

Chooser: TypeAlias = Literal["qda", "svm", "bayes"]

_ROUNDING = 1e-6  # of the mean: a smaller spread is no variation


def z_scores(graph: Graph, clusters: ArrayLike) -> pd.DataFrame:
    """Express each node's metrics as (value - mean) / sd over its own cluster.

    Parameters
    ----------
    graph
        From `build_graph`.
    clusters
        Each node's cluster, or -1 for none.

    Returns
    -------
    pandas.DataFrame
        `NODE_FEATURES`, for the nodes in clusters. A metric that does not vary in a cluster is 0
        there, and one that is missing stays NaN.

    Examples
    --------
    >>> gm = sa.consensus.graph_method
    >>> truth = sa.simulate.neurons(12, 60)
    >>> graph = gm.build_graph(sa.simulate.sortings(truth, 4), truth=truth)
    >>> gm.z_scores(graph, graph.nodes["neuron"])["firing_rate"].head(3).round(2).tolist()
    [0.97, 1.67, 1.41]
    """
    labels = np.asarray(clusters)
    metrics = graph.nodes.loc[labels >= 0, list(NODE_FEATURES)]
    grouped = metrics.groupby(labels[labels >= 0])
    mean, sd = grouped.transform("mean"), grouped.transform("std", ddof=0)
    return (metrics - mean) / sd.where(sd > _ROUNDING * mean.abs(), np.inf)


def node_decision(
    metrics: pd.DataFrame, classifiers: Classifiers, *, chooser: Chooser = "qda"
) -> Floats:
    """Judge whether each node is the best of its cluster.

    Parameters
    ----------
    metrics
        From `z_scores`.
    classifiers
        From `fit`, or a `Model`'s.
    chooser
        Quadratic discriminant analysis, a support vector machine, or naive Bayes.

    Returns
    -------
    numpy.ndarray
        A decision value a row, positive for a cluster's best.
    """
    return decide(metrics, classifiers, find_name(chooser, get_args(Chooser), what="chooser"))


def best_nodes(
    graph: Graph, clusters: ArrayLike, classifiers: Classifiers, *, chooser: Chooser = "qda"
) -> Ints:
    """Pick the node with the highest `node_decision` in each cluster.

    Parameters
    ----------
    graph
        From `build_graph`.
    clusters
        Each node's cluster, or -1 for none.
    classifiers, chooser
        As in `node_decision`.

    Returns
    -------
    numpy.ndarray
        Rows of ``graph.nodes``, in the clusters' order.

    Examples
    --------
    >>> gm = sa.consensus.graph_method
    >>> truth = sa.simulate.neurons(12, 60)
    >>> graph = gm.build_graph(sa.simulate.sortings(truth, 4), truth=truth)
    >>> best = gm.best_nodes(graph, graph.nodes["neuron"], gm.fit_graphs([graph]))
    >>> accuracy = graph.nodes["accuracy"]
    >>> print(f"{accuracy[best].mean():.1f} against {accuracy.mean():.1f}")
    1.0 against 0.8
    """
    metrics = z_scores(graph, clusters)
    values = pd.Series(node_decision(metrics, classifiers, chooser=chooser), metrics.index)
    return values.groupby(np.asarray(clusters)[metrics.index]).idxmax().to_numpy(np.int64)
