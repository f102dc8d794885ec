"""The small neural networks that the merge consults: fitted by scikit-learn, run by NumPy."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from spikeassay.core.arrays import Array

Features = Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Network:
    """ReLU layers from named features to probabilities.

    Attributes
    ----------
    features
        The inputs' names, in order.
    limits
        ``(3, feature)``: the least and greatest values in training, to which inputs are held,
        and the value that stands in for NaN.
    layers
        Each layer's weights ``(output, input + 1)``; the last column is the bias.
    """

    features: tuple[str, ...]
    limits: Array
    layers: tuple[Array, ...]

    def __call__(self, features: Features) -> Array:
        """Predict ``(output, row)``."""
        signal = _matrix(features, self.features)
        low, high, usual = self.limits[..., None]
        np.clip(signal, low, high, out=signal)
        np.copyto(signal, usual, where=np.isnan(signal))
        for depth, layer in enumerate(self.layers):
            signal = layer[:, :-1] @ (np.maximum(signal, 0, out=signal) if depth else signal)
            signal += layer[:, -1:]
        probabilities: Array = 0.5 + 0.5 * np.tanh(0.5 * signal)
        return probabilities


def fit_network(
    features: Features,
    targets: Array,
    *,
    hidden: tuple[int, ...],
    penalty: float,
    updates: int,
    seed: int,
) -> Network:
    """Fit to targets ``(output, row)`` between 0 and 1, by cross-entropy."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    rng = np.random.default_rng(seed)
    rows = _matrix(features, tuple(features)).T
    rows[:, np.isnan(rows).all(axis=0)] = 0
    low, high = np.nanquantile(rows[:: max(len(rows) // 50_000, 1)], [0.0005, 0.9995], axis=0)
    rows = rows.clip(low, high)
    centre, spread = np.nanmean(rows, axis=0), np.nanstd(rows, axis=0)
    spread[spread < 1e-6] = np.inf
    rows = np.nan_to_num((rows - centre) / spread).astype(np.float32)
    batch = 512
    layers: list[Array] = []
    classifier = MLPClassifier(
        hidden,
        alpha=penalty,
        batch_size=batch,
        max_iter=1,
        warm_start=True,
        shuffle=False,
        random_state=seed,
    )
    # The classifier takes only yes or no, so a share is drawn afresh as one for every batch. The
    # weights are averaged over the later rounds, which removes that noise and the optimiser's.
    rounds = 24
    for turn in range(rounds):
        drawn = rng.integers(len(rows), size=batch * max(updates // rounds, 1))
        answers = rng.random((drawn.size, len(targets))) < targets.T[drawn]
        answers[0], answers[1] = False, True
        classifier.set_params(learning_rate_init=6e-3 * (1 - turn / rounds) + 3e-4)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            classifier.fit(rows[drawn], answers.squeeze())
        now = [
            np.vstack(pair).T
            for pair in zip(classifier.coefs_, classifier.intercepts_, strict=True)
        ]
        fresh = turn < rounds * 2 // 3
        layers = (
            now if fresh else [0.7 * old + 0.3 * new for old, new in zip(layers, now, strict=True)]
        )
    layers[0][:, :-1] /= spread
    layers[0][:, -1] -= layers[0][:, :-1] @ centre
    return Network(
        tuple(features),
        np.array([low, high, centre], np.float32),
        tuple(np.ascontiguousarray(layer, np.float32) for layer in layers),
    )


def _matrix(features: Features, names: tuple[str, ...]) -> Array:
    """Stack features as rows. All but the first may be one number for every column."""
    matrix = np.empty((len(names), len(features[names[0]])), np.float32)
    for row, name in zip(matrix, names, strict=True):
        row[:] = features[name]
    return matrix
