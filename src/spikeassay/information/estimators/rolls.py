"""Rolls and Treves's single-cell information: a binned table, less its first-order bias."""

import numpy as np

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.information.estimators.entropy import relevant_bins
from spikeassay.information.estimators.levels import tabulate
from spikeassay.information.estimators.tables import plug_in_information
from spikeassay.stats.design import Design

ROLLS_BINS = 20  # the default of his Matlab programs
EPSILON = 1e-6  # what his programs take for zero


def rolls_information(values: Array, design: Design, *, n_bins: int = ROLLS_BINS) -> Floats:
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
    top = n_bins - 1 - EPSILON
    largest = responses.max(axis=1)
    rescale = (largest > top) | np.any(responses != np.round(responses), axis=1)
    responses[rescale] *= top / largest[rescale, None]
    return np.ceil(responses - EPSILON).astype(np.int64)


def first_order_bias(tables: Floats, relevant: Ints | None = None) -> Floats:
    """Return the Panzeri-Treves term C1 in bits, from `bins_by_stimulus` if that is at hand."""
    within = bins_by_stimulus(tables) if relevant is None else relevant
    overall = np.count_nonzero(tables.sum(axis=1), axis=1)
    degrees_of_freedom = np.sum(within - 1, axis=1) - (overall - 1)
    return np.asarray(degrees_of_freedom / (2 * np.log(2) * tables.sum(axis=(1, 2))))


def bins_by_stimulus(tables: Floats) -> Ints:
    """``(unit, stimulus)``: the number of relevant bins, as Rolls's programs count them."""
    rows = tables.reshape(-1, tables.shape[2])
    return relevant_bins(rows, tables.shape[2], as_rolls=True).reshape(tables.shape[:2])
