"""One `read` for every kind of source. A reader is imported when it is needed, to start quickly."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from spikeassay.core.errors import InputError, find_name
from spikeassay.core.recording import Recording
from spikeassay.core.trials import TICKS_PER_SECOND
from spikeassay.core.wording import listed
from spikeassay.io.options import ReadOptions
from spikeassay.io.phy.folder import is_phy, read_phy
from spikeassay.io.screening import time_notes, without_noise
from spikeassay.io.tables.packed import split_sheet
from spikeassay.io.tables.text import load_table

Reader = Callable[[Path, ReadOptions], Recording]

_ARRAY_SUFFIXES = (".mat", ".npy", ".npz")


def read(
    source: str | PathLike[str],
    *,
    trials: str | PathLike[str] | None = None,
    intervals: str | None = None,
    time_unit: str | None = None,
    sample_rate: float | None = None,
    variable: str | None = None,
    axes: str | Sequence[str] | None = None,
    time_axis: tuple[float, float] | None = None,
    keep_noise: bool = False,
    trial_columns: Sequence[str] = (),
    waveforms: bool = True,
) -> Recording:
    """Read a recording. Nothing in it is executed, unpickled or changed.

    Parameters
    ----------
    source
        An NWB file, a Phy, Kilosort or ALF folder, a Matlab or NumPy file, a spike table (a row a
        spike) or a count table (a row a trial, a column a unit).
    trials
        A trial table. It replaces the source's own; to a count table it is joined, by trial id
        if both have one and otherwise row by row.
    intervals
        Which of the source's interval tables holds the trials.
    time_unit
        ``s``, ``ms``, ``us`` or ``samples``: the unit of the spike times, if the source does not
        say. A trial table gives its units in its header, as in ``onset_ms``.
    sample_rate
        In Hz, for times that count samples.
    variable
        The variable of a Matlab or ``.npz`` file that holds the data, if several could.
    axes
        Its axes in order, as in ``"trial,unit,time"``; for nested cells, the outer ones first.
        Names other than ``unit``, ``time`` and ``spike`` become trial columns.
    time_axis
        The start of its first time bin and the bins' width, in seconds about the event.
    keep_noise
        Keep the units that are labelled ``noise``.
    trial_columns
        Columns known to describe trials, which a count table then never takes for units.
    waveforms
        Whether to load a sorter's templates, amplitudes and channel positions.

    Returns
    -------
    Recording
        Its `notes` say what was dropped or assumed.
    """
    path = _existing(source)
    if trials is not None and intervals is not None:
        raise InputError("Both --trials and --intervals name the trial table. Give only one.")
    if time_unit is not None:
        time_unit = find_name(time_unit, [*TICKS_PER_SECOND, "samples"], what="time unit")
    trial_file = None if trials is None else _existing(trials)
    table = None if trial_file is None else _read_trials(trial_file)
    named = (trial_columns,) if isinstance(trial_columns, str) else tuple(trial_columns)
    options = ReadOptions(
        table, intervals, time_unit, sample_rate, named, waveforms, variable, axes, time_axis
    )
    names_sheet = axes is None and path.suffix.lower().startswith(".xls")
    if (variable, axes) != (None, None) and not has_variables(path) and not names_sheet:
        raise InputError(f"{path} is no Matlab or NumPy file. Leave out --variable and --axes.")
    recording = _reader_for(path)(path, options)
    if time_axis is not None and (recording.responses is None or recording.responses.ndim < 3):
        raise InputError(f"{path} was not read as counts in time bins. Leave out --time-axis.")
    if intervals is not None and not recording.interval_tables:
        raise InputError(f'{path} has no interval tables, so no "{intervals}". Use --trials FILE.')
    if table is not None and trial_file is not None:
        is_joined = recording.responses is not None or (
            has_variables(path) and recording.trials is not None
        )
        recording = replace(
            recording,
            trials=recording.trials if is_joined else table,
            notes=(*recording.notes, *table.attrs.pop("notes")),
            files=(*recording.files, split_sheet(trial_file)[0]),
        )
    if recording.spikes is None:
        return recording
    spikes, notes = (recording.spikes, ()) if keep_noise else without_noise(recording.spikes)
    return replace(recording, spikes=spikes, notes=(*recording.notes, *notes, *time_notes(spikes)))


def _existing(name: str | PathLike[str]) -> Path:
    path = Path(name).expanduser()
    if not split_sheet(path)[0].exists():
        raise InputError(f"There is no file or folder {path}. Check the path.")
    return path


def has_variables(path: Path) -> bool:
    """Whether the path is a Matlab or NumPy file, and does not stand for a Phy folder."""
    return path.suffix.lower() in _ARRAY_SUFFIXES and path.is_file() and not is_phy(path)


def _reader_for(path: Path) -> Reader:
    if is_phy(path):
        return read_phy
    if has_variables(path):
        from spikeassay.io.arrays.variables import read_variables

        return read_variables
    from spikeassay.io.nwb.file import is_nwb, read_nwb

    if is_nwb(path):
        return read_nwb
    if not path.is_dir():
        return _read_text
    from spikeassay.io.alf import is_alf, read_alf

    if is_alf(path):
        return read_alf
    inner = sorted(
        found.parent for depth in ("*", "*/*") for found in path.glob(f"{depth}/spike_times.npy")
    )
    remedy = f"Give {listed(inner, 4)}." if inner else "Give a sorter's output folder, or a file."
    raise InputError(
        f"{path} has no spike_times.npy, so it is not a Phy folder, and no ALF files. {remedy}"
    )


def _read_text(path: Path, options: ReadOptions) -> Recording:
    from spikeassay.io.rolls import is_rolls, read_rolls
    from spikeassay.io.tables.counts import read_count_table
    from spikeassay.io.tables.spikes import read_spike_table

    if is_rolls(path):
        return read_rolls(path, options)
    table = load_table(path, sheet=options.variable)
    recording = read_spike_table(table, options) or read_count_table(table, options)
    return replace(recording, notes=(*table.notes, *recording.notes), files=(table.path,))


def _read_trials(path: Path) -> pd.DataFrame:
    if has_variables(path):
        from spikeassay.io.arrays.variables import read_trial_variables

        return read_trial_variables(path)
    table = load_table(path)
    trials = table.to_frame()
    only = trials.iloc[:, 0].dropna()
    is_clock = only.dtype.kind in "iuf" and only.is_monotonic_increasing and only.is_unique
    if not table.has_header and trials.shape[1] == 1 and is_clock:
        trials.columns = pd.Index(["start_time"])
        trials.attrs["notes"] = (f"{path.name} has no header: took it as start times in seconds.",)
    return trials
