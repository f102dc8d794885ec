"""Choosing trials and units."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import TEXT, Bools, Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.labels import padded_codes
from spikeassay.core.logbook import inherit, logged, note, state_method
from spikeassay.core.recording import Recording
from spikeassay.core.responses import as_responses, table_along
from spikeassay.core.wording import counted, listed

Source = TypeVar("Source", Recording, xr.DataArray)

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@logged
def select(source: Source, where: str | Sequence[str] = (), *, units: str | None = None) -> Source:
    """Keep the trials and units that meet conditions.

    Parameters
    ----------
    source
        A recording from `read`, or responses from `align`.
    where
        One or more comparisons of a trial or unit column with a value, as in ``"contrast>=0.25"``,
        ``"area=V1,LM"`` or ``"outcome!=abort"``. Text is compared without case, and a comma
        means "or". All must hold.
    units
        The names of the units to keep, as in ``"V1_*"`` or ``"3,7,12"``.

    Returns
    -------
    Recording or xarray.DataArray
        Of the kind that was given. Its notes say how many trials and units each condition left out.

    Examples
    --------
    >>> counts = sa.align(sa.simulate.grating_experiment())
    >>> sa.select(counts, "direction<180", units="1,2,3").shape
    (100, 3)
    """
    inherit(source)
    conditions = [Condition.parse(text) for text in ([where] if isinstance(where, str) else where)]
    if isinstance(source, Recording):
        unit_table = source.unit_table()
        has_trials = source.trials is not None or source.responses is not None
        trials = source.trial_table() if has_trials or conditions else pd.DataFrame()
        rows, columns = _choose(trials, unit_table, conditions, units)
        return _taken(source, rows, columns)
    counts = as_responses(source)
    trials = table_along(counts, "trial").reset_index()
    rows, columns = _choose(trials, table_along(counts, "unit"), conditions, units)
    return counts.isel(trial=rows, unit=columns)


def _taken(recording: Recording, rows: Bools, columns: Bools) -> Recording:
    spikes, trials, counts = recording.spikes, recording.trials, recording.responses
    return replace(
        recording,
        spikes=None if spikes is None else spikes.select(columns),
        trials=None if trials is None else trials[rows],
        responses=None if counts is None else counts.isel(trial=rows, unit=columns),
    )


@dataclass(frozen=True)
class Condition:
    """A comparison such as ``contrast>0.2``. It is parsed, never evaluated."""

    column: str
    relation: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Condition:
        """Split ``column>=value`` into its three parts."""
        parts = re.fullmatch(r"\s*(.+?)\s*(!=|<=|>=|==|=|<|>)\s*(.*?)\s*", text)
        if not parts:
            raise InputError(
                f"{argument('where', text)} is no comparison. Write a column, one of "
                '= != < > <= >=, and a value, in quotes: "contrast>0.2".'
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
                f"{argument('where', str(self))} needs numbers on both sides, and "
                f'"{self.column}" holds {listed(column.unique(), 4)}. Use = or != for text.'
            )
        held: Bools = _ORDERINGS[self.relation](
            np.where(_close(numbers, limit), limit, numbers), limit
        )
        return held


def _choose(
    trials: pd.DataFrame, units: pd.DataFrame, conditions: Sequence[Condition], pattern: str | None
) -> tuple[Bools, Bools]:
    """Return masks of the trials and units to keep."""
    tables = {"trial": trials, "unit": units.assign(unit=units.index)}
    keep = {noun: np.ones(len(table), bool) for noun, table in tables.items()}

    def narrow(noun: str, mask: Bools, given: str, values: pd.Series) -> None:
        if not (keep[noun] & mask).any():
            found = listed(values[keep[noun]].unique())
            raise InputError(f"{given} leaves no {noun}. The values to choose from are {found}.")
        note(f"{given} left out {counted(np.sum(keep[noun] & ~mask), noun)}.")
        keep[noun] &= mask

    for condition in conditions:
        name = find_name(condition.column, [*trials, *tables["unit"]], what="trial or unit column")
        noun = "trial" if name in trials else "unit"
        column = tables[noun][name]
        narrow(noun, condition.holds(column), argument("where", str(condition)), column)
        state_method(f"Only {noun}s with {condition} were analysed.")
    if pattern is not None:
        named = matching_units(units.index, pattern)
        narrow("unit", named, argument("units", pattern), tables["unit"]["unit"])
        state_method(f"Only units named {pattern} were analysed.")
    return keep["trial"], keep["unit"]


def matching_units(names: Iterable[object], pattern: str) -> Bools:
    """Mark the names that match any of a pattern's comma-separated parts."""
    globs = [part.strip() for part in pattern.split(",")]
    return np.array([any(fnmatchcase(str(name), glob) for glob in globs) for name in names], bool)


def _equals(column: pd.Series, value: str) -> Bools:
    text = column.astype(TEXT).fillna("").str.strip().str.casefold().to_numpy()
    same: Bools = text == value.strip().casefold()
    if padded_codes(set(text)):
        return same
    return same | _close(_numbers(column), _numbers(pd.Series([value]))[0])


def _numbers(column: pd.Series) -> Floats:
    return pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def _close(numbers: Floats, value: float) -> Bools:
    # A contrast of 0.1 that was stored as float32 is still 0.1.
    same: Bools = (numbers == value) | (numbers == np.float32(value)) & (value % 1 != 0)
    return same
