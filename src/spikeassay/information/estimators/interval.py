"""A 95% interval for a deviance whose variance grows with its true value."""

from dataclasses import dataclass

import numpy as np

from spikeassay.core.arrays import Floats

_ONE_SIDED, _TWO_SIDED = 1.645, 1.960
_BISECTIONS = 24


@dataclass(frozen=True, eq=False)
class Scatter:
    """How each unit's estimate scatters about the truth, like a noncentral chi-square.

    Attributes
    ----------
    chance
        What was subtracted from the fitted deviance to give the estimate.
    variance, slope
        The estimate's variance is ``variance + slope * truth``.
    freedom
        The degrees of freedom behind those; infinite if they count as known.
    """

    chance: Floats
    variance: Floats
    slope: Floats
    freedom: float

    def quantile(self, truth: Floats, z: Floats | float) -> Floats:
        """Return the estimate at normal score `z`, by Wilson and Hilferty's cube root."""
        mean = np.maximum(self.chance + truth, 1e-9)
        spread = np.minimum(np.sqrt(self.variance + self.slope * truth) / (3 * mean), 0.55)
        student = z + (z**3 + z) / (4 * self.freedom)
        return np.asarray(mean * (1 - spread**2 + student * spread) ** 3 - self.chance)


def interval(estimate: Floats, scatter: Scatter) -> tuple[Floats, Floats]:
    """Return the least and the greatest truth under which the estimate is unremarkable.

    No truth lies below zero, so there all of the 5% goes to the upper tail, as in the test of the
    label; it passes to the two tails equally as the truth leaves the noise. An interval always
    holds its estimate, even a negative one. Without degrees of freedom the ends are NaN.
    """
    if scatter.freedom == 0:
        return np.full_like(estimate, np.nan), np.full_like(estimate, np.nan)
    noise = np.sqrt(scatter.variance)
    # Even a very low estimate does not rule out what would be lost in the noise.
    typical = np.maximum(estimate, scatter.quantile(np.zeros_like(estimate), -0.5))
    below = np.zeros((2, estimate.size))
    above = below + 4 * np.abs(estimate) + 20 * (noise + scatter.slope)
    for _ in range(_BISECTIONS):
        middle = (below + above) / 2
        z = _ONE_SIDED + (_TWO_SIDED - _ONE_SIDED) * np.minimum(middle[0] / noise, 1)
        quantiles = scatter.quantile(middle, np.stack([z, np.full_like(z, -_TWO_SIDED)]))
        too_small = quantiles < [estimate, typical]
        below, above = np.where(too_small, middle, below), np.where(too_small, above, middle)
    return np.minimum(below[0], estimate), np.maximum(above[1], estimate)
