"""The options that commands share. The docstrings are the help, so imports stay light."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ClockOptions:
    """What a file does not say about its spike times.

    Parameters
    ----------
    time_unit
        The unit of the spike times, where the file does not name it.
    sample_rate
        Samples a second, for times in samples.
    """

    time_unit: Literal["s", "ms", "us", "samples"] | None = None
    sample_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class ReadOptions(ClockOptions):
    """What a file does not say itself.

    Parameters
    ----------
    trials
        A trial table, if the source has none. Several sources that share one were recorded
        together.
    intervals
        Which of the source's interval tables to use as trials.
    variable
        The variable of a Matlab or .npz file that holds the spikes or counts, as in
        "session.spikes.times".
    axes
        Its axes in order, as in "trial,unit,time". Names other than unit, time and spike become
        trial columns.
    time_axis
        START WIDTH of its time bins, in seconds about the event.
    """

    trials: Path | None = None
    intervals: str | None = None
    variable: str | None = None
    axes: str | None = None
    time_axis: tuple[float, float] | None = None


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
class OutputOptions:
    """Where to write, and on how many threads to work.

    Parameters
    ----------
    out
        The results folder.
    overwrite
        Replace earlier results in it. Other files are kept.
    jobs
        Cores to use. By default all.
    """

    out: Path
    overwrite: bool = False
    jobs: int | None = None


@dataclass(frozen=True, kw_only=True)
class RunOptions(OutputOptions):
    """How to run an analysis, and where to write.

    Parameters
    ----------
    permutations
        A fixed number of permutations. By default they go on until they no longer limit q.
    seed
        The same seed gives the same tables.
    """

    permutations: int | None = None
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class GroupOptions:
    """Which groups of units to compare.

    Parameters
    ----------
    group
        A unit column, such as the area. Its groups are decoded apart, and compared at equal size.
    by
        A unit column, such as the animal, that is the unit of evidence in that comparison. By
        default the recording, if there are several.
    """

    group: str | None = None
    by: str | None = None


@dataclass(frozen=True, kw_only=True)
class DecodeOptions:
    """How to decode.

    Parameters
    ----------
    decoder
        Groups are always compared by LDA.
    pca
        Decode from this many principal components, fitted inside each fold.
    across
        A trial column: also train under each of its values, and test under the others.
    balance
        A confounding trial column, of whose values every condition gets equally many trials.
    n_trials
        Draw this many trials of each condition.
    folds
        The folds of the cross-validation.
    repeats
        How often it is repeated.
    """

    decoder: Literal["lda", "lda-diagonal", "logistic", "max-correlation", "poisson"] = "lda"
    pca: int | None = None
    across: str | None = None
    balance: str | None = None
    n_trials: int | None = None
    folds: int = 5
    repeats: int = 5


@dataclass(frozen=True, kw_only=True)
class ObserverOptions:
    """What to ask, and of which observers.

    Parameters
    ----------
    yes
        The value of the label that means yes, against all others. Not needed if it has two.
    rose
        Ask whether the label, an intensity, rose by this many percent since the previous trial.
    changed
        The same for a change either way.
    background
        An intensity to subtract first.
    together
        Units whose words are joined, as in "3,7". Repeatable. By default each unit by itself.
    method
        How the linear ideal observer is found. Greedy and exact take at most 10 bits.
    towards
        What the ideal observer falls back on where trials are few; zero is plain kernel density.
    time_limit
        Seconds for each fit of the exact method.
    """

    yes: str | None = None
    rose: float | None = None
    changed: float | None = None
    background: float = 0.0
    together: list[str] | None = None
    method: Literal["line-search", "greedy", "exact"] = "line-search"
    towards: Literal["logistic", "zero"] = "logistic"
    time_limit: float = 10.0


@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    """Where a batch runs, and what its study compares.

    Parameters
    ----------
    scheduler
        The address of a Dask scheduler, whose workers must see the same files. By default this
        machine's cores are used.
    group
        A metadata column to compare by. Repeatable. By default each that forms a few groups.
    by
        The metadata column that is the unit of evidence. By default "animal" or "subject" if
        there is one, and otherwise the recording.
    """

    scheduler: str | None = None
    group: list[str] | None = None
    by: str | None = None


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


@dataclass(frozen=True, kw_only=True)
class MergeOptions:
    """How to merge.

    Parameters
    ----------
    model
        A file from `spikeassay train`. By default the model that comes with the package.
    min_accuracy
        Drop the units whose predicted accuracy is lower. By default those below 0.5 go, unless
        every sorting agrees on them.
    method
        The default method joins parts of neurons and decides spike by spike; the graph method
        clusters the units and picks one from each cluster.
    clusters
        How the graph method finds its clusters.
    chooser
        How the graph method picks a cluster's unit.
    """

    model: Path | None = None
    min_accuracy: float | None = None
    method: Literal["default", "graph"] = "default"
    clusters: Literal["svm", "kmeans", "affinity", "hdbscan"] | None = None
    chooser: Literal["qda", "svm", "bayes"] | None = None


@dataclass(frozen=True, kw_only=True)
class TrainOptions(OutputOptions):
    """How to train, and where to write.

    Parameters
    ----------
    out
        The model: one .npz file.
    overwrite
        Replace it if it exists.
    variations
        How many versions of each recording to learn from, with sortings left out and distorted.
    seed
        The same seed gives the same model.
    """

    variations: int | None = None
    seed: int = 0
