"""Responses as a few ordered levels, and the smooth functions of them that models use."""

from dataclasses import dataclass

import numpy as np

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.stats.design import Design

_MOST_LEVELS = 48  # bounds the fit's cost: each step solves as many equations as there are levels

NOTHING_LEFT = 1e-6
"""Of a score's spread: the rounding error that a perfect fit leaves."""

N_SCORES = 2
"""The polynomials that score a response: the first follows its mean, and the second its spread."""


@dataclass(frozen=True, eq=False)
class Levels:
    """Each unit's distinct responses, in order. Units with fewer are padded with empty levels.

    Attributes
    ----------
    roots
        ``(unit, trial)``: the square root of each response.
    index
        ``(unit, trial)``: the level of each response.
    basis
        ``(unit, level, power)``: polynomials in the root of the response, from the constant up,
        orthonormal over trials. Powers that a unit has too few levels for are zero.
    """

    roots: Floats
    index: Ints
    basis: Floats

    def scores(self, degree: int = N_SCORES) -> Floats:
        """``(trial, unit, power)``: each response's first few polynomials."""
        return self.basis[np.arange(len(self.index)), self.index.T, 1 : degree + 1]


def find_levels(values: Array, *, degree: int) -> Levels:
    """Describe ``(trial, unit)`` responses, whatever their scale or sign.

    The square root evens out the variance of counts, which grows with their mean.
    """
    roots = np.array(values.T, np.float64, order="C")
    roots = np.sqrt(roots - np.minimum(roots.min(axis=1, keepdims=True), 0))
    index = np.stack([_level_of_each(unit) for unit in roots])
    n_units, n_levels = len(index), index.max() + 1
    flat = (index + n_levels * np.arange(n_units)[:, None]).ravel()
    counts, sums = (
        np.bincount(flat, weights, n_units * n_levels).reshape(n_units, -1)
        for weights in (None, roots.ravel())
    )
    return Levels(
        roots, index, polynomials(sums / np.maximum(counts, 1), counts / len(values), degree)
    )


def tabulate(index: Ints, n_levels: int, design: Design) -> Floats:
    """Count ``(unit, trial)`` levels into ``(unit, condition, level)`` tables."""
    shape = (len(index), design.n_conditions, n_levels)
    rows = np.arange(len(index))[:, None] * design.n_conditions + design.codes
    counts = np.bincount((rows * n_levels + index).ravel(), minlength=np.prod(shape))
    return counts.reshape(shape).astype(np.float64)


def _level_of_each(roots: Floats) -> Ints:
    distinct, counts = np.unique(roots, return_counts=True)
    index = np.searchsorted(distinct, roots)
    if distinct.size <= _MOST_LEVELS:
        return index
    # Half by rank and half by value, so that neither a dense peak nor a long tail is lumped.
    below = (counts.cumsum() - counts) / roots.size
    position = (below + (distinct - distinct[0]) / np.ptp(distinct)) / 2
    pooled = np.unique((position * _MOST_LEVELS).astype(np.int64), return_inverse=True)[1]
    return pooled[index]


def polynomials(x: Floats, share: Floats, degree: int) -> Floats:
    """Orthonormalise the powers of ``(unit, level)`` positions under the weights `share`."""
    occupied = share > 0
    x = x - np.sum(share * x, axis=1, keepdims=True)
    basis = np.zeros((*x.shape, degree + 1))
    basis[..., 0] = occupied
    for power in range(1, degree + 1):
        column = x * basis[..., power - 1]
        for _ in range(2):  # the second pass removes the first one's rounding error
            column -= np.einsum("ukj,uj->uk", basis, np.einsum("ukj,uk->uj", basis, share * column))
        norm = np.sqrt(np.sum(share * column**2, axis=1, keepdims=True))
        exists = (occupied.sum(axis=1, keepdims=True) > power) & (norm > 0)
        np.divide(column, norm, out=basis[..., power], where=exists)
    return basis
