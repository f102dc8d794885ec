"""The decoders other than LDA, and the choice among them all."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.linalg import lapack

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.decoding.decoders.lda import LDA, DiagonalLDA
from spikeassay.decoding.decoders.learner import (
    SCORES_AT_ONCE,
    Learner,
    Linear,
    Rule,
    subset_masks,
    unless_absent,
)
from spikeassay.stats.logistic import Logistic

Decoder: TypeAlias = Literal["lda", "lda-diagonal", "logistic", "max-correlation", "poisson"] | Any
"""A decoder's name, or a scikit-learn classifier."""

_FEW_FITS = 64

Teach: TypeAlias = Callable[[Array, int], Learner]


class _FromMeans(Learner):
    """A linear decoder whose weights follow from the class means and the units in use."""

    @abstractmethod
    def rule(self, means: Floats, counts: Floats, masks: Array) -> Linear:
        """Build it from centred means ``(..., condition, unit)`` and masks ``(..., 1, unit)``."""

    def fit(self, labellings: Ints) -> Linear:
        return self.rule(*self.class_means(labellings), np.ones((1, self.train.shape[1])))

    def predict_subsets(self, test: Array, codes: Ints, orders: Ints, sizes: Ints) -> Array:
        means, counts = self.class_means(codes[None])
        masks = subset_masks(orders, sizes, self.train.shape[1])[:, :, None]
        chunks = np.array_split(
            masks, min(masks.size * self.n_conditions // SCORES_AT_ONCE + 1, len(masks))
        )
        return np.concatenate([self.rule(means, counts, chunk).predict(test) for chunk in chunks])


class MaxCorrelation(_FromMeans):
    """The condition whose z-scored mean correlates best, across units, with the z-scored trial."""

    def rule(self, means: Floats, counts: Floats, masks: Array) -> Linear:
        spread = self.centred.std(axis=0)
        scale = 1 / np.where(spread > 0, spread, np.inf)
        z = means * scale * masks
        z -= masks * z.sum(axis=-1, keepdims=True) / masks.sum(axis=-1, keepdims=True)
        z /= np.linalg.norm(z, axis=-1, keepdims=True).clip(1e-12)
        return Linear(z * scale, unless_absent(np.zeros(z.shape[:-1]), counts), self.centre)


class Poisson(_FromMeans):
    """Naive Bayes for counts. A condition in which a unit never fired is given half a spike."""

    def rule(self, means: Floats, counts: Floats, masks: Array) -> Linear:
        if self.train.min() < 0:
            raise InputError(
                f"The Poisson decoder needs counts, and a response is {self.train.min():g}. "
                "Subtract no baseline, or choose another decoder."
            )
        rates = np.maximum(means + self.centre, 0.5 / counts.clip(1)[..., None])
        used = masks * (self.centre > 0)
        offsets = unless_absent(np.sum(rates * used, axis=-1), counts)
        return Linear(np.log(rates) * used, offsets, np.zeros_like(self.centre))


class LogisticDecoder(Learner):
    """Logistic regression with C = 1 and classes weighted equally, on the responses as they are."""

    @cached_property
    def solver(self) -> Logistic:
        """The solver for these trials."""
        return Logistic(self.centred, self.n_conditions)

    def fit(self, labellings: Ints) -> Linear:
        counts = self.class_counts(labellings)
        return self._rule(
            self.solver.fit(labellings, trial_weights=_balanced(labellings, counts)), counts
        )

    def predict_subsets(self, test: Array, codes: Ints, orders: Ints, sizes: Ints) -> Array:
        counts, fitted, predictions = self.class_counts(codes[None]), None, []
        emphasis = _balanced(codes[None], counts)
        every = subset_masks(orders, sizes, self.train.shape[1])
        if len(orders) * sizes.size <= _FEW_FITS:
            fitted = self.solver.fit(
                codes[None], masks=every.reshape(-1, every.shape[2]), trial_weights=emphasis
            )
            return self._rule(fitted, counts).predict(test).reshape(*every.shape[:2], -1)
        # Each size starts from the weights of the one before.
        for masks in every.swapaxes(0, 1):
            fitted = self.solver.fit(codes[None], masks=masks, start=fitted, trial_weights=emphasis)
            predictions.append(self._rule(fitted, counts).predict(test))
        return np.stack(predictions, axis=1)

    def _rule(self, fitted: Array, counts: Floats) -> Linear:
        if self.n_conditions == 2:
            fitted = np.concatenate([-fitted, fitted], axis=1) / 2
        return Linear(fitted[..., :-1], unless_absent(-fitted[..., -1], counts), self.centre)


def _balanced(labellings: Ints, counts: Floats) -> Floats:
    return np.asarray(counts.mean() / np.take_along_axis(counts, labellings, axis=1))


@dataclass(frozen=True)
class _Fitted:
    estimators: list[Any]

    def predict(self, test: Array) -> Array:
        return np.array([estimator.predict(test) for estimator in self.estimators])

    def unit_weights(self) -> Array | None:
        if not hasattr(self.estimators[0], "coef_"):
            return None
        weights = np.array([estimator.coef_ for estimator in self.estimators])
        return np.concatenate([-weights, weights], axis=1) / 2 if weights.shape[1] == 1 else weights


class Estimator(Learner):
    """Any scikit-learn classifier, refitted for every labelling and subset."""

    def __init__(self, train: Array, n_conditions: int, estimator: Any) -> None:
        super().__init__(train, n_conditions)
        self.estimator = estimator

    def on(self, units: Ints) -> Learner:
        return Estimator(self.train[:, units], self.n_conditions, self.estimator)

    def fit(self, labellings: Ints) -> Rule:
        from sklearn.base import clone

        return _Fitted([clone(self.estimator).fit(self.train, codes) for codes in labellings])


@dataclass(frozen=True, eq=False)
class _Projected:
    rule: Rule
    centre: Floats
    axes: Array

    def predict(self, test: Array) -> Array:
        return self.rule.predict((test - self.centre) @ self.axes)

    def unit_weights(self) -> Array | None:
        weights = self.rule.unit_weights()
        return None if weights is None else weights @ self.axes.T


class Components(Learner):
    """Another decoder on the leading principal components of the training trials."""

    def __init__(self, train: Array, n_conditions: int, teach: Teach, n_components: int) -> None:
        super().__init__(train, n_conditions)
        self.teach, self.n_components = teach, n_components

    def on(self, units: Ints) -> Learner:
        return Components(self.train[:, units], self.n_conditions, self.teach, self.n_components)

    @cached_property
    def _inner(self) -> tuple[Array, Learner]:
        n_trials, n_units = self.train.shape
        if n_units <= n_trials:
            axes = _leading(self.centred.T @ self.centred, self.n_components)
        else:
            axes = self.centred.T @ _leading(self.centred @ self.centred.T, self.n_components)
            axes /= np.linalg.norm(axes, axis=0).clip(1e-12)
        return axes, self.teach(self.centred @ axes, self.n_conditions)

    def fit(self, labellings: Ints) -> Rule:
        axes, learner = self._inner
        return _Projected(learner.fit(labellings), self.centre, axes)

    def predict_subsets(self, test: Array, codes: Ints, orders: Ints, sizes: Ints) -> Array:
        n_trials, n_units = self.train.shape
        if self.teach is not LogisticDecoder or n_units > n_trials:
            return super().predict_subsets(test, codes, orders, sizes)
        # Many subsets' components, side by side, are subsets of one table: one solve fits them all.
        scatter = (self.centred.T @ self.centred).astype(np.float32)
        trials = np.vstack([self.centred, test - self.centre], dtype=np.float32)
        predictions = np.empty((len(orders), sizes.size, len(test)), np.int32)
        for index, size in enumerate(sizes):
            for chunk in np.array_split(np.arange(len(orders)), len(orders) // 32 + 1):
                axes = np.zeros((n_units, chunk.size, min(self.n_components, size)), np.float32)
                for slot, units in enumerate(orders[chunk, :size]):
                    axes[units, slot] = _leading(scatter[units][:, units], self.n_components)
                scores = trials @ axes.reshape(n_units, -1)
                blocks = np.arange(scores.shape[1]).reshape(chunk.size, -1)
                learner = self.teach(scores[:n_trials], self.n_conditions)
                predictions[chunk, index] = learner.predict_subsets(
                    scores[n_trials:], codes, blocks, np.array(blocks.shape[1:])
                )[:, 0]
        return predictions


def _leading(scatter: Array, n: int) -> Array:
    solve = lapack.ssyevr if scatter.dtype == np.float32 else lapack.dsyevr
    first = max(len(scatter) - n, 0) + 1
    return np.asarray(
        solve(scatter.T, range="I", il=first, iu=len(scatter), lower=1, overwrite_a=1)[1]
    )


_BY_NAME: dict[str, Teach] = {
    "lda": LDA,
    "lda-diagonal": DiagonalLDA,
    "logistic": LogisticDecoder,
    "max-correlation": MaxCorrelation,
    "poisson": Poisson,
}


def choose_decoder(decoder: Decoder, pca: int | None) -> Teach:
    """Return what makes a `Learner` from training responses and the number of conditions."""
    require_at_least(1, pca=pca)
    if isinstance(decoder, str):
        teach = _BY_NAME[find_name(decoder, _BY_NAME, what="decoder")]
    elif hasattr(decoder, "fit") and hasattr(decoder, "predict"):
        teach = partial(Estimator, estimator=decoder)
    else:
        raise InputError(
            f"{decoder!r} is no decoder. Give a scikit-learn classifier, or one of "
            f"{', '.join(_BY_NAME)}."
        )
    if pca is None:
        return teach
    if teach is Poisson:
        raise InputError(
            "Principal components are not counts. Use the Poisson decoder without PCA."
        )
    return partial(Components, teach=teach, n_components=pca)
