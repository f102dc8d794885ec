"""The unit of the times in a Matlab or NumPy file, which seldom names one."""

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Floats
from spikeassay.core.logbook import note
from spikeassay.core.trials import (
    split_unit,
    start_column,
    stop_column,
    to_seconds,
    trial_id_column,
)
from spikeassay.core.wording import listed
from spikeassay.io import screening
from spikeassay.io.arrays.choice import UnsettledError
from spikeassay.io.arrays.names import EVENT_TIMES
from spikeassay.io.arrays.source import Source

# The median interval between a unit's spikes is some 50 ms, which is 1,500 samples at 30 kHz.
# These limits lie half way, on a log scale, from seconds to ms and from ms to samples.
_LONGEST_IN_SECONDS, _LONGEST_IN_MS = 1.6, 270.0
_OVERRUN = 10  # times that outlast the spikes by this factor cannot be seconds


def likely_unit(intervals: Array) -> str:
    """Say whether the steps between successive spikes look like ``s``, ``ms`` or ``samples``."""
    steps = intervals[intervals > 0]
    typical = np.median(steps) if steps.size else 0
    if typical < _LONGEST_IN_SECONDS:
        return "s"
    return "samples" if typical > _LONGEST_IN_MS and not (steps % 1).any() else "ms"


def spike_seconds(source: Source, stored: Array) -> Floats:
    """Convert spike times, refusing whole numbers too large for seconds if no unit is stated."""
    times, unit = np.asarray(stored, np.float64), source.time_unit
    if unit is None:
        finite = times[np.isfinite(times)]
        latest = finite.max(initial=0)
        if latest > screening.LONGEST_WHOLE_TRIAL and (finite == finite.round()).all():
            # The steps say little where units are mixed, but a session in ms has under 2 x 10^7.
            is_ms = latest < 1e4 or (likely_unit(np.diff(finite)) != "samples" and latest < 2e7)
            is_ms &= source.hints.sample_rate is None
            found = f"holds whole numbers up to {latest:,.0f}"
            raise unit_unknown(source, found, "ms" if is_ms else "samples")
        screening.note_assumed_seconds()
    return to_seconds(times, unit or "s", source.hints.sample_rate, place=source.place)


def unit_unknown(source: Source, found: str, likely: str) -> UnsettledError:
    """Make the refusal of times that cannot be taken for seconds."""
    others = "samples or s" if likely == "ms" else "ms or s"
    return UnsettledError(
        f"{source.place} {found}, which looks like milliseconds or samples. Give "
        f"{argument('time_unit', likely)}, {others}."
    )


def trials_in_seconds(
    source: Source, trials: pd.DataFrame, latest: float, *, within_trials: bool
) -> pd.DataFrame:
    """Convert the trials' times from the source's unit, unless they fit its spikes as seconds.

    `latest` is the last spike, in seconds: of the session or, if `within_trials`, of any trial.
    """
    if (unit := source.time_unit or "s") == "s":
        return trials
    reaches = {}
    for name, column in trials.select_dtypes("number").items():
        if split_unit(name)[1] or name == trial_id_column(trials) or not column.count():
            continue
        is_named = EVENT_TIMES.search(split_unit(name)[0]) or name in (
            start_column(trials),
            stop_column(trials),
        )
        are_distinct = column.nunique() > column.count() / 2
        reach = column.abs().max()
        if within_trials and is_named:
            is_clock = are_distinct and column.dropna().is_monotonic_increasing
            reaches[str(name)] = np.ptp(column.dropna()) / len(trials) if is_clock else reach
        elif not within_trials and are_distinct and (is_named or reach > _OVERRUN * latest):
            reaches[str(name)] = reach
    # Trials may pause for many times their own length.
    if max(reaches.values(), default=0) <= _OVERRUN * latest * (_OVERRUN if within_trials else 1):
        if reaches:
            note(f"Took {listed(reaches)} as seconds, which fit the spike times, and not {unit}.")
        return trials
    note(f"Took {listed(reaches)} to be in {unit}, as the spike times are.")
    rate = source.hints.sample_rate
    stored = {name: trials[name].to_numpy(np.float64, na_value=np.nan) for name in reaches}
    return trials.assign(
        **{name: to_seconds(t, unit, rate, place=source.place) for name, t in stored.items()}
    )
