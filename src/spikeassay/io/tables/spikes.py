"""Spike tables: a row a spike, or a column of times a unit."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError
from spikeassay.core.recording import Recording
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import column_seconds, split_unit, start_column, stop_column, to_seconds
from spikeassay.core.windows import trial_id_column
from spikeassay.core.wording import listed
from spikeassay.io.options import ReadOptions
from spikeassay.io.screening import dropped_notes
from spikeassay.io.tables.column_roles import describes_trials, matching_columns
from spikeassay.io.tables.long_rows import (
    COUNT_NAMES,
    constant_columns,
    identify_trials,
    identify_units,
    named_column,
    require_filled,
    unit_column,
    unit_index,
    varies,
)
from spikeassay.io.tables.text import Table, is_unnamed

_TIME_NAMES = (r"(spike|spk)(times?|timestamps?|t)?", "times?|timestamps?|ts?|", ".*time.*")
_LONGEST_LIKELY_TRIAL = 100.0  # seconds


def read_spike_table(table: Table, options: ReadOptions) -> Recording | None:
    """Read a table of spike times; None if it holds something else."""
    if not table.has_header and (names := _guess_header(table)):
        long = replace(table, data=table.data.set_axis(names, axis=1))
        recording = _read_long(long, "unit", "time", options)
        note = f"Took the columns of {table.path.name} as {listed(names)}."
        return replace(recording, notes=(note, *recording.notes))
    data = table.data
    unit = unit_column(data)
    time = _time_column(data, loosely=unit is not None)
    if unit is not None and (time is None or _has_counts(data, unit)):
        return None
    if time is not None and (unit is not None or _is_one_train(data, time)):
        return _read_long(table, unit, time, options)
    return _read_wide(table, options)


def _time_column(data: pd.DataFrame, *, loosely: bool) -> str | None:
    of_trials = "start|stop|end|onset|offset|stim|event|cue|reaction"
    columns = [name for name in data.columns if not re.search(of_trials, name.casefold())]
    columns = [name for name in columns if any(split_unit(name))]
    found = named_column(columns, _TIME_NAMES if loosely else _TIME_NAMES[:2])
    return found or (
        named_column(data, [r"(spike)?time(from|since|rel|after).*"]) if loosely else None
    )


def _has_counts(data: pd.DataFrame, unit: str) -> bool:
    """Whether a column holds counts, rather than each unit's total."""
    count = named_column(data, COUNT_NAMES)
    return count is not None and varies(data[count], pd.factorize(data[unit])[0])


def _is_one_train(data: pd.DataFrame, time: str) -> bool:
    """Whether a table without a unit column lists one unit's spikes, rather than trials."""
    trial = trial_id_column(data)
    others = [name for name in data.columns if name != time and not is_unnamed(name)]
    if not others:
        return True
    if trial is None or not data[trial].duplicated().any():
        return False
    return all(describes_trials(name) or data[name].dtype.kind == "O" for name in others)


def _guess_header(table: Table) -> list[str] | None:
    """Name the columns of a table of units and times that has no header."""
    data = table.data
    is_time = [
        cells.dtype.kind in "iuf"
        and cells.nunique() > len(cells) / 2
        and ((cells % 1 > 0).any() or cells.max() > 10 * len(cells))
        for _, cells in data.items()
    ]
    if sum(is_time) != 1 or len(is_time) not in (2, 3):
        return None
    ids = data.iloc[:, is_time.index(False)]
    if ids.dtype.kind == "f" and (ids % 1 > 0).any():
        return None
    if len(is_time) == 3:
        raise InputError(
            f"{table.path} has three columns and no header, so trials cannot be told from units. "
            "Add a first line that names them, such as trial,unit,time_s."
        )
    return ["time", "unit"] if is_time[0] else ["unit", "time"]


def _seconds(table: Table, column: str, options: ReadOptions) -> Floats:
    stated = split_unit(column)[1]
    if stated and options.time_unit not in (None, stated):
        raise InputError(
            f'{table.path}: column "{column}" says {stated} but --time-unit says '
            f"{options.time_unit}. Drop the option, or rename the column."
        )
    unit = stated or options.time_unit or "s"
    times = table.numbers(column, "a spike time")
    return to_seconds(times, unit, options.sample_rate, place=f'{table.path}, column "{column}",')


def _unit_notes(column: str, options: ReadOptions) -> list[str]:
    known = split_unit(column)[1] or options.time_unit
    return [] if known else ["The spike times name no unit: took them as seconds."]


def _read_wide(table: Table, options: ReadOptions) -> Recording | None:
    """Read a table in which each column is one unit's times, padded with blanks."""
    data = table.data
    names = [n for n in data.columns if not (table.has_header and is_unnamed(n))]
    if not names or any(map(describes_trials, names)):
        return None
    if not all(data[name].dtype.kind in "iuf" for name in names):
        return None
    trains = (data[name].dropna() for name in names)
    if not all(t.is_monotonic_increasing and t.nunique() >= 0.9 * len(t) for t in trains):
        return None
    if len(data) < 6 and not (data[names] % 1 > 0).any(axis=None):
        return None
    seconds = [_seconds(table, name, options) for name in names]
    spikes = Spikes.from_trains(
        [train[~np.isnan(train)] for train in seconds],
        units=pd.DataFrame(index=unit_index(names) if table.has_header else range(len(names))),
        sample_rate=options.sample_rate,
    )
    note = f"Took each column of {table.path.name} as the spike times of one unit."
    return Recording(spikes, notes=(note, *_unit_notes(names[0], options)))


def _read_long(table: Table, unit: str | None, time: str, options: ReadOptions) -> Recording:
    times = _seconds(table, time, options)
    trial = trial_id_column(table.data)
    others = [n for n in table.data.columns if n not in (unit, time, trial) and not is_unnamed(n)]
    unit_rows, ids, notes = identify_units(table, unit, others)
    require_filled(table, unit, unit_rows, times)
    known = matching_columns(options.trial_columns, others)
    units = constant_columns(table.data[[n for n in others if n not in known]], unit_rows, len(ids))
    trials, trial_ids = None, None
    if trial is not None:
        if len(ids) == 1:
            units = units.drop(columns=[name for name in units.columns if describes_trials(name)])
        rest = [name for name in others if name not in units]
        trial_rows, trials = identify_trials(table, trial, rest, options)
        if _counts_from_trial_start(times, trial_rows, trials[trial], options):
            require_filled(table, trial, trial_rows, times)
            if _unit_notes(time, options):
                _require_seconds(table, time, times, trials, options)
            trial_ids = trials[trial].to_numpy()[trial_rows]
        else:
            notes.append(f'The spike times run on one clock, so "{trial}" was not used to align.')
        if options.trials is None:
            notes.append(
                "The trials come from the spike table, so a trial in which no unit fired is "
                "unknown and left out. Give --trials to count such trials."
            )
    if unused := [n for n in others if n not in units and (trials is None or n not in trials)]:
        notes.append(f"Ignored columns that describe neither units nor trials: {listed(unused)}.")
    named = slice(None) if unit_rows.min() >= 0 else unit_rows >= 0
    spikes = Spikes.from_events(
        times[named],
        unit_rows[named],
        units=units,
        trial_ids=None if trial_ids is None else trial_ids[named],
        sample_rate=options.sample_rate,
    )
    spikes = replace(spikes, units=units.set_axis(ids).rename_axis("unit"))
    notes += _unit_notes(time, options) + dropped_notes(times.size, spikes)
    return Recording(spikes, trials, notes=tuple(notes))


def _counts_from_trial_start(
    times: Floats, rows: Ints, ids: pd.Series, options: ReadOptions
) -> bool:
    """Whether times start again in each trial, as opposed to running on one clock."""
    by_trial = pd.Series(times, copy=False).groupby(rows)
    spans = by_trial.agg(["min", "max", "count"]).drop(index=-1, errors="ignore").dropna()
    if len(spans) < 2:
        return True
    first, last = spans["min"].to_numpy(), spans["max"].to_numpy()
    starts = _starts(ids.to_numpy()[spans.index], options)
    if starts is not None and np.std(first - starts) < np.std(first) / 4:
        return False
    order = np.argsort(first)
    apart = np.mean(first[order][1:] > last[order][:-1]) > 0.9 and spans["count"].median() >= 3
    rising = np.mean((np.diff(first) > 0) & (np.diff(last) > 0)) > 0.9 and len(spans) >= 8
    return not (apart or rising)


def _starts(ids: Array, options: ReadOptions) -> Floats | None:
    """Look up these trials' starts in the trial table, if it has them all."""
    if options.trials is None:
        return None
    key, start = trial_id_column(options.trials), start_column(options.trials)
    if key is None or start is None or not options.trials[key].is_unique:
        return None
    seconds = column_seconds(options.trials, start, options.sample_rate)
    starts = np.asarray(pd.Series(seconds, options.trials[key]).reindex(ids), np.float64)
    return starts if np.isfinite(starts).all() else None


def _require_seconds(
    table: Table, column: str, times: Floats, own: pd.DataFrame, options: ReadOptions
) -> None:
    """Refuse times within trials that name no unit and are too large to be seconds."""
    trials = own if options.trials is None else options.trials
    latest = np.abs(times[np.isfinite(times)]).max(initial=0)
    limit = 5.0 if not (times % 1 > 0).any() else _LONGEST_LIKELY_TRIAL
    start, stop = start_column(trials), stop_column(trials)
    if start is not None and stop is not None:
        ends, starts = (column_seconds(trials, n, options.sample_rate) for n in (stop, start))
        limit = 20 * pd.Series(ends - starts).max()
    if latest > limit:
        raise InputError(
            f'{table.path}, column "{column}": times within a trial reach {latest:,.6g}, which '
            "looks like milliseconds or samples. Give --time-unit ms, samples or s."
        )
