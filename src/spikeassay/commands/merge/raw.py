"""The raw recording that the sortings' folders name, and the waveforms that it gives."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spikeassay.consensus import with_waveforms
from spikeassay.core.logbook import note
from spikeassay.core.spikes import Spikes
from spikeassay.core.traces import Traces
from spikeassay.io import RawBinary, find_raw
from spikeassay.io.phy.folder import is_phy

_OVERRUN = 1.0  # seconds; some sorters place their last spikes a little beyond the end
_SAME_SITE = 0.01  # µm; positions that differ by less were only rounded differently


def choose_raw(sources: Sequence[Path], sortings: Sequence[Spikes]) -> RawBinary | None:
    """Choose the least processed of the named binaries that are long enough for the spikes."""
    usable = []
    for source, spikes in zip(sources, sortings, strict=True):
        if is_phy(source) and (raw := find_raw(source)) and spikes.sample_rate:
            if spikes.times.max(initial=0) > raw.n_samples / spikes.sample_rate + _OVERRUN:
                note(f"{raw.paths[0].name} ends before the spikes do, and was not used.")
            else:
                usable.append(raw)
    if not usable:
        return None
    raw = min(usable, key=lambda r: (r.hp_filtered, -r.channel_map.size, r.paths))
    if len(raw.paths) > 1:
        note("The raw recording is in several files: nothing was measured on it.")
    else:
        note(f"Templates, amplitudes and noise are from {raw.paths[0].name}.")
    return raw


def traces_of(raw: RawBinary | None) -> Traces | None:
    """Map the recording into memory, if it is one file."""
    if raw is None or len(raw.paths) > 1:
        return None
    data = np.memmap(raw.paths[0], raw.dtype, "r", raw.offset, (raw.n_samples, raw.n_channels))
    return Traces(data, raw.channel_map, raw.hp_filtered)


def measured(spikes: Spikes, raw: RawBinary | None) -> Spikes:
    """Take templates and amplitudes from the raw file, if there is one."""
    if raw is None or spikes.sample_rate is None:
        return spikes
    templates, own, positions = spikes.templates, spikes.channel_positions, raw.channel_positions
    if traces := traces_of(raw):
        return with_waveforms(replace(spikes, templates=None, channel_positions=positions), traces)
    # Phy shows the traces only if the templates lie on the raw file's channels.
    if templates is not None and own is not None:
        templates = templates @ (np.linalg.norm(own[:, None] - positions, axis=2) < _SAME_SITE)
    return replace(spikes, templates=templates, channel_positions=positions)
