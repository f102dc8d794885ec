"""Shrinkage LDA on one training fold, for many subsets of units or many labellings at once.

The covariance is C = S_w + R: the within-class scatter plus a diagonal R = (tr S_t / T)·I that
ignores the labels and is the same for every subset. Both fast paths rest on that.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.linalg import blas, lapack

from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.core.sums import shuffled_sums

_SCORES_AT_ONCE = 2**20  # so that they stay in the cache


@dataclass(frozen=True, eq=False)
class Fold:
    """Responses split in two and centred on the training mean, with C's label-free part S_t + R."""

    train: Floats
    test: Floats
    held_out: Bools
    scatter: Floats


def split(values: Array, held_out: Bools) -> Fold:
    """Split ``(trial, unit)`` responses."""
    train = values[~held_out].astype(np.float64)
    centre = train.mean(axis=0)
    train -= centre
    scatter = train.T @ train
    scatter[np.diag_indices_from(scatter)] += np.trace(scatter) / len(train) or 1.0
    return Fold(train, values[held_out] - centre, held_out, scatter)


def predict_subsets(fold: Fold, codes: Ints, orders: Ints, sizes: Ints) -> Array:
    """Predict the held-out trials from the first `sizes` units of each of `orders`.

    Returns condition codes ``(order, size, held-out trial)``.
    """
    classes, train_codes, counts = np.unique(
        codes[~fold.held_out], return_inverse=True, return_counts=True
    )
    means = shuffled_sums(fold.train, train_codes[None], classes.size)[0] / counts[:, None]
    covariance = fold.scatter - (means.T * counts) @ means
    # Scores are relative to the first class, whose own is then zero: one solve fewer.
    solver = _SubsetSolver(covariance, means[1:] - means[0], sizes)
    midpoints = (means[1:] + means[0]) / 2
    predictions = []
    step = max(_SCORES_AT_ONCE // (sizes.size * classes.size * means.shape[1]), 1)
    for first in range(0, len(orders), step):
        contrasts = solver.weights(orders[first : first + step])
        weights = np.zeros((*contrasts.shape[:2], *means.shape), np.float32)
        weights[:, :, 1:] = contrasts
        offsets = np.zeros(weights.shape[:3], np.float32)
        offsets[:, :, 1:] = np.einsum("oskn,kn->osk", contrasts, midpoints)
        predictions.append(_classify(weights, offsets, fold.test))
    return classes.take(np.concatenate(predictions))


class _SubsetSolver:
    """Solves C_SS w = d_S for nested subsets S, with two half-size Cholesky factors an order.

    Small subsets are leading blocks of the reordered C. A large one is everything less a few
    units D, and its weights are P(d - v), with P = C⁻¹ and P_DD v_D = (Pd)_D: the same nested
    problem in P. That takes a quarter of the arithmetic of one full-size factor.
    """

    def __init__(self, covariance: Floats, contrasts: Floats, sizes: Ints) -> None:
        n_units = len(covariance)
        self.covariance, self.contrasts = covariance, contrasts
        self.small, self.dropped = sizes[2 * sizes <= n_units], n_units - sizes[2 * sizes > n_units]
        if self.dropped.size:
            lower = np.tril(lapack.dpotri(_cholesky(covariance.copy()), lower=1, overwrite_c=1)[0])
            self.precision = lower + np.tril(lower, -1).T
            self.full = contrasts @ self.precision

    def weights(self, orders: Ints) -> Floats:
        """Return ``(order, size, contrast, unit)``, zero for the units outside a subset."""
        weights = _solve_nested(self.covariance, self.contrasts, orders, self.small)
        if not self.dropped.size:
            return weights
        removed = _solve_nested(self.precision, self.full, orders[:, ::-1], self.dropped)
        change = (removed.reshape(-1, len(self.precision)) @ self.precision).reshape(removed.shape)
        return np.concatenate([weights, self.full - change], axis=1)


def _solve_nested(matrix: Floats, targets: Floats, orders: Ints, sizes: Ints) -> Floats:
    """Solve each leading block of the reordered matrix, from one Cholesky factor an order.

    A leading block of the factor L factors that block of the matrix, so zeroing L⁻¹d beyond a
    size before solving with Lᵀ gives that size's solution.
    """
    solutions = np.zeros((len(orders), sizes.size, *targets.shape))
    depth = int(sizes.max(initial=0))
    if depth and targets.size:
        inside = (np.arange(depth) < sizes[:, None])[:, None]
        for solution, order in zip(solutions, np.ascontiguousarray(orders[:, :depth]), strict=True):
            factor = _cholesky(_reordered(matrix, order))
            halfway = blas.dtrsm(1.0, factor, targets[:, order].T, lower=1).T
            masked = (halfway * inside).reshape(-1, depth).T
            solved = blas.dtrsm(1.0, factor, masked, lower=1, trans_a=1, overwrite_b=1)
            solution[:, :, order] = solved.T.reshape(sizes.size, -1, depth)
    return solutions


def _cholesky(matrix: Floats) -> Floats:
    """Factor in place. Reads the upper triangle; only the result's lower triangle is set."""
    factor: Floats = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1, clean=0)[0]
    return factor


def whiten(fold: Fold, order: Ints) -> tuple[Array, Array]:
    """Whiten the training and held-out responses by S_t + R, with the units in `order`.

    The first n whitened columns depend on the first n units alone.
    """
    factor = _cholesky(_reordered(fold.scatter, order))
    train, test = (
        np.ascontiguousarray(blas.dtrsm(1.0, factor, part[:, order].T, lower=1).T, np.float32)
        for part in (fold.train, fold.test)
    )
    return train, test


def predict_labellings(
    train: Array, test: Array, labellings: Ints, n_conditions: int, sizes: Ints
) -> Array:
    """Predict whitened held-out trials under many labellings of the training trials.

    After whitening, C = I - UᵀU, where row k of U is √T_k times class k's mean, so a labelling
    costs one solve no larger than the number of classes. Returns codes
    ``(labelling, size, held-out trial)``.
    """
    ones = np.ones((len(train), 1), np.float32)
    counts = shuffled_sums(ones, labellings, n_conditions).astype(np.float64)
    root = np.sqrt(np.maximum(counts, 1))
    scaled = shuffled_sums(train, labellings, n_conditions) / root
    predictions = []
    for size in sizes:
        u = scaled[:, :, :size]
        if size < n_conditions:
            solved = np.linalg.solve(np.eye(size) - u.mT @ u, u.mT).mT
        else:
            solved = np.linalg.inv(np.eye(n_conditions) - u @ u.mT) @ u
        offsets = np.einsum("pkn,pkn->pk", solved, u) / (2 * root[..., 0] ** 2)
        offsets[counts[..., 0] == 0] = np.inf
        predictions.append(_classify(solved / root, offsets, test[:, :size]))
    return np.stack(predictions, axis=1)


def _classify(weights: Array, offsets: Array, test: Array) -> Array:
    """Pick the class with the largest w·x - offset, for weights ``(..., class, unit)``."""
    *models, n_classes, n_units = weights.shape
    flat = np.ascontiguousarray(weights, np.float32).reshape(-1, n_classes, n_units)
    limits = np.ascontiguousarray(offsets, np.float32).reshape(-1, n_classes)
    columns = np.ascontiguousarray(test.T, np.float32)
    winners = np.zeros((len(flat), len(test)), np.int32)
    step = max(_SCORES_AT_ONCE // (8 * n_classes * len(test)), 1)
    for first in range(0, len(flat), step):
        chunk = slice(first, first + step)
        scores = flat[chunk].reshape(-1, n_units) @ columns
        _argmax(scores.reshape(-1, n_classes, len(test)), limits[chunk], winners[chunk])
    return winners.reshape(*models, len(test))


@njit(cache=True, nogil=True)
def _argmax(scores: Array, offsets: Array, winners: Array) -> None:
    """Argmax over classes of ``(model, class, trial)``, with trials innermost to vectorise."""
    n_models, n_classes, n_trials = scores.shape
    best = np.empty(n_trials, np.float32)
    for model in range(n_models):
        best[:] = -np.inf
        winner = winners[model]
        for k in range(n_classes):
            row, offset = scores[model, k], offsets[model, k]
            for trial in range(n_trials):
                score = row[trial] - offset
                better = score > best[trial]
                best[trial] = score if better else best[trial]
                winner[trial] = np.int32(k) if better else winner[trial]


@njit(cache=True, nogil=True)
def _reordered(matrix: Floats, order: Ints) -> Floats:
    """The upper triangle of ``matrix[order][:, order]``; the rest is left unset."""
    block = np.empty((order.size, order.size))
    for i in range(order.size):
        source, row = matrix[order[i]], block[i]
        for j in range(i, order.size):
            row[j] = source[np.uint64(order[j])]
    return block
