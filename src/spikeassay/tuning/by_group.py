"""An index in several groups of rows: its means, and whether the groups differ."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from spikeassay.core.arrays import Floats, Seed
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.labels import code_labels
from spikeassay.core.logbook import inherit, logged, note, state_method
from spikeassay.core.parallel import batch_sizes
from spikeassay.core.responses import TRIAL_ORDER
from spikeassay.core.results import Result, ResultFrame, Tables, tidy
from spikeassay.core.wording import counted, listed
from spikeassay.stats.design import MIN_TRIALS, Design
from spikeassay.stats.intervals import critical_value
from spikeassay.stats.levels import CONFIDENCE_LEVEL
from spikeassay.stats.ranks.cohorts import prepare_for_ranks
from spikeassay.tuning.ranks import dunn, mann_whitney, rank_test

_WEIGHTS_AT_ONCE = 2**21  # 16 MB


@dataclass(frozen=True, eq=False)
class IndexComparison(Result):
    """An index compared between groups.

    Attributes
    ----------
    labels
        Each row's group, with its spellings pooled.
    groups
        The table of `group_means`, with the ``mean_rank`` of each group that was tested.
    tests
        ``test, statistic, p_value, p_from, effect_size``: Kruskal-Wallis and ANOVA, and for two
        groups also Mann-Whitney and Welch's t-test. None without two groups of two rows.
    pairs
        The table of `dunn`, by ``group_a`` and ``group_b``. None without three such groups.
    """

    labels: pd.Series
    groups: pd.DataFrame
    tests: pd.DataFrame | None = None
    pairs: pd.DataFrame | None = None

    @property
    def tables(self) -> Tables:
        """``groups`` and, where there are any, ``tests`` and ``pairs``."""
        parts = {"groups": self.groups, "tests": self.tests, "pairs": self.pairs}
        return {name: tidy(table) for name, table in parts.items() if table is not None}


@logged
def group_means(
    index: ArrayLike,
    groups: ArrayLike,
    *,
    n_resamples: int = 9999,
    confidence_level: float = CONFIDENCE_LEVEL,
    rng: Seed = 0,
) -> ResultFrame:
    """Average an index by group, with an interval from resampling the group's rows.

    The interval is the expanded percentile interval, which undoes the bootstrap's narrowness in
    small samples and stays within the range of the data.

    Parameters
    ----------
    index, groups
        One value and one label a row. Rows that lack either are left out.
    n_resamples, rng
        The number of resamples, and their seed.
    confidence_level
        The coverage of the intervals.

    Returns
    -------
    ResultFrame
        A row a group: ``n, mean, mean_low, mean_high, median``. The interval is NaN where the
        rows cannot show their spread: all are equal, or one is infinite.

    References
    ----------
    Hesterberg (2015).

    Examples
    --------
    >>> flies = sa.simulate.fly_tables()
    >>> sa.tuning.group_means(flies["pear"] / 100, flies["strain"]).round(2)
             n  mean  mean_low  mean_high  median
    group
    flies1  20  0.95      0.92       0.98    0.98
    flies2  20  0.90      0.87       0.93    0.91
    flies3  20  0.55      0.49       0.62    0.60
    """
    require_at_least(1, n_resamples=n_resamples)
    inherit(index)
    values = pd.Series(index).to_numpy(np.float64, na_value=np.nan)
    if np.shape(groups) != values.shape:
        raise InputError(f"There are {values.size:,} values but {np.size(groups):,} group labels.")
    coded, generator, rows = code_labels(groups, name="group"), np.random.default_rng(rng), []
    for code in range(len(coded.conditions)):
        own = np.sort(values[(coded.codes == code) & ~np.isnan(values)])
        mean, median = (own.mean(), np.median(own)) if own.size else (np.nan, np.nan)
        low, high = _expanded_interval(own, n_resamples, confidence_level, generator)
        rows.append((own.size, mean, low, high, median))
    columns = ["n", "mean", "mean_low", "mean_high", "median"]
    table = pd.DataFrame(rows, coded.conditions.rename("group"), columns)
    note(*coded.notes)
    if unlabelled := np.count_nonzero(coded.codes < 0):
        note(f"Left out {counted(unlabelled, 'row')} with no group.")
    if (few := table["n"] < MIN_TRIALS).any():
        note(f"Too few rows for an interval or a test: {listed(table.index[few])}.")
    if len(flat := table.index[table["mean_low"].isna() & ~few]):
        note(f"No interval for {listed(flat)}: the values are all equal, or one is infinite.")
    state_method(
        f"Group means have {100 * confidence_level:g}% expanded percentile bootstrap intervals "
        f"(Hesterberg, 2015) from {counted(n_resamples, 'resample')}."
    )
    return ResultFrame.named("groups", table)


def _expanded_interval(
    values: Floats, n_resamples: int, confidence_level: float, rng: np.random.Generator
) -> Floats:
    n = values.size
    if not n or np.isinf(values).any() or np.ptp(values) == 0:
        return np.full(2, np.nan)
    design = Design(np.zeros(n, np.int64), pd.Index([0]))
    sizes = batch_sizes(n_resamples, _WEIGHTS_AT_ONCE // n)
    means = np.concatenate([design.bootstrap_weights(size, rng) @ values / n for size in sizes])
    tail = ndtr(-np.sqrt(n / (n - 1)) * critical_value(confidence_level, n - 1))
    return np.quantile(means, [tail, 1 - tail])


@logged
def compare_index(
    index: ArrayLike,
    groups: ArrayLike,
    *,
    permutations: int | None = None,
    confidence_level: float = CONFIDENCE_LEVEL,
    rng: Seed = 0,
) -> IndexComparison:
    """Average an index by group, and test whether the groups differ, as ``spikeassay indices``.

    Parameters
    ----------
    index, groups, confidence_level
        As for `group_means`. Groups of one row are left out of the tests.
    permutations
        As for `rank_test`.
    rng
        The seed of the resamples and the permutations.

    Returns
    -------
    IndexComparison
        The groups' means, the tests of all groups, and those of each pair.

    Examples
    --------
    >>> flies = sa.simulate.fly_tables()
    >>> result = sa.tuning.compare_index(flies["pear"] / 100, flies["strain"])
    >>> result.tests[["test", "statistic", "p_from"]].round(1)
                 test  statistic          p_from
    0  Kruskal-Wallis       42.3      chi-square
    1           ANOVA      105.1  F distribution
    """
    means = group_means(index, groups, confidence_level=confidence_level, rng=rng)
    values = pd.Series(index).to_numpy(np.float64, na_value=np.nan)
    codes = code_labels(groups, name="group").codes
    labels = pd.Series(means.index, dtype=object).reindex(codes).reset_index(drop=True)
    if len(enough := means.index[means["n"] >= MIN_TRIALS]) < 2:
        note("A test needs two groups.")
        return IndexComparison(labels, means)
    used = labels.isin(enough) & ~np.isnan(values)
    # The rows are animals or cells, so their order is not time.
    column = pd.Series(values[used])
    column.attrs[TRIAL_ORDER] = "interleaved"
    rows = prepare_for_ranks(column, labels[used], None, None)
    whole = rank_test(rows, permutations=permutations, rng=rng).iloc[0]
    drawn, pairs = whole["n_permutations"], None
    source = counted(drawn, "permutation") if drawn else "chi-square"
    tests = [("Kruskal-Wallis", whole["kruskal_H"], whole["p_value"], source, whole["effect_size"])]
    if len(enough) == 2:
        two = mann_whitney(rows, permutations=permutations, rng=rng).iloc[0]
        tests.append(("Mann-Whitney", two["U"], two["p_value"], source, two["auc"]))
        tests.append(("Welch's t-test", two["t"], two["t_p"], "t distribution", np.nan))
    else:
        names = {"condition_a": "group_a", "condition_b": "group_b"}
        pairs = dunn(rows).drop(columns="unit").rename(columns=names)
    tests.append(("ANOVA", whole["anova_F"], whole["anova_p"], "F distribution", np.nan))
    table = pd.DataFrame(tests, columns=["test", "statistic", "p_value", "p_from", "effect_size"])
    mean_ranks = whole.filter(like="mean_rank_").set_axis(enough)
    return IndexComparison(labels, means.assign(mean_rank=mean_ranks), table, pairs)
