"""One recording's part in a population: the trials that it gives, and their adjusted responses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtri

from spikeassay.core.arrays import Array, Bools, Ints
from spikeassay.stats.design import Design
from spikeassay.stats.nuisance import centred, coefficients

_CLEAR = 0.001  # the p of a unit's F test; so few pass on noise that they move no accuracy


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
    fitted_once
        Whether to adjust by one fit on all trials, in place of one for each fold.
    """

    values: Array
    design: Design
    first_cells: Ints
    strata: Ints
    fitted_once: bool = False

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
        cell, available = np.repeat(np.arange(quota.size), quota), np.diff(edges)
        if (available < quota).any():
            ranks = ranks * np.minimum(available, quota)[cell] // quota[cell]
        rows = shuffled.take(edges[cell] + ranks, mode="clip")
        # Back in time order, each cell's folds are contiguous.
        return rows[np.lexsort((rows, cell))] if self.design.blocked else rows

    @property
    def fitted_by_fold(self) -> bool:
        """Whether the adjustment depends on which trials are trained on."""
        fitted = self.design.strata is not None or self.design.covariates is not None
        return fitted and not self.fitted_once

    @property
    def confounding(self) -> float:
        """The share of the label's variance that adjusting removes."""
        if not self.fitted_by_fold:
            return 0.0
        indicators = np.eye(self.design.n_conditions)[self.design.codes]
        left = self._within_strata.residuals(indicators)
        return float(1 - left.var(axis=0).sum() / indicators.var(axis=0).sum())

    @cached_property
    def steady(self) -> Array:
        """The responses with an adjustment that is the same for all folds, if there is one."""
        return self.values if self.fitted_by_fold else self._residuals(self.values)

    def for_null(self, train: Bools) -> Array:
        """Adjust by a fit on the training trials that ignores the labels, so any may be tried."""
        return self._residuals(self.values, train) if self.fitted_by_fold else self.steady

    def for_estimate(self, train: Bools) -> Array:
        """Adjust as `for_null` does, but give back what that takes from clearly tuned units.

        Where the label goes with what is held fixed, the fit takes part of its effect too. Giving
        back effects that are only noise would let a decoder read the confound, so each is shrunk,
        to nothing unless it is clear in the training trials. Under null labels it hardly ever is.
        """
        values = self.for_null(train)
        # In blocks, trials are not independent, and would make noise look clear.
        if self.design.blocked or not self.fitted_by_fold:
            return values
        design = self._within_strata
        if (n_free := train.sum() - design.n_conditions - design.n_fitted) < 1:
            return values
        indicators = np.eye(design.n_conditions)[design.codes]
        left, flat = design.residuals(indicators, train), values.reshape(len(values), -1)
        contrasts, responses = (each[train] - each[train].mean(axis=0) for each in (left, flat))
        effects = coefficients(contrasts, responses)
        explained = np.sum(effects * (contrasts.T @ responses), axis=0)
        unexplained = np.sum(responses**2, axis=0) - explained
        n_effects = design.n_conditions - 1
        needed = unexplained * n_effects / n_free * fdtri(n_effects, n_free, 1 - _CLEAR)
        clear = explained > needed.clip(0)
        effects *= clear * (1 - (needed / np.where(clear, explained, np.inf)) ** 2)
        flat += (indicators - self._residuals(indicators, train)) @ effects
        return flat.reshape(values.shape)

    def _residuals(self, values: Array, train: Bools | None = None) -> Array:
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
        return self.design.within(self.strata + 1) if self.strata.any() else self.design
