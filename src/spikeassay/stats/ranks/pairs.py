"""Dunn's test: which pairs of conditions differ in rank."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from spikeassay.core.arrays import Floats, Ints, Seed
from spikeassay.core.parallel import seeded_map
from spikeassay.stats.prepare import Data, Label
from spikeassay.stats.ranks.cohorts import Ranked, prepare_for_ranks, rank_cohorts


def dunn(
    responses: Data, label: Label = None, *, rng: Seed = 0, jobs: int | None = None
) -> pd.DataFrame:
    """Compare every pair of conditions on the ranks of all trials (Dunn, 1964).

    The arguments are those of `rank_test`. p values are two-sided and come from the normal
    distribution or, in a blocked design, from reordering whole blocks.

    Returns
    -------
    pandas.DataFrame
        A row for each unit and pair: ``unit, condition_a, condition_b, rank_difference`` (a's
        mean rank minus b's), ``z, p_value`` and ``p_holm``, adjusted over that unit's pairs.
    """
    data = prepare_for_ranks(responses, label)
    conditions, n_units = data.design.conditions, len(data.units)
    ranked = rank_cohorts(data)
    results = seeded_map(
        _compare, ranked, rng=np.random.default_rng(rng), jobs=jobs, title="Comparing pairs"
    )
    a, b = np.triu_indices(len(conditions), 1)
    values = np.full((4, a.size, n_units), np.nan)
    for each, result in zip(ranked, results, strict=True):
        present = conditions.isin(each.cohort.design.conditions)
        values[:, np.flatnonzero(present[a] & present[b])[:, None], each.cohort.columns] = result
    names = ("rank_difference", "z", "p_value", "p_holm")
    table = pd.DataFrame(
        {
            "unit": data.units.index.repeat(a.size),
            "condition_a": conditions[np.tile(a, n_units)],
            "condition_b": conditions[np.tile(b, n_units)],
            **{name: array.T.ravel() for name, array in zip(names, values, strict=True)},
        }
    )
    table.attrs["notes"] = data.notes
    return table


def _compare(ranked: Ranked, rng: np.random.Generator) -> Floats:
    design = ranked.cohort.design
    a, b = np.triu_indices(design.n_conditions, 1)

    def differences(sums: Floats, counts: Ints) -> Floats:
        means = sums / counts[:, None]
        return means[..., a, :] - means[..., b, :]

    difference = differences(ranked.sums, design.counts)
    z = difference / np.sqrt(np.outer(1 / design.counts[a] + 1 / design.counts[b], ranked.variance))
    if not design.blocked:
        p = 2 * ndtr(-np.abs(z))
    elif design.testable:
        n = max(100 * a.size, 1000) - 1  # so that Holm's p can reach 0.01
        units = np.arange(z.shape[1])
        reached = ranked.exceedances(lambda *sums: np.abs(differences(*sums)), units, n, rng)
        p = np.where(np.isnan(z), np.nan, (1 + reached) / (1 + n))
    else:
        p = np.full(z.shape, np.nan)
    return np.array([difference, z, p, _holm(p)])


def _holm(p: Floats) -> Floats:
    """Holm's step-down adjustment within each column."""
    order = p.argsort(axis=0)
    scaled = np.take_along_axis(p, order, axis=0) * np.arange(len(p), 0, -1)[:, None]
    adjusted = np.empty_like(p)
    np.put_along_axis(adjusted, order, np.minimum(np.maximum.accumulate(scaled), 1), axis=0)
    return adjusted
