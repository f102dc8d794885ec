"""What NWB and Matlab 7.3 files share: opening HDF5, and reading it with care."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import h5py
import numpy as np

from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.core.limits import check_bytes

Node: TypeAlias = h5py.Group | h5py.Dataset

_SMALL_BYTES = 2**20  # not checked, since a cell array is thousands of such datasets


def open_hdf5(path: Path) -> h5py.File:
    """Open a file to read, though another library has it open or its disk cannot lock it."""
    try:
        return h5py.File(path, "r")  # a process must use one kind of lock, and pynwb uses this
    except OSError:
        return h5py.File(path, "r", locking=False)


def children(group: h5py.Group) -> Iterator[tuple[str, Node]]:
    """Yield a group's own members by name. Links could lead in a circle, or to other files."""
    for name in group:
        if isinstance(group.get(name, getlink=True), h5py.HardLink):
            yield name, group[name]


def place_of(node: Node) -> str:
    """Name a node and its file, for a message."""
    return f"{node.file.filename}, {node.name}"


def load_dataset(dataset: h5py.Dataset) -> Array:
    """Read a whole dataset, unless it claims too much or lives in another file."""
    if dataset.external:
        raise InputError(
            f"{place_of(dataset)} keeps its values in another file. Save them in this one."
        )
    if dataset.nbytes > _SMALL_BYTES:
        check_bytes(place_of(dataset), dataset.nbytes, dataset.id.get_storage_size())
    return np.asarray(dataset[()])
