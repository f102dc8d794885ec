"""Templates, amplitudes and noise, measured from raw traces.

Filtering is linear, so the recording itself is never filtered: a template is the filtered mean of
raw snippets, and an amplitude is one dot product with the filter's taps.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.core.ecosystem import SpikesLike, as_spikes
from spikeassay.core.errors import InputError
from spikeassay.core.kernels import kernel
from spikeassay.core.logbook import state_method
from spikeassay.core.spikes import Spikes
from spikeassay.core.traces import Rows, Traces

BEFORE, AFTER = 1e-3, 2e-3
"""A template's extent about the spike's time, in seconds."""

_BAND = (250.0, 6000.0)  # Hz; keeps spikes, and removes field potentials and most noise above them
_SNIPPETS = 300  # for each template; their mean has under 6% of the noise
_NOISE_PIECES, _NOISE_SAMPLES = 100, 2048  # stretches of the file, and their length
_MAD_PER_SD = 0.6745  # of a Gaussian
_MOST_OVERRUN = 0.01  # of the spikes: sorters pad their last batch, and find a few in the padding
_AT_ONCE = 2**18  # voltages that are gathered for one product; they stay in the cache
_STRETCH = 2**15  # samples that are asked of a file at once: about one compressed chunk

# What `holds_spikes` looks at: enough for a sure answer, in seconds of a compressed file.
_N_UNITS, _N_PARTS, _SPIKES_A_PART, _SPIKES_A_UNIT = 20, 5, 600, 40
_FEWEST_A_PART, _FEWEST_TESTED = 60, 5
_CONTROL_LAGS = np.array([-43, -31, -19, -11, -7, 7, 13, 23, 37, 47]) * 1e-3  # s; share no period
_STANDS_OUT = 2.0  # noise SDs. Sorters detect at four or more, but after cleaning the traces.
_LEAST_SHARE = 1 / 3  # of the spikes must stand out; by chance, 2 to 10% do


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
    samples = signal.samples(spikes)
    templates = signal.templates(samples, spikes.offsets)
    unit = np.repeat(np.arange(spikes.n_units, dtype=np.int32), spikes.n_spikes)
    amplitudes = signal.amplitudes(samples, unit, templates)
    return replace(spikes, templates=templates, amplitudes=amplitudes)


def holds_spikes(sorting: SpikesLike, traces: Traces | Array) -> bool:
    """Whether the traces show spikes at a sorting's times, from its start to its end.

    Up to 20 of the more active units are looked at in each fifth of the recording. Half of a
    unit's spikes there give its peak's channel, lag and sign. Of the other spikes, a third must
    exceed two standard deviations of the noise at that peak. Another recording fails this, and so
    does the right one read with the wrong number of channels. Channels in the wrong order pass.

    Parameters
    ----------
    sorting
        With a sample rate.
    traces
        As for `with_waveforms`.

    Returns
    -------
    bool
        False too if the spikes are too few to tell: about ten are needed.

    Raises
    ------
    InputError
        If the traces do not fit the sorting's channels or length.

    Examples
    --------
    >>> traces = np.random.default_rng(0).normal(0, 10, (60_000, 2))
    >>> samples = np.arange(500, 59_000, 997)
    >>> traces[samples, 1] -= 80
    >>> spikes = sa.Spikes.from_trains([samples / 30_000], sample_rate=30_000)
    >>> sa.consensus.holds_spikes(spikes, sa.Traces(traces, filtered=True))
    True
    >>> sa.consensus.holds_spikes(spikes, sa.Traces(traces[::-1], filtered=True))
    False
    """
    spikes = as_spikes(sorting)
    signal = Signal.of(spikes, traces)
    if not spikes.times.size:
        return False
    active = np.argsort(-spikes.n_spikes, kind="stable")[: max(spikes.n_units // 2, _N_UNITS)]
    spikes = spikes.select(active[_spread(active.size, _N_UNITS)])
    samples, unit = signal.samples(spikes), np.repeat(np.arange(spikes.n_units), spikes.n_spikes)
    n_parts = min(max(samples.size // _FEWEST_A_PART, 1), _N_PARTS)
    for part in np.array_split(np.argsort(samples, kind="stable"), n_parts):
        middle = np.sort(part[max(part.size - _SPIKES_A_PART, 0) // 2 :][:_SPIKES_A_PART])
        # Bytes of another type, read as floats, overflow.
        with np.errstate(all="ignore"):
            seen = _stand_out(signal, samples[middle], unit[middle])
        if seen.size < _FEWEST_TESTED or seen.mean() < _LEAST_SHARE:
            return False
    return True


def _stand_out(signal: Signal, samples: Ints, unit: Ints) -> Bools:
    """Test every other spike at the peak of the rest. The spikes come unit after unit."""
    trains = [own[:_SPIKES_A_UNIT] for own in np.split(samples, np.flatnonzero(np.diff(unit)) + 1)]
    fitted, tested = [own[::2] for own in trains], [own[1::2] for own in trains]
    templates = signal.templates(np.concatenate(fitted), np.cumsum([0, *map(len, fitted)]))
    unit = np.repeat(np.arange(len(trains)), list(map(len, tested)))
    lags = np.rint(np.append(0, _CONTROL_LAGS) * signal.sample_rate).astype(np.int64)
    times = np.concatenate(tested)[:, None] + lags
    values = signal.amplitudes(times.ravel(), unit.repeat(lags.size), templates)
    values, noise = values.reshape(times.shape), np.empty(unit.size)
    for row in np.unique(unit):
        noise[unit == row] = np.median(np.abs(values[unit == row, 1:])) / _MAD_PER_SD
    return np.asarray(values[:, 0] > _STANDS_OUT * noise)


def _spread(n: int, most: int) -> Ints:
    """Choose up to `most` of `n` positions, evenly."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.int64)


def template_peaks(templates: Array) -> tuple[Ints, Ints, Array]:
    """The sample, the channel and the signed value of each template's largest excursion."""
    units = np.arange(len(templates))
    channel = np.maximum(templates.max(axis=1), -templates.min(axis=1)).argmax(axis=1)
    sample = np.abs(templates[units, :, channel]).argmax(axis=1)
    return sample, channel, templates[units, sample, channel]


@dataclass(frozen=True, eq=False)
class Signal:
    """Traces that fit a sorting, with the taps of their filter."""

    data: Rows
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
        seconds = spikes.t_start + len(traces.data) / rate
        if np.count_nonzero(spikes.times > seconds + AFTER) > _MOST_OVERRUN * spikes.times.size:
            raise InputError(
                f"The traces end at {seconds:,.1f} s and the spikes at {spikes.times.max():,.1f} "
                "s. Give the file that was sorted, with its number of channels and data type."
            )
        taps = np.ones(1) if traces.filtered else _band_pass(rate)
        data = np.asarray(traces.data) if isinstance(traces.data, np.ndarray) else traces.data
        return cls(data, columns, taps, rate)

    @property
    def extent(self) -> tuple[int, int]:
        """A template's samples before the spike, and its length."""
        before = round(BEFORE * self.sample_rate)
        return before, before + round(AFTER * self.sample_rate)

    def samples(self, spikes: Spikes) -> Ints:
        """Each spike's row of the traces."""
        return np.rint((spikes.times - spikes.t_start) * self.sample_rate).astype(np.int64)

    def templates(self, samples: Ints, offsets: Ints) -> Array:
        """Mean filtered waveforms ``(unit, sample, channel)``; zero for a unit without spikes."""
        before, width = self.extent
        length, chosen = width + self.taps.size - 1, {}
        for unit in range(offsets.size - 1):
            starts = samples[offsets[unit] : offsets[unit + 1]] - before - self.taps.size // 2
            if (starts := starts[(starts >= 0) & (starts + length <= len(self.data))]).size:
                chosen[unit] = starts[_spread(starts.size, _SNIPPETS)].tolist()
        templates = np.zeros((offsets.size - 1, width, self.columns.size), np.float32)
        # One unit's sum stays in the cache; but a compressed file must be passed over only once.
        is_mapped = isinstance(self.data, np.ndarray)
        for units in [[unit] for unit in chosen] if is_mapped else [list(chosen)]:
            totals = {unit: np.zeros((length, self.data.shape[1])) for unit in units}
            for start, unit in sorted((s, each) for each in units for s in chosen[each]):
                totals[unit] += self.data[start : start + length]
            for unit, total in totals.items():
                templates[unit] = self._filtered(total[:, self.columns] / len(chosen[unit]))
        return templates

    def amplitudes(self, samples: Ints, unit: Array, templates: Array) -> Array:
        """Each spike's voltage at its template's peak, signed so that the peak is positive."""
        lag, channel, peak = template_peaks(templates)
        at = samples + (lag - self.extent[0])[unit]
        order, voltages = np.argsort(at, kind="stable"), np.empty(at.size, np.float32)
        for batch, values in self.project(
            at[order], unit[order], channel[:, None], np.ones((1, 1))
        ):
            voltages[order[batch]] = values.ravel()
        return np.asarray(voltages * np.sign(peak)[unit])

    def project(
        self, starts: Ints, unit: Array, channels: Ints, shapes: Array
    ) -> Iterator[tuple[slice, Array]]:
        """Multiply filtered snippets by waveforms, in one pass over the file.

        `starts` ascend, `channels` is ``(unit, channel)`` and `shapes` ``(shape, sample)``. Yields
        batches of spikes, each with its products ``(spike, shape, channel)``.
        """
        filters = np.array([np.convolve(shape, self.taps) for shape in shapes], np.float32)
        length, columns = filters.shape[1], np.ascontiguousarray(self.columns[channels])
        first, most = 0, max(_AT_ONCE // (length * columns.shape[1]), 1)
        while first < starts.size:
            near = starts[first : first + most] - self.taps.size // 2
            if not _is_plain(self.data):
                near = near[near < near[0] + _STRETCH]
            top = min(max(near[0], 0), len(self.data) - 1)
            block = np.asarray(self.data[top : max(near[-1] + length, top + 1)])
            block = block if _is_plain(block) else block.astype(np.float32)
            batch = slice(first, first := first + near.size)
            snippets = _gather(block, near - top, columns[unit[batch]], length)
            products = snippets.reshape(-1, length) @ filters.T
            yield batch, products.reshape(near.size, -1, len(filters)).swapaxes(1, 2)

    def noise(self, channels: Ints) -> tuple[Floats, Floats]:
        """Each channel's robust (MAD) and plain standard deviation, from pieces spread evenly."""
        columns, back = np.unique(self.columns[channels], return_inverse=True)
        length = min(_NOISE_SAMPLES + self.taps.size, len(self.data))
        deviations, variances = [], []
        for start in np.linspace(0, len(self.data) - length, _NOISE_PIECES).astype(np.int64):
            piece = self._filtered(self.data[start : start + length][:, columns].astype(float))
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


def _is_plain(data: Rows) -> bool:
    """Whether a kernel can read the data where they lie."""
    return isinstance(data, np.ndarray) and data.dtype.isnative and data.dtype != np.float16


@kernel
def _gather(data: Array, starts: Ints, columns: Ints, length: int) -> Array:
    """Cut snippets ``(spike, channel, sample)``; the data's first and last samples extend."""
    snippets = np.empty((starts.size, columns.shape[1], length), np.float32)
    for spike in range(starts.size):
        for channel, column in enumerate(columns[spike]):
            for i in range(length):
                row = min(max(starts[spike] + i, 0), len(data) - 1)
                snippets[spike, channel, i] = data[row, column]
    return snippets
