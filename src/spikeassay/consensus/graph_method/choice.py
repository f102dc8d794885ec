"""Which node of each cluster is best."""

from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.consensus.graph_method.classifiers import Classifiers, decide
from spikeassay.consensus.graph_method.clusters import Clustering, find_clusters
from spikeassay.consensus.graph_method.graph import NODE_FEATURES, Graph
from spikeassay.consensus.sweep.nodes import Nodes
from spikeassay.consensus.sweep.pairs import Pairs
from spikeassay.core.arrays import Floats, Ints
from spikeassay.core.errors import find_name

Chooser: TypeAlias = Literal["qda", "svm", "bayes"]


def choose(
    nodes: Nodes,
    pairs: Pairs,
    classifiers: Classifiers,
    *,
    clusters: Clustering = "svm",
    chooser: Chooser = "qda",
) -> Ints:
    """Run the whole method on a sweep, and return the chosen node numbers, one a cluster."""
    graph = Graph.of(nodes, pairs)
    found = find_clusters(graph, classifiers, method=clusters)
    return best_nodes(graph, found, classifiers, chooser=chooser)


def z_scores(graph: Graph, clusters: ArrayLike) -> pd.DataFrame:
    """The metrics of the nodes in clusters, each as (value - mean) / sd over its own cluster.

    A metric that does not vary in a cluster is 0 there, and one that is missing stays NaN.
    """
    labels = np.asarray(clusters)
    metrics = graph.nodes.loc[labels >= 0, list(NODE_FEATURES)]
    grouped = metrics.groupby(labels[labels >= 0])
    mean, sd = grouped.transform("mean"), grouped.transform("std", ddof=0)
    return (metrics - mean) / sd.where(sd > 1e-6 * mean.abs(), np.inf)


def node_decision(
    metrics: pd.DataFrame, classifiers: Classifiers, *, chooser: Chooser = "qda"
) -> Floats:
    """Each node's decision value, positive for a cluster's best, from its `z_scores`."""
    return decide(metrics, classifiers, find_name(chooser, get_args(Chooser), what="chooser"))


def best_nodes(
    graph: Graph, clusters: ArrayLike, classifiers: Classifiers, *, chooser: Chooser = "qda"
) -> Ints:
    """The node with the highest decision value in each cluster, in the clusters' order."""
    metrics = z_scores(graph, clusters)
    values = pd.Series(node_decision(metrics, classifiers, chooser=chooser), metrics.index)
    return values.groupby(np.asarray(clusters)[metrics.index]).idxmax().to_numpy(np.int64)
