"""Spike trains of many units, stored flat."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError, listed


@dataclass(frozen=True, eq=False, repr=False)
class Spikes:
    """Spike trains. Build them with `from_trains` or `from_events`, which sort and check.

    Attributes
    ----------
    times
        Seconds, unit after unit, ascending within a unit.
    offsets
        Row ``i`` of `units` owns ``times[offsets[i]:offsets[i + 1]]``.
    units
        A row a unit, indexed by the units' own ids; columns such as ``area``.
    observed
        For each unit, the ``(k, 2)`` intervals during which it was recorded. None: throughout.
    trial_ids
        Each spike's trial, if its time counts from that trial's start.
    amplitudes
        Each spike's amplitude, on the sorter's own scale.
    templates
        Mean waveforms ``(unit, sample, channel)``, on the sorter's own scale.
    channel_positions
        ``(channel, 2)``, in µm.
    sample_rate
        The sorter's clock, in Hz.
    """

    times: Floats
    offsets: Ints
    units: pd.DataFrame
    observed: tuple[Floats, ...] | None = None
    trial_ids: Array | None = None
    amplitudes: Array | None = None
    templates: Array | None = None
    channel_positions: Floats | None = None
    sample_rate: float | None = None

    def __post_init__(self) -> None:
        ids = self.units.index
        if ids.has_duplicates:
            repeated = listed(ids[ids.duplicated()].unique())
            raise InputError(f"Unit ids {repeated} occur twice. Give each unit its own id.")

    @classmethod
    def from_trains(
        cls, trains: Mapping[Any, ArrayLike] | Sequence[ArrayLike], **extras: Any
    ) -> Spikes:
        """Build from one array of seconds a unit: a list, or a mapping from unit id."""
        by_id = trains if isinstance(trains, Mapping) else dict(enumerate(trains))
        arrays = [np.asarray(train, np.float64).ravel() for train in by_id.values()]
        extras.setdefault("units", pd.DataFrame(index=list(by_id)))
        offsets = np.cumsum([0, *map(len, arrays)])
        return cls.from_ragged(np.concatenate([np.empty(0), *arrays]), offsets, **extras)

    @classmethod
    def from_events(
        cls,
        times: ArrayLike,
        unit_ids: ArrayLike,
        *,
        units: pd.DataFrame | None = None,
        **extras: Any,
    ) -> Spikes:
        """Build from one time and one unit id a spike, in any order.

        `units` may list units without spikes; by default they are the sorted ids that occur.
        """
        seconds, ids = np.asarray(times, np.float64), np.asarray(unit_ids)
        if seconds.shape != ids.shape:
            raise InputError(
                f"There are {seconds.size:,} spike times but {ids.size:,} unit ids. "
                "Give one id for each spike."
            )
        if units is None:
            units = pd.DataFrame(index=pd.Index(pd.unique(ids)).sort_values())
        rows = units.index.get_indexer(pd.Index(ids, copy=False))
        if rows.size and rows.min() < 0:
            raise InputError(
                f"Units {listed(np.unique(ids[rows < 0]))} have spikes but no row in the table "
                "of units. Add them to it."
            )
        offsets = np.concatenate([[0], np.bincount(rows, minlength=len(units)).cumsum()])
        for name in _PER_SPIKE:
            if extras.get(name) is not None:
                extras[name] = np.asarray(extras[name])[_group(np.arange(rows.size), rows, offsets)]
        return cls.from_ragged(_group(seconds, rows, offsets), offsets, units=units, **extras)

    @classmethod
    def from_ragged(
        cls, times: ArrayLike, offsets: ArrayLike, *, units: pd.DataFrame, **extras: Any
    ) -> Spikes:
        """Build from times that are already grouped by unit. NaN and infinite times are dropped."""
        seconds = np.ascontiguousarray(times, np.float64)
        bounds = np.asarray(offsets, np.int64)
        spikes = cls(seconds, bounds, units.rename_axis("unit"), **extras)
        if _is_clean(seconds, bounds):
            return spikes
        kept = [
            start + np.argsort(train, kind="stable")[np.isfinite(np.sort(train))]
            for start, train in zip(bounds, spikes.trains(), strict=False)
        ]
        return spikes._take_spikes(kept)

    @property
    def n_units(self) -> int:
        """The number of units, silent ones included."""
        return len(self.units)

    @property
    def n_spikes(self) -> Ints:
        """Each unit's number of spikes."""
        return np.diff(self.offsets)

    def train(self, unit: Hashable) -> Floats:
        """Return the spike times of the unit with this id."""
        row = self.units.index.get_indexer(pd.Index([unit]))[0]
        if row < 0:
            raise InputError(f"There is no unit {unit}. The ids are {listed(self.units.index)}.")
        return self.times[self.offsets[row] : self.offsets[row + 1]]

    def trains(self) -> list[Floats]:
        """Return every unit's spike times, as views, in the order of `units`."""
        return [self.times[a:b] for a, b in zip(self.offsets, self.offsets[1:], strict=False)]

    def select(self, keep: ArrayLike) -> Spikes:
        """Keep some units, chosen by a mask over the rows of `units` or by row numbers."""
        rows = np.arange(self.n_units)[np.asarray(keep)]
        if np.array_equal(rows, np.arange(self.n_units)):
            return self
        return replace(
            self._take_spikes([slice(self.offsets[r], self.offsets[r + 1]) for r in rows]),
            units=self.units.iloc[rows],
            observed=None if self.observed is None else tuple(self.observed[r] for r in rows),
            templates=None if self.templates is None else self.templates[rows],
        )

    def _take_spikes(self, by_unit: Sequence[Ints | slice]) -> Spikes:
        taken: dict[str, Any] = {}
        lengths: list[int] = []
        for name in ("times", *_PER_SPIKE):
            if (array := getattr(self, name)) is not None:
                pieces = [array[chosen] for chosen in by_unit]
                taken[name], lengths = np.concatenate([array[:0], *pieces]), list(map(len, pieces))
        return replace(self, offsets=np.cumsum([0, *lengths]), **taken)

    def __repr__(self) -> str:
        return f"<Spikes: {self.n_units:,} units, {self.times.size:,} spikes>"


_PER_SPIKE = ("trial_ids", "amplitudes")


@njit(cache=True, nogil=True)
def _group(values: Array, rows: Array, offsets: Ints) -> Array:
    """Stable counting sort of `values` by `rows`."""
    cursor = offsets[:-1].copy()
    grouped = np.empty_like(values)
    for i in range(rows.size):
        grouped[cursor[rows[i]]] = values[i]
        cursor[rows[i]] += 1
    return grouped


@njit(cache=True, nogil=True)
def _is_clean(times: Floats, offsets: Ints) -> bool:
    """Whether every train is finite and ascending."""
    for unit in range(offsets.size - 1):
        previous = -np.inf
        for i in range(offsets[unit], offsets[unit + 1]):
            if not (times[i] >= previous and abs(times[i]) < np.inf):
                return False
            previous = times[i]
    return True
