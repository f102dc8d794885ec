"""Long count tables: a row for each trial and unit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Floats, Ints
from spikeassay.core.errors import InputError
from spikeassay.core.limits import check_size
from spikeassay.core.windows import trial_id_column
from spikeassay.core.wording import counted, listed
from spikeassay.io.options import ReadOptions
from spikeassay.io.tables.column_roles import describes_trials, matching_columns
from spikeassay.io.tables.long_rows import (
    COUNT_NAMES,
    constant_columns,
    identify_trials,
    identify_units,
    named_column,
    require_filled,
)
from spikeassay.io.tables.text import Table, is_unnamed

_VAGUE_COUNT_NAMES = ("spikes", "value", "response")
_REPEAT_NAMES = (r"(rep|repeat|repetition|sweep)(id|no|num|number)?",)


class Counts(NamedTuple):
    """Values ``(trial, unit)``, with the tables that describe each axis."""

    values: Floats
    trials: pd.DataFrame
    units: pd.DataFrame
    notes: list[str]


def pivot_counts(table: Table, unit: str, options: ReadOptions) -> Counts:
    """Arrange a long table's counts by trial and unit. An absent row is a missing count."""
    count, trial = _count_and_trial_columns(table, unit, options)
    counts = table.numbers(count, "a count")
    data = table.data
    others = [n for n in data.columns if n not in (unit, count, trial) and not is_unnamed(n)]
    unit_rows, ids, notes = identify_units(table, unit, others)
    require_filled(table, unit, unit_rows, counts)
    known = matching_columns(options.trial_columns, others)
    units = constant_columns(data[[n for n in others if n not in known]], unit_rows, len(ids))
    rest = [name for name in others if name not in units]
    trial_rows, trials = identify_trials(table, trial, rest, options)
    require_filled(table, trial, trial_rows, counts)
    filled = (unit_rows >= 0) & (trial_rows >= 0)
    cells = (trial_rows * len(ids) + unit_rows)[filled]
    _require_distinct(replace(table, data=data[filled]), cells, unit, trial)
    check_size(table.path, units=len(ids), trials=len(trials), counts=len(ids) * len(trials))
    values = np.full((len(trials), len(ids)), np.nan)
    values.flat[cells] = counts[filled]
    if cells.size < values.size and pd.Series(counts).min() == 1:
        raise InputError(
            f"{table.path} lacks {counted(values.size - cells.size, 'row')} and has no count of "
            "0, so an absent row could be silent or unrecorded. Add those rows, with 0 or a blank."
        )
    notes.append(f'Read "{count}" of {table.path.name} as the response, by "{trial}" and "{unit}".')
    if len(trials) > data[trial].nunique():
        notes.append(
            f'"{trial}" starts again in each condition: rows that share both were taken as one '
            "trial, whether or not their units were recorded together."
        )
    if unused := [name for name in rest if name not in trials]:
        notes.append(f"Ignored columns that describe neither units nor trials: {listed(unused)}.")
    return Counts(values, trials, units.set_axis(ids), notes)


def _count_and_trial_columns(table: Table, unit: str, options: ReadOptions) -> tuple[str, str]:
    data = table.data
    free = data.columns.drop(matching_columns(options.trial_columns, data.columns))
    count = named_column(free, COUNT_NAMES + _VAGUE_COUNT_NAMES)
    trial = trial_id_column(data) or named_column(data, _REPEAT_NAMES)
    if count is not None and trial is not None:
        return count, trial
    spread = [n for n in data.select_dtypes("number").columns if n != unit]
    spread = [n for n in spread if not is_unnamed(n) and not describes_trials(n)]
    if count is None and len(spread) > 1 and trial is not None:
        kept = [name for name in data.columns if name not in spread]
        raise InputError(
            f'{table.path} seems to have a row for each "{unit}" and "{trial}", and a column a '
            f"condition ({listed(spread, 3)}). Stack those columns into one of labels and one of "
            f"counts; in pandas: table.melt({kept}, var_name='condition', value_name='count')."
        )
    raise InputError(
        f'{table.path} names units in column "{unit}" but holds neither spike times nor counts by '
        f'trial (it has {listed(data)}). Give a row a spike with a column "time", a row a count '
        'with columns "trial" and "count", or a row a trial with a column for each unit.'
    )


def _require_distinct(table: Table, cells: Ints, unit: str, trial: str) -> None:
    if (again := np.flatnonzero(pd.Index(cells).duplicated())).size:
        data, row = table.data, again[0]
        raise InputError(
            f"{table.path}, line {data.index[row]}: {unit} {data[unit].iloc[row]} has a second "
            f"count for {trial} {data[trial].iloc[row]}. Sum a trial's time bins, give each trial "
            "its own id, or name the condition with --label."
        )
