"""Raw voltages, held without reading them."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from spikeassay.core.arrays import Ints
from spikeassay.core.errors import InputError


class Rows(Protocol):
    """An array, or a file that gives one for a slice of its rows."""

    @property
    def shape(self) -> tuple[int, ...]:
        """``(sample, column)``."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Any: ...


@dataclass(frozen=True, eq=False)
class Traces:
    """A recording's voltages, on any scale.

    Attributes
    ----------
    data
        ``(sample, column)``, from time zero: an array, a memory map of any size, or any object
        with a ``shape`` whose rows can be sliced, such as an HDF5 dataset.
    channels
        The column of each of a sorting's channels (Phy's channel map). None: all, in order.
    filtered
        Whether the data are already high-passed.
    """

    data: Rows
    channels: Ints | None = None
    filtered: bool = False

    def __post_init__(self) -> None:
        if len(self.data.shape) != 2 or not 0 < self.data.shape[1] < self.data.shape[0]:
            raise InputError(
                f"The traces have shape {self.data.shape}. Give a row a sample and a column a "
                "channel."
            )
        columns, width = self.columns, self.data.shape[1]
        if (outside := columns[(columns < 0) | (columns >= width)]).size:
            raise InputError(
                f"The channel map names column {outside[0]}, but the traces have columns 0 to "
                f"{width - 1}. Correct the map or the number of channels."
            )

    @property
    def columns(self) -> Ints:
        """The column of `data` for each channel."""
        if self.channels is None:
            return np.arange(self.data.shape[1])
        return np.asarray(self.channels, np.int64).ravel()
