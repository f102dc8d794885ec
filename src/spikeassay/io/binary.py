"""What the binary formats share: named arrays that load on demand, and one answer to damage."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.core.limits import check_bytes

if TYPE_CHECKING:
    import h5py

Kind = Literal["numbers", "text", "cells", "object"]


@dataclass(frozen=True)
class Variable:
    """An array in a file. Cells load as an array of arrays; an object cannot be loaded."""

    shape: tuple[int, ...]
    kind: Kind
    load: Callable[[], Array]

    @property
    def lengths(self) -> tuple[int, ...]:
        """The shape without axes of length one."""
        return tuple(n for n in self.shape if n != 1)


Variables = dict[str, Variable]


def kind_of(dtype: np.dtype) -> Kind:
    """Classify an array that is not a cell array."""
    return "numbers" if dtype.kind in "biuf" else "text" if dtype.kind in "US" else "object"


@contextmanager
def refusing_damage(what: str, remedy: str) -> Iterator[None]:
    """Turn a library's failure on a file into one message: "`what` (cause). `remedy`"."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file fails in any of a dozen ways
        cause = " ".join(str(error).split())[:160].rstrip(".") or type(error).__name__
        raise InputError(f"{what} ({cause}). {remedy}") from error


def load_dataset(dataset: h5py.Dataset) -> Array:
    """Read a whole HDF5 dataset, unless it claims too much or lives in another file."""
    if dataset.nbytes > 2**20 or dataset.external:
        place = f"{dataset.file.filename}, {dataset.name}"
        if dataset.external:
            raise InputError(f"{place} keeps its values in another file. Save them in this one.")
        check_bytes(place, dataset.nbytes, dataset.id.get_storage_size())
    return np.asarray(dataset[()])
