"""Weights that hold a design's strata, covariates and drift fixed for an observer."""

import numpy as np

from spikeassay.core.arrays import Bools, Floats
from spikeassay.stats.design import Design

_NEGLIGIBLE = 1e-9  # what rounding leaves of an answer that is wholly predictable


def balancing_weights(design: Design, among: Bools | None = None) -> Floats:
    """Weigh each trial by the chance, given all that is held fixed, of the other answer.

    Words cannot be regressed. With these overlap weights, yes and no weigh alike in each stratum
    and at each time, so a rule that knows only those scores a half. Trials outside `among`, or
    whose answer was certain, get 0; all do if that leaves only one answer.
    """
    weights = np.zeros(design.n_trials)
    rows, own = design.restrict(np.ones(design.n_trials, bool) if among is None else among, least=1)
    if own.n_conditions == 2:
        surprise = own.residuals(own.codes - own.codes.mean()) * (2 * own.codes - 1)
        surprise[surprise < _NEGLIGIBLE] = 0
        # A linear fit can overshoot certainty, and dropping those trials tips the balance a little.
        totals = np.bincount(own.codes, surprise)
        if totals.all():
            weights[rows] = surprise / totals[own.codes]
    return weights
