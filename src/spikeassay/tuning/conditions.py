"""Mean responses, by condition and overall."""

import numpy as np
import pandas as pd

from spikeassay.core.logbook import logged, state_method
from spikeassay.core.results import ResultFrame
from spikeassay.stats.adjusted_means import adjusted_means
from spikeassay.stats.controls import Control
from spikeassay.stats.prepare import Data, Label, prepare
from spikeassay.stats.sums import sum_by

ADJUSTED = (
    "Adjusted means came from an analysis of covariance on all that the design held fixed, with "
    "sandwich standard errors (Bell and McCaffrey, 2002)."
)


@logged
def condition_means(
    responses: Data, label: Label = None, *, period: float | None = None, control: Control = None
) -> ResultFrame:
    """Average each unit's responses by condition, over the trials on which it was observed.

    Parameters
    ----------
    responses, label, period, control
        As for `spikeassay.prepare`. Binned responses are summed over time.

    Returns
    -------
    ResultFrame
        A row for each unit and condition: ``unit, condition, n_trials``, and the ``mean`` with its
        standard error ``sem``, in the units of the responses. In a blocked design the standard
        error is over blocks. It is NaN for a single trial or block. Unless trials are exchangeable,
        ``mean_adjusted`` and ``sem_adjusted`` follow, with controls, drift and habits held fixed.

    Examples
    --------
    >>> sa.tuning.condition_means([1, 6, 3, 10], ["left", "right", "left", "right"])
       unit condition  n_trials  mean  sem
    0     0      left         2   2.0  1.0
    1     0     right         2   8.0  2.0
    """
    data = prepare(responses, label, period=period, control=control).totals()
    design = data.design
    n_trials = sum_by(data.observed, design.codes)
    mean = sum_by(np.nan_to_num(data.values), design.codes) / np.where(n_trials, n_trials, np.nan)
    variance, adjusted, adjusted_variance = np.full((3, *mean.shape), np.nan)
    for cohort in data.cohorts(fewest_conditions=1):
        present = design.conditions.get_indexer(cohort.design.conditions)
        cells = np.ix_(present, cohort.columns)
        variance[cells] = cohort.design.means(cohort.values).variance
        if not design.exchangeable:
            held = adjusted_means(cohort.design, cohort.values).each
            adjusted[cells], adjusted_variance[cells] = held.mean, held.variance
    index = pd.MultiIndex.from_product([data.units.index, design.conditions])
    columns = {"n_trials": n_trials.astype(np.int64), "mean": mean, "sem": np.sqrt(variance)}
    state_method("Tuning curves are the mean responses by condition, with standard errors.")
    if not design.exchangeable:
        columns |= {"mean_adjusted": adjusted, "sem_adjusted": np.sqrt(adjusted_variance)}
        state_method(ADJUSTED)
    table = pd.DataFrame({name: array.T.ravel() for name, array in columns.items()}, index)
    return ResultFrame.named("conditions", table.reset_index())


@logged
def rates(
    responses: Data, label: Label = None, *, period: float | None = None, control: Control = None
) -> ResultFrame:
    """Give each unit's mean response and the sparseness of its tuning.

    Sparseness is a = (Σ P_s μ_s)² / Σ P_s μ_s² over conditions s: 1 for a flat unit, 1/S for one
    that answers one of S conditions, and 0 for a silent one. It is not corrected for sampling, is
    taken before any baseline subtraction, and is NaN if a mean is negative.

    Parameters
    ----------
    responses, label, period, control
        As for `spikeassay.prepare`. Binned responses are summed over time.

    Returns
    -------
    ResultFrame
        A row a unit: ``n_trials``, ``mean_count`` (a trial) and ``sparseness``.

    References
    ----------
    Treves and Rolls (1991).

    Examples
    --------
    >>> sa.tuning.rates([[4, 0], [4, 6], [4, 0], [4, 6]], ["left", "right", "left", "right"])
          n_trials  mean_count  sparseness
    unit
    0            4         4.0         1.0
    1            4         3.0         0.5
    """
    data = prepare(responses, label, period=period, control=control).totals()
    n_trials = sum_by(data.observed, data.design.codes)
    total = n_trials.sum(axis=0)
    sums = sum_by(np.nan_to_num(data.before_subtraction().values), data.design.codes)
    with np.errstate(invalid="ignore"):
        power = np.nansum(sums**2 / n_trials, axis=0)
        sparseness = np.where(power > 0, sums.sum(axis=0) ** 2 / (total * power), 0.0)
        mean = np.nansum(data.values, axis=0, dtype=np.float64) / total
    sparseness[(total == 0) | np.any(sums < 0, axis=0)] = np.nan
    columns = {"n_trials": total.astype(np.int64), "mean_count": mean, "sparseness": sparseness}
    state_method("The sparseness of the condition means (Treves and Rolls, 1991) is uncorrected.")
    return ResultFrame.named("rates", pd.DataFrame(columns, data.units.index))
