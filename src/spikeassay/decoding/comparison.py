"""Comparing groups of units at equal numbers of units and trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import Any, Literal

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array, Bools, Floats, Ints, Seed
from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.core.parallel import batch_sizes, parallel_map, seeded_map
from spikeassay.core.wording import counted, listed
from spikeassay.decoding.accuracy import PERMUTATIONS
from spikeassay.decoding.population import (
    Population,
    Recordings,
    by_group,
    gather,
    prepare_each,
)
from spikeassay.decoding.subset_scores import Moments
from spikeassay.stats.design import Design
from spikeassay.stats.prepare import Label, Prepared
from spikeassay.stats.significance import exceedances, permutation_p_values, q_values

_MOST_UNITS = 64  # by default; beyond, accuracies near their ceiling and the cost grows as the cube
_SIDE = "in the first group"


@dataclass(frozen=True, eq=False)
class _Pair:
    """Two groups' pooled units; `first` marks group a, and `lots` are recordings or animals."""

    population: Population
    first: Bools
    lots: Ints
    whole_lots: bool
    size: int
    diagonal: bool

    def deals(self, n: int, rng: np.random.Generator) -> Bools:
        """Deal the units anew: whole lots between the groups, or else units within their lots."""
        if self.whole_lots:
            sides = np.bincount(self.lots, self.first) > 0
            return rng.permuted(np.tile(sides, (n, 1)), axis=1)[:, self.lots]
        deals = np.empty((n, self.first.size), bool)
        by_lot = np.argsort(self.lots + rng.random(deals.shape), axis=1)
        np.put_along_axis(deals, by_lot, self.first[np.argsort(self.lots, kind="stable")], axis=1)
        return deals

    def accuracies(
        self, moments: Moments, deals: Bools, least: int, rng: np.random.Generator
    ) -> Floats:
        """``(2, deal)``: each side's mean accuracy, over subsets that use its units alike."""
        dealt = np.argsort(~deals + rng.random(deals.shape), axis=1)
        n_first = deals.sum(axis=1, keepdims=True)
        means = []
        for start, n in ((0, n_first), (n_first, deals.shape[1] - n_first)):
            n_subsets = 1 if n.max() == self.size else max(-(-2 * int(n.max()) // self.size), least)
            windows = (
                np.arange(n_subsets)[:, None] * n[..., None] // n_subsets + np.arange(self.size)
            ) % n[..., None]
            subsets = np.take_along_axis(dealt, start + windows.reshape(len(deals), -1), axis=1)
            means.append(
                moments.accuracies(subsets.reshape(windows.shape), diagonal=self.diagonal).mean(
                    axis=1
                )
            )
        return np.array(means)

    @property
    def least_p(self) -> float:
        """The smallest p value that the deals allow."""
        n, n_first = np.bincount(self.lots), np.bincount(self.lots, self.first).astype(np.int64)
        if self.whole_lots:
            n, n_first = np.array([n.size]), np.array([np.count_nonzero(n_first)])
        ways = np.prod(
            [min(comb(*pair), 1e12) for pair in zip(n.tolist(), n_first.tolist(), strict=True)],
            dtype=np.float64,
        )
        return min(float((1 + np.array_equal(n, 2 * n_first)) / ways), 1.0)


def compare(
    responses: Recordings,
    label: Label | Sequence[Any] = None,
    *,
    group: str | Sequence[Any],
    by: str | None = None,
    n_units: int | None = None,
    decoder: Literal["lda", "lda-diagonal"] = "lda",
    balance: str | None = None,
    n_folds: int = 5,
    n_repeats: int = 5,
    permutations: int | None = None,
    rng: Seed = 0,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Compare groups of units, pair by pair, at equal numbers of units and trials.

    The test pools two groups and deals their units out anew. Its null hypothesis is that the
    units are exchangeable, which is more than that they carry equal information on average.

    Parameters
    ----------
    group
        A unit column, such as the area; or, for one recording, a value for each unit.
    by
        A unit column, such as the animal; with several recordings, by default the recording. If
        each group has two or more of its own, they are dealt whole. If groups share them, units
        are dealt within each.
    n_units
        The size at which to compare. By default the smaller group's, up to 64.
    permutations
        A fixed number of deals. By default they go on until their number no longer limits q.

    The other arguments are those of `decode`.

    Returns
    -------
    pandas.DataFrame
        A row a pair: ``group_a, group_b, n_units, n_trials, accuracy_a, accuracy_b, difference``
        (a minus b), ``p_value, q_value``, what was ``dealt``, and the ``least_p`` that allows.
    """
    require_at_least(1, n_units=n_units, n_repeats=n_repeats)
    diagonal = find_name(decoder, ["lda", "lda-diagonal"], what="decoder for comparisons") != "lda"
    recordings = prepare_each(responses, label)
    if not isinstance(group, str):
        recordings, group = (
            {name: data.with_unit_column("group", group) for name, data in recordings.items()},
            "group",
        )
    groups = by_group(recordings, group=group)
    if len(groups) < 2:
        raise InputError(
            f'"{group}" needs two or more groups of units, and has {listed(groups) or "none"}. '
            "Choose another column."
        )
    pairs = {}
    notes: list[str] = []
    grouped = sum(len(data.units) for members in groups.values() for data in members.values())
    if ungrouped := sum(len(data.units) for data in recordings.values()) - grouped:
        notes.append(
            f'{counted(ungrouped, "unit")} had no "{group}" or no data, and joined no group.'
        )
    for a, b in combinations(groups, 2):
        pooled = _pooled(groups[a], groups[b])
        if not all(next(data.cohorts(), None) for data in pooled.values()):
            notes.append(f"{a} and {b} were not compared: too few trials have units of both.")
            continue
        population = gather(pooled, stratify=balance)
        notes += population.notes
        first = population.units[_SIDE].to_numpy(bool)
        lots, whole_lots, dealt, remark = _lots(population.units.reset_index(), first, by)
        size = _size(first, lots, whole_lots, n_units, f"{a} and {b}")
        pairs[a, b, dealt] = _Pair(population, first, lots, whole_lots, size, diagonal)
        notes += [f"{a} and {b} {remark}"] if remark else []
    table = _measure(pairs, n_folds, n_repeats, permutations, np.random.default_rng(rng), jobs)
    table.attrs["notes"] = tuple(dict.fromkeys([*notes, *_concentrated(pairs)]))
    return table


def _pooled(a: dict[str, Prepared], b: dict[str, Prepared]) -> dict[str, Prepared]:
    """Each group's own block of complete data, cut to the trials that both have."""
    pooled = {}
    for name in dict.fromkeys([*a, *b]):
        sides = [
            own[name].take_units(own[name].complete_block().columns) if name in own else None
            for own in (a, b)
        ]
        present = [side.totals() for side in sides if side is not None]
        values = np.hstack([side.values for side in present])
        values[np.isnan(values).any(axis=1)] = np.nan
        units = pd.concat(
            side.units.assign(**{_SIDE: i == 0}) for i, side in enumerate(sides) if side
        )
        pooled[name] = replace(present[0], values=values, units=units, baseline=None)
    return pooled


def _lots(units: pd.DataFrame, first: Bools, by: str | None) -> tuple[Ints, bool, str, str]:
    """Each unit's lot, whether lots are dealt whole, the name for what is dealt, and a caveat."""
    one = np.zeros(first.size, np.int64)
    if by is None and "recording" not in units:
        return one, False, "units", ""
    name = find_name(by or "recording", units.columns.drop(_SIDE), what="unit column")
    lots = pd.factorize(units[name], use_na_sentinel=False)[0].astype(np.int64)
    own, other = set(lots[first]), set(lots[~first])
    if own & other:
        return lots, False, f"units within {name}", ""
    if min(len(own), len(other)) >= 2:
        return lots, True, name, ""
    return (
        one,
        False,
        "units",
        f"do not each span several values of {name}, so a difference may be one of {name}.",
    )


def _size(first: Bools, lots: Ints, whole_lots: bool, n_units: int | None, names: str) -> int:
    most = min(first.sum(), (~first).sum())
    if whole_lots:
        fewest = min(np.unique(lots[first]).size, np.unique(lots[~first]).size)
        most = np.sort(np.bincount(lots))[:fewest].sum()
    if n_units is not None and n_units > most:
        raise InputError(
            f"{names} can be compared at {most} units at most, not {n_units}. Give fewer."
        )
    return int(n_units or min(most, _MOST_UNITS))


def _measure(
    pairs: dict[tuple[str, str, str], _Pair],
    n_folds: int,
    n_repeats: int,
    permutations: int | None,
    rng: np.random.Generator,
    jobs: int | None,
) -> pd.DataFrame:
    # Each pair gets the same streams, so that its result does not depend on the other groups.
    each, seed = list(pairs.values()), int(rng.integers(2**63))

    def moments(pair: _Pair, rng: np.random.Generator) -> Moments:
        population = pair.population
        return Moments.of(population.draw(rng), population.design, population.folds(n_folds, rng))

    def estimate(pair: _Pair) -> Floats:
        rng, deals = np.random.default_rng([seed, 0]), np.tile(pair.first, (4, 1))
        return np.asarray(
            np.mean(
                [pair.accuracies(moments(pair, rng), deals, 5, rng) for _ in range(n_repeats)],
                axis=(0, 2),
            )
        )

    def count(tests: Ints, n: int, rng: np.random.Generator) -> Ints:
        def reached(task: tuple[int, int], rng: np.random.Generator) -> Array:
            pair, n_deals = each[task[0]], task[1]
            fixed = np.random.default_rng([seed, 1])
            own = moments(pair, fixed)
            gap = np.ptp(pair.accuracies(own, pair.first[None], 8, fixed), axis=0)[0]
            null = [
                np.ptp(pair.accuracies(own, pair.deals(size, rng), 8, rng), axis=0)
                for size in batch_sizes(n_deals, 200)
            ]
            return exceedances(np.concatenate(null), gap - 1e-12)

        # A lone pair is cut into parts, so that it too can use several cores.
        parts = batch_sizes(n, -(-n * len(tests) // 4))
        tasks = [(test, part) for test in tests for part in parts]
        counts = seeded_map(reached, tasks, rng=rng, jobs=jobs, title="Dealing units")
        return np.asarray(np.reshape(counts, (len(tests), -1)).sum(axis=1))

    a, b = np.reshape(parallel_map(estimate, each, jobs=jobs, title="Comparing"), (-1, 2)).T
    least = np.array([pair.least_p for pair in each])
    p = permutation_p_values(
        count, len(each), permutations=permutations, rng=rng, first=PERMUTATIONS
    )[0]
    # A deal that repeats the real one differs from it only by its subsets, and must count as a tie.
    p = np.maximum(p, least)
    names = np.reshape(list(pairs), (-1, 3)).T
    columns = {
        "group_a": names[0],
        "group_b": names[1],
        "n_units": [pair.size for pair in each],
        "n_trials": [pair.population.design.n_trials for pair in each],
        "accuracy_a": a,
        "accuracy_b": b,
        "difference": a - b,
        "p_value": p,
        "q_value": q_values(p),
        "dealt": names[2],
        "least_p": least,
    }
    return pd.DataFrame(columns)


def _concentrated(pairs: dict[tuple[str, str, str], _Pair]) -> list[str]:
    """Name the groups in which a tenth of the units holds most of a clear signal."""
    names: dict[str, None] = {}
    for (a, b, _), pair in pairs.items():
        signal = _signal(pair.population.draw(np.random.default_rng(0)), pair.population.design)
        for name, own in ((a, signal[pair.first]), (b, signal[~pair.first])):
            top = np.sort(own)[-max(own.size // 10, 1) :].sum()
            if own.size >= 10 and own.mean() > 1 and top > 0.75 * own.sum():
                names[name] = None
    note = (
        f"A few units hold most of the signal in {listed(names)}: a small p may mean a sparser "
        "code, not a richer one."
    )
    return [note] if names else []


def _signal(values: Array, design: Design) -> Floats:
    """Each unit's F ratio less one, which is zero on noise."""
    stats = Design(design.codes, design.conditions).means(values)
    noise = stats.variance.mean(axis=0)
    return np.asarray(
        stats.mean.var(axis=0, ddof=1) / np.where(noise > 0, noise, np.inf) - (noise > 0)
    )
