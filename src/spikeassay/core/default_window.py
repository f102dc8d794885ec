"""The window to use when none is given: one that the trials of every condition fill."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Bools, Floats, Ints
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.labels import code_labels
from spikeassay.core.logbook import note
from spikeassay.core.wording import counted

_RARE = 0.05  # the share of a condition that may be lost to spare all its other trials
_SOONER = 0.9  # of the usual duration; a smaller shortfall just shortens the window
_OUTLYING = 5  # median absolute deviations, which is over three standard deviations
_SELECTIVE = 0.01  # the p value at which a loss of trials falls unevenly on the conditions


def filled_by_all(
    durations: Floats, trials: pd.DataFrame, label: str | None
) -> tuple[float, Bools]:
    """Return the longest time that the trials fill, and which few were cut short and do not count.

    Without a `label`, any column might be it.
    """
    if not (durations > 0).any():
        raise InputError(
            f"No trial ends after its event, so there is no default window. Give "
            f"{argument('window')}."
        )
    lengths = pd.Series(np.log(np.where(durations > 0, durations, np.nan)))
    if label is None:
        conditions = np.zeros(len(trials), np.int64)
        groupings = [pd.factorize(column.astype(str))[0] for _, column in trials.items()]
    else:
        column = trials[find_name(label, trials, what="trial column")]
        conditions = code_labels(column, name=label).codes
        groupings = [conditions]
    # Trials without a label are dropped later, and must not shorten the window before that.
    lengths = lengths.where((conditions >= 0) | (conditions < 0).all())
    least = lengths.groupby(conditions).transform("quantile", _RARE, interpolation="higher")
    short = (lengths < least - np.log(2)).to_numpy() | (durations <= 0)
    shortfall = lengths.median() - lengths
    broken_off = (
        shortfall > max(_OUTLYING * shortfall.abs().median(), -np.log(_SOONER))
    ).to_numpy()
    if broken_off.any() and not any(_is_selective(broken_off, codes) for codes in groupings):
        short |= broken_off
    if short.any():
        note(f"Dropped {counted(short.sum(), 'trial')} that ended far sooner than the rest.")
    return round(float(np.exp(lengths[~short].min())), 9), short


def _is_selective(lost: Bools, codes: Ints) -> bool:
    """Whether some condition would lose more than its share of trials, beyond chance."""
    sizes, losses = np.bincount(codes + 1), np.bincount(codes + 1, lost)
    p_values = bdtrc(losses - 1, sizes, lost.mean())
    whole = (losses == sizes) & (sizes > 1)
    return bool(p_values.min() < _SELECTIVE / sizes.size or whole.any())
