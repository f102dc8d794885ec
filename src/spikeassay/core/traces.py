"""Raw voltages, held without reading them."""

from dataclasses import dataclass

import numpy as np

from spikeassay.core.arrays import Array, Ints
from spikeassay.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Traces:
    """A recording's voltages, on any scale.

    Attributes
    ----------
    data
        ``(sample, column)``, from time zero: an array, or a memory map of any size.
    channels
        The column of each of a sorting's channels (Phy's channel map). None: all, in order.
    filtered
        Whether the data are already high-passed.
    """

    data: Array
    channels: Ints | None = None
    filtered: bool = False

    def __post_init__(self) -> None:
        if self.data.ndim != 2 or not 0 < self.data.shape[1] < self.data.shape[0]:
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
