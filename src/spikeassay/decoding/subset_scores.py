"""Cross-validated LDA accuracy for thousands of small, unrelated subsets of units."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.kernels import kernel
from spikeassay.decoding.decoders.lda import LDA, shrinkage
from spikeassay.decoding.splits import Split
from spikeassay.stats.design import Design


class Moments(NamedTuple):
    """What LDA needs of each training fold, computed once for all units.

    Each subset is decoded as a population of its own, with the `shrinkage` of that subset:
    the size of the group that it came from must not change its shrinkage.

    Attributes
    ----------
    within, means, total, n_train
        By fold: the within-class scatter ``(unit, unit)``, the centred means ``(unit, condition)``,
        each unit's total scatter, and each condition's number of trials.
    test, bounds
        The centred held-out responses ``(unit, trial)`` fold after fold, and where each begins.
    trials, truth, weights
        Those trials' positions, their conditions, and their weights in the balanced accuracy.
    """

    within: Array
    means: Array
    total: Array
    n_train: Floats
    test: Array
    bounds: Ints
    trials: Ints
    truth: Ints
    weights: Floats

    @classmethod
    def of(cls, split: Split, design: Design) -> Moments:
        """Compute them for the true labels."""
        folds, n_units = [split.fold(n) for n in range(split.n_folds)], split.values.shape[2]
        within = np.empty((len(folds), n_units, n_units), np.float32)
        means = np.empty((len(folds), n_units, design.n_conditions), np.float32)
        total, n_train = (
            np.empty((len(folds), n_units)),
            np.empty((len(folds), design.n_conditions)),
        )
        centred = []
        for i, fold in enumerate(folds):
            learner = LDA(fold.train(), design.n_conditions)
            (mean,), (n_train[i],) = learner.class_means(fold.train_codes)
            residuals = (learner.centred - mean[fold.train_codes[0]]).astype(np.float32)
            within[i], means[i] = residuals.T @ residuals, mean.T
            total[i] = np.einsum("ij,ij->j", learner.centred, learner.centred)
            centred.append(fold.test() - learner.centre)
        test = np.ascontiguousarray(np.vstack(centred).T, np.float32)
        bounds = np.cumsum([0, *map(len, centred)])
        trials = np.concatenate([fold.test_trials for fold in folds])
        truth = np.concatenate([fold.test_codes[0] for fold in folds])
        weights = 1 / (design.n_conditions * design.counts[truth])
        return cls(within, means, total, n_train, test, bounds, trials, truth, weights)

    def accuracies(self, subsets: Ints, *, diagonal: bool) -> tuple[Floats, Floats]:
        """Balanced accuracy of each subset along the last axis, and each trial's successes."""
        flat = np.ascontiguousarray(subsets).reshape(-1, subsets.shape[-1])
        own = self.total[:, flat]
        variances = own / self.n_train.sum(axis=1)[:, None, None]
        ridge = np.where(own > 0, own, 1) if diagonal else shrinkage(variances)
        scores, in_fold_order = _accuracies(flat, np.ascontiguousarray(ridge), self)
        return scores.reshape(subsets.shape[:-1]), in_fold_order[np.argsort(self.trials)]


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def _accuracies(subsets: Ints, ridge: Floats, moments: Moments) -> tuple[Floats, Floats]:
    """Factor, solve and score in one loop: such small matrices would not repay calls of LAPACK."""
    within, means, _, n_train, test, bounds, _, truth, weights = moments
    m, n_classes = subsets.shape[1], means.shape[2]
    accuracies, successes = np.zeros(len(subsets)), np.zeros(truth.size)
    factor = np.zeros((m + n_classes, m), np.float32)
    inverse = np.empty(m, np.float32)
    scores = np.empty((n_classes, truth.size), np.float32)
    for s in range(len(subsets)):
        units = subsets[s]
        for fold in range(len(within)):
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
                        inverse[i] = 1 / np.sqrt(entry + ridge[fold, s, i])
            first, n_test = bounds[fold], bounds[fold + 1] - bounds[fold]
            # Back-substitution gives each class's weights, which go straight into its scores.
            for c in range(n_classes):
                row, score, length = factor[m + c], scores[c], np.float32(0)
                for j in range(m):
                    length += row[j] * row[j]
                for t in range(n_test):
                    score[t] = -length / 2 if n_train[fold, c] else -1e30  # never trained on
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
                correct = best == truth[first + t]
                accuracies[s] += weights[first + t] * correct
                successes[first + t] += correct
    return accuracies, successes
