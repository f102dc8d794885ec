"""The trials that a decoder sees: one recording as it is, or trials drawn from one or several."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.core.labels import code_labels
from spikeassay.core.wording import counted, listed
from spikeassay.stats.design import MIN_TRIALS, Design
from spikeassay.stats.prepare import Data, Label, Prepared, prepare

Recordings: TypeAlias = Data | Sequence[Data] | Mapping[str, Data]
"""One recording's responses, or a list or mapping of several recordings'."""


@dataclass(frozen=True, eq=False)
class _Part:
    """One recording's complete block, and each trial's cell (condition x stratum), or -1."""

    values: Array
    cells: Ints
    blocked: bool


@dataclass(frozen=True, eq=False)
class Population:
    """Units with complete data, and the trials to decode.

    Attributes
    ----------
    design, strata
        The decoded trials' conditions, and their positions in `stratum_names`.
    quota
        The trials of each cell to draw from each recording; None if all are used as they are.
    trials
        The trials' ids, if they are used as they are.
    """

    parts: tuple[_Part, ...]
    design: Design
    strata: Ints
    stratum_names: pd.Index
    quota: Ints | None
    units: pd.DataFrame
    trials: pd.Index | None
    time: Floats | None
    notes: tuple[str, ...]

    @property
    def testable(self) -> bool:
        """Whether there is a valid null. Drawing trials breaks up blocks, and so their null."""
        return self.design.testable if self.quota is None else not self.blocked

    @property
    def blocked(self) -> bool:
        """Whether any recording's labels came in blocks."""
        return any(part.blocked for part in self.parts)

    def draw(self, rng: np.random.Generator) -> Array:
        """Return ``(trial, unit[, time])``. No real trial is used twice, so none can leak."""
        if self.quota is None:
            return self.parts[0].values
        drawn = []
        for part in self.parts:
            shuffled = np.argsort(part.cells + rng.random(part.cells.size))
            first = np.searchsorted(part.cells[shuffled], np.arange(self.quota.size))
            rows = shuffled[np.repeat(first, self.quota) + self._ranks]
            if part.blocked:
                rows = rows[np.lexsort((rows, part.cells[rows]))]
            drawn.append(part.values[rows])
        return np.concatenate(drawn, axis=1)

    def folds(self, n_folds: int, rng: np.random.Generator, *, for_test: bool = False) -> Ints:
        """Give each decoded trial its fold."""
        require_at_least(2, n_folds=n_folds)
        if self.quota is None:
            return self.design.folds(n_folds, rng, for_test=for_test)
        folds = self._ranks * n_folds // np.repeat(self.quota, self.quota)
        return np.unique(folds, return_inverse=True)[1]

    def shuffles(self, n: int, rng: np.random.Generator, folds: Ints) -> Ints:
        """Draw labellings under the null, within folds and strata."""
        return self.design.within(folds * len(self.stratum_names) + self.strata).shuffles(n, rng)

    @property
    def _ranks(self) -> Ints:
        assert self.quota is not None
        return np.concatenate([np.arange(n) for n in self.quota])


def prepare_each(responses: Recordings, label: Label | Sequence[Any]) -> dict[str, Prepared]:
    """Prepare one recording or several. Several take a column name, or labels for each."""
    several = isinstance(responses, Sequence) and all(
        isinstance(each, Prepared | xr.DataArray | pd.DataFrame)
        or (isinstance(each, np.ndarray) and each.ndim > 1)
        for each in responses
    )
    given: Any = responses
    if not (several or isinstance(responses, Mapping)):
        return {"": prepare(given, label)}
    named = given if isinstance(given, Mapping) else {str(i): each for i, each in enumerate(given)}
    labels: Any = [label] * len(named) if label is None or isinstance(label, str) else label
    if not named or len(labels) != len(named):
        raise InputError(
            f"There are {counted(len(named), 'recording')} and {counted(len(labels), 'set')} of "
            "labels. "
            "Name a trial column, or give each recording its labels."
        )
    return {
        name: prepare(each, own) for (name, each), own in zip(named.items(), labels, strict=True)
    }


def gather(
    recordings: Mapping[str, Prepared],
    *,
    binned: bool = False,
    stratify: str | None = None,
    n_trials: int | None = None,
) -> Population:
    """Choose the units and trials to decode.

    Several recordings form a pseudo-population. With `stratify`, a trial column, every condition
    gets the same number of trials under each of its values. `n_trials` fixes the number a cell.
    """
    require_at_least(MIN_TRIALS, n_trials=n_trials)
    time = _common_time(recordings) if binned else None
    blocks, trials, units, notes = {}, {}, {}, []
    for name, data in recordings.items():
        blocks[name] = (data if binned else data.totals()).complete_block()
        trials[name], units[name] = (
            data.trials.iloc[blocks[name].rows],
            data.units.iloc[blocks[name].columns],
        )
        notes += [f"{name}: {note}" if len(recordings) > 1 else note for note in data.notes]
    if len(blocks) == 1 and stratify is None and n_trials is None:
        ((name, block),) = blocks.items()
        part = _Part(block.values, block.design.codes, block.design.blocked)
        return Population(
            (part,),
            block.design,
            0 * part.cells,
            pd.Index(["all"]),
            None,
            units[name],
            trials[name].index,
            time,
            tuple(notes),
        )
    sizes = np.cumsum([block.rows.size for block in blocks.values()])
    labels = np.concatenate(
        [b.design.conditions.to_numpy(object)[b.design.codes] for b in blocks.values()]
    )
    conditions = code_labels(labels, name="label")
    values = np.full(sizes[-1], "all")
    if stratify is not None:
        values = np.concatenate(
            [
                t[find_name(stratify, t.columns, what="trial column")].to_numpy(object)
                for t in trials.values()
            ]
        )
    strata = code_labels(values, name=str(stratify))
    shape = (len(conditions.conditions), len(strata.conditions))
    cells = np.split(
        np.where(strata.codes < 0, -1, conditions.codes * shape[1] + strata.codes), sizes[:-1]
    )
    counts = np.array(
        [np.bincount(own[own >= 0], minlength=np.prod(shape)).reshape(shape) for own in cells]
    )
    quota = _quota(counts.min(axis=0), n_trials, balanced=stratify is not None)
    used, used_strata = np.any(quota, axis=1), np.any(quota, axis=0)
    if used.sum() < 2:
        raise InputError(_nothing_in_common(blocks, stratify, n_trials))
    codes, stratum = np.divmod(np.repeat(np.arange(quota.size), quota.ravel()), shape[1])
    parts = tuple(
        _Part(b.values, own, b.design.blocked)
        for b, own in zip(blocks.values(), cells, strict=True)
    )
    population = Population(
        parts,
        Design((used.cumsum() - 1)[codes], conditions.conditions[used]),
        (used_strata.cumsum() - 1)[stratum],
        strata.conditions[used_strata],
        quota.ravel(),
        pd.concat(units, names=["recording"]) if len(units) > 1 else units.popitem()[1],
        None,
        time,
        (),
    )
    lacking = [
        *conditions.conditions[~used],
        *(f"{stratify}={s}" for s in strata.conditions[~used_strata]),
    ]
    return replace(population, notes=(*notes, *_drawing_notes(population, stratify, lacking)))


def _quota(available: Ints, n_trials: int | None, *, balanced: bool) -> Ints:
    """The trials to draw for each ``(condition, stratum)``."""
    enough = available >= (n_trials or MIN_TRIALS)
    enough &= np.all(enough[np.any(enough, axis=1)], axis=0)
    if not enough.any() or not (n_trials or balanced):
        return available * enough
    return np.asarray(enough * (n_trials or available[enough].min()), np.int64)


def _common_time(recordings: Mapping[str, Prepared]) -> Floats:
    time, *others = (data.bin_centres() for data in recordings.values())
    if not all(other.shape == time.shape and np.allclose(other, time) for other in others):
        raise InputError(
            "The recordings have different time bins. Give them one --window and --bin."
        )
    return time


def _nothing_in_common(
    blocks: Mapping[str, Any], stratify: str | None, n_trials: int | None
) -> str:
    least = counted(n_trials or MIN_TRIALS, "trial")
    if stratify is not None:
        return (
            f'No value of "{stratify}" has {least} of every condition. Choose a column that '
            "varies within each condition."
        )
    found = "; ".join(
        f"{name} has {listed(block.design.conditions, 4)}".strip()
        for name, block in list(blocks.items())[:4]
    )
    return (
        f"Fewer than two conditions have {least} in every recording ({found}). Use the same "
        "labels in all, or fewer trials."
    )


def _drawing_notes(population: Population, stratify: str | None, lacking: list[Any]) -> list[str]:
    notes = []
    if len(population.parts) > 1:
        notes.append(
            f"{len(population.parts)} recordings were decoded as one pseudo-population of "
            f"{counted(population.design.n_trials, 'trial')}, drawn afresh for each repeat. It has "
            "no noise correlations between recordings."
        )
    if stratify is not None:
        each = (
            population.design.n_trials
            // population.design.n_conditions
            // len(population.stratum_names)
        )
        notes.append(
            f"Each repeat draws {counted(each, 'trial')} of every condition under each value of "
            f'"{stratify}".'
        )
    if lacking:
        notes.append(f"Decoding left out {listed(lacking)}, for lack of trials.")
    if not population.testable:
        notes.append(
            "Labels came in blocks, which drawing trials breaks up: decoding is not tested."
        )
    return notes


def by_group(
    responses: Recordings, label: Label | Sequence[Any] = None, *, group: str
) -> dict[str, dict[str, Prepared]]:
    """Split units by the column `group`, into responses that any decoding function takes.

    Units without a group are left out, as are recordings in which a group was never observed.
    """
    recordings, groups = prepare_each(responses, label), {}
    for name, members in _split_groups(recordings, group).items():
        own = {
            recording: recordings[recording].take_units(units)
            for recording, units in members.items()
        }
        if observed := {
            recording: data for recording, data in own.items() if next(data.cohorts(), None)
        }:
            groups[name] = observed
    return groups


def _split_groups(recordings: Mapping[str, Prepared], group: str) -> dict[str, dict[str, Ints]]:
    """For each value of a unit column, its units' positions in each recording that has some."""
    tables = {
        name: data.units.assign(recording=name)
        if "recording" not in data.units and name
        else data.units
        for name, data in recordings.items()
    }
    units = pd.concat(tables.values())
    coded = code_labels(
        units[find_name(group, units.columns, what="unit column")].to_numpy(object), name=group
    )
    codes = dict(
        zip(
            tables,
            np.split(coded.codes, np.cumsum([len(t) for t in tables.values()])[:-1]),
            strict=True,
        )
    )
    return {
        str(value): {
            name: np.flatnonzero(own == code) for name, own in codes.items() if np.any(own == code)
        }
        for code, value in enumerate(coded.conditions)
    }
