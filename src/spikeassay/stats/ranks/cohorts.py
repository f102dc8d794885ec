"""What the rank tests share: ranked responses, and permutation tests of their rank sums."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.core.logbook import inherit
from spikeassay.core.responses import TRIAL_ORDER
from spikeassay.stats.controls import Control
from spikeassay.stats.permutation import Tests
from spikeassay.stats.prepare import Data, Label, prepare, with_named_columns
from spikeassay.stats.prepared import Cohort, Prepared
from spikeassay.stats.ranks.kernels import centred_ranks, sums_and_squares
from spikeassay.stats.sums import shuffled_sums, sum_by

_UNITS_AT_ONCE = 256  # their ranks stay in the processor's cache from one permutation to the next
_NUMBERS_AT_ONCE = 2**21  # 16 MB
_TIE = 1e-9  # what rounding may leave of a difference of mean ranks that is truly zero


@dataclass(frozen=True, eq=False)
class Ranked(Cohort):
    """A cohort whose units' trials have been ranked.

    Attributes
    ----------
    ranks, sums, variance
        The centred ranks; their ``(condition, unit)`` sums; and their variance, NaN if all tie.
    places
        For each condition of the whole recording, its position in this cohort, or -1.
    """

    ranks: Array
    sums: Floats
    variance: Floats
    places: Ints

    @property
    def averaging(self) -> Floats:
        """Weights that turn `sums` into a mean for each condition of the recording, or NaN."""
        sizes = np.where(self.places < 0, np.nan, self.design.counts[self.places])
        return np.asarray(np.eye(self.design.n_conditions)[self.places] / sizes[:, None])

    @property
    def analytic(self) -> bool:
        """Whether the distributions that assume independent trials apply."""
        return self.design.exchangeable and self.design.testable

    @cached_property
    def adjusted_means(self) -> Floats:
        """``(condition, unit)`` mean ranks with all else held fixed, NaN for an absent one."""
        adjusted = self.design.adjusted(self.ranks)
        return np.asarray(self.averaging @ sum_by(adjusted, self.design.codes))

    def tests(self, statistic: Callable[[Floats], Floats], wanted: Bools | bool) -> Iterator[Tests]:
        """Yield the tests of the `wanted` units, for a statistic ``(..., unit, ...)`` of `sums`."""

        def permuted(units: Ints, labellings: Array, chosen: Ints) -> Floats:
            ranks = np.ascontiguousarray(residuals[:, units[chosen]], np.float64)
            return statistic(shuffled_sums(ranks, labellings, self.design.n_conditions))

        design, tested = self.design, np.flatnonzero(wanted & ~np.isnan(self.variance))
        residuals = design.residuals(self.ranks)
        for first in range(0, tested.size, _UNITS_AT_ONCE):
            units = tested[first : first + _UNITS_AT_ONCE]
            sums = self.sums[:, units]
            at_once = _NUMBERS_AT_ONCE // (self.rows.size + sums.size + statistic(sums).size)
            yield Tests(design, self.columns[units], partial(permuted, units), at_once, atol=_TIE)


def prepare_for_ranks(
    responses: Data, label: Label, period: float | None, control: Control
) -> Prepared:
    """Run `prepare`, but take a lone plain column as it is: it need not be a neuron.

    Its zeros are measurements wherever they stand, and an infinite ratio has a rank.
    """
    ready = partial(prepare, label=label, period=period, control=control)
    if isinstance(responses, Prepared | xr.DataArray):
        return ready(responses).totals()
    inherit(responses)
    order = getattr(responses, "attrs", {}).get(TRIAL_ORDER)
    table = responses.to_frame() if isinstance(responses, pd.Series) else responses
    array = with_named_columns(table, label, control)
    if array.shape[1:] != (1,):
        return ready(array, trial_order=order).totals()
    values = array.to_numpy()
    data = ready(array.copy(data=np.where(np.isnan(values), np.nan, 1.0)), trial_order=order)
    return replace(data, values=values[data.rows])


def rank_cohorts(data: Prepared) -> Iterator[Ranked]:
    """Rank each unit's own trials."""
    n_trials, n_units = data.values.shape
    # Complete data need no grouping, which would take longer than the test.
    whole = Cohort(np.arange(n_units), np.arange(n_trials), data.values, data.design)
    for cohort in data.cohorts() if np.isnan(data.values.min()) else [whole]:
        design, ranks = cohort.design, centred_ranks(cohort.values)
        origin = np.zeros(cohort.columns.size)
        sums, squares = sums_and_squares(ranks, origin, design.codes, design.n_conditions)
        variance = np.where(squares > 0, squares, np.nan) / (design.n_trials - 1)
        places = design.conditions.get_indexer(data.design.conditions)
        yield Ranked(**vars(cohort), ranks=ranks, sums=sums, variance=variance, places=places)
