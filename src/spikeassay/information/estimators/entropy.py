"""Published estimates of entropy, in bits, from ``(row, bin)`` histograms.

Each takes an `alphabet` too: for every row, the number of bins that a response could fall in.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import digamma, entr, gammaln, polygamma

from spikeassay.core.arrays import Array, Floats, Ints

Entropy = Callable[[Floats, Ints], Floats]

_CONCENTRATIONS = np.exp(np.arange(-16, 12, 0.1))
"""NSB's grid: from priors with practically all mass in one bin, to practically uniform ones."""


def plug_in_entropy(rows: Floats, alphabet: Ints) -> Floats:
    """Return the entropy of the observed frequencies, to which unseen bins add nothing."""
    return np.asarray(entr(rows / rows.sum(axis=1, keepdims=True)).sum(axis=1) / np.log(2))


def miller_madow_entropy(rows: Floats, alphabet: Ints) -> Floats:
    """Add the first-order bias of the bins that were seen (Miller, 1955)."""
    return plug_in_entropy(rows, alphabet) + _bias(rows, np.count_nonzero(rows, axis=1))


def panzeri_treves_entropy(rows: Floats, alphabet: Ints) -> Floats:
    """Add the first-order bias of the bins that could have been (Panzeri and Treves, 1996)."""
    return plug_in_entropy(rows, alphabet) + _bias(rows, relevant_bins(rows, alphabet))


def nsb_entropy(rows: Floats, alphabet: Ints) -> Floats:
    """Return the posterior mean under a prior that is nearly flat in entropy.

    The prior mixes symmetric Dirichlet distributions (Nemenman, Shafee and Bialek, 2002). Their
    concentration is integrated out on a logarithmic grid.
    """
    beta = _CONCENTRATIONS
    counts, which = np.unique(rows, return_inverse=True)
    flat = which.reshape(rows.shape) + counts.size * np.arange(len(rows))[:, None]
    bins_with = np.bincount(flat.ravel(), minlength=len(rows) * counts.size).reshape(len(rows), -1)
    bins_with, counts = bins_with[:, counts > 0].astype(np.float64), counts[counts > 0, None]

    sizes, size_of = np.unique(np.maximum(alphabet, 2), return_inverse=True)
    pseudo = sizes[:, None] * beta
    log_prior = np.log(pseudo * polygamma(1, pseudo + 1) - beta * polygamma(1, beta + 1))
    total = rows.sum(axis=1, keepdims=True) + pseudo[size_of]
    log_weight = (log_prior + gammaln(pseudo))[size_of] - gammaln(total)
    log_weight += bins_with @ (gammaln(counts + beta) - gammaln(beta))
    weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))

    unseen = sizes[size_of, None] - bins_with.sum(axis=1, keepdims=True)
    sums = bins_with @ ((counts + beta) * digamma(counts + beta + 1))
    nats = digamma(total + 1) - (sums + unseen * beta * digamma(beta + 1)) / total
    return np.where(alphabet > 1, np.average(nats, axis=1, weights=weight) / np.log(2), 0)


def relevant_bins(rows: Floats, alphabet: Ints | int, *, as_rolls: bool = False) -> Ints:
    """Count each row's relevant bins: those seen, and as many more as best explain that number.

    Rolls's programs differ from the textbook in an unseen bin's share and in where they start.
    """
    n, seen = rows.sum(axis=1), np.count_nonzero(rows, axis=1)
    row, column = np.nonzero(rows)
    filled = rows[row, column]
    unseen_share, start = 1 - (n / (n + seen)) ** (1 / n), filled / n[row]
    if as_rolls:  # with the constants of his source code
        unseen_share = np.log1p(0.8 * seen / n) / n
        start = (filled + 1 - 1e-6 * n[row]) / (n + seen)[row]
    chance_of_unseen = 1 - (1 - unseen_share) ** n

    def missed(shares: Floats) -> Array:
        return np.bincount(row, (1 - shares) ** n[row], len(rows))

    error = missed(start)
    extra = np.zeros(len(rows), np.int64)
    growing = seen < alphabet
    while growing.any():
        filled, row = filled[growing[row]], row[growing[row]]
        left = (1 - (extra + 1) * unseen_share) / (n + seen)
        next_error = np.abs(missed(left[row] * (filled + 1)) - (extra + 1) * chance_of_unseen)
        growing &= next_error < error
        extra += growing
        growing &= seen + extra < alphabet
        error = next_error
    return np.asarray(seen + extra)


def information_from(entropy: Entropy, tables: Floats, alphabet: Ints) -> Floats:
    """Return H(response) - H(response | condition) of ``(unit, condition, bin)`` tables."""
    n_units, n_conditions, n_bins = tables.shape
    within = entropy(tables.reshape(-1, n_bins), np.repeat(alphabet, n_conditions))
    noise = np.average(within.reshape(n_units, -1), axis=1, weights=tables.sum(axis=2))
    return np.asarray(entropy(tables.sum(axis=1), alphabet) - noise)


def _bias(rows: Floats, n_bins: Ints) -> Floats:
    return np.asarray((n_bins - 1) / (2 * np.log(2) * rows.sum(axis=1)))
