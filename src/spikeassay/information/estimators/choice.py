"""The estimators of a unit's information, by name."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.information.estimators import entropy
from spikeassay.information.estimators.binning import BINNINGS, discretise
from spikeassay.information.estimators.levels import find_levels, tabulate
from spikeassay.information.estimators.rolls import first_order_bias
from spikeassay.information.estimators.scores import Testable, score
from spikeassay.information.estimators.shuffled import Binned, relabelled_information
from spikeassay.information.estimators.smooth import DEGREE, smooth_information
from spikeassay.information.estimators.tables import plug_in_information
from spikeassay.stats.design import Design

_ENTROPIES: dict[str, entropy.Entropy] = {
    "panzeri-treves": entropy.panzeri_treves_entropy,
    "plug-in": entropy.plug_in_entropy,
    "miller-madow": entropy.miller_madow_entropy,
    "nsb": entropy.nsb_entropy,
}
ESTIMATORS = ("default", "rolls", *_ENTROPIES, "quadratic", "shuffle")

_ROLLS_BINS = 20
_TRIALS_A_BIN = 4  # in each condition; with fewer, first-order corrections fall short
_SPLITS = 20
_SHUFFLES = 200


@dataclass(frozen=True)
class Estimator:
    """An estimator with its binning. `choose` makes one from a user's words."""

    name: str
    binning: str | None
    n_bins: int | None

    @classmethod
    def choose(cls, name: str, binning: str | None, n_bins: int | None) -> Estimator:
        """Check the options, and fill in the binning that they imply."""
        estimator = cls(find_name(name, ESTIMATORS, what="estimator"), binning, n_bins)
        require_at_least(2, n_bins=n_bins)
        if binning is not None:
            binning = find_name(binning, BINNINGS, what="binning")
        elif estimator.name == "rolls":
            binning = "rolls"
        elif n_bins is not None:
            binning = "equal-count"
        if binning and not estimator.uses_table:
            raise InputError(
                f"The {estimator.name} estimator uses no bins. Leave out the binning and the "
                'number of bins, or choose an estimator such as "panzeri-treves".'
            )
        return replace(estimator, binning=binning)

    @property
    def uses_table(self) -> bool:
        """Whether the estimate comes from a table of binned responses."""
        return self.name != "default"

    def bins_for(self, design: Design) -> int:
        """Return the number of bins: as given, or else as many as the trials can fill."""
        if self.n_bins or self.binning == "rolls":
            return self.n_bins or _ROLLS_BINS
        return int(np.clip(np.median(design.counts) // _TRIALS_A_BIN, 2, _ROLLS_BINS))

    def measure(self, values: Array, design: Design, seed: int) -> tuple[Floats, Testable]:
        """Return ``(3, unit)`` bits (the estimate, then its interval) and what the test needs."""
        if not self.uses_table:
            levels = find_levels(values, degree=DEGREE)
            return smooth_information(levels, design), score(levels, design)
        bins = discretise(values, binning=self.binning, n_bins=self.bins_for(design))
        bits = np.full((3, len(bins)), np.nan)
        bits[0] = self._from_bins(bins, design, np.random.default_rng(seed))
        # Some corrections guess at unseen bins even for a unit that never varies.
        bits[0, np.ptp(bins, axis=1) == 0] = 0
        return bits, Binned(bins, design)

    def _from_bins(self, bins: Ints, design: Design, rng: np.random.Generator) -> Floats:
        alphabet = bins.max(axis=1) + 1
        if self.name == "quadratic":
            shuffled = replace(design, blocked=False)
            splits = [shuffled.folds(4, rng) for _ in range(_SPLITS)]
            return np.asarray(np.mean([extrapolate(bins, design, s) for s in splits], axis=0))
        if self.name == "shuffle":
            labels = np.vstack([design.codes, design.shuffles(_SHUFFLES, rng)])
            bits = relabelled_information(bins, labels)
            return np.asarray(bits[0] - bits[1:].mean(axis=0))
        if self.name == "rolls":
            tables = tabulate(bins, self.bins_for(design), design)
            return plug_in_information(tables) - first_order_bias(tables)
        tables = tabulate(bins, alphabet.max(), design)
        return entropy.information_from(_ENTROPIES[self.name], tables, alphabet)


def extrapolate(bins: Ints, design: Design, quarters: Ints) -> Floats:
    """Extrapolate plug-in bits to endless trials, by a parabola in 1/trials (Strong et al., 1998).

    `quarters` gives each trial a number from 0 to 3; the even and the odd ones form the halves.
    """
    n_bins = bins.max() + 1
    tables = tabulate(bins + n_bins * quarters, 4 * n_bins, design)
    parts = np.stack(np.split(tables, 4, axis=2))
    whole, half, quarter = (
        np.mean([plug_in_information(part) for part in pieces], axis=0)
        for pieces in ([parts.sum(axis=0)], parts[:2] + parts[2:], parts)
    )
    return np.asarray((8 * whole - 6 * half + quarter) / 3)
