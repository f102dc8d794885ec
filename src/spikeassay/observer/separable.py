"""Whether a labelling of the cube is linear."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.observer.cube import all_words, bits_of, require_bits

_MOST_BITS = 12  # the sums of all pairs of words then take 64 MB
_INFEASIBLE = 2  # SciPy's status for a linear program that is proved to have no solution


@dataclass(frozen=True, eq=False)
class Separability:
    """The verdict on one labelling.

    Attributes
    ----------
    n_violations, violation
        Opposite vectors: yes words a, b and no words c, e with a + b = c + e. Their number, and
        the indices (a, b, c, e) of one, or None. Having none is necessary for a linear rule, and
        sufficient up to 8 bits.
    weights, threshold
        A rule that answers yes where ``word @ weights > threshold``; None if there is none.
    """

    n_violations: int
    violation: tuple[int, ...] | None
    weights: Floats | None
    threshold: float | None

    @property
    def separable(self) -> bool:
        """The linear program's final verdict."""
        return self.weights is not None


def separability(labels: ArrayLike) -> Separability:
    """Test whether a linear rule can give a labelling of the cube.

    Parameters
    ----------
    labels
        True or false for each word of up to 12 bits, by index.

    Returns
    -------
    Separability
        The verdict, with a rule or a violation that proves it.

    References
    ----------
    After Iyer and Grzywacz. Their abstract gives no formulas, so the details are our reading.

    Examples
    --------
    >>> sa.observer.separability([False, False, False, True]).separable
    True
    >>> sa.observer.separability([False, True, True, False]).violation
    (1, 2, 0, 3)
    """
    yes = np.asarray(labels, bool)
    n_bits = bits_of(yes)
    require_bits(n_bits, _MOST_BITS, "for the criterion")
    sums = pair_sums(n_bits)
    both = tally(sums, yes) * tally(sums, ~yes)
    if both.any():
        first, second = np.nonzero(np.triu(sums == both.argmax(), 1))
        pairs = [np.flatnonzero(side[first] & side[second])[0] for side in (yes, ~yes)]
        violation = tuple(int(words[pair]) for pair in pairs for words in (first, second))
        return Separability(int(both.sum()), violation, None, None)
    if (rule := separating_rule(yes)) is None:
        return Separability(0, None, None, None)
    return Separability(0, None, rule[:-1], float(-rule[-1]))


def pair_sums(n_bits: int) -> Array:
    """``(word, word)``: the sum of two words as one number in base 3, where nothing carries."""
    codes = (all_words(n_bits) @ 3 ** np.arange(n_bits)).astype(np.int32)
    return np.asarray(codes[:, None] + codes)


def tally(sums: Array, members: Bools) -> Ints:
    """For each sum, the number of pairs of different members that make it."""
    counts = np.bincount(sums[np.ix_(members, members)].ravel(), minlength=sums[-1, -1] + 1)
    return np.asarray(counts // 2)  # which also drops a word paired with itself


def signed_words(yes: Bools) -> Floats:
    """Each word with a closing 1, negated where the label is no."""
    words = np.column_stack([all_words(bits_of(yes)), np.ones(yes.size)])
    return np.asarray(words * np.where(yes, 1, -1)[:, None])


def separating_rule(yes: Bools) -> Floats | None:
    """Solve y·(w·x + b) ≥ 1; return w with b last, or None if that is infeasible."""
    from scipy.optimize import linprog  # slow to load, and the default method needs none

    signed = signed_words(yes)
    solved = linprog(np.zeros(signed.shape[1]), -signed, -np.ones(yes.size), bounds=(None, None))
    if solved.status == _INFEASIBLE:
        return None
    if not solved.success:
        raise RuntimeError(f"The solver could not decide separability: {solved.message}")
    return np.asarray(solved.x)
