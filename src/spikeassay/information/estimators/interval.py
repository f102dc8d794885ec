"""A confidence interval for a deviance whose variance grows with its true value."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from spikeassay.core.arrays import Floats
from spikeassay.stats.intervals import critical_value
from spikeassay.stats.levels import CONFIDENCE_LEVEL

_BISECTIONS = 24  # they find each end to one part in 16 million of the range searched
_MOST_SKEW = 0.55  # the cube root fails not far beyond the 0.47 of one degree of freedom
_LOWEST_Z = -0.5  # an estimate lower than this on noise rules out no more than this one does


@dataclass(frozen=True, eq=False)
class Scatter:
    """How each unit's estimate scatters about the truth, like a noncentral chi-square.

    Attributes
    ----------
    chance
        What was subtracted from the fitted deviance to give the estimate.
    variance, slope
        The estimate's variance is ``variance + slope * truth``.
    degrees_of_freedom
        Those behind the variance; infinite if it counts as known.
    misfit
        A further error in proportion to the truth, which more trials do not shrink.
    """

    chance: Floats
    variance: Floats
    slope: Floats
    degrees_of_freedom: float
    misfit: float = 0.0

    def student(self, z: Floats | float) -> Floats | float:
        """Return Student's t at normal score `z`, to first order in 1/degrees of freedom."""
        return z + (z**3 + z) / (4 * self.degrees_of_freedom)

    def quantile(self, truth: Floats, z: Floats | float) -> Floats:
        """Return the estimate at normal score `z`, by Wilson and Hilferty's cube root."""
        mean = np.maximum(self.chance + truth, 1e-9)
        variance = self.variance + self.slope * truth + (self.misfit * truth) ** 2
        skew = np.minimum(np.sqrt(variance) / (3 * mean), _MOST_SKEW)
        return np.asarray(mean * (1 - skew**2 + self.student(z) * skew) ** 3 - self.chance)


def normal_score(confidence_level: float) -> float:
    """Return the two-sided z of an interval, to the three decimals that tables give."""
    return round(float(critical_value(confidence_level)), 3)


def interval(estimate: Floats, scatter: Scatter, confidence_level: float) -> Floats:
    """Return ``(2, unit)``: the least and greatest truth under which the estimate is unremarkable.

    No truth lies below zero, so there the whole error rate goes to the upper tail, as in the test
    of the label; it passes to the two tails equally as the truth leaves the noise. An interval
    always holds its estimate, even a negative one. Without degrees of freedom the ends are NaN.
    """
    below = np.zeros((2, estimate.size))
    if scatter.degrees_of_freedom == 0:
        return below + np.nan
    two_sided, one_sided = normal_score(confidence_level), round(ndtri(confidence_level), 3)
    noise = np.sqrt(scatter.variance)
    typical = np.maximum(estimate, scatter.quantile(below[0], _LOWEST_Z))
    # The upper end grows as slope * t^2, and at the usual level t^2 stays below 20.
    widening = max(scatter.student(two_sided) / scatter.student(normal_score(CONFIDENCE_LEVEL)), 1)
    above = below + 4 * np.abs(estimate) + 20 * widening**2 * (noise + scatter.slope)
    for _ in range(_BISECTIONS):
        middle = (below + above) / 2
        z = one_sided + (two_sided - one_sided) * np.minimum(middle[0] / noise, 1)
        quantiles = scatter.quantile(middle, np.stack([z, np.full_like(z, -two_sided)]))
        too_small = quantiles < [estimate, typical]
        below, above = np.where(too_small, middle, below), np.where(too_small, above, middle)
    return np.stack([np.minimum(below[0], estimate), np.maximum(above[1], estimate)])
