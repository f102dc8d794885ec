"""Each merged unit beside its members: the input units that hold its spikes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from spikeassay.consensus import Merged
from spikeassay.core.align import spike_lags
from spikeassay.core.arrays import Array, Floats
from spikeassay.core.spikes import Spikes
from spikeassay.core.windows import EDGE
from spikeassay.report.page import Browser, Column, Row
from spikeassay.report.panels import PALETTE, Axis, Bars, Lines, Panel

# What bounds the page's size, and the time to make it.
_MOST_DRAWN_UNITS = 2000
_ALL_REFERENCE_SPIKES = 6_000_000  # shared equally among the correlograms
_EPOCHS, _CHANNELS = 40, 4

# Bins widen away from zero, where detail matters less than noise does.
_HALF_EDGES_MS = np.array([0.5, 1.5, 2.5, 4.0, 6.0, 9.0, 13.0, 18.0, 25.0])
_EDGES_MS = np.concatenate([-_HALF_EDGES_MS[::-1], _HALF_EDGES_MS])
_LAGS_MS = (_EDGES_MS[1:] + _EDGES_MS[:-1]) / 2
_WAVE_TIMES = np.linspace(-0.8e-3, 1.6e-3, 37)  # about the peak
_MERGED = "#c9d0d9"  # pale, so that the members' lines show on it

# Column of units.csv: heading, format, meaning.
_COLUMNS = {
    "predicted_accuracy": ("Predicted accuracy", ".2f", "matches / (true + found − matches)"),
    "predicted_precision": ("Predicted precision", ".2f", "the share that is the neuron's own"),
    "n_sortings": ("Sortings", ".0f", "how many found it"),
    "n_spikes": ("Spikes", ".0f", "in the merged unit"),
    "firing_rate": ("Rate (Hz)", ".2f", "over the whole recording"),
    "contamination": ("Contamination", ".3f", "from refractory violations"),
    "presence_ratio": ("Presence", ".2f", "the share of minutes with a spike"),
    "snr": ("SNR", ".1f", "the template's peak over the noise"),
    "sd_ratio": ("SD ratio", ".2f", "the amplitudes' spread over the noise's"),
    "sources": ("Sources", "", "sorting:unit"),
}


@dataclass(frozen=True, eq=False)
class _Unit:
    """A row of a sorting, with its times on the merged clock."""

    name: str
    spikes: Spikes
    row: int
    shift: float = 0.0

    @property
    def train(self) -> Floats:
        return self.spikes.times[slice(*self.spikes.offsets[self.row : self.row + 2])] + self.shift


def unit_browser(merged: Merged, sortings: Mapping[str, Spikes]) -> Browser:
    """List the merged units, each with its members' waveforms, correlograms and rates."""
    spikes, units = merged.spikes, merged.spikes.units
    members = _members(merged)
    n_drawn = min(spikes.n_units, _MOST_DRAWN_UNITS)
    n_shown = sum(min(len(own), len(PALETTE)) for own in list(members.values())[:n_drawn])
    most = _ALL_REFERENCE_SPIKES // (n_drawn + 2 * n_shown)
    epochs = np.linspace(spikes.times.min(), spikes.times.max() + 1e-3, _EPOCHS + 1)
    rows = []
    for row, (unit, own) in enumerate(members.items()):
        shown = [_member(source, sortings) for source in own[: len(PALETTE)]]
        panels = _panels(_Unit("merged", spikes, row), shown, epochs, most) if row < n_drawn else []
        rows.append(Row(f"Unit {unit}", panels, " · ".join(_describe(s, unit) for s in own)))
    columns = [
        Column(title, units[name], spec, f"{name}: {meaning}")
        for name, (title, spec, meaning) in _COLUMNS.items()
        if name in units and units[name].notna().any()
    ]
    text = f"The first {n_drawn:,} have figures." if n_drawn < spikes.n_units else ""
    return Browser("Units", [Column("Unit", units.index), *columns], rows, text)


def _members(merged: Merged) -> dict[Hashable, list[Mapping[Hashable, Any]]]:
    """List each unit's rows of the table of sources, those that hold most of it first."""
    held = merged.sources.dropna(subset="merged_unit")
    held = held.sort_values("share_of_merged", ascending=False, kind="stable")
    by_name = {f"{row['sorting']}:{row['unit']}": row for row in held.to_dict("records")}
    units = merged.spikes.units
    members: dict[Hashable, list[Mapping[Hashable, Any]]] = {unit: [] for unit in units.index}
    for source in by_name.values():
        members[source["merged_unit"]].append(source)
    # A mixture is listed under the unit that holds most of it, but is a source of others too.
    for unit, names in units["sources"].items():
        named = (by_name[name] for name in names.split(", ") if name in by_name)
        members[unit] += [source for source in named if source["merged_unit"] != unit]
    return members


def _member(source: Mapping[Hashable, Any], sortings: Mapping[str, Spikes]) -> _Unit:
    spikes = sortings[source["sorting"]]
    row = spikes.units.index.get_loc(source["unit"])
    assert isinstance(row, int | np.integer)
    return _Unit(f"{source['sorting']}:{source['unit']}", spikes, row, source["shift_ms"] / 1e3)


def _describe(source: Mapping[Hashable, Any], unit: Hashable) -> str:
    name, home = f"{source['sorting']}:{source['unit']}", source["merged_unit"]
    if home != unit:
        return f"{name} mixes it with unit {home}"
    return f"{name} has {source['share_of_merged']:.0%} of it ({source['fate']})"


def _panels(unit: _Unit, members: list[_Unit], epochs: Floats, most: int) -> list[Panel]:
    train, trains = unit.train, [member.train for member in members]
    names = tuple(member.name for member in members)

    def lines(x: Array, rows: list[Floats]) -> tuple[Lines, ...]:
        return (Lines(x, np.array(rows), colors=PALETTE, labels=names),) if rows else ()

    def rates(times: Floats) -> Floats:
        return np.diff(np.searchsorted(times, epochs)) / np.diff(epochs)

    lag, time = Axis("Lag (ms)", (_EDGES_MS[0], _EDGES_MS[-1])), Axis("Time (s)")
    hertz = Axis("Spikes/s", zero=True)
    own = Bars(_EDGES_MS, _correlogram(train, train, most), color=_MERGED, label="merged")
    auto = lines(_LAGS_MS, [_correlogram(t, t, most) for t in trains])
    cross = lines(_LAGS_MS, [_correlogram(train, t, most) for t in trains])
    whole = Bars(epochs, rates(train), color=_MERGED, label="merged")
    parts = lines((epochs[1:] + epochs[:-1]) / 2, [rates(t) for t in trains])
    caption = "The merged unit about each member's spikes. Shared spikes, at zero, are left out."
    return [
        *_waveforms(unit, members),
        Panel("Autocorrelograms", lag, hertz, (own, *auto), "One neuron leaves a gap about zero."),
        Panel("Cross-correlograms", lag, hertz, cross, caption),
        Panel("Firing rate", time, hertz, (whole, *parts), "Drift fragments take turns."),
    ]


def _correlogram(train: Floats, reference: Floats, most: int) -> Floats:
    """The train's rate about up to `most` reference spikes, with nothing at lag zero."""
    events, edges = reference[:: ceil(reference.size / most)], _EDGES_MS / 1e3
    counts = np.histogram(spike_lags(train, events, (edges[0], edges[-1]))[1], edges - EDGE)[0]
    return np.where(_LAGS_MS == 0, np.nan, counts / (events.size * np.diff(edges)))


def _waveforms(unit: _Unit, members: list[_Unit]) -> list[Panel]:
    """Lay the members' templates side by side on the channels where the unit is largest."""
    templates, positions = unit.spikes.templates, unit.spikes.channel_positions
    if templates is None or positions is None:
        return []
    channels = np.argsort(-np.ptp(templates[unit.row], axis=0), kind="stable")[:_CHANNELS]
    places = positions[channels]
    waves = [(color, m.name, _wave(m, places)) for color, m in zip(PALETTE, members, strict=False)]
    drawn = [(color, name, wave) for color, name, wave in waves if wave is not None]
    if not drawn:
        return []
    colors, names, rows = zip(*drawn, strict=True)
    step = _WAVE_TIMES.size + 1
    ticks = (np.arange(len(places)) + 0.5) * step
    x = Axis("Channel (x, y in µm)", None, ticks, tuple(f"{p[0]:.0f},{p[1]:.0f}" for p in places))
    mark = Lines(np.arange(len(places) * step), np.array(rows), colors=colors, labels=names)
    caption = "2.4 ms on the largest channels, each member scaled to its own peak."
    return [Panel("Waveforms", x, Axis("Share of peak"), (mark,), caption)]


def _wave(member: _Unit, places: Floats) -> Floats | None:
    """A member's template at each place, aligned on its peak, with a gap after each."""
    spikes = member.spikes
    if spikes.templates is None or spikes.channel_positions is None or not spikes.sample_rate:
        return None
    distances = np.linalg.norm(places[:, None, :2] - spikes.channel_positions[:, :2], axis=2)
    template = np.nan_to_num(spikes.templates[member.row][:, distances.argmin(axis=1)])
    if not template.any():
        return None
    size = np.abs(template).max(axis=1)
    times = (np.arange(size.size) - size.argmax()) / spikes.sample_rate
    waves = np.full((len(places), _WAVE_TIMES.size + 1), np.nan)
    for place in np.flatnonzero(distances.min(axis=1) < 1):
        waves[place, :-1] = np.interp(_WAVE_TIMES, times, template[:, place], np.nan, np.nan)
    scaled: Floats = waves.ravel() / size.max()
    return scaled
