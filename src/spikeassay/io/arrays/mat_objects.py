"""Matlab's tables, strings, categoricals and durations, which the optional mat-io decodes."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import note
from spikeassay.io.arrays.structs import cell_array, flatten, struct_array
from spikeassay.io.binary import Variables, refusing_damage


def object_variables(path: Path, tops: list[str] | None = None) -> Variables | None:
    """List these variables, or all, with objects as plain arrays; None if that cannot be done."""
    try:
        # Importing it switches this option on, which on pandas 2 would alter the caller's tables.
        is_old = pd.__version__.startswith("2.")
        with pd.option_context("future.infer_string", True) if is_old else nullcontext():
            from matio import load_from_mat
    except ImportError:
        note(
            f"{path.name} holds tables, strings or other objects. To read them: "
            'pip install "spikeassay[matlab]".'
        )
        return None
    try:
        with refusing_damage(path, "file of Matlab objects"):
            loaded = load_from_mat(str(path), variable_names=tops)
            fields = _fields({n: v for n, v in loaded.items() if not n.startswith("__")})
    except InputError:  # the plain arrays beside them may be all that is needed
        note(f"The objects in {path.name} could not be decoded, and were left out.")
        return None
    return {n: v for top, value in fields.items() for n, v in flatten(path, top, value)}


def _fields(values: dict[str, Any]) -> dict[str, Any]:
    """A duration becomes seconds, and says so in its name."""
    is_duration = {
        name: isinstance(value, np.ndarray | pd.Series) and value.dtype.kind == "m"
        for name, value in values.items()
    }
    return {name + "_s" * is_duration[name]: _plain(value) for name, value in values.items()}


def _plain(value: Any) -> Any:
    """Lay a value out as SciPy would have, had it been saved as structs, cells and arrays."""
    if isinstance(value, pd.DataFrame):
        table = value if isinstance(value.index, pd.RangeIndex) else value.reset_index()
        return _struct({str(name): cell_array([column], (1, 1)) for name, column in table.items()})
    if isinstance(value, pd.Series | pd.Categorical):
        is_text = pd.api.types.infer_dtype(value) in ("string", "categorical")
        return _words(np.asarray(value, object)) if is_text else _plain(np.asarray(value))
    if type(value) is not np.ndarray:
        return value
    if value.dtype.names:
        return _struct({name: value[name] for name in value.dtype.names})
    if value.dtype == object:
        return cell_array(map(_plain, value.flat), value.shape)
    if value.dtype.kind == "m":
        return value / np.timedelta64(1, "s")
    return _words(value.astype(object)) if value.dtype.kind == "T" else value


def _struct(fields: dict[str, Array]) -> Array:
    shape = next((cells.shape for cells in fields.values()), (0, 0))
    if 0 in shape:
        return np.empty(shape)
    entries = [
        _fields(dict(zip(fields, row, strict=True)))
        for row in zip(*(cells.flat for cells in fields.values()), strict=True)
    ]
    return struct_array({n: cell_array((e.get(n) for e in entries), shape) for n in entries[0]})


def _words(cells: Array) -> Array:
    return np.where(pd.isna(cells), "", cells).astype(str)
