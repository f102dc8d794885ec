"""Named arrays in one ``.npz`` file, as trained models are kept."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.io.arrays.npy import npz_variables
from spikeassay.io.results.folder import SCRATCH, nearest_existing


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


def check_file(path: Path, *, overwrite: bool) -> None:
    """Refuse, before any work is done, a file that could not or should not be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'model.npz'}.")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} exists. Choose another name, or give {argument('overwrite', True)}."
        )
    if not (home := nearest_existing(path.parent)).is_dir():
        raise InputError(f"{home} is a file, so it cannot hold {path.name}. Choose another folder.")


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
    path = Path(path).expanduser()
    check_file(path, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    named: dict[str, Any] = dict(arrays)
    with TemporaryDirectory(prefix=SCRATCH, dir=path.parent) as scratch:
        staged = Path(scratch, "arrays.npz")
        np.savez_compressed(staged, allow_pickle=False, **named)
        staged.replace(path)
