"""Fitting the default method's networks to recordings with ground truth."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from threadpoolctl import threadpool_limits

from spikeassay.consensus import graph_method
from spikeassay.consensus.learned.candidates import Evidence
from spikeassay.consensus.learned.model import Model
from spikeassay.consensus.learned.network import Network, fit_network
from spikeassay.consensus.learned.steps import STEPS, State, Step
from spikeassay.consensus.learned.truth import Truth
from spikeassay.consensus.learned.variations import vary
from spikeassay.consensus.sweep.nodes import gather_nodes
from spikeassay.consensus.sweep.pairs import find_pairs
from spikeassay.core.arrays import Seed
from spikeassay.core.ecosystem import as_spikes
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.parallel import parallel_map, seeded_map
from spikeassay.core.spikes import Spikes

_LESSONS = 300

Case = tuple[Sequence[Spikes], Spikes]
"""One recording's sortings, and its ground truth."""


def train(
    cases: Sequence[Case], *, variations: int | None = None, rng: Seed = 0, jobs: int | None = None
) -> Model:
    """Fit the merge's models to recordings with ground truth.

    Parameters
    ----------
    cases
        For each recording, its sortings and its truth. The truth must hold every neuron that a
        merge should keep: all other units are learned as noise.
    variations
        How many versions of each recording to learn from. All but the first have sortings left
        out, time stamps shifted, and templates rescaled or absent. By default about 300 in all.
    rng
        A seed or generator.
    jobs
        Threads; by default all cores. The result does not depend on it.
    """
    require_at_least(1, variations=variations)
    if not cases:
        raise InputError("There is nothing to train on. Give one or more recordings with a truth.")
    cases = [([as_spikes(s) for s in sortings], as_spikes(truth)) for sortings, truth in cases]
    steps_rng, graph_rng = np.random.default_rng(rng).spawn(2)
    variations = variations or min(max(_LESSONS // len(cases), 4), 40)
    with threadpool_limits(1, user_api="blas"):
        networks = fit_steps(cases, variations=variations, rng=steps_rng, jobs=jobs)
        return Model(networks, graph_method.fit(cases, rng=graph_rng))


def fit_steps(
    cases: Sequence[Case], *, variations: int, rng: np.random.Generator, jobs: int | None
) -> dict[str, Network]:
    """Fit each step's network on what the steps before it really produce."""

    def start(task: tuple[Case, int], rng: np.random.Generator) -> list[tuple[State, Truth]]:
        (sortings, truth), variation = task
        if not variation:
            return [_begin(sortings, truth)]
        # A variation may be left with sortings that share no unit.
        with suppress(InputError):
            return [_begin(*vary(sortings, truth, rng))]
        return []

    tasks = [(case, variation) for case in cases for variation in range(variations)]
    started = seeded_map(start, tasks, rng=rng, jobs=jobs, title="Varying the sortings")
    lessons = [lesson for some in started for lesson in some]
    networks = {}
    for name, step in STEPS.items():
        networks[name], lessons = _learn(name, step, lessons, int(rng.integers(2**31)), jobs)
    return networks


def _begin(sortings: Sequence[Spikes], truth: Spikes) -> tuple[State, Truth]:
    nodes = gather_nodes(sortings)
    evidence = Evidence.of(nodes, find_pairs(nodes))
    known = Truth.of(truth, evidence.events)
    if known.rate(evidence.events.of_node)[1][1].max() < 0.5:
        raise InputError(
            "No unit of a recording's sortings matches a neuron of its truth. Check that they are "
            "of one recording and share a clock."
        )
    return State.start(evidence), known


def _learn(
    name: str, step: Step, lessons: list[tuple[State, Truth]], seed: int, jobs: int | None
) -> tuple[Network, list[tuple[State, Truth]]]:
    title = f"Learning {name}"
    examples = [
        example
        for some in parallel_map(
            lambda lesson: step.examples(*lesson), lessons, jobs=jobs, title=title
        )
        for example in some
    ]
    features = {
        key: np.concatenate([rows[key] for rows, _ in examples], dtype=np.float32)
        for key in examples[0][0]
    }
    targets = np.concatenate([answers for _, answers in examples], axis=1)
    network = fit_network(
        features, targets, hidden=step.hidden, penalty=step.penalty, updates=step.updates, seed=seed
    )
    return network, parallel_map(
        lambda lesson: (step.run(lesson[0], network), lesson[1]), lessons, jobs=jobs, title=title
    )
