"""Count tables: a row a trial, a column a unit; or a row a trial and unit."""

import numpy as np
import pandas as pd

from spikeassay.core.errors import InputError, find_name
from spikeassay.core.logbook import note
from spikeassay.core.recording import Recording
from spikeassay.core.responses import make_responses
from spikeassay.core.trials import (
    column_seconds,
    split_unit,
    start_column,
    stop_column,
    trial_id_column,
)
from spikeassay.core.wording import counted, listed
from spikeassay.io.binary import narrowed
from spikeassay.io.hints import Hints
from spikeassay.io.tables.column_roles import find_units, is_unit_name, matching_columns
from spikeassay.io.tables.joins import join_trials
from spikeassay.io.tables.long_counts import Counts, pivot_counts
from spikeassay.io.tables.long_rows import unit_column, unit_index
from spikeassay.io.tables.text import Table, holds_numbers, is_unnamed


def read_count_table(table: Table, hints: Hints) -> Recording:
    """Split a table into the units' responses and the columns that describe trials."""
    unit = unit_column(table.data)
    values, trials, units = (
        _split_columns(table, hints) if unit is None else pivot_counts(table, unit, hints)
    )
    if blanks := np.isnan(values).sum():
        note(f"Took {counted(blanks, 'blank count')} as missing, not as zero.")
    if hints.trials is not None:
        trials = join_trials(table.path, trials, hints.trials)
    clock = trial_clock(trials, hints.sample_rate)
    responses = make_responses(narrowed(values), trials, units, clock=clock)
    return Recording(trials=trials, responses=responses)


def _split_columns(table: Table, hints: Hints) -> Counts:
    data = table.data
    joined = [] if hints.trials is None else list(hints.trials.columns)
    choices = list(dict.fromkeys([*data.columns, *joined]))
    known = [find_name(name, choices, what="column") for name in hints.trial_columns]
    reserved = [*known, *(name for name in joined if not is_unnamed(name))]
    reserved += filter(None, [trial_id_column(data), start_column(data), stop_column(data)])
    # Whatever chooses trials describes them, and is also a unit only if it is named as one.
    tested = matching_columns(hints.tested_columns, data.columns)
    reserved += [name for name in tested if not is_unit_name(name)]
    numbers = _numbers(table, reserved)
    names = find_units(numbers, hints.units, table.path)
    values = np.column_stack([table.counts(name) for name in names])
    unlabelled = not table.has_header and hints.trials is None and len(names) == data.shape[1]
    if unlabelled and (values % 1 > 0).any(axis=0).all():
        raise InputError(
            f"{table.path} has no header, and its numbers are neither ascending spike times nor "
            f"counts (it begins {listed(values[0], 3)}). Check the file, or name its columns."
        )
    trials = data.drop(columns=[n for n in names if n not in tested]).reset_index(drop=True)
    rest = f", and not {listed(trials, 40)}" if trials.shape[1] else ""
    read = f"{counted(len(names), 'column')} of {table.path.name}"
    note(f"Read {read} as units ({listed(names, 4)}){rest}.")
    return values, trials, pd.DataFrame(index=unit_index(names))


def _numbers(table: Table, reserved: list[str]) -> pd.DataFrame:
    """Return the columns that could be units."""
    unnamed = filter(is_unnamed, table.data.columns) if table.has_header else ()
    free = table.data.drop(columns=[*reserved, *unnamed], errors="ignore")
    # A unit with a mistyped cell must be reported, not taken for a label.
    words = free.select_dtypes(exclude=["number", "bool"]).columns
    mistyped = [name for name in words if is_unit_name(name) or holds_numbers(free[name])]
    coerced = {name: pd.to_numeric(free[name], errors="coerce") for name in mistyped}
    return free.assign(**coerced).select_dtypes("number")


def trial_clock(trials: pd.DataFrame, sample_rate: float | None) -> np.ndarray | None:
    """Return when each trial happened, if a column says so for every trial."""
    column = start_column(trials)
    if column is None or trials[column].isna().any() or trials[column].nunique() <= len(trials) / 2:
        return None
    if split_unit(column)[1] == "samples" and sample_rate is None:
        sample_rate = 1.0  # only the order of the trials matters here
    return column_seconds(trials, column, sample_rate)
