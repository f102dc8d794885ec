"""Bounded least squares for a baseline and two opposite lobes, for many curves at once.

Angles here are phases, with the period as 2π. A curve's five parameters are its baseline, the
heights of the two lobes, the first lobe's phase, and their width.
"""

import numpy as np
from numba import njit

from spikeassay.core.arrays import Array, Floats

_WIDTHS, _PHASES = 5, 72
_MOST_STEPS = 60


def starting_points(
    means: Floats, phases: Floats, low: Floats, high: Floats, von_mises: bool
) -> Floats:
    """``(curve, start, 5)``: for each of a few widths, the best phase on a grid.

    Given phase and width the heights are linear, so one product solves the whole grid.
    """
    two = high[2] > 0
    centres = np.arange(_PHASES // (1 + two)) * 2 * np.pi / _PHASES
    starts = np.zeros((len(means), _WIDTHS, 5))
    for start, width in zip(
        starts.swapaxes(0, 1), np.geomspace(low[4], max(np.pi / 2, low[4]), _WIDTHS), strict=True
    ):
        shapes = np.eye(3)[: 2 + two]
        basis = curves(
            np.array([[*heights, centre, width] for centre in centres for heights in shapes]),
            phases,
            von_mises,
        )
        basis = basis.reshape(centres.size, len(shapes), -1)
        gram, products = basis @ basis.mT, basis @ means.T
        heights = np.linalg.inv(gram + 1e-9 * np.eye(len(shapes))) @ products
        heights[:, 1:] = heights[:, 1:].clip(0, high[1])
        heights[:, 0] = (
            products[:, 0] - np.einsum("gk,gkc->gc", gram[:, 0, 1:], heights[:, 1:])
        ) / phases.size
        heights[:, 0] = heights[:, 0].clip(low[0], high[0])
        best = np.sum(heights * (gram @ heights - 2 * products), axis=1).argmin(axis=0)
        start[:, : len(shapes)], start[:, 3], start[:, 4] = (
            heights[best, :, np.arange(len(means))],
            centres[best],
            width,
        )
    return starts


def curves(parameters: Floats, phases: Floats, von_mises: bool) -> Floats:
    """Evaluate ``(curve, 5)`` parameters at the phases."""
    base, first, second, centre, width = parameters.T[..., None]
    gap = np.abs((phases - centre + np.pi) % (2 * np.pi) - np.pi)
    near, far = (
        (1 - np.cos(gap), 1 + np.cos(gap)) if von_mises else (gap**2 / 2, (np.pi - gap) ** 2 / 2)
    )
    return np.asarray(base + first * np.exp(-near / width**2) + second * np.exp(-far / width**2))


@njit(cache=True, nogil=True, error_model="numpy")
def _linearise(p: Floats, y: Floats, phases: Floats, von_mises: bool, normal: Floats) -> float:
    """Return the squared error, and fill `normal` with JᵀJ beside Jᵀ times the residual."""
    normal[:] = 0
    error, sharpness = 0.0, 1 / p[4] ** 2
    for k in range(phases.size):
        gap = phases[k] - p[3]
        gap -= 2 * np.pi * np.floor(gap / (2 * np.pi) + 0.5)
        if von_mises:
            near, far, near_slope, far_slope = (
                1 - np.cos(gap),
                1 + np.cos(gap),
                np.sin(gap),
                -np.sin(gap),
            )
        else:
            near_slope, far_slope = gap, gap - np.pi if gap > 0 else gap + np.pi
            near, far = near_slope**2 / 2, far_slope**2 / 2
        a, b = np.exp(-near * sharpness), np.exp(-far * sharpness)
        residual = y[k] - p[0] - p[1] * a - p[2] * b
        turn = (p[1] * a * near_slope + p[2] * b * far_slope) * sharpness
        row = (1.0, a, b, turn, 2 * (p[1] * a * near + p[2] * b * far) * sharpness / p[4], residual)
        error += residual**2
        for i in range(5):
            for j in range(6):
                normal[i, j] += row[i] * row[j]
    return error


@njit(cache=True, nogil=True, error_model="numpy")
def _step(
    p: Floats, normal: Floats, damping: float, low: Floats, high: Floats, work: Floats, out: Floats
) -> None:
    """One damped step, holding the parameters that press against their bounds."""
    for i in range(5):
        held = (p[i] <= low[i] and normal[i, 5] <= 0) or (p[i] >= high[i] and normal[i, 5] >= 0)
        for j in range(6):
            work[i, j] = normal[i, j]
        work[i, i] += 1e30 if held else damping * (normal[i, i] + 1e-6)
    for i in range(5):
        for other in range(5):
            if other != i:
                factor = work[other, i] / work[i, i]
                for j in range(i, 6):
                    work[other, j] -= factor * work[i, j]
    for i in range(5):
        out[i] = min(max(p[i] + work[i, 5] / work[i, i], low[i]), high[i])


@njit(cache=True, nogil=True, error_model="numpy")
def refine(
    means: Floats,
    starts: Floats,
    phases: Floats,
    low: Floats,
    high: Floats,
    von_mises: bool,
    tolerance: float,
) -> Array:
    """Run Levenberg-Marquardt from each of ``(curve, start, 5)``; return each curve's best."""
    best = np.empty((len(means), 5))
    normal, trial_normal, work = np.empty((5, 6)), np.empty((5, 6)), np.empty((5, 6))
    trial = np.empty(5)
    for curve in range(len(means)):
        least = np.inf
        for start in range(starts.shape[1]):
            p, damping = starts[curve, start].copy(), 1e-2
            error = _linearise(p, means[curve], phases, von_mises, normal)
            for _ in range(_MOST_STEPS):
                _step(p, normal, damping, low, high, work, trial)
                gain = error - _linearise(trial, means[curve], phases, von_mises, trial_normal)
                if gain > 0:
                    p, trial, normal, trial_normal = trial, p, trial_normal, normal
                    error, damping = error - gain, damping / 5
                else:
                    damping *= 8
                # A start that crawls along far above the best so far will not overtake it.
                if (
                    abs(gain) <= tolerance * error + 1e-20
                    or 0 < 30 * gain < error - least
                    or damping > 1e8
                ):
                    break
            if error < least:
                least = error
                for i in range(5):
                    best[curve, i] = p[i]
    return best
