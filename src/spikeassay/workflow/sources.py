"""From the sources and options of a command to each recording's responses."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.align import count_responses, round_width
from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.recording import Recording
from spikeassay.core.responses import CLOCK, make_responses, table_along
from spikeassay.core.spikes import Spikes, join_units
from spikeassay.core.windows import Windows, find_windows
from spikeassay.io import read
from spikeassay.io.tables.packed import split_sheet
from spikeassay.workflow import tensors
from spikeassay.workflow.options import ReadOptions, ResponseOptions
from spikeassay.workflow.selection import Condition, choose, with_tested_columns, with_unit_table

Relabel = Callable[[pd.DataFrame, str], Array]

_MOST_DEFAULT_COUNTS = 2**28  # 1 GiB; only --bin asks for more


@dataclass(frozen=True, eq=False)
class Loaded:
    """One recording's chosen responses; `spikes` and `windows` are None for a table of counts.

    `stored_bins` holds the counts of a source that comes binned in time.
    """

    name: str
    responses: xr.DataArray
    spikes: Spikes | None
    windows: Windows | None
    files: tuple[Path, ...]
    stored_bins: xr.DataArray | None = None

    def binned(self, options: ResponseOptions, most_bins: int) -> xr.DataArray | None:
        """The responses in whole bins of ``--bin``, or of a round width; None without times."""
        most_bins = int(np.clip(_MOST_DEFAULT_COUNTS // self.responses.size, 1, most_bins))
        if self.spikes is None or self.windows is None:
            stored = self.stored_bins
            return None if stored is None else tensors.rebinned(stored, options, most_bins)
        start, stop = self.windows.window
        width = (
            round_width((stop - start) / (most_bins + 0.9)) if options.bin is None else options.bin
        )
        notes = self.responses.attrs["notes"]
        if 0 < width < stop - start:
            end = start + np.floor((stop - start) / width + 1e-6) * width
            if stop - end > 1e-6 * width:
                stop, notes = end, (*notes, f"Bins end at {end:g} s, after the last whole one.")
        windows = replace(self.windows, window=(start, stop))
        counts = count_responses(self.spikes, windows, bin=width, baseline=options.baseline)
        return counts.assign_attrs(notes=notes)


def load(
    sources: Sequence[Path],
    reading: ReadOptions,
    options: ResponseOptions,
    relabel: Relabel | None = None,
) -> list[Loaded]:
    """Read the sources, choose trials and units, and count the responses.

    `relabel` replaces the label column, from the whole trial table and that column's name.
    """
    conditions = [Condition.parse(text) for text in options.where or ()]
    described = [options.label, *filter(None, [options.event])]
    recordings = {
        name: read(source, **asdict(reading), trial_columns=described, waveforms=False)
        for name, source in zip(short_names(sources), sources, strict=True)
    }
    if reading.trials is not None and len(recordings) > 1:
        recordings = {" + ".join(recordings): _recorded_together(recordings)}
    return [
        _select(name, with_tested_columns(recording, conditions), conditions, options, relabel)
        for name, recording in recordings.items()
    ]


def short_names(sources: Sequence[Path]) -> list[str]:
    """Name each source by as few of its last path components as tell them apart."""
    paths = [source.resolve() for source in sources]
    if not paths:
        raise InputError("No source was given. Name a recording's file or folder.")
    if twice := next((path for path in paths if paths.count(path) > 1), None):
        raise InputError(f"{twice} is given twice. Name each source once.")
    stems = [(path.with_suffix("") if path.is_file() else path).parts for path in paths]
    for depth in range(1, max(map(len, stems))):
        names = ["/".join(parts[-depth:]) for parts in stems]
        if len(set(names)) == len(names):
            return names
    return [str(source) for source in sources]


def _select(
    name: str,
    recording: Recording,
    conditions: list[Condition],
    options: ResponseOptions,
    relabel: Relabel | None,
) -> Loaded:
    spikes, counts, files = recording.spikes, recording.responses, recording.files
    notes = list(recording.notes)
    if counts is not None:
        trials, units = table_along(counts, "trial").reset_index(), table_along(counts, "unit")
    elif spikes is not None:
        trials, units = recording.require_trials(), spikes.units
    else:
        raise InputError(f"{name} holds neither spikes nor counts. Name the source that has them.")
    label = find_name(
        options.label,
        trials.columns.drop(CLOCK, errors="ignore") if spikes is None else trials.columns,
        what="trial column",
    )
    if options.unit_table is not None:
        units, added = with_unit_table(units, options.unit_table, name)
        notes, files = [*notes, *added], (*files, split_sheet(options.unit_table)[0])
    rows, columns, chosen = choose(trials, units, conditions, options.units)
    notes += chosen
    if relabel is not None:
        trials = trials.assign(**{label: relabel(trials, label)})
        counts = (
            None
            if counts is None
            else counts.assign_coords({label: ("trial", trials[label].to_numpy())})
        )
    windows = None
    if counts is not None:
        _refuse_windows(name, options, is_binned=counts.ndim == 3)
        counts = counts.assign_coords({str(c): ("unit", units[c].to_numpy()) for c in units})
        counts = counts.isel(trial=rows, unit=columns)
    else:
        assert spikes is not None
        spikes = replace(spikes, units=units)
        windows = find_windows(spikes, trials[rows], window=options.window, event=options.event)
        spikes = spikes.select(columns)
        counts = count_responses(spikes, windows, baseline=options.baseline)
    counts = counts.assign_attrs(notes=(*notes, *counts.attrs.get("notes", ())))
    if counts.ndim == 3:
        stored = tensors.with_bin_times(name, counts, options)
        return Loaded(name, tensors.summed(stored, options), None, None, files, stored)
    return Loaded(name, counts, spikes, windows, files)


def _refuse_windows(name: str, options: ResponseOptions, *, is_binned: bool) -> None:
    for option in ("event",) if is_binned else ("window", "event", "baseline", "bin"):
        if getattr(options, option) is not None:
            raise InputError(
                f"{name} holds counts, not spike times, so --{option} cannot apply. Leave it out."
            )


def _recorded_together(recordings: dict[str, Recording]) -> Recording:
    """Join sources that share their trials, such as two probes, into one population."""
    parts = list(recordings.values())
    notes = tuple(f"{name}: {note}" for name, part in recordings.items() for note in part.notes)
    files = tuple(path for part in parts for path in part.files)
    spikes = [part.spikes for part in parts if part.spikes is not None]
    counts = [part.responses for part in parts if part.responses is not None]

    if len(spikes) == len(parts) and len({s.trial_ids is None for s in spikes}) == 1:
        joined = Spikes.join(dict(zip(recordings, spikes, strict=True)))
        return Recording(joined, parts[0].trials, notes=notes, files=files)
    if len(counts) == len(parts) and all(
        np.array_equal(c["trial"], counts[0]["trial"])
        and c.shape[2:] == counts[0].shape[2:]
        and (c.ndim == 2 or np.array_equal(c["time"], counts[0]["time"]))
        for c in counts
    ):
        trials = table_along(counts[0], "trial")
        clock = trials.pop(CLOCK).to_numpy() if CLOCK in trials else None
        units = join_units(
            {n: table_along(c, "unit") for n, c in zip(recordings, counts, strict=True)}
        )
        time = counts[0]["time"].to_numpy() if "time" in counts[0].coords else None
        responses = make_responses(
            np.concatenate(counts, axis=1), trials, units, clock=clock, time=time
        )
        return Recording(None, trials, responses, notes=notes, files=files)
    raise InputError(
        f"{' and '.join(recordings)} share a trial table but not their kind of data or their "
        "trials, so they cannot be joined. Analyse them apart."
    )
