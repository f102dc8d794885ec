"""Spike tables: a row a spike, or a column of times a unit."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import note
from spikeassay.core.plausibility import check_lags
from spikeassay.core.recording import Recording
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import (
    column_seconds,
    split_unit,
    start_column,
    stop_column,
    to_seconds,
    trial_id_column,
)
from spikeassay.core.wording import counted, listed
from spikeassay.io import screening
from spikeassay.io.hints import Hints
from spikeassay.io.tables import column_roles, long_rows
from spikeassay.io.tables.column_roles import COUNT_NAMES, named_column, named_columns
from spikeassay.io.tables.joins import require_no_gaps
from spikeassay.io.tables.long_rows import unit_column, unit_index, varies
from spikeassay.io.tables.text import Table, is_unnamed

_TIME_NAMES = (r"(spike|spk)(times?|timestamps?|t)?", "times?|timestamps?|ts?|", ".*time.*")
# NeuroExplorer exports the recording's intervals beside the spike trains.
_BOUND_NAMES = ("(sweep|allfile)start", "(sweep|allfile)(stop|end)")


def read_spike_table(table: Table, hints: Hints) -> Recording | None:
    """Read a table of spike times; None if it holds something else."""
    if not table.has_header and (names := _guess_header(table)):
        long = replace(table, data=table.data.set_axis(names, axis=1))
        note(f"Took the columns of {table.path.name} as {listed(names)}.")
        return _read_long(long, "unit", "time", hints)
    data = table.data
    unit = unit_column(data)
    time = _time_column(data, loosely=unit is not None)
    # A count that is the same on all of a unit's rows is its total, and not a trial's.
    counts = named_columns(data, COUNT_NAMES)
    if unit and (time is None or any(varies(data[n], pd.factorize(data[unit])[0]) for n in counts)):
        return None
    if time is not None and (unit is not None or _is_one_train(data, time, hints)):
        return _read_long(table, unit, time, hints)
    return _read_wide(table, hints)


def _time_column(data: pd.DataFrame, *, loosely: bool) -> str | None:
    of_trials = "start|stop|end|onset|offset|stim|event|cue|reaction"
    columns = [name for name in data.columns if not re.search(of_trials, name.casefold())]
    columns = [name for name in columns if any(split_unit(name))]
    found = named_column(columns, _TIME_NAMES if loosely else _TIME_NAMES[:2])
    return found or named_column(data, ["(spike)?time(from|since|rel|after).*"] if loosely else [])


def _is_one_train(data: pd.DataFrame, time: str, hints: Hints) -> bool:
    """Whether a table without a unit column lists one unit's spikes, rather than trials."""
    trial = trial_id_column(data)
    others = [name for name in data.columns if name != time and not is_unnamed(name)]
    if not others or trial is None or data[trial].is_unique:
        return not others
    labels, trials = (
        column_roles.matching_columns(hints.trial_columns, others),
        pd.factorize(data[trial])[0],
    )
    # Numbers that change within a trial could be counts in time bins.
    numbers = [n for n in data[others].select_dtypes("number").columns if n not in labels]
    return all(column_roles.names_a_condition(n) or not varies(data[n], trials) for n in numbers)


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


def _seconds(table: Table, column: str, hints: Hints) -> Floats:
    stated = split_unit(column)[1]
    if stated and hints.time_unit not in (None, stated) and hints.trials is None:
        raise InputError(
            f'{table.path}: column "{column}" says {stated}, but you gave '
            f"{argument('time_unit', hints.time_unit)}. Leave that out, or rename the column."
        )
    if (unit := stated or hints.time_unit) is None:
        screening.note_assumed_seconds()
    times, place = table.numbers(column, "a spike time"), f'{table.path}, column "{column}",'
    return to_seconds(times, unit or "s", hints.sample_rate, place=place)


def _read_wide(table: Table, hints: Hints) -> Recording | None:
    """Read a table in which each column is one unit's times, padded with blanks."""
    data = table.data
    names = [n for n in data.columns if not (table.has_header and is_unnamed(n))]
    bounds = named_columns(names, _BOUND_NAMES)
    names = [name for name in names if len(bounds) < 2 or name not in bounds]
    # A trial table has a value in every column for each start or id.
    of_trials = [start_column(data), stop_column(data), trial_id_column(data)]
    if not names or any(name and not data[name].hasnans for name in of_trials):
        return None
    for times in (data[name].dropna() for name in names):
        rises = times.dtype.kind in "iuf" and times.is_monotonic_increasing
        if not rises or times.nunique() < 0.9 * len(times):
            return None
    if len(data) < 6 and not (data[names] % 1 > 0).any(axis=None):
        return None
    if table.has_header:
        units = column_roles.find_units(data[names], hints.units, table.path)
        if others := [name for name in names if name not in units]:
            note(f"Ignored columns of {table.path.name} that are no units: {listed(others, 40)}.")
        names = units
    note(f"Took {counted(len(names), 'column')} of {table.path.name} as units' spike times.")
    observed = None
    if len(bounds) == 2:
        sweeps = np.column_stack([_seconds(table, name, hints) for name in bounds])
        observed = (sweeps[np.isfinite(sweeps).all(axis=1)],) * len(names)
        note(f"Took {' and '.join(bounds)} as the bounds of the recording.")
    seconds = [_seconds(table, name, hints) for name in names]
    spikes = Spikes.from_trains(
        [train[~np.isnan(train)] for train in seconds],
        units=pd.DataFrame(index=unit_index(names) if table.has_header else range(len(names))),
        sample_rate=hints.sample_rate,
        observed=observed,
    )
    return Recording(spikes)


def _read_long(table: Table, unit: str | None, time: str, hints: Hints) -> Recording:
    times = _seconds(table, time, hints)
    trial = trial_id_column(table.data)
    unit_rows, units, others = long_rows.describe_units(table, unit, times, (time, trial), hints)
    trials, trial_ids = None, None
    if trial is not None:
        if len(units) == 1:
            units = units.drop(
                columns=[n for n in units.columns if column_roles.names_a_condition(n)]
            )
        rest = [name for name in others if name not in units]
        trial_rows, trials = long_rows.identify_trials(table, trial, rest, hints)
        if _counts_from_trial_start(times, trial_rows, trials[trial], hints):
            long_rows.require_filled(table, trial, trial_rows, times)
            if not (split_unit(time)[1] or hints.time_unit):
                timed = trials if hints.trials is None else hints.trials
                check_lags(times, timed, hints.sample_rate, f'{table.path}, column "{time}"')
            trial_ids = trials[trial].to_numpy()[trial_rows]
        else:
            note(f'The spike times run on one clock, so "{trial}" was not used to align.')
        if hints.trials is None:
            require_no_gaps(table, trial, trial_rows)
            note(
                "The trials come from the spike table, so a trial in which no unit fired is "
                f"unknown and left out. Give {argument('trials')} to count such trials."
            )
    long_rows.note_unused(others, units, trials)
    named = slice(None) if unit_rows.min() >= 0 else unit_rows >= 0
    spikes = Spikes.from_events(
        times[named],
        unit_rows[named],
        units=units.reset_index(drop=True),
        trial_ids=None if trial_ids is None else trial_ids[named],
        sample_rate=hints.sample_rate,
    )
    screening.note_dropped_times(times.size, spikes)
    spikes = replace(spikes, units=units.rename_axis("unit"))
    return Recording(spikes, trials if hints.trials is None else None)


def _counts_from_trial_start(times: Floats, rows: Ints, ids: pd.Series, hints: Hints) -> bool:
    """Whether times start again in each trial, as opposed to running on one clock."""
    by_trial = pd.Series(times, copy=False).groupby(rows)
    spans = by_trial.agg(["min", "max", "count"]).drop(index=-1, errors="ignore").dropna()
    if len(spans) < 2:
        return True
    first, last = spans["min"].to_numpy(), spans["max"].to_numpy()
    starts = _starts(ids.to_numpy()[spans.index], hints)
    if starts is not None and np.std(first - starts) < np.std(first) / 4:
        return False
    rising = np.mean((np.diff(first) > 0) & (np.diff(last) > 0)) > 0.9 and len(spans) >= 8
    return not (rising or screening.trials_lie_apart(spans))


def _starts(ids: Array, hints: Hints) -> Floats | None:
    """Look up these trials' starts in the trial table, if it has them all."""
    if hints.trials is None:
        return None
    key, start = trial_id_column(hints.trials), start_column(hints.trials)
    if key is None or start is None or not hints.trials[key].is_unique:
        return None
    seconds = column_seconds(hints.trials, start, hints.sample_rate)
    starts = np.asarray(pd.Series(seconds, hints.trials[key]).reindex(ids), np.float64)
    return starts if np.isfinite(starts).all() else None
