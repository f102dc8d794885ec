"""NumPy's ``.npy`` and ``.npz`` files. Nothing is unpickled."""

from collections.abc import Callable
from functools import partial
from math import prod
from pathlib import Path
from typing import IO
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.core.limits import check_bytes
from spikeassay.io.binary import Variable, Variables, kind_of, refusing_damage


def map_array(path: Path, *, limited: bool = True) -> Array:
    """Map a ``.npy`` file read-only. One that is never loaded whole needs no limit on its size."""
    with refusing_damage(path, ".npy file"):
        with path.open("rb") as file:
            shape, dtype = _header(file)
        _check(path, shape if limited else (), dtype, path.stat().st_size)
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def npy_variables(path: Path) -> Variables:
    """The one array of a ``.npy`` file, named as the file is."""
    array = map_array(path)
    return _variables(path.stem, array.shape, array.dtype, lambda: array)


def npz_variables(path: Path) -> Variables:
    """List the arrays of an ``.npz`` file from their headers alone."""
    variables: Variables = {}
    with refusing_damage(path, ".npz file"), ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as file:
                shape, dtype = _header(file)
            load = partial(_unpack, path, member, shape, dtype)
            variables |= _variables(member.filename.removesuffix(".npy"), shape, dtype, load)
    return variables


def _variables(
    name: str, shape: tuple[int, ...], dtype: np.dtype, load: Callable[[], Array]
) -> Variables:
    """The fields of a record array are variables, as those of a struct are."""
    if not dtype.names:
        return {name: Variable(shape, kind_of(dtype), load)}
    return {
        f"{name}.{field}": Variable(
            shape + dtype[field].shape,
            kind_of(dtype[field].base),
            partial(lambda key: load()[key], field),
        )
        for field in dtype.names
    }


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    is_first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)
    return shape, dtype


def _check(place: object, shape: tuple[int, ...], dtype: np.dtype, stored: int) -> None:
    if dtype.hasobject:
        raise InputError(
            f"{place} holds pickled Python objects, which could run code. Save plain arrays: "
            "text as str, and spikes as one array of times and one of unit ids."
        )
    check_bytes(place, prod(shape) * max(dtype.itemsize, 1), stored)


def _unpack(path: Path, member: ZipInfo, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    stored = min(member.compress_size, path.stat().st_size)
    _check(f"{path}, {member.filename}", shape, dtype, stored)
    with refusing_damage(path, ".npz file"), ZipFile(path) as npz, npz.open(member.filename) as f:
        return npy.read_array(f, allow_pickle=False)
