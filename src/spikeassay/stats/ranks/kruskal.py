"""Kruskal-Wallis and Mann-Whitney tests for many units at once, beside ANOVA and the t-test."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, stdtr

from spikeassay.core.arrays import Bools, Floats, Ints, Seed
from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.core.parallel import seeded_map
from spikeassay.core.wording import counted, listed
from spikeassay.stats.prepare import Cohort, Data, Label, Prepared
from spikeassay.stats.ranks.cohorts import Ranked, prepare_for_ranks, rank_cohorts
from spikeassay.stats.ranks.kernels import sums_and_squares
from spikeassay.stats.significance import permutation_p_values, q_values

_FEWEST_FOR_CHI_SQUARE = 10  # trials in the smallest condition, times the tie correction
_STATISTICS = ("kruskal_H", "df", "kruskal_p", "effect_size", "anova_F", "anova_p")


def rank_test(
    responses: Data,
    label: Label = None,
    *,
    permutations: int | None = None,
    rng: Seed = 0,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Test whether each unit's responses rank differently between conditions (Kruskal-Wallis).

    Parameters
    ----------
    responses, label
        As for `spikeassay.prepare`. A lone plain column, such as an index, is taken as it is:
        no run of zeros counts as a vanished unit, and infinite values are ranked.
    permutations
        A fixed number for every unit, or 0 for none. By default labels are permuted in blocked
        designs, and where the smallest condition's trials times the tie correction is below 10.
    rng, jobs
        The seed, and the number of threads for the permutations.

    Returns
    -------
    pandas.DataFrame
        A row a unit. ``p_value`` is from ``n_permutations`` permutations or, where that is 0,
        equals the chi-square value ``kruskal_p``; ``q_value`` is over units. Also ``n_trials``,
        ``kruskal_H`` (corrected for ties), ``df``, ``effect_size`` ((H - df)/(n - 1 - df): 0 on
        average without an effect, at most 1), ``anova_F``, ``anova_p`` and a ``mean_rank_...``
        for each condition. A unit whose responses all tie has NaN. In a blocked design so do
        ``kruskal_p`` and ``anova_p``, which need independent trials.
    """
    data = prepare_for_ranks(responses, label)
    return _kruskal_wallis(data, rank_cohorts(data), permutations, rng, jobs)


def mann_whitney(
    responses: Data,
    label: Label = None,
    *,
    between: tuple[Hashable, Hashable] | None = None,
    permutations: int | None = None,
    rng: Seed = 0,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Compare each unit's responses to two conditions by rank, and by Welch's t-test.

    The test is two-sided, without continuity correction: `rank_test` on two conditions, whose
    arguments it shares. `between` names them, which is needed if there are more than two.

    Returns
    -------
    pandas.DataFrame
        A row a unit: ``condition_a, condition_b, n_trials``; ``U``, the pairs of trials in which
        a's response is larger, ties counting half; ``auc``, their share; ``p_value, q_value,
        n_permutations``; and ``t, t_p`` for a minus b. ``t_p`` is NaN in a blocked design.
    """
    data = prepare_for_ranks(responses, label)
    a, b = _two_conditions(data, between)
    chosen = np.isin(data.design.codes, (a, b))
    data = replace(data, values=np.where(chosen[:, None], data.values, np.nan))
    ranked = rank_cohorts(data)
    tests = _kruskal_wallis(data, ranked, permutations, rng, jobs)
    u, auc, t, t_p = np.full((4, len(data.units)), np.nan)
    for each in ranked:
        columns, pairs = each.cohort.columns, each.cohort.design.counts.prod()
        u[columns] = each.sums[int(a > b)] + pairs / 2
        auc[columns] = u[columns] / pairs
        t[columns], t_p[columns] = _welch(each.cohort)
    table = tests[["n_trials", "p_value", "q_value", "n_permutations"]].assign(
        condition_a=data.design.conditions[a], condition_b=data.design.conditions[b], U=u, auc=auc
    )
    order = ["condition_a", "condition_b", "n_trials", "U", "auc", *table.columns[1:4]]
    return table[order].assign(t=t if a < b else -t, t_p=t_p)


def _two_conditions(data: Prepared, between: tuple[Hashable, Hashable] | None) -> list[int]:
    conditions = data.design.conditions
    names = [str(condition) for condition in conditions]
    codes = [
        list(conditions).index(name)
        if name in conditions
        else names.index(find_name(str(name), names, what="condition"))
        for name in between or conditions
    ]
    if len(codes) != 2 or codes[0] == codes[1]:
        raise InputError(
            f"Mann-Whitney compares two conditions, not {listed(names[c] for c in codes)}. "
            "Name two with between=(a, b), or use rank_test."
        )
    return codes


def _kruskal_wallis(
    data: Prepared, ranked: list[Ranked], permutations: int | None, rng: Seed, jobs: int | None
) -> pd.DataFrame:
    require_at_least(0, permutations=permutations)
    conditions, n_units = data.design.conditions, len(data.units)
    statistics = np.full((len(_STATISTICS), n_units), np.nan)
    mean_ranks = np.full((len(conditions), n_units), np.nan)
    n_trials, drawn = np.zeros((2, n_units), np.int64)
    permuted = np.zeros(n_units, bool)
    for each in ranked:
        columns, design = each.cohort.columns, each.cohort.design
        statistics[:, columns] = _statistics(each)
        present = np.flatnonzero([name in design.conditions for name in conditions])
        means = each.sums / design.counts[:, None] + (design.n_trials + 1) / 2
        mean_ranks[np.ix_(present, columns)] = means
        n_trials[columns] = design.n_trials
        permuted[columns] = _needs_permutations(each, permutations)
    named = dict(zip(_STATISTICS, statistics, strict=True))
    p = named["kruskal_p"].copy()
    if (units := np.flatnonzero(permuted)).size:
        p[units], drawn[units] = _permutation_test(ranked, units, permutations, rng, jobs)
    table = pd.DataFrame(
        {"n_trials": n_trials, "p_value": p, "q_value": q_values(p), "n_permutations": drawn}
        | named
        | {f"mean_rank_{name}": row for name, row in zip(conditions, mean_ranks, strict=True)},
        data.units.index,
    )
    tied = np.count_nonzero(np.isnan(named["kruskal_H"]) & (n_trials > 0))
    note = f"All responses tie in {counted(tied, 'unit')}, so there is nothing to test there."
    table.attrs["notes"] = (*data.notes, note) if tied else data.notes
    return table


def _between(sums: Floats, counts: Ints) -> Floats:
    """The sum of squares between conditions, about zero."""
    return np.asarray(np.einsum("...cu,...cu,c->...u", sums, sums, 1 / counts))


def _statistics(ranked: Ranked) -> Floats:
    """The rows named in `_STATISTICS`."""
    design, values = ranked.cohort.design, np.ascontiguousarray(ranked.cohort.values)
    df, spare = design.n_conditions - 1, design.n_trials - design.n_conditions
    # Dividing by the ranks' own variance is the correction for ties.
    h = _between(ranked.sums, design.counts) / ranked.variance
    origin = values[0].astype(np.float64)  # so that a large offset costs no precision
    sums, squares = sums_and_squares(values, origin, design.codes, design.n_conditions)
    with np.errstate(divide="ignore", invalid="ignore"):
        within = np.maximum(squares - _between(sums, design.counts), 0)
        centred = sums - design.counts[:, None] * sums.sum(axis=0) / design.n_trials
        f = _between(centred, design.counts) / df / (within / spare)
    valid = np.nan if design.blocked else 1
    p, anova_p = valid * chdtrc(df, h), valid * fdtrc(df, spare, f)
    return np.array([h, np.full(h.size, df), p, (h - df) / spare, f, anova_p])


def _needs_permutations(ranked: Ranked, permutations: int | None) -> Bools:
    design = ranked.cohort.design
    tie_correction = 12 * ranked.variance / (design.n_trials * (design.n_trials + 1))
    small = design.counts.min() * tie_correction < _FEWEST_FOR_CHI_SQUARE - 1e-9
    wanted = (small | design.blocked) if permutations is None else permutations > 0
    return np.asarray(wanted & design.testable & ~np.isnan(ranked.variance))


def _permutation_test(
    ranked: list[Ranked], units: Ints, permutations: int | None, rng: Seed, jobs: int | None
) -> tuple[Floats, Ints]:
    def count(tests: Ints, n: int, random: np.random.Generator) -> Ints:
        tasks = [
            (each, own)
            for each in ranked
            if (found := np.flatnonzero(np.isin(each.cohort.columns, units[tests]))).size
            for own in np.array_split(found, -(-found.size // 256))
        ]
        counts = seeded_map(
            lambda task, stream: task[0].exceedances(_between, task[1], n, stream),
            tasks,
            rng=random,
            jobs=jobs,
            title="Permuting ranks",
        )
        order = np.argsort(np.concatenate([each.cohort.columns[own] for each, own in tasks]))
        return np.concatenate(counts)[order]

    # A few tests can afford p values with another digit.
    first = 9999 if units.size <= 10 else 999
    return permutation_p_values(
        count, units.size, permutations=permutations, rng=np.random.default_rng(rng), first=first
    )


def _welch(cohort: Cohort) -> tuple[Floats, Floats]:
    with np.errstate(divide="ignore", invalid="ignore"):
        means = cohort.design.means(cohort.values)
        variance = means.variance.sum(axis=0)
        t = (means.mean[0] - means.mean[1]) / np.sqrt(variance)
        df = variance**2 / np.sum(means.variance**2 / (means.replicates[:, None] - 1), axis=0)
    return t, 2 * stdtr(df, -np.abs(t)) * (np.nan if cohort.design.blocked else 1)
