"""Comparing groups with the recording or animal, not the neuron, as the unit of evidence."""

import warnings
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import scipy as sp  # loads scipy.stats, which takes half a second, only when a test is run

from spikeassay.core.errors import find_name
from spikeassay.core.labels import code_labels
from spikeassay.core.logbook import logged, note, state_method
from spikeassay.core.results import ResultFrame
from spikeassay.stats.intervals import tails
from spikeassay.stats.levels import CONFIDENCE_LEVEL
from spikeassay.stats.significance import q_values

_PAIR = ["measure", "group_a", "group_b", "n_a", "n_b", "mean_a", "mean_b"]
_TEST = ["difference", "difference_low", "difference_high", "p_value", "paired"]


def evidence_means(table: pd.DataFrame, measure: str, *, group: str, by: str) -> pd.DataFrame:
    """``(by, group)``: each animal's mean in each group. Spellings of a label are pooled."""
    *labels, values = (table[find_name(n, table, what="column")] for n in (by, group, measure))
    keys = []
    for column in labels:
        coded = code_labels(column.to_numpy(object), name=str(column.name))
        note(*coded.notes)
        keys.append(pd.Categorical.from_codes(coded.codes, coded.conditions))
    return values.groupby(keys, observed=True).mean().unstack()


@logged
def compare_groups(
    table: pd.DataFrame,
    measures: Sequence[str],
    *,
    group: str,
    by: str,
    confidence_level: float = CONFIDENCE_LEVEL,
) -> ResultFrame:
    """Compare each two groups of a table, counting each animal once.

    Neurons of one animal are alike, so a test over neurons finds differences that are only those
    between animals. Here rows are first averaged by animal. Animals in both groups are compared
    by a paired t-test, if they are at least half; otherwise the rest are, by Welch's t-test.

    Parameters
    ----------
    table
        A row a unit or recording.
    measures
        The columns to compare.
    group
        The column whose values are the groups, such as the genotype.
    by
        The column that names the unit of evidence, such as the animal.
    confidence_level
        The coverage of the intervals.

    Returns
    -------
    ResultFrame
        A row a ``measure`` and pair ``group_a, group_b``: the numbers of animals ``n_a, n_b``;
        ``mean_a, mean_b``; their ``difference`` with its interval ``difference_low,
        difference_high``; ``p_value``, whether it is ``paired``, and ``q_value`` over all rows. A
        test needs two animals in each group, and some variance.

    Examples
    --------
    >>> table = pd.DataFrame({"rate": [2, 4, 4, 6, 7, 9, 9, 11], "animal": list("AABBCCDD")})
    >>> table["genotype"] = ["ko"] * 4 + ["wt"] * 4
    >>> found = sa.compare_groups(table, ["rate"], group="genotype", by="animal")
    >>> found[["n_a", "n_b", "difference", "p_value"]].round(2)
       n_a  n_b  difference  p_value
    0    2    2        -5.0     0.07
    """
    tails(confidence_level)  # refuses a level that is no share
    rows = []
    for measure in measures:
        means = evidence_means(table, measure, group=group, by=by)
        for a, b in combinations(means, 2):
            rows.append((measure, a, b, *_t_test(means[a], means[b], confidence_level)))
    result = pd.DataFrame(rows, columns=[*_PAIR, *_TEST])
    result["q_value"] = q_values(result["p_value"].to_numpy(np.float64))
    state_method(
        f"Measures were averaged by {by}, and groups were compared by Welch's t-test, or by a "
        "paired t-test where at least half were in both groups. q values are over the comparisons "
        "of one grouping (Benjamini and Hochberg, 1995)."
    )
    return ResultFrame.named("comparisons", result)


def _t_test(a: pd.Series, b: pd.Series, confidence_level: float) -> tuple[float, ...]:
    """The columns from ``n_a`` to ``paired``."""
    in_a, in_b = a.notna().to_numpy(), b.notna().to_numpy()
    paired = bool(np.sum(in_a & in_b) >= max(2, np.sum(in_a | in_b) / 2))
    a, b = (a[in_a & in_b], b[in_a & in_b]) if paired else (a[in_a & ~in_b], b[in_b & ~in_a])
    low = high = p = np.nan
    if ((a - b).var() if paired else a.var() + b.var()) > 0:
        # SciPy warns of a group whose values are all equal, which the test allows.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Precision loss", RuntimeWarning)
            test = sp.stats.ttest_rel(a, b) if paired else sp.stats.ttest_ind(a, b, equal_var=False)
        (low, high), p = test.confidence_interval(confidence_level), test.pvalue
    return len(a), len(b), a.mean(), b.mean(), a.mean() - b.mean(), low, high, p, paired
