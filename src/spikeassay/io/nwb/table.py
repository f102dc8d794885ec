"""NWB's tables as its schema defines them, whether h5py or pynwb has opened the file."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from spikeassay.core.arrays import TEXT, Array, Ints
from spikeassay.core.errors import InputError
from spikeassay.io.binary import widened
from spikeassay.io.encoding import to_words
from spikeassay.io.events import as_numbers
from spikeassay.io.hdf5 import load_dataset


@dataclass(frozen=True)
class ElectrodeGroup:
    """A shank or a probe, with the name of the device that it is part of."""

    name: str
    device: str
    location: str


@dataclass(frozen=True, eq=False)
class Column:
    """A ``VectorData``. Nothing is read before it is asked for, since the file may be streamed.

    Attributes
    ----------
    path
        Where it is in the file.
    data
        Anything with a shape and a dtype that can be sliced.
    indices
        The ``VectorIndex`` that makes it ragged, then any index of that index.
    elements
        The values that the codes of an ``EnumData`` stand for.
    resolution
        Of spike times, in seconds.
    table
        Finds the table whose rows a ``DynamicTableRegion`` lists.
    groups
        Finds the electrode group that each value refers to.
    """

    path: str
    data: Any
    indices: Sequence[Column] = ()
    elements: Column | None = None
    resolution: float | None = None
    table: Callable[[], Table] | None = None
    groups: Callable[[], list[ElectrodeGroup | None]] = list

    def __len__(self) -> int:
        return int(self.data.shape[0])

    @property
    def size(self) -> int:
        """The number of values."""
        return int(prod(self.data.shape))

    def load(self) -> Array:
        """Read the values as they are stored."""
        is_hdf5 = isinstance(self.data, h5py.Dataset)
        return load_dataset(self.data) if is_hdf5 else np.asarray(self.data[:])

    def words(self) -> list[str] | None:
        """Read the values as text, if they are text."""
        if self.data.dtype.kind not in "OSUT":
            return None
        items = self.load().ravel().tolist()
        is_text = all(isinstance(item, str | bytes) for item in items)
        return to_words(items, self.path) if is_text else None


@dataclass(frozen=True, eq=False)
class Table:
    """A ``DynamicTable`` at `path` in the file that `source` names."""

    source: str
    path: str
    ids: Column
    columns: Mapping[str, Column]

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    @property
    def place(self) -> str:
        """The table and its file, for a message."""
        return f"{self.source}, {self.path}"

    def index(self) -> pd.Index:
        """Read the rows' ids."""
        return pd.Index(self.ids.words() or self.ids.load().ravel().astype(np.int64))

    def offsets(self, name: str) -> Ints:
        """Return the bounds of each row's share of a column's values."""
        column, place = self.columns[name], f"{self.place}/{name}_index"
        if column.indices and column.indices[0].data.dtype.kind not in "iuf":
            raise InputError(
                f"{place} holds references, as only files from before the release of NWB 2.0 do. "
                "Write the file again with a current pynwb or MatNWB."
            )
        one_a_row = np.arange(min(len(column), len(self) + 1)) + 1
        ends = column.indices[0].load() if column.indices else one_a_row
        offsets = np.concatenate([[0], ends.ravel().astype(np.int64)])
        if offsets.size != len(self) + 1 or (np.diff(offsets) < 0).any():
            raise InputError(
                f"{place} does not divide {len(column):,} values among {len(self):,} rows. The "
                "file is damaged: write it again."
            )
        offsets[offsets > len(column)] = len(column)  # the file may be cut short
        return offsets

    def frame(self, skip: Collection[str] = ()) -> tuple[pd.DataFrame, list[str]]:
        """Read the columns that hold one number or word a row, and name the others."""
        read = {name: self.series(name) for name in self.columns if name not in skip}
        kept = {name: values.array for name, values in read.items() if values is not None}
        numbered = {name: as_numbers(column) for name, column in pd.DataFrame(kept).items()}
        frame = pd.DataFrame(numbered, pd.RangeIndex(len(self))).set_axis(self.index())
        return frame, [name for name in read if name not in kept]

    def series(self, name: str) -> pd.Series | None:
        """Read a column as one value a row, if it can be. Several words are joined by commas."""
        column = self.columns.get(name)
        if column is None or column.size != len(column) or len(column.indices) > 1:
            return None
        if not column.indices:
            return _values(column) if len(column) == len(self) else None
        # Numbers for each spike, such as amplitudes, are too many to read for nothing.
        holds_numbers = column.elements is None and column.data.dtype.kind in "biuf"
        if (holds_numbers and len(column) > len(self)) or (values := _values(column)) is None:
            return None
        try:
            offsets = self.offsets(name)
        except InputError:
            return None
        if values.dtype == TEXT:
            words = values.fillna("").tolist()
            return _text([", ".join(words[a:b]) for a, b in pairwise(offsets)])
        if np.diff(offsets).max(initial=0) > 1:
            return None
        return values.reindex(np.where(np.diff(offsets) == 1, offsets[:-1], -1))


@dataclass(frozen=True, eq=False)
class Contents:
    """An NWB file's name, its tables by path, its electrode groups and the files that hold them."""

    source: str
    tables: Mapping[str, Table]
    groups: Sequence[ElectrodeGroup]
    files: tuple[Path, ...]


def _values(column: Column) -> pd.Series | None:
    if column.elements is not None:
        elements = _values(column.elements)
        return None if elements is None else elements.reindex(column.load().ravel())
    if column.data.dtype.kind not in "biuf":
        return None if (words := column.words()) is None else _text(words)
    values = column.load().ravel()
    is_time = "time" in column.path.rpartition("/")[2]
    if values.dtype.kind == "f" and values.itemsize < 8 and not is_time:
        values = values.astype(str).astype(np.float64)  # so that a contrast of 0.1 stays 0.1
    return pd.Series(widened(values))


def _text(words: list[str]) -> pd.Series:
    return pd.Series([word or None for word in words], dtype=TEXT)
