"""The Hamming cube. Word x has the index Σ x_j 2^j."""

import numpy as np
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.core.errors import InputError
from spikeassay.core.kernels import kernel

_MOST_LISTED_BITS = 24  # the list then takes 400 MB
_SHORTEST_VECTOR = 8  # shorter runs of words are not worth a vectorised loop


def require_bits(n_bits: int, most: int, purpose: str, remedy: str = "wider bins") -> None:
    """Refuse words of more than `most` bits."""
    if n_bits > most:
        raise InputError(
            f"Words of {n_bits} bits are too long {purpose}; the limit is {most}. Use {remedy}."
        )


def all_words(n_bits: int) -> Bools:
    """List the words of a cube, by index.

    Parameters
    ----------
    n_bits
        The length of a word; at most 24.

    Returns
    -------
    numpy.ndarray
        ``(word, bit)``, true for a spike. Word x has the index Σ x_j 2^j.

    Examples
    --------
    >>> sa.observer.all_words(2).astype(int).tolist()
    [[0, 0], [1, 0], [0, 1], [1, 1]]
    """
    require_bits(n_bits, _MOST_LISTED_BITS, "to list")
    indices = np.arange(2**n_bits, dtype="<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(indices, axis=1, count=n_bits, bitorder="little").view(bool)


def word_indices(words: Array) -> Ints:
    """The index of each row of ``(trial, bit)``."""
    return np.asarray(words @ (1 << np.arange(words.shape[1])), np.int64)


def bits_of(values: Array) -> int:
    """The number of bits of a cube with one of `values` a word."""
    n_bits = values.shape[-1].bit_length() - 1
    if n_bits < 1 or values.shape[-1] != 2**n_bits:
        raise InputError(
            f"There are {values.shape[-1]:,} values. Give one for each word of a cube: 2, 4, 8, ..."
        )
    return int(n_bits)


def smooth(counts: ArrayLike, epsilon: float) -> Floats:
    """Smooth values on the cube (the last axis) with the kernel ε^D (1 - ε)^(N - D).

    D is the Hamming distance, so this is a Gaussian of width h with ε = 1/(1 + exp(1/2h²)). It
    factors over bits, and takes one pass for each.

    Parameters
    ----------
    counts
        ``(..., word)``: a value for each of the 2^N words, by index.
    epsilon
        The chance that the kernel flips a bit.

    Returns
    -------
    numpy.ndarray
        The smoothed values, with the same shape and the same sum.

    Examples
    --------
    >>> sa.observer.smooth([100, 0, 0, 0], 0.1)
    array([81.,  9.,  9.,  1.])
    """
    smoothed = np.array(counts, np.float64, order="C")
    _butterflies(smoothed.reshape(-1), bits_of(smoothed), epsilon)
    return smoothed


@kernel
def _butterflies(values: Floats, n_bits: int, epsilon: float) -> None:
    """For each bit, let every two words that differ only in it exchange a share `epsilon`."""
    for bit in range(n_bits):
        half = 1 << bit
        if half < _SHORTEST_VECTOR:
            for pair in range(values.size // 2):
                i = np.uint64(pair + (pair & -half))  # `pair` with a zero put in at this bit
                j = i + np.uint64(half)
                flow = epsilon * (values[j] - values[i])
                values[i] += flow
                values[j] -= flow
            continue
        for start in range(0, values.size, 2 * half):
            low, high = values[start : start + half], values[start + half : start + 2 * half]
            for k in range(half):
                flow = epsilon * (high[k] - low[k])
                low[k] += flow
                high[k] -= flow
