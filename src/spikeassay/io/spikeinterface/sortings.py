"""The files in which SpikeInterface and its sorters keep spikes. All count samples from zero."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import note
from spikeassay.io.arrays.npy import npz_variables
from spikeassay.io.binary import refusing_damage, widened
from spikeassay.io.formats import is_npz_sorting
from spikeassay.io.spikeinterface.store import Store

HERDING_SPIKES = "HS2_sorted.hdf5"


@dataclass(frozen=True, eq=False)
class Saved:
    """A sorting as it is stored: a sample and a row of `ids` for each spike."""

    samples: Array
    rows: Array
    ids: Array
    sample_rate: float | None
    n_segments: int = 1
    columns: dict[str, Any] = field(default_factory=dict)


Loader = Callable[[Path, Store], Saved]


def find_loader(path: Path) -> Loader | None:
    """Return the function that loads the sorting at this very path, if there is one."""
    if path.is_file():
        other = _herding_spikes if path.name == HERDING_SPIKES else None
        return _npz if is_npz_sorting(path) else other
    if (path / "numpysorting_info.json").is_file():
        return _numpy_folder
    if (path / "sorting_cached.npz").is_file():  # up to version 0.98
        return _npz_folder
    return _zarr_group if (path / "spikes" / "sample_index").is_dir() else None


def load_sorting(path: Path, store: Store) -> Saved:
    """Load a path that `find_loader` knows, and check that it is one whole sorting."""
    loader = find_loader(path)
    assert loader is not None
    with refusing_damage(path, "SpikeInterface sorting"):
        saved = loader(path, store)
    if saved.n_segments != 1:
        raise InputError(
            f"{path} has {saved.n_segments} segments, each with its own clock. Save one with "
            "select_segment_sorting, or join them with concatenate_sortings."
        )
    if not saved.samples.size:
        raise InputError(f"{path} holds no spike times. Check that the sorter found any.")
    is_whole = saved.samples.dtype.kind in "iuf" and saved.rows.shape == saved.samples.shape
    if not (is_whole and 0 <= saved.rows.min() <= saved.rows.max() < saved.ids.size):
        raise InputError(f"{path} has spikes of units that it does not list. Save it again.")
    return saved


def _required(store: Store, stem: Path) -> Array:
    if (array := store.array(stem)) is None:
        raise InputError(f"{stem.parent} lacks its array {stem.name}. Copy the whole folder.")
    return array


def _numpy_folder(path: Path, store: Store) -> Saved:
    info, spikes = store.json(path / "numpysorting_info.json"), _required(store, path / "spikes")
    ids = np.array(info["unit_ids"])
    return Saved(
        spikes["sample_index"],
        spikes["unit_index"].astype(np.int64, copy=False),
        ids,
        float(info["sampling_frequency"]),
        info["num_segments"],
        _properties(path, store, ids.size),
    )


def _zarr_group(path: Path, store: Store) -> Saved:
    info, ids = store.attributes(path), _required(store, path / "unit_ids")
    return Saved(
        _required(store, path / "spikes" / "sample_index"),
        _required(store, path / "spikes" / "unit_index").astype(np.int64, copy=False),
        ids,
        float(info["sampling_frequency"]),
        info["num_segments"],
        _properties(path, store, ids.size),
    )


def _npz(path: Path, store: Store) -> Saved:
    store.files.append(path)
    arrays = npz_variables(path)
    ids, labels = arrays["unit_ids"].load(), arrays["spike_labels_seg0"].load()
    return Saved(
        arrays["spike_indexes_seg0"].load(),
        pd.Index(ids).get_indexer(pd.Index(labels)),
        ids,
        float(arrays["sampling_frequency"].load()[0]),
        int(arrays["num_segment"].load()[0]),
    )


def _npz_folder(path: Path, store: Store) -> Saved:
    saved = _npz(path / "sorting_cached.npz", store)
    saved.columns.update(_properties(path, store, saved.ids.size))
    return saved


def _herding_spikes(path: Path, store: Store) -> Saved:
    from spikeassay.io.hdf5 import load_dataset, open_hdf5

    store.files.append(path)
    with open_hdf5(path) as file:
        samples, labels = load_dataset(file["times"]), load_dataset(file["cluster_id"])
        rate = float(load_dataset(file["Sampling"])) if "Sampling" in file else None
    ids, rows = np.unique(labels, return_inverse=True)
    # Cluster -1 gathers the events that belong to no cluster.
    columns = {"curation": np.where(ids < 0, "noise", "unsorted")} if (ids < 0).any() else {}
    return Saved(samples, rows, ids, rate or None, columns=columns)


def _properties(path: Path, store: Store, n_units: int) -> dict[str, Array]:
    """Load the properties that have one number or text a unit."""
    columns = {}
    for entry in sorted((path / "properties").glob("*")):
        name = entry.name.removesuffix(".npy")
        try:
            values = store.array(entry.with_name(name))
        except InputError as error:
            note(f"Skipped a property: {error}")
            continue
        if values is not None and values.shape == (n_units,) and values.dtype.kind in "biufU":
            columns[name] = values if values.dtype.kind == "U" else widened(values)
    return columns
