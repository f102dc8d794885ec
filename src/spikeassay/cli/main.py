"""The ``spikeassay`` command. Each command imports its workflow itself, so that help is instant."""

import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Group, Parameter

from spikeassay.cli.indices import indices
from spikeassay.cli.rolls import rolls_app
from spikeassay.cli.terminal import show_page, show_table
from spikeassay.core.errors import InputError, explained
from spikeassay.core.progress import progress_bars
from spikeassay.core.wording import counted, listed
from spikeassay.workflow.options import (
    BatchOptions,
    ClockOptions,
    DecodeOptions,
    GroupOptions,
    InformationOptions,
    MergeOptions,
    ObserverOptions,
    OutputOptions,
    ReadOptions,
    ResponseOptions,
    RunOptions,
    TrainOptions,
)

app = App(
    name="spikeassay",
    help="What neurons encode: tuning, information and decoding, corrected for sampling.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
app.command(rolls_app)
app.command(indices, sort_key=6)

Choosing = Annotated[ResponseOptions, Parameter(name="*", group=Group("Responses", sort_key=1))]
Reading = Annotated[ReadOptions, Parameter(name="*", group=Group("Reading", sort_key=2))]
Running = Annotated[RunOptions, Parameter(name="*", group=Group("Running", sort_key=3))]
Merging = Annotated[MergeOptions, Parameter(name="*", group=Group("Merging", sort_key=1))]
Clock = Annotated[ClockOptions, Parameter(name="*", group=Group("Reading", sort_key=2))]
Writing = Annotated[OutputOptions, Parameter(name="*", group=Group("Running", sort_key=3))]
Training = Annotated[TrainOptions, Parameter(name="*", group=Group("Training", sort_key=1))]
Measuring = Annotated[InformationOptions, Parameter(name="*", group=Group("Method", sort_key=1))]
Decoding = Annotated[DecodeOptions, Parameter(name="*", group=Group("Method", sort_key=1))]
Grouping = Annotated[GroupOptions, Parameter(name="*", group=Group("Groups", sort_key=1))]
Observing = Annotated[ObserverOptions, Parameter(name="*", group=Group("Question", sort_key=1))]
Studying = Annotated[BatchOptions, Parameter(name="*", group=Group("Study", sort_key=1))]
_TWO_VALUES, _HERE = ObserverOptions(), BatchOptions()
_IN_BITS, _BY_LDA, _UNGROUPED = InformationOptions(), DecodeOptions(), GroupOptions()
_AS_STORED, _OWN_CLOCK, _USUAL = ReadOptions(), ClockOptions(), MergeOptions()


@app.command(sort_key=0)
def demo(*, out: Path = Path("spikeassay-demo"), seed: int = 0, overwrite: bool = False) -> None:
    """Simulate, merge and analyse an experiment, and show how near the truth the results came.

    Parameters
    ----------
    out
        The folder for the simulated files and the results. An earlier demo in it is replaced.
    seed
        Another seed simulates another experiment.
    overwrite
        Write into a folder that holds something else.
    """
    from spikeassay.workflow.demo import demo

    result = demo(out, seed=seed, overwrite=overwrite)
    show_table(result.scores)
    show_table(result.comparison)
    show_page(result.page, out)


@app.command(sort_key=1)
def inspect(source: Path, /, *, reading: Reading = _AS_STORED) -> None:
    """Say what a source holds, and suggest an analyze command that fits.

    Parameters
    ----------
    source
        An NWB, Matlab or NumPy file; a Phy, Kilosort or ALF folder; or a table.
    """
    from spikeassay.workflow.inspect import describe

    print(describe(source, **asdict(reading)))


@app.command(sort_key=2)
def merge(
    sortings: list[Path],
    /,
    *,
    output: Writing,
    options: Merging = _USUAL,
    clock: Clock = _OWN_CLOCK,
) -> None:
    """Merge sortings of one recording into one better sorting; write a Phy folder and a report.

    Parameters
    ----------
    sortings
        Two to ten Phy or Kilosort folders, NWB files or spike tables.
    """
    from spikeassay.workflow.merge import merge

    show_page(merge(sortings, clock, options, output), output.out)


@app.command(sort_key=4)
def score(
    sorting: Path,
    /,
    *,
    truth: Path,
    out: Path | None = None,
    overwrite: bool = False,
    clock: Clock = _OWN_CLOCK,
) -> None:
    """Score a sorting against the true spikes.

    Parameters
    ----------
    sorting
        A Phy or Kilosort folder, an NWB file or a spike table.
    truth
        The true spikes, in any of those forms.
    out
        A folder for the tables and a report. By default the scores are only printed.
    overwrite
        Replace earlier results in it. Other files are kept.
    """
    from spikeassay.workflow.score import score

    output = None if out is None else OutputOptions(out=out, overwrite=overwrite)
    show_page(score(sorting, truth, clock, output), out)


@app.command(sort_key=5)
def train(folders: list[Path], /, *, options: Training, clock: Clock = _OWN_CLOCK) -> None:
    """Fit the merge's models to recordings with ground truth, for `merge --model`.

    Parameters
    ----------
    folders
        One for each recording. It holds `truth`, and a subfolder for each sorting.
    """
    from spikeassay.workflow.train import train

    print(f"{train(folders, clock, options)}\n\nModel: {options.out}")


@app.command(sort_key=3)
def analyze(
    sources: list[Path],
    /,
    *,
    choice: Choosing,
    running: Running,
    grouping: Grouping = _UNGROUPED,
    reading: Reading = _AS_STORED,
) -> None:
    """Find what each unit and the population say about a label; write tables and a report.

    Parameters
    ----------
    sources
        NWB, Matlab or NumPy files; Phy, Kilosort or ALF folders; spike or count tables.
    """
    from spikeassay.workflow.analyze import analyze

    show_page(analyze(sources, reading, choice, grouping, running), running.out)


@app.command(sort_key=3)
def information(
    sources: list[Path],
    /,
    *,
    choice: Choosing,
    running: Running,
    options: Measuring = _IN_BITS,
    reading: Reading = _AS_STORED,
) -> None:
    """Measure information by unit, over time, against population size, and in pairs.

    Parameters
    ----------
    sources
        As for analyze.
    """
    from spikeassay.workflow.information import measure_information

    show_page(measure_information(sources, reading, choice, options, running), running.out)


@app.command(sort_key=3)
def decode(
    sources: list[Path],
    /,
    *,
    choice: Choosing,
    running: Running,
    options: Decoding = _BY_LDA,
    grouping: Grouping = _UNGROUPED,
    reading: Reading = _AS_STORED,
) -> None:
    """Decode a label against population size, through time, across conditions and by group.

    Parameters
    ----------
    sources
        As for analyze. Separate recordings form a pseudo-population.
    """
    from spikeassay.workflow.decode import decode

    show_page(decode(sources, reading, choice, grouping, options, running), running.out)


@app.command(sort_key=3)
def observer(
    sources: list[Path],
    /,
    *,
    choice: Choosing,
    running: Running,
    options: Observing = _TWO_VALUES,
    reading: Reading = _AS_STORED,
) -> None:
    """Ask a yes/no question of each unit's spike train: ideal against linear observers.

    Parameters
    ----------
    sources
        As for analyze. Each bin of --bin is one bit; by default there are at most ten.
    """
    from spikeassay.workflow.observer import observe

    show_page(observe(sources, reading, choice, options, running), running.out)


@app.command(sort_key=7)
def batch(manifest: Path, /, *, running: Running, options: Studying = _HERE) -> None:
    """Analyse many recordings, and compare groups with the animal as the unit of evidence.

    Parameters
    ----------
    manifest
        A table with a row a recording: name, source, any option of analyze, and metadata. Running
        it again skips what is finished and unchanged.
    """
    from spikeassay.workflow.batch import batch

    page, failures = batch(manifest, options, running)
    show_page(page, running.out)
    if failures:
        raise InputError(
            f"{counted(len(failures), 'recording')} failed: {listed(failures, 20)}. Mend those "
            "and run again."
        )


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for bad input, with one message."""
    # Work is shared out by task, so BLAS's own threads would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage; collecting after every 700 costs a tenth of a run.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label must not crash a plain console
    if threading.current_thread() is threading.main_thread():
        signal.signal(
            signal.SIGTERM, signal.default_int_handler
        )  # so that it cleans up, like Ctrl-C
    try:
        with progress_bars():
            app(arguments, exit_on_error=False, print_error=False)
    except BrokenPipeError:  # as in `spikeassay ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, CycloptsError, OSError, MemoryError) as error:
        print(f"Error: {explained(error)}", file=sys.stderr)
        return 2
    return 0
