"""How good each unit of one sorting looks, without ground truth."""

import numpy as np
import pandas as pd
from numba import njit

from spikeassay.consensus.metrics.waveforms import Signal, template_peaks, with_waveforms
from spikeassay.consensus.sweep.nodes import DEFAULT_RATE
from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.ecosystem import SpikesLike, as_spikes
from spikeassay.core.errors import InputError
from spikeassay.core.spikes import Spikes
from spikeassay.core.traces import Traces

CENSORED, REFRACTORY = 0.2e-3, 1e-3
"""The default periods, in seconds."""

_PRESENCE_BIN = 60.0  # seconds
_BURST = 4e-3  # seconds after a spike during which the next one may be smaller


def quality(
    spikes: SpikesLike,
    *,
    traces: Traces | Array | None = None,
    duration: float | None = None,
    censored: float = CENSORED,
    refractory: float = REFRACTORY,
    k: float = 2.5,
) -> pd.DataFrame:
    """Measure the quality of each unit of a sorting.

    Parameters
    ----------
    spikes
        Spike times are enough for all but ``snr`` and ``sd_ratio``.
    traces
        The raw recording, on any scale; see `with_waveforms`.
    duration
        In seconds. By default that of the traces, or else from the first spike to the last.
    censored, refractory
        In seconds: the sorter cannot tell spikes apart below the first, and a neuron cannot fire
        twice within the second.
    k
        How many missed spikes one false spike is worth.

    Returns
    -------
    pandas.DataFrame
        A row a unit, NaN where undefined, with ``attrs["notes"]``:

        - ``n_spikes``, and ``firing_rate`` in Hz;
        - ``contamination``: the share C of spikes that are not the neuron's (Llobet et al. 2022);
        - ``presence_ratio``: the share of whole minutes that hold a spike;
        - ``synchrony_2``, ``_4``, ``_8``: the share of spikes on a sample with that many or more;
        - ``snr``: the template's peak over its channel's noise (MAD / 0.6745);
        - ``sd_ratio``: the amplitudes' spread over the noise's, 1 for a clean unit;
        - ``quality_score``: N (1 - (k + 1) C).
    """
    spikes = as_spikes(spikes)
    check_periods(censored, refractory)
    if spikes.trial_ids is not None:
        raise InputError("The spike times count from each trial's start. Give them one clock.")
    rate, sizes = spikes.sample_rate or DEFAULT_RATE, spikes.n_spikes
    samples = np.rint(spikes.times * rate).astype(np.int64)
    signal = None if traces is None else Signal.of(spikes, traces)
    start, seconds, notes = _extent(spikes, signal, duration)
    share = contamination(
        samples, spikes.offsets, seconds * rate, censored * rate, refractory * rate
    )
    snr = sd_ratio = np.full(spikes.n_units, np.nan)
    if traces is None or signal is None:
        notes.append("SNR and SD ratio need the raw traces, and are NaN.")
    else:
        snr, sd_ratio = _against_noise(with_waveforms(spikes, traces), signal)
    if seconds < 0.99 * _PRESENCE_BIN:
        notes.append("The recording is shorter than a minute, so the presence ratio is NaN.")
    columns = {
        "n_spikes": sizes,
        "firing_rate": sizes / (seconds or np.nan),
        "contamination": share,
        "presence_ratio": _presence(spikes, start, seconds),
        **_synchrony(samples, sizes),
        "snr": snr,
        "sd_ratio": sd_ratio,
        "quality_score": sizes * (1 - (k + 1) * share),
    }
    table = pd.DataFrame(columns, index=spikes.units.index)
    table.attrs["notes"] = tuple(notes)
    return table


def check_periods(censored: float, refractory: float) -> None:
    """Refuse periods that are out of order, or look like milliseconds."""
    if not 0 <= censored < refractory < 0.05:
        raise InputError(
            f"The censored and refractory periods are {censored:g} and {refractory:g} s. Give "
            "seconds, with 0 <= censored < refractory < 0.05."
        )


def within(lags: Array, limit: float) -> Floats:
    """The chance that two spikes are at most `limit` apart, given their lag in whole samples.

    Rounding both times adds an error that is triangular on [-1, 1].
    """
    edges = np.clip([limit - lags, -limit - lags], -1, 1)
    upper, lower = edges - edges * np.abs(edges) / 2
    return np.asarray(upper - lower)


def contamination(
    samples: Ints,
    offsets: Ints,
    duration: float,
    censored: float,
    refractory: float,
    *,
    count_censored: bool = False,
) -> Floats:
    """Each train's share of independent stray spikes; NaN below two spikes. Times in samples."""
    lags = np.arange(int(refractory) + 2)
    weights = within(lags, refractory) - (0 if count_censored else within(lags, censored))
    violations = _weigh_close_pairs(samples, offsets, weights)
    n = np.where(np.diff(offsets) > 1, np.diff(offsets), np.nan)
    ratio = violations * (duration - 2 * n * censored) / (n**2 * (refractory - censored))
    return np.asarray(1 - np.sqrt(np.clip(1 - ratio, 0, 1)))


def _extent(
    spikes: Spikes, signal: Signal | None, duration: float | None
) -> tuple[float, float, list[str]]:
    """The recording's start and length in seconds, and what was assumed."""
    if duration is None and signal is not None:
        return 0.0, len(signal.data) / signal.sample_rate, []
    first, last = (spikes.times.min(), spikes.times.max()) if spikes.times.size else (0.0, 0.0)
    if duration is None:
        note = f"The duration is taken from the first spike to the last: {last - first:,.1f} s."
        return first, last - first, [note]
    if not duration >= 0.99 * (last - first) or duration <= 0:
        raise InputError(
            f"The duration is {duration:g} s, but the spikes span {last - first:g} s. Give the "
            "recording's length in seconds."
        )
    return (0.0 if first >= 0 and last <= 1.01 * duration else first), duration, []


def _presence(spikes: Spikes, start: float, seconds: float) -> Floats:
    # A last minute that lacks a moment, as when the length comes from the spikes, still counts.
    n_bins = int(seconds / _PRESENCE_BIN + 0.01)
    if not n_bins:
        return np.full(spikes.n_units, np.nan)
    edges = start + _PRESENCE_BIN * np.arange(n_bins + 1)
    return np.array([np.mean(np.diff(train.searchsorted(edges)) > 0) for train in spikes.trains()])


def _synchrony(samples: Ints, sizes: Ints) -> dict[str, Floats]:
    _, sample, counts = np.unique(samples, return_inverse=True, return_counts=True)
    unit, crowd = np.repeat(np.arange(sizes.size), sizes), counts[sample]
    total = np.where(sizes > 0, sizes, np.nan)
    return {
        f"synchrony_{least}": np.bincount(unit[crowd >= least], minlength=sizes.size) / total
        for least in (2, 4, 8)
    }


def _against_noise(spikes: Spikes, signal: Signal) -> tuple[Floats, Floats]:
    """SNR and SD ratio, of spikes whose waveforms were measured from `signal`."""
    assert spikes.templates is not None and spikes.amplitudes is not None
    _, channel, peak = template_peaks(spikes.templates)
    robust, plain = signal.noise(channel)
    waveform = spikes.templates[np.arange(spikes.n_units), :, channel]
    covered = spikes.n_spikes * waveform.shape[1] / len(signal.data)
    own = covered * np.mean(waveform**2, axis=1) - (covered * waveform.mean(axis=1)) ** 2
    background = np.where((plain**2 > own) & (peak != 0), plain**2 - own, np.nan)
    spread = amplitude_spread(spikes, spikes.amplitudes)
    snr = np.abs(peak) / np.where((robust > 0) & (peak != 0), robust, np.nan)
    return snr, spread / np.sqrt(background)


def amplitude_spread(spikes: Spikes, amplitudes: Array) -> Floats:
    """Each unit's standard deviation of amplitude, from successive spikes so as to ignore drift."""
    spread = np.full(spikes.n_units, np.nan)
    for unit, train in enumerate(spikes.trains()):
        own = amplitudes[spikes.offsets[unit] : spikes.offsets[unit + 1]]
        if (rested := own[np.diff(train, prepend=-np.inf) > _BURST]).size > 2:
            spread[unit] = np.diff(rested.astype(np.float64)).std() / np.sqrt(2)
    return spread


@njit(cache=True, nogil=True)
def _weigh_close_pairs(samples: Ints, offsets: Ints, weights: Floats) -> Floats:
    """Sum ``weights[lag]`` over all pairs of spikes of each train."""
    totals = np.zeros(offsets.size - 1)
    for train in range(totals.size):
        for i in range(offsets[train], offsets[train + 1]):
            j = i + 1
            while j < offsets[train + 1] and samples[j] - samples[i] < weights.size:
                totals[train] += weights[samples[j] - samples[i]]
                j += 1
    return totals
