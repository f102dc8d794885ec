"""The two observers as scikit-learn classifiers. A feature above zero is a spike."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from spikeassay.core.arrays import Array, Floats
from spikeassay.core.errors import InputError
from spikeassay.core.wording import counted
from spikeassay.observer.kernel import Ideal, Towards, ideal
from spikeassay.observer.linearising import TIME_LIMIT, Method, linear_ideal


class _Observer(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    epsilon: float | None
    towards: Towards

    def _ideal(self, words: ArrayLike, y: ArrayLike) -> Ideal:
        words, y = validate_data(self, words, y)
        check_classification_targets(y)
        self.classes_, answers = np.unique(y, return_inverse=True)
        if self.classes_.size != 2:
            found = counted(self.classes_.size, "class value")
            raise InputError(f"Only binary classification is supported. The labels hold {found}.")
        return ideal(words, answers, epsilon=self.epsilon, towards=self.towards)

    def _bits(self, words: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, words, reset=False) > 0)

    def decision_function(self, X: ArrayLike) -> Floats:
        raise NotImplementedError

    def predict(self, X: ArrayLike) -> Array:
        """Predict the class of each word."""
        yes = self.decision_function(X) > 0
        return np.asarray(self.classes_[yes.astype(np.int64)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # on the checks' continuous data, cut to bits
        return tags


class IdealObserver(_Observer):
    """`ideal` as a scikit-learn classifier.

    Parameters
    ----------
    epsilon, towards
        As for `ideal`.

    Attributes
    ----------
    classes_
        The two labels; the second means yes.
    observer_
        The fitted `Ideal`.
    """

    def __init__(self, *, epsilon: float | None = None, towards: Towards = "logistic") -> None:
        self.epsilon, self.towards = epsilon, towards

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to ``(trial, bit)`` words with labels of two classes."""
        self.observer_ = self._ideal(X, y)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give each class's probability."""
        chance = self.decision_function(X) + 0.5
        return np.column_stack([1 - chance, chance])

    def decision_function(self, X: ArrayLike) -> Floats:
        """Give the second class's probability, less a half."""
        bits = self._bits(X)
        return self.observer_.probability(bits) - 0.5


class LinearIdealObserver(_Observer):
    """`linear_ideal` as a scikit-learn classifier.

    Parameters
    ----------
    method, time_limit, random_state
        As for `linearise`, whose `rng` is `random_state`.
    epsilon, towards
        As for `ideal`.

    Attributes
    ----------
    classes_
        The two labels; the second means yes.
    coef_, intercept_
        The weights ``(1, bit)``, and the negated threshold.
    rule_
        The fitted `LinearRule`.
    """

    def __init__(
        self,
        *,
        method: Method = "line-search",
        epsilon: float | None = None,
        towards: Towards = "logistic",
        time_limit: float = TIME_LIMIT,
        random_state: int | None = 0,
    ) -> None:
        self.method, self.epsilon, self.towards = method, epsilon, towards
        self.time_limit, self.random_state = time_limit, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to ``(trial, bit)`` words with labels of two classes."""
        self.rule_ = linear_ideal(
            self._ideal(X, y), method=self.method, time_limit=self.time_limit, rng=self.random_state
        )
        self.coef_, self.intercept_ = self.rule_.weights[None], np.array([-self.rule_.threshold])
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Give each word's weighted sum, less the threshold."""
        return np.asarray(self._bits(X) @ self.rule_.weights - self.rule_.threshold)
