"""Joining a trial table to a source's own trials, and checking that none is mismatched or lost."""

from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Ints
from spikeassay.core.errors import InputError
from spikeassay.core.labels import code_labels
from spikeassay.core.logbook import note
from spikeassay.core.trials import trial_id_column
from spikeassay.core.wording import counted, listed
from spikeassay.io.tables.column_roles import matching_columns
from spikeassay.io.tables.text import Table, is_unnamed

_NEVER_SILENT = 10  # if every trial has this many spikes, one that is absent was not silent


def join_trials(path: Path, own: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """Add the trial table's columns to the trials that the source at `path` describes."""
    keys = _keys(own, given)
    if keys is None or np.array_equal(own[keys[0]], given[keys[1]]):
        _require_same_rows(path, own, given, has_keys=keys is not None)
        rows = np.arange(len(own))
        note("Joined the trial table row by row.")
    else:
        rows = _rows_by_id(path, own[keys[0]], given[keys[1]])
        n_extra = len(given) - len(own)
        left_out = f" Left out {counted(n_extra, 'trial')} without counts." if n_extra else ""
        note(f'Joined the trial table by "{keys[1]}".{left_out}')
    added = given.iloc[rows].reset_index(drop=True)
    for mine, theirs in _shared_columns(own, added):
        _compare(path, own[mine], added[theirs])
    joined = pd.concat([own.drop(columns=added.columns, errors="ignore"), added], axis=1)
    joined.attrs = dict(own.attrs)  # the rows are still in the source's order
    return joined


def check_trial_ids(path: Path, of_spikes: Array, given: pd.DataFrame) -> None:
    """Refuse spikes and a trial table that number their trials differently.

    The table may list only some trials, and a trial may be silent. But if each has trials beyond
    the other's range, one is shifted.
    """
    if (key := trial_id_column(given)) is None:
        return  # aligning asks for one
    named, ids = pd.Series(pd.unique(of_spikes)), given[key].dropna()
    if (unlisted := named[~named.isin(ids)]).empty:
        return
    numbered = named.dtype.kind in "iuf" and ids.dtype.kind in "iuf"
    if len(unlisted) == len(named) or (
        numbered and (named.min() - ids.min()) * (named.max() - ids.max()) > 0
    ):
        raise InputError(
            f"The spikes of {path} name trials {_span(named)}, but the trial table has "
            f"{_span(ids)}. Use the same ids in both; one may count from 0 and the other from 1."
        )
    note(
        f"Left out the spikes of {counted(len(unlisted), 'trial')} that the trial table lacks: "
        f"{listed(unlisted.sort_values(), 5)}."
    )


def require_no_gaps(table: Table, trial: str, rows: Ints) -> None:
    """Refuse gaps in the trial numbers that silence could explain: leaving them out adds bias."""
    if table.data[trial].dtype.kind not in "iuf":
        return
    trials = table.data[trial].groupby(rows).agg(["first", "size"]).drop(index=-1, errors="ignore")
    numbers = trials["first"].to_numpy()
    # Where numbers start again in each condition, they start from the lowest.
    before = np.where(np.diff(numbers) > 0, numbers[:-1], numbers.min() - 1)
    gaps = (numbers[1:] - before - 1).clip(0)
    if gaps.any() and trials["size"].min() < _NEVER_SILENT:
        raise InputError(
            f'{table.path} skips {counted(int(gaps.sum()), "number")} in "{trial}", first '
            f"{before[gaps > 0][0] + 1:g}. If those trials were silent, leaving them out would "
            f"inflate the rates. List every trial with {argument('trials')}, or give each silent "
            "trial a row with a blank time."
        )


def _span(ids: pd.Series) -> str:
    return f"{ids.min():.15g} to {ids.max():.15g}" if ids.dtype.kind in "iuf" else listed(ids, 3)


def _shared_columns(own: pd.DataFrame, given: pd.DataFrame) -> list[tuple[str, str]]:
    named = [name for name in own.columns if not is_unnamed(name)]
    return [(a, b) for a in named for b in matching_columns([a], given.columns)]


def _keys(own: pd.DataFrame, given: pd.DataFrame) -> tuple[str, str] | None:
    """The tables' trial ids or, failing those, a shared column that tells all trials apart."""
    if (mine := trial_id_column(own)) and (theirs := trial_id_column(given)):
        return mine, theirs
    for a, b in _shared_columns(own, given):
        if own[a].is_unique and given[b].is_unique and own[a].isin(given[b]).all():
            return a, b
    return None


def _require_same_rows(
    path: Path, own: pd.DataFrame, given: pd.DataFrame, *, has_keys: bool
) -> None:
    if len(own) != len(given):
        raise InputError(
            f"{path} has {counted(len(own), 'row')} but the trial table has "
            f'{len(given):,}. Give both the same rows, or a column "trial" to match them by.'
        )
    for name, table in () if has_keys else ((path, own), ("the trial table", given)):
        ids = table[key] if (key := trial_id_column(table)) else pd.Series()
        if ids.dtype.kind in "iuf" and ids.is_unique and not ids.dropna().is_monotonic_increasing:
            raise InputError(
                f'In {name}, "{key}" is out of order ({listed(ids, 4)}), and the other table has '
                "no trial ids, so its rows could follow either order. Give both that column."
            )


def _rows_by_id(path: Path, own: pd.Series, given: pd.Series) -> Ints:
    for ids in (own, given):
        if not ids.is_unique:
            raise InputError(
                f'Column "{ids.name}" repeats {listed(ids[ids.duplicated()].unique(), 3)}, so '
                f"{path} cannot be matched to the trial table. Use distinct ids."
            )
    rows: Ints = pd.Index(given).get_indexer(pd.Index(own))
    if (rows < 0).any():
        raise InputError(
            f"{path} has trials that the trial table lacks: {listed(own[rows < 0], 5)}. It has "
            f"{_span(own)}, and the trial table {_span(given)}. Use the same ids in both."
        )
    return rows


def _compare(path: Path, own: pd.Series, added: pd.Series) -> None:
    """A column that both tables have shows whether the right rows were joined."""
    both = pd.concat([own, added]).to_numpy()
    mine, theirs = code_labels(both, name="").codes.reshape(2, -1)
    if not (differ := np.flatnonzero(mine != theirs)).size:
        return
    if np.array_equal(np.sort(mine), np.sort(theirs)):
        row = differ[0]
        raise InputError(
            f'{path} and the trial table hold "{added.name}" in different orders: trial row '
            f"{row + 1} has {own.iloc[row]} in one and {added.iloc[row]} in the other. Give both "
            'a column "trial" with the same ids, or the same order of rows.'
        )
    note(
        f'"{added.name}" differs between {path.name} and the trial table on '
        f"{counted(differ.size, 'trial')}: used the trial table's."
    )
