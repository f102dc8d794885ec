"""The variables of a Matlab file. A struct's fields are variables too: ``session.spikes.times``.

Arrays keep Matlab's axes.
"""

import struct
import zlib
from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np

from spikeassay.core.limits import check_bytes
from spikeassay.io.arrays.mat_objects import object_variables
from spikeassay.io.arrays.structs import flatten
from spikeassay.io.binary import Variables, refusing_damage

# From MathWorks's description of version 5: types of elements, classes of arrays, and a flag.
_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CONTAINERS, _SPARSE, _FUNCTION, _OPAQUE = (1, 2, 3), 5, 16, 17
_COMPLEX = 0x800


def mat_variables(path: Path) -> Variables:
    """List the variables of a file of version 5 to 7.3."""
    with refusing_damage(path, "Matlab file of version 5 to 7.3"):
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
        if header[124:] in (b"\0\1IM", b"\1\0MI"):
            return _version_5(path, "<" if header.endswith(b"IM") else ">")
        from spikeassay.io.arrays.mat_hdf5 import hdf5_variables

        return hdf5_variables(path)


def _version_5(path: Path, order: str) -> Variables:
    from scipy.io import loadmat

    _check_file(path, order)
    loaded = loadmat(path, appendmat=False)
    # Matlab keeps the content of objects apart, and SciPy hands that over undecoded.
    if "__function_workspace__" in loaded and (decoded := object_variables(path)):
        return decoded
    return {
        name: variable
        for top, value in loaded.items()
        if not top.startswith("__")
        for name, variable in flatten(path, top, value)
    }


def _check_file(path: Path, order: str) -> None:
    """Check every size and type in the file, which SciPy trusts to the point of crashing."""
    content = np.memmap(path, mode="r").data[_HEADER_BYTES:]
    elements = list(_elements(content, order, padded=False))
    sizes = [
        struct.unpack(f"{order}II", zlib.decompressobj().decompress(body[:4096], 8))[1] + 8
        if kind == _COMPRESSED
        else len(body)
        for kind, body in elements
    ]
    check_bytes(path, sum(sizes), len(content))
    for (kind, body), size in zip(elements, sizes, strict=True):
        if kind == _COMPRESSED:
            stream = zlib.decompressobj()
            _check_matrix(memoryview(stream.decompress(body, size + 8))[8:size], order)
        else:
            _check_matrix(body, order)


def _elements(data: memoryview, order: str, *, padded: bool) -> Iterator[tuple[int, memoryview]]:
    """Split a run of tagged elements into their types and bodies."""
    position, tag = 0, f"{order}II"
    while position < len(data):
        kind, size = struct.unpack_from(tag, data, position)
        if kind >> 16:  # up to four bytes share the tag's eight
            yield kind & 0xFFFF, data[position + 4 : position + 4 + (kind >> 16)]
            position += 8
            continue
        if position + 8 + size > len(data):
            raise ValueError("it is cut short")
        yield kind, data[position + 8 : position + 8 + size]
        position += 8 + size + (-size % 8 if padded else 0)


def _check_matrix(body: memoryview, order: str) -> None:
    if not body:
        return
    parts = list(_elements(body, order, padded=True))
    (flags,) = struct.unpack_from(f"{order}I", parts[0][1])
    array_class = flags & 0xFF
    if array_class not in (*_CONTAINERS, _FUNCTION, _OPAQUE):
        n_parts = (6 if array_class == _SPARSE else 4) + bool(flags & _COMPLEX)
        if len(parts) != n_parts or not _PLAIN_TYPES.issuperset([kind for kind, _ in parts]):
            raise ValueError("an array is damaged")
    if array_class < _SPARSE:
        size = prod(struct.unpack(f"{order}{len(parts[1][1]) // 4}i", parts[1][1]))
        if not 0 <= size <= max(len(body), 2**16):
            raise ValueError(f"an array claims {size:,} entries in {len(body):,} bytes")
    for kind, part in parts[3:]:
        if kind == _MATRIX:
            _check_matrix(part, order)
