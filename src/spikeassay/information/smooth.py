"""The default estimator: the information in a smooth model of P(condition | response)."""

import numpy as np

from spikeassay.core.arrays import Floats
from spikeassay.core.design import Design
from spikeassay.information.levels import Levels, tabulate
from spikeassay.information.logit import fit_logit

DEGREE = 2


def smooth_information(levels: Levels, design: Design) -> Floats:
    """Return ``(3, unit)`` bits: the estimate and the ends of its 95% interval."""
    tables = tabulate(levels.index, levels.basis.shape[1], design)
    fit = fit_logit(tables, levels.basis, np.full(DEGREE, 0.002))
    freedom = fit.freedom[..., 1:].sum(axis=(1, 2)) * np.mean(1 + 1.5 / design.counts)
    excess = 2 * np.sum(tables * fit.log_ratio, axis=(1, 2)) - freedom
    margin = 1.96 * np.sqrt(np.maximum(2 * freedom + 4 * np.maximum(excess, 0), 0))
    return np.stack([excess, excess - margin, excess + margin]) / (2 * design.n_trials * np.log(2))
