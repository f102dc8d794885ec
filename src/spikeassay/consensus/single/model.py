"""The three networks that judge one sorting, and the order in which they are consulted.

``first`` rates each unit by itself. ``same`` says which pairs are one neuron. ``final`` rates each
unit again, knowing how much of its neuron lies in other units.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from spikeassay.consensus.learned.model import stored_network
from spikeassay.consensus.learned.network import Network
from spikeassay.consensus.single.features import Sorting
from spikeassay.core.arrays import Array, Floats, Ints

NAMES = ("first", "same", "final")

LIKELY = 0.5
"""A pair is a split above this probability, and a duplicate above this share of shared spikes."""


@dataclass(frozen=True, eq=False)
class Verdict:
    """Each unit's precision and accuracy, and the chance that units `a` and `b` are one neuron."""

    precision: Floats
    accuracy: Floats
    a: Ints
    b: Ints
    same: Array


def judge(sorting: Sorting, networks: Mapping[str, Network]) -> Verdict:
    """Consult the networks in turn."""
    a, b, features = sorting.pair_features(networks["first"](sorting.own))
    same = networks["same"](features)[0]
    precision, accuracy = networks["final"](sorting.with_partners(a, b, same)).astype(np.float64)
    sizes, elsewhere = sorting.candidates.trains.sizes, np.zeros(accuracy.size)
    # However good a unit looks, it lacks the spikes that another part of its neuron has.
    for mine, theirs in ((a, b), (b, a)):
        theirs_alone = sizes[theirs] * precision[theirs] * (1 - sorting.shared[theirs, mine])
        np.maximum.at(elsewhere, mine, same * theirs_alone * (same > LIKELY))
    accuracy = np.minimum(accuracy, sizes / (sizes + elsewhere))
    # The networks saw a spike that a unit lists twice as one spike; its repeat is a false one.
    once = sizes / sorting.candidates.evidence.nodes.n_spikes
    precision = np.maximum(precision, accuracy)
    accuracy = accuracy / (1 + accuracy * (1 / once - 1) / np.maximum(precision, 1e-9))
    return Verdict(precision * once, accuracy, a, b, same)


@cache
def shipped_networks() -> dict[str, Network]:
    """The networks that come with the package."""
    with (files(__package__) / "networks.npz").open("rb") as file, np.load(file) as arrays:
        return {name: stored_network(name, arrays) for name in NAMES}
