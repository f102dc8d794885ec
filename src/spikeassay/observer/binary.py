"""Binned responses as binary words."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Array, Bools, Ints
from spikeassay.core.errors import InputError
from spikeassay.core.responses import BASELINE, ResponsesLike, as_responses
from spikeassay.core.wording import listed

MAX_BITS = 256  # bounds the work of a fit, which has a weight for each bit
_SATURATED = (
    2 / 3
)  # of trials with a spike; about there, a second spike halves Poisson counts better


@dataclass(frozen=True, eq=False)
class Words:
    """One word a trial.

    Attributes
    ----------
    bits
        ``(trial, bit)``: whether each bin held a spike; unit after unit for a group.
    rows
        The positions of these trials in the responses. Unobserved trials are left out.
    crowded
        The number of bins that held more than one spike, which a word does not show.
    more_than
        For each bit, the number of spikes that its bin must exceed: 0, unless `compare` raised it.
    """

    bits: Bools
    rows: Ints
    crowded: int
    more_than: Ints

    @property
    def crowded_share(self) -> float:
        """`crowded`, as a share of all bins."""
        return self.crowded / max(self.bits.size, 1)


def words(responses: ResponsesLike, units: Sequence[Hashable] | None = None) -> Words:
    """Join the bins of one or a few units (by default all) into one binary word a trial.

    Parameters
    ----------
    responses
        ``(trial, unit, time)`` spike counts. A subtracted baseline is added back.
    units
        The ids of the units, in the order in which their bins are joined.

    Returns
    -------
    Words
        The words of the trials on which all of these units were observed.

    Examples
    --------
    >>> words = sa.observer.words([[[2, 0, 1]], [[0, 0, 1]]])
    >>> words.bits.astype(int).tolist(), words.crowded
    ([[1, 0, 1], [0, 0, 1]], 1)
    """
    array = as_responses(responses)
    counts = (array + array[BASELINE]).round() if BASELINE in array.coords else array
    return words_of(counts.to_numpy(), unit_positions(pd.Index(array["unit"].to_numpy()), units))


def unit_positions(ids: pd.Index, units: Sequence[Hashable] | None) -> Ints:
    """Find units by id."""
    positions = np.arange(len(ids)) if units is None else ids.get_indexer(pd.Index(list(units)))
    if not positions.size or positions.min() < 0:
        raise InputError(f"The units ({listed(units or ())}) are not all among {listed(ids)}.")
    return np.asarray(positions, np.int64)


def words_of(counts: Array, columns: Ints, *, halve: bool = False) -> Words:
    """The words of some columns of ``(trial, unit[, time])`` counts.

    A bin that is seldom empty says little by holding a spike. With `halve`, its bit is whether it
    held more than the count that best halves the trials.
    """
    joined = counts[:, columns].reshape(len(counts), -1)
    rows = np.flatnonzero(~np.isnan(joined).any(axis=1))
    joined = joined[rows]
    if np.any(wrong := (joined < 0) | (joined != joined.round())):
        raise InputError(f"A response is {joined[wrong][0]:g}. Give spike counts to make words of.")
    more_than = _halving_counts(joined) if halve else np.zeros(joined.shape[1], np.int64)
    return Words(as_bits(joined > more_than), rows, int(np.count_nonzero(joined > 1)), more_than)


def _halving_counts(counts: Array) -> Ints:
    """For each saturated bin of ``(trial, bin)``, the count that the nearest to half exceed."""
    more_than = np.zeros(counts.shape[1], np.int64)
    spiking = np.count_nonzero(counts, axis=0)
    for column in np.flatnonzero(spiking > _SATURATED * len(counts)):
        levels, n = np.unique(counts[:, column], return_counts=True)
        if levels.size > 1:
            more_than[column] = levels[np.abs(2 * n.cumsum() - len(counts)).argmin()]
    return more_than


def as_bits(values: Words | ArrayLike) -> Bools:
    """Check ``(trial, bit)`` words; anything above zero is a one."""
    bits = values.bits if isinstance(values, Words) else np.asarray(values) > 0
    if bits.ndim != 2 or not 0 < bits.shape[1] <= MAX_BITS:
        raise InputError(
            f"The words have shape {bits.shape}. Give trials x bits, with 1 to {MAX_BITS} bits: "
            "use wider bins or fewer units."
        )
    return bits
