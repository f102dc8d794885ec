"""Shrinkage LDA with equal priors, for many subsets of units or many labellings at once.

The covariance is C = S_w + R: the within-class scatter plus a diagonal R that ignores the labels
and is the same for every subset. Both fast paths rest on that.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.kernels import kernel
from spikeassay.decoding.decoders.lapack import checked, cholesky
from spikeassay.decoding.decoders.learner import Learner, Linear, in_chunks, unless_absent
from spikeassay.stats.sums import shuffled_sums

_WIDE = 1.5  # units a trial; a solve among the trials is smaller, but takes more products to set up
_MOST_VARIANCE = 3  # times the typical unit's; more is a fast unit, not the usual spread of rates
_ROUNDING = 3e-6  # a little above the relative error of float32 scores
_FEW_ORDERS = 3  # so few do not repay inverting the covariance


def shrinkage(variances: Floats) -> Floats:
    """R's diagonal for ``(..., unit)`` variances: N times the typical one, or a third of its own.

    The typical variance is the mean, with no unit counting for more than three times the result.
    Otherwise a few fast units would set the shrinkage of all, and their noise would decide.
    """
    n = variances.shape[-1]
    # With the smallest j as they are and the rest capped, mean = (their sum) / (N - cap·(N - j)).
    divisors = n - _MOST_VARIANCE * np.arange(n)[::-1]
    sums = np.sort(variances, axis=-1).cumsum(axis=-1)
    typical = np.min(sums[..., divisors > 0] / divisors[divisors > 0], axis=-1, keepdims=True)
    ridge = n * np.maximum(typical, variances / _MOST_VARIANCE)
    return np.where(ridge > 0, ridge, 1.0)


class LDA(Learner):
    """R is the `shrinkage` of the whole population."""

    def __init__(self, train: Array, n_conditions: int, ridge: Floats | None = None) -> None:
        super().__init__(train, n_conditions)
        self.ridge = self._own_ridge() if ridge is None else ridge

    def _own_ridge(self) -> Floats:
        return shrinkage(np.einsum("ij,ij->j", self.centred, self.centred) / len(self.train))

    def on(self, units: Ints) -> LDA:
        """The same decoder, R included, for some of the units."""
        return LDA(self.train[:, units], self.n_conditions, self.ridge[units])

    @property
    def wide(self) -> bool:
        """Whether there are so many units that it is cheaper to work among the trials."""
        return bool(self.train.shape[1] > _WIDE * len(self.train))

    def scatter(self) -> Floats:
        """S_t + R."""
        scatter = self.centred.T @ self.centred
        scatter.flat[:: len(scatter) + 1] += self.ridge
        return scatter

    @cached_property
    def whitening(self) -> Floats:
        """A matrix A such that A Aᵀ acts on the training trials as (S_t + R)⁻¹ does."""
        if not self.wide:
            (inverse,) = checked(lapack.dtrtri, cholesky(self.scatter()), lower=1, overwrite_c=1)
            return np.asarray(np.triu(inverse.T))
        scaled = self.centred / self.ridge
        power, axes = np.linalg.eigh(scaled @ self.centred.T)
        used = power > 1e-9 * power[-1]  # the rest is rounding error
        used[-1] = True  # a silent population keeps one axis, along which all is zero
        power = power[used].clip(1e-30)
        return np.asarray(scaled.T @ (axes[:, used] / np.sqrt(power * (power + 1))))

    @cached_property
    def whitened(self) -> Array:
        """The training trials in those coordinates."""
        return self.centred.astype(np.float32) @ self.whitening.astype(np.float32)

    def fit(self, labellings: Ints) -> Linear:
        """Fit each labelling by one solve no larger than the number of conditions.

        After whitening, C = I - UᵀU, where row k of U is √T_k times condition k's mean.
        """
        if len(labellings) == 1:
            means, counts = self.class_means(labellings)
            weights = self._solve(labellings[0], means[0], counts[0])[None]
            return self.linear(weights, np.vecdot(weights, means) / 2, counts)
        counts = self.class_counts(labellings)
        scale = (counts.clip(1)[..., None] ** -0.5).astype(np.float32)
        u = shuffled_sums(self.whitened, np.ascontiguousarray(labellings), self.n_conditions)
        u *= scale
        if u.shape[2] < self.n_conditions:
            weights = u @ np.linalg.inv(np.eye(u.shape[2]) - u.mT @ u).astype(np.float32) * scale
        else:
            inverse = np.linalg.inv(np.eye(self.n_conditions) - u @ u.mT)
            weights = (inverse * scale).astype(np.float32) @ u
        offsets = np.vecdot(weights, u) * scale[..., 0] / 2
        # Sparse units give equal means. The first must win, as in a lone fit, and not rounding.
        offsets *= 1 + _ROUNDING * np.arange(self.n_conditions)
        return Linear(weights, unless_absent(offsets, counts), self.centre, self.whitening)

    def _solve(self, codes: Ints, means: Floats, counts: Floats) -> Floats:
        """C⁻¹ times each mean; among the trials, by Woodbury's identity, if the data are wide."""
        if not self.wide:
            factor = cholesky(self._covariance(means, counts))
            return checked(lapack.dpotrs, factor, means.T, lower=1)[0].T
        scale = (self.ridge**-0.5).astype(np.float32)
        rows = np.vstack([self.centred, means], dtype=np.float32)
        rows *= scale
        residuals, scaled = rows[: codes.size], rows[codes.size :]
        residuals -= scaled[codes]
        factor = cholesky(residuals @ residuals.T + np.eye(codes.size))
        solved = checked(lapack.dpotrs, factor, residuals @ scaled.T, lower=1)[0].astype(np.float32)
        return np.asarray((scaled - solved.T @ residuals) * scale, np.float64)

    def _covariance(self, means: Floats, counts: Floats) -> Floats:
        """C: the between-class scatter is taken from S_t + R in place."""
        total = self.scatter().T
        return np.asarray(blas.dgemm(-1.0, means.T * counts, means, 1.0, total, overwrite_c=1).T)

    def predict_subsets(self, test: Array, codes: Ints, orders: Ints, sizes: Ints) -> Array:
        """Predict from the first `sizes` units of each order: codes ``(order, size, trial)``."""
        if self.wide:
            return self._predict_wide(test, codes, orders, sizes)
        return self._predict_nested(test, codes, orders, sizes)

    def _predict_nested(self, test: Array, codes: Ints, orders: Ints, sizes: Ints) -> Array:
        (means,), (counts,) = self.class_means(codes[None])
        # Scores are relative to the first condition, whose own is then zero: one solve fewer.
        differences, midpoints = means[1:] - means[0], (means[1:] + means[0]) / 2
        solver = _SubsetSolver(self._covariance(means, counts), differences, sizes, len(orders))
        predictions = []
        for chunk in in_chunks(orders, sizes.size * means.size):
            contrasts = solver.weights(chunk)
            weights = np.zeros((*contrasts.shape[:2], *means.shape), np.float32)
            weights[:, :, 1:] = contrasts
            offsets = np.zeros(weights.shape[:3])
            offsets[:, :, 1:] = np.vecdot(contrasts, midpoints)
            predictions.append(self.linear(weights, offsets, counts).predict(test))
        return np.concatenate(predictions)

    def _predict_wide(self, test: Array, codes: Ints, orders: Ints, sizes: Ints) -> Array:
        """Solve large subsets among the trials, from products that add up unit by unit."""
        (means,), (counts,) = self.class_means(codes[None])
        n_trials, n_units = self.train.shape
        stacked = np.vstack([self.centred - means[codes], means, test - self.centre])
        by_unit = np.ascontiguousarray((stacked / np.sqrt(self.ridge)).T, np.float32)
        small = sizes[sizes <= n_trials]
        predictions = np.empty((len(orders), sizes.size, len(test)), np.int32)
        for number, (predicted, order) in enumerate(zip(predictions, orders, strict=True)):
            if small.size:
                units = order[: small[-1]]
                first = np.arange(units.size)[None]
                nested = self.on(units)._predict_nested(test[:, units], codes, first, small)
                predicted[: small.size] = nested[0]
            products, done = np.zeros((len(stacked), len(stacked)), np.float32), 0
            for index in range(small.size, sizes.size):
                if sizes[index] == n_units and number > 0:  # the whole is the same in every order
                    predicted[index] = predictions[0, index]
                    continue
                part = by_unit[order[done : sizes[index]]]
                products += part.T @ part
                done = sizes[index]
                predicted[index] = _from_products(products, n_trials, counts)
        return predictions


class DiagonalLDA(LDA):
    """R = diag(S_t), which suits units in different physical units."""

    def _own_ridge(self) -> Floats:
        ridge = np.einsum("ij,ij->j", self.centred, self.centred)
        return np.where(ridge > 0, ridge, 1.0)


def _from_products(products: Array, n_trials: int, counts: Floats) -> Array:
    """Classify by Woodbury's identity, from the products of residuals, means and test trials."""
    gram = products[:n_trials, :n_trials] + np.eye(n_trials)
    means = slice(n_trials, n_trials + counts.size)
    (solved,) = checked(lapack.dpotrs, cholesky(gram), products[:n_trials, means], lower=1)
    scores = products[n_trials:, means] - products[n_trials:, :n_trials] @ solved
    offsets = unless_absent(np.diag(scores[: counts.size]) / 2, counts)
    return np.asarray(np.argmax(scores[counts.size :] - offsets, axis=1))


class _SubsetSolver:
    """Solves C_SS w = d_S for nested subsets S, with two half-size Cholesky factors an order.

    Small subsets are leading blocks of the reordered C. A large one is everything less a few
    units D, and its weights are P(d - v), with P = C⁻¹ and P_DD v_D = (Pd)_D: the same nested
    problem in P. That takes a quarter of the arithmetic of one full-size factor.
    """

    def __init__(self, covariance: Floats, contrasts: Floats, sizes: Ints, n_orders: int) -> None:
        n_units = len(covariance)
        self.covariance, self.contrasts = covariance, contrasts
        large = (2 * sizes > n_units) & (n_orders > _FEW_ORDERS)
        self.small, self.dropped = sizes[~large], n_units - sizes[large]
        if self.dropped.size:
            (lower,) = checked(lapack.dpotri, cholesky(covariance.copy()), lower=1, overwrite_c=1)
            self.precision = np.tril(lower) + np.tril(lower, -1).T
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
            factor = cholesky(_reordered(matrix, order))
            halfway = blas.dtrsm(1.0, factor, targets[:, order].T, lower=1).T
            masked = (halfway * inside).reshape(-1, depth).T
            solved = blas.dtrsm(1.0, factor, masked, lower=1, trans_a=1, overwrite_b=1)
            solution[:, :, order] = solved.T.reshape(sizes.size, -1, depth)
    return solutions


@kernel
def _reordered(matrix: Floats, order: Ints) -> Floats:
    """The upper triangle of ``matrix[order][:, order]``; the rest is left unset."""
    block = np.empty((order.size, order.size))
    for i in range(order.size):
        source, row = matrix[order[i]], block[i]
        for j in range(i, order.size):
            row[j] = source[np.uint64(order[j])]  # unsigned, to skip the test for a negative index
    return block
