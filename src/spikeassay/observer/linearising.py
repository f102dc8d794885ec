"""The linear ideal observer: the linear rule that loses least against the ideal one."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Bools, Floats, Seed
from spikeassay.core.errors import find_name
from spikeassay.observer.binary import MAX_BITS, Words, as_bits
from spikeassay.observer.cube import all_words, bits_of, require_bits
from spikeassay.observer.kernel import Ideal
from spikeassay.observer.line_search import line_search, loss_of
from spikeassay.observer.relabelling import LOSS_TOLERANCE, exact_optimum, greedy_flips

Method = Literal["line-search", "greedy", "exact"]

TIME_LIMIT = 10.0  # seconds; enough to prove the optimum of most problems of up to 8 bits
# Greedy flips and the exact method work on all pairs of words, a million at 10 bits.
_MOST_BITS = {"line-search": MAX_BITS, "greedy": 10, "exact": 10}
_WHOLE_CUBE_BITS = 16  # one descent on the whole cube then takes about a second


@dataclass(frozen=True, eq=False)
class LinearRule:
    """Answers yes where ``word @ weights > threshold``.

    Attributes
    ----------
    weights, threshold
        A weight for each bit, scaled so that the largest has size 1, and the sum to exceed.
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
    remedy = "wider bins or fewer units" if name == "line-search" else "wider bins or line-search"
    require_bits(n_bits, _MOST_BITS[name], f"for the {name} method", remedy)
    return name


def linear_ideal(
    observer: Ideal,
    *,
    method: Method = "line-search",
    time_limit: float = TIME_LIMIT,
    rng: Seed = 0,
) -> LinearRule:
    """Find the linear rule that gives up least accuracy against an ideal observer.

    Beyond 16 bits the loss is over the words seen in training, not the whole cube.

    Parameters
    ----------
    observer
        From `ideal`.
    method, time_limit, rng
        As for `linearise`.

    Returns
    -------
    LinearRule
        The rule, and its loss as a share of trials.

    References
    ----------
    After Iyer and Grzywacz. Their abstract gives no formulas, so the details are our reading.

    Examples
    --------
    No linear rule answers all four words of an exclusive or.

    >>> words = sa.observer.all_words(2).repeat(20, axis=0)
    >>> observer = sa.observer.ideal(words, words[:, 0] != words[:, 1])
    >>> round(sa.observer.linear_ideal(observer).loss, 2)
    0.25
    """
    n_bits = observer.seen.shape[1]
    checked_method(method, n_bits)
    if observer.pseudo_trials == np.inf:  # it is the logistic fit, which is linear already
        return _rule(observer.logistic, 0.0)
    if n_bits <= _WHOLE_CUBE_BITS:
        return linearise(observer.advantage(), method=method, time_limit=time_limit, rng=rng)
    trials = observer.counts.sum(axis=0)
    advantage = (2 * observer.probability(observer.seen) - 1) * trials / trials.sum()
    return _searched(observer.seen, advantage, rng)


def linearise(
    advantage: ArrayLike,
    *,
    method: Method = "line-search",
    time_limit: float = TIME_LIMIT,
    rng: Seed = 0,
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
    rng
        Seeds the restarts of the line search.

    Returns
    -------
    LinearRule
        The rule, and its loss in the units of `advantage`.

    References
    ----------
    After Iyer and Grzywacz. Their abstract gives no formulas, so the details are our reading.

    Examples
    --------
    >>> rule = sa.observer.linearise([-0.3, 0.3, 0.3, -0.1], method="exact")
    >>> rule.predict(sa.observer.all_words(2)).tolist(), rule.loss, rule.optimal
    ([False, True, True, True], 0.1, True)
    """
    d = np.asarray(advantage, np.float64)
    name, words = checked_method(method, bits_of(d)), all_words(bits_of(d))
    if name == "greedy" and (flipped := greedy_flips(d)) is not None:
        return _rule(flipped, loss_of(flipped, words, d))
    found = _searched(words, d, rng)
    if name != "exact":
        return found
    better, bound = exact_optimum(d, found.loss, time_limit)
    if better is not None:
        return _rule(better, loss_of(better, words, d), proved=True)
    return replace(found, optimal=bound >= found.loss - LOSS_TOLERANCE)


def _searched(words: Bools, advantage: Floats, rng: Seed) -> LinearRule:
    if np.all(advantage > 0) or not np.any(advantage > 0):
        return LinearRule(np.zeros(words.shape[1]), -1.0 if advantage[0] > 0 else 1.0, 0.0, True)
    rule = line_search(words, advantage, np.random.default_rng(rng))
    return _rule(rule, loss_of(rule, words, advantage))


def _rule(with_intercept: Floats, loss: float, *, proved: bool = False) -> LinearRule:
    scaled = with_intercept / (np.abs(with_intercept[:-1]).max() or 1)
    return LinearRule(scaled[:-1], float(-scaled[-1]), loss, proved or loss == 0)
