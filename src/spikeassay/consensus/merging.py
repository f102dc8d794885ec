"""The merge."""

from typing import Literal

import numpy as np

from spikeassay.consensus import graph_method
from spikeassay.consensus.learned.candidates import Evidence
from spikeassay.consensus.learned.model import Model, shipped_model
from spikeassay.consensus.learned.steps import STEPS, State, rate_nodes
from spikeassay.consensus.result import Merged, assemble
from spikeassay.consensus.sweep.nodes import Sortings, gather_nodes
from spikeassay.consensus.sweep.pairs import find_pairs
from spikeassay.core.errors import InputError, find_name


def merge(
    sortings: Sortings,
    *,
    min_accuracy: float | None = None,
    model: Model | None = None,
    method: Literal["default", "graph"] = "default",
    clusters: Literal["svm", "kmeans", "affinity", "hdbscan"] = "svm",
    chooser: Literal["qda", "svm", "bayes"] = "qda",
) -> Merged:
    """Merge 2 to 10 sortings of one recording into one better sorting.

    Duplicates and units that mix two neurons go, split units and drift fragments are joined, and
    each spike is decided by itself. The result does not depend on the sortings' order.

    Parameters
    ----------
    sortings
        A list, or a mapping from names. Spike times are enough; templates and amplitudes help,
        on any scale.
    min_accuracy
        Drop the units whose predicted accuracy is lower. By default those below 0.5 go, unless
        every sorting agrees on them and most of their spikes are predicted to be one neuron's.
    model
        From `train`; by default the one that comes with the package.
    method
        ``"graph"`` only clusters the units and keeps the best of each cluster, whatever its
        predicted accuracy.
    clusters, chooser
        How the graph method clusters, and how it picks the best unit.

    Raises
    ------
    InputError
        If there are too few different sortings, or they are not of one recording.
    """
    if min_accuracy is not None and not 0 <= min_accuracy <= 1:
        raise InputError(f"The least accuracy is {min_accuracy:g}. Give a number from 0 to 1.")
    model = model or shipped_model()
    nodes = gather_nodes(sortings)
    pairs = find_pairs(nodes)
    state = State.start(Evidence.of(nodes, pairs))
    if find_name(method, ["default", "graph"], what="method") == "graph":
        rated = rate_nodes(state.candidates, model.networks["rate_nodes"])
        chosen = graph_method.choose(
            nodes, pairs, model.classifiers, clusters=clusters, chooser=chooser
        )
        return assemble(rated.take(chosen), pairs)
    for name, step in STEPS.items():
        state = step.run(state, model.networks[name])
    found = state.candidates
    precision, accuracy = found.rating
    kept = accuracy >= (0.5 if min_accuracy is None else min_accuracy)
    if min_accuracy is None:
        # A real neuron that fires only now and then can look like a fragment of one.
        kept |= found.unanimous & (precision >= 0.5)
    return assemble(found.take(np.flatnonzero(kept)), pairs)
