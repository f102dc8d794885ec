"""Matlab files of version 7.3, which are HDF5 with every array's axes reversed."""

from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path

import h5py
import numpy as np

from spikeassay.core.arrays import Array
from spikeassay.core.limits import check_bytes
from spikeassay.io.arrays.mat_objects import object_variables
from spikeassay.io.arrays.structs import cell_array, flatten, struct_array
from spikeassay.io.binary import Kind, Variable, Variables, kind_of, refusing_damage
from spikeassay.io.hdf5 import Node, children, load_dataset, place_of

_UNREADABLE = np.empty(1, "V1")
_DEEPEST = 32  # cells within cells; in a damaged file, one may hold itself


def hdf5_variables(path: Path) -> Variables:
    """List the variables. Only objects, and cells that hold structs, are read for that."""
    variables: Variables = {}
    with h5py.File(path, "r", locking=False) as file:
        with_objects = set()
        for node in _walk(file):
            name, kind = node.name[1:].replace("/", "."), _kind(node)
            content = _first_content(file, node)
            if "MATLAB_object_decode" in content.attrs:
                with_objects.add(name.partition(".")[0])
            if kind == "cells" and _is_struct(content):
                variables.update(flatten(path, name, _value(file, node, [0])))
            else:
                load = partial(_load, path, node.name)
                variables[name] = Variable(_shape(node, kind), kind, load)
        if with_objects:
            _check_whole(file)
    if with_objects and (decoded := object_variables(path, sorted(with_objects))):
        others = {n: v for n, v in variables.items() if n.partition(".")[0] not in with_objects}
        return others | decoded
    return variables


def _check_whole(file: h5py.File) -> None:
    """Objects may refer to any part of the file, and mat-io reads those unchecked."""
    datasets: list[h5py.Dataset] = []
    file.visititems(
        lambda _, node: datasets.append(node) if isinstance(node, h5py.Dataset) else None
    )
    if any(dataset.external for dataset in datasets):
        raise ValueError("it keeps values in another file")
    check_bytes(file.filename, sum(d.nbytes for d in datasets), file.id.get_filesize())


def _first_content(file: h5py.File, node: Node, depth: int = 0) -> Node:
    """Descend through cells to the first thing that is not empty."""
    if _kind(node) == "cells" and not node.attrs.get("MATLAB_empty") and depth < _DEEPEST:
        for ref in load_dataset(node).flat:
            inner = _first_content(file, file[ref], depth + 1)
            if _kind(inner) != "cells" and not inner.attrs.get("MATLAB_empty"):
                return inner
            if _kind(inner) == "cells" and depth + 1 == _DEEPEST:
                raise ValueError("its cells are nested without end")
    return node


def _is_struct(node: Node) -> bool:
    return isinstance(node, h5py.Group) and _is_class(node, b"struct")


def _walk(group: h5py.Group) -> Iterator[Node]:
    for name, node in children(group):
        if name.startswith("#"):  # where Matlab keeps the content of cells and objects
            continue
        if isinstance(node, h5py.Group) and _is_class(node, b"struct", b""):
            yield from _walk(node)
        else:
            yield node


def _is_class(node: Node, *names: bytes) -> bool:
    return np.asarray(node.attrs.get("MATLAB_class", ""), bytes).item().strip() in names


def _kind(node: Node) -> Kind:
    if isinstance(node, h5py.Group):
        if "MATLAB_sparse" not in node.attrs:
            return "object"
        return kind_of(node["data"].dtype) if "data" in node else "numbers"  # none if all are zero
    if "MATLAB_object_decode" in node.attrs:
        return "object"
    if h5py.check_ref_dtype(node.dtype):
        return "cells"
    return "text" if _is_class(node, b"char") else kind_of(node.dtype)


def _shape(node: Node, kind: Kind) -> tuple[int, ...]:
    if "MATLAB_sparse" in node.attrs:
        return int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
    if kind == "object":
        return ()
    if node.attrs.get("MATLAB_empty"):  # it stores its shape in place of values
        return (0, 0)
    return tuple(
        node.shape[-1:] if kind == "text" and _is_class(node, b"char") else node.shape[::-1]
    )


def _load(path: Path, name: str) -> Array:
    with refusing_damage(path, "Matlab file"), h5py.File(path, "r", locking=False) as file:
        return _value(file, file[name], [0])


def _value(file: h5py.File, node: Node, total: list[int]) -> Array:
    """Read a node; `total` counts the bytes of all the cells so far."""
    kind = _kind(node)
    if _is_struct(node):
        return _struct(file, node, total)
    if kind == "object":
        return _UNREADABLE
    if isinstance(node, h5py.Group):
        return _dense(node)
    if node.attrs.get("MATLAB_empty"):
        return np.empty((0, 0), str if kind == "text" else float)
    total[0] += node.nbytes
    check_bytes(file.filename, total[0])
    values = load_dataset(node).T
    if kind == "cells":
        cells = (_value(file, file[ref], total) for ref in values.flat)
        return cell_array(cells, values.shape)
    if kind == "text" and values.dtype.kind == "u":  # Matlab's characters are UTF-16 code units
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in values])
    return values


def _struct(file: h5py.File, group: h5py.Group, total: list[int]) -> Array:
    """In an array of structs, each field is stored as cells that have no class of their own."""
    fields = {}
    for name, node in children(group):
        value = _value(file, node, total)
        is_spread = _kind(node) == "cells" and "MATLAB_class" not in node.attrs
        fields[name] = value if is_spread else cell_array([value], (1, 1))
    return struct_array(fields)


def _dense(node: h5py.Group) -> Array:
    shape = _shape(node, "numbers")
    check_bytes(place_of(node), prod(shape) * 8)
    dense = np.zeros(shape)
    if "data" in node:
        data, rows, starts = (load_dataset(node[part]) for part in ("data", "ir", "jc"))
        dense[rows, np.searchsorted(starts, np.arange(rows.size), "right") - 1] = data
    return dense
