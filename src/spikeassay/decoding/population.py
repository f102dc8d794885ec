"""The trials that a decoder sees: one recording as it is, or trials drawn from one or several."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array, Ints
from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.core.labels import code_labels
from spikeassay.core.logbook import logbook, note
from spikeassay.core.wording import counted, listed
from spikeassay.stats.design import MIN_TRIALS, Design
from spikeassay.stats.prepared import Cohort, Prepared


@dataclass(frozen=True, eq=False)
class Population:
    """Units with complete data, and the trials to decode.

    Attributes
    ----------
    blocks
        Each recording's complete data.
    design, strata
        The decoded trials' conditions, and their positions in `stratum_names`.
    trials
        If the trials are used as they are: by id, their positions in the responses as given.
    cells, quota
        If trials are drawn: each recording's trials' cells (condition x stratum, or -1), and the
        number of trials of each cell to draw from each recording.
    """

    blocks: tuple[Cohort, ...]
    units: pd.DataFrame
    design: Design
    strata: Ints
    stratum_names: pd.Index
    trials: pd.Series | None = None
    cells: tuple[Ints, ...] = ()
    quota: Ints | None = None

    @property
    def blocked(self) -> bool:
        """Whether any recording's labels came in blocks."""
        return any(block.design.blocked for block in self.blocks)

    @property
    def testable(self) -> bool:
        """Whether there is a valid null. Drawing trials breaks up blocks, and so their null."""
        return self.design.testable if self.quota is None else not self.blocked

    def draw(self, rng: np.random.Generator) -> Array:
        """Return ``(trial, unit[, time])``. No real trial is used twice, so none can leak."""
        if self.quota is None:
            return self.blocks[0].values
        drawn, ranks = [], ranks_in_cells(self.quota)
        for block, cells in zip(self.blocks, self.cells, strict=True):
            shuffled = np.argsort(cells + rng.random(cells.size))
            first = np.searchsorted(cells[shuffled], np.arange(self.quota.size))
            rows = shuffled[np.repeat(first, self.quota) + ranks]
            if block.design.blocked:  # back into time order, so that folds are contiguous
                rows = rows[np.lexsort((rows, cells[rows]))]
            drawn.append(block.values[rows])
        return np.concatenate(drawn, axis=1)


def ranks_in_cells(quota: Ints) -> Ints:
    """Number the drawn trials from zero within each cell."""
    return np.concatenate([np.arange(n) for n in quota])


def gather(
    recordings: Mapping[str, Prepared],
    stratify: str | None = None,
    n_trials: int | None = None,
    *,
    binned: bool = False,
) -> Population:
    """Choose the units and trials to decode.

    Several recordings form a pseudo-population. With `stratify`, a trial column, every condition
    gets the same number of trials under each of its values. `n_trials` fixes the number a cell.
    """
    require_at_least(MIN_TRIALS, n_trials=n_trials)
    blocks, trials, tables = {}, [], {}
    for name, data in recordings.items():
        with logbook(name):
            blocks[name] = block = (data if binned else data.totals()).complete_block()
        trials.append(data.trials.iloc[block.rows])
        tables[name] = data.units.iloc[block.columns]
    units = pd.concat(tables, names=["recording"]) if len(tables) > 1 else tables[name]
    if len(blocks) > 1 or stratify is not None or n_trials is not None:
        return _drawn(blocks, trials, units, stratify, n_trials)
    positions = pd.Series(data.rows[block.rows], trials[0].index)
    one_stratum = np.zeros_like(block.rows)
    return Population((block,), units, block.design, one_stratum, pd.Index(["all"]), positions)


def _drawn(
    blocks: Mapping[str, Cohort],
    trials: list[pd.DataFrame],
    units: pd.DataFrame,
    stratify: str | None,
    n_trials: int | None,
) -> Population:
    """Settle how many trials of each condition and stratum every recording gives."""
    designs = [block.design for block in blocks.values()]
    labels = np.concatenate([d.conditions.to_numpy(object)[d.codes] for d in designs])
    values = np.full(labels.size, "all")
    if stratify is not None:
        columns = (t[find_name(stratify, t.columns, what="trial column")] for t in trials)
        values = np.concatenate([column.to_numpy(object) for column in columns])
    conditions, strata = code_labels(labels, name="label"), code_labels(values, name=str(stratify))
    shape = (len(conditions.conditions), len(strata.conditions))
    every_cell = np.where(strata.codes < 0, -1, conditions.codes * shape[1] + strata.codes)
    cells = np.split(every_cell, np.cumsum([len(t) for t in trials])[:-1])
    counts = [np.bincount(own[own >= 0], minlength=np.prod(shape)) for own in cells]
    quota = _quota(np.min(counts, axis=0).reshape(shape), n_trials, balanced=stratify is not None)
    used, used_strata = np.any(quota, axis=1), np.any(quota, axis=0)
    if used.sum() < 2:
        raise InputError(_nothing_in_common(blocks, stratify, n_trials))
    codes, stratum = np.divmod(np.repeat(np.arange(quota.size), quota.ravel()), shape[1])
    population = Population(
        tuple(blocks.values()),
        units,
        Design((used.cumsum() - 1)[codes], conditions.conditions[used]),
        (used_strata.cumsum() - 1)[stratum],
        strata.conditions[used_strata],
        cells=tuple(cells),
        quota=quota.ravel(),
    )
    if len(blocks) > 1:
        note(
            f"{len(blocks)} recordings were decoded as one pseudo-population of "
            f"{counted(codes.size, 'trial')}, drawn afresh for each repeat. It has no noise "
            "correlations between recordings."
        )
    if stratify is not None:
        each = counted(quota.max(), "trial")
        note(f'Each repeat draws {each} of every condition under each value of "{stratify}".')
    unused_strata = [f"{stratify}={value}" for value in strata.conditions[~used_strata]]
    if lacking := [*conditions.conditions[~used], *unused_strata]:
        note(f"Decoding left out {listed(lacking)}, for lack of trials.")
    if not population.testable:
        note("Labels came in blocks, which drawing trials breaks up: decoding is not tested.")
    return population


def _quota(available: Ints, n_trials: int | None, *, balanced: bool) -> Ints:
    """The trials to draw for each ``(condition, stratum)``."""
    enough = available >= (n_trials or MIN_TRIALS)
    # A stratum is of use only if it has enough of every condition that is kept.
    enough &= np.all(enough[np.any(enough, axis=1)], axis=0)
    if not enough.any() or not (n_trials or balanced):
        return available * enough
    return np.asarray(enough * (n_trials or available[enough].min()), np.int64)


def _nothing_in_common(
    blocks: Mapping[str, Cohort], stratify: str | None, n_trials: int | None
) -> str:
    least = counted(n_trials or MIN_TRIALS, "trial")
    if stratify is not None:
        return (
            f'No value of "{stratify}" has {least} of every condition. Choose a column that '
            "varies within each condition."
        )
    found = [f"{name} has {listed(b.design.conditions, 4)}".strip() for name, b in blocks.items()]
    return (
        f"Fewer than two conditions have {least} in every recording ({'; '.join(found[:4])}). "
        "Use the same labels in all, or fewer trials."
    )
