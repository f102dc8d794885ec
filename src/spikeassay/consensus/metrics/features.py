"""What a curator looks at in Phy: each spike's principal components, and similar templates."""

import numpy as np

from spikeassay.consensus.metrics.waveforms import Signal, template_peaks
from spikeassay.core.arrays import Array, Ints
from spikeassay.core.spikes import Spikes
from spikeassay.core.traces import Traces

N_COMPONENTS = 3  # as many as Phy's feature view shows
_N_CHANNELS = 10  # for each unit, as in Kilosort 4
_N_FITTED, _N_RUNS = 2000, 20  # spikes that give the components, in few runs of a compressed file
_LARGEST_LAG = 0.25e-3  # seconds; the parts of a split neuron may be aligned this differently
_N_STRONGEST = 32  # channels of a template are compared; the rest add only noise and time


def feature_channels(spikes: Spikes) -> Ints:
    """Each unit's peak channel and those nearest to it, ``(unit, channel)``, its shank first."""
    assert spikes.templates is not None and spikes.channel_positions is not None
    positions, (_, peak, _) = spikes.channel_positions, template_peaks(spikes.templates)
    shanks = np.zeros(len(positions)) if spikes.channel_shanks is None else spikes.channel_shanks
    distances = np.linalg.norm(positions[peak, None] - positions, axis=2)
    return np.lexsort((distances, shanks[peak, None] != shanks))[:, :_N_CHANNELS]


def fill_features(out: Array, spikes: Spikes, traces: Traces, channels: Ints) -> None:
    """Project every spike on the principal waveforms, on each of its unit's `channels`.

    `out` is ``(spike, component, channel)``, with the spikes in order of time. It may be a file.
    """
    signal = Signal.of(spikes, traces)
    before, width = signal.extent
    samples = signal.samples(spikes)
    order = np.argsort(samples, kind="stable")
    unit = np.repeat(np.arange(spikes.n_units, dtype=np.int32), spikes.n_spikes)[order]
    starts = samples[order] - before
    runs = np.array_split(np.arange(starts.size), _N_RUNS)
    fitted = np.concatenate([run[: _N_FITTED // _N_RUNS] for run in runs])
    batches = signal.project(starts[fitted], unit[fitted], channels[:, :1], np.eye(width))
    waveforms = np.nan_to_num(np.concatenate([values[..., 0] for _, values in batches]))
    # Not centred, as in Kilosort, so that the first component is a spike's size.
    _, vectors = np.linalg.eigh(waveforms.T.astype(np.float64) @ waveforms)
    components = vectors.T[::-1][:N_COMPONENTS]
    components *= np.where(components @ waveforms.mean(axis=0) < 0, -1, 1)[:, None]
    for batch, values in signal.project(starts, unit, channels, components):
        out[batch] = values


def similar_templates(templates: Array, sample_rate: float) -> Array:
    """The cosine between each two templates, at the best small lag; zero for a blank one."""
    templates = np.nan_to_num(templates).astype(np.float32, copy=False)
    peaks = np.abs(templates).max(axis=1)
    is_strong = (peaks > 0) & ((-peaks).argsort(axis=1).argsort(axis=1) < _N_STRONGEST)
    channels = [(np.flatnonzero(own), templates[own, :, i]) for i, own in enumerate(is_strong.T)]
    best = np.zeros((len(templates),) * 2, np.float32)
    for lag in range(min(round(_LARGEST_LAG * sample_rate) + 1, templates.shape[1])):
        products = np.zeros_like(best)
        for units, waves in channels:
            products[np.ix_(units, units)] += waves[:, lag:] @ waves[:, : waves.shape[1] - lag].T
        best = np.maximum(best, products)
    norms = np.sqrt(np.where(best.diagonal() > 0, best.diagonal(), 1))
    return np.asarray(np.maximum(best, best.T) / np.outer(norms, norms)).clip(0, 1)
