"""The first step of every analysis: code the labels and settle what was observed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.labels import code_labels
from spikeassay.core.logbook import inherit, logged, note, state_method
from spikeassay.core.responses import BASELINE, CLOCK, ResponsesLike, as_responses, table_along
from spikeassay.core.results import notes_as_text
from spikeassay.core.wording import counted, listed
from spikeassay.stats.design import MIN_TRIALS, Design, comes_in_runs
from spikeassay.stats.vanishing import find_absences

Label: TypeAlias = str | ArrayLike | None


@dataclass(frozen=True, eq=False)
class Cohort:
    """Units that were observed on the same trials, with complete data on those.

    Attributes
    ----------
    columns
        The units' positions in `Prepared.units`.
    rows
        The trials' positions in `Prepared.trials`.
    values
        ``(trial, unit[, time])`` without NaN.
    design
        Of these trials; each of its conditions has at least two.
    """

    columns: Ints
    rows: Ints
    values: Array
    design: Design


@dataclass(frozen=True, eq=False, repr=False)
class Prepared:
    """Responses that are ready for any analysis. Pass it in their place to prepare only once.

    Attributes
    ----------
    values
        ``(trial, unit[, time])``, NaN where unobserved; trials in time order if that is known.
    design
        The trials' conditions, and how they may be resampled.
    trials, units
        The tables that describe the rows and columns of `values`.
    rows
        Each trial's position in the responses that were given.
    label
        The label's name.
    period
        180 or 360 if the conditions are angles in degrees.
    time
        Bin centres in seconds, if the responses are binned.
    baseline
        ``(trial, unit)``: what was subtracted from each value, if anything.
    notes, methods
        What was dropped or assumed, and what was done, as sentences.
    """

    values: Array
    design: Design
    trials: pd.DataFrame
    units: pd.DataFrame
    rows: Ints
    label: str
    period: float | None = None
    time: Floats | None = None
    baseline: Array | None = None
    notes: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Prepared: {self.summary}>{notes_as_text(self.notes)}"

    @property
    def summary(self) -> str:
        """The numbers of units, trials and conditions, in a line."""
        sizes = counted(len(self.units), "unit"), counted(self.design.n_trials, "trial")
        return " · ".join([*sizes, f'{self.design.n_conditions:,} values of "{self.label}"'])

    @cached_property
    def observed(self) -> Bools:
        """``(trial, unit)``: whether the whole response is there."""
        missing = np.isnan(self.values)
        return ~(np.any(missing, axis=2) if missing.ndim == 3 else missing)

    def totals(self) -> Prepared:
        """Sum binned responses over time."""
        if self.values.ndim == 2:
            return self
        baseline = None if self.baseline is None else self.baseline * self.values.shape[2]
        return replace(self, values=self.values.sum(axis=2), time=None, baseline=baseline)

    def take_units(self, columns: Ints) -> Prepared:
        """Keep the units at these positions."""
        baseline = None if self.baseline is None else self.baseline[:, columns]
        return replace(
            self, values=self.values[:, columns], units=self.units.iloc[columns], baseline=baseline
        )

    def with_unit_column(self, name: str, values: ArrayLike) -> Prepared:
        """Add a column to `units`."""
        if np.shape(values) != (len(self.units),):
            raise InputError(
                f"There are {len(self.units):,} units but {np.size(values):,} values of {name}. "
                "Give one a unit."
            )
        return replace(self, units=self.units.assign(**{name: np.asarray(values)}))

    def bin_centres(self) -> Floats:
        """Return `time`, for an analysis that needs bins."""
        if self.time is None:
            raise InputError(
                f"The responses are not binned in time. Align them with {argument('bin')}."
            )
        return self.time

    def before_subtraction(self) -> Prepared:
        """Add the baseline back, for measures that need responses of zero or more."""
        if self.baseline is None:
            return self
        baseline = self.baseline if self.values.ndim == 2 else self.baseline[..., None]
        # Only counts have a baseline, so rounding undoes the float32 error exactly.
        return replace(self, values=np.abs(np.round(self.values + baseline)), baseline=None)

    def cohorts(self, most_units: int = 256, *, fewest_conditions: int = 2) -> Iterator[Cohort]:
        """Group units by the trials they were observed on, so that kernels see no NaN.

        Units left with too few conditions are in no cohort. `most_units` cuts large
        groups into tasks; it must not depend on the number of workers.
        """
        observed = self.observed
        by_pattern: dict[bytes, list[int]] = {}
        if observed.all():
            by_pattern[b""] = list(range(len(self.units)))
        else:
            for column, pattern in enumerate(np.packbits(observed, axis=0).T):
                by_pattern.setdefault(pattern.tobytes(), []).append(column)
        for members in by_pattern.values():
            rows, design = self.design.restrict(observed[:, members[0]])
            if design.n_conditions >= fewest_conditions:
                for columns in np.array_split(members, -(-len(members) // most_units)):
                    yield Cohort(columns, rows, self.values.take(columns, axis=1)[rows], design)

    def complete_block(self) -> Cohort:
        """Choose the units and trials of a population analysis, and note what that leaves out."""
        observed = self.observed
        columns = _largest_block(observed, self.design)
        rows, design = self.design.restrict(np.all(observed[:, columns], axis=1))
        if design.n_conditions < 2:
            raise InputError(
                f'No unit was observed on {MIN_TRIALS} trials of two values of "{self.label}". '
                "Check the window against the observed intervals."
            )
        left_out = [
            f"{counted(len(names), noun)} ({listed(names)})"
            for noun, names in (
                ("unit", self.units.index.delete(columns.tolist())),
                ("condition", self.design.conditions.difference(design.conditions, sort=False)),
            )
            if len(names)
        ]
        if rows.size < self.design.n_trials:
            left_out.append(counted(self.design.n_trials - rows.size, "trial"))
        if not left_out:
            return Cohort(columns, rows, self.values, design)
        note(f"Population analyses need complete data, and left out {' and '.join(left_out)}.")
        return Cohort(columns, rows, self.values[np.ix_(rows, columns)], design)


Data: TypeAlias = Prepared | ResponsesLike


@logged
def prepare(responses: Data, label: Label = None, *, period: float | None = None) -> Prepared:
    """Code the labels, settle what was observed, and say how trials may be shuffled and split.

    Every analysis starts with this. Call it yourself to prepare once for several analyses.

    Parameters
    ----------
    responses
        From `align`, or any trials x units (x time) array or DataFrame. NaN means unobserved.
    label
        The name of a trial column, or one label a trial. Prepared responses need none.
    period
        360 or 180 if labels are angles in degrees. Angles a whole period apart are pooled.

    Returns
    -------
    Prepared
        The usable trials with their design. Any analysis takes it in place of the responses.

    Raises
    ------
    InputError
        If the label is missing, continuous or the same on every trial; or if the responses were
        already prepared with another label or period.

    Examples
    --------
    >>> counts = [[1, 0], [5, 2], [2, 1], [6, 0], [3, 3]]
    >>> sa.prepare(counts, ["left", "right", "left", "right", None])
    <Prepared: 2 units · 4 trials · 2 values of "label">
    Note: Dropped 1 trial with no value of "label".
    """
    inherit(responses)
    if isinstance(responses, Prepared):
        _require_prepared_with(responses, label, period)
        return responses
    if isinstance(responses, pd.DataFrame) and isinstance(label, str):
        label = find_name(label, responses.columns, what="column")
        responses, label = responses.drop(columns=label), responses[label]
    array = as_responses(responses)
    trials, units = table_along(array, "trial"), table_along(array, "unit")
    name, labels = _find_labels(trials, label)
    clock = trials[CLOCK].to_numpy() if CLOCK in trials else None
    rows, design = _settle_design(labels, name, period, clock)
    values = array.to_numpy()
    if not np.array_equal(rows, np.arange(len(values))):
        values = values[rows]
    _check_values(values, units)
    prepared = Prepared(
        values,
        design,
        trials.iloc[rows],
        units,
        rows,
        name,
        period,
        time=_bin_centres(array),
        baseline=array[BASELINE].to_numpy()[rows] if BASELINE in array.coords else None,
    )
    # Without a clock the rows stand in for one, unless they were sorted by label.
    in_time_order = clock is not None or not comes_in_runs(design.codes)
    return _settle_observation(prepared, in_time_order)


def _require_prepared_with(data: Prepared, label: Label, period: float | None) -> None:
    """Refuse another label or period: which trials were kept, and their design, depend on both."""
    if period not in (None, data.period):
        raise InputError(
            f"These responses were prepared without {argument('period', period)}. Prepare them "
            "with it."
        )
    if label is None:
        return
    if isinstance(label, str):
        same = label.strip().casefold() == data.label.strip().casefold()
    elif same := np.ndim(label) == 1 and np.size(label) >= data.rows.size:
        # Labels may be those of the trials as given, or of the ones that were kept.
        given = np.asarray(label, object)
        kept = [given[data.rows]] if given.size > data.rows.max() else []
        same = any(
            np.array_equal(code_labels(own, name="", period=data.period).codes, data.design.codes)
            for own in (*kept, given)
        )
    if not same:
        raise InputError(
            f'These responses were prepared for the label "{data.label}", and another was given. '
            "Leave the label out, or give the responses as they were before `prepare`."
        )


def _bin_centres(array: xr.DataArray) -> Floats | None:
    return array["time"].to_numpy().astype(np.float64) if array.ndim == 3 else None


def _find_labels(trials: pd.DataFrame, label: Label) -> tuple[str, ArrayLike]:
    if label is None:
        raise InputError("No label was given. Name a trial column, or give one label a trial.")
    if isinstance(label, str):
        name = find_name(label, trials.columns.drop(CLOCK, errors="ignore"), what="trial column")
        return name, trials[name].to_numpy()
    if np.shape(label) != (len(trials),):
        raise InputError(
            f"The labels have shape {np.shape(label)} but there are {len(trials):,} trials. "
            "Give one label a trial, and responses as trials x units."
        )
    return str(getattr(label, "name", None) or "label"), label


def _settle_design(
    labels: ArrayLike, name: str, period: float | None, clock: Floats | None
) -> tuple[Ints, Design]:
    """Choose the usable trials, in time order, and describe their design."""
    coded = code_labels(labels, name=name, period=period)
    rows = np.flatnonzero(coded.codes >= 0)
    note(*coded.notes)
    if unlabelled := coded.codes.size - rows.size:
        note(f'Dropped {counted(unlabelled, "trial")} with no value of "{name}".')
    if clock is not None:
        rows = rows[np.argsort(clock[rows], kind="stable")]
    labelled = Design(coded.codes[rows], coded.conditions)
    kept, design = labelled.restrict(np.ones(rows.size, bool))
    _check_conditions(labelled, design, name)
    if rare := list(labelled.conditions[labelled.counts < MIN_TRIALS]):
        note(f"Dropped {counted(len(rare), 'condition')} with one trial: {listed(rare)}.")
    # Trials that share one time carry no order, so a table sorted by label would look blocked.
    has_clock = clock is not None and np.unique(clock[rows]).size > rows.size / 2
    if has_clock and comes_in_runs(design.codes):
        design = replace(design, blocked=True)
        _describe_blocks(design, name)
    return rows[kept], design


def _check_conditions(labelled: Design, design: Design, name: str) -> None:
    singles = labelled.n_conditions - design.n_conditions
    numeric = pd.api.types.is_numeric_dtype(labelled.conditions)
    scattered = numeric and labelled.n_conditions > 20 and singles > 0.2 * labelled.n_conditions
    if scattered or singles > max(design.n_trials, 2):
        raise InputError(
            f'"{name}" looks continuous: it has {labelled.n_conditions:,} different values on '
            f"{counted(labelled.n_trials, 'trial')}, and {singles:,} occur only once. Choose a "
            "column of repeated conditions, or cut this one into a few classes."
        )
    if design.n_conditions < 2:
        found = f"only one ({design.conditions[0]})" if design.n_conditions else "none"
        raise InputError(
            f'"{name}" needs two or more conditions with at least {MIN_TRIALS} trials each, and '
            f"has {found}. Choose another label, or keep more trials."
        )


def _describe_blocks(design: Design, name: str) -> None:
    found = f'"{name}" came in {counted(design.replicates.sum(), "block")}'
    state_method("Where conditions came in blocks, cross-validation folds were contiguous in time.")
    if design.testable:
        note(
            f"{found}, so slow drift could pass for coding: tests reorder whole blocks, errors "
            "are taken over blocks, and folds are contiguous."
        )
        state_method("Permutations reordered whole blocks, and standard errors were over blocks.")
    else:
        note(
            f"{found}, too few for any test to tell it from slow drift: p values are left empty, "
            "and the estimates include any drift."
        )
        state_method(
            "Where there were too few blocks to tell the condition from slow drift, no test was "
            "run, and the estimates include any drift."
        )


def _check_values(values: Array, units: pd.DataFrame) -> None:
    if not len(units):
        raise InputError("There are no units to analyse. Check the source and the choice of units.")
    if np.isinf(values).any():
        unit = units.index[np.argwhere(np.isinf(values))[0, 1]]
        raise InputError(f"Unit {unit} has an infinite response. Replace it with NaN, for missing.")


def _settle_observation(prepared: Prepared, in_time_order: bool) -> Prepared:
    values = prepared.values
    if partial := np.count_nonzero(~prepared.observed.all(axis=0)):
        note(
            f"{counted(partial, 'unit')} went unobserved on some trials; those count as missing, "
            "not as zero."
        )
    if in_time_order:
        absent = find_absences(prepared.before_subtraction().totals().values, prepared.design)
        if len(names := prepared.units.index[np.any(absent, axis=0)]):
            values = values.copy()
            values[absent] = np.nan
            note(
                f"{counted(len(names), 'unit')} appeared or vanished mid-recording "
                f"({listed(names)}); the silence before or after counts as missing."
            )
    prepared = replace(prepared, values=values) if values is not prepared.values else prepared
    if not prepared.observed.all():
        state_method(
            "Trials on which a unit was not observed were treated as missing: single-unit analyses "
            "used each unit's own trials, and population analyses a block of complete data."
        )
    return prepared


def _largest_block(observed: Bools, design: Design) -> Ints:
    """Add units greedily, each time the one that costs fewest trials, and keep the best stage.

    A stage that keeps more conditions wins, and then the one with more units x trials.
    """
    lost = np.count_nonzero(~observed, axis=0)
    rows = np.ones(len(observed), bool)
    chosen = np.zeros(observed.shape[1], bool)
    best, best_size = chosen, (-1, -1)
    while not chosen.all():
        dropped = rows & ~observed[:, np.where(chosen, len(rows) + 1, lost).argmin()]
        rows &= ~dropped
        lost -= np.count_nonzero(~observed[dropped], axis=0)
        chosen = lost == 0
        counts = np.bincount(design.codes[rows])
        size = (int(np.sum(counts >= MIN_TRIALS)), int(chosen.sum() * rows.sum()))
        if size > best_size:
            best, best_size = chosen, size
    return np.flatnonzero(best)
