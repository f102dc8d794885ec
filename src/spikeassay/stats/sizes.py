"""The population sizes at which a curve is measured."""

from collections.abc import Sequence

import numpy as np

from spikeassay.core.arrays import Ints
from spikeassay.core.errors import InputError


def checked_sizes(sizes: Sequence[int] | None, n_units: int) -> Ints:
    """Sort the sizes, or choose powers of two and the whole population."""
    if sizes is None:
        return np.unique([*2 ** np.arange(n_units.bit_length()), n_units])
    chosen = np.unique(np.asarray(sizes, np.int64))
    if not chosen.size or chosen[0] < 1 or chosen[-1] > n_units:
        raise InputError(
            f"The sizes are {chosen.tolist()}, and {n_units:,} units can be used. "
            f"Give sizes from 1 to {n_units}."
        )
    return chosen
