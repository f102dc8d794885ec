"""Deciding spike by spike which events belong to a candidate.

First each linked node is weighed: how many of its spikes outside the candidate are the same
neuron's? Then every event of the trusted nodes is judged by who found it and who missed it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numba import njit

from spikeassay.consensus.learned.candidates import Candidates
from spikeassay.consensus.learned.trains import LAG_EDGES, refractoriness
from spikeassay.consensus.sweep.events import union
from spikeassay.core.arrays import Array, Floats, Ints

_LEAST_TRUST = 0.08  # a node below this brings no events of its own to the pool
_STRETCH = 48  # events over which a node's local precision and recall are taken
_EVENT_FEATURES = (
    *("inside", "trust_best", "trust_sum", "precision_best", "precision_sum", "local_best"),
    *("local_sum", "found", "missed", "missed_best", "stranger", "rival", "gap", "density", "size"),
)


@dataclass(frozen=True, eq=False)
class Claims:
    """For each event, the two best candidates that hold it, or -1."""

    holders: Array

    @classmethod
    def of(cls, candidates: Candidates) -> Claims:
        """Find the holders."""
        own, order = candidates.trains.events, np.argsort(candidates.rating[0], kind="stable")
        return cls(_holders(own.items, own.offsets, order, candidates.evidence.events.seconds.size))


def member_features(candidates: Candidates, claims: Claims) -> dict[str, Array]:
    """Describe each link by the node's extras: its events that the candidate lacks."""
    evidence, links, own = candidates.evidence, candidates.links, candidates.trains
    events, c, m = evidence.events, links.candidate, links.node
    tallies, close = _extras(
        own.events.items, own.events.offsets, events.of_node.items, events.of_node.offsets,
        c, m, events.seconds, events.finders.offsets, claims.holders, candidates.rating[0].copy(),
    )  # fmt: skip
    n_extras = evidence.trains.sizes[m] - links.shared
    claimed, claim_quality, votes, alone, near = tallies.T / n_extras.clip(1)
    mine, theirs = own.activity[c], evidence.trains.activity[m]
    # Pairs of an extra and one of the candidate's spikes that share an epoch.
    crowding = np.einsum("ij,ij->i", mine, theirs) * (1 - links.of_node)
    chance = 2 * own.chance_pairs(np.minimum(crowding, n_extras * own.crowding[c] / own.sizes[c]))
    return {
        "sortings": np.full(c.size, 1 / len(evidence.nodes.sortings)),
        "of_candidate": links.of_candidate,
        "of_node": links.of_node,
        "extras": np.log((n_extras + 1) / own.sizes[c]),
        "spikes": np.log(own.sizes[c].clip(1, 3000)),
        "together": own.together(c, evidence.trains, m),
        "louder": np.log(
            (evidence.trains.crowding / evidence.trains.sizes)[m] / (own.crowding / own.sizes)[c]
        ),
        "presence": own.features()["presence"][c],
        "claimed": claimed,
        "claim_quality": claim_quality,
        "votes": votes / len(evidence.nodes.sortings),
        "alone": alone,
        "interleaved": near,
        "candidate_precision": candidates.rating[0, c],
        "candidate_accuracy": candidates.rating[1, c],
        "node_precision": evidence.rating[0, m],
        "node_accuracy": evidence.rating[1, m],
        "candidate_size": candidates.shapes.traits[c, 0],
        "size_step": evidence.shapes.traits[m, 0] - candidates.shapes.traits[c, 0],
        "node_spread": evidence.shapes.traits[m, 3],
        **refractoriness(close, chance, "cross"),
        **candidates.shapes.compare(c, evidence.shapes, m),
    }


def pools(
    candidates: Candidates, claims: Claims, trust: Array
) -> Iterator[tuple[Array, dict[str, Array]]]:
    """Yield, for each candidate, the events that may be its own, with their features."""
    evidence, links = candidates.evidence, candidates.links
    events, n_sortings = evidence.events, len(evidence.nodes.sortings)
    bounds = np.searchsorted(links.candidate, np.arange(len(candidates) + 1))
    precision = links.of_node * candidates.rating[0, links.candidate] + (1 - links.of_node) * trust
    weights = np.array([trust, precision], np.float32)
    strangers, rivals = (
        evidence.rating[0].astype(np.float32),
        candidates.rating[0].astype(np.float32),
    )
    for index in range(len(candidates)):
        own, mine = candidates.trains.events[index], slice(bounds[index], bounds[index + 1])
        members = links.node[mine]
        trusted = [events.of_node[node] for node in members[trust[mine] >= _LEAST_TRUST]]
        pool = union([own, *trusted])
        table = _describe(
            pool, own, index, members, weights[:, mine].copy(), strangers, rivals,
            events.finders.items, events.finders.offsets, events.seconds, events.size,
            claims.holders,
        )  # fmt: skip
        table[[2, 4, 6, 7, 8]] /= np.sqrt(n_sortings)
        shared = {
            "sortings": 1 / n_sortings,
            "precision": candidates.rating[0, index],
            "accuracy": candidates.rating[1, index],
        }
        yield pool, dict(zip(_EVENT_FEATURES, table, strict=True)) | shared


@njit(cache=True, nogil=True)
def _holders(items: Array, offsets: Ints, order: Ints, n_events: int) -> Array:
    holders = np.full((n_events, 2), -1, np.int16)
    for candidate in order:
        for event in items[offsets[candidate] : offsets[candidate + 1]]:
            holders[event, 1] = holders[event, 0]
            holders[event, 0] = candidate
    return holders


@njit(cache=True, nogil=True)
def _extras(
    items: Array, offsets: Ints, node_items: Array, node_offsets: Ints, candidates: Ints,
    nodes: Ints, seconds: Floats, finder_starts: Ints, holders: Array, precision: Floats,
) -> tuple[Array, Array]:  # fmt: skip
    """Tally each link's extras: claims on them, votes for them, and lags to the candidate."""
    tallies, close = np.zeros((nodes.size, 5)), np.zeros((nodes.size, LAG_EDGES.size - 1))
    for link in range(nodes.size):
        own = items[offsets[candidates[link]] : offsets[candidates[link] + 1]]
        j, after_shared = 0, False
        for event in node_items[node_offsets[nodes[link]] : node_offsets[nodes[link] + 1]]:
            while j < own.size and own[j] < event:
                j += 1
            if j < own.size and own[j] == event:
                after_shared = True
                continue
            if holders[event, 0] >= 0:
                tallies[link, 0] += 1
                tallies[link, 1] += precision[holders[event, 0]]
            votes = finder_starts[event + 1] - finder_starts[event]
            tallies[link, 2] += votes
            tallies[link, 3] += votes == 1
            tallies[link, 4] += after_shared
            after_shared = False
            for neighbour in own[max(j - 1, 0) : j + 1]:
                lag = abs(seconds[neighbour] - seconds[event])
                if lag < LAG_EDGES[-1]:
                    for band in range(LAG_EDGES.size - 1):
                        close[link, band] += LAG_EDGES[band] <= lag < LAG_EDGES[band + 1]
    return tallies, close


@njit(cache=True, nogil=True, error_model="numpy")
def _describe(
    pool: Array, own: Array, candidate: int, members: Ints, weights: Array, strangers: Array,
    rivals: Array, finders: Array, starts: Ints, seconds: Floats, size: Array, holders: Array,
) -> Array:  # fmt: skip
    """Fill one column of `_EVENT_FEATURES` for each event of the pool."""
    n = pool.size
    table = np.zeros((len(_EVENT_FEATURES), n), np.float32)
    slot = np.full(strangers.size, -1, np.int32)
    for position, node in enumerate(members):
        slot[node] = position
    j = 0
    for i in range(n):
        event = pool[i]
        inside = j < own.size and own[j] == event
        gap = 0.01
        if j > 0:
            gap = min(gap, seconds[event] - seconds[own[j - 1]])
        j += inside
        if j < own.size:
            gap = min(gap, seconds[own[j]] - seconds[event])
        holder = holders[event, 1] if holders[event, 0] == candidate else holders[event, 0]
        table[0, i] = inside
        table[11, i] = rivals[holder] if holder >= 0 else 0
        table[12, i] = min(max(0.0025 - gap, 0) * 1e3, 1.5)
        table[14, i] = size[event]
    seen, both = np.empty(members.size), np.empty(members.size)
    n_stretches = max(n // _STRETCH, 1)
    for stretch in range(n_stretches):
        first, last = stretch * n // n_stretches, (stretch + 1) * n // n_stretches
        seen[:] = both[:] = n_inside = 0.0
        for i in range(first, last):
            n_inside += table[0, i]
            for f in range(starts[pool[i]], starts[pool[i] + 1]):
                member = slot[finders[f]]
                if member >= 0:
                    seen[member] += 1
                    both[member] += table[0, i]
        # From here on `seen` is a node's local precision, and `both` what its silence is worth.
        expected = keenest = 0.0
        for m in range(members.size):
            kept = both[m] + (seen[m] - both[m]) * weights[0, m]
            recall = kept / (n_inside + kept - both[m] + 1)
            seen[m], both[m] = (both[m] + 0.5 * weights[1, m]) / (seen[m] + 0.5), recall * recall
            expected += both[m]
            keenest = max(keenest, both[m])
        for i in range(first, last):
            trust = trust_sum = precision = precision_sum = local = local_sum = found = stranger = (
                0.0
            )
            missed_best = keenest
            for f in range(starts[pool[i]], starts[pool[i] + 1]):
                k = slot[finders[f]]
                if k < 0:
                    stranger = max(stranger, strangers[finders[f]])
                    continue
                trust, trust_sum = max(trust, weights[0, k]), trust_sum + weights[0, k]
                precision, precision_sum = (
                    max(precision, weights[1, k]),
                    precision_sum + weights[1, k] ** 3,
                )
                local, local_sum = max(local, seen[k]), local_sum + seen[k] ** 2
                stranger = max(stranger, strangers[finders[f]] - 2 * weights[1, k])
                found += both[k]
                missed_best = min(missed_best, keenest - both[k])
            table[1, i], table[2, i], table[3, i], table[4, i] = (
                trust,
                trust_sum,
                precision,
                precision_sum,
            )
            table[5, i], table[6, i], table[7, i], table[8, i] = (
                local,
                local_sum,
                found,
                expected - found,
            )
            table[9, i], table[10, i], table[13, i] = (
                missed_best,
                stranger,
                n_inside / (last - first),
            )
    return table
