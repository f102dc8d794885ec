"""Fitting the edge and node classifiers to recordings with ground truth."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.consensus.graph_method.choice import Chooser, z_scores
from spikeassay.consensus.graph_method.classifiers import (
    SHAPE_FEATURES,
    fit_gaussians,
    fit_svm,
    scale_of,
    standardised,
)
from spikeassay.consensus.graph_method.graph import EDGE_FEATURES, NODE_FEATURES, Graph, build_graph
from spikeassay.consensus.sweep.nodes import Sortings
from spikeassay.core.arrays import Array, Floats, Seed
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.spikes import Spikes

Form: TypeAlias = Literal["meant", "literal"]

_CLASS_WEIGHT = 5.0  # of the best nodes, which are the rarer class; the published value
_MOST_ROWS = {"edge": 6000, "svm": 2500}  # bounds the support vectors, and so the model's size
_LEAST_ROWS = 5  # of each class, to fit anything
_LEAST_RECORDINGS = 3  # for the grid search to hold out recordings; with fewer it holds out neurons


def weighting(
    accuracy: ArrayLike,
    best: ArrayLike,
    *,
    form: Form = "meant",
    class_weight: float = _CLASS_WEIGHT,
    sigma: float = 0.05,
) -> Floats:
    """Weigh training nodes by how far their true accuracy x falls short of their cluster's best.

    Parameters
    ----------
    accuracy, best
        Each node's true accuracy, and the highest in its cluster.
    form
        ``"meant"`` silences nodes that are nearly the best: tanh²((best - x) / sigma), and
        `class_weight` for the best itself. ``"literal"`` is the formula as published,
        [tanh((x - best / class_weight) / sigma) + 1/2]², whose notch lies far below the best.
    class_weight
        The weight of the best nodes.
    sigma
        The width of the notch, in accuracy.

    Returns
    -------
    numpy.ndarray
        A weight a node.

    References
    ----------
    A. Combette, "Lussac Spikesorting Optimization" (slides, 2024).

    Examples
    --------
    >>> sa.consensus.graph_method.weighting([0.9, 0.89, 0.5], best=0.9).round(2)
    array([5.  , 0.04, 1.  ])
    """
    x, top = np.asarray(accuracy, np.float64), np.asarray(best, np.float64)
    if find_name(form, get_args(Form), what="form of weighting") == "literal":
        return np.asarray((np.tanh((x - top / class_weight) / sigma) + 0.5) ** 2)
    return np.where(x >= top, class_weight, np.tanh((top - x) / sigma) ** 2)


def node_examples(
    graph: Graph, *, form: Form = "meant", class_weight: float = _CLASS_WEIGHT
) -> pd.DataFrame:
    """List the examples from which the choice of a cluster's best node is learned.

    Parameters
    ----------
    graph
        Built with ground truth.
    form, class_weight
        As in `weighting`. In either form, the class of best nodes is weighted by `class_weight`.

    Returns
    -------
    pandas.DataFrame
        The `z_scores` in true clusters of two or more, with whether each node is the ``best``,
        and its ``weight``.

    Examples
    --------
    >>> gm = sa.consensus.graph_method
    >>> truth = sa.simulate.neurons(12, 60)
    >>> graph = gm.build_graph(sa.simulate.sortings(truth, 4), truth=truth)
    >>> gm.node_examples(graph).groupby("best")["weight"].max().round(1).to_dict()
    {False: 1.0, True: 5.0}
    """
    if "neuron" not in graph.nodes:
        raise InputError("The graph has no ground truth. Build it with build_graph(truth=...).")
    neuron = graph.nodes["neuron"]
    metrics = z_scores(graph, neuron.where(neuron.duplicated(keep=False), -1))
    accuracy = graph.nodes["accuracy"][metrics.index]
    top = accuracy.groupby(neuron).transform("max")
    weight = weighting(accuracy, top, form=form, class_weight=class_weight)
    if form == "literal":
        weight *= np.where(accuracy >= top, class_weight, 1)
    return metrics.assign(best=accuracy >= top, weight=weight)


def fit(cases: Iterable[tuple[Sortings, Spikes]], *, rng: Seed = 0) -> dict[str, Array]:
    """Fit the edge classifier and every chooser to recordings with ground truth.

    Parameters
    ----------
    cases
        For each recording, its sortings and its truth.
    rng
        A seed or generator.

    Returns
    -------
    dict
        Plain arrays named ``classifier/variant/parameter``: the `classifiers` of other functions.
    """
    return fit_graphs([build_graph(sortings, truth=truth) for sortings, truth in cases], rng=rng)


def fit_graphs(
    graphs: Sequence[Graph],
    *,
    form: Form = "meant",
    class_weight: float = _CLASS_WEIGHT,
    rng: Seed = 0,
) -> dict[str, Array]:
    """Do what `fit` does, on graphs that are built already.

    Parameters
    ----------
    graphs
        One a recording, built with ground truth.
    form, class_weight
        As in `weighting`.
    rng
        A seed or generator.

    Returns
    -------
    dict
        Plain arrays named ``classifier/variant/parameter``: the `classifiers` of other functions.

    Examples
    --------
    >>> gm = sa.consensus.graph_method
    >>> truth = sa.simulate.neurons(12, 60)
    >>> graph = gm.build_graph(sa.simulate.sortings(truth, 4), truth=truth)
    >>> sorted({name.split("/")[0] for name in gm.fit_graphs([graph])})
    ['bayes', 'edge', 'qda', 'svm']
    """
    rng = np.random.default_rng(rng)
    nodes, edges = [], []
    for index, graph in enumerate(graphs):
        examples = node_examples(graph, form=form, class_weight=class_weight)
        group = graph.nodes["neuron"].to_numpy() if len(graphs) < _LEAST_RECORDINGS else index
        groups = np.broadcast_to(group, len(graph.nodes))
        nodes.append(examples.assign(good=examples["best"], group=groups[examples.index]))
        known = graph.edges.dropna(subset="same")
        edges.append(known.assign(good=known["same"] > 0, weight=1, group=groups[known["node_a"]]))
    if not graphs or not _enough(pd.concat(nodes)):
        raise InputError(
            "Too few true neurons were found by two sortings to learn which node is best. Give "
            "more recordings, and check that the truth is on the sortings' clock."
        )
    arrays = _fit_variants("edge", pd.concat(edges), EDGE_FEATURES, rng)
    for chooser in get_args(Chooser):
        arrays |= _fit_variants(chooser, pd.concat(nodes), NODE_FEATURES, rng)
    return arrays


def _enough(examples: pd.DataFrame) -> bool:
    good = examples["good"][examples["weight"] > 0]
    return bool(min(good.sum(), (~good).sum()) >= _LEAST_ROWS)


def _fit_variants(
    name: str, examples: pd.DataFrame, features: Sequence[str], rng: np.random.Generator
) -> dict[str, Array]:
    """Fit one classifier on spike times alone and, if there are templates, with them too."""
    examples = examples[examples["weight"] > 0].sample(frac=1, random_state=rng)
    variants = {"times": (examples, [f for f in features if f not in SHAPE_FEATURES])}
    if _enough(shaped := examples[examples.filter(SHAPE_FEATURES).notna().any(axis=1)]):
        variants["shapes"] = shaped, list(features)
    arrays: dict[str, Array] = {}
    for variant, (rows, columns) in variants.items():
        rows = rows.iloc[: _MOST_ROWS.get(name)]
        # Node metrics are z-scores already.
        unchanged = np.repeat([[0.0], [1.0]], len(columns), axis=1)
        scale = scale_of(rows[columns]) if name == "edge" else unchanged
        x, good = standardised(rows[columns], scale), rows["good"].to_numpy(bool)
        weights = rows["weight"].to_numpy(np.float64)
        if name in ("edge", "svm"):
            own = fit_svm(x, good, weights, rows["group"].to_numpy())
        else:
            own = fit_gaussians(x, good, weights, naive=name == "bayes")
        own |= {"features": np.array(columns), "scale": scale}
        arrays |= {f"{name}/{variant}/{key}": value for key, value in own.items()}
    return arrays
