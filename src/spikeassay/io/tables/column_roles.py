"""Telling a table's units from its other columns.

A covariate that is read as a unit decodes the label, so names must settle it, or the user does.
"""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Floats
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import note
from spikeassay.core.selection import matching_units
from spikeassay.core.trials import split_unit
from spikeassay.core.wording import counted, listed

_COUNT_OR_RATE = "(n|num)?counts?|rate(hz)?"
COUNT_NAMES = ("(n|num)?spikes|(spike|spk)counts?", "(firing|spike)rate(hz)?", _COUNT_OR_RATE)
"""Best first: a bare ``count`` or ``rate`` may be a stimulus's."""

_NO_CHANCE_RISE = 8  # so many different counts all but never come in ascending order
_NOUN = r"(unit|neuron|cell|cluster)[\W_]*"
_NUMBER = re.compile(rf"\d+([a-z](?![a-z]))?|(?<![a-z]){_NOUN}[a-rt-z]$", re.IGNORECASE)
_LABEL_WORDS = """
    angle azimuth block category class coh coherence color colour cond condition context contrast
    cue deg degree degrees dir direction dose drug elevation freq frequency identity image
    intensity label level object odor odour ori orientation phase run sf shape side size speed
    stim stimulus target task texture tf theta tone treatment
"""


class NoUnitsError(InputError):
    """A table that was given as the source describes trials only."""


def named_columns(columns: Iterable[object], patterns: Iterable[str]) -> list[str]:
    """List the columns whose names, without case, spaces and time unit, fit; the best first."""
    keys = {str(name): split_unit(name)[0] for name in columns}
    return [name for p in patterns for name, key in keys.items() if re.fullmatch(p, key)]


def named_column(columns: Iterable[object], patterns: Iterable[str]) -> str | None:
    """Find the column that fits the best pattern."""
    return next(iter(named_columns(columns, patterns)), None)


def matching_columns(wanted: Iterable[str], columns: Iterable[str]) -> list[str]:
    """Return the columns that are wanted, ignoring case and stray spaces."""
    keys = {name.strip().casefold() for name in wanted}
    return [name for name in columns if name.strip().casefold() in keys]


def names_a_condition(name: str) -> bool:
    """Whether a column is named as conditions are. This has no say in which columns are units."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return not {*words, *(w.removesuffix("s") for w in words)}.isdisjoint(_LABEL_WORDS.split())


def is_unit_name(name: str) -> bool:
    """Whether a name is a unit's noun and a number, with nothing else: ``unit_13``, ``Cell 4``."""
    return re.fullmatch(rf"{_NOUN}\d+", name, re.IGNORECASE) is not None


def _holds_counts(values: Floats) -> bool:
    """Whether the values are whole and not negative, and are no clock or row number."""
    values = values[~np.isnan(values)]
    rises = (values[1:] >= values[:-1]).all() and np.unique(values).size >= _NO_CHANCE_RISE
    return not (rises or (values < 0).any() or (values != values.round()).any())


def find_units(numbers: pd.DataFrame, pattern: str | None, source: object) -> list[str]:
    """Choose the units among the columns of numbers that have no other role.

    With a `pattern`, the rest of each family that it touches are units too. They are for `select`
    to leave out, and must not pass for covariates.
    """
    names, families = list(numbers.columns), _families(numbers.columns)
    units = [name for name in names if is_unit_name(name)]
    if pattern is not None:
        if not (named := set(numbers.columns[matching_units(names, pattern)])):
            raise InputError(
                f"{argument('units', pattern)} names no column of numbers in {source}. "
                f"The values to choose from are {listed(names, 20)}."
            )
        named.update(units, *(f for f in families.values() if not named.isdisjoint(f)))
        return [name for name in names if name in named]
    if units:
        if left := [n for family in families.values() for n in family if not is_unit_name(n)]:
            both = argument("units", _pattern(units + left, names))
            note(f"Did not take {listed(left, 3)} for units. If they are, give {both}.")
        return units
    values = dict(zip(names, numbers.to_numpy(np.float64).T, strict=True))
    counts = [name for name in names if _holds_counts(values[name])]
    of_spikes = named_columns(names, COUNT_NAMES[:2])
    lone = of_spikes or named_columns(names, COUNT_NAMES)
    readings = sorted([*families.values(), *([name] for name in lone)], key=len, reverse=True)
    if len(lone) == 1 and len(readings[0]) == 1 and (of_spikes or not families):
        return lone
    if len(readings) == 1:
        family = readings[0]
        odd = [name for name in family if name not in counts]
        alike = [name for name in family if name in counts and (values[name] > 0).any()]
        if 0 < len(odd) <= len(alike):  # such as a clock among counts
            readings.append([name for name in family if name not in odd])
        # Rates and spike times have every other column of numbers for a rival.
        elif len(family) > len(set(names if odd else counts).difference(family)):
            return family
    raise _refusal(source, readings, names, counts)


def _families(names: Iterable[str]) -> dict[str, list[str]]:
    """Group the numbered names by their form: ``V1_3`` and ``V2_8`` are both ``V*_*``."""
    families: dict[str, list[str]] = {}
    for name in names:
        form = _NUMBER.sub(lambda m: m[0][:-1] + "?" if m[2] else "*?" if m[1] else "*", name)
        if form != name:
            families.setdefault(form, []).append(name)
    return families


def _pattern(chosen: list[str], names: list[str]) -> str:
    """Write a short pattern that matches the chosen names, and no others."""
    parts = [name for name in chosen if not _families([name])]
    for form, family in _families(chosen).items():
        globs = (form.replace("*", digits) for digits in ("*", "[0-9]*", "*[0-9]"))
        fits = (g for g in globs if {*pd.Index(names)[matching_units(names, g)]} == {*family})
        parts += [glob] if len(family) > 1 and (glob := next(fits, None)) else family
    return ",".join(re.sub(r",|\[(?!0-9\])", "?", part) for part in parts)


def _refusal(
    source: object, readings: list[list[str]], names: list[str], counts: list[str]
) -> InputError:
    if sum(map(len, readings)) < 2:
        return NoUnitsError(
            f"{source} has no column that is named as spike times or as a unit (its numbers are "
            f"in {listed(names) or 'no other column'}). If it is the trial table, give it with "
            f"{argument('trials')}; if not, list the units with {argument('units', 'PATTERN')}."
        )
    together = list(dict.fromkeys(name for reading in readings for name in reading))
    options = {
        _pattern(reading, names): reading for reading in [readings[0], together, *readings[1:5]]
    }
    offers = (
        f"{argument('units', pattern)} for {counted(len(found), 'column')} ({listed(found, 3)})"
        for pattern, found in options.items()
    )
    others = [name for name in counts if name not in together]
    return InputError(
        f"The names in {source} do not settle which columns are units. Give {'; or '.join(offers)}."
        + (f" Add any of {listed(others)} that are units, after commas." if others else "")
    )
