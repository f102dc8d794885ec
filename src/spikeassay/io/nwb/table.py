"""NWB's tables, read straight from HDF5."""

from collections.abc import Collection, Iterator
from itertools import pairwise

import h5py
import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array, Ints
from spikeassay.core.errors import InputError
from spikeassay.io.binary import widened
from spikeassay.io.encoding import to_words
from spikeassay.io.hdf5 import children, load_dataset, place_of


def find_tables(group: h5py.Group) -> Iterator[h5py.Group]:
    """Yield every table below `group`, following no links."""
    for name, child in children(group):
        if isinstance(child, h5py.Group) and name != "specifications":
            if "id" in child and "neurodata_type" in child.attrs:
                yield child
            else:
                yield from find_tables(child)


def load_words(dataset: h5py.Dataset) -> list[str]:
    """Read a dataset of strings."""
    return to_words(load_dataset(dataset).ravel().tolist(), dataset.name)


def ragged_offsets(table: h5py.Group, column: str) -> Ints:
    """Return the bounds of each row's share of a ragged column."""
    place = f"{place_of(table)}/{column}_index"
    index = table.get(f"{column}_index")
    n_rows, n_values = len(table["id"]), len(table[column])
    if index is not None and index.dtype.kind not in "iuf":
        raise InputError(
            f"{place} holds references, as only files from before the release of NWB 2.0 do. "
            "Write the file again with a current pynwb or MatNWB."
        )
    # Without an index each row has one value.
    ends = np.arange(min(n_values, n_rows + 1)) + 1 if index is None else load_dataset(index)
    offsets = np.concatenate([[0], ends.ravel().astype(np.int64)])
    if offsets.size != n_rows + 1 or (np.diff(offsets) < 0).any():
        raise InputError(
            f"{place} does not divide {n_values:,} values among {n_rows:,} rows. The file is "
            "damaged: write it again."
        )
    offsets[offsets > n_values] = n_values  # the file may be cut short
    return offsets


def read_columns(table: h5py.Group, skip: Collection[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """Read the columns that hold one number or word a row, and name the others."""
    ids = table["id"]
    is_named = ids.dtype.kind in "OS"
    index = pd.Index(load_words(ids) if is_named else load_dataset(ids).ravel().astype(np.int64))
    declared = to_words(np.ravel(table.attrs.get("colnames", [])).tolist(), "colnames")
    columns, others = {}, []
    for name in dict.fromkeys([*declared, *table]):
        is_index = name.endswith("_index") and name.removesuffix("_index") in table
        if name == "id" or name in skip or is_index or name not in table:
            continue
        values = _column(table, name)
        if values is None or len(values) != len(index):
            others.append(name)
        else:
            columns[name] = values.array
    return pd.DataFrame(columns, index=index), others


def _column(table: h5py.Group, name: str) -> pd.Series | None:
    dataset = table.get(name)
    if not isinstance(dataset, h5py.Dataset) or not dataset.shape or dataset.size != len(dataset):
        return None
    is_text = h5py.check_string_dtype(dataset.dtype) is not None
    if not (is_text or dataset.dtype.kind in "biuf") or f"{name}_index_index" in table:
        return None
    if f"{name}_index" not in table:
        return _words(load_words(dataset)) if is_text else _numbers(load_dataset(dataset), name)
    if not is_text and len(dataset) > len(table["id"]):
        return None
    try:
        offsets = ragged_offsets(table, name)
    except InputError:
        return None
    if is_text:
        words = load_words(dataset)
        return _words([", ".join(words[a:b]) for a, b in pairwise(offsets)])
    if np.diff(offsets).max(initial=0) > 1:
        return None
    rows = np.where(np.diff(offsets) == 1, offsets[:-1], -1)
    return _numbers(load_dataset(dataset), name).reindex(rows)


def _words(words: list[str]) -> pd.Series:
    column = pd.Series([word or None for word in words], dtype="str")
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.count() == column.count() > 0 else column


def _numbers(values: Array, name: str) -> pd.Series:
    values = values.ravel()
    if values.dtype.kind == "f" and values.itemsize < 8 and "time" not in name:
        values = values.astype(str).astype(np.float64)  # so that a contrast of 0.1 stays 0.1
    return pd.Series(widened(values))
