"""NWB's table of units: their spikes, where they lay, and when they were observed."""

from itertools import pairwise

import numpy as np
import pandas as pd

from spikeassay.core.arrays import TEXT, Floats
from spikeassay.core.errors import InputError
from spikeassay.core.intervals import ALWAYS, without
from spikeassay.core.limits import check_size
from spikeassay.core.logbook import note
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import to_seconds
from spikeassay.core.wording import counted, listed
from spikeassay.io.hints import Hints
from spikeassay.io.nwb.table import Contents, ElectrodeGroup, Table
from spikeassay.io.screening import note_dropped_times

_ELECTRODES = "/general/extracellular_ephys/electrodes"
_OWN_AREA = ("location", "brain_area", "brain_region")
_NO_AREA = ("", "unknown", "none", "n/a", "na", "nan")
# Outside these, in Hz, a resolution is no sampling period: writers also put -1 or the rate there.
_SLOWEST_CLOCK, _FASTEST_CLOCK = 1e3, 2e5


def read_units(contents: Contents, invalid: pd.DataFrame | None, hints: Hints) -> Spikes:
    """Read the file's spike trains; `invalid` is its table of invalid times."""
    table = _choose_table(contents)
    column = table.columns["spike_times"]
    check_size(contents.source, units=len(table), spikes=column.size)
    offsets = table.offsets("spike_times")
    stored = np.asarray(column.load()[: offsets[-1]], np.float64).ravel()
    rate = _sample_rate(column.resolution) if hints.sample_rate is None else hints.sample_rate
    times = to_seconds(stored, hints.time_unit or "s", rate, place=contents.source)
    units, _ = table.frame(skip=["spike_times", "obs_intervals", "electrodes"])
    if column.indices and (promised := int(column.indices[0].load().max())) > stored.size:
        note(
            f"The file is cut short: it lists {promised:,} spikes but holds {stored.size:,}, so "
            "the later units are empty."
        )
    electrodes, rows = _electrodes(contents, table, units)
    if "area" not in units and (areas := _areas(table, units, electrodes, rows)).notna().any():
        units = units.assign(area=areas.array)
    if units.index.has_duplicates:
        units = units.rename_axis("nwb_id").reset_index()
        note("Unit ids repeat: numbered the units by row, and kept the ids as nwb_id.")
    observed = _observed(table)
    if invalid is not None:
        gaps = _invalid_times(invalid, contents, _unit_groups(contents, table, electrodes, rows))
        observed = tuple(map(without, observed or [ALWAYS] * len(units), gaps))
    spikes = Spikes.from_ragged(times, offsets, units=units, observed=observed, sample_rate=rate)
    note_dropped_times(times.size, spikes)
    return spikes


def _choose_table(contents: Contents) -> Table:
    sorted_units = {
        path: table
        for path, table in contents.tables.items()
        if "spike_times" in table and "start_time" not in table and len(table)
    }
    if not sorted_units:
        raise InputError(
            f"{contents.source} has no table of units with spike times. Give an NWB file that "
            "holds sorted spikes, or the sorter's own folder."
        )
    if "/units" not in sorted_units and len(sorted_units) > 1:
        raise InputError(
            f"{contents.source} has several tables of units ({listed(sorted_units)}) and none at "
            "/units. Save the one to analyse as the file's units."
        )
    chosen = sorted_units.pop("/units" if "/units" in sorted_units else next(iter(sorted_units)))
    if sorted_units:
        note(f"Read /units, and not {listed(sorted_units)}.")
    return chosen


def _sample_rate(resolution: float | None) -> float | None:
    period = np.ravel(np.nan if resolution is None else resolution)
    if period.size != 1 or period.dtype.kind != "f":
        return None
    if not 1 / _FASTEST_CLOCK <= period[0] <= 1 / _SLOWEST_CLOCK:
        return None
    digits = 7 if np.float32(period[0]) == period[0] else 12  # as many as were written
    return float(f"{1 / float(period[0]):.{digits}g}")


def _observed(table: Table) -> tuple[Floats, ...] | None:
    if "obs_intervals" not in table or not table.columns["obs_intervals"].size:
        return None
    spans = np.asarray(table.columns["obs_intervals"].load(), np.float64).reshape(-1, 2)
    fires = np.diff(table.offsets("spike_times")) > 0
    bounds = pairwise(table.offsets("obs_intervals"))
    # A unit that has spikes was observed, so an empty list only means that nobody filled it in.
    return tuple(
        ALWAYS if a == b and fired else spans[a:b]
        for (a, b), fired in zip(bounds, fires, strict=True)
    )


def _electrodes(
    contents: Contents, table: Table, units: pd.DataFrame
) -> tuple[Table | None, list[list[int]]]:
    """Find the table of electrodes, and each unit's rows of it: only its peak's, if known."""
    electrodes = contents.tables.get(_ELECTRODES)
    rows: list[list[int]] = [[] for _ in range(len(table))]
    if name := next((name for name in ("max_electrode", "electrodes") if name in table), None):
        column = table.columns[name]
        if column.table is not None or name == "electrodes":
            electrodes = electrodes if column.table is None else column.table()
            held = column.load().astype(np.int64)
            rows = [held[a:b].ravel().tolist() for a, b in pairwise(table.offsets(name))]
    if electrodes is None:
        return None, [[] for _ in rows]
    if "peak_channel_id" in units:
        by_id = {channel: [row] for row, channel in enumerate(electrodes.index())}
        rows = list(map(by_id.get, units["peak_channel_id"], rows))
    return electrodes, [[row for row in own if 0 <= row < len(electrodes)] for own in rows]


def _groups(table: Table, name: str) -> list[ElectrodeGroup | None]:
    """Each row's electrode group."""
    found = table.columns[name].groups() if name in table else []
    return found if len(found) == len(table) else [None] * len(table)


def _unit_groups(
    contents: Contents, table: Table, electrodes: Table | None, rows: list[list[int]]
) -> list[set[ElectrodeGroup]]:
    """Each unit's own electrode group, or else those of its electrodes."""
    by_row = [] if electrodes is None else _groups(electrodes, "group")
    names = None if electrodes is None else electrodes.series("group_name")
    if names is not None and not any(by_row):
        by_row = list(map({group.name: group for group in contents.groups}.get, names))
    return [
        {group} if group else set(filter(None, (by_row[row] for row in own)))
        for group, own in zip(_groups(table, "electrode_group"), rows, strict=True)
    ]


def _areas(
    table: Table, units: pd.DataFrame, electrodes: Table | None, rows: list[list[int]]
) -> pd.Series:
    """Give each unit its own location, or else its electrodes', or else its group's."""

    def known(places: object) -> list[str]:
        named = pd.Series(places, dtype=TEXT).fillna("")
        return named.mask(named.str.casefold().isin(_NO_AREA), "").tolist()

    own = [known(units[name].tolist()) for name in _OWN_AREA if name in units]
    locations = None if electrodes is None else electrodes.series("location")
    by_row = [] if locations is None else known(locations.tolist())
    by_group = known([group and group.location for group in _groups(table, "electrode_group")])
    areas, unsettled = [], []
    for i, unit in enumerate(units.index):
        places = {by_row[row] for row in rows[i] if by_row} - {""} or {by_group[i]}
        places = next(({column[i]} for column in own if column[i]), places)
        unsettled += [unit] * (len(places) > 1)
        areas.append((len(places) == 1 and places.pop()) or None)
    if unsettled:
        note(
            f"Left the area of {counted(len(unsettled), 'unit')} blank ({listed(unsettled)}): "
            "their electrodes lie in several areas, and the file names no peak channel."
        )
    return pd.Series(areas, dtype=TEXT)


def _invalid_times(
    invalid: pd.DataFrame, contents: Contents, unit_groups: list[set[ElectrodeGroup]]
) -> list[Floats]:
    """Give each unit its invalid times. Those tagged with a group or device spare the others."""

    def names(groups: set[ElectrodeGroup]) -> set[str]:
        return {name.casefold() for group in groups for name in (group.name, group.device) if name}

    invalid = invalid.dropna(subset=["start_time", "stop_time"])
    gaps = invalid[["start_time", "stop_time"]].to_numpy(np.float64)
    probes = names(set(contents.groups).union(*unit_groups))
    tags = invalid.reindex(columns=["tags"])["tags"].astype(TEXT).fillna("")
    tagged = [probes.intersection(text.casefold().split(", ")) for text in tags]
    # A unit on no known probe may be on the one that failed.
    by_unit = [
        gaps[np.array([not (own and tags and own.isdisjoint(tags)) for tags in tagged], bool)]
        for own in map(names, unit_groups)
    ]
    spared = sum(len(own) < len(gaps) for own in by_unit)
    but = f", except in {counted(spared, 'unit')} on probes that its tags do not name"
    note(
        f"The file marks {counted(len(gaps), 'interval')} as invalid: responses that touch one "
        f"are missing{but if spared else ''}."
    )
    return by_unit
