"""Rolls and Treves's single-cell information: a binned table, less its first-order bias."""

import numpy as np

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.design import Design
from spikeassay.information.levels import tabulate
from spikeassay.information.tables import plug_in_information

_EPSILON = 1e-6


def rolls_information(values: Array, design: Design, *, n_bins: int = 20) -> Floats:
    """Return the corrected bits of ``(trial, unit)`` responses; NaN for a unit with any below 0."""
    tables = tabulate(bin_responses(np.maximum(values, 0), n_bins), n_bins, design)
    bits = plug_in_information(tables) - first_order_bias(tables)
    # The correction guesses at unseen bins even for a unit that never varies.
    bits[np.ptp(values, axis=0) == 0] = 0
    return np.where(values.min(axis=0) < 0, np.nan, bits)


def bin_responses(values: Array, n_bins: int) -> Ints:
    """Give ``(trial, unit)`` responses their ``(unit, trial)`` bins; bin 0 holds only zeros.

    Small counts get a bin each. Anything else is stretched or squeezed to fill the bins, where
    the original only squeezes, and so puts all rates below 1 in one bin.
    """
    responses = np.array(values.T, np.float64, order="C")
    top = n_bins - 1 - _EPSILON
    largest = responses.max(axis=1)
    rescale = (largest > top) | np.any(responses != np.round(responses), axis=1)
    responses[rescale] *= top / largest[rescale, None]
    return np.ceil(responses - _EPSILON).astype(np.int64)


def first_order_bias(tables: Floats) -> Floats:
    """Return the Panzeri-Treves term C1 in bits, as Rolls's programs compute it."""
    within = relevant_bins(tables.reshape(-1, tables.shape[2])).reshape(tables.shape[:2])
    return bias_from_bins(tables, within)


def bias_from_bins(tables: Floats, within: Ints) -> Floats:
    """Return C1, given the ``(unit, condition)`` numbers of relevant bins."""
    overall = np.count_nonzero(tables.sum(axis=1), axis=1)
    freedom = np.sum(within - 1, axis=1) - (overall - 1)
    return np.asarray(freedom / (2 * np.log(2) * tables.sum(axis=(1, 2))))


def relevant_bins(rows: Floats) -> Ints:
    """Estimate how many bins each ``(row, bin)`` histogram could have filled.

    Empty bins are added while that brings the expected number of occupied bins nearer the
    number seen.
    """
    n, seen = rows.sum(axis=1), np.count_nonzero(rows, axis=1)
    unseen_share = np.log1p(0.8 * seen / n) / n
    row, column = np.nonzero(rows)
    share = (rows[row, column] + 1) / (n + seen)[row]

    def occupied(row: Ints, share: Floats) -> Array:
        return np.bincount(row, 1 - (1 - share) ** n[row], len(rows))

    miss = np.abs(seen - occupied(row, share - _EPSILON * (n / (n + seen))[row]))
    relevant, growing = seen.astype(np.int64), np.ones(len(rows), bool)
    each_unseen = 1 - (1 - unseen_share) ** n
    for extra in range(1, rows.shape[1]):
        expected = occupied(row, (1 - extra * unseen_share[row]) * share) + extra * each_unseen
        growing &= (relevant < rows.shape[1]) & (np.abs(seen - expected) < miss)
        if not growing.any():
            break
        relevant += growing
        miss = np.abs(seen - expected)
        row, share = row[growing[row]], share[growing[row]]
    return np.asarray(relevant)
