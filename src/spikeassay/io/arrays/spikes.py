"""Spike times in Matlab and NumPy files: a train a cell or row, or one list of all spikes."""

from dataclasses import replace
from math import prod

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.limits import check_size
from spikeassay.core.logbook import note
from spikeassay.core.plausibility import LONGEST_LIKELY_TRIAL
from spikeassay.core.recording import Recording
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import trial_id_column
from spikeassay.core.wording import counted, listed
from spikeassay.io import screening
from spikeassay.io.arrays import clock, names, tables
from spikeassay.io.arrays.axes import UNIT_AXES
from spikeassay.io.arrays.cells import Cells, flatten_cells
from spikeassay.io.arrays.choice import UnsettledError
from spikeassay.io.arrays.source import Source, distinct
from spikeassay.io.arrays.structs import indexed


def read_trains(source: Source, cells: Cells, axes: dict[str, int]) -> Recording:
    """Read cells that each hold one unit's spike times, of the session or of one trial."""
    places = pd.DataFrame(cells.positions[:, list(axes.values())], columns=list(axes))
    of_units = [name for name in axes if name in UNIT_AXES]
    unit_places, unit_rows = distinct(places[of_units])
    trial_places, trial_rows = distinct(places.drop(columns=of_units))
    has_trials, sizes = len(of_units) < len(axes), cells.sizes
    check_size(source.place, units=len(unit_places), spikes=int(sizes.sum()))
    if len(places) != len(unit_places) * len(trial_places):
        raise UnsettledError(
            f"{source.place}: the units do not have the same trials. Check {argument('axes')}. "
            "Units that were not recorded together are read one at a time, with an index in "
            f"{argument('variable')}, such as {indexed(source.name)}."
        )
    stored = np.concatenate([np.empty(0), *(a.ravel() for a in cells.arrays if a.size)])
    lengths = [*cells.shape, len(trial_places)] if has_trials else None
    columns = tables.vectors(source.variables, [source.name], lengths)
    fields = tables.fields_beside(source.variables, source.name, cells)
    units = source.units(columns, unit_places)
    units = tables.with_constant(units, fields, unit_rows)
    if not has_trials and (listing := _trial_of_each_spike(source, cells)):
        return _from_list(source, stored, unit_rows.repeat(sizes), units, *listing)
    _note_unsorted(source, stored, sizes)
    times = clock.spike_seconds(source, stored)
    if not has_trials:
        spikes = _spikes(source, times, unit_rows.repeat(sizes), units)
        return with_events(source, spikes, columns)
    trials = source.trials_along(columns, trial_places)
    trials = tables.with_constant(trials, fields, trial_rows)
    ids = trials["trial"].to_numpy()[trial_rows].repeat(sizes)
    return _with_trials(source, _spikes(source, times, unit_rows.repeat(sizes), units, ids), trials)


def read_list(source: Source, units: pd.DataFrame | None = None) -> Recording:
    """Read a vector of all spikes, beside vectors that give each its unit, its trial or both.

    `units` may describe the units, by id.
    """
    variables = source.variables
    check_size(source.place, spikes=prod(source.variable.shape))
    stored = source.variable.load().ravel()
    ids = pd.Series(np.full(stored.size, source.first))
    if unit_name := names.companion(variables, source.name, names.UNIT_IDS):
        ids = _ids(source, unit_name, variables[unit_name].load(), "unit")
        note(f"Took the units from {unit_name}.")
    rows, index = pd.factorize(ids, sort=True)
    table = (pd.DataFrame() if units is None else units).reindex(index)
    if trial_name := names.companion(variables, source.name, names.TRIAL_IDS):
        numbers = _ids(source, trial_name, variables[trial_name].load(), "trial")
        if numbers.nunique() > 1:
            return _from_list(source, stored, rows, table, trial_name, numbers)
    times = clock.spike_seconds(source, stored)
    others = [name for name, v in variables.items() if v.lengths == (stored.size,)]
    return with_events(
        source, _spikes(source, times, rows, table), tables.vectors(variables, others)
    )


def with_events(source: Source, spikes: Spikes, columns: tables.Columns) -> Recording:
    """Find the trials of spikes that run on one clock."""
    hints = source.hints
    if hints.trials is not None:
        return Recording(spikes)
    found = tables.event_tables(columns, spikes.n_units) or _event_matrices(source, spikes)
    if not found or (hints.intervals is None and len(found) > 1):
        return Recording(spikes, interval_tables=found)
    name = find_name(hints.intervals or next(iter(found)), found, what="interval table")
    note(f"Took {listed(found[name].columns)} as the trial table.")
    return Recording(spikes, found[name], interval_tables=found)


def _event_matrices(source: Source, spikes: Spikes) -> dict[str, pd.DataFrame]:
    """Find the matrices that have a column of rising times and one of repeated conditions."""
    found = {}
    for name, matrix in source.variables.items():
        if len(matrix.shape) != 2 or matrix.shape[0] in (spikes.n_units, spikes.times.size):
            continue
        columns = tables.matrix_columns({name: matrix}, matrix.shape[0], [source.name])
        has_times = any(c.is_monotonic_increasing and c.is_unique for c in columns.values())
        if has_times and any(1 < c.nunique() <= len(c) / 2 for c in columns.values()):
            found[name] = tables.as_table(columns, pd.RangeIndex(matrix.shape[0]))
    return found


def _trial_of_each_spike(source: Source, cells: Cells) -> tuple[str, pd.Series] | None:
    """Find cells beside the units' times that give each spike's trial."""
    name = names.companion(source.variables, source.name, names.TRIAL_IDS)
    numbers = None if name is None else flatten_cells(source.variables[name].load())
    if name is None or numbers is None or not np.array_equal(numbers.sizes, cells.sizes):
        return None
    return name, _ids(source, name, np.concatenate([a.ravel() for a in numbers.arrays]), "trial")


def _ids(source: Source, name: str, values: Array, noun: str) -> pd.Series:
    ids = tables.as_column(values, name)
    if ids is None or ids.hasnans:
        raise InputError(f"{source.path}, {name} has blanks. Give every spike a {noun}.")
    return ids.astype(np.int64) if ids.dtype.kind == "f" and (ids % 1 == 0).all() else ids


def _from_list(
    source: Source, stored: Array, rows: Array, units: pd.DataFrame, name: str, numbers: pd.Series
) -> Recording:
    """Read spikes that each name their trial."""
    times = clock.spike_seconds(source, stored)
    columns = tables.vectors(source.variables, [source.name, name])
    of_spikes = {n: columns.pop(n) for n, c in list(columns.items()) if len(c) == len(numbers)}
    ids = _trial_ids(source, name, numbers, columns)
    own = {n: column for n, column in columns.items() if len(column) == len(ids)}
    own |= tables.matrix_columns(source.variables, len(ids), [source.name])
    trials = tables.as_table(own, pd.RangeIndex(len(ids))).assign(trial=ids)
    trial_rows = ids.get_indexer(pd.Index(numbers))
    labels = {n: c for n, c in of_spikes.items() if not names.UNIT_IDS.fullmatch(names.key(n))}
    trials = tables.with_constant(trials, labels, trial_rows)
    silent = ids.difference(pd.Index(numbers.unique()))
    if len(silent) and not own and source.hints.trials is None and trials.shape[1] > 1:
        raise InputError(
            f"{source.path} labels only its spikes, so nothing says what was shown in the trials "
            f"without one: {listed(silent, 5)}. Leaving those out would raise the counts. Give a "
            f"table of all trials with {argument('trials')}."
        )
    trials = source.trials(trials, n_axes=1, is_numbered=True)
    note(f"Took each spike's trial from {name}.")
    if len(silent):
        note(f"No spike names {counted(len(silent), 'trial')}: took every unit as silent there.")
    spikes = _spikes(source, times, rows, units, trials["trial"].to_numpy()[trial_rows])
    return _with_trials(source, spikes, trials)


def _trial_ids(source: Source, name: str, numbers: pd.Series, columns: tables.Columns) -> pd.Index:
    """List all trials, those without a spike too, so that the labels' rows are their rows."""
    named: pd.Index = pd.Index(numbers.unique()).sort_values()
    given = source.hints.trials
    listed_ids = [c for n, c in columns.items() if names.TRIAL_IDS.fullmatch(names.key(n))]
    if given is not None and (key := trial_id_column(given)) is not None:
        listed_ids = [given[key]]
    for ids in listed_ids:
        if ids.is_unique and named.isin(ids).all():
            return pd.Index(ids.array)
    if named.dtype.kind not in "iu":
        return named
    first = min(source.first, named[0])
    check_size(source.place, trials=named[-1] - first)
    lengths = {len(c) for c in columns.values()} if given is None else {len(given)}
    if len(named) in lengths and named[-1] - first + 1 not in lengths:
        return named
    # Otherwise the numbers are rows of the labels, and the last rows may have no spike.
    fitting = sorted(n for n in lengths if named[-1] - first < n <= 2 * (named[-1] + 1))
    if given is not None and not fitting:
        raise InputError(
            f"{source.path}, {name} names {counted(len(named), 'trial')} from {named[0]} to "
            f'{named[-1]}, but the trial table has {len(given):,} rows. Give it a column "trial".'
        )
    return pd.RangeIndex(first, first + fitting[0] if fitting else named[-1] + 1)


def _spikes(
    source: Source, times: Array, rows: Array, units: pd.DataFrame, trial_ids: Array | None = None
) -> Spikes:
    spikes = Spikes.from_events(
        times,
        rows,
        units=units.reset_index(drop=True),
        trial_ids=trial_ids,
        sample_rate=source.hints.sample_rate,
        stated_unit=source.time_unit,
    )
    screening.note_dropped_times(times.size, spikes)
    return replace(spikes, units=units.rename_axis("unit"))


def _with_trials(source: Source, spikes: Spikes, trials: pd.DataFrame) -> Recording:
    """Settle whether spikes that were stored by trial count from their trial's start."""
    by_trial = pd.Series(spikes.times).groupby(np.asarray(spikes.trial_ids))
    spans, latest = by_trial.agg(["min", "max", "count"]), spikes.times.max(initial=0)
    if len(spans) >= max(len(trials) / 2, 4) and screening.trials_lie_apart(spans):
        spikes = replace(spikes, trial_ids=None)
        note("The spike times run on one clock: trials need their event times.")
    elif source.time_unit is None and latest > LONGEST_LIKELY_TRIAL:
        raise clock.unit_unknown(source, f"reaches {latest:,.6g} within a trial", "ms")
    return Recording(spikes, trials)


def _note_unsorted(source: Source, stored: Array, sizes: Array) -> None:
    """A train that falls may hold more than spike times, such as a count or a code."""
    falls = np.flatnonzero(stored[1:] < stored[:-1]) + 1
    ends = sizes.cumsum()
    if n := np.unique(ends.searchsorted(falls[~np.isin(falls, ends)], "right")).size:
        note(
            f"The times do not ascend in {counted(n, 'cell')} of {source.name}. They were sorted: "
            "check that they are all spike times."
        )
