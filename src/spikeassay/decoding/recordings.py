"""One recording or several, prepared under their names, and their units by group."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.errors import InputError, find_name
from spikeassay.core.labels import code_labels
from spikeassay.core.logbook import logbook
from spikeassay.core.wording import counted
from spikeassay.stats.controls import Control
from spikeassay.stats.prepare import Data, Label, prepare
from spikeassay.stats.prepared import Prepared

Recordings: TypeAlias = Data | Sequence[Data] | Mapping[str, Data]
"""One recording's responses, or a list or mapping of several recordings'."""

Labels: TypeAlias = Label | Sequence[Any]
"""A trial column's name, one label a trial, or a list of each recording's labels."""

Controls: TypeAlias = Control | Sequence[Any]
"""What `prepare` takes as `control`; for several recordings, also a list of each one's."""


def prepare_each(
    responses: Recordings, label: Labels, period: float | None, control: Controls = None
) -> dict[str, Prepared]:
    """Prepare each recording under its name, which heads its notes. A lone one has the name ""."""
    given: Any = responses
    if isinstance(responses, Sequence) and all(map(_is_recording, responses)):
        given = {str(position): each for position, each in enumerate(responses)}
    if not isinstance(given, Mapping):
        return {"": prepare(given, label, period=period, control=control)}
    labels: Any = [label] * len(given) if label is None or isinstance(label, str) else label
    if not given or len(labels) != len(given):
        raise InputError(
            f"There are {counted(len(given), 'recording')} and {counted(len(labels), 'set')} of "
            "labels. Name a trial column, or give each recording its labels."
        )
    controls: Any = [control] * len(given)
    if isinstance(control, list | tuple) and not any(map(np.isscalar, control)) and control:
        controls = control
    if len(controls) != len(given):
        raise InputError(
            f"There are {counted(len(given), 'recording')} and {counted(len(controls), 'set')} of "
            "controls. Name trial columns, or give each recording its controls."
        )
    prepared = {}
    for name, own, held in zip(given, labels, controls, strict=True):
        with logbook(name):
            prepared[name] = prepare(given[name], own, period=period, control=held)
    return prepared


def _is_recording(item: object) -> bool:
    """Whether an item of a list is a recording, and not one trial of a nested list."""
    is_table = isinstance(item, np.ndarray) and item.ndim > 1
    return is_table or isinstance(item, Prepared | xr.DataArray | pd.DataFrame)


def by_group(
    responses: Recordings,
    label: Labels = None,
    *,
    group: str,
    period: float | None = None,
    control: Controls = None,
) -> dict[str, dict[str, Prepared]]:
    """Split units into groups, as responses that any decoding function takes.

    Units without a group are left out, as are recordings in which a group was never observed.

    Parameters
    ----------
    responses, label, period, control
        As for `decode`.
    group
        A unit column, such as the area. With several recordings it may be ``"recording"``.

    Returns
    -------
    dict
        For each group, its prepared responses by recording. A lone recording has the name ``""``.

    Examples
    --------
    >>> recording = sa.simulate.grating_experiment()
    >>> counts = sa.align(recording.spikes, recording.trials)
    >>> groups = sa.decoding.by_group(counts, "direction", group="area")
    >>> {area: round(sa.decoding.decode(own).accuracy, 2) for area, own in groups.items()}
    {'LM': 0.69, 'V1': 0.97}
    """
    recordings = prepare_each(responses, label, period, control)
    units = pd.concat(
        data.units.assign(recording=name) if name and "recording" not in data.units else data.units
        for name, data in recordings.items()
    )
    column = units[find_name(group, units.columns, what="unit column")]
    coded = code_labels(column.to_numpy(object), name=group)
    codes = np.split(coded.codes, np.cumsum([len(data.units) for data in recordings.values()])[:-1])
    groups: dict[str, dict[str, Prepared]] = {}
    for code, value in enumerate(coded.conditions):
        for (name, data), own in zip(recordings.items(), codes, strict=True):
            if code in own:
                members = data.take_units(np.flatnonzero(own == code))
                if any(members.cohorts()):
                    groups.setdefault(str(value), {})[name] = members
    return groups
