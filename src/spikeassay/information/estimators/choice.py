"""The estimators of a unit's information, by name."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Floats, Ints
from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.information.estimators import entropy
from spikeassay.information.estimators.binning import BINNINGS, discretise
from spikeassay.information.estimators.held import affected, held_fixed, spurious
from spikeassay.information.estimators.levels import find_levels, tabulate
from spikeassay.information.estimators.rolls import (
    ROLLS_BINS,
    bin_responses,
    first_order_bias,
    rolls_information,
)
from spikeassay.information.estimators.scores import score_tests
from spikeassay.information.estimators.shuffled import relabelled_information, table_tests
from spikeassay.information.estimators.smooth import DEGREE, smooth_information
from spikeassay.information.estimators.tables import extrapolated, plug_in_information
from spikeassay.stats.design import Design
from spikeassay.stats.intervals import tails
from spikeassay.stats.levels import CONFIDENCE_LEVEL
from spikeassay.stats.permutation import Tests

_ENTROPIES: dict[str, entropy.Entropy] = {
    "panzeri-treves": entropy.panzeri_treves_entropy,
    "plug-in": entropy.plug_in_entropy,
    "miller-madow": entropy.miller_madow_entropy,
    "nsb": entropy.nsb_entropy,
}
ESTIMATORS = ("default", "rolls", *_ENTROPIES, "quadratic", "shuffle")

_TRIALS_A_BIN = 4  # in each condition; with fewer, first-order corrections fall short
_SPLITS = 20  # averaging them takes out most of the noise of a random split
_SHUFFLES = 200  # their mean adds half a percent to the estimate's variance on noise


@dataclass(frozen=True)
class Estimator:
    """An estimator with its options. `choose` makes one from a user's words."""

    name: str
    binning: str | None
    n_bins: int | None
    confidence_level: float

    @classmethod
    def choose(cls, name: str, binning: str | None, n_bins: int | None, level: float) -> Estimator:
        """Check the options, and fill in the binning that they imply."""
        name = find_name(name, ESTIMATORS, what="estimator")
        require_at_least(2, n_bins=n_bins)
        tails(level)
        if binning is not None:
            binning = find_name(binning, BINNINGS, what="binning")
        elif name == "rolls":
            binning = "rolls"
        elif n_bins is not None:
            binning = "equal-count"
        if name == "default" and binning:
            raise InputError(
                f"The default estimator uses no bins. Leave out {argument('binning')} and "
                f"{argument('n_bins')}, or choose {argument('estimator', 'panzeri-treves')}."
            )
        if name != "default" and level != CONFIDENCE_LEVEL:
            raise InputError(f'"{name}" has no interval. Leave out {argument("confidence_level")}.')
        return cls(name, binning, n_bins, level)

    @property
    def uses_table(self) -> bool:
        """Whether the estimate comes from a table of binned responses."""
        return self.name != "default"

    def bins_for(self, design: Design) -> int:
        """Return the number of bins: as given, or else as many as the trials can fill."""
        if self.n_bins or self.binning == "rolls":
            return self.n_bins or ROLLS_BINS
        return int(np.clip(np.median(design.counts) // _TRIALS_A_BIN, 2, ROLLS_BINS))

    def measure(
        self, values: Array, design: Design, positions: Ints, seed: int
    ) -> tuple[Floats, Tests]:
        """Return ``(4, unit)`` bits (estimate, interval, with equal conditions), and the tests."""
        if not self.uses_table:
            levels = find_levels(values, degree=DEGREE)
            bits = smooth_information(levels, design, self.confidence_level, with_equal=True)
            return bits, score_tests(levels, design, positions)
        bins = discretise(
            held_fixed(values, design), binning=self.binning, n_bins=self.bins_for(design)
        )
        bits = np.full((4, len(bins)), np.nan)
        rng = np.random.default_rng(seed)
        bits[0] = self._from_bins(bins, design.as_exchangeable(), rng)
        bits[0] -= _spurious_bits(values, bins, design, seed)
        # Some corrections guess at unseen bins even for a unit that never varies.
        bits[0, np.ptp(bins, axis=1) == 0] = 0
        return bits, table_tests(bins, design, positions)

    def _from_bins(self, bins: Ints, design: Design, rng: np.random.Generator) -> Floats:
        alphabet = bins.max(axis=1) + 1
        if self.name == "quadratic":
            splits = [design.folds(4, rng) for _ in range(_SPLITS)]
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


def held_rolls_information(values: Array, design: Design, seed: int) -> Floats:
    """Return Rolls's estimate for ``(trial, unit)`` responses, with the design allowed for."""
    if design.exchangeable:
        return rolls_information(values, design)
    held = held_fixed(values, design)
    bins = bin_responses(np.maximum(held, 0), ROLLS_BINS)
    bits = rolls_information(held, design) - _spurious_bits(values, bins, design, seed)
    return np.where(values.min(axis=0) < 0, np.nan, bits)


def _spurious_bits(values: Array, bins: Ints, design: Design, seed: int) -> Floats:
    bits = np.zeros(len(bins))
    if (units := affected(values, design)).any():
        measure = partial(relabelled_information, bins[units])
        bits[units] = spurious(measure, design, _SHUFFLES, np.random.default_rng(seed))
    return bits


def extrapolate(bins: Ints, design: Design, quarters: Ints) -> Floats:
    """Extrapolate the plug-in bits of ``(unit, trial)`` bins to endless trials.

    `quarters` gives each trial a number from 0 to 3; the even and the odd ones form the halves.
    """
    n_bins = bins.max() + 1
    tables = tabulate(bins + n_bins * quarters, 4 * n_bins, design)
    parts = np.stack(np.split(tables, 4, axis=2))
    by_size = [parts.sum(axis=0)], parts[:2] + parts[2:], parts
    return extrapolated(*(np.mean([*map(plug_in_information, size)], axis=0) for size in by_size))
