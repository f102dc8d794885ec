"""Whether the order of a table's rows is the order in which its trials ran."""

from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.logbook import note, state_method
from spikeassay.core.responses import CLOCK, TRIAL_NUMBER
from spikeassay.stats.association import crossed, persistence, run_starts

TrialOrder: TypeAlias = Literal["interleaved", "listed"]

_SEAM_Z = 2.5  # under one sorted table in a hundred is taken for drift


def find_clock(responses: xr.DataArray) -> tuple[Floats | None, bool]:
    """Return the trials' times, or else their numbers if they have any, and whether it is times."""
    if CLOCK in responses.coords:
        times = responses.coords.variables[CLOCK].to_numpy()
        # Trials that share one time, such as a stimulus onset within each, carry no order.
        if np.unique(times).size > times.size / 2:
            return times, True
    column = responses.attrs.get(TRIAL_NUMBER)
    return (responses[column].to_numpy() if column in responses.coords else None), False


def settle_order(
    codes: Ints, trials: pd.DataFrame, label: str, given: str | None, *, timed: bool, numbered: bool
) -> Literal["time", "interleaved", "unknown"]:
    """Decide whether the rows stand in time order. They do, unless there is reason to doubt it."""
    if given is not None:
        given = find_name(given, get_args(TrialOrder), what="trial order")
    if given == "interleaved" and not timed:
        return "interleaved"
    if given == "interleaved" and persistence(codes):
        raise InputError(
            f'The trials\' own times show that "{label}" came in blocks. Leave out '
            f"{argument('trial_order', given)}."
        )
    if timed or given is not None:
        return "time"
    if not numbered and is_grouped(codes, trials):
        return "unknown"
    if persistence(codes):
        note(
            f"There are no times, so the {'trial numbers' if numbered else 'rows'} were taken to "
            f"give the trials' order. If they do not, give "
            f"{argument('trial_order', 'interleaved')}."
        )
    return "time"


def describe_unknown_order(withheld: bool) -> None:
    """Say what follows for a table that may have been sorted, or may have run as it is listed."""
    remedy = (
        f"Give the trials' times, or {argument('trial_order', 'interleaved')} or "
        f"{argument('trial_order', 'listed')}."
    )
    if withheld:
        note(
            "The rows are grouped by condition, and the responses drift from each group into the "
            f"next, as if the conditions ran one after another: p values are left empty. {remedy}"
        )
    else:
        note(
            "The rows are grouped by condition. The results hold if the conditions were "
            "interleaved; if they ran one after another, differences cannot be told from drift. "
            f"{remedy}"
        )
        state_method(
            "The order of trials was not known; tests assume that conditions were interleaved."
        )


def is_grouped(codes: Ints, trials: pd.DataFrame) -> bool:
    """Whether the rows look sorted by the label, perhaps within other columns that it crosses."""
    starts, n_conditions = run_starts(codes), codes.max() + 1
    if starts.size == n_conditions:
        return True
    if starts.size > codes.size / 2:
        return False
    cells = np.zeros_like(starts)
    for _, column in trials.items():
        values = pd.factorize(column.astype(str), use_na_sentinel=False)[0]
        changes = run_starts(values)
        # An outer sort key changes only where the label does, and spans most of its conditions.
        if np.isin(changes, starts).all() and starts.size >= changes.size * (n_conditions + 1) / 2:
            cells = crossed(cells, values[starts])
    return bool(crossed(cells, codes[starts]).max() + 1 == starts.size)


def drifts_across_seams(values: Array, codes: Ints) -> bool:
    """Whether ``(trial, unit)`` responses pass gradually from each run of one label to the next.

    If the rows were only sorted, a run's last quarter is no more like the next run than the rest of
    it is. Under drift it is, and so is the next run's first quarter like the one before.
    """
    values = values[:, ~np.isnan(values).any(axis=0)]
    scores = np.sqrt(values) if (values >= 0).all() else values
    scores = scores / np.where((spread := scores.std(axis=0)) > 0, spread, np.inf)
    runs = np.split(scores.astype(np.float64), run_starts(codes)[1:])
    quarters = [max(len(run) // 4, 1) for run in runs]
    means = np.array([run.mean(axis=0) for run in runs])
    firsts = np.array([run[:n].mean(axis=0) for run, n in zip(runs, quarters, strict=True)]) - means
    lasts = np.array([run[-n:].mean(axis=0) for run, n in zip(runs, quarters, strict=True)]) - means
    evidence = np.diff(means, axis=0) * (lasts[:-1] - firsts[1:])
    # The small number keeps rounding error in noise-free responses from counting as evidence.
    return bool(evidence.sum() > _SEAM_Z * np.sqrt(np.sum(evidence**2)) + 1e-6)
