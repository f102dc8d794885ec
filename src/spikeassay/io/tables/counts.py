"""Count tables: a row a trial, a column a unit; or a row a trial and unit."""

from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.logbook import note
from spikeassay.core.recording import Recording
from spikeassay.core.responses import make_responses
from spikeassay.core.trials import column_seconds, split_unit, start_column, trial_id_column
from spikeassay.core.wording import counted, listed
from spikeassay.io.binary import narrowed
from spikeassay.io.hints import Hints
from spikeassay.io.tables.column_roles import find_units, is_unit_name
from spikeassay.io.tables.long_counts import Counts, pivot_counts
from spikeassay.io.tables.long_rows import unit_column, unit_index
from spikeassay.io.tables.text import Table, is_unnamed


class NoUnitsError(InputError):
    """A table that was given as the source describes trials only."""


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
    names = _unit_columns(table, known, [name for name in joined if not is_unnamed(name)])
    if not names:
        raise NoUnitsError(
            f"{table.path} has no column of spike times or of a unit's counts (it has "
            f"{listed(data)}). If it is the trial table, give it with {argument('trials')}; if it "
            "holds counts, name their columns like unit_1."
        )
    values = np.column_stack([table.numbers(name, "a count") for name in names])
    unlabelled = not table.has_header and hints.trials is None and len(names) == data.shape[1]
    if unlabelled and (values % 1 > 0).any(axis=0).all():
        raise InputError(
            f"{table.path} has no header, and its numbers are neither ascending spike times nor "
            f"counts (it begins {listed(values[0], 3)}). Check the file, or name its columns."
        )
    trials = data.drop(columns=names).reset_index(drop=True)
    rest = f", and not {listed(trials, 40)}" if trials.shape[1] else ""
    read = f"{counted(len(names), 'column')} of {table.path.name}"
    note(f"Read {read} as units ({listed(names, 4)}){rest}.")
    return values, trials, pd.DataFrame(index=unit_index(names))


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


def join_trials(path: Path, own: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """Add the trial table's columns to the trials that the source at `path` describes."""
    own_key, key = trial_id_column(own), trial_id_column(given)
    if own_key is None or key is None or np.array_equal(own[own_key], given[key]):
        if len(own) != len(given):
            raise InputError(
                f"{path} has {counted(len(own), 'row')} but the trial table has "
                f'{len(given):,}. Give both the same rows, or a column "trial" to match them by.'
            )
        rows = np.arange(len(own))
        note("Joined the trial table row by row.")
    else:
        for ids in (own[own_key], given[key]):
            if not ids.is_unique:
                raise InputError(
                    f'Column "{ids.name}" repeats {listed(ids[ids.duplicated()].unique(), 3)}, so '
                    f"{path} cannot be matched to the trial table. Use distinct ids."
                )
        rows = pd.Index(given[key]).get_indexer(pd.Index(own[own_key]))
        if (rows < 0).any():
            raise InputError(
                f"{path} has trials that the trial table lacks: "
                f"{listed(own[own_key][rows < 0], 5)}. Use the same ids in both."
            )
        n_extra = len(given) - len(own)
        left_out = f" Left out {counted(n_extra, 'trial')} without counts." if n_extra else ""
        note(f'Joined the trial table by "{key}".{left_out}')
    added = given.iloc[rows].reset_index(drop=True)
    return pd.concat([own.drop(columns=added.columns, errors="ignore"), added], axis=1)
