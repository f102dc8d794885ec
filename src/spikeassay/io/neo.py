"""Plexon, NeuroExplorer, Blackrock and Neuralynx files, through Neo."""

import re
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Floats
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import note
from spikeassay.core.recording import Recording
from spikeassay.core.spikes import Spikes
from spikeassay.core.wording import counted, listed
from spikeassay.io.binary import refusing_damage
from spikeassay.io.encoding import read_bytes
from spikeassay.io.events import channel_trials
from spikeassay.io.hints import Hints

_SYSTEMS = {
    **dict.fromkeys((".plx", ".pl2"), "Plexon"),
    **dict.fromkeys((".nex", ".nex5"), "NeuroExplorer"),
    **dict.fromkeys((".nse", ".ntt"), "Neuralynx"),
    ".nev": "Blackrock",
}
_BLACKROCK_MARKS = (b"NEURALEV", b"BREVENTS")  # Neuralynx calls its events .nev too
_NEURALYNX_HEADER = 2**14  # bytes; a channel that never fired has nothing else
_EVER = {"t_start": 0.0, "t_stop": 1e12}  # Neo's own limits can round away the last spike
_UNSORTED, _BLACKROCK_NOISE = 0, 255  # numbers of a unit on its channel
_FASTEST_CLOCK = 2e5  # Hz; faster ticks count micro- or nanoseconds, and not samples


@dataclass
class _Found:
    """Spike trains, their unit columns and channels of events, each by name."""

    trains: dict[str, Floats] = field(default_factory=dict)
    units: dict[str, dict[str, str]] = field(default_factory=dict)
    channels: dict[str, pd.DataFrame] = field(default_factory=dict)
    sample_rate: float | None = None
    observed: Floats | None = None


def is_neo(path: Path) -> bool:
    """Whether the path is one of these systems' files, or a folder of Neuralynx spikes."""
    return bool(_files(path, ".nse", ".ntt")) if path.is_dir() else path.suffix.lower() in _SYSTEMS


def read_neo(path: Path, hints: Hints) -> Recording:
    """Read the sorted spikes and the events, on the file's own clock."""
    system = _system(path)
    if path.suffix.lower() in (".pl2", ".nex5"):
        # Neo reads .pl2 only by downloading and running Plexon's Windows library.
        raise InputError(f"{path} is in a newer {system} format. Export it as .plx or .nex.")
    if hints.time_unit not in (None, "s"):
        raise InputError(f"{path} states its own clock. Leave out {argument('time_unit')}.")
    try:
        rawio = import_module("neo.rawio")
    except ImportError as error:
        raise InputError(
            f"{path} is a {system} recording, which is read through Neo. Install that with: "
            'pip install "spikeassay[neo]"'
        ) from error
    files, found = _neuralynx_files(path) if system == "Neuralynx" else [path], _Found()
    for file in files:
        with refusing_damage(file, f"{system} file"):
            reader = _open(rawio, system, file)
            _add_units(found, reader, system, file)
            _add_events(found, reader, system)
    if not found.trains:
        raise InputError(f"{path} holds no spike trains. Give a file of sorted spikes.")
    if unsorted := [k for k, own in found.units.items() if own.get("curation") == "unsorted"]:
        note(
            f"Kept the unsorted spikes of {counted(len(unsorted), 'channel')} as units "
            f"({listed(unsorted)}). {argument('where', 'curation!=unsorted')} leaves them out."
        )
    spikes = Spikes.from_trains(
        found.trains,
        units=pd.DataFrame(list(found.units.values()), pd.Index(found.units)),
        observed=None if found.observed is None else (found.observed,) * len(found.trains),
        sample_rate=hints.sample_rate or found.sample_rate,
    )
    trials, tables = channel_trials(found.channels, hints)
    return Recording(spikes, trials, files=tuple(files), interval_tables=tables)


def _files(folder: Path, *suffixes: str) -> list[Path]:
    return sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() in suffixes)


def _system(path: Path) -> str:
    system = "Neuralynx" if path.is_dir() else _SYSTEMS[path.suffix.lower()]
    return (
        "Neuralynx"
        if system == "Blackrock" and read_bytes(path, 8) not in _BLACKROCK_MARKS
        else system
    )


def _neuralynx_files(path: Path) -> list[Path]:
    """One file of spikes, or else all of a folder's; and that folder's events."""
    folder = path if path.is_dir() else path.parent
    is_one = path.is_file() and path.suffix.lower() != ".nev"
    files = [*([path] if is_one else _files(folder, ".nse", ".ntt")), *_files(folder, ".nev")]
    return [file for file in files if file.stat().st_size != _NEURALYNX_HEADER]


def _open(rawio: Any, system: str, file: Path) -> Any:
    if system == "Plexon":
        reader = rawio.PlexonRawIO(str(file), progress_bar=False)
    elif system == "NeuroExplorer":
        reader = rawio.NeuroExplorerRawIO(str(file))
    elif system == "Blackrock":
        reader = rawio.BlackrockRawIO(str(file), nsx_to_load=[])
    else:  # file by file, since Neo lets one replace another that has the same channel
        reader = rawio.NeuralynxRawIO(str(file.parent), [file.name], keep_original_times=True)
    reader.parse_header()
    if (n_segments := reader.segment_count(0)) > 1:
        raise InputError(
            f"{file} has {n_segments} segments, as when its clock was reset. Read it with Neo, "
            "and give spikeassay one Segment."
        )
    return reader


def _add_units(found: _Found, reader: Any, system: str, file: Path) -> None:
    channels = reader.header["spike_channels"]
    limits = _EVER if system == "Neuralynx" else {}
    rows = list(range(len(channels)))
    if system == "Neuralynx":  # Neo lists a tetrode's units once for each of its wires
        rows = sorted(np.unique(channels["id"], return_index=True)[1].tolist())
    if system == "NeuroExplorer":
        # A unit's waveforms are a second variable, with the same times.
        rows = np.flatnonzero(channels["wf_units"] == "").tolist() or rows
        if skipped := np.delete(channels["name"], np.array(rows, int)).tolist():
            note(f"Read the neurons, and not the variables of waveforms: {listed(skipped)}.")
        start, stop = reader.segment_t_start(0, 0), reader.segment_t_stop(0, 0)
        found.observed = np.array([[start, stop]]) if stop > start else None
    for row in rows:
        name, columns = _describe(channels[row], system, file)
        if name in found.trains:
            raise InputError(f"{file} has a second unit called {name}. Give each its own name.")
        ticks = reader.get_spike_timestamps(0, 0, row, **limits)
        if system == "NeuroExplorer" and ticks.size < reader.spike_count(0, 0, row):
            raise InputError(f"{file} ends before the spikes of {name} do. Copy it again.")
        found.trains[name] = reader.rescale_spike_timestamp(ticks, "float64")
        found.units[name] = columns
    rate = 1 / float(reader.rescale_spike_timestamp(np.ones(1), "float64")[0])
    found.sample_rate = round(rate, 6) if rate < _FASTEST_CLOCK else None


def _describe(unit: Any, system: str, file: Path) -> tuple[str, dict[str, str]]:
    """Name a unit by its channel and its number there, and say what that number means."""
    if system == "NeuroExplorer":
        return str(unit["name"]), {}
    channel, _, number = str(unit["id" if system == "Plexon" else "name"]).rpartition("#")
    channel = file.stem if system == "Neuralynx" else channel
    is_noise = system == "Blackrock" and int(number) == _BLACKROCK_NOISE
    curation = "noise" if is_noise else "unsorted" if int(number) == _UNSORTED else "sorted"
    return f"{channel}:{number}", {"channel": channel, "curation": curation}


def _add_events(found: _Found, reader: Any, system: str) -> None:
    limits = _EVER if system == "Neuralynx" else {}
    for row, name in enumerate(reader.header["event_channels"]["name"].tolist()):
        ticks, durations, labels = reader.get_event_timestamps(0, 0, row, **limits)
        starts = reader.rescale_event_timestamp(ticks, "float64", row)
        table = pd.DataFrame({"start_time": starts, "label": labels})
        if durations is not None:
            table["stop_time"] = starts + reader.rescale_epoch_duration(durations, "float64", row)
        # Neo gives Neuralynx a channel for each source and value of the TTL port.
        name = re.sub(r".* event_id=\S+ ttl=", "ttl_", name)
        together = pd.concat([found.channels.get(name), table])
        found.channels[name] = together.sort_values("start_time", kind="stable", ignore_index=True)
