"""Raw recordings on disk: plain binaries, ``.npy`` files and mtscomp's ``.cbin``."""

import json
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError
from spikeassay.core.traces import Rows, Traces
from spikeassay.io.arrays.npy import map_array
from spikeassay.io.binary import refusing_damage


@dataclass(frozen=True, eq=False)
class RawBinary:
    """Where a recording's samples lie, and how.

    Attributes
    ----------
    paths
        The files, in the order in which they were recorded.
    n_samples, n_channels, dtype, offset
        The length of all files together; their columns, sample type and header bytes.
    hp_filtered
        Whether they are already high-pass filtered.
    channel_map, channel_positions
        The columns that were sorted, and their places in µm.
    """

    paths: tuple[Path, ...]
    n_samples: int
    n_channels: int
    dtype: str
    offset: int
    hp_filtered: bool
    channel_map: Ints
    channel_positions: Floats

    def traces(self) -> Traces:
        """Open the files as one recording. Samples are read only when they are asked for."""
        parts = [self._open(path) for path in self.paths]
        data = parts[0] if len(parts) == 1 else _Joined(parts)
        return Traces(data, self.channel_map, self.hp_filtered)

    def _open(self, path: Path) -> Rows:
        if is_compressed(path):
            return _Compressed(path)
        if path.suffix.lower() == ".npy":
            return map_array(path, limited=False)
        length, width, dtype = layout([path], self.n_channels, self.dtype, self.offset)
        with refusing_damage(path, "raw file"):
            return np.memmap(path, dtype, "r", self.offset, (length, width))


def is_compressed(path: Path) -> bool:
    """Whether the file is named as mtscomp names its own."""
    return path.suffix.lower() == ".cbin"


def layout(
    paths: Sequence[Path], n_channels: int | None, dtype: str | None, offset: int
) -> tuple[int, int, str]:
    """Return the files' samples, columns and type. A file's own header outranks the arguments."""
    lengths, kinds = [], set()
    for path in paths:
        with refusing_damage(path, "raw file"):
            length, width, kind = _file_layout(path, n_channels, dtype, offset)
        if kind.kind not in "iuf" or length <= 0 or width <= 0:
            raise InputError(f"{path} holds no samples of type {kind}. Check its description.")
        lengths.append(length)
        kinds.add((width, kind.name if kind.isnative else kind.str))
    if len(kinds) != 1:
        raise InputError(f"The files beside {paths[0]} differ in channels or type. Name one kind.")
    return sum(lengths), *kinds.pop()


def _file_layout(
    path: Path, n_channels: int | None, dtype: str | None, offset: int
) -> tuple[int, int, np.dtype]:
    if is_compressed(path):
        if not (described := path.with_suffix(".ch")).is_file():
            raise InputError(f"{path} is compressed, and needs {described.name}. Put it beside it.")
        header = json.loads(described.read_bytes())
        return int(header["chunk_bounds"][-1]), int(header["n_channels"]), np.dtype(header["dtype"])
    if path.suffix.lower() == ".npy":
        array = map_array(path, limited=False)
        length, width = array.shape
        return length, width, array.dtype
    if not (n_channels and dtype):
        raise InputError(f"Nothing says how to read {path}. Give n_channels_dat and dtype.")
    kind = np.dtype(dtype)
    return (path.stat().st_size - offset) // (n_channels * kind.itemsize), n_channels, kind


class _Compressed:
    """A ``.cbin`` file. mtscomp unpacks a second at a time, and keeps the last few."""

    def __init__(self, path: Path) -> None:
        try:
            import mtscomp
        except ImportError:
            raise InputError(
                f'{path} is compressed. Reading it needs mtscomp: pip install "spikeassay[cbin]".'
            ) from None
        self._path, self._reader = path, mtscomp.Reader()
        weakref.finalize(self, self._reader.close)
        with refusing_damage(path, "compressed raw file"):
            self._reader.open(path)
        self.shape: tuple[int, ...] = self._reader.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Any:
        try:
            return self._reader[rows]
        except (OSError, AssertionError, ValueError) as error:  # mtscomp asserts its sizes
            raise InputError(f"{self._path} is damaged or cut short. Copy it again.") from error


class _Joined:
    """Files that were recorded one after another."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self._parts, self._starts = parts, np.cumsum([0, *map(len, parts)]).tolist()
        self.shape: tuple[int, ...] = (self._starts[-1], parts[0].shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        first, last, _ = rows.indices(len(self))
        pieces: list[Array] = [
            part[max(first - start, 0) : last - start]
            for part, start in zip(self._parts, self._starts, strict=False)
            if start < last and first < start + len(part)
        ]
        return pieces[0] if len(pieces) == 1 else np.concatenate([self._parts[0][:0], *pieces])
