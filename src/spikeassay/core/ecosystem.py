"""Other packages' objects, in and out. They are known by class name, so none is required."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from spikeassay.core.errors import InputError
from spikeassay.core.spikes import Spikes

SpikesLike: TypeAlias = Any
"""`Spikes`, a pynapple TsGroup, a SpikeInterface sorting or analyzer, Neo spike trains,
or a list or mapping of arrays of seconds."""


def _is(thing: object, package: str, name: str) -> bool:
    return any(
        kind.__name__ == name and kind.__module__.partition(".")[0] == package
        for kind in type(thing).__mro__
    )


def is_one_sorting(thing: object) -> bool:
    """Whether this is one set of spike trains, as opposed to a collection of such sets."""
    return _is(thing, "pynapple", "TsGroup") or not isinstance(thing, Sequence | Mapping)


def as_spikes(spikes: SpikesLike) -> Spikes:
    """Convert to `Spikes`, with such unit ids, unit columns and observed intervals as there are.

    Every function that takes spikes does this itself.

    Parameters
    ----------
    spikes
        A recording, a pynapple TsGroup, a SpikeInterface sorting or analyzer, Neo spike trains, or
        a list or mapping of arrays of seconds.

    Returns
    -------
    Spikes
        The same trains, in seconds.

    Examples
    --------
    >>> sa.as_spikes({"a": [0.3, 0.1], "b": [0.2]}).train("a")
    array([0.1, 0.3])
    """
    if isinstance(held := getattr(spikes, "__dict__", {}).get("spikes"), Spikes):
        return held  # of a recording, an experiment or a merge
    if isinstance(spikes, Spikes):
        return spikes
    if _is(spikes, "pynapple", "TsGroup"):
        return _from_pynapple(spikes)
    if _is(spikes, "spikeinterface", "SortingAnalyzer"):
        return _from_analyzer(spikes)
    if _is(spikes, "spikeinterface", "BaseSorting"):
        return _from_sorting(spikes)
    trains = spikes.spiketrains if _is(spikes, "neo", "Segment") else spikes
    trains = [trains] if _is(trains, "neo", "SpikeTrain") else trains
    if isinstance(trains, Sequence) and trains and all(_is(t, "neo", "SpikeTrain") for t in trains):
        return _from_neo(list(trains))
    each = trains.values() if isinstance(trains, Mapping) else trains
    if isinstance(trains, Sequence | Mapping) and all(np.ndim(train) == 1 for train in each):
        return Spikes.from_trains(trains)
    raise InputError(
        f"A {type(spikes).__name__} is not a set of spike trains. Give what `read` returns, a "
        "pynapple, SpikeInterface or Neo object, or one array of seconds a unit."
    )


def as_trials(trials: Any) -> pd.DataFrame:
    """Convert a trial table, a pynapple IntervalSet or Ts, or event times, to a DataFrame."""
    if isinstance(trials, pd.DataFrame):
        return trials
    if _is(trials, "pynapple", "IntervalSet"):
        table: pd.DataFrame = trials.as_dataframe()
        return table.rename(columns={"start": "start_time", "end": "stop_time"})
    if _is(trials, "quantities", "Quantity"):
        trials = trials.rescale("s").magnitude
    times = trials.t if _is(trials, "pynapple", "Ts") else trials
    try:
        seconds = np.asarray(times, np.float64)
    except (TypeError, ValueError):
        seconds = np.empty((0, 0))
    if seconds.ndim == 2 and seconds.shape[1] == 2:
        return pd.DataFrame(seconds, columns=["start_time", "stop_time"])
    if trials is None or (seconds.ndim > 1 and seconds.shape[1:] != (1,)):
        raise InputError(
            f"The trials are a {type(trials).__name__}. Give a trial table, or event times in "
            "seconds."
        )
    return pd.DataFrame({"start_time": seconds.ravel()})


def _from_pynapple(group: Any) -> Spikes:
    trains = {unit: group[unit].t for unit in group.index}
    support = np.asarray(group.time_support.values, np.float64)
    # Unless told otherwise, pynapple takes first and last spikes for the support.
    ends = np.array([end for train in trains.values() if train.size for end in train[[0, -1]]])
    told = not np.all(np.any(np.abs(support[..., None] - ends) < 1e-5, axis=-1))
    units = pd.DataFrame(group.metadata).drop(columns="rate")
    return Spikes.from_trains(
        trains, units=units, observed=(support,) * len(trains) if told else None
    )


def _from_sorting(sorting: Any, **extras: Any) -> Spikes:
    if (n := sorting.get_num_segments()) != 1:
        raise InputError(
            f"The sorting has {n} segments, each with its own clock. Select one, or concatenate "
            "them."
        )
    properties = {key: sorting.get_property(key) for key in sorting.get_property_keys()}
    units = pd.DataFrame(
        {key: v for key, v in properties.items() if np.ndim(v) == 1}, index=sorting.unit_ids
    )
    trains = [sorting.get_unit_spike_train(unit, return_times=True) for unit in sorting.unit_ids]
    return Spikes.from_trains(
        trains, units=units, sample_rate=float(sorting.sampling_frequency), **extras
    )


def _from_analyzer(analyzer: Any) -> Spikes:
    extras = {"channel_positions": np.asarray(analyzer.get_channel_locations(), np.float64)}
    if analyzer.has_extension("templates"):
        extras["templates"] = analyzer.get_extension("templates").get_data()
    if analyzer.has_extension("spike_amplitudes"):
        by_unit = np.argsort(analyzer.sorting.to_spike_vector()["unit_index"], kind="stable")
        extras["amplitudes"] = np.abs(analyzer.get_extension("spike_amplitudes").get_data())[
            by_unit
        ]
    return _from_sorting(analyzer.sorting, **extras)


def _from_neo(trains: list[Any]) -> Spikes:
    names = pd.Index([train.name for train in trains])
    columns = [{k: v for k, v in train.annotations.items() if np.isscalar(v)} for train in trains]
    units = pd.DataFrame(columns, names if names.is_unique and not names.hasnans else None)
    observed = tuple(
        np.array([[float(t.t_start.rescale("s")), float(t.t_stop.rescale("s"))]]) for t in trains
    )
    return Spikes.from_trains(
        [train.times.rescale("s").magnitude for train in trains], units=units, observed=observed
    )


def to_spikeinterface(spikes: Spikes) -> Any:
    """Make a SpikeInterface sorting.

    Parameters
    ----------
    spikes
        Spike trains with a `sample_rate`. Times are rounded to the nearest sample.

    Returns
    -------
    spikeinterface.core.NumpySorting
        With the unit columns as properties.

    Examples
    --------
    >>> spikes = sa.Spikes.from_trains([[0.1, 0.25]], sample_rate=1000.0)
    >>> sa.to_spikeinterface(spikes).get_unit_spike_train(0)
    array([100, 250])
    """
    if spikes.sample_rate is None:
        raise InputError(
            "SpikeInterface counts samples, and these spikes have no sample rate. Give them one."
        )
    samples = (np.rint(train * spikes.sample_rate).astype(np.int64) for train in spikes.trains())
    trains = dict(zip(spikes.units.index.tolist(), samples, strict=True))
    sorting = import_module("spikeinterface.core").NumpySorting.from_unit_dict(
        trains, spikes.sample_rate
    )
    for name, column in spikes.units.items():
        sorting.set_property(name, np.array(column.tolist()))
    return sorting


def to_pynapple(spikes: Spikes) -> Any:
    """Make a pynapple TsGroup.

    Parameters
    ----------
    spikes
        Spike trains.

    Returns
    -------
    pynapple.TsGroup
        With the unit columns as metadata. Ids that are not whole numbers go into a column ``unit``.

    Examples
    --------
    >>> sa.to_pynapple(sa.Spikes.from_trains({7: [0.1, 0.25]}))[7].t
    array([0.1 , 0.25])
    """
    nap = import_module("pynapple")
    whole = pd.api.types.is_integer_dtype(spikes.units.index)
    units = spikes.units if whole else spikes.units.reset_index()
    support = nap.IntervalSet(spikes.times.min(initial=0), spikes.times.max(initial=1e-6))
    trains = {
        unit: nap.Ts(train, time_support=support)
        for unit, train in zip(units.index, spikes.trains(), strict=True)
    }
    return nap.TsGroup(
        trains, time_support=support, metadata=units.sort_index() if units.shape[1] else None
    )
