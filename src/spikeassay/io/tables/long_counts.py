"""Long count tables: a row for each trial and unit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Floats, Ints
from spikeassay.core.errors import InputError
from spikeassay.core.limits import check_size
from spikeassay.core.logbook import note
from spikeassay.core.trials import trial_id_column
from spikeassay.core.wording import counted, listed
from spikeassay.io.hints import Hints
from spikeassay.io.tables import column_roles, long_rows
from spikeassay.io.tables.column_roles import COUNT_NAMES, named_column, named_columns
from spikeassay.io.tables.text import Table, is_unnamed

_RESPONSE_NAMES = (*COUNT_NAMES[:-1], f"{COUNT_NAMES[-1]}|value|response")
_REPEAT_NAMES = (r"(rep|repeat|repetition|sweep)(id|no|num|number)?",)
_SAME_MEASURE = 0.8  # the correlation of a count and its rate, even if trials differ in length

Counts = tuple[Floats, pd.DataFrame, pd.DataFrame]
"""Values ``(trial, unit)``, the table of trials and the table of units."""


def pivot_counts(table: Table, unit: str, hints: Hints) -> Counts:
    """Arrange a long table's counts by trial and unit. An absent row is a missing count."""
    count, trial = _count_and_trial_columns(table, unit, hints)
    counts = table.counts(count)
    data = table.data
    unit_rows, units, others = long_rows.describe_units(table, unit, counts, (count, trial), hints)
    rest = [name for name in others if name not in units]
    trial_rows, trials = long_rows.identify_trials(table, trial, rest, hints)
    long_rows.require_filled(table, trial, trial_rows, counts)
    filled = (unit_rows >= 0) & (trial_rows >= 0)
    cells = (trial_rows * len(units) + unit_rows)[filled]
    _require_distinct(replace(table, data=data[filled]), cells, unit, trial)
    check_size(table.path, units=len(units), trials=len(trials), counts=len(units) * len(trials))
    values = np.full((len(trials), len(units)), np.nan)
    values.flat[cells] = counts[filled]
    if cells.size < values.size and pd.Series(counts).min() == 1:
        raise InputError(
            f"{table.path} lacks {counted(values.size - cells.size, 'row')} and has no count of "
            "0, so an absent row could be silent or unrecorded. Add those rows, with 0 or a blank."
        )
    note(f'Read "{count}" of {table.path.name} as the response, by "{trial}" and "{unit}".')
    if len(trials) > data[trial].nunique():
        note(
            f'"{trial}" starts again in each condition: rows that share both were taken as one '
            "trial, whether or not their units were recorded together."
        )
    long_rows.note_unused(rest, trials)
    return values, trials, units


def _count_and_trial_columns(table: Table, unit: str, hints: Hints) -> tuple[str, str]:
    data = table.data
    free = data.columns.drop(column_roles.matching_columns(hints.trial_columns, data.columns))
    trial = trial_id_column(data) or named_column(data, _REPEAT_NAMES)
    if (found := named_columns(free, _RESPONSE_NAMES)) and trial is not None:
        # What all units share on a trial, such as a stimulus's rate, is no response.
        trials = pd.factorize(data[trial])[0]
        found = [name for name in found if long_rows.varies(data[name], trials)] or found
        return _best_count(table, found), trial
    numbers = [n for n in data.select_dtypes("number").columns if n != trial and not is_unnamed(n)]
    spread = [n for n in numbers if long_rows.varies(data[n], pd.factorize(data[unit])[0])]
    if len(spread) > 1 and trial is not None:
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


def _best_count(table: Table, found: list[str]) -> str:
    """Take the best named, unless another is named as well and is no multiple of it."""
    best = next(tied for p in _RESPONSE_NAMES if (tied := named_columns(found, [p])))
    if len(best) > 1 and (table.data[best].corr(numeric_only=True) < _SAME_MEASURE).any(axis=None):
        raise InputError(
            f"In {table.path} any of {listed(best)} could be the response. Call that column "
            '"spikes", and give the others other names.'
        )
    return min(best, key=lambda name: ("count" not in name.lower(), "rate" not in name.lower()))


def _require_distinct(table: Table, cells: Ints, unit: str, trial: str) -> None:
    if (again := np.flatnonzero(pd.Index(cells).duplicated())).size:
        data, row = table.data, again[0]
        raise InputError(
            f"{table.path}, line {data.index[row]}: {unit} {data[unit].iloc[row]} has a second "
            f"count for {trial} {data[trial].iloc[row]}. Sum a trial's time bins, give each trial "
            f"its own id, or name the condition with {argument('trial_columns')}."
        )
