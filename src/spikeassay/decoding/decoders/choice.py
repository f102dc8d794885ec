"""The choice among the decoders."""

from functools import partial
from typing import Any, Literal, TypeAlias

from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.core.logbook import state_method
from spikeassay.core.wording import counted
from spikeassay.decoding.decoders import classifiers, lda
from spikeassay.decoding.decoders.components import Components
from spikeassay.decoding.decoders.learner import MakeLearner

Decoder: TypeAlias = Literal["lda", "lda-diagonal", "logistic", "max-correlation", "poisson"] | Any
"""A decoder's name, or a scikit-learn classifier."""

_LDA = "linear discriminant analysis (its covariance shrunk towards {})"
_BY_NAME: dict[str, tuple[MakeLearner, str]] = {
    "lda": (lda.LDA, _LDA.format("a diagonal of typical variances")),
    "lda-diagonal": (lda.DiagonalLDA, _LDA.format("the units' total variances")),
    "logistic": (classifiers.LogisticDecoder, "logistic regression (C = 1, balanced classes)"),
    "max-correlation": (classifiers.MaxCorrelation, "a maximum-correlation classifier"),
    "poisson": (classifiers.Poisson, "a Poisson naive Bayes classifier"),
}


def choose_decoder(decoder: Decoder, pca: int | None, lowest: float = 0) -> MakeLearner:
    """Find the decoder, put it behind any principal components, and state the method.

    `lowest` is the lowest response before any adjustment, after which counts may be negative.
    """
    require_at_least(1, pca=pca)
    if isinstance(decoder, str):
        make, words = _BY_NAME[find_name(decoder, _BY_NAME, what="decoder")]
    elif hasattr(decoder, "fit") and hasattr(decoder, "predict"):
        make, words = partial(classifiers.Estimator, estimator=decoder), type(decoder).__name__
    else:
        raise InputError(
            f"{decoder!r} is no decoder. Give a scikit-learn classifier, or one of "
            f"{', '.join(_BY_NAME)}."
        )
    if make is classifiers.Poisson and lowest < 0:
        raise InputError(
            f"The Poisson decoder needs counts, and a response is {lowest:g}. "
            "Subtract no baseline, or choose another decoder."
        )
    if pca is not None:
        if make is classifiers.Poisson:
            raise InputError(
                "Principal components are not counts. Use the Poisson decoder without PCA."
            )
        make = partial(Components, inner=make, n_components=pca)
        words += f" on {counted(pca, 'principal component')}"
    state_method(
        f"The condition was decoded by {words}, with all fitting done within the training fold. "
        "We report balanced accuracy on held-out trials."
    )
    return make
