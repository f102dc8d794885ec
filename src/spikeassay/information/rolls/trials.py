"""Which trials Rolls's analyses use, and whether they are as many as he advises."""

from dataclasses import replace

import numpy as np

from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.wording import counted, listed
from spikeassay.stats.prepare import Data, Label, Prepared, prepare


def limit_trials(
    responses: Data, label: Label = None, *, min_trials: int = 4, max_trials: int | None = None
) -> Prepared:
    """Keep each stimulus's first `max_trials` trials, then drop stimuli with under `min_trials`.

    These are Rolls's ``max_t`` and ``min_t``. Any analysis takes the result as its responses.
    """
    require_at_least(2, min_trials=min_trials, max_trials=max_trials)
    data = prepare(responses, label)
    design, notes = data.design, list(data.notes)
    keep = np.zeros(design.n_trials, bool)
    for code in range(design.n_conditions):
        keep[np.flatnonzero(design.codes == code)[:max_trials]] = True
    if not keep.all():
        notes.append(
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
        notes.append(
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
        notes=tuple(notes),
    )


def firing(responses: Data, label: Label) -> Prepared:
    """Prepare whole-window responses of zero or more, which is what Rolls's methods take."""
    given = prepare(responses, label)
    data = given.before_subtraction().totals()
    if (negative := data.values < 0).any():
        trial, unit = np.argwhere(negative)[0]
        raise InputError(
            f"Unit {data.units.index[unit]} has a response of {data.values[trial, unit]:g} on "
            f"trial {data.trials.index[trial]}. Rolls's methods need counts or rates of zero or "
            "more: give them without baseline subtraction."
        )
    notes = list(data.notes)
    if given.baseline is not None:
        notes.append("Rolls's methods used the counts before baseline subtraction.")
    if data.design.blocked:
        notes.append("Rolls's methods take trials as independent, so they count any slow drift.")
    return replace(data, notes=tuple(notes))


def shortfall(fewest: int, advised: int, what: str) -> tuple[str, ...]:
    """Say so if `what` rests on fewer trials a stimulus than are advised."""
    note = f"{what} rests on as few as {fewest} trials a stimulus; Rolls advises {advised} or more."
    return (note,) if fewest < advised else ()
