"""The squared differences between conditions, and how much of them is chance, in any design."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from spikeassay.core.arrays import Floats
from spikeassay.stats.design import Design
from spikeassay.stats.nuisance import coefficients

_PROBES = 256  # columns of white noise; they fix the calibration to a few percent
_PIECE = 2  # times the label's persistence: about one block
_PIECES_A_WINDOW = 4  # so that a window holds rival conditions, between which slow drift cancels
_FEWEST_PIECES = 12  # three windows
_TINY = 1e-12  # of a sum of squares, where the fit leaves nothing


@dataclass(frozen=True, eq=False)
class Contrasts:
    """What an analysis of covariance finds in each column of scores.

    Attributes
    ----------
    squares, chance
        The weighted sum of squared differences between conditions, and what noise adds to it.
    effects
        `chance`, over what it would be for exchangeable trials of the same scatter.
    degrees_of_freedom
        Those behind `chance`.
    """

    squares: Floats
    chance: Floats
    effects: Floats
    degrees_of_freedom: float

    @classmethod
    def of(cls, scores: Floats, design: Design, covariance: Floats, *, pooled: bool) -> Contrasts:
        """Weigh the differences in ``(trial, ...)`` scores by the labels' `covariance`.

        Chance is measured on what neither the label nor the design explains, so it does not grow
        with the signal. `pooled` takes all trials to scatter alike, which is steadier where a few
        of them carry much weight.
        """
        n, shape = design.n_trials, scores.shape[1:]
        spread, axes = np.linalg.eigh(covariance)
        influence = np.linalg.pinv(design.contrasts, 1e-6).T @ axes * np.sqrt(spread.clip(0))
        probes = np.random.default_rng(0).standard_normal((n, _PROBES))
        flat = design.residuals(np.hstack([scores.reshape(n, -1), probes]))
        flat = flat - flat.mean(axis=0)
        noise = flat - design.contrasts @ coefficients(design.contrasts, flat)
        squares = np.sum((influence.T @ flat[:, :-_PROBES]) ** 2, axis=0)
        variance, degrees_of_freedom = _calibrated(_sandwich(noise, influence, design))
        scatter, _ = _calibrated(np.sum(noise**2, axis=0))
        plain = _calibrated(np.sum(influence**2, axis=1) @ noise**2)[0] if pooled else scatter
        ratio = np.divide(variance, plain, out=np.ones_like(plain), where=plain > _TINY)
        effects = ratio * np.sum(influence**2) / (design.n_conditions - 1)
        chance = effects * (design.n_conditions - 1) * scatter
        squares, chance, effects = (x.reshape(shape) for x in (squares, chance, effects))
        return cls(squares, chance, effects, degrees_of_freedom)


def _calibrated(sums: Floats) -> tuple[Floats, float]:
    """Turn sums of squares into variances, by the probes at their end; add Satterthwaite's df.

    The fit takes some noise along, and the same steps on white noise show how much.
    """
    own, white = np.split(sums, [-_PROBES])
    return own / max(white.mean(), _TINY), 2 * white.mean() ** 2 / max(white.var(), _TINY**2)


def label_covariance(design: Design) -> Floats:
    """Sum over trials the covariance of the conditions' indicators, given what is held fixed."""
    return design.contrasts.T @ design.contrasts


def _sandwich(noise: Floats, influence: Floats, design: Design) -> Floats:
    """The summed variance of ``influence.T @ noise``, up to a factor (White; Newey and West)."""
    if not (design.blocked and design.testable):
        return np.asarray(np.sum(influence**2, axis=1) @ noise**2)
    n = design.n_trials
    n_pieces = min(max(n // (_PIECE * design.persistence), _FEWEST_PIECES), n)
    pieces = zip(np.array_split(influence, n_pieces), np.array_split(noise, n_pieces), strict=True)
    running = np.cumsum([weights.T @ part for weights, part in pieces], axis=0)
    # Windows overlap, and run off both ends, so that every trial is in equally many.
    running = np.pad(running, ((_PIECES_A_WINDOW, 0), (0, 0), (0, 0)))
    running = np.pad(running, ((0, _PIECES_A_WINDOW - 1), (0, 0), (0, 0)), "edge")
    windows = running[_PIECES_A_WINDOW:] - running[:-_PIECES_A_WINDOW]
    return np.asarray(np.sum(windows**2, axis=(0, 1)))
