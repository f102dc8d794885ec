"""Counts in Matlab and NumPy files: an array with axes of trials, units and time bins."""

from math import prod

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Floats
from spikeassay.core.errors import InputError
from spikeassay.core.limits import check_size
from spikeassay.core.logbook import note
from spikeassay.core.plausibility import LONGEST_LIKELY_TRIAL
from spikeassay.core.recording import Recording
from spikeassay.core.responses import make_responses
from spikeassay.core.trials import split_unit, to_seconds
from spikeassay.core.wording import counted, listed
from spikeassay.io.arrays import names, tables
from spikeassay.io.arrays.axes import UNIT_AXES
from spikeassay.io.arrays.source import Source
from spikeassay.io.clocks import trials_in_seconds
from spikeassay.io.tables.counts import trial_clock


def read_counts(source: Source, stored: Array, axes: dict[str, int]) -> Recording:
    """Bring an array to ``(trial, unit[, time])``, and label it."""
    lengths = {name: stored.shape[axis] for name, axis in axes.items()}
    n_bins = lengths.pop("time", 1)
    of_units = {name: lengths.pop(name) for name in list(lengths) if name in UNIT_AXES}
    if not lengths:
        raise InputError(
            f"{source.place} has no axis of trials among {listed(axes)}. Call one trial, or call "
            "an axis of spike times spike."
        )
    n_trials, n_units = prod(lengths.values()), prod(of_units.values())
    check_size(source.place, units=n_units, trials=n_trials)
    order = [axes[name] for name in (*lengths, *of_units, "time") if name in axes]
    exact = np.float32 if np.can_cast(stored.dtype, np.float32) else np.float64
    values = np.array(np.moveaxis(stored, order, range(len(order))), exact, order="C")
    values = values.reshape(n_trials, n_units, n_bins)
    if np.isinf(values).any():
        raise InputError(f"{source.place} holds infinite values. Write NaN for what is missing.")
    wanted = [*lengths.values(), n_units, n_bins, n_bins + 1]
    columns = tables.vectors(source.variables, [source.name], wanted)
    time = _bin_centres(source, columns, n_bins) if n_bins > 1 else None
    columns = {
        name: column
        for name, column in columns.items()
        if not (n_bins > 1 and _is_time_axis(name, column, n_bins))
    }
    trials = source.trials_along(columns, _grid(lengths))
    duration = 1.0 if time is None else np.abs(time).max()
    trials = trials_in_seconds(
        trials,
        unit=source.time_unit or "s",
        sample_rate=source.hints.sample_rate,
        recorded=(0.0, duration),
        within_trials=True,
    )
    if (blank := np.isnan(values).all(axis=(1, 2))).any():
        values, trials = values[~blank], trials[~blank]
        note(f"Left out {counted(blank.sum(), 'trial')} with nothing but NaN.")
    responses = make_responses(
        values if n_bins > 1 else values[..., 0],
        trials,
        source.units(columns, _grid(of_units)),
        clock=trial_clock(trials, source.hints.sample_rate),
        time=time,
    )
    return Recording(trials=trials, responses=responses)


def _grid(lengths: dict[str, int]) -> pd.DataFrame:
    """List every position along these axes."""
    positions = np.indices(tuple(lengths.values())).reshape(len(lengths), prod(lengths.values()))
    return pd.DataFrame(positions.T, columns=list(lengths))


def _is_time_axis(name: str, column: pd.Series, n_bins: int) -> bool:
    is_named = names.TIME_AXIS.fullmatch(names.key(name))
    return bool(is_named and len(column) in (n_bins, n_bins + 1) and tables.even_step(column))


def _bin_centres(source: Source, columns: tables.Columns, n_bins: int) -> Floats | None:
    if source.hints.time_axis is not None:
        start, width = source.hints.time_axis
        if not (np.isfinite(start) and 0 < width < np.inf):
            raise InputError(
                f"The time axis starts at {start:g} s, with bins of {width:g} s. Give a start and "
                "a positive width."
            )
        return np.round(start + (np.arange(n_bins) + 0.5) * width, 12)
    for name, column in columns.items():
        if not _is_time_axis(name, column, n_bins) or not (unit := _unit(source, name, column)):
            continue
        times = to_seconds(column.to_numpy(np.float64), unit, source.hints.sample_rate, place=name)
        width = (times[-1] - times[0]) / (len(times) - 1)
        are_centres = "cent" in names.key(name) or abs(times[0] / width % 1 - 0.5) < 0.01
        shift = 0 if are_centres and len(times) == n_bins else 0.5
        centres: Floats = np.round(times[0] + (np.arange(n_bins) + shift) * width, 12)
        note(f"Took bin times from {name}, in {unit}: the first is centred on {centres[0]:g} s.")
        return centres
    return None


def _unit(source: Source, name: str, column: pd.Series) -> str | None:
    """Find the unit of a time axis; None if it could as well number the bins."""
    step = tables.even_step(column) or 0
    if stated := split_unit(names.leaf(name))[1] or source.hints.time_unit:
        return stated
    if np.ptp(column) > LONGEST_LIKELY_TRIAL and not (step == 1 and column.iloc[0] in (0, 1)):
        return "ms"
    if step < 1:
        return "s"
    note(
        f"{name} runs from {column.iloc[0]:g} to {column.iloc[-1]:g} and names no unit. If those "
        f"are times, give {argument('time_unit', 'ms')} or s."
    )
    return None
