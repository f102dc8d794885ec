"""The ideal observer: the more probable answer at each word, by kernel density on the cube."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Array, Bools, Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.observer.binary import Words, as_bits
from spikeassay.observer.cube import all_words, smooth, word_indices
from spikeassay.stats.logistic import Logistic

Towards = Literal["logistic", "zero"]

EPSILONS = np.array(
    [0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.14, 0.2, 0.27, 0.35, 0.45]
)
_PSEUDO_TRIALS = np.array([0.3, 1.0, 3.0, 10.0, 30.0])
_EVIDENCE = 2.0  # standard errors of leave-one-out gain, before the logistic fit is left
_LARGEST_CUBE = 20


@dataclass(frozen=True, eq=False)
class Ideal:
    """An observer estimated from trials. It is no upper bound on accuracy.

    Attributes
    ----------
    seen, counts
        The distinct training words, and their ``(2, word)`` trials of no and of yes.
    epsilon
        The kernel's chance of flipping a bit.
    logistic
        The weights of logistic regression on the same trials, the intercept last.
    pseudo_trials
        The worth, at each word, of the logistic fit: 0 for plain kernel density, and infinite if
        the trials gave no reason to depart from the fit.
    """

    seen: Bools
    counts: Floats
    epsilon: float
    logistic: Floats
    pseudo_trials: float

    def advantage(self, words: Words | ArrayLike | None = None) -> Floats:
        """D = P(word, yes) - P(word, no), for these words or else for the whole cube."""
        chance, density = self._at(
            all_words(self.seen.shape[1]) if words is None else as_bits(words)
        )
        return (2 * chance - 1) * density

    def probability(self, words: Words | ArrayLike) -> Floats:
        """The chance of yes for each word."""
        return self._at(as_bits(words))[0]

    def predict(self, words: Words | ArrayLike) -> Bools:
        """Answer for each word; a tie is no."""
        return self.probability(words) > 0.5

    def _at(self, words: Bools) -> tuple[Floats, Floats]:
        if words.shape[1] != self.seen.shape[1]:
            raise InputError(
                f"The words have {words.shape[1]} bits, and the observer was trained on "
                f"{self.seen.shape[1]}."
            )
        total = self.counts.sum(axis=0)
        prior = logistic_chance(self.logistic, self.seen) if self.pseudo_trials else 0.5
        values = np.array([total, self.counts[1] - total * prior])
        near, surplus = _kernel_sums(self.seen, values, words, np.array([self.epsilon]))[0]
        density = near * (1 - self.epsilon) ** words.shape[1] / total.sum()
        if not self.pseudo_trials:
            return 0.5 + surplus / near.clip(1e-300), density
        return (logistic_chance(self.logistic, words) + surplus / (near + self.pseudo_trials)).clip(
            0, 1
        ), density


def ideal(
    words: Words | ArrayLike,
    answers: ArrayLike,
    *,
    epsilon: float | None = None,
    towards: Towards = "logistic",
) -> Ideal:
    """Estimate the ideal observer from ``(trial, bit)`` words and their true or false answers.

    Parameters
    ----------
    epsilon
        The bandwidth, between 0 and 0.5; by default chosen by leaving out one trial at a time.
    towards
        Where there are few trials, fall back on the ``"logistic"`` fit; or on ``"zero"``
        advantage, which is plain kernel density estimation.
    """
    bits, yes = as_bits(words), np.asarray(answers)
    if yes.shape != (len(bits),) or not np.isin(yes, (0, 1)).all():
        raise InputError(f"Give one answer, true or false, for each of the {len(bits):,} words.")
    if yes.all() or not yes.any():
        raise InputError(
            f"Every answer is {'yes' if yes.all() else 'no'}. An observer needs trials of both."
        )
    if epsilon is not None and not 0 < epsilon <= 0.5:
        raise InputError(f"epsilon is {epsilon:g}. Give a number above 0 and up to 0.5.")
    packed = np.ascontiguousarray(np.packbits(bits, axis=1))
    _, first, word = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    seen = bits[first]
    counts = (
        np.bincount(word + first.size * yes.astype(np.int64), minlength=2 * first.size)
        .reshape(2, -1)
        .astype(np.float64)
    )
    logistic = fit_logistic(np.vstack([seen, seen]), np.repeat([0, 1], len(seen)), counts.ravel())
    choices = EPSILONS if epsilon is None else np.array([epsilon])
    if find_name(towards, ["logistic", "zero"], what="target of smoothing") == "zero":
        return Ideal(seen, counts, _plain_bandwidth(seen, counts, choices), logistic, 0.0)
    chosen, pseudo_trials = _departure(seen, counts, logistic_chance(logistic, seen), choices)
    return Ideal(seen, counts, chosen, logistic, pseudo_trials)


def fit_logistic(words: Array, answers: Array, emphasis: Floats, c: float = 1.0) -> Floats:
    """Weighted logistic regression; returns the weights, with the intercept last."""
    centre = emphasis @ words / emphasis.sum()
    solver = Logistic(words - centre, 2, c=c, tolerance=1e-6)
    weights = solver.fit(answers[None], trial_weights=emphasis[None])[0, 0].astype(np.float64)
    weights[-1] -= weights[:-1] @ centre
    return np.asarray(weights)


def logistic_chance(weights: Floats, words: Bools) -> Floats:
    """The chance of yes under logistic weights."""
    return np.asarray(0.5 + 0.5 * np.tanh((words @ weights[:-1] + weights[-1]) / 2))


def _plain_bandwidth(seen: Bools, counts: Floats, choices: Floats) -> float:
    """Maximise the leave-one-out log probability of each trial's own answer."""
    sums = _kernel_sums(seen, counts, seen, choices)
    own = (sums - 1).clip(1e-300)
    return float(
        choices[np.sum(counts * np.log(own / (own + sums[:, ::-1])), axis=(1, 2)).argmax()]
    )


def _departure(seen: Bools, counts: Floats, prior: Floats, choices: Floats) -> tuple[float, float]:
    """Choose the bandwidth and pseudo-trials with which to smooth the logistic fit's residuals."""
    total = counts.sum(axis=0)
    near, surplus = _kernel_sums(
        seen, np.array([total, counts[1] - total * prior]), seen, choices
    ).swapaxes(0, 1)
    errors = np.array([-prior, 1 - prior])
    # (bandwidth, pseudo-trials, answer, word): the correction that the other trials would make.
    shift = (surplus[:, None, None] - errors) / (
        near[:, None, None] - 1 + _PSEUDO_TRIALS[:, None, None]
    )
    gains = errors**2 - (errors - shift) ** 2
    gain, squares = np.sum(counts * gains, axis=(2, 3)), np.sum(counts * gains**2, axis=(2, 3))
    best = np.unravel_index(gain.argmax(), gain.shape)
    convincing = gain[best] > _EVIDENCE * np.sqrt(squares[best])
    return float(choices[best[0]]), float(_PSEUDO_TRIALS[best[1]]) if convincing else np.inf


def _kernel_sums(seen: Bools, values: Floats, words: Bools, epsilons: Floats) -> Floats:
    """``(epsilon, row, word)``: sum each row of `values` with the weight (ε/(1 - ε))^distance.

    Butterflies on the whole cube, or direct sums over the words seen, whichever is less work.
    """
    n_bits = seen.shape[1]
    if n_bits <= _LARGEST_CUBE and n_bits * 2**n_bits < 4 * len(seen) * len(words) + 2**12:
        cube, at = np.zeros((len(values), 2**n_bits)), word_indices(words)
        cube[:, word_indices(seen)] = values
        return np.array([smooth(cube, e)[:, at] / (1 - e) ** n_bits for e in epsilons])
    signs, sums = np.where(seen, 1, -1).astype(np.float32), []
    weights = (epsilons / (1 - epsilons))[:, None] ** np.arange(n_bits + 1)
    for part in np.array_split(words, len(seen) * len(words) // 2**22 + 1):
        distances = (n_bits - signs @ np.where(part, 1, -1).astype(np.float32).T).astype(
            np.int64
        ) // 2
        cells = (distances * len(part) + np.arange(len(part))).ravel()
        by_distance = [
            np.bincount(cells, row.repeat(len(part)), (n_bits + 1) * len(part)) for row in values
        ]
        sums.append(
            np.einsum(
                "ed,rdw->erw", weights, np.reshape(by_distance, (len(values), n_bits + 1, -1))
            )
        )
    return np.concatenate(sums, axis=2)
