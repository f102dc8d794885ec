"""Confidence intervals: the pieces that the sciences build theirs from."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Floats
from spikeassay.core.errors import InputError


def tails(confidence_level: float) -> Floats:
    """Return the two quantiles that bound a central interval, having checked its level."""
    if not 0 < confidence_level < 1:
        raise InputError(
            f"{argument('confidence_level', confidence_level)} is no share. Give one such as 0.95."
        )
    return np.array([(1 - confidence_level) / 2, (1 + confidence_level) / 2])


def critical_value(confidence_level: float, degrees_of_freedom: ArrayLike = np.inf) -> Floats:
    """Return how many standard errors an interval reaches to each side, by Student's t."""
    upper = tails(confidence_level)[1]
    return np.asarray(stdtrit(np.asarray(degrees_of_freedom, np.float64), upper))


def wilson_interval(share: Floats, n: Floats, critical: Floats) -> tuple[Floats, Floats]:
    """Return Wilson's (1927) limits for a share of `n` independent trials."""
    shrinkage = critical**2 / n
    margin = np.sqrt(shrinkage * (share * (1 - share) + shrinkage / 4))
    low, high = ((share + shrinkage / 2 + side) / (1 + shrinkage) for side in (-margin, margin))
    return np.clip(low, 0, share), np.clip(high, share, 1)
