"""The options that commands share. The docstrings are the help, so imports stay light."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What a file does not say itself.

    Parameters
    ----------
    trials
        A trial table, if the source has none. Several sources that share one were recorded
        together.
    intervals
        The NWB interval table to use as trials.
    time_unit
        The unit of the spike times, where the file does not name it.
    sample_rate
        Samples a second, for times in samples.
    """

    trials: Path | None = None
    intervals: str | None = None
    time_unit: Literal["s", "ms", "us", "samples"] | None = None
    sample_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class ResponseOptions:
    """Which responses to analyse.

    Parameters
    ----------
    label
        The trial column that holds the condition.
    period
        The label is an angle in degrees: 360 for directions, 180 for orientations.
    event
        The trial column to align to. By default the trial's start.
    window
        START STOP, in seconds about the event. By default the median time to the trial's end.
    baseline
        START STOP of a window whose rate is subtracted, trial by trial.
    bin
        Bin width in seconds, for time courses.
    where
        Keep the trials or units that meet a condition, as in "contrast>0.2" or "area=V1,LM".
        Repeat it to combine several.
    units
        Keep the units whose names match, as in "V1_*" or "3,7,12".
    unit_table
        A table of further unit columns, keyed by a column "unit".
    """

    label: str
    period: Literal[180, 360] | None = None
    event: str | None = None
    window: tuple[float, float] | None = None
    baseline: tuple[float, float] | None = None
    bin: float | None = None
    where: list[str] | None = None
    units: str | None = None
    unit_table: Path | None = None


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How to run, and where to write.

    Parameters
    ----------
    out
        The results folder.
    overwrite
        Replace earlier results in it. Other files are kept.
    permutations
        A fixed number of permutations. By default they go on until they no longer limit q.
    seed
        The same seed gives the same tables.
    jobs
        Threads to use. By default all cores.
    """

    out: Path
    overwrite: bool = False
    permutations: int | None = None
    seed: int = 0
    jobs: int | None = None
