"""Named arrays in one ``.npz`` file, as trained models are kept."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.io.arrays.npy import npz_variables
from spikeassay.io.results.destination import claim_file


def read_arrays(path: str | PathLike[str]) -> dict[str, Array]:
    """Read every array of an ``.npz`` file. Nothing is unpickled.

    Parameters
    ----------
    path
        The file, whatever its suffix.

    Returns
    -------
    dict
        The arrays by name.

    Examples
    --------
    >>> np.savez("model.npz", weights=[0.5, 2.0])
    >>> sa.io.read_arrays("model.npz")
    {'weights': array([0.5, 2. ])}
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    return {name: variable.load() for name, variable in npz_variables(path).items()}


def write_arrays(
    arrays: Mapping[str, Array], path: str | PathLike[str], *, overwrite: bool = False
) -> None:
    """Write an ``.npz`` file under exactly this name, whole or not at all.

    Parameters
    ----------
    arrays
        Plain arrays by name. Nothing is pickled.
    path
        The file. Its folder is made if need be.
    overwrite
        Replace the file if it exists.

    Examples
    --------
    >>> sa.io.write_arrays({"weights": np.array([0.5, 2.0])}, "model.npz")
    >>> list(sa.io.read_arrays("model.npz"))
    ['weights']
    """
    named: dict[str, Any] = {name: np.asarray(array) for name, array in arrays.items()}
    if name := next((name for name, array in named.items() if array.dtype.hasobject), None):
        raise InputError(f'"{name}" holds Python objects, which need a pickle. Give plain arrays.')
    with (
        claim_file(Path(path).expanduser(), overwrite=overwrite) as staged,
        staged.open("wb") as file,
    ):
        np.savez_compressed(file, **named)  # given a name, NumPy would add a suffix to it
