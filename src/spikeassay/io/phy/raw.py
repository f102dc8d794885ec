"""The raw binary that a Phy folder names."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from spikeassay.core.arrays import Floats, Ints
from spikeassay.io.phy.folder import read_channels
from spikeassay.io.phy.params import read_params


@dataclass(frozen=True, eq=False)
class RawBinary:
    """Where a recording's samples lie, and how.

    Attributes
    ----------
    paths
        The files, in the order in which they were recorded.
    n_samples, n_channels, dtype, offset
        The length of all files together; their columns, sample type and header bytes.
    hp_filtered
        Whether they are already high-pass filtered.
    channel_map, channel_positions
        The columns that were sorted, and their places in µm.
    """

    paths: tuple[Path, ...]
    n_samples: int
    n_channels: int
    dtype: str
    offset: int
    hp_filtered: bool
    channel_map: Ints
    channel_positions: Floats


def find_raw(folder: str | PathLike[str]) -> RawBinary | None:
    """Find the binary that ``params.py`` names, if it exists and the folder maps its channels."""
    folder = Path(folder)
    params = read_params(folder)
    n_samples = params.n_samples(folder)
    if not (n_samples and params.n_channels_dat and params.dtype):
        return None
    columns, positions = read_channels(folder)
    if columns is None or positions is None or columns.size != len(positions):
        return None
    if not np.isin(columns, np.arange(params.n_channels_dat)).all():
        return None
    return RawBinary(
        params.raw_files(folder),
        n_samples,
        params.n_channels_dat,
        params.dtype,
        params.offset,
        params.hp_filtered,
        columns,
        positions,
    )
