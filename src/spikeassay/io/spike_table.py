"""Spike tables: a row a spike, or a column of times a unit."""

import re
from collections.abc import Iterable
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError, listed
from spikeassay.core.labels import code_labels
from spikeassay.core.recording import Recording
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import column_seconds, split_unit, start_column, stop_column, to_seconds
from spikeassay.core.windows import trial_id_column
from spikeassay.io.column_roles import describes_trials, matching_columns
from spikeassay.io.options import ReadOptions
from spikeassay.io.screening import dropped_notes
from spikeassay.io.text import Table, is_unnamed, load_table

# Patterns for a column's name without case, spaces and time unit; the best comes first.
_UNIT_NAMES = tuple(
    rf"(spike)?{noun}s?(id|ids|name|no|nr|num|number|index|idx)?"
    for noun in ("unit", "neuron", "cell", "cluster", "clu")
)
_TIME_NAMES = (r"(spike|spk)(times?|timestamps?|t)?", "times?|timestamps?|ts?|", ".*time.*")
_COUNT_NAMES = (r"(spike|n|num)?counts?|(n|num)spikes|(firing)?rate(hz)?|response",)
_SITE_NAMES = (r"(probe|shank|tetrode|tt|area|region)(id|no|num|number)?",)
_CHANNEL_NAMES = (r"(channel|chan|ch|electrode)(id|no|num|number)?",)
_SESSION_NAMES = (r"(session|recording|animal|subject|mouse)(id|name)?",)

_MOST_UNITS_ON_A_CHANNEL = 10
_LONGEST_LIKELY_TRIAL = 100.0  # seconds


def read_spike_table(table: Table, options: ReadOptions) -> Recording | None:
    """Read a table of spike times; None if it holds something else."""
    if not table.has_header and (names := _guess_header(table)):
        long = replace(table, data=table.data.set_axis(names, axis=1))
        recording = _read_long(long, "unit", "time", options)
        note = f"Took the columns of {table.path.name} as {listed(names)}."
        return replace(recording, notes=(note, *recording.notes))
    data = table.data
    unit = _named(data, _UNIT_NAMES) or (
        _named(data, _CHANNEL_NAMES) if data.shape[1] < 4 else None
    )
    time = _time_column(data, loosely=unit is not None)
    if unit is not None and (time is None or _named(data, _COUNT_NAMES)):
        raise InputError(
            f'{table.path} names units in column "{unit}" but is not a list of spike times (it has '
            f'{listed(data)}). Give a row a spike with a column "time", or a row a trial with a '
            "column of counts for each unit."
        )
    if time is not None and (unit is not None or _is_one_train(data, time)):
        return _read_long(table, unit, time, options)
    return _read_wide(table, options)


def _named(columns: Iterable[object], patterns: Iterable[str]) -> str | None:
    keys = {str(name): split_unit(name)[0] for name in columns}
    return next((n for p in patterns for n, key in keys.items() if re.fullmatch(p, key)), None)


def _time_column(data: pd.DataFrame, *, loosely: bool) -> str | None:
    of_trials = "start|stop|end|onset|offset|stim|event|cue|reaction"
    columns = [name for name in data.columns if not re.search(of_trials, name.casefold())]
    columns = [name for name in columns if any(split_unit(name))]
    found = _named(columns, _TIME_NAMES if loosely else _TIME_NAMES[:2])
    return found or (_named(data, [r"(spike)?time(from|since|rel|after).*"]) if loosely else None)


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


def unit_index(names: list[str]) -> pd.Index:
    """Make unit ids of column names: whole numbers if they all are."""
    whole = all(name.isdecimal() and name == str(int(name)) for name in names)
    return pd.Index([int(name) for name in names] if whole else names)


def _read_long(table: Table, unit: str | None, time: str, options: ReadOptions) -> Recording:
    times = _seconds(table, time, options)
    trial = trial_id_column(table.data)
    others = [n for n in table.data.columns if n not in (unit, time, trial) and not is_unnamed(n)]
    unit_rows, ids, notes = _identify_units(table, unit, others)
    _require_filled(table, unit, unit_rows, times)
    known = matching_columns(options.trial_columns, others)
    units = _constant_columns(
        table.data[[n for n in others if n not in known]], unit_rows, len(ids)
    )
    trials, trial_ids = None, None
    if trial is not None:
        if len(ids) == 1:
            units = units.drop(columns=[name for name in units.columns if describes_trials(name)])
        rest = [name for name in others if name not in units]
        trial_rows, trials = _identify_trials(table, trial, rest, options)
        if _counts_from_trial_start(times, trial_rows, trials[trial], options):
            _require_filled(table, trial, trial_rows, times)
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


def _code(column: pd.Series) -> tuple[Ints, pd.Index]:
    """Number a column's values in their natural order, with -1 for blanks."""
    if column.dtype.kind == "O":
        codes, cells = pd.factorize(column)
        order = code_labels(cells.to_numpy(), name="").codes.argsort(kind="stable")
        return np.append(order.argsort(), -1)[codes], cells[order]
    codes, values = pd.factorize(column, sort=True)
    whole = values.dtype.kind == "f" and (values.to_numpy() % 1 == 0).all()
    return codes, values.astype(np.int64) if whole else values


def _code_jointly(data: pd.DataFrame, rows: Ints) -> tuple[Ints, pd.Index]:
    """Number the combinations of several columns on the `rows` that are not -1."""
    groups = data[rows >= 0].groupby(list(data.columns), dropna=False)
    codes = np.full(len(data), -1)
    codes[rows >= 0] = groups.ngroup()
    return codes, pd.Index(["_".join(map(str, key)) for key in groups.size().index])


def _identify_units(
    table: Table, unit: str | None, others: list[str]
) -> tuple[Ints, pd.Index, list[str]]:
    data = table.data
    if unit is None:
        return np.zeros(len(data), np.int64), pd.Index([0]), ["Took all spikes as one unit's."]
    rows, ids = _code(data[unit])
    if ids.dtype.kind == "f" and table.has_header:  # 1.1 and 1.10 are different units
        rows, ids = _code(load_table(table.path, as_text=[unit]).data[unit].str.strip())
    # Numbering may start again on each probe or tetrode, or, if it stays low, on each channel.
    patterns = _SITE_NAMES + _CHANNEL_NAMES * (len(ids) <= _MOST_UNITS_ON_A_CHANNEL)
    varying = [
        n for n in others if _named([n], patterns + _SESSION_NAMES) and _varies(data[n], rows)
    ]
    if session := _named(varying, _SESSION_NAMES):
        raise InputError(
            f'{table.path} uses the same unit ids for several values of "{session}". Save each '
            "recording as a file of its own."
        )
    if not varying:
        return rows, ids, []
    for name in varying:
        _require_one_spelling(table, name)
    rows, ids = _code_jointly(data[[*varying, unit]], rows)
    return rows, ids, [f"Unit ids start again with each {listed(varying)}: joined, as in {ids[0]}."]


def _require_one_spelling(table: Table, column: str) -> None:
    """Refuse a blank or mistyped site, which would split a unit in two."""
    cells = table.data[column]
    tally = cells.value_counts(dropna=False).index
    keys = pd.Index([split_unit(normalize("NFKC", str(site)).casefold()) for site in tally])
    odd = tally[keys.duplicated() | tally.isna()]
    if len(odd):
        found = "a blank" if pd.isna(odd[0]) else f'"{odd[0]}"'
        raise InputError(
            f'{table.path}, line {cells.index[cells.isin(odd[:1])][0]}, column "{column}": found '
            f"{found}, unlike that unit's other spikes. Write it the same way on every row."
        )


def _identify_trials(
    table: Table, trial: str, others: list[str], options: ReadOptions
) -> tuple[Ints, pd.DataFrame]:
    """Return each spike's row of the trials that the table itself describes, and those."""
    data = table.data
    rows, ids = _code(data[trial])
    known = matching_columns(options.trial_columns, others)
    # Repeats are often numbered within each condition, which is then part of a trial's identity.
    crossed = [
        name
        for name in others
        if (name in known or describes_trials(name, labels_only=True))
        and _varies(data[name], rows)
        and data[name].nunique() < len(data) / 2
    ]
    if crossed and options.trials is not None:
        raise InputError(
            f'{table.path} uses one "{trial}" for several values of "{crossed[0]}", so its spikes '
            "cannot be matched to the trial table. Give each trial its own id, in both tables."
        )
    if crossed:
        rows, ids = _code_jointly(data[[*crossed, trial]], rows)
    trials = _constant_columns(data[others], rows, len(ids))
    trials.insert(0, trial, ids)
    return rows, trials


def _one_row_each(groups: Ints) -> Ints:
    """Return a row of each group, and then one more entry that the group -1 indexes."""
    rows = np.zeros(groups.max() + 2, np.int64)
    rows[groups] = np.arange(groups.size)
    return rows


def _varies(column: pd.Series, groups: Ints) -> bool:
    codes = pd.factorize(column)[0]
    return bool(((codes != codes[_one_row_each(groups)][groups]) & (groups >= 0)).any())


def _constant_columns(data: pd.DataFrame, groups: Ints, n_groups: int) -> pd.DataFrame:
    """Keep the columns that have one value in each group, with a row a group."""
    names = [name for name in data.columns if not _varies(data[name], groups)]
    if not names:
        return pd.DataFrame(index=pd.RangeIndex(n_groups))
    return data[names].iloc[_one_row_each(groups)[:-1]].reset_index(drop=True)


def _require_filled(table: Table, column: str | None, rows: Ints, times: Floats) -> None:
    orphans = np.flatnonzero((rows < 0) & (~np.isnan(times) | (rows.max() < 0)))
    if orphans.size:
        raise InputError(
            f'{table.path}, line {table.data.index[orphans[0]]}: column "{column}" is blank. '
            "Fill it in for every spike."
        )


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
