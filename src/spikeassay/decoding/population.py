"""The trials that a decoder sees: one recording as it is, or trials drawn from one or several."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Floats, Ints
from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.core.labels import code_labels
from spikeassay.core.logbook import logbook, note, state_method
from spikeassay.core.wording import counted, listed
from spikeassay.decoding.sources import Source
from spikeassay.stats.design import MIN_TRIALS, Design
from spikeassay.stats.prepared import Cohort, Prepared

_HALF_LEARNT = 10  # trials a condition, at which a decoder gets about half of a typical unit's d'²
_CLEAR_GAIN = 1.1  # that is a rough guess, so no recording is left out for less
_HARMLESS = 0.02  # of the label's variance; it biases accuracy by about half as much
_FALSE_ALARMS = 0.1  # a sorted table is seldom taken for drift, but among many some will be


@dataclass(frozen=True, eq=False)
class Population:
    """Units with complete data, and the trials to decode.

    Attributes
    ----------
    sources
        Each recording's complete data.
    design, strata
        The decoded trials' conditions, and their positions in `stratum_names`.
    trials
        If the trials are used as they are: by id, their positions in the responses as given.
    quota
        If trials are drawn: how many each recording gives of each cell (condition x stratum).
    """

    sources: tuple[Source, ...]
    units: pd.DataFrame
    design: Design
    strata: Ints
    stratum_names: pd.Index
    trials: pd.Series | None = None
    quota: Ints | None = None

    @property
    def blocked(self) -> bool:
        """Whether any recording's labels came in blocks."""
        return any(source.design.blocked for source in self.sources)

    @property
    def lowest(self) -> float:
        """The lowest response as recorded."""
        return min(float(source.values.min()) for source in self.sources)

    @cached_property
    def testable(self) -> bool:
        """Whether a test can tell the label from drift, in every recording."""
        designs = [source.design for source in self.sources]
        excused = np.mean([design.withheld for design in designs]) <= _FALSE_ALARMS
        return all(design.testable or (design.withheld and excused) for design in designs)

    # Together with `testable`, these two make it a `Null` that relabels each recording by itself.

    @property
    def codes(self) -> Ints:
        """The recordings' own codes, end to end."""
        return np.concatenate([source.design.codes for source in self.sources])

    def shuffles(self, n: int, rng: np.random.Generator) -> Ints:
        """Draw `n` rows like `codes`, each recording's part by its own design."""
        return np.hstack([source.design.shuffles(n, rng) for source in self.sources])


def gather(
    recordings: Mapping[str, Prepared],
    stratify: str | None = None,
    n_trials: int | None = None,
    *,
    binned: bool = False,
    sides: str | None = None,
) -> Population:
    """Choose the units and trials to decode.

    Several recordings form a pseudo-population. With `stratify`, a trial column, every condition
    gets the same number of trials under each of its values. `n_trials` fixes the number a cell.
    `sides` is a unit column, each of whose values must keep some units.
    """
    require_at_least(MIN_TRIALS, n_trials=n_trials)
    blocks, trials, tables = {}, [], {}
    for name, data in recordings.items():
        with logbook(name):
            blocks[name] = block = (data if binned else data.totals()).complete_block()
        trials.append(data.trials.iloc[block.rows])
        tables[name] = data.units.iloc[block.columns]
    if len(blocks) > 1 or stratify is not None or n_trials is not None:
        return _drawn(blocks, trials, tables, stratify, n_trials, sides)
    state_method(f"Decoding used {_trials_used(block.design)}.")
    positions = pd.Series(data.rows[block.rows], trials[0].index)
    one_stratum = np.zeros_like(block.rows)
    source = Source(block.values, block.design, np.arange(block.design.n_conditions), one_stratum)
    return Population(
        (source,), tables[name], block.design, one_stratum, pd.Index(["all"]), positions
    )


def _drawn(
    blocks: Mapping[str, Cohort],
    trials: list[pd.DataFrame],
    tables: Mapping[str, pd.DataFrame],
    stratify: str | None,
    n_trials: int | None,
    sides: str | None,
) -> Population:
    """Settle how many trials of each condition and stratum every recording gives."""
    designs, names = [block.design for block in blocks.values()], list(blocks)
    labels = np.concatenate([design.conditions.to_numpy(object) for design in designs])
    values = np.full(sum(map(len, trials)), "all")
    if stratify is not None:
        columns = (t[find_name(stratify, t.columns, what="trial column")] for t in trials)
        values = np.concatenate([column.to_numpy(object) for column in columns])
    conditions, strata = code_labels(labels, name="label"), code_labels(values, name=str(stratify))
    shape = (len(conditions.conditions), len(strata.conditions))
    sources = [
        Source(block.values, block.design, own * shape[1], stratum)
        for block, own, stratum in zip(
            blocks.values(),
            np.split(conditions.codes, np.cumsum([d.n_conditions for d in designs])[:-1]),
            np.split(strata.codes, np.cumsum([d.n_trials for d in designs])[:-1]),
            strict=True,
        )
    ]
    cells = (source.cells(source.design.codes) for source in sources)
    counts = np.array([np.bincount(own[own >= 0], minlength=np.prod(shape)) for own in cells])

    # The poorest recordings come first, so that each further candidate leaves out one more.
    order = np.argsort(_learnt(counts).sum(axis=1), kind="stable")
    available = np.minimum.accumulate(counts[order[::-1]])[::-1].reshape(-1, *shape)
    quotas = [_quota(own, n_trials, balanced=stratify is not None) for own in available]
    if np.any(quotas[0], axis=1).sum() < 2:
        raise InputError(_nothing_in_common(blocks, stratify, n_trials))
    n_out = _worth_leaving_out(quotas, [tables[names[i]] for i in order], sides)
    kept, quota = np.sort(order[n_out:]), quotas[n_out]
    used, used_strata = np.any(quota, axis=1), np.any(quota, axis=0)
    codes, stratum = np.divmod(np.repeat(np.arange(quota.size), quota.ravel()), shape[1])
    units = {names[i]: tables[names[i]] for i in kept}
    population = Population(
        _fitted_once_if_harmless([sources[i] for i in kept]),
        pd.concat(units, names=["recording"]) if len(names) > 1 else tables[names[0]],
        Design((used.cumsum() - 1)[codes], conditions.conditions[used]),
        (used_strata.cumsum() - 1)[stratum],
        strata.conditions[used_strata],
        quota=quota.ravel(),
    )
    poorest = [f"{names[i]} ({counted(designs[i].n_trials, 'trial')})" for i in order]
    if n_out:
        note(
            f"The pseudo-population leaves out {counted(n_out, 'recording')} that would cut all to "
            f"{quotas[0].sum():,} trials from {codes.size:,}: {listed(poorest[:n_out])}."
        )
        state_method(f"We left out {counted(n_out, 'recording')} with too few trials.")
    if 2 * codes.size < quotas[-1].sum():
        note(f"The pseudo-population's trials are limited most by {poorest[n_out]}.")
    unused_strata = [f"{stratify}={value}" for value in strata.conditions[~used_strata]]
    if lacking := [*conditions.conditions[~used], *unused_strata]:
        note(f"Decoding left out {listed(lacking)}, for lack of trials.")
    _describe_draw(population, stratify, int(quota.max()))
    return population


def _quota(available: Ints, n_trials: int | None, *, balanced: bool) -> Ints:
    """The trials to draw for each ``(condition, stratum)``."""
    enough = available >= (n_trials or MIN_TRIALS)
    # A stratum is of use only if it has enough of every condition that is kept.
    enough &= np.all(enough[np.any(enough, axis=1)], axis=0)
    if not enough.any() or not (n_trials or balanced):
        return available * enough
    return np.asarray(enough * (n_trials or available[enough].min()), np.int64)


def _learnt(n_trials: Ints) -> Floats:
    """The share of a unit's d'² that a decoder gets from so many trials of a condition."""
    return n_trials / (n_trials + _HALF_LEARNT)


def _worth_leaving_out(quotas: list[Ints], tables: list[pd.DataFrame], sides: str | None) -> int:
    """How many of the first recordings cost more in trials than they give in units.

    The responses play no part, so the choice cannot favour a finding.
    """
    sizes = [[len(t)] if sides is None else np.bincount(t[sides], minlength=2) for t in tables]
    n_units = np.cumsum(np.array(sizes, float)[::-1], axis=0)[::-1]
    worth = n_units.prod(axis=1) ** (1 / n_units.shape[1])
    worth *= [_learnt(quota.sum(axis=1)).sum() for quota in quotas]
    return int(np.argmax(worth * _CLEAR_GAIN >= worth.max()))


def _fitted_once_if_harmless(sources: list[Source]) -> tuple[Source, ...]:
    """Spare the fits by fold where, as among many randomised recordings, few need adjusting.

    One fit on all trials lowers accuracy in proportion to the confounding.
    """
    n_units = [source.values.shape[1] for source in sources]
    harmless = np.average([s.confounding for s in sources], weights=n_units) <= _HARMLESS
    return tuple(replace(source, fitted_once=bool(harmless)) for source in sources)


def _trials_used(design: Design) -> str:
    least, most = design.counts.min(), design.counts.max()
    each = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    return f"{counted(design.n_trials, 'trial')} ({each} of each condition)"


def _describe_draw(population: Population, stratify: str | None, each: int) -> None:
    text = f"Each repeat of decoding drew {_trials_used(population.design)} without replacement"
    if stratify is not None:
        cells = f'{counted(each, "trial")} of every condition under each value of "{stratify}"'
        note(f"Each repeat draws {cells}.")
        text += f", with {cells}"
    if (n := len(population.sources)) > 1:
        note(
            f"{n} recordings were decoded as one pseudo-population of "
            f"{counted(population.design.n_trials, 'trial')}, drawn afresh for each repeat. It has "
            "no noise correlations between recordings."
        )
        text += f", from each of {n} recordings, and joined them into a pseudo-population"
    state_method(f"{text}.")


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
