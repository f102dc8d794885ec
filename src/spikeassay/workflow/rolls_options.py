"""The options of ``spikeassay rolls``, under the names that Rolls's programs give them."""

from dataclasses import dataclass

from spikeassay.workflow.options import ResponseOptions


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
