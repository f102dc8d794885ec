"""A trained model, and its form as plain arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from spikeassay.consensus.learned.network import Network
from spikeassay.consensus.learned.steps import STEPS
from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Model:
    """All that a merge has learned.

    Attributes
    ----------
    networks
        The default method's, one a step.
    classifiers
        The parameters of the graph method's edge and node classifiers, by name.
    """

    networks: Mapping[str, Network]
    classifiers: Mapping[str, Array]

    def to_arrays(self) -> dict[str, Array]:
        """Give the arrays to store, as with ``numpy.savez``. None needs pickling."""
        arrays = {"format": np.array(FORMAT)}
        for step, network in self.networks.items():
            arrays[f"{step}/features"] = np.array(network.features)
            arrays[f"{step}/limits"] = network.limits
            arrays |= {f"{step}/layer_{i}": layer for i, layer in enumerate(network.layers)}
        return arrays | {f"classifiers/{name}": array for name, array in self.classifiers.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Model:
        """Rebuild a model from what `to_arrays` gave."""
        if "format" in arrays and arrays["format"] != FORMAT:
            raise InputError(
                f"The model has format {arrays['format']}, and this version reads {FORMAT}. "
                "Upgrade spikeassay."
            )

        def under(prefix: str) -> dict[str, Array]:
            return {
                n.removeprefix(prefix): arrays[n] for n in sorted(arrays) if n.startswith(prefix)
            }

        if not all(
            {f"{step}/features", f"{step}/limits", f"{step}/layer_0"} <= set(arrays)
            for step in STEPS
        ):
            raise InputError(
                "This is not a merge model. Give a file that `spikeassay train` wrote."
            )
        networks = {
            step: Network(
                tuple(arrays[f"{step}/features"].tolist()),
                arrays[f"{step}/limits"],
                tuple(under(f"{step}/layer_").values()),
            )
            for step in STEPS
        }
        return cls(networks, under("classifiers/"))


@cache
def shipped_model() -> Model:
    """The model that comes with the package."""
    with (files(__package__) / "model.npz").open("rb") as file, np.load(file) as arrays:
        return Model.from_arrays(arrays)
