"""Ways to cut responses into the few bins that a table of counts needs."""

import numpy as np

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.information.estimators.rolls import bin_responses

BINNINGS = ("rolls", "equal-width", "equal-count")
MOST_COUNTS = 256  # with more, a bin for each count would make tables large and nearly empty
_ROUNDING = 1e-6  # of a bin's width: a response on an edge must not move with the units of measure


def discretise(values: Array, *, binning: str | None, n_bins: int) -> Ints:
    """Give ``(trial, unit)`` responses their ``(unit, trial)`` bins, counted from 0.

    Each unit is binned on its own, and equal responses always share a bin.

    Parameters
    ----------
    values
        The responses, without NaN.
    binning
        ``"rolls"``: a bin for zero, and equal widths above it. ``"equal-width"``: from the lowest
        response to the highest. ``"equal-count"``: as evenly filled as ties allow, with no bin
        empty. None: a bin for each whole number if a unit `has_counts`, otherwise equal counts.
    n_bins
        The most bins that a binned unit gets.

    Returns
    -------
    numpy.ndarray
        ``(unit, trial)`` whole numbers.

    Examples
    --------
    >>> rates = np.array([[0.0], [0.5], [1.5], [9.0]])
    >>> sa.information.discretise(rates, binning="equal-count", n_bins=2)
    array([[0, 0, 1, 1]])
    """
    require_at_least(2, n_bins=n_bins)
    responses = np.array(values.T, np.float64, order="C")
    if binning is None:
        codes = np.empty(responses.shape, np.int64)
        whole = has_counts(values)
        codes[whole] = responses[whole] - responses[whole].min(axis=1, keepdims=True, initial=0)
        codes[~whole] = _equal_count(responses[~whole], n_bins)
        return codes
    binning = find_name(binning, BINNINGS, what="binning")
    if binning == "equal-count":
        return _equal_count(responses, n_bins)
    if binning == "equal-width":
        return _equal_width(responses, n_bins)
    if responses.min() < 0:
        raise InputError(
            f"Responses go down to {responses.min():g}, and Rolls's bins start at zero. "
            f"Choose {argument('binning', 'equal-count')} or {argument('binning', 'equal-width')}."
        )
    return bin_responses(values, n_bins)


def has_counts(values: Array) -> Bools:
    """Whether each unit's ``(trial, unit)`` responses are whole numbers, few enough to tabulate."""
    span = values.max(axis=0) - values.min(axis=0, initial=0)
    return np.asarray(np.all(values == np.round(values), axis=0) & (span < MOST_COUNTS))


def _equal_width(responses: Floats, n_bins: int) -> Ints:
    above = responses - responses.min(axis=1, keepdims=True)
    span = above.max(axis=1, keepdims=True)
    position = n_bins * above / np.where(span > 0, span, 1)
    return np.asarray(np.minimum(position + _ROUNDING, n_bins - 1), np.int64)


def _equal_count(responses: Floats, n_bins: int) -> Ints:
    codes = np.empty(responses.shape, np.int64)
    for unit, row in enumerate(responses):
        _, index, counts = np.unique(row, return_inverse=True, return_counts=True)
        if counts.size > n_bins:
            # Tied responses all go where the middle one of them belongs.
            bins = (2 * counts.cumsum() - counts) * n_bins // (2 * row.size)
            index = np.unique(bins, return_inverse=True)[1][index]
        codes[unit] = index
    return codes
