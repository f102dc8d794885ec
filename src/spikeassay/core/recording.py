"""What a source holds."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import xarray as xr

from spikeassay.core.spikes import Spikes


@dataclass(frozen=True, eq=False)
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
    """

    spikes: Spikes | None = None
    trials: pd.DataFrame | None = None
    responses: xr.DataArray | None = None
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
