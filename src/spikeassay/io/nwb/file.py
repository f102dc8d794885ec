"""NWB 2 files, on disk or open in pynwb."""

from pathlib import Path
from typing import Any

import h5py
import pandas as pd

from spikeassay.core.errors import InputError
from spikeassay.core.foreign import is_a
from spikeassay.core.limits import check_size
from spikeassay.core.logbook import note
from spikeassay.core.recording import Recording
from spikeassay.core.trials import start_column
from spikeassay.core.wording import listed
from spikeassay.io.binary import refusing_damage
from spikeassay.io.events import choose_trials
from spikeassay.io.hdf5 import open_hdf5
from spikeassay.io.hints import Hints
from spikeassay.io.nwb.opened import opened_contents
from spikeassay.io.nwb.stored import stored_contents
from spikeassay.io.nwb.table import Contents, Table
from spikeassay.io.nwb.units import read_units


def is_nwb(path: Path) -> bool:
    """Whether the path is meant to be NWB, by its name or its content."""
    if path.is_dir():
        return path.suffix.lower() in (".nwb", ".zarr") or (path / ".zgroup").exists()
    return path.suffix.lower() == ".nwb" or h5py.is_hdf5(path)


def read_nwb(path: Path, hints: Hints) -> Recording:
    """Read the units and the tables of intervals and events of an NWB file."""
    if path.is_dir():
        # A store may hold pickles, so opening one is left to the user.
        raise InputError(
            f"{path} is a folder, as NWB stored in Zarr is. Export it as HDF5, or open it with "
            "hdmf-zarr in Python and give the NWBFile to `spikeassay.read`."
        )
    with refusing_damage(path, "NWB 2 file"), open_hdf5(path) as file:
        return _recording(stored_contents(path, file), hints)


def read_opened(opened: Any, hints: Hints) -> Recording:
    """Read the same from a pynwb ``NWBFile``, or from the object that reads one."""
    with refusing_damage(f"The {type(opened).__name__}", "NWB 2 file"):
        file = opened.read() if is_a(opened, "hdmf", "HDMFIO") else opened
        return _recording(opened_contents(file), hints)


def _recording(contents: Contents, hints: Hints) -> Recording:
    tables = _timed_tables(contents)
    read = {name: _read_trials(table) for name, table in tables.items()}
    frames = {name: frame for name, (frame, _) in read.items()}
    spikes = read_units(contents, frames.pop("invalid_times", None), hints)
    events = [name for name, table in tables.items() if "start_time" not in table]
    name = choose_trials(frames, hints, events=events)
    if name is not None and (skipped := read[name][1]):
        note(f"Skipped trial columns that hold no single value: {listed(skipped)}.")
    trials = None if name is None else frames[name]
    return Recording(spikes, trials, files=contents.files, interval_tables=frames)


def _timed_tables(contents: Contents) -> dict[str, Table]:
    """Name every table of intervals or events; by its whole path, if its name is taken."""
    timed = [t for t in contents.tables.values() if "start_time" in t or "timestamp" in t]
    tables: dict[str, Table] = {}
    for table in sorted(filter(len, timed), key=lambda t: not t.path.startswith("/intervals/")):
        short = table.path.rpartition("/")[2]
        tables[table.path.lstrip("/") if short in tables else short] = table
    return tables


def _read_trials(table: Table) -> tuple[pd.DataFrame, list[str]]:
    """Read a table of intervals or events, and name the columns that were skipped."""
    check_size(table.place, trials=len(table))
    frame, skipped = table.frame(skip=["timeseries"])
    if "start_time" not in frame and "timestamp" in frame.select_dtypes("number"):
        if start_column(frame) != "timestamp":
            frame["start_time"] = frame["timestamp"]
        if "duration" in frame.select_dtypes("number") and "stop_time" not in frame:
            frame["stop_time"] = frame["timestamp"] + frame["duration"].where(lambda d: d > 0)
    return frame if frame.index.is_unique else frame.reset_index(drop=True), skipped
