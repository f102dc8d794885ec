"""The graph's edges: the pairs of nodes that share spikes, found in one sweep."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from spikeassay.consensus.sweep.nodes import Nodes
from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError
from spikeassay.core.wording import listed

NODE_BITS = 15
MAX_SHIFT = 1.5e-3
"""The largest lag, in seconds, between two sorters' time stamps for one spike."""

TOLERANCE = 0.4e-3
"""Spikes this close, in seconds, after the shift, are the same spike."""

_LEAST_SHARE = 0.04  # of the smaller train, beyond chance
_SMOOTHING = 1.5  # samples


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of nodes, ``first < second``, whose spikes coincide beyond chance.

    Attributes
    ----------
    first, second
        Node numbers. Pairs within one sorting are included.
    shift
        Samples to add to the second's spikes to lay them on the first's.
    matches
        Coincidences within `TOLERANCE` after the shift.
    agreement
        matches / (spikes of both - matches).
    """

    first: Ints
    second: Ints
    shift: Ints
    matches: Ints
    agreement: Floats


def find_pairs(nodes: Nodes) -> Pairs:
    """Sweep once over all spikes for pairs that may coincide, then measure those alone.

    Raises
    ------
    InputError
        If some sortings share no unit with the others.
    """
    reach, tolerance = nodes.to_samples(MAX_SHIFT), nodes.to_samples(TOLERANCE)
    sizes = nodes.n_spikes
    first, second = _sweep(time_ordered(nodes), sizes, reach, nodes.duration)
    lags = lag_histograms(nodes, first, second, reach + tolerance)
    peak = smoothed(lags)[:, tolerance : lags.shape[1] - tolerance].argmax(axis=1)
    window = peak[:, None] + np.arange(2 * tolerance + 1)
    inside = np.take_along_axis(lags, window, axis=1).sum(axis=1)
    # Neurons that merely fire together fill the flanks too, so chance is taken from there.
    flanks = (lags.sum(axis=1) - inside) * (2 * tolerance + 1) / max(2 * reach, 1)
    smaller = np.minimum(sizes[first], sizes[second])
    sharp = inside - flanks >= np.maximum(_LEAST_SHARE * smaller, 3 * np.sqrt(flanks + 1))
    matches = np.minimum(inside, smaller)
    agreement = matches / (sizes[first] + sizes[second] - matches)
    pairs = Pairs(*(column[sharp] for column in (first, second, peak - reach, matches, agreement)))
    _check_one_recording(nodes, pairs)
    return pairs


def time_ordered(nodes: Nodes, shifts: Ints | None = None) -> Ints:
    """All spikes in time order, each packed as ``sample << NODE_BITS | node``."""
    keys: Ints = _pack(
        nodes.samples, nodes.offsets, np.zeros(len(nodes), np.int64) if shifts is None else shifts
    )
    keys.sort()
    return keys


def lag_histograms(nodes: Nodes, first: Ints, second: Ints, reach: int) -> Array:
    """Count, for each pair, the lags t_first - t_second from -`reach` to `reach` samples."""
    histograms: Array = _histograms(nodes.samples, nodes.offsets, first, second, reach)
    return histograms


def smoothed(histograms: Array) -> Floats:
    """Smooth lag histograms with a unit-area Gaussian of 1.5 samples."""
    lags = np.arange(histograms.shape[1])
    kernel = np.exp(-0.5 * ((lags[:, None] - lags) / _SMOOTHING) ** 2)
    smooth: Floats = histograms @ (kernel / (_SMOOTHING * np.sqrt(2 * np.pi)))
    return smooth


def _check_one_recording(nodes: Nodes, pairs: Pairs) -> None:
    names = np.array(list(nodes.sortings))
    convincing = (pairs.agreement >= 0.2) & (
        pairs.matches >= min(20, np.median(nodes.n_spikes) / 2)
    )
    linked = np.eye(names.size)
    linked[nodes.sorting[pairs.first[convincing]], nodes.sorting[pairs.second[convincing]]] = 1
    reached = np.linalg.matrix_power(linked + linked.T, names.size) > 0
    largest = reached[reached.sum(axis=1).argmax()]
    if not largest.all():
        raise InputError(
            f"No unit of {listed(names[~largest])} shares its spikes with a unit of "
            f"{listed(names[largest])}: they look like sortings of different recordings. Merge "
            "sortings of one recording, timed from its first sample."
        )


@njit(cache=True, nogil=True)
def _pack(samples: Ints, offsets: Ints, shifts: Ints) -> Ints:
    keys = np.empty_like(samples)
    for node in range(shifts.size):
        for i in range(offsets[node], offsets[node + 1]):
            keys[i] = (samples[i] + shifts[node]) << NODE_BITS | node
    return keys


@njit(cache=True, nogil=True)
def _sweep(keys: Ints, sizes: Ints, reach: int, duration: int) -> tuple[Array, Array]:
    """List the pairs with more spikes within `reach` of each other than independence gives."""
    n, mask = sizes.size, (1 << NODE_BITS) - 1
    close = np.zeros((n, n), np.int32)
    earliest = 0
    for i in range(keys.size):
        while keys[earliest] < (keys[i] & ~mask) - (reach << NODE_BITS):
            earliest += 1
        row = close[keys[i] & mask]
        for j in range(earliest, i):
            row[keys[j] & mask] += 1
    found = [(0, 0)][:0]
    for a in range(n):
        for b in range(a + 1, n):
            chance = sizes[a] * (sizes[b] * (2 * reach + 1) / duration)
            needed = max(_LEAST_SHARE * min(sizes[a], sizes[b]), 3 * np.sqrt(chance + 1))
            if close[a, b] + close[b, a] - chance >= needed:
                found.append((a, b))
    first, second = np.empty(len(found), np.int64), np.empty(len(found), np.int64)
    for i, (a, b) in enumerate(found):
        first[i], second[i] = a, b
    return first, second


@njit(cache=True, nogil=True)
def _histograms(samples: Ints, offsets: Ints, first: Ints, second: Ints, reach: int) -> Array:
    histograms = np.zeros((first.size, 2 * reach + 1), np.int32)
    for pair in range(first.size):
        others = samples[offsets[second[pair]] : offsets[second[pair] + 1]]
        start = 0
        for t in samples[offsets[first[pair]] : offsets[first[pair] + 1]]:
            while start < others.size and others[start] < t - reach:
                start += 1
            j = start
            while j < others.size and others[j] <= t + reach:
                histograms[pair, t - others[j] + reach] += 1
                j += 1
    return histograms
