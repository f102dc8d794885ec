"""Tables with two counts a row: one file a group, or a column that names the group."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import TEXT, Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.logbook import logged, note
from spikeassay.core.wording import counted, listed
from spikeassay.io.tables.column_roles import matching_columns
from spikeassay.io.tables.text import Table, holds_numbers, is_unnamed, load_table


@dataclass(frozen=True, eq=False)
class CountPairs:
    """`rows` has ``file, line, group, a, b``; `names` says what ``a`` and ``b`` counted."""

    rows: pd.DataFrame
    names: tuple[str, str]
    notes: tuple[str, ...] = ()


@logged
def read_count_pairs(
    paths: Sequence[Path], *, columns: tuple[str, str] | None = None, group: str | None = None
) -> CountPairs:
    """Read and stack the tables. Headers, where there are any, must name the same two counts."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"A file is given twice among {listed(paths)}. Give each once.")
    distinct = len({path.stem.casefold() for path in paths}) == len(paths)
    parts, names = [], None
    named = [*(columns or ()), *filter(None, [group])]
    for path in paths:
        table = load_table(path, needs=lambda name: matching_columns(named, [name]))
        by = group and find_name(group, table.data.columns, what=f"column in {path} called")
        own = _count_columns(table, columns, by)
        if table.has_header:
            own = _in_order(own, names, path)
            names = names or own
        if by is None and len(paths) == 1:
            by = _group_column(table, own)
        labels = table.data[by] if by else path.stem if distinct else str(path)
        a, b = (_counts(table, name) for name in own)
        where = {"file": path.name, "line": table.data.index.to_numpy()}
        parts.append(pd.DataFrame({**where, "group": labels, "a": a, "b": b}))
        if unused := [name for name in table.data.columns if name not in (*own, by)]:
            groups = f'those of "{by}"' if by else "the files"
            note(f"Did not use {listed(unused)} of {path.name}; the groups are {groups}.")
    return CountPairs(pd.concat(parts, ignore_index=True), names or own)


def _count_columns(
    table: Table, columns: tuple[str, str] | None, group: str | None
) -> tuple[str, str]:
    if columns:
        what = f"column in {table.path} called"
        found = [find_name(name, table.data.columns, what=what) for name in columns]
    else:
        numeric = [
            name
            for name in table.data.columns
            if holds_numbers(table.data[name].dropna().astype(TEXT))
        ]
        found = [name for name in numeric if name != group]
        if len(found) == 2 and found[0].isdigit() != found[1].isdigit():
            cells = " and ".join("a blank" if is_unnamed(name) else f'"{name}"' for name in found)
            raise InputError(
                f"{table.path} starts with {cells}, which are neither two counts nor two names. "
                "Correct that line, or put a header above it."
            )
        found = [name for name in found if not (table.has_header and is_unnamed(name))]
    if len(found) != 2 or found[0] == found[1]:
        raise InputError(
            f"{table.path} needs two columns of counts, and has {len(set(found))} among "
            f"{listed(table.data.columns)}. Name the two with {argument('columns', ('A', 'B'))}, "
            f"and a column of groups with {argument('group')}."
        )
    return found[0], found[1]


def _in_order(own: tuple[str, str], names: tuple[str, str] | None, path: Path) -> tuple[str, str]:
    wanted = [name.casefold() for name in names or own]
    for order in (own, own[::-1]):
        if [name.casefold() for name in order] == wanted:
            return order
    raise InputError(
        f"{path} counts {listed(own)}, but an earlier table counts {listed(names or ())}. "
        "Give the columns the same names in every table."
    )


def _group_column(table: Table, counts: tuple[str, str]) -> str | None:
    """The one column of words that repeat, if there is one."""
    found = [
        name
        for name in table.data.columns.difference(list(counts), sort=False)
        if not holds_numbers(table.data[name]) and table.data[name].dropna().duplicated().any()
    ]
    # Remarks repeat too, but are all the same or leave rows blank.
    found = [name for name in found if table.data[name].nunique() > 1] or found
    found = [name for name in found if table.data[name].notna().mean() >= 0.9] or found
    if len(found) > 1:
        raise InputError(
            f"In {table.path} any of {listed(found)} could be the group. Name one with "
            f"{argument('group')}."
        )
    return found[0] if found else None


def _counts(table: Table, column: str) -> Floats:
    values = table.counts(column, may_be_rates=False)
    if (bad := np.flatnonzero(values < 0)).size:
        raise InputError(
            f"{table.place(table.data.index[bad[0]], column)}: expected a count, "
            f"found {values[bad[0]]:g} ({counted(bad.size, 'such cell')}). Write zero or more, or "
            "leave the cell blank."
        )
    return values
