"""Nested cell arrays, laid flat or stacked into one array."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from spikeassay.core.arrays import Array, Ints
from spikeassay.core.limits import check_size

_ENOUGH = 200  # cells to judge the rest by


@dataclass(frozen=True, eq=False)
class Cells:
    """Nested cells laid flat: each array, and its position along every axis."""

    arrays: list[Array]
    positions: Ints
    shape: tuple[int, ...]

    @property
    def sizes(self) -> Ints:
        """The number of values in each cell."""
        return np.fromiter((array.size for array in self.arrays), np.int64, len(self.arrays))

    @property
    def are_numbers(self) -> bool:
        """Whether the cells hold numbers, and some do."""
        kinds = {array.dtype.kind for array in self.arrays if array.size}
        return bool(kinds) and kinds <= set("biuf")

    @property
    def are_vectors(self) -> bool:
        """Whether no cell holds a matrix."""
        return all(not array.size or array.size in (*array.shape, 1) for array in self.arrays)

    def sample(self) -> list[Array]:
        """Return the values of some cells that have several, from all over the array."""
        several = np.flatnonzero(self.sizes > 1)
        return [self.arrays[row].ravel() for row in several[:: len(several) // _ENOUGH + 1]]


def flatten_cells(cells: Array) -> Cells | None:
    """Walk ``a{i}{j, k}`` down to its arrays; None if they lie at different depths."""
    items: list[Any] = [cells]
    positions = np.zeros((1, 0), np.int64)
    while any(item.dtype == object and item.size for item in items):
        filled = [row for row, item in enumerate(items) if item.size]
        items = [items[row] for row in filled]
        if any(item.dtype != object for item in items) or len({item.ndim for item in items}) > 1:
            return None
        # Rows and columns are mixed freely in Matlab.
        if all(item.ndim == 2 and 1 in item.shape for item in items):
            items = [item.ravel() for item in items]
        inner = np.vstack([np.indices(item.shape).reshape(item.ndim, -1).T for item in items])
        outer = positions[filled].repeat([item.size for item in items], axis=0)
        items = [cell for item in items for cell in item.flat]
        positions = np.hstack([outer, inner])[[cell is not None for cell in items]]
        items = [c.toarray() if hasattr(c, "toarray") else c for c in items if c is not None]
        if not all(isinstance(item, np.ndarray) for item in items):
            return None
    if not positions.size:
        return None
    return Cells(items, positions, tuple((positions.max(0) + 1).tolist()))


def stack_cells(place: str, cells: Cells) -> tuple[Array, list[int]] | None:
    """Join the cells' arrays, with NaN where one is shorter; None if their axes differ in number.

    Returns the array, and the axes along which lengths differed.
    """
    arrays = [array.ravel() for array in cells.arrays] if cells.are_vectors else cells.arrays
    filled = [row for row, array in enumerate(arrays) if array.size]
    if len({arrays[row].ndim for row in filled}) != 1:
        return None
    shapes = np.array([arrays[row].shape for row in filled])
    shape = (*cells.shape, *shapes.max(0).tolist())
    check_size(place, counts=prod(shape))
    exact = np.result_type(np.float32, *{arrays[row].dtype for row in filled})
    stacked = np.full(shape, np.nan, exact)
    for row in filled:
        stacked[(*cells.positions[row], *map(slice, arrays[row].shape))] = arrays[row]
    return stacked, (len(cells.shape) + np.flatnonzero(np.ptp(shapes, axis=0))).tolist()


def ascend(vectors: list[Array]) -> bool:
    """Whether nine in ten rise as spike times do: never falling, and seldom standing still."""
    rising = [(v[1:] >= v[:-1]).all() and np.mean(v[1:] > v[:-1]) > 0.5 for v in vectors]
    return bool(rising) and bool(np.mean(rising) > 0.9)


def unpadded(rows: Array) -> list[Array]:
    """Take from each row its NaN, and its closing zeros if those are the padding."""
    trains = [row[~np.isnan(row)] for row in rows]
    # Among NaN, a last time of zero may be a spike; two cannot be.
    if np.isnan(rows).any() and not any(t.size > 1 and not t[-2:].any() for t in trains):
        return trains
    return [np.trim_zeros(train, "b") for train in trains]
