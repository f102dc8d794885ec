"""``spikeassay rolls``: Rolls's two programs, with their files and terminal lines."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path

from cyclopts import App

from spikeassay.commands.shared.options import (
    OutputOptions,
    ReadOptions,
    ResponseOptions,
    flags,
)
from spikeassay.commands.shared.terminal import Report


@flags("Responses")
@dataclass(frozen=True, kw_only=True)
class StimulusOptions(ResponseOptions):
    """Which responses to analyse.

    Parameters
    ----------
    label
        The trial column that holds the stimulus. Rolls's own layouts need none.
    max_t
        Use only the first so many trials of each stimulus. By default all.
    min_t
        Drop the stimuli with fewer trials.
    """

    label: str = "stimulus"
    max_t: int | None = None
    min_t: int = 4


@flags("Method")
@dataclass(frozen=True, kw_only=True)
class SingleOptions:
    """How to analyse single cells.

    Parameters
    ----------
    max_b
        The number of response bins. It should be below the number of trials a stimulus.
    timewin
        The milliseconds over which a table's spikes were counted. By default 1000, which suits
        rates in spikes/s; for spike times it is the window's length.
    """

    max_b: int = 20
    timewin: float | None = None


@flags("Method")
@dataclass(frozen=True, kw_only=True)
class MultiOptions:
    """How to analyse populations.

    Parameters
    ----------
    nc_min
        The fewest cells to decode from.
    nc_max
        The most cells to decode from. By default all.
    niter_fact
        Of C cells, niter_fact x (C - k + 1) subsets of size k are drawn.
    scramble
        Shuffle each cell's trials within each stimulus, which removes noise correlations.
    seed
        The same seed gives the same results.
    """

    nc_min: int = 1
    nc_max: int | None = None
    niter_fact: int = 100
    scramble: bool = False
    seed: int = 0


rolls = App(name="rolls", help="Rolls's single-cell and multiple-cell information programs.")


@rolls.command(sort_key=0)
def single(
    source: Path,
    /,
    *,
    output: OutputOptions,
    options: SingleOptions = SingleOptions(),
    choice: StimulusOptions = StimulusOptions(),
    reading: ReadOptions = ReadOptions(),
) -> Report:
    """Each cell's information, surprise and sparseness; writes plt, mr, infors.out and res_infors.

    Parameters
    ----------
    source
        A .mat file with num_c, num_s and infom, the C programs' text file, or any other source.
    """
    from spikeassay.commands.rolls.run import single

    lines, page = single(source, reading, choice, options, output)
    sys.stdout.writelines([*lines, "\n"])
    return page


@rolls.command(sort_key=1)
def multi(
    source: Path,
    /,
    *,
    output: OutputOptions,
    options: MultiOptions = MultiOptions(),
    choice: StimulusOptions = StimulusOptions(),
    reading: ReadOptions = ReadOptions(),
) -> Report:
    """Decoded information against the number of cells; writes res and pcc.

    Parameters
    ----------
    source
        A .mat file with num_c, num_s and infom, the C programs' text file, or any other source.
    """
    from spikeassay.commands.rolls.run import multi

    lines, page = multi(source, reading, choice, options, output)
    sys.stdout.writelines(["cells I_ml I_p percent_correct\n", *lines, "\n"])
    return page
