"""Choosing trials and units: ``--where``, ``--units`` and ``--unit-table``."""

import operator
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Bools, Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.recording import Recording
from spikeassay.core.wording import counted, listed
from spikeassay.io import read_table
from spikeassay.io.tables.column_roles import is_unit_name, matching_columns
from spikeassay.io.tables.long_rows import unit_column
from spikeassay.io.tables.text import is_unnamed

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
    """One ``--where`` expression. It is parsed, never evaluated."""

    column: str
    relation: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        """Split ``column>=value`` into its three parts."""
        parts = re.fullmatch(r"\s*(.+?)\s*(!=|<=|>=|==|=|<|>)\s*(.*?)\s*", text)
        if not parts:
            raise InputError(
                f'--where "{text}" is no comparison. Write a column, one of = != < > <= >=, and a '
                'value, in quotes: "contrast>0.2".'
            )
        return cls(parts[1], parts[2].replace("==", "="), parts[3].strip("'\""))

    def __str__(self) -> str:
        return f"{self.column}{self.relation}{self.value}"

    def holds(self, column: pd.Series) -> Bools:
        """Test each cell. Text is compared without case or stray spaces; a comma means "or"."""
        if self.relation not in _ORDERINGS:
            equal = _equals(column, self.value)
            if not equal.any():
                equal = np.any([_equals(column, value) for value in self.value.split(",")], axis=0)
            return equal if self.relation == "=" else ~equal
        numbers, limit = _numbers(column), _numbers(pd.Series([self.value]))[0]
        if np.isnan(limit) or np.isnan(numbers).all():
            raise InputError(
                f'--where "{self}" needs numbers on both sides, and "{self.column}" holds '
                f"{listed(column.unique(), 4)}. Use = or != for text."
            )
        held: Bools = _ORDERINGS[self.relation](
            np.where(_close(numbers, limit), limit, numbers), limit
        )
        return held


def with_tested_columns(recording: Recording, conditions: Sequence[Condition]) -> Recording:
    """Make trial columns of the count table's columns that ``--where`` tests.

    Whatever chooses trials describes them, so it stays a unit only if plainly named as one.
    """
    if (counts := recording.responses) is None:
        return recording
    names = counts["unit"].to_numpy().astype(str)
    tested = matching_columns((condition.column for condition in conditions), names.tolist())
    columns = {name: ("trial", counts.to_numpy()[:, names == name][:, 0]) for name in tested}
    moved = [name for name in tested if not is_unit_name(name)]
    if len(moved) == len(names):
        raise InputError(
            f"--where tests {listed(moved)}, which leaves no column of counts. Name the units' "
            "columns like unit_1."
        )
    notes = [f"--where tests {listed(moved)}: not a unit after all."] if moved else []
    counts = counts.assign_coords(columns).isel(unit=~np.isin(names, moved))
    return replace(recording, responses=counts, notes=(*recording.notes, *notes))


def choose(
    trials: pd.DataFrame, units: pd.DataFrame, conditions: Sequence[Condition], pattern: str | None
) -> tuple[Bools, Bools, list[str]]:
    """Return masks of the trials and units to keep, and notes on what went."""
    tables = {"trial": trials, "unit": units.assign(unit=units.index)}
    keep = {noun: np.ones(len(table), bool) for noun, table in tables.items()}
    notes = []

    def narrow(noun: str, mask: Bools, option: str, values: pd.Series) -> None:
        if not (keep[noun] & mask).any():
            found = listed(values[keep[noun]].unique())
            raise InputError(f"{option} leaves no {noun}. The values to choose from are {found}.")
        notes.append(f"{option} left out {counted(np.sum(keep[noun] & ~mask), noun)}.")
        keep[noun] &= mask

    for condition in conditions:
        name = find_name(condition.column, [*trials, *tables["unit"]], what="trial or unit column")
        noun = "trial" if name in trials else "unit"
        column = tables[noun][name]
        narrow(noun, condition.holds(column), f'--where "{condition}"', column)
    if pattern is not None:
        globs = [part.strip() for part in pattern.split(",")]
        named = np.array(
            [any(fnmatchcase(str(unit), glob) for glob in globs) for unit in units.index]
        )
        narrow("unit", named, f'--units "{pattern}"', tables["unit"]["unit"])
    return keep["trial"], keep["unit"], notes


def with_unit_table(
    units: pd.DataFrame, path: Path, recording: str
) -> tuple[pd.DataFrame, list[str]]:
    """Add a table's columns to the units, replacing those of the same name."""
    table = read_table(path)
    table = table[[name for name in table.columns if not is_unnamed(name)] or table.columns]
    key = unit_column(table) or find_name(
        "unit", table.columns, what=f"column in {path.name} named"
    )
    for name in matching_columns(["recording"], table.columns):
        table = table[table.pop(name).astype(str) == recording]
    table.index = pd.Index(table.pop(key).astype(str))
    if table.index.has_duplicates:
        raise InputError(
            f"{path} lists unit {table.index[table.index.duplicated()][0]} twice. Give each unit "
            'one row, with a column "recording" if there are several.'
        )
    names = units.index.astype(str)
    unlisted = names[~names.isin(table.index)]
    if len(unlisted) == len(names):
        raise InputError(
            f"{path} lists units {listed(table.index, 3)}, but {recording} has {listed(names, 3)}. "
            "Use the source's own unit ids."
        )
    added = table.reindex(names).set_axis(units.index)
    notes = [f"{path.name} has no row for {counted(len(unlisted), 'unit')} ({listed(unlisted)})."]
    joined = units.drop(columns=added.columns, errors="ignore").join(added)
    return joined, notes if len(unlisted) else []


def named_groups(lists: list[str] | None, ids: pd.Index) -> list[list[Hashable]] | None:
    """Turn each ``--together`` list, such as ``3,7``, into unit ids."""
    by_name = dict(zip(ids.astype(str), ids, strict=True))
    groups = [
        [by_name[find_name(name, by_name, what="unit")] for name in names.split(",")]
        for names in lists or ()
    ]
    return groups or None


def _equals(column: pd.Series, value: str) -> Bools:
    text = column.astype(str).fillna("").str.strip().str.casefold().to_numpy()
    same: Bools = text == value.strip().casefold()
    return same | _close(_numbers(column), _numbers(pd.Series([value]))[0])


def _numbers(column: pd.Series) -> Floats:
    return pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def _close(numbers: Floats, value: float) -> Bools:
    # A contrast of 0.1 that was stored as float32 is still 0.1.
    same: Bools = (numbers == value) | (numbers == np.float32(value)) & (value % 1 != 0)
    return same
