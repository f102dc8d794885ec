"""The linear ideal observer: the linear rule that loses least against the ideal one."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Bools, Floats, Seed
from spikeassay.core.errors import InputError, find_name
from spikeassay.observer.binary import MAX_BITS, Words, as_bits
from spikeassay.observer.cube import all_words, bits_of
from spikeassay.observer.kernel import Ideal
from spikeassay.observer.line_search import line_search, loss_of
from spikeassay.observer.relabelling import exact_optimum, greedy_flips

Method = Literal["line-search", "greedy", "exact"]

_MOST_BITS = {"line-search": MAX_BITS, "greedy": 10, "exact": 10}
_WHOLE_CUBE_BITS = 16


@dataclass(frozen=True, eq=False)
class LinearRule:
    """Answers yes where ``word @ weights > threshold``.

    Attributes
    ----------
    loss
        The accuracy that it gives up against the ideal observer, under that observer's density.
    optimal
        Whether no linear rule can lose less. False means unproved, not beaten.
    """

    weights: Floats
    threshold: float
    loss: float
    optimal: bool

    def predict(self, words: Words | ArrayLike) -> Bools:
        """Answer for each word."""
        return np.asarray(as_bits(words) @ self.weights > self.threshold)


def checked_method(method: str, n_bits: int) -> str:
    """Refuse words that are too long for a method."""
    name = find_name(method, _MOST_BITS, what="method")
    if n_bits > _MOST_BITS[name]:
        raise InputError(
            f"Words of {n_bits} bits are too long for the {name} method, whose limit is "
            f"{_MOST_BITS[name]}. Use wider bins or fewer "
            f"units{', or the line search' * (name != 'line-search')}."
        )
    return name


def linear_ideal(
    observer: Ideal, *, method: Method = "line-search", time_limit: float = 10.0, rng: Seed = 0
) -> LinearRule:
    """Linearise an `ideal` observer; see `linearise`.

    Beyond 16 bits the loss is over the words seen in training, not the whole cube.
    """
    n_bits = observer.seen.shape[1]
    checked_method(method, n_bits)
    if observer.pseudo_trials == np.inf:
        return _rule(observer.logistic, 0.0, optimal=True)
    if n_bits <= _WHOLE_CUBE_BITS:
        return linearise(observer.advantage(), method=method, time_limit=time_limit, rng=rng)
    advantage = (
        (2 * observer.probability(observer.seen) - 1)
        * observer.counts.sum(axis=0)
        / observer.counts.sum()
    )
    return _searched(observer.seen, advantage, rng)


def linearise(
    advantage: ArrayLike, *, method: Method = "line-search", time_limit: float = 10.0, rng: Seed = 0
) -> LinearRule:
    """Find the linear rule with the least Σ|d| over the words that it labels otherwise than d does.

    Parameters
    ----------
    advantage
        d = P(word, yes) - P(word, no) for each word of the cube, by index.
    method
        ``"line-search"`` is quick and nearly always optimal. ``"greedy"`` makes Iyer and
        Grzywacz's least-loss flips. ``"exact"`` tries to prove the optimum.
    time_limit
        Seconds for the exact method, after which the best rule found is returned unproved.
    """
    d = np.asarray(advantage, np.float64)
    name, words = checked_method(method, bits_of(d)), all_words(bits_of(d))
    if name == "greedy" and (flipped := greedy_flips(d)) is not None:
        loss = loss_of(flipped, words, d)
        return _rule(flipped, loss, optimal=loss == 0)
    found = _searched(words, d, rng)
    if name != "exact":
        return found
    better, bound = exact_optimum(d, found.loss, time_limit)
    if better is not None:
        return _rule(better, loss_of(better, words, d), optimal=True)
    return LinearRule(found.weights, found.threshold, found.loss, bound >= found.loss - 1e-11)


def _searched(words: Bools, advantage: Floats, rng: Seed) -> LinearRule:
    if np.all(advantage > 0) or not np.any(advantage > 0):
        return LinearRule(np.zeros(words.shape[1]), -1.0 if advantage[0] > 0 else 1.0, 0.0, True)
    rule = line_search(words, advantage, np.random.default_rng(rng))
    loss = loss_of(rule, words, advantage)
    return _rule(rule, loss, optimal=loss == 0)


def _rule(with_intercept: Floats, loss: float, *, optimal: bool) -> LinearRule:
    scaled = with_intercept / (np.abs(with_intercept[:-1]).max() or 1)
    return LinearRule(scaled[:-1], float(-scaled[-1]), loss, optimal)
