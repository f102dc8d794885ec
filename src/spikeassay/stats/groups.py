"""Comparing groups with the recording or animal, not the neuron, as the unit of evidence."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from spikeassay.core.errors import find_name
from spikeassay.core.labels import code_labels
from spikeassay.stats.significance import q_values

_COLUMNS = (
    "measure",
    "group_a",
    "group_b",
    "n_a",
    "n_b",
    "mean_a",
    "mean_b",
    "difference",
    "difference_low",
    "difference_high",
    "p_value",
    "paired",
)


def evidence_means(table: pd.DataFrame, measure: str, *, group: str, by: str) -> pd.DataFrame:
    """``(by, group)``: each animal's mean in each group. Spellings of a label are pooled."""
    keys = []
    for name in (by, group):
        coded = code_labels(
            table[find_name(name, table.columns, what="column")].to_numpy(object), name=name
        )
        keys.append(pd.Categorical.from_codes(coded.codes, coded.conditions))
    return (
        table[find_name(measure, table.columns, what="column")]
        .groupby(keys, observed=True)
        .mean()
        .unstack()
    )


def compare_groups(
    table: pd.DataFrame, measures: Sequence[str], *, group: str, by: str
) -> pd.DataFrame:
    """Compare each two values of the column `group`, counting each value of `by` once.

    Neurons of one animal are alike, so a test over neurons finds differences that are only those
    between animals. Here rows are first averaged by animal. Animals in both groups are compared
    by a paired t-test, if they are at least half; otherwise the rest are, by Welch's t-test.

    Returns
    -------
    pandas.DataFrame
        A row a measure and pair: the numbers of animals ``n_a, n_b``; ``mean_a, mean_b``; their
        ``difference`` with a 95% interval; ``p_value``, whether it is ``paired``, and ``q_value``
        over all rows. A test needs two animals in each group.
    """
    rows = []
    for measure in measures:
        means = evidence_means(table, measure, group=group, by=by)
        rows += [(measure, a, b, *_test(means[a], means[b])) for a, b in combinations(means, 2)]
    result = pd.DataFrame(rows, columns=_COLUMNS)
    return result.assign(q_value=q_values(result["p_value"].to_numpy(np.float64)))


def _test(a: pd.Series, b: pd.Series) -> tuple[float, ...]:
    both = a.notna() & b.notna()
    paired = bool(both.sum() >= max(2, (a.notna() | b.notna()).sum() / 2))
    a, b = a[both == paired].dropna(), b[both == paired].dropna()
    samples = [a - b] if paired else [a, b]
    difference, reach, p = a.mean() - b.mean(), np.nan, np.nan
    variances = np.array([sample.var() / max(len(sample), 1) for sample in samples])
    if variances.sum() > 0:
        freedom = variances.sum() ** 2 / np.sum(
            variances**2 / [len(sample) - 1 for sample in samples]
        )
        error = np.sqrt(variances.sum())
        reach, p = error * stdtrit(freedom, 0.975), 2 * stdtr(freedom, -abs(difference) / error)
    return (
        len(a),
        len(b),
        a.mean(),
        b.mean(),
        difference,
        difference - reach,
        difference + reach,
        p,
        paired,
    )
