"""The raw binary that a Phy folder names."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from spikeassay.core.arrays import Floats, Ints
from spikeassay.core.logbook import logbook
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
    """Find the binary that ``params.py`` names, if it exists and the folder maps its channels.

    Parameters
    ----------
    folder
        The Phy folder. The binary is sought where ``dat_path`` says, then in and beside it.

    Returns
    -------
    RawBinary or None
        None if the binary, or the folder's channel map or positions, are missing or do not fit.

    Examples
    --------
    >>> sa.io.write_phy(sa.simulate.neurons(3, 10, rng=0), "sorting")
    >>> sa.io.find_raw("sorting") is None
    True
    """
    folder = Path(folder)
    with logbook(private=True):  # reading the sorting gives the same notes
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
