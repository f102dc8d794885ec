"""Bounded least squares for a baseline and two opposite lobes, for many curves at once.

Angles here are phases, with the period as 2π. A curve's five parameters are its baseline, the
heights of the two lobes, the first lobe's phase, and their width. SciPy's solvers take one curve
a call, which is too slow for refitting every resample of every unit.
"""

import numpy as np

from spikeassay.core.arrays import Array, Floats
from spikeassay.core.kernels import kernel

NO_ERROR = 1e-20  # a sum of squares that is only rounding, for curves scaled to 1

_WIDTHS, _PHASES = 5, 72  # the grid of starts: a phase every 5° of a direction
_RIDGE = 1e-9  # very wide lobes are all but collinear with the baseline
_MOST_STEPS = 60  # ends a start that crawls along a flat valley
_FIRST_DAMPING, _MOST_DAMPING = 1e-2, 1e8  # from nearly Gauss-Newton's step to nearly none
_LEAST_CURVATURE = 1e-6  # damps the phase and width of a lobe without height, which have none
_HELD = 1e30  # a curvature that allows no step


def starting_points(
    means: Floats, phases: Floats, low: Floats, high: Floats, von_mises: bool
) -> Floats:
    """``(curve, start, 5)``: for each of a few widths, widest first, the best phase on a grid.

    Given phase and width the heights are linear, so one product solves the whole grid.
    """
    n_lobes = 2 if high[2] > 0 else 1
    centres = np.arange(_PHASES // n_lobes) * 2 * np.pi / _PHASES
    terms = np.eye(3)[: 1 + n_lobes]  # the baseline alone, and each lobe alone
    starts = np.zeros((len(means), _WIDTHS, 5))
    for i, width in enumerate(np.geomspace(low[4], max(np.pi / 2, low[4]), _WIDTHS)[::-1]):
        grid = np.array([[*term, centre, width] for centre in centres for term in terms])
        basis = curves(grid, phases, von_mises).reshape(centres.size, len(terms), -1)
        gram, products = basis @ basis.mT, basis @ means.T
        heights = np.linalg.inv(gram + _RIDGE * np.eye(len(terms))) @ products
        # Once the lobes are within their bounds, the baseline is the mean of what they leave.
        heights[:, 1:] = heights[:, 1:].clip(0, high[1])
        left = products[:, 0] - np.einsum("gk,gkc->gc", gram[:, 0, 1:], heights[:, 1:])
        heights[:, 0] = (left / phases.size).clip(low[0], high[0])
        best = np.sum(heights * (gram @ heights - 2 * products), axis=1).argmin(axis=0)
        starts[:, i, : len(terms)] = heights[best, :, np.arange(len(means))]
        starts[:, i, 3], starts[:, i, 4] = centres[best], width
    return starts


def curves(parameters: Floats, phases: Floats, von_mises: bool) -> Floats:
    """Evaluate ``(curve, 5)`` parameters at the phases."""
    base, first, second, centre, width = parameters.T[..., None]
    gap = np.abs((phases - centre + np.pi) % (2 * np.pi) - np.pi)
    near = 1 - np.cos(gap) if von_mises else gap**2 / 2
    far = 1 + np.cos(gap) if von_mises else (np.pi - gap) ** 2 / 2
    return np.asarray(base + first * np.exp(-near / width**2) + second * np.exp(-far / width**2))


@kernel(error_model="numpy")
def _linearise(p: Floats, y: Floats, phases: Floats, von_mises: bool, normal: Floats) -> float:
    """Return the squared error, and fill `normal` with JᵀJ beside Jᵀ times the residual."""
    normal[:] = 0
    base, first, second, centre, width = p[0], p[1], p[2], p[3], p[4]
    error, sharpness = 0.0, 1 / width**2
    for k in range(phases.size):
        gap = phases[k] - centre
        gap -= 2 * np.pi * np.floor(gap / (2 * np.pi) + 0.5)
        if von_mises:
            near_slope, far_slope = np.sin(gap), -np.sin(gap)
            near, far = 1 - np.cos(gap), 1 + np.cos(gap)
        else:
            near_slope, far_slope = gap, gap - np.pi if gap > 0 else gap + np.pi
            near, far = near_slope**2 / 2, far_slope**2 / 2
        a, b = np.exp(-near * sharpness), np.exp(-far * sharpness)
        residual = y[k] - base - first * a - second * b
        by_centre = (first * a * near_slope + second * b * far_slope) * sharpness
        by_width = 2 * (first * a * near + second * b * far) * sharpness / width
        row = (1.0, a, b, by_centre, by_width, residual)
        error += residual**2
        for i in range(5):
            for j in range(6):
                normal[i, j] += row[i] * row[j]
    return error


@kernel(error_model="numpy")
def _step(
    p: Floats, normal: Floats, damping: float, low: Floats, high: Floats, work: Floats, out: Floats
) -> None:
    """One damped step, holding the parameters that press against their bounds."""
    for i in range(5):
        held = (p[i] <= low[i] and normal[i, 5] <= 0) or (p[i] >= high[i] and normal[i, 5] >= 0)
        for j in range(6):
            work[i, j] = normal[i, j]
        work[i, i] += _HELD if held else damping * (normal[i, i] + _LEAST_CURVATURE)
    for i in range(5):  # Gauss-Jordan elimination; a positive definite matrix needs no pivoting
        for other in range(5):
            if other != i:
                factor = work[other, i] / work[i, i]
                for j in range(i, 6):
                    work[other, j] -= factor * work[i, j]
    for i in range(5):
        out[i] = min(max(p[i] + work[i, 5] / work[i, i], low[i]), high[i])


@kernel(error_model="numpy")
def refine(
    means: Floats,
    starts: Floats,
    phases: Floats,
    low: Floats,
    high: Floats,
    von_mises: bool,
    tolerance: float,
) -> Array:
    """Run Levenberg-Marquardt from each of ``(curve, start, 5)``; return each curve's best.

    A start ends when a step changes its squared error by less than the share `tolerance`.
    """
    best, trial = np.empty((len(means), 5)), np.empty(5)
    normal, trial_normal, work = np.empty((5, 6)), np.empty((5, 6)), np.empty((5, 6))
    for curve in range(len(means)):
        least = np.inf
        for start in range(starts.shape[1]):
            p, damping = starts[curve, start].copy(), _FIRST_DAMPING
            error = _linearise(p, means[curve], phases, von_mises, normal)
            for _ in range(_MOST_STEPS):
                _step(p, normal, damping, low, high, work, trial)
                gain = error - _linearise(trial, means[curve], phases, von_mises, trial_normal)
                if gain > 0:  # take the step, and be bolder; otherwise try a shorter one
                    p, trial, normal, trial_normal = trial, p, trial_normal, normal
                    error, damping = error - gain, damping / 5
                else:
                    damping *= 8
                # At this pace, half the steps allowed would not catch up with the best start.
                hopeless = 0 < _MOST_STEPS / 2 * gain < error - least
                if abs(gain) <= tolerance * error + NO_ERROR or hopeless or damping > _MOST_DAMPING:
                    break
            if error < least:
                least = error
                for i in range(5):  # quicker to compile than a slice assignment
                    best[curve, i] = p[i]
    return best
