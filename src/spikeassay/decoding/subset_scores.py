"""Cross-validated LDA accuracy for thousands of small, unrelated subsets of units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numba import njit

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.decoding.decoders.lda import LDA
from spikeassay.stats.design import Design


@dataclass(frozen=True, eq=False)
class Moments:
    """What LDA needs of each training fold, computed once for all units.

    Each subset is decoded as a population of its own, with R = (tr S_t / T)·I over that subset:
    the size of the group that it came from must not change its shrinkage.
    """

    within: Array
    means: Array
    total: Array
    n_train: Floats
    test: Array
    bounds: Ints
    truth: Ints
    weights: Floats

    @classmethod
    def of(cls, values: Array, design: Design, folds: Ints) -> Moments:
        """Compute them from ``(trial, unit)`` responses."""
        n_folds, n_units = folds.max() + 1, values.shape[1]
        within = np.empty((n_folds, n_units, n_units), np.float32)
        means, total, n_train, test = [], [], [], []
        for fold in range(n_folds):
            learner = LDA(values[folds != fold], design.n_conditions)
            taught = design.codes[folds != fold]
            (mean,), (counts,) = learner.class_means(taught[None])
            residuals = (learner.centred - mean[taught]).astype(np.float32)
            within[fold] = residuals.T @ residuals
            means.append(mean.T)
            total.append(np.einsum("ij,ij->j", learner.centred, learner.centred))
            n_train.append(counts)
            test.append(values[folds == fold] - learner.centre)
        truth = design.codes[np.argsort(folds, kind="stable")]
        bounds = np.concatenate([[0], np.bincount(folds).cumsum()])
        weights = 1 / (design.n_conditions * design.counts[truth])
        columns = np.ascontiguousarray(np.vstack(test).T, np.float32)
        return cls(
            within,
            np.array(means, np.float32),
            np.array(total),
            np.array(n_train),
            columns,
            bounds,
            truth,
            weights,
        )

    def accuracies(self, subsets: Ints, *, diagonal: bool) -> Floats:
        """Balanced accuracy of each subset along the last axis."""
        flat = np.ascontiguousarray(subsets).reshape(-1, subsets.shape[-1])
        scores: Floats = _accuracies(flat, diagonal, *vars(self).values())
        return scores.reshape(subsets.shape[:-1])


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _accuracies(
    subsets: Ints, diagonal: bool, within: Array, means: Array, total: Array, n_train: Floats,
    test: Array, bounds: Ints, truth: Ints, weights: Floats,
) -> Array:  # fmt: skip
    m, n_classes = subsets.shape[1], means.shape[2]
    accuracies = np.zeros(len(subsets))
    factor = np.zeros((m + n_classes, m), np.float32)
    inverse = np.empty(m, np.float32)
    scores = np.empty((n_classes, truth.size), np.float32)
    for s in range(len(subsets)):
        units = subsets[s]
        for fold in range(len(within)):
            trace = 0.0
            for unit in units:
                trace += total[fold, unit]
            # Cholesky by rows; the means ride along as further rows, and come out as L⁻¹m.
            for i in range(m + n_classes):
                row = factor[i]
                for j in range(min(i + 1, m)):
                    entry = (
                        within[fold, units[i], units[j]] if i < m else means[fold, units[j], i - m]
                    )
                    other = factor[j]
                    for k in range(j):
                        entry -= row[k] * other[k]
                    if j < i:
                        row[j] = entry * inverse[j]
                    else:
                        ridge = total[fold, units[i]] if diagonal else trace / n_train[fold].sum()
                        inverse[i] = 1 / np.sqrt(entry + (ridge if ridge > 0 else 1))
            first, n_test = bounds[fold], bounds[fold + 1] - bounds[fold]
            for c in range(n_classes):
                row, score, length = factor[m + c], scores[c], np.float32(0)
                for j in range(m):
                    length += row[j] * row[j]
                for t in range(n_test):
                    score[t] = -length / 2 if n_train[fold, c] else -1e30
                for j in range(m - 1, -1, -1):
                    weight, other, column = row[j] * inverse[j], factor[j], test[units[j], first:]
                    for k in range(j):
                        row[k] -= weight * other[k]
                    for t in range(n_test):
                        score[t] += weight * column[t]
            for t in range(n_test):
                best = 0
                for c in range(1, n_classes):
                    best = c if scores[c, t] > scores[best, t] else best
                accuracies[s] += weights[first + t] * (best == truth[first + t])
    return accuracies
