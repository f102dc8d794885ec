"""Count tables: a row a trial, a column a unit; or a row a trial and unit."""

import numpy as np
import pandas as pd

from spikeassay.core.errors import InputError, find_name
from spikeassay.core.recording import Recording
from spikeassay.core.responses import make_responses
from spikeassay.core.trials import column_seconds, split_unit, start_column
from spikeassay.core.windows import trial_id_column
from spikeassay.core.wording import counted, listed
from spikeassay.io.options import ReadOptions
from spikeassay.io.tables.column_roles import find_units, is_unit_name
from spikeassay.io.tables.long_counts import Counts, pivot_counts
from spikeassay.io.tables.long_rows import unit_column, unit_index
from spikeassay.io.tables.text import Table, is_unnamed


class NoUnitsError(InputError):
    """A table that was given as the source describes trials only."""


def read_count_table(table: Table, options: ReadOptions) -> Recording:
    """Split a table into the units' responses and the columns that describe trials."""
    unit = unit_column(table.data)
    values, trials, units, notes = (
        _split_columns(table, options) if unit is None else pivot_counts(table, unit, options)
    )
    if blanks := np.isnan(values).sum():
        notes.append(f"Took {counted(blanks, 'blank count')} as missing, not as zero.")
    if options.trials is not None:
        trials, note = join_trials(table, trials, options.trials)
        notes.append(note)
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    responses = make_responses(
        narrow if np.array_equal(narrow, values, equal_nan=True) else values,
        trials,
        units,
        clock=trial_clock(trials, options.sample_rate),
    )
    return Recording(trials=trials, responses=responses, notes=tuple(notes))


def _split_columns(table: Table, options: ReadOptions) -> Counts:
    data = table.data
    joined = [] if options.trials is None else list(options.trials.columns)
    choices = list(dict.fromkeys([*data.columns, *joined]))
    known = [find_name(name, choices, what="column") for name in options.trial_columns]
    names = _unit_columns(table, known, [name for name in joined if not is_unnamed(name)])
    if not names:
        raise NoUnitsError(
            f"{table.path} has no column of spike times or of a unit's counts (it has "
            f"{listed(data)}). If it is the trial table, give it with --trials; if it holds "
            "counts, name their columns like unit_1."
        )
    values = np.column_stack([table.numbers(name, "a count") for name in names])
    unlabelled = not table.has_header and options.trials is None and len(names) == data.shape[1]
    if unlabelled and (values % 1 > 0).any(axis=0).all():
        raise InputError(
            f"{table.path} has no header, and its numbers are neither ascending spike times nor "
            f"counts (it begins {listed(values[0], 3)}). Check the file, or name its columns."
        )
    trials = data.drop(columns=names).reset_index(drop=True)
    note = (
        f"Read {counted(len(names), 'column')} of {table.path.name} as units ({listed(names, 4)})"
        + (f", and not {listed(trials, 40)}." if trials.shape[1] else ".")
    )
    return Counts(values, trials, pd.DataFrame(index=unit_index(names)), [note])


def _unit_columns(table: Table, known: list[str], joined: list[str]) -> list[str]:
    candidates = {}
    for name in table.data.columns.difference([*known, *joined], sort=False):
        cells = table.data[name]
        if table.has_header and is_unnamed(name):
            continue
        if cells.dtype.kind == "O":
            # A unit with a mistyped cell must be reported, not taken for a label.
            cells = pd.to_numeric(cells, errors="coerce")
            if cells.count() < (0.1 if is_unit_name(name) else 0.8) * table.data[name].count():
                continue
        if cells.dtype.kind != "b" and (cells.count() or is_unit_name(name)):
            candidates[name] = cells
    words = table.data.select_dtypes(exclude="number").columns.difference(list(candidates))
    labels = table.data.columns.intersection([*known, *words])
    return find_units(pd.DataFrame(candidates), table.data[labels])


def trial_clock(trials: pd.DataFrame, sample_rate: float | None) -> np.ndarray | None:
    """Return when each trial happened, if a column says so for every trial."""
    column = start_column(trials)
    if column is None or trials[column].isna().any() or trials[column].nunique() <= len(trials) / 2:
        return None
    if split_unit(column)[1] == "samples" and sample_rate is None:
        sample_rate = 1.0  # only the order of the trials matters here
    return column_seconds(trials, column, sample_rate)


def join_trials(table: Table, own: pd.DataFrame, given: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Add the trial table's columns to the count table's rows."""
    own_key, key = trial_id_column(own), trial_id_column(given)
    if own_key is None or key is None or np.array_equal(own[own_key], given[key]):
        if len(own) != len(given):
            raise InputError(
                f"{table.path} has {counted(len(own), 'row')} but the trial table has "
                f'{len(given):,}. Give both the same rows, or a column "trial" to match them by.'
            )
        rows, note = np.arange(len(own)), "Joined the trial table row by row."
    else:
        for ids in (own[own_key], given[key]):
            if not ids.is_unique:
                raise InputError(
                    f'Column "{ids.name}" repeats {listed(ids[ids.duplicated()].unique(), 3)}, so '
                    f"{table.path} cannot be matched to the trial table. Use distinct ids."
                )
        rows = pd.Index(given[key]).get_indexer(pd.Index(own[own_key]))
        if (rows < 0).any():
            raise InputError(
                f"{table.path} has trials that the trial table lacks: "
                f"{listed(own[own_key][rows < 0], 5)}. Use the same ids in both."
            )
        note = f'Joined the trial table by "{key}".'
        if len(given) > len(own):
            note += f" Left out {counted(len(given) - len(own), 'trial')} without counts."
    added = given.iloc[rows].reset_index(drop=True)
    return pd.concat([own.drop(columns=added.columns, errors="ignore"), added], axis=1), note
