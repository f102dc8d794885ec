"""Variations on one set of sortings, so that a model learns what it may meet in other hands."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from spikeassay.consensus.nodes import MAX_SORTINGS
from spikeassay.consensus.pairs import TOLERANCE
from spikeassay.core.align import spike_lags
from spikeassay.core.spikes import Spikes


def vary(sortings: Sequence[Spikes], truth: Spikes, rng: np.random.Generator) -> list[Spikes]:
    """Leave sortings out, add reruns, shift time stamps, and distort or drop the waveforms."""
    n = min(len(sortings), MAX_SORTINGS - 3)
    chosen = [sortings[i] for i in rng.permutation(len(sortings))[: min(rng.integers(2, n + 3), n)]]
    if rng.random() < 0.5:
        chosen = _with_lone_units(chosen, truth, rng)
    if rng.random() < 0.15:
        chosen += [_rerun(chosen[0], rng) for _ in range(rng.integers(1, 4))]
    chosen = [_shifted(spikes, rng) for spikes in chosen]
    fate = rng.random()
    if fate < 0.2:
        return [replace(spikes, templates=None, amplitudes=None) for spikes in chosen]
    if fate < 0.27:
        return [replace(spikes, templates=None) for spikes in chosen]
    if fate < 0.32:
        return [replace(spikes, amplitudes=None) for spikes in chosen]
    return [_whitened(spikes, rng) if fate < 0.6 else spikes for spikes in chosen]


def _with_lone_units(
    sortings: list[Spikes], truth: Spikes, rng: np.random.Generator
) -> list[Spikes]:
    """Take a few neurons' units out of every sorting but one."""
    for neuron in rng.permutation(truth.n_units)[: max(truth.n_units // 12, 1)]:
        train, keeper = truth.trains()[neuron], rng.integers(len(sortings))
        for index, spikes in enumerate(sortings):
            if index != keeper:
                hit = spike_lags(train, spikes.times, (-TOLERANCE, TOLERANCE))[0]
                hits = np.diff(np.searchsorted(hit, spikes.offsets))
                kept = hits < 0.3 * np.minimum(spikes.n_spikes, train.size)
                sortings[index] = spikes.select(kept) if kept.any() else spikes
    return sortings


def _rerun(spikes: Spikes, rng: np.random.Generator) -> Spikes:
    """The same sorter again: the same faults, less a few spikes and units."""
    kept = rng.random(spikes.times.size) > rng.uniform(0.01, 0.15)
    offsets = np.concatenate([[0], kept.cumsum()])[spikes.offsets]
    amplitudes = None if spikes.amplitudes is None else spikes.amplitudes[kept]
    thinned = replace(spikes, times=spikes.times[kept], offsets=offsets, amplitudes=amplitudes)
    return thinned.select(rng.random(spikes.n_units) > 0.05)


def _shifted(spikes: Spikes, rng: np.random.Generator) -> Spikes:
    jitter = rng.normal(0, 5e-5, spikes.times.size) if rng.random() < 0.2 else 0
    extras = {
        name: getattr(spikes, name)
        for name in ("amplitudes", "templates", "channel_positions", "sample_rate")
    }
    times = spikes.times + rng.uniform(-5e-4, 5e-4) + jitter
    return Spikes.from_ragged(
        times, spikes.offsets, units=pd.DataFrame(index=spikes.units.index), **extras
    )


def _whitened(spikes: Spikes, rng: np.random.Generator) -> Spikes:
    """Templates as sorters store them: sharpened across channels, on a scale of their own."""
    if spikes.templates is None or spikes.channel_positions is None or rng.random() < 0.15:
        return replace(spikes, templates=None)
    positions = spikes.channel_positions
    near = np.exp(-np.linalg.norm(positions[:, None] - positions, axis=2) / 30)
    templates = spikes.templates @ (
        np.eye(len(near)) - rng.uniform(0, 0.7) * near / near.sum(axis=0)
    )
    if rng.random() < 0.4:
        # Kilosort's templates all have one length, and its amplitudes carry the size.
        templates /= np.linalg.norm(templates, axis=(1, 2), keepdims=True) + 1e-12
    templates *= rng.lognormal(0, 2) * rng.lognormal(0, 0.05, len(near))
    return replace(spikes, templates=templates.astype(np.float32))
