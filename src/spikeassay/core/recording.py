"""What a source holds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from spikeassay.core.errors import InputError
from spikeassay.core.spikes import Spikes
from spikeassay.core.wording import counted, listed

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """Whichever of the three data types a source has.

    Attributes
    ----------
    spikes
        Spike trains.
    trials
        A row a trial, in the file's order.
    responses
        ``(trial, unit[, time])``, from a source that holds counts and no spike times.
    notes
        What the reader dropped or assumed, as sentences.
    files
        The files that were read.
    interval_tables
        Every table in the source that could serve as the trials, by name.
    units
        The table of units, from a source that has neither their spikes nor their counts.
    """

    spikes: Spikes | None = None
    trials: pd.DataFrame | None = None
    responses: xr.DataArray | None = None
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    interval_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    units: pd.DataFrame | None = None

    def __repr__(self) -> str:
        parts = []
        if self.spikes is not None:
            parts.append(f"spikes: {self.spikes!r}")
        if self.responses is not None:
            sizes = (f"{n:,} ({dim})" for dim, n in self.responses.sizes.items())
            parts.append(f"responses: {' x '.join(sizes)}")
        if self.trials is not None:
            parts.append(f"trials: {len(self.trials):,}, with {listed(self.trials.columns, 12)}")
        if self.interval_tables.keys() - {"trials"}:
            parts.append(f"interval_tables: {listed(self.interval_tables)}")
        return "\n  ".join(["Recording", *parts, *(f"note: {note}" for note in self.notes)])

    def require_trials(self) -> pd.DataFrame:
        """Return the trial table, or raise an `InputError` that says how to supply one."""
        if self.trials is not None:
            return self.trials
        source = self.files[0] if self.files else "The recording"
        if self.interval_tables:
            tables = self.interval_tables.items()
            choices = listed((f"{name} ({counted(len(t), 'row')})" for name, t in tables), 20)
            raise InputError(
                f'{source} has no table called "trials", but has {choices}. Choose one with '
                "--intervals NAME, or give a trial table with --trials FILE."
            )
        raise InputError(
            f"{source} comes with no trials. Give a trial table (a row a trial, with its start "
            "time and its label) with --trials FILE."
        )
