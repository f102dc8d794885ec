"""``spikeassay information``: bits by unit, over time, by population size and in groups."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spikeassay.commands.shared.options import (
    ReadOptions,
    ResponseOptions,
    RunOptions,
    flags,
)
from spikeassay.commands.shared.terminal import Report


@flags("Method")
@dataclass(frozen=True, kw_only=True)
class InformationOptions:
    """How to measure information.

    Parameters
    ----------
    estimator
        For each unit's information over the whole window.
    binning
        How a table estimator bins the responses.
    n_bins
        The number of those response bins.
    together
        Units to analyse jointly, as in "3,7,12". Repeatable. By default pairs.
    scramble
        Remove noise correlations before decoding the population.
    """

    estimator: Literal[
        "default",
        "rolls",
        "panzeri-treves",
        "plug-in",
        "miller-madow",
        "quadratic",
        "shuffle",
        "nsb",
    ] = "default"
    binning: Literal["rolls", "equal-width", "equal-count"] | None = None
    n_bins: int | None = None
    together: list[str] | None = None
    scramble: bool = False


def information(
    sources: list[Path],
    /,
    *,
    choice: ResponseOptions,
    running: RunOptions,
    options: InformationOptions = InformationOptions(),
    reading: ReadOptions = ReadOptions(),
) -> Report:
    """Measure information by unit, over time, against population size, and in pairs.

    Parameters
    ----------
    sources
        As for analyze.
    """
    from spikeassay.commands.information.run import measure_information

    return measure_information(sources, reading, choice, options, running)
