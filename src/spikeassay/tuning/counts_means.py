"""The mean of an index in each group, with a bootstrap interval."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtrit

from spikeassay.core.arrays import Floats, Seed
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.labels import code_labels
from spikeassay.core.parallel import batch_sizes
from spikeassay.stats.design import Design

_WEIGHTS_AT_ONCE = 2**21


def group_means(
    index: ArrayLike, groups: ArrayLike, *, n_resamples: int = 9999, rng: Seed = 0
) -> pd.DataFrame:
    """Average an index by group, with a 95% interval from resampling the group's rows.

    The interval is the expanded percentile interval (Hesterberg, 2015), which undoes the
    bootstrap's narrowness in small samples and stays within the range of the data.

    Parameters
    ----------
    index, groups
        One value and one label a row. Rows that lack either are left out.
    n_resamples, rng
        The number of resamples, and their seed.

    Returns
    -------
    pandas.DataFrame
        A row a group: ``n, mean, mean_low, mean_high, median``. The interval is NaN where the
        rows cannot show their spread: all are equal, or one is infinite.
    """
    require_at_least(1, n_resamples=n_resamples)
    values = pd.Series(index).to_numpy(np.float64, na_value=np.nan)
    if np.shape(groups) != values.shape:
        raise InputError(
            f"There are {values.size:,} values but {np.size(groups):,} groups. Give one a row."
        )
    coded = code_labels(groups, name="group")
    random, rows = np.random.default_rng(rng), []
    for code in range(len(coded.conditions)):
        own = np.sort(values[(coded.codes == code) & ~np.isnan(values)])
        centres = (own.mean(), np.median(own)) if own.size else (np.nan, np.nan)
        rows.append((own.size, centres[0], *_interval(own, n_resamples, random), centres[1]))
    columns = ["n", "mean", "mean_low", "mean_high", "median"]
    table = pd.DataFrame(rows, coded.conditions.rename("group"), columns)
    table.attrs["notes"] = coded.notes
    return table


def _interval(values: Floats, n_resamples: int, rng: np.random.Generator) -> Floats:
    n = values.size
    if not n or np.isinf(values).any() or np.ptp(values) == 0:
        return np.full(2, np.nan)
    design = Design(np.zeros(n, np.int64), pd.Index([0]))
    sizes = batch_sizes(n_resamples, _WEIGHTS_AT_ONCE // n)
    means = np.concatenate([design.bootstrap_weights(size, rng) @ values / n for size in sizes])
    tail = ndtr(np.sqrt(n / (n - 1)) * stdtrit(n - 1, 0.025))
    return np.quantile(means, [tail, 1 - tail])
