"""Which trials Rolls's analyses use, and whether they are as many as he advises."""

from dataclasses import replace

import numpy as np

from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.logbook import logged, note
from spikeassay.core.wording import counted, listed
from spikeassay.stats.prepare import Data, Label, prepare
from spikeassay.stats.prepared import Prepared


@logged
def limit_trials(
    responses: Data,
    label: Label = None,
    *,
    period: float | None = None,
    min_trials: int = 4,
    max_trials: int | None = None,
) -> Prepared:
    """Keep each stimulus's first `max_trials` trials, then drop stimuli with under `min_trials`.

    Parameters
    ----------
    responses, label, period
        As for `spikeassay.prepare`.
    min_trials
        Rolls's ``min_t``. His manual advises 4 or more.
    max_trials
        Rolls's ``max_t``. By default all trials are kept.

    Returns
    -------
    Prepared
        Any analysis takes it as its responses.

    Examples
    --------
    >>> sa.information.limit_trials(np.ones((20, 3)), np.arange(20) % 2, max_trials=6)
    <Prepared: 3 units · 12 trials · 2 values of "label">
    Note: Kept the first 6 trials of each stimulus, which left out 8 trials.
    """
    require_at_least(2, min_trials=min_trials, max_trials=max_trials)
    data = prepare(responses, label, period=period)
    design = data.design
    keep = np.zeros(design.n_trials, bool)
    for code in range(design.n_conditions):
        keep[np.flatnonzero(design.codes == code)[:max_trials]] = True
    if not keep.all():
        note(
            f"Kept the first {max_trials} trials of each stimulus, which left out "
            f"{counted(np.sum(~keep), 'trial')}."
        )
    counts = np.bincount(design.codes[keep])
    enough = counts >= min_trials
    if enough.sum() < 2:
        raise InputError(
            f"Too few trials: two stimuli need at least {min_trials} each, and the values of "
            f'"{data.label}" have {listed(counts)}. Keep more trials, or lower the minimum.'
        )
    if not enough.all():
        note(
            f'Dropped the values of "{data.label}" with fewer than {min_trials} trials: '
            f"{listed(design.conditions[~enough])}."
        )
    rows, design = design.restrict(keep & enough[design.codes])
    if rows.size == keep.size:
        return data
    return replace(
        data,
        values=data.values[rows],
        design=design,
        trials=data.trials.iloc[rows],
        rows=data.rows[rows],
        baseline=None if data.baseline is None else data.baseline[rows],
    )


def firing(responses: Data, label: Label, period: float | None) -> Prepared:
    """Prepare whole-window responses of zero or more, which is what Rolls's methods take."""
    given = prepare(responses, label, period=period)
    data = given.before_subtraction().totals()
    if (negative := data.values < 0).any():
        trial, unit = np.argwhere(negative)[0]
        raise InputError(
            f"Unit {data.units.index[unit]} has a response of {data.values[trial, unit]:g} on "
            f"trial {data.trials.index[trial]}. Rolls's methods need counts or rates of zero or "
            "more: give them without baseline subtraction."
        )
    if given.baseline is not None:
        note("Rolls's methods used the counts before baseline subtraction.")
    if not data.design.exchangeable:
        note(
            "Rolls's methods take trials as independent and hold nothing fixed, so any slow drift, "
            "and whatever else goes with the label, counts as information."
        )
    return data


def note_few_trials(fewest: int, advised: int, what: str) -> None:
    """Say so if `what` rests on fewer trials a stimulus than are advised."""
    if fewest < advised:
        advice = f"Rolls advises {advised} or more"
        note(f"{what} rests on as few as {fewest} trials a stimulus; {advice}.")
