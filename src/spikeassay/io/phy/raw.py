"""The raw binary that a Phy folder names."""

from contextlib import suppress
from os import PathLike
from pathlib import Path

import numpy as np

from spikeassay.core.errors import InputError
from spikeassay.core.logbook import logbook
from spikeassay.io.phy.folder import read_channels
from spikeassay.io.phy.params import read_params
from spikeassay.io.raw_files import RawBinary, layout


def find_raw(folder: str | PathLike[str]) -> RawBinary | None:
    """Find the file that ``params.py`` names, without looking at its samples as `choose_raw` does.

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
    with suppress(InputError):
        return named_raw(Path(folder))
    return None


def named_raw(folder: Path) -> RawBinary | None:
    """Describe the named file, or return None if it is not there; refuse one that cannot fit."""
    with logbook(private=True):  # reading the sorting gives the same notes
        params = read_params(folder)
    if not (paths := params.raw_files(folder)):
        return None
    n_samples, n_channels, dtype = layout(paths, params.n_channels_dat, params.dtype, params.offset)
    columns, positions = read_channels(folder)
    if columns is None or positions is None or columns.size != len(positions):
        raise InputError(
            f"{folder} does not say which channels of {paths[0].name} were sorted. Copy "
            "channel_map.npy and channel_positions.npy from the sorter's output."
        )
    if not np.isin(columns, np.arange(n_channels)).all():
        raise InputError(
            f"{folder / 'channel_map.npy'} names column {columns.max()}, but {paths[0].name} has "
            f"{n_channels} channels. Correct n_channels_dat in params.py."
        )
    return RawBinary(
        paths, n_samples, n_channels, dtype, params.offset, params.hp_filtered, columns, positions
    )
