"""The subsets of units that a curve is measured on."""

from dataclasses import dataclass

import numpy as np

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Ints
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.wording import counted

N_SUBSETS = 100  # their mean then has a tenth of their spread


@dataclass(frozen=True, eq=False)
class Subsets:
    """Nested subsets: for each of `sizes`, the first so many units of an order."""

    n_units: int
    sizes: Ints
    n_subsets: int
    in_order: bool

    def __post_init__(self) -> None:
        require_at_least(1, n_subsets=self.n_subsets)
        if self.in_order and self.n_subsets not in (1, N_SUBSETS):
            raise InputError(f"Units in order give one subset. Leave out {argument('n_subsets')}.")

    def orders(self, rng: np.random.Generator, *shape: int) -> Ints:
        """Draw ``(*shape, unit)`` orders."""
        orders = np.tile(np.arange(self.n_units), (*shape, 1))
        return orders if self.in_order else rng.permuted(orders, axis=-1)

    def describe(self, n_orders: int) -> str:
        """Name the subsets, for the methods."""
        which = "the first" if self.in_order else f"{counted(n_orders, 'random subset')} of"
        return f"{which} units at each population size"
