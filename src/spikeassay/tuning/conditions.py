"""Mean responses, by condition and overall."""

import numpy as np
import pandas as pd

from spikeassay.stats.prepare import Data, Label, prepare
from spikeassay.stats.sums import sum_by


def condition_means(responses: Data, label: Label = None) -> pd.DataFrame:
    """Average each unit's responses by condition, over the trials on which it was observed.

    Returns
    -------
    pandas.DataFrame
        A row for each unit and condition: ``unit, condition, n_trials, mean, sem``. In a blocked
        design the standard error is over blocks. It is NaN for a single trial or block.
    """
    data = prepare(responses, label).totals()
    design, observed = data.design, data.observed
    n_trials = sum_by(observed, design.codes)
    mean = sum_by(np.nan_to_num(data.values), design.codes) / np.where(n_trials, n_trials, np.nan)
    variance = np.full(mean.shape, np.nan)
    for cohort in data.cohorts(fewest_conditions=1):
        present = design.conditions.get_indexer(cohort.design.conditions)
        variance[np.ix_(present, cohort.columns)] = cohort.design.means(cohort.values).variance
    index = pd.MultiIndex.from_product([data.units.index, design.conditions])
    columns = {"n_trials": n_trials.astype(np.int64), "mean": mean, "sem": np.sqrt(variance)}
    table = pd.DataFrame({name: array.T.ravel() for name, array in columns.items()}, index)
    table = table.reset_index()
    table.attrs["notes"] = data.notes
    return table


def rates(responses: Data, label: Label = None) -> pd.DataFrame:
    """Give each unit's mean response and the sparseness of its tuning.

    Sparseness is a = (Σ P_s μ_s)² / Σ P_s μ_s² over conditions s (Treves and Rolls): 1 for a flat
    unit, 1/S for one that answers one of S conditions, and 0 for a silent one. It is not
    corrected for sampling, is taken before any baseline subtraction, and is NaN if a mean is
    negative.

    Returns
    -------
    pandas.DataFrame
        A row a unit: ``n_trials, mean_count, sparseness``.
    """
    data = prepare(responses, label).totals()
    n_trials = sum_by(data.observed, data.design.codes)
    total = n_trials.sum(axis=0)
    sums = sum_by(np.nan_to_num(data.before_subtraction().values), data.design.codes)
    with np.errstate(invalid="ignore"):
        power = np.nansum(sums**2 / n_trials, axis=0)
        sparseness = np.where(power > 0, sums.sum(axis=0) ** 2 / (total * power), 0.0)
        mean = np.nansum(data.values, axis=0, dtype=np.float64) / total
    sparseness[(total == 0) | np.any(sums < 0, axis=0)] = np.nan
    columns = {"n_trials": total.astype(np.int64), "mean_count": mean, "sparseness": sparseness}
    table = pd.DataFrame(columns, data.units.index)
    table.attrs["notes"] = data.notes
    return table
