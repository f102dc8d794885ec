"""Templates, amplitudes and noise, measured from raw traces.

Filtering is linear, so the recording itself is never filtered: a template is the filtered mean of
raw snippets, and an amplitude is one dot product with the filter's taps.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.ecosystem import SpikesLike, as_spikes
from spikeassay.core.errors import InputError
from spikeassay.core.kernels import kernel
from spikeassay.core.logbook import state_method
from spikeassay.core.spikes import Spikes
from spikeassay.core.traces import Traces

BEFORE, AFTER = 1e-3, 2e-3
"""A template's extent about the spike's time, in seconds."""

_BAND = (250.0, 6000.0)  # Hz; keeps spikes, and removes field potentials and most noise above them
_SNIPPETS = 300  # for each template; their mean has under 6% of the noise
_NOISE_PIECES, _NOISE_SAMPLES = 100, 2048  # stretches of the file, and their length
_MAD_PER_SD = 0.6745  # of a Gaussian
_MOST_OVERRUN = 0.01  # of the spikes: sorters pad their last batch, and find a few in the padding


def with_waveforms(sorting: SpikesLike, traces: Traces | Array) -> Spikes:
    """Replace a sorting's templates and amplitudes by ones measured from the raw traces.

    Templates run from -1 to +2 ms and average up to 300 spikes, spread over the train. A spike's
    amplitude is the voltage at the sample and channel of its template's peak, signed so that the
    peak is positive. Both are on the traces' own scale, after a Gaussian band-pass of 250 to
    6000 Hz unless the traces are marked as filtered.

    Parameters
    ----------
    sorting
        With a sample rate.
    traces
        A ``(sample, channel)`` array or memory map, or `Traces` to add a channel map. Only
        snippets about the spikes are read, so memory does not grow with the file.

    Returns
    -------
    Spikes
        The same spikes, with ``templates`` ``(unit, sample, channel)`` and ``amplitudes``.

    Raises
    ------
    InputError
        If the traces do not fit the sorting's channels or length.

    Examples
    --------
    >>> traces = np.zeros((30_000, 2))
    >>> traces[[3_000, 15_000], 1] = -80, -120
    >>> spikes = sa.Spikes.from_trains([[0.1, 0.5]], sample_rate=30_000)
    >>> sa.consensus.with_waveforms(spikes, sa.Traces(traces, filtered=True)).amplitudes
    array([ 80., 120.], dtype=float32)
    """
    spikes = as_spikes(sorting)
    signal = Signal.of(spikes, traces)
    band = "" if signal.taps.size == 1 else f", band-passed from {_BAND[0]:g} to {_BAND[1]:g} Hz"
    state_method(f"Templates and amplitudes were measured on the raw traces{band}.")
    samples = np.rint((spikes.times - spikes.t_start) * signal.sample_rate).astype(np.int64)
    templates = signal.templates(samples, spikes.offsets)
    lag, channel, peak = template_peaks(templates)
    unit = np.repeat(np.arange(spikes.n_units, dtype=np.int32), spikes.n_spikes)
    # In time order, so that the file is passed over once.
    order = np.argsort(samples, kind="stable")
    samples += (lag - round(BEFORE * signal.sample_rate))[unit]
    voltages = _voltages(signal.data, samples, signal.columns[channel][unit], order, signal.taps)
    return replace(spikes, templates=templates, amplitudes=voltages * np.sign(peak)[unit])


def template_peaks(templates: Array) -> tuple[Ints, Ints, Array]:
    """The sample, the channel and the signed value of each template's largest excursion."""
    units = np.arange(len(templates))
    channel = np.maximum(templates.max(axis=1), -templates.min(axis=1)).argmax(axis=1)
    sample = np.abs(templates[units, :, channel]).argmax(axis=1)
    return sample, channel, templates[units, sample, channel]


@dataclass(frozen=True, eq=False)
class Signal:
    """Traces that fit a sorting, with the taps of their filter."""

    data: Array
    columns: Ints
    taps: Floats
    sample_rate: float

    @classmethod
    def of(cls, spikes: Spikes, traces: Traces | Array) -> Signal:
        """Check that the traces can be those of this sorting."""
        traces = traces if isinstance(traces, Traces) else Traces(traces)
        rate, columns, positions = spikes.sample_rate, traces.columns, spikes.channel_positions
        if not rate:
            raise InputError("The spikes have no sample rate. Give them that of the traces.")
        if positions is not None and len(positions) != columns.size:
            raise InputError(
                f"The traces have {columns.size} channels and the sorting has {len(positions)}. "
                "Say which columns were sorted, with Traces(data, channels)."
            )
        seconds = len(traces.data) / rate
        if np.count_nonzero(spikes.times > seconds + AFTER) > _MOST_OVERRUN * spikes.times.size:
            raise InputError(
                f"The traces end at {seconds:,.1f} s and the spikes at {spikes.times.max():,.1f} "
                "s. Give the file that was sorted, with its number of channels and data type."
            )
        taps = np.ones(1) if traces.filtered else _band_pass(rate)
        return cls(np.asarray(traces.data), columns, taps, rate)

    def templates(self, samples: Ints, offsets: Ints) -> Array:
        """Mean filtered waveforms ``(unit, sample, channel)``; zero for a unit without spikes."""
        before, after = round(BEFORE * self.sample_rate), round(AFTER * self.sample_rate)
        length = before + after + self.taps.size - 1
        templates = np.zeros((offsets.size - 1, before + after, self.columns.size), np.float32)
        for template, train in zip(templates, np.split(samples, offsets[1:-1]), strict=False):
            starts = train - before - self.taps.size // 2
            starts = starts[(starts >= 0) & (starts + length <= len(self.data))]
            if starts.size:
                chosen = np.linspace(0, starts.size - 1, min(starts.size, _SNIPPETS)).round()
                total = np.zeros((length, self.data.shape[1]))
                for start in starts[chosen.astype(np.int64)]:
                    total += self.data[start : start + length]
                template[:] = self._filtered(total[:, self.columns] / chosen.size)
        return templates

    def noise(self, channels: Ints) -> tuple[Floats, Floats]:
        """Each channel's robust (MAD) and plain standard deviation, from pieces spread evenly."""
        columns, back = np.unique(self.columns[channels], return_inverse=True)
        length = min(_NOISE_SAMPLES + self.taps.size, len(self.data))
        deviations, variances = [], []
        for start in np.linspace(0, len(self.data) - length, _NOISE_PIECES).astype(np.int64):
            piece = self._filtered(self.data[start : start + length, columns].astype(np.float64))
            deviations.append(np.median(np.abs(piece - np.median(piece, axis=0)), axis=0))
            variances.append(piece.var(axis=0))
        robust = np.median(deviations, axis=0) / _MAD_PER_SD
        return robust[back], np.sqrt(np.mean(variances, axis=0))[back]

    def _filtered(self, block: Floats) -> Floats:
        """Filter along the first axis, keeping the samples that all taps cover."""
        if self.taps.size == 1:
            return block
        n = fft.next_fast_len(len(block), real=True)
        spectrum = fft.rfft(block, n, axis=0) * fft.rfft(self.taps, n)[:, None]
        return np.asarray(fft.irfft(spectrum, n, axis=0)[self.taps.size - 1 : len(block)])


def _band_pass(rate: float) -> Floats:
    """The taps whose gain is the difference of two Gaussians, with widths `_BAND`."""
    n_taps = 2 * int(np.ceil(4 * rate / (2 * np.pi * _BAND[0]))) + 1  # ±4 sd of the wider Gaussian
    frequencies = np.fft.rfftfreq(n_taps, 1 / rate)
    slow, fast = (np.exp(-0.5 * (frequencies / edge) ** 2) for edge in _BAND)
    return np.fft.fftshift(np.fft.irfft(fast - slow, n_taps))


@kernel
def _voltages(data: Array, samples: Ints, columns: Ints, order: Ints, taps: Floats) -> Array:
    """Filter the data at one sample and column a spike; the first and last samples extend."""
    voltages = np.empty(samples.size, np.float32)
    for spike in order:
        start, total = samples[spike] - taps.size // 2, 0.0
        for i in range(taps.size):
            total += taps[i] * data[min(max(start + i, 0), len(data) - 1), columns[spike]]
        voltages[spike] = total
    return voltages
