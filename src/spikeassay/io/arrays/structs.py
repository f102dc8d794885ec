"""Structs as plain variables. A field keeps the nesting of whatever holds its struct.

So ``D(trial).data`` is the cell array ``D.data``, and ``spikes{tetrode}{unit}.time`` is the nested
cell array ``spikes.time``, with None where a cell held no struct.
"""

import re
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.core.limits import check_bytes
from spikeassay.io.binary import Variable, Variables, kind_of, refusing_damage

_INDEX = re.compile(r"[({]([\d, ]+)[)}]")


def flatten(path: Path, name: str, value: Any) -> Iterator[tuple[str, Variable]]:
    """Name every array in a value that is laid out as SciPy loads it."""
    if hasattr(value, "toarray"):

        def dense() -> Array:
            check_bytes(f"{path}, {name}", prod(value.shape) * 8)
            with refusing_damage(f"{path}, {name}", "sparse matrix"):
                columns = value.tocsc()
                columns.check_format()
                return np.asarray(columns.toarray())

        yield name, Variable(value.shape, kind_of(value.dtype), dense)
    elif type(value) is not np.ndarray:  # SciPy's classes for tables, strings and functions
        yield str(name), Variable((), "object", lambda: np.empty(0, "V1"))
    elif structs := list(_structs(value)):
        are_single = all(struct.size == 1 for struct in structs)
        for field in dict.fromkeys(f for struct in structs for f in struct.dtype.names or ()):
            yield from flatten(path, f"{name}.{field}", _field(value, field, are_single))
    else:
        kind = "cells" if value.dtype == object else kind_of(value.dtype)
        yield name, Variable(value.shape, kind, lambda: value)


def cell_array(items: Any, shape: tuple[int, ...]) -> Array:
    """Put each item in a cell, whatever its own shape."""
    return np.fromiter(items, object, prod(shape)).reshape(shape)


def struct_array(fields: dict[str, Array]) -> Array:
    """Make a struct array of one cell array for each field."""
    shape = next((cells.shape for cells in fields.values()), (0, 0))
    struct = np.empty(shape, [(name, object) for name in fields])
    for name, cells in fields.items():
        struct[name] = cells
    return struct


def _structs(value: Any) -> Iterator[Array]:
    """Yield the outermost struct arrays in nested cells."""
    if type(value) is np.ndarray and value.size:
        if value.dtype.names:
            yield value
        elif value.dtype == object:
            for cell in value.flat:
                if type(cell) is np.ndarray and cell.dtype.hasobject:
                    yield from _structs(cell)


def _field(value: Any, field: str, are_single: bool) -> Any:
    if type(value) is not np.ndarray or not value.size:
        return None
    if value.dtype == object:
        return cell_array((_field(cell, field, are_single) for cell in value.flat), value.shape)
    if field not in (value.dtype.names or ()):
        return None
    return value[field].flat[0] if are_single else value[field]


def pick_entry(path: Path, variables: Variables, chosen: str) -> tuple[Variables, str]:
    """Follow Matlab's indices, as in ``data(3).spks``, in every field of that struct or cell.

    Returns the variables, and the chosen name without its indices.
    """
    if chosen in variables or not (indices := _INDEX.findall(chosen)):
        return variables, chosen
    home = _INDEX.sub("", chosen[: list(_INDEX.finditer(chosen))[-1].end()])
    picked: Variables = {}
    for name, variable in variables.items():
        if name != home and not name.startswith(f"{home}."):
            picked[name] = variable
        elif (value := _entry(variable.load(), indices)) is not None:
            picked.update(flatten(path, name, value))
    name = _INDEX.sub("", chosen)
    if name in variables and name not in picked:
        raise InputError(
            f"{path} has no {chosen}: the outer shape of {name} is {variables[name].shape}. Give "
            "an index, from 1, for each cell or struct array on the way."
        )
    return picked, name


def indexed(name: str) -> str:
    """Write the name of a variable's first entry, as `pick_entry` takes it."""
    top, dot, rest = name.partition(".")
    return f'"{top}(1).{rest}"' if dot else f'"{top}{{1}}"'


def _entry(value: Any, indices: list[str]) -> Any:
    for index in indices:
        if not isinstance(value, np.ndarray) or value.dtype != object:
            return None
        place = tuple(int(number) - 1 for number in re.findall(r"\d+", index))
        value = value.ravel("F") if len(place) == 1 else value
        if len(place) != value.ndim or not all(
            0 <= i < n for i, n in zip(place, value.shape, strict=True)
        ):
            return None
        value = value[place]
    return value
