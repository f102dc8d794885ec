"""How much less a trial is worth when labels come in blocks and responses drift."""

from dataclasses import replace

import numpy as np

from spikeassay.core.arrays import Floats
from spikeassay.stats.design import Design

_MOST_TRENDS = 3


def design_effects(features: Floats, design: Design) -> tuple[Floats, float]:
    """Compare the variance of condition means over blocks with that over trials (Rao-Scott).

    Parameters
    ----------
    features
        ``(trial, unit, power)``.
    design
        Of those trials.

    Returns
    -------
    effects
        ``(unit, power)``: the factor on whatever chance contributes; 1 for exchangeable trials.
    spare_blocks
        The degrees of freedom behind the effects: infinite for exchangeable trials, and 0 if no
        condition has a second block.
    """
    effects = np.ones(features.shape[1:])
    if not design.blocked:
        return effects, np.inf
    spare = int(np.sum(design.replicates - 1))
    n_trends = min(spare // 3, _MOST_TRENDS)
    trend = _slow_trend(features, design, n_trends)
    # What a trend adds to the differences between conditions is known, and often cancels.
    offsets = design.means(trend).mean - trend.mean(axis=0)
    over_blocks = np.tensordot(design.counts, offsets**2, axes=1)
    repeated = design.replicates > 1
    weights = (design.counts * (1 - design.counts / design.n_trials))[repeated]
    if spare:
        weights *= (
            design.n_trials - design.counts @ design.counts / design.n_trials
        ) / weights.sum()
    variance = design.means(features - trend).variance * spare / max(spare - n_trends, 1)
    over_blocks = over_blocks + np.tensordot(weights, variance[repeated], axes=1)
    variance = replace(design, blocked=False).means(features).variance
    over_trials = np.tensordot(weights, variance[repeated], axes=1)
    np.divide(over_blocks, over_trials, out=effects, where=over_trials > 1e-12)
    return effects, spare - n_trends


def _slow_trend(features: Floats, design: Design, n_trends: int) -> Floats:
    """Fit a polynomial in trial number to the differences between blocks of one condition."""
    starts = design.replicate_starts
    lengths = np.diff(starts, append=design.n_trials)
    middles = np.repeat(2 * (starts + lengths / 2) / design.n_trials - 1, lengths)
    powers = middles[:, None] ** np.arange(1, n_trends + 1)
    if not n_trends:
        return np.zeros_like(features)
    within = powers - design.means(powers).mean[design.codes]
    return np.tensordot(powers, np.tensordot(np.linalg.pinv(within), features, axes=1), axes=1)
