"""One recording's part in a population: the trials that it gives, and their adjusted responses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spikeassay.core.arrays import Array, Bools, Ints
from spikeassay.stats.design import Design
from spikeassay.stats.nuisance import centred


@dataclass(frozen=True, eq=False)
class Source:
    """A recording's complete data.

    Attributes
    ----------
    values, design
        ``(trial, unit[, time])`` as recorded, and the design of those trials.
    first_cells
        For each of its conditions, the population's first cell with that condition.
    strata
        Each trial's value of the column that is balanced or generalised across; -1 if it has none.
    """

    values: Array
    design: Design
    first_cells: Ints
    strata: Ints

    def cells(self, codes: Ints) -> Ints:
        """Give each trial's cell (condition x stratum, or -1) under a labelling."""
        return np.where(self.strata < 0, -1, self.first_cells[codes] + self.strata)

    def draw(self, quota: Ints, ranks: Ints, codes: Ints, rng: np.random.Generator) -> Ints:
        """Choose `quota` trials of each cell, numbered by `ranks`. None is used twice.

        Only a null labelling can leave a cell short, and it then repeats neighbouring trials.
        """
        cells = self.cells(codes)
        shuffled = np.argsort(cells + rng.random(cells.size))
        edges = np.searchsorted(cells[shuffled], np.arange(quota.size + 1))
        cell = np.repeat(np.arange(quota.size), quota)
        places = edges[cell] + ranks * np.minimum(np.diff(edges), quota)[cell] // quota[cell]
        rows = shuffled.take(places, mode="clip")
        # Back in time order, each cell's folds are contiguous.
        return rows[np.lexsort((rows, cell))] if self.design.blocked else rows

    @property
    def fitted_by_fold(self) -> bool:
        """Whether the adjustment depends on which trials are trained on."""
        return self.design.strata is not None or self.design.covariates is not None

    @cached_property
    def steady(self) -> Array:
        """The responses with an adjustment that is the same for all folds, if there is one."""
        return self.values if self.fitted_by_fold else self.residuals(self.values)

    def residuals(self, values: Array, train: Bools | None = None) -> Array:
        """Adjust by the design, but keep the differences between `strata`.

        They are held fixed in the fit, or it would spread them over whatever goes with them.
        """
        if self.design.exchangeable or not self.strata.any():
            return self.design.residuals(values, train)
        flat, strata = values.reshape(len(values), -1), self.strata + 1
        level = flat[slice(None) if train is None else train].mean(axis=0)
        offsets = flat - centred(flat, strata, train) - level
        adjusted = self._within_strata.residuals(values, train)
        return np.asarray(adjusted + offsets.reshape(values.shape), adjusted.dtype)

    @cached_property
    def _within_strata(self) -> Design:
        return self.design.within(self.strata + 1)
