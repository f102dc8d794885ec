"""Recordings in Matlab and NumPy files: spike times or counts, beside vectors that label them."""

from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.limits import check_size
from spikeassay.core.logbook import note
from spikeassay.core.recording import Recording
from spikeassay.core.responses import TRIAL_ORDER, make_responses
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import split_unit, to_seconds
from spikeassay.core.wording import counted, listed
from spikeassay.io import screening
from spikeassay.io.arrays import layout, tables
from spikeassay.io.arrays.layout import Cells, UnsettledError, leaf
from spikeassay.io.arrays.mat import mat_variables
from spikeassay.io.arrays.npy import npy_variables, npz_variables
from spikeassay.io.binary import Variables
from spikeassay.io.hints import Hints
from spikeassay.io.rolls import ROLLS_VARIABLES, read_infom
from spikeassay.io.tables.counts import join_trials, trial_clock


@dataclass(frozen=True)
class _Source:
    """The variable being read, with the others in its file."""

    path: Path
    variables: Variables
    name: str
    hints: Hints

    @property
    def place(self) -> str:
        return f"{self.path}, {self.name}"

    @property
    def first(self) -> int:
        """Units and trials are numbered as the file's own language indexes them."""
        return int(self.path.suffix.lower() == ".mat")


def list_variables(path: Path) -> Variables:
    """List what a ``.mat``, ``.npy`` or ``.npz`` file holds."""
    listers = {".mat": mat_variables, ".npy": npy_variables, ".npz": npz_variables}
    return listers[path.suffix.lower()](path)


def read_variables(path: Path, hints: Hints) -> Recording:
    """Read the variable that holds the data, with the others as trial and unit columns."""
    variables = list_variables(path)
    if hints.variable is None and variables.keys() & ROLLS_VARIABLES:
        return read_infom(path, variables, hints)
    axes = layout.parse_axes(hints.axes)
    name = layout.choose_variable(path, variables, hints.variable, axes)
    source = _Source(path, variables, name, hints)
    variable = variables[name]
    if axes is None and len(variable.lengths) == 1 and layout.unit_id_variable(variables, name):
        axes = ("spike",) if variable.kind == "numbers" else None
    if variable.kind == "cells":
        recording = _read_cells(source, axes)
    else:
        guess = layout.guess_axes(variables, variable.shape, is_cells=False)
        is_times = guess == ("trial",) and "count" not in name.casefold()
        named = layout.name_axes(
            source.place, variable.shape, axes, ("spike",) if is_times else guess
        )
        recording = (_read_times if "spike" in named else _read_counts)(source, named)
    return replace(recording, files=(path,))


def read_trial_variables(path: Path) -> pd.DataFrame:
    """Make a trial table of a file's vectors, taking the length that most of them share."""
    columns = tables.vectors(list_variables(path), [])
    tally = pd.Series([len(c) for c in columns.values() if len(c) > 1]).value_counts()
    if tally.empty or (tally == tally.max()).sum() > 1:
        raise InputError(
            f"{path} has no one set of vectors with a value a trial. Save only those, or a table."
        )
    chosen = {name: column for name, column in columns.items() if len(column) == tally.index[0]}
    note(f"Took {listed(chosen)} of {path.name} as the trial table.")
    return tables.as_table(chosen, pd.RangeIndex(tally.index[0]))


def _read_cells(source: _Source, axes: tuple[str, ...] | None) -> Recording:
    cells = layout.flatten_cells(source.variables[source.name].load())
    if cells is None:
        raise InputError(
            f"{source.place} has cells that are not vectors of spike times. Name another "
            "variable, or join matrices of counts into one array with cat."
        )
    guess = layout.guess_axes(source.variables, cells.shape, is_cells=True)
    if axes is not None:  # the vectors themselves need no name
        axes = (axes[:-1] if axes[-1] in ("spike", "time") else axes) or None
    if axes is None and guess == ("unit",):
        axes = guess
        note(f"Took each cell of {source.name} as one unit's spike times.")
    named = layout.name_axes(source.place, cells.shape, axes, guess)
    if named.keys() & {"spike", "time"}:
        raise InputError(
            f"{source.place} holds spike times, so it has no time axis. Mend {argument('axes')}."
        )
    return _from_cells(source, cells, named)


def _read_times(source: _Source, axes: dict[str, int]) -> Recording:
    """Read a vector of all spikes, or an array whose trains are padded to one length."""
    variable = source.variables[source.name]
    check_size(source.place, spikes=prod(variable.shape))
    ids = layout.unit_id_variable(source.variables, source.name) if len(axes) == 1 else None
    if ids is not None:
        return _from_events(source, ids)
    values = np.moveaxis(np.atleast_1d(variable.load()), axes["spike"], -1)
    others = {name: axis - (axis > axes["spike"]) for name, axis in axes.items() if name != "spike"}
    rows = values.reshape(-1, values.shape[-1])
    has_nan = np.isnan(rows).any()
    trains = [row[~np.isnan(row)] if has_nan else np.trim_zeros(row, "b") for row in rows]
    if any((train[1:] < train[:-1]).any() for train in trains):
        raise InputError(
            f"{source.place} does not ascend, as one unit's spike times would. Check "
            f'{argument("axes")}, or save each spike\'s unit in a variable "unit" of that length.'
        )
    if padding := values.size - sum(map(len, trains)):
        note(f"Took {counted(padding, 'NaN or closing zero')} as padding.")
    shape = values.shape[:-1] or (1,)
    return _from_cells(source, Cells(trains, np.argwhere(np.ones(shape)), shape), others)


def _from_events(source: _Source, ids_name: str) -> Recording:
    times = source.variables[source.name].load().ravel()
    ids = tables.as_column(source.variables[ids_name].load(), ids_name)
    if ids is None or ids.hasnans:
        raise InputError(f"{source.path}, {ids_name} has blanks. Give every spike a unit.")
    ids = ids.astype(np.int64) if ids.dtype.kind == "f" and (ids % 1 == 0).all() else ids
    others = [name for name, v in source.variables.items() if v.lengths == (times.size,)]
    if trial := next((n for n in others if split_unit(leaf(n))[0].startswith("trial")), None):
        raise InputError(
            f"{source.path} gives each spike a trial, in {trial}. Save the vectors as the columns "
            "unit, trial and time of a table."
        )
    seconds = _seconds(source, times, within_trials=False)
    spikes = Spikes.from_events(seconds, ids, sample_rate=source.hints.sample_rate)
    note(f"Took the units from {ids_name}.")
    screening.note_dropped_times(times.size, spikes)
    return _with_events(source, spikes, tables.vectors(source.variables, others))


def _from_cells(source: _Source, cells: Cells, axes: dict[str, int]) -> Recording:
    factors = pd.DataFrame({n: cells.positions[:, axis] for n, axis in axes.items() if n != "unit"})
    rows = cells.positions[:, axes["unit"]] if "unit" in axes else np.zeros(len(cells.vectors), int)
    n_units, lengths = int(rows.max()) + 1, [len(vector) for vector in cells.vectors]
    check_size(source.place, units=n_units, spikes=sum(lengths))
    stored = np.concatenate([np.empty(0), *(vector for vector in cells.vectors if vector.size)])
    times = _seconds(source, stored, within_trials=not factors.empty)
    columns = tables.vectors(source.variables, [source.name])
    units = tables.unit_table(columns, source.name, n_units, source.first)
    trials, trial_ids = None, None
    if not factors.empty:
        groups = factors.groupby(list(factors.columns))
        if len(factors) != groups.ngroups * n_units:
            raise InputError(
                f"{source.place}: the units do not have the same trials. Check {argument('axes')}, "
                "or save units that were not recorded together in separate files."
            )
        trials = _trials(source, columns, groups.size().index.to_frame(index=False))
        trial_ids = trials["trial"].to_numpy()[groups.ngroup().to_numpy()].repeat(lengths)
    spikes = Spikes.from_events(
        times,
        rows.repeat(lengths) + source.first,
        units=units,
        trial_ids=trial_ids,
        sample_rate=source.hints.sample_rate,
    )
    screening.note_dropped_times(times.size, spikes)
    if trials is None:
        return _with_events(source, spikes, columns)
    spans = (
        pd.Series(spikes.times).groupby(np.asarray(spikes.trial_ids)).agg(["min", "max", "count"])
    )
    if len(spans) >= max(len(trials) / 2, 4) and screening.trials_lie_apart(spans):
        spikes = replace(spikes, trial_ids=None)
        note("The spike times run on one clock: trials need their event times.")
    elif _stated_unit(source) is None and times.max(initial=0) > screening.LONGEST_LIKELY_TRIAL:
        raise _unit_unknown(source, f"reaches {times.max():,.6g} within a trial", "ms")
    return Recording(spikes, _on_spike_clock(source, trials, spikes))


def _trials(source: _Source, columns: tables.Columns, factors: pd.DataFrame) -> pd.DataFrame:
    """Describe the trials by the file's own vectors, and by the trial table if one is given."""
    check_size(source.place, trials=len(factors))
    trials = tables.factor_table(columns, factors, source.first)
    if (given := source.hints.trials) is not None:
        # Positions along an axis are no ids to match by.
        own = trials if "trial" in map(leaf, columns) else trials.drop(columns="trial")
        joined = join_trials(source.path, own, given)
        trials = joined if "trial" in joined else joined.assign(trial=trials["trial"])
    if not trials["trial"].is_unique:
        trials = trials.assign(trial=trials.index + source.first)
    if factors.shape[1] > 1:
        trials.attrs[TRIAL_ORDER] = "interleaved"
    elif "trial" not in map(leaf, columns) and (given is None or "trial" not in given):
        trials.attrs[TRIAL_ORDER] = None  # the numbers are only positions
    return trials


def _stated_unit(source: _Source) -> str | None:
    return source.hints.time_unit or split_unit(leaf(source.name))[1]


def _seconds(source: _Source, stored: Array, *, within_trials: bool) -> Floats:
    times, unit = np.asarray(stored, np.float64), _stated_unit(source)
    if unit is None:
        finite = times[np.isfinite(times)]
        if (
            finite.max(initial=0) > screening.LONGEST_WHOLE_TRIAL
            and (finite == finite.round()).all()
        ):
            likely = "ms" if within_trials and source.hints.sample_rate is None else "samples"
            raise _unit_unknown(source, f"holds whole numbers up to {finite.max():,.0f}", likely)
        screening.note_assumed_seconds()
    return to_seconds(times, unit or "s", source.hints.sample_rate, place=source.place)


def _unit_unknown(source: _Source, found: str, likely: str) -> UnsettledError:
    return UnsettledError(
        f"{source.place} {found}, which looks like milliseconds or samples. Give "
        f"{argument('time_unit', 'ms')}, samples or s.",
        {"time_unit": likely},
    )


def _with_events(source: _Source, spikes: Spikes, columns: tables.Columns) -> Recording:
    """Find the trials of spikes that run on one clock."""
    found = tables.event_tables(columns, spikes.n_units)
    undecided = source.hints.intervals is None and len(found) > 1
    if source.hints.trials is not None or not found or undecided:
        return Recording(spikes, interval_tables=found)
    name = find_name(source.hints.intervals or next(iter(found)), found, what="interval table")
    found[name] = _on_spike_clock(source, found[name], spikes)
    note(f"Took {listed(found[name].columns)} as the trial table.")
    return Recording(spikes, found[name], interval_tables=found)


def _on_spike_clock(source: _Source, trials: pd.DataFrame, spikes: Spikes) -> pd.DataFrame:
    """Convert the event times that make sense in the spikes' unit, and not as seconds."""
    unit, latest = _stated_unit(source) or "s", spikes.times.max(initial=0)
    for name in trials.select_dtypes("number").columns:
        if unit == "s" or split_unit(name)[1] or not tables.EVENT_NAME.search(name.casefold()):
            continue
        stored = trials[name].to_numpy(np.float64)
        seconds = to_seconds(stored, unit, source.hints.sample_rate, place=source.place)
        if trials[name].max() > 10 * latest > pd.Series(seconds).max():
            trials = trials.assign(**{name: seconds})
            note(f"Took {name} to be in {unit}, as the spike times are.")
    return trials


def _read_counts(source: _Source, axes: dict[str, int]) -> Recording:
    variable = source.variables[source.name]
    lengths = {name: (variable.shape or (1,))[axis] for name, axis in axes.items()}
    n_units, n_bins = lengths.pop("unit", 1), lengths.pop("time", 1)
    if not lengths:
        raise InputError(
            f"{source.place} has no axis of trials among {listed(axes)}. Call one trial, or call "
            "an axis of spike times spike."
        )
    n_trials = prod(lengths.values())
    check_size(source.place, units=n_units, trials=n_trials, counts=prod(variable.shape))
    order = [axes[name] for name in (*lengths, "unit", "time") if name in axes]
    stored = np.moveaxis(np.atleast_1d(variable.load()), order, range(len(order)))
    exact = np.float32 if np.can_cast(stored.dtype, np.float32) else np.float64
    values = np.array(stored, exact, order="C").reshape(n_trials, n_units, n_bins)
    if np.isinf(values).any():
        raise InputError(f"{source.place} holds infinite values. Write NaN for what is missing.")
    columns = tables.vectors(
        source.variables, [source.name], [*lengths.values(), n_units, n_bins, n_bins + 1]
    )
    positions = np.indices(tuple(lengths.values())).reshape(len(lengths), -1)
    trials = _trials(source, columns, pd.DataFrame(dict(zip(lengths, positions, strict=True))))
    if (blank := np.isnan(values).all(axis=(1, 2))).any():
        values, trials = values[~blank], trials[~blank]
        note(f"Left out {counted(blank.sum(), 'trial')} with nothing but NaN.")
    responses = make_responses(
        values if n_bins > 1 else values[..., 0],
        trials,
        tables.unit_table(columns, source.name, n_units, source.first),
        clock=trial_clock(trials, source.hints.sample_rate),
        time=_bin_centres(source, columns, n_bins) if n_bins > 1 else None,
    )
    return Recording(trials=trials, responses=responses)


def _bin_centres(source: _Source, columns: tables.Columns, n_bins: int) -> Floats | None:
    if source.hints.time_axis is not None:
        start, width = source.hints.time_axis
        if not (np.isfinite(start) and 0 < width < np.inf):
            raise InputError(
                f"The time axis starts at {start:g} s, with bins of {width:g} s. Give a start and "
                "a positive width."
            )
        return np.round(start + (np.arange(n_bins) + 0.5) * width, 12)
    if (found := tables.bin_times(columns, n_bins)) is None:
        return None
    name, centres = found
    note(f"Took bin times from {name}: the first is centred on {centres[0]:g} s.")
    return centres.round(12)
