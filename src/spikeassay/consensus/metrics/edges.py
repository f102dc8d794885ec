"""How alike two coinciding units are, in their spikes, correlograms and templates."""

from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from scipy import fft
from scipy.ndimage import gaussian_filter1d
from scipy.special import betainc

from spikeassay.consensus.metrics import units
from spikeassay.consensus.metrics.waveforms import AFTER, BEFORE
from spikeassay.consensus.sweep.nodes import Nodes, Sortings
from spikeassay.consensus.sweep.pairs import Pairs, find_pairs, lag_histograms
from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.logbook import logged, note, state_method
from spikeassay.core.results import ResultFrame

_MAX_LAG, _BIN, _SMOOTHING = 70e-3, 0.2e-3, 0.6e-3  # of correlograms, in seconds
_WIDEST_WINDOW = 5e-3  # seconds; more was probably meant as milliseconds
_CHANNELS = 5  # templates are compared on their strongest, since the others add only noise
_SAME_SITE = 2.0  # µm within which two sortings' channels are one
_UPSAMPLING = 4  # templates are aligned to a quarter of a sample
_BATCH = 512  # pairs whose correlograms are in memory at once


@logged
def edges(
    sortings: Sortings | Pairs,
    *,
    template_metric: Literal["l1", "euclidean"] = "l1",
    window: float = 0.2e-3,
    censored: float = units.CENSORED,
    refractory: float = units.REFRACTORY,
    limit: float = 0.06,
    duration: float | None = None,
    count_censored: bool = False,
) -> ResultFrame:
    """Compare each pair of units, from different sortings, whose spikes coincide beyond chance.

    Parameters
    ----------
    sortings
        A list, or a mapping from names. Spike times are enough.
    template_metric
        ``"l1"`` is sum|a - b| / sum(|a| + |b|), from 0 to 1; ``"euclidean"`` is the distance
        between templates of length 1, from 0 to 2.
    window
        Spikes coincide if they are at most this many seconds apart, after the shift.
    censored, refractory
        In seconds, as in `quality`.
    limit
        The cross-contamination that the test allows for one neuron.
    duration
        In seconds; by default from the first spike to the last.
    count_censored
        Whether a unit's own spikes within the censored period count as violations.

    Returns
    -------
    ResultFrame
        A row a pair, NaN where undefined. Each end has its ``node``, ``sorting``, ``unit``,
        ``n_spikes``, ``contamination`` and ``asymmetric_similarity`` (coincidences over its own
        spikes), ending in ``_a`` or ``_b``. The pair has ``shift`` (seconds to add to b),
        ``coincidences``, ``agreement``, ``similarity``, ``correlogram_difference``,
        ``template_difference``, ``cross_contamination`` (0 for one neuron, 1 for independent
        ones) and ``cross_contamination_p`` (small for different neurons).

    Examples
    --------
    >>> train = np.arange(1.0, 101.0)
    >>> pairs = sa.consensus.edges({"all": [train], "late": [train[:80] + 0.001]})
    >>> pairs[["sorting_a", "sorting_b", "shift", "coincidences", "agreement"]]
      sorting_a sorting_b  shift  coincidences  agreement
    0      late       all  0.001            80        0.8
    """
    metric = find_name(template_metric, ["l1", "euclidean"], what="template metric")
    units.check_periods(censored, refractory)
    if not (0 <= window < _WIDEST_WINDOW and 0 <= limit <= 1):
        raise InputError(
            f"The window is {window:g} s and the limit {limit:g}. Give a window from 0 to "
            f"{_WIDEST_WINDOW} s and a limit from 0 to 1."
        )
    pairs = find_pairs(sortings)
    nodes, rate, sizes = pairs.nodes, pairs.nodes.sample_rate, pairs.nodes.n_spikes
    if duration is not None:
        units.check_duration(duration, nodes.duration / rate)
    state_method(
        "Units of different sortings were shifted onto each other, and compared by their spikes "
        f"within {window * 1e3:g} ms, correlograms and any templates (after Lussac)."
    )
    across = nodes.sorting[pairs.first] != nodes.sorting[pairs.second]
    a, b, shift = pairs.first[across], pairs.second[across], pairs.shift[across]
    # From here on, times are in samples.
    length = nodes.duration if duration is None else duration * rate
    width, censored, refractory = nodes.to_samples(window), censored * rate, refractory * rate
    share = units.contamination(
        nodes.samples, nodes.offsets, length, censored, refractory, count_censored=count_censored
    )
    max_lag = max(width, int(refractory) + 1)
    lags, near = np.arange(-max_lag, max_lag + 1), _shifted_histograms(nodes, a, b, shift, max_lag)
    same = near[:, np.abs(lags) <= width].sum(axis=1)
    chance = np.maximum(sizes[a], sizes[b]) * (2 * width + 1) / length
    cross, p = cross_contamination(
        near @ (units.within(lags, refractory) - units.within(lags, censored)),
        sizes[a] * sizes[b],
        np.fmin(share[a], share[b]),
        chance=2 * (refractory - censored) / length,
        limit=limit,
    )
    own = nodes.table().assign(contamination=share).reset_index()
    ends = [
        own.iloc[end].reset_index(drop=True).assign(asymmetric_similarity=same / sizes[end])
        for end in (a, b)
    ]
    table: pd.DataFrame = ends[0].add_suffix("_a").join(ends[1].add_suffix("_b"))
    table = table.assign(
        shift=shift / rate,
        coincidences=same,
        agreement=same / np.maximum(sizes[a] + sizes[b] - same, same),
        similarity=(same / np.minimum(sizes[a], sizes[b]) - chance) / (1 - chance),
        correlogram_difference=_correlogram_differences(nodes, a, b, shift, width),
        template_difference=_template_differences(nodes, a, b, 1 if metric == "l1" else 2),
        cross_contamination=cross,
        cross_contamination_p=p,
    )
    if lacking := table["template_difference"].isna().sum():
        note(f"{lacking:,} of {len(table):,} pairs lack templates on shared channel positions.")
    return ResultFrame.named("pairs", table)


def cross_contamination(
    violations: Floats, n_pairs: Array, own: Floats, *, chance: float, limit: float
) -> tuple[Floats, Floats]:
    """Estimate the share of one train that is not the other's neuron, and test it against `limit`.

    `own` is the cleaner train's contamination, and `chance` the probability that two independent
    spikes make a violation.
    """
    estimate = (violations / (n_pairs * chance) - own) / np.where(own < 1, 1 - own, np.nan)
    trials, count = n_pairs * ((1 - own) * limit + own), np.floor(violations + 1e-9)
    # The binomial tail, in the form that allows a fractional number of trials.
    tail = betainc(np.maximum(count, 1), np.maximum(trials - count + 1, 1e-9), min(chance, 1))
    return estimate, np.where(count > 0, tail, 1.0)


def _batches(n: int) -> list[slice]:
    return [slice(start, start + _BATCH) for start in range(0, n, _BATCH)]


def _shifted_histograms(nodes: Nodes, a: Ints, b: Ints, shift: Ints, max_lag: int) -> Array:
    margin = int(np.abs(shift).max(initial=0))
    wide = lag_histograms(nodes.samples, nodes.offsets, a, b, max_lag + margin)
    windows = np.lib.stride_tricks.sliding_window_view(wide, 2 * max_lag + 1, axis=1)
    return np.asarray(windows[np.arange(a.size), margin + shift])


def _correlograms(nodes: Nodes, a: Ints, b: Ints, shift: Ints, blank: int) -> Floats:
    """Smooth correlograms of mean 1, without the lags up to `blank` samples."""
    step = nodes.to_samples(_BIN) | 1  # odd, so that a bin is centred on zero
    max_lag = nodes.to_samples(_MAX_LAG) // step * step + step // 2
    counts = _shifted_histograms(nodes, a, b, shift, max_lag)
    counts[:, max_lag - blank : max_lag + blank + 1] = 0
    binned = counts.reshape(a.size, -1, step) @ np.ones(step)
    smooth = gaussian_filter1d(binned, _SMOOTHING * nodes.sample_rate / step)
    mean = smooth.mean(axis=1, keepdims=True)
    return np.asarray(smooth / np.where(mean > 0, mean, np.nan))


def _dip_widths(autos: Floats) -> Ints:
    """Bins from zero lag to the shoulder of each autocorrelogram's central dip."""
    side = autos[:, autos.shape[1] // 2 :]
    bend = -np.diff(side, 2)
    shoulder = (bend[:, 1:-1] > bend[:, :-2]) & (bend[:, 1:-1] >= bend[:, 2:])
    heights = np.where(shoulder, side[:, 2:-2], 0)
    # A shoulder must be at least 0.5 high; that level is halved until one is.
    level = 2 ** np.floor(np.log2(heights.max(axis=1, keepdims=True).clip(1e-9, 0.5)))
    high = heights >= level
    return np.asarray(np.where(high.any(axis=1), high.argmax(axis=1) + 2, side.shape[1] - 1))


def _correlogram_differences(nodes: Nodes, a: Ints, b: Ints, shift: Ints, blank: int) -> Floats:
    every = np.arange(len(nodes))
    batches = (every[batch] for batch in _batches(every.size))
    autos = np.concatenate([_correlograms(nodes, i, i, np.zeros_like(i), 0) for i in batches])
    widths, lags = _dip_widths(autos), np.abs(np.arange(autos.shape[1]) - autos.shape[1] // 2)
    differences = np.empty(a.size)
    for batch in _batches(a.size):
        ends = np.array([a[batch], b[batch]])
        weights = nodes.n_spikes[ends] / nodes.n_spikes[ends].sum(axis=0)
        inside = lags <= np.rint((weights * widths[ends]).sum(axis=0))[:, None]
        cross = _correlograms(nodes, a[batch], b[batch], shift[batch], blank)
        gaps = np.abs(autos[ends] - cross).mean(axis=2, where=inside)
        differences[batch] = (weights * gaps).sum(axis=0)
    return differences


def _template_differences(nodes: Nodes, a: Ints, b: Ints, order: int) -> Floats:
    differences = np.full(a.size, np.nan)
    templates, peaks, positions = {}, {}, {}
    for i, spikes in enumerate(nodes.sortings.values()):
        if spikes.templates is not None and spikes.channel_positions is not None:
            templates[i], peaks[i] = spikes.templates, np.ptp(spikes.templates, axis=1)
            positions[i] = spikes.channel_positions[:, :2]
    for i, j in combinations(templates, 2):
        distances = np.linalg.norm(positions[i][:, None] - positions[j], axis=2)
        shared = np.flatnonzero(distances.min(axis=1) <= _SAME_SITE)
        sites = shared, distances.argmin(axis=1)[shared]
        rows = np.flatnonzero((nodes.sorting[a] == i) & (nodes.sorting[b] == j))
        if not (shared.size and rows.size):
            continue
        ends = list(zip((i, j), (nodes.row[a[rows]], nodes.row[b[rows]]), sites, strict=True))
        strength = sum(_normalised(peaks[s][unit][:, own], np.inf) for s, unit, own in ends)
        best = np.argsort(-np.asarray(strength), axis=1, kind="stable")[:, :_CHANNELS]
        first, second = (templates[s][unit[:, None], :, own[best]] for s, unit, own in ends)
        aligned = _aligned(first, second, nodes.to_samples(BEFORE), nodes.to_samples(AFTER))
        x, y = (_normalised(w.reshape(rows.size, -1), order) for w in aligned)
        differences[rows] = np.linalg.norm(x - y, order, axis=1) / (2 if order == 1 else 1)
    return differences


def _normalised(rows: Array, order: float) -> Floats:
    size = np.linalg.norm(rows, order, axis=1, keepdims=True)
    return np.asarray(rows / np.where(size > 0, size, np.nan))


def _aligned(first: Array, second: Array, before: int, after: int) -> tuple[Array, Array]:
    """Lay ``(pair, channel, sample)`` waveforms on each other, and cut them about their peak."""
    n = fft.next_fast_len(max(first.shape[2], second.shape[2]) + before + after, real=True)
    x, y = (fft.rfft(w.astype(np.float64), n) for w in (first, second))
    lag = fft.irfft((x * y.conj()).sum(axis=1), n * _UPSAMPLING).argmax(axis=1) / _UPSAMPLING
    y *= np.exp(-2j * np.pi * fft.rfftfreq(n) * lag[:, None, None])
    both = fft.irfft(np.array([x, y]), n)
    heights = np.abs(both).sum(axis=2)
    peak = (heights[0] * heights[1]).argmax(axis=1)
    cut = np.take_along_axis(both, (peak[None, :, None, None] + np.arange(-before, after)) % n, 3)
    return cut[0], cut[1]
