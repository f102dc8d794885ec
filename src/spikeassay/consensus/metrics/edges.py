"""How alike two coinciding units are, in their spikes, correlograms and templates."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import fft
from scipy.ndimage import gaussian_filter1d
from scipy.special import betainc

from spikeassay.consensus.metrics.units import (
    CENSORED,
    REFRACTORY,
    check_periods,
    contamination,
    within,
)
from spikeassay.consensus.metrics.waveforms import AFTER, BEFORE
from spikeassay.consensus.sweep.nodes import Nodes, Sortings, gather_nodes
from spikeassay.consensus.sweep.pairs import Pairs, find_pairs, lag_histograms
from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError, find_name

TemplateMetric: TypeAlias = Literal["l1", "euclidean"]

_REACH, _BIN, _SMOOTHING = 70e-3, 0.2e-3, 0.6e-3  # of correlograms, in seconds
_CHANNELS = 5
_SAME_SITE = 2.0  # µm
_UPSAMPLING = 4
_BATCH = 512  # pairs


def edges(
    sortings: Sortings,
    *,
    template_metric: TemplateMetric = "l1",
    window: float = 0.2e-3,
    censored: float = CENSORED,
    refractory: float = REFRACTORY,
    limit: float = 0.06,
    duration: float | None = None,
    count_censored: bool = False,
) -> pd.DataFrame:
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
    pandas.DataFrame
        A row a pair, NaN where undefined. Each end has its ``node``, ``sorting``, ``unit``,
        ``n_spikes``, ``contamination`` and ``asymmetric_similarity`` (coincidences over its own
        spikes), ending in ``_a`` or ``_b``. The pair has ``shift`` (seconds to add to b),
        ``coincidences``, ``agreement``, ``similarity``, ``correlogram_difference``,
        ``template_difference``, ``cross_contamination`` (0 for one neuron, 1 for independent
        ones) and ``cross_contamination_p`` (small for different neurons).
    """
    check_periods(censored, refractory)
    if not (0 <= window < 0.005 and 0 <= limit <= 1):
        raise InputError(
            f"The window is {window:g} s and the limit {limit:g}. Give a window from 0 to 0.005 s "
            "and a limit from 0 to 1."
        )
    nodes = gather_nodes(sortings)
    if duration is not None and not duration * nodes.sample_rate >= 0.99 * nodes.duration:
        raise InputError(
            f"The duration is {duration:g} s, but the spikes span "
            f"{nodes.duration / nodes.sample_rate:g} s. Give the recording's length in seconds."
        )
    return edge_table(
        nodes,
        find_pairs(nodes),
        template_metric=template_metric,
        window=window,
        periods=(censored, refractory),
        limit=limit,
        duration=duration,
        count_censored=count_censored,
    )


def edge_table(
    nodes: Nodes,
    pairs: Pairs,
    *,
    template_metric: TemplateMetric = "l1",
    window: float = 0.2e-3,
    periods: tuple[float, float] = (CENSORED, REFRACTORY),
    limit: float = 0.06,
    duration: float | None = None,
    count_censored: bool = False,
) -> pd.DataFrame:
    """Make the table of `edges` from a sweep that is already done."""
    metric = find_name(template_metric, ["l1", "euclidean"], what="template metric")
    across = nodes.sorting[pairs.first] != nodes.sorting[pairs.second]
    a, b, shift = pairs.first[across], pairs.second[across], pairs.shift[across]
    rate, sizes, width = nodes.sample_rate, nodes.n_spikes, nodes.to_samples(window)
    length = nodes.duration if duration is None else duration * rate
    censored, refractory = (period * rate for period in periods)
    share = contamination(
        nodes.samples, nodes.offsets, length, censored, refractory, count_censored=count_censored
    )
    lags = np.arange(-(reach := max(width, int(refractory) + 1)), reach + 1)
    near = _shifted_histograms(nodes, a, b, shift, reach)
    same = near[:, np.abs(lags) <= width].sum(axis=1)
    chance = np.maximum(sizes[a], sizes[b]) * (2 * width + 1) / length
    cross, p = cross_contamination(
        near @ (within(lags, refractory) - within(lags, censored)),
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
    table.attrs["notes"] = nodes.notes
    if blind := table["template_difference"].isna().sum():
        note = f"{blind:,} of {len(table):,} pairs lack templates on shared channel positions."
        table.attrs["notes"] += (note,)
    return table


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


def _shifted_histograms(nodes: Nodes, a: Ints, b: Ints, shift: Ints, reach: int) -> Array:
    margin = int(np.abs(shift).max(initial=0))
    wide = lag_histograms(nodes, a, b, reach + margin)
    windows = np.lib.stride_tricks.sliding_window_view(wide, 2 * reach + 1, axis=1)
    return np.asarray(windows[np.arange(a.size), margin + shift])


def _correlograms(nodes: Nodes, a: Ints, b: Ints, shift: Ints, blank: int) -> Floats:
    """Smooth correlograms of mean 1, without the lags up to `blank` samples."""
    step = nodes.to_samples(_BIN) | 1  # odd, so that a bin is centred on zero
    reach = nodes.to_samples(_REACH) // step * step + step // 2
    counts = _shifted_histograms(nodes, a, b, shift, reach)
    counts[:, reach - blank : reach + blank + 1] = 0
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
    level = 2 ** np.floor(np.log2(heights.max(axis=1, keepdims=True).clip(1e-9, 0.5)))
    high = heights >= level
    widths: Ints = np.where(high.any(axis=1), high.argmax(axis=1) + 2, side.shape[1] - 1)
    return widths


def _correlogram_differences(nodes: Nodes, a: Ints, b: Ints, shift: Ints, blank: int) -> Floats:
    every = np.arange(len(nodes))
    autos = np.concatenate(
        [_correlograms(nodes, every[s], every[s], 0 * every[s], 0) for s in _batches(every.size)]
    )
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
    held = {
        index: (spikes.templates, np.ptp(spikes.templates, axis=1), spikes.channel_positions[:, :2])
        for index, spikes in enumerate(nodes.sortings.values())
        if spikes.templates is not None and spikes.channel_positions is not None
    }
    for i, j in ((i, j) for i in held for j in held if i < j):
        distances = np.linalg.norm(held[i][2][:, None] - held[j][2], axis=2)
        shared = np.flatnonzero(distances.min(axis=1) <= _SAME_SITE)
        sites = shared, distances.argmin(axis=1)[shared]
        rows = np.flatnonzero((nodes.sorting[a] == i) & (nodes.sorting[b] == j))
        if not (shared.size and rows.size):
            continue
        ends = list(zip((i, j), (nodes.row[a[rows]], nodes.row[b[rows]]), sites, strict=True))
        strength = sum(_normalised(held[s][1][units][:, own], np.inf) for s, units, own in ends)
        best = np.argsort(-np.asarray(strength), axis=1, kind="stable")[:, :_CHANNELS]
        first, second = (held[s][0][units[:, None], :, own[best]] for s, units, own in ends)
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
