"""What is checked in the spikes of every format: noise clusters and odd times."""

import numpy as np
import pandas as pd

from spikeassay.core.arrays import TEXT, Bools
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import note
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import split_unit
from spikeassay.core.wording import counted, listed

_CURATION_KEYS = ("curation", "quality", "group", "label", "clustergroup", "unitquality")


def noise_column(spikes: Spikes) -> tuple[str, Bools] | None:
    """Return the column that labels some units ``noise``, and which."""
    columns = {split_unit(name)[0]: name for name in spikes.units.select_dtypes(exclude="number")}
    column = next((columns[key] for key in _CURATION_KEYS if key in columns), None)
    if column is None:
        return None
    noise = spikes.units[column].astype(TEXT).str.casefold().eq("noise").to_numpy()
    return (str(column), noise) if noise.any() else None


def without_noise(spikes: Spikes) -> Spikes:
    """Leave out the units that are labelled ``noise``, and say so."""
    if (found := noise_column(spikes)) is None:
        return spikes
    column, noise = found
    if noise.all():
        raise InputError(
            f'Every unit is labelled noise in "{column}". Correct the labels, or read with '
            "keep_noise=True."
        )
    note(
        f"Left out {counted(noise.sum(), 'unit')} labelled noise, with "
        f"{counted(spikes.n_spikes[noise].sum(), 'spike')}: {listed(spikes.units.index[noise])}."
    )
    return spikes.select(~noise)


def trials_lie_apart(spans: pd.DataFrame) -> bool:
    """Whether each trial's spikes come after the last trial's, as those cut from a session do.

    `spans` has the ``min``, ``max`` and ``count`` of each trial's times. Nine trials in ten must,
    and with fewer than three spikes each they could do so by chance.
    """
    first, last = spans.sort_values("min")[["min", "max"]].to_numpy().T
    return bool(spans["count"].median() >= 3 and np.mean(first[1:] > last[:-1]) > 0.9)


def note_assumed_seconds() -> None:
    """Say that the spike times came without a unit."""
    note("The spike times name no unit: took them as seconds.")


def note_dropped_times(n_read: int, spikes: Spikes) -> None:
    """Say how many of the times that were read were not numbers."""
    if lost := n_read - spikes.times.size:
        note(f"Dropped {counted(lost, 'blank, NaN or infinite spike time')}.")


def note_odd_times(spikes: Spikes) -> None:
    """Count negative and duplicate times. Both are kept."""
    negative = sum(np.searchsorted(train, 0.0) for train in spikes.trains())
    if negative and spikes.trial_ids is None:
        note(f"Kept {counted(negative, 'spike')} at negative times.")
    repeats = np.flatnonzero(spikes.times[1:] == spikes.times[:-1]) + 1
    if spikes.trial_ids is not None:
        repeats = repeats[spikes.trial_ids[repeats] == spikes.trial_ids[repeats - 1]]
    if duplicates := np.count_nonzero(~np.isin(repeats, spikes.offsets)):
        note(f"Kept {counted(duplicates, 'duplicate spike')} (same unit, same time).")
