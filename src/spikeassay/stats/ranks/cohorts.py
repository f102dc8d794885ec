"""What the rank tests share: ranked responses, and their shuffled rank sums."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import find_name
from spikeassay.core.parallel import batch_sizes
from spikeassay.core.responses import as_responses
from spikeassay.stats.prepare import Cohort, Data, Label, Prepared, prepare
from spikeassay.stats.ranks.kernels import centred_ranks, sums_and_squares
from spikeassay.stats.significance import exceedances
from spikeassay.stats.sums import shuffled_sums

Statistic = Callable[[Floats, Ints], Floats]
"""From rank sums ``(..., condition, unit)`` and the conditions' sizes to ``(..., unit)``."""

_NUMBERS_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Ranked:
    """A cohort with its centred ranks, their sums by condition, and their variance."""

    cohort: Cohort
    ranks: Array
    sums: Floats
    variance: Floats

    def exceedances(
        self, statistic: Statistic, units: Ints, n: int, rng: np.random.Generator
    ) -> Ints:
        """Count how many of `n` shuffles reach the statistic of the units at these positions."""
        design = self.cohort.design
        ranks = np.ascontiguousarray(self.ranks[:, units], np.float64)
        observed = statistic(self.sums[:, units], design.counts)
        each = design.n_trials + observed.size + units.size * design.n_conditions
        reached = np.zeros(observed.shape, np.int64)
        for size in batch_sizes(n, _NUMBERS_AT_ONCE // each):
            sums = shuffled_sums(ranks, design.shuffles(size, rng), design.n_conditions)
            reached += exceedances(statistic(sums, design.counts), observed)
        return reached


def prepare_for_ranks(responses: Data, label: Label) -> Prepared:
    """Run `prepare`, but take a lone plain column as it is: it need not be a neuron.

    Its zeros are measurements wherever they stand, and an infinite ratio has a rank.
    """
    if isinstance(responses, Prepared | xr.DataArray):
        return prepare(responses, label).totals()
    if isinstance(responses, pd.DataFrame) and isinstance(label, str):
        label = find_name(label, responses.columns, what="column")
        responses, label = responses.drop(columns=label), responses[label]
    array = as_responses(responses.to_frame() if isinstance(responses, pd.Series) else responses)
    if array.shape[1:] != (1,):
        return prepare(array, label).totals()
    values = array.to_numpy()
    data = prepare(array.copy(data=np.where(np.isnan(values), np.nan, 1.0)), label)
    return replace(data, values=values[data.rows])


def rank_cohorts(data: Prepared) -> list[Ranked]:
    """Rank each unit's own trials. The variance of a unit whose trials all tie is NaN."""
    n_trials, n_units = data.values.shape
    # Complete data need no grouping, which would take longer than the test.
    whole = Cohort(np.arange(n_units), np.arange(n_trials), data.values, data.design)
    ranked = []
    for cohort in data.cohorts() if np.isnan(data.values.min()) else [whole]:
        design, ranks = cohort.design, centred_ranks(cohort.values)
        origin = np.zeros(cohort.columns.size)
        sums, squares = sums_and_squares(ranks, origin, design.codes, design.n_conditions)
        variance = np.where(squares > 0, squares, np.nan) / (design.n_trials - 1)
        ranked.append(Ranked(cohort, ranks, sums, variance))
    return ranked
