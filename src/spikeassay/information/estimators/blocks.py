"""How much less a trial is worth when labels come in blocks and responses drift."""

import numpy as np

from spikeassay.core.arrays import Floats
from spikeassay.stats.design import Design

_MOST_TRENDS = 3  # a cubic follows slow drift; what is faster counts as noise between blocks
_BLOCKS_A_TREND = 3  # so that trends take at most a third of the degrees of freedom


def design_effects(scores: Floats, design: Design) -> tuple[Floats, float]:
    """Compare the variance of condition means over blocks with that over trials (Rao-Scott).

    Parameters
    ----------
    scores
        ``(trial, unit, power)``.
    design
        Of those trials.

    Returns
    -------
    effects
        ``(unit, power)``: the factor on whatever chance contributes; 1 for exchangeable trials.
    degrees_of_freedom
        Those behind the effects: infinite for exchangeable trials, and 0 if no
        condition has a second block.
    """
    effects = np.ones(scores.shape[1:])
    if design.exchangeable:
        return effects, np.inf
    repeats = int(np.sum(design.replicates - 1))  # blocks beyond each condition's first
    n_trends = min(repeats // _BLOCKS_A_TREND, _MOST_TRENDS)
    trend = _slow_trend(scores, design, n_trends)
    # What a trend adds to the differences between conditions is known, and often cancels.
    offsets = design.means(trend).mean - trend.mean(axis=0)
    over_blocks = np.tensordot(design.counts, offsets**2, axes=1)
    repeated = design.replicates > 1
    weights = design.counts * (1 - design.counts / design.n_trials)
    # The conditions that have a second block stand in for those that have none.
    weights = weights[repeated] * weights.sum() / weights[repeated].sum()
    variance = design.means(scores - trend).variance * repeats / max(repeats - n_trends, 1)
    over_blocks = over_blocks + np.tensordot(weights, variance[repeated], axes=1)
    variance = design.as_exchangeable().means(scores).variance
    over_trials = np.tensordot(weights, variance[repeated], axes=1)
    np.divide(over_blocks, over_trials, out=effects, where=over_trials > 1e-12)
    return effects, repeats - n_trends


def _slow_trend(scores: Floats, design: Design, n_trends: int) -> Floats:
    """Fit a polynomial in trial number to the differences between blocks of one condition."""
    times = np.linspace(-1, 1, design.n_trials)
    middles = (np.bincount(design.replicate_of, times) / np.bincount(design.replicate_of))[
        design.replicate_of
    ]
    powers = middles[:, None] ** np.arange(1, n_trends + 1)
    if not n_trends:
        return np.zeros_like(scores)
    within = powers - design.means(powers).mean[design.codes]
    return np.tensordot(powers, np.tensordot(np.linalg.pinv(within), scores, axes=1), axes=1)
