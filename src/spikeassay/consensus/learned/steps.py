"""The default method as a list of steps, each of which consults one network.

A step can `run` with its network, and can give the `examples` from which that network is
learned. Training and merging therefore walk the same list and see the same features.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np

from spikeassay.consensus.learned.candidates import Candidates, Evidence, Links
from spikeassay.consensus.learned.join import join_features, joined
from spikeassay.consensus.learned.network import Features, Network
from spikeassay.consensus.learned.refine import Claims, member_features, pools
from spikeassay.consensus.learned.truth import Truth
from spikeassay.consensus.sweep.events import Sets
from spikeassay.consensus.sweep.pairs import TOLERANCE
from spikeassay.core.arrays import Array

Examples = Sequence[tuple[Features, Array]]

_EXAMPLES_A_CANDIDATE = 120


@dataclass(frozen=True, eq=False)
class State:
    """The candidates so far; `trust` is in each of their links, once those are weighed."""

    candidates: Candidates
    trust: Array | None = None

    @classmethod
    def start(cls, evidence: Evidence) -> State:
        """Every node is a candidate."""
        links = Links.of(evidence.trains.events, evidence.events)
        rating = evidence.rating
        return cls(
            Candidates(evidence, evidence.trains, links, rating, np.zeros((3, rating.shape[1])))
        )


class Step(Protocol):
    """One decision of the merge."""

    hidden: ClassVar[tuple[int, ...]]
    penalty: ClassVar[float]
    updates: ClassVar[int]

    def run(self, state: State, network: Network) -> State:
        """Decide."""

    def examples(self, state: State, truth: Truth) -> Examples:
        """Give features with the right answers ``(output, row)``."""


@dataclass(frozen=True)
class Rate:
    """Predict each candidate's precision and accuracy; keep the best of those that overlap."""

    least_accuracy: float
    least_precision: float
    of_nodes: bool = False
    hidden: ClassVar[tuple[int, ...]] = (48, 24)
    penalty: ClassVar[float] = 0.8
    updates: ClassVar[int] = 1800

    def run(self, state: State, network: Network) -> State:
        rated = (rate_nodes if self.of_nodes else _rate)(state.candidates, network)
        return State(rated.best_distinct(self.least_accuracy, self.least_precision))

    def examples(self, state: State, truth: Truth) -> Examples:
        return [(state.candidates.features(), truth.rate(state.candidates.trains.events)[1])]


def _rate(candidates: Candidates, network: Network) -> Candidates:
    return replace(candidates, rating=network(candidates.features()).astype(np.float64))


def rate_nodes(nodes: Candidates, network: Network) -> Candidates:
    """Rate the starting candidates, which are the nodes, and keep that as evidence."""
    rated = _rate(nodes, network)
    return replace(rated, evidence=replace(rated.evidence, rating=rated.rating))


class Weigh:
    """Predict how many of each linked node's other spikes are the candidate's neuron's."""

    hidden: ClassVar[tuple[int, ...]] = (48, 24)
    penalty: ClassVar[float] = 0.8
    updates: ClassVar[int] = 1800

    def run(self, state: State, network: Network) -> State:
        features = member_features(state.candidates, Claims.of(state.candidates))
        return replace(state, trust=network(features)[0])

    def examples(self, state: State, truth: Truth) -> Examples:
        candidates, links = state.candidates, state.candidates.links
        own, events = candidates.trains.events, candidates.evidence.events
        neuron = truth.rate(own)[0]
        missed = Sets.of(
            [np.setdiff1d(truth.events[n], own[c], True) for c, n in enumerate(neuron)]
        )
        found = replace(truth, events=missed).matches(events.of_node)[links.node, links.candidate]
        extras = events.of_node.sizes[links.node] - links.shared
        features = member_features(candidates, Claims.of(candidates))
        return [(features, ((found + 0.5) / (extras + 1))[None])]


class Choose:
    """Keep the events that are more likely than not the candidate's."""

    hidden: ClassVar[tuple[int, ...]] = (24, 12)
    penalty: ClassVar[float] = 0.01
    updates: ClassVar[int] = 3600

    def run(self, state: State, network: Network) -> State:
        candidates, sets, doubt = state.candidates, [], []
        assert state.trust is not None
        judged = pools(candidates, Claims.of(candidates), state.trust)
        for unjoined, (pool, features) in zip(candidates.doubt[2], judged, strict=True):
            chance = network(features)[0]
            kept = chance > 0.5
            # One spike can become two events where its nodes are not linked.
            close = (
                np.diff(candidates.evidence.events.seconds[pool[kept]], prepend=-np.inf)
                <= TOLERANCE
            )
            kept[np.flatnonzero(kept)[close]] = False
            right, n = chance @ kept, max(np.count_nonzero(kept), 1)
            sets.append(pool[kept])
            doubt.append([1 - right / n, (chance.sum() - right) / n, unjoined])
        alive = [index for index, own in enumerate(sets) if own.size]
        chosen = Sets.of([sets[index] for index in alive])
        doubts = np.reshape(doubt, (-1, 3)).T[:, alive].clip(0, 1)
        return State(
            Candidates.of(candidates.evidence, chosen, candidates.rating[:, alive], doubts)
        )

    def examples(self, state: State, truth: Truth) -> Examples:
        candidates, examples = state.candidates, []
        assert state.trust is not None
        neurons, (_, accuracy) = truth.rate(candidates.trains.events)
        for index, (pool, features) in enumerate(
            pools(candidates, Claims.of(candidates), state.trust)
        ):
            # Every neuron counts alike, whatever its rate; noise counts less.
            wanted = _EXAMPLES_A_CANDIDATE if accuracy[index] > 0.2 else _EXAMPLES_A_CANDIDATE // 4
            drawn = np.random.default_rng(pool.size).integers(pool.size, size=wanted)
            rows = {
                name: np.broadcast_to(column, pool.shape)[drawn]
                for name, column in features.items()
            }
            examples.append((rows, np.isin(pool[drawn], truth.events[neurons[index]])[None]))
        return examples


class Join:
    """Join the candidates that are probably one neuron."""

    hidden: ClassVar[tuple[int, ...]] = (32, 16)
    penalty: ClassVar[float] = 0.8
    updates: ClassVar[int] = 1800

    def run(self, state: State, network: Network) -> State:
        a, b, features = join_features(state.candidates)
        return State(joined(state.candidates, a, b, network(features)[0]))

    def examples(self, state: State, truth: Truth) -> Examples:
        a, b, features = join_features(state.candidates)
        neuron, (precision, _) = truth.rate(state.candidates.trains.events)
        same = (neuron[a] == neuron[b]) & (np.minimum(precision[a], precision[b]) > 0.5)
        return [(features, same[None])]


STEPS: dict[str, Step] = {
    "rate_nodes": Rate(0.08, 0.3, of_nodes=True),
    "weigh_1": Weigh(),
    "choose_1": Choose(),
    "rate_1": Rate(0.08, 0.4),
    "join_1": Join(),
    "weigh_2": Weigh(),
    "choose_2": Choose(),
    "rate_2": Rate(0.0, 0.0),
}
