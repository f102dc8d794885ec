"""NWB 2 files."""

from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from spikeassay.core.arrays import Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.limits import check_size
from spikeassay.core.logbook import note
from spikeassay.core.recording import Recording
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import to_seconds
from spikeassay.core.wording import counted, listed
from spikeassay.io.binary import refusing_damage
from spikeassay.io.encoding import to_words
from spikeassay.io.hdf5 import load_dataset, place_of
from spikeassay.io.hints import Hints
from spikeassay.io.nwb.table import find_tables, load_words, ragged_offsets, read_columns
from spikeassay.io.screening import note_dropped_times

_ELECTRODES = "general/extracellular_ephys/electrodes"
_NO_AREA = ("", "unknown", "none", "n/a", "na", "nan")
_ALWAYS = np.array([[-np.inf, np.inf]])


def is_nwb(path: Path) -> bool:
    """Whether the path is meant to be NWB, by its name or its content."""
    if path.is_dir():
        return path.suffix.lower() in (".nwb", ".zarr") or (path / ".zgroup").exists()
    return path.suffix.lower() == ".nwb" or h5py.is_hdf5(path)


def read_nwb(path: Path, hints: Hints) -> Recording:
    """Read the units and the interval tables of an NWB file."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, as NWB stored in Zarr is. Export it as HDF5.")
    with refusing_damage(path, "NWB 2 file"), h5py.File(path, "r", locking=False) as file:
        tables = list(find_tables(file))
        units = _choose_units(path, tables)
        check_size(path, units=units["id"].size, spikes=units["spike_times"].size)
        intervals, skipped = _read_intervals(tables)
        invalid = intervals.pop("invalid_times", None)
        spikes = _read_spikes(units, invalid, hints)
    name = None if hints.trials is not None else _choose_trials(intervals, hints.intervals)
    if name is not None and name != "trials" and hints.intervals is None:
        note(f'Took the only interval table, "{name}", as the trials.')
    if name is not None and skipped[name]:
        note(f"Skipped trial columns that hold no single value: {listed(skipped[name])}.")
    trials = None if name is None else intervals[name]
    return Recording(spikes, trials, files=(path,), interval_tables=intervals)


def _read_intervals(
    tables: list[h5py.Group],
) -> tuple[dict[str, pd.DataFrame], dict[str, list[str]]]:
    """Read every table of intervals, and name the columns of each that were skipped."""
    timed = [table for table in tables if "start_time" in table and len(table["id"])]
    frames: dict[str, pd.DataFrame] = {}
    skipped = {}
    for table in sorted(timed, key=lambda table: not table.name.startswith("/intervals/")):
        check_size(place_of(table), trials=table["id"].size)
        short = table.name.rpartition("/")[2]
        name = table.name.lstrip("/") if short in frames else short
        frame, skipped[name] = read_columns(table, skip=["timeseries"])
        frames[name] = frame if frame.index.is_unique else frame.reset_index(drop=True)
    return frames, skipped


def _choose_trials(intervals: dict[str, pd.DataFrame], chosen: str | None) -> str | None:
    if chosen is not None and intervals:
        return find_name(chosen, intervals, what="interval table")
    if "trials" in intervals:
        return "trials"
    only = next(iter(intervals), "")
    return only if len(intervals) == 1 and len(intervals[only]) > 1 else None


def _choose_units(path: Path, tables: list[h5py.Group]) -> h5py.Group:
    sorted_units = {
        table.name: table
        for table in tables
        if "spike_times" in table and "start_time" not in table and len(table["id"])
    }
    if not sorted_units:
        raise InputError(
            f"{path} has no table of units with spike times. Give an NWB file that holds sorted "
            "spikes, or the sorter's own folder."
        )
    if "/units" not in sorted_units and len(sorted_units) > 1:
        raise InputError(
            f"{path} has several tables of units ({listed(sorted_units)}) and none at /units. "
            "Save the one to analyse as the file's units."
        )
    chosen = sorted_units.pop("/units" if "/units" in sorted_units else next(iter(sorted_units)))
    if sorted_units:
        note(f"Read /units, and not {listed(sorted_units)}.")
    return chosen


def _read_spikes(table: h5py.Group, invalid: pd.DataFrame | None, hints: Hints) -> Spikes:
    offsets = ragged_offsets(table, "spike_times")
    stored = np.asarray(load_dataset(table["spike_times"])[: offsets[-1]], np.float64).ravel()
    times = to_seconds(stored, hints.time_unit or "s", hints.sample_rate, place=table.file.filename)
    units, _ = read_columns(table, skip=["spike_times", "obs_intervals", "electrodes"])
    if (promised := int(np.max(table.get("spike_times_index", 0)))) > stored.size:
        note(
            f"The file is cut short: it lists {promised:,} spikes but holds {stored.size:,}, so "
            "the later units are empty."
        )
    if "area" not in units and (areas := _areas(table, units)) is not None:
        units = units.assign(area=areas.array)
    if units.index.has_duplicates:
        units = units.rename_axis("nwb_id").reset_index()
        note("Unit ids repeat: numbered the units by row, and kept the ids as nwb_id.")
    observed = _observed(table)
    if invalid is not None:
        gaps = invalid[["start_time", "stop_time"]].dropna().to_numpy(np.float64)
        observed = tuple(_without(spans, gaps) for spans in observed or [_ALWAYS] * len(units))
        note(
            f"The file marks {counted(len(gaps), 'interval')} as invalid: responses that touch "
            "one are missing."
        )
    spikes = Spikes.from_ragged(
        times, offsets, units=units, observed=observed, sample_rate=hints.sample_rate
    )
    note_dropped_times(times.size, spikes)
    return spikes


def _observed(table: h5py.Group) -> tuple[Floats, ...] | None:
    if "obs_intervals" not in table or not table["obs_intervals"].size:
        return None
    spans = np.asarray(load_dataset(table["obs_intervals"]), np.float64).reshape(-1, 2)
    fires = np.diff(ragged_offsets(table, "spike_times")) > 0
    bounds = pairwise(ragged_offsets(table, "obs_intervals"))
    # A unit that has spikes was observed, so an empty list only means that nobody filled it in.
    return tuple(
        _ALWAYS if a == b and fired else spans[a:b]
        for (a, b), fired in zip(bounds, fires, strict=True)
    )


def _without(spans: Floats, gaps: Floats) -> Floats:
    """Cut the gaps out of the spans."""
    for start, stop in gaps:
        touched = (spans[:, 0] < stop) & (spans[:, 1] > start)
        before, after = spans[touched], spans[touched]
        before[:, 1], after[:, 0] = start, stop
        spans = np.vstack([spans[~touched], before, after])
        spans = spans[spans[:, 1] > spans[:, 0]]
    return spans


def _areas(table: h5py.Group, units: pd.DataFrame) -> pd.Series | None:
    """Give each unit the first place that is named by its electrode, itself or its group."""
    areas = pd.Series(index=range(len(units)), dtype="str")
    own = [
        units[name].tolist() for name in ("location", "brain_area", "brain_region") if name in units
    ]
    for places in (_electrode_locations(table, units), *own, _group_locations(table)):
        if len(places) == len(units):
            named = pd.Series(places, dtype="str")
            areas = areas.fillna(named.mask(named.str.casefold().isin(_NO_AREA)))
    return areas if areas.notna().any() else None


def _electrode_locations(table: h5py.Group, units: pd.DataFrame) -> list[str]:
    electrodes = table.file.get(_ELECTRODES)
    if electrodes is None or "location" not in electrodes:
        return []
    locations = load_words(electrodes["location"])
    if "electrodes" in table:
        listed_rows = load_dataset(table["electrodes"])
        bounds = pairwise(ragged_offsets(table, "electrodes"))
        rows = [int(np.ravel(listed_rows[a])[0]) if a < b else -1 for a, b in bounds]
        return [locations[row] if 0 <= row < len(locations) else "" for row in rows]
    by_id = dict(zip(load_dataset(electrodes["id"]).ravel().tolist(), locations, strict=False))
    return [by_id.get(channel, "") for channel in units.get("peak_channel_id", [])]


def _group_locations(table: h5py.Group) -> list[str]:
    groups = table.get("electrode_group")
    if groups is None or h5py.check_ref_dtype(groups.dtype) is None:
        return []
    held = (
        table.file[ref].attrs.get("location", "") if ref else "" for ref in load_dataset(groups)
    )
    # A location is one string, alone or in an array.
    return to_words([next(np.asarray(each, object).flat, "") for each in held], groups.name)
