"""``spikeassay rolls``: Rolls's two programs, with their files and terminal lines."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay import information
from spikeassay.commands.rolls import MultiOptions, SingleOptions, StimulusOptions
from spikeassay.commands.rolls import files as rolls_files
from spikeassay.commands.rolls.files import MOST_HISTOGRAMS, Text
from spikeassay.commands.rolls.page import multiple_cell_page, single_cell_page
from spikeassay.commands.shared.options import OutputOptions, ReadOptions
from spikeassay.commands.shared.run import Run, start
from spikeassay.commands.shared.sources import Loaded, load
from spikeassay.commands.shared.terminal import Report
from spikeassay.core.arrays import Ints
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.report.page import Page
from spikeassay.stats.prepare import Prepared


def single(
    source: Path,
    reading: ReadOptions,
    choice: StimulusOptions,
    options: SingleOptions,
    output: OutputOptions,
) -> tuple[Text, Report]:
    """Analyse each cell and write the results; return the terminal lines and the report."""
    with start("rolls single", [source], output, reading, choice, options) as run:
        require_at_least(2, max_b=options.max_b)
        recording, data = _load(source, reading, choice)
        timewin = _timewin(recording, options.timewin)
        result = information.single_cell(
            data, max_bins=options.max_b, window=timewin / 1000, jobs=output.jobs
        )
        if len(result.stimuli) > MOST_HISTOGRAMS:
            note = (
                f"infors.out omits the bin counts, which would take over {MOST_HISTOGRAMS:,} lines."
            )
            result = replace(result, notes=(*result.notes, note))
        cells, stimuli = (
            _numbers(recording, ids) for ids in (data.units.index, data.design.conditions)
        )
        units = result.units.reset_index()
        units.insert(0, "cell", cells)
        tables = {"units": units, "stimuli": _key(stimuli, data.design.conditions)}
        page = single_cell_page(result, name=recording.name, command=run.command_line)
        files = rolls_files.single_cell_files(result, cells, stimuli, timewin)
        report = _write(run, recording, page, tables, files)
        return rolls_files.single_cell_lines(result, cells), report


def multi(
    source: Path,
    reading: ReadOptions,
    choice: StimulusOptions,
    options: MultiOptions,
    output: OutputOptions,
) -> tuple[Text, Report]:
    """Analyse subsets of cells and write the results; return the terminal lines and the report."""
    with start("rolls multi", [source], output, reading, choice, options) as run:
        require_at_least(1, nc_min=options.nc_min, niter_fact=options.niter_fact)
        recording, data = _load(source, reading, choice)
        curve = information.population_curve(
            data,
            sizes=_sizes(data.complete_block().columns.size, options),
            niter_fact=options.niter_fact,
            scramble=options.scramble,
            rng=options.seed,
            jobs=output.jobs,
        )
        decoded, conditions = curve.posterior.index, data.design.conditions
        stimuli = _numbers(recording, conditions)[conditions.get_indexer(decoded)]
        page = multiple_cell_page(
            curve, name=recording.name, scramble=options.scramble, command=run.command_line
        )
        files = {
            "res": rolls_files.curve_lines(curve),
            "pcc": rolls_files.confusion_lines(curve, stimuli),
        }
        report = _write(
            run, recording, page, {"curve": curve.table, "stimuli": _key(stimuli, decoded)}, files
        )
        return rolls_files.curve_lines(curve), report


def _load(source: Path, reading: ReadOptions, choice: StimulusOptions) -> tuple[Loaded, Prepared]:
    require_at_least(2, min_t=choice.min_t)
    require_at_least(choice.min_t, max_t=choice.max_t)
    if choice.bin is not None:
        raise InputError("Rolls's programs take one count a trial, so no --bin. Leave it out.")
    (recording,) = load([source], reading, choice)
    data = recording.prepared()
    return recording, information.limit_trials(
        data, min_trials=choice.min_t, max_trials=choice.max_t
    )


def _timewin(recording: Loaded, given: float | None) -> float:
    if given is not None and not 0 < given < np.inf:
        raise InputError(f"--timewin is {given:g}. Give a positive number of milliseconds.")
    if recording.windows is None:
        return given or 1000.0
    start, stop = recording.windows.window
    if given is not None and not np.isclose(given, 1000 * (stop - start)):
        raise InputError(
            f"--timewin is {given:g} ms, but spikes were counted from {start:g} to {stop:g} s. "
            "Leave it out, and set the window with --window."
        )
    return 1000 * (stop - start)


def _sizes(n_cells: int, options: MultiOptions) -> range:
    most = n_cells if options.nc_max is None else options.nc_max
    if not options.nc_min <= most <= n_cells:
        raise InputError(
            f"--nc-min and --nc-max ask for {options.nc_min} to {most} cells, of {n_cells} with "
            f"complete data. Give a range within 1 to {n_cells}."
        )
    return range(options.nc_min, most + 1)


def _numbers(recording: Loaded, ids: pd.Index) -> Ints:
    """Number cells or stimuli from 1. Those of Rolls's layouts keep the numbers they have."""
    is_numbered = recording.responses.attrs.get("numbered")
    return ids.to_numpy(np.int64) if is_numbered else np.arange(1, len(ids) + 1)


def _key(numbers: Ints, labels: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"stimulus": numbers, "condition": labels})


def _write(
    run: Run,
    recording: Loaded,
    page: Page,
    tables: Mapping[str, pd.DataFrame],
    files: Mapping[str, Text],
) -> Report:
    def write_texts(folder: Path) -> None:
        for name, text in files.items():
            with (folder / name).open("w", encoding="ascii", newline="\n") as file:
                file.writelines(text)

    return run.finish(tables, page, recording.files, write_more=write_texts)
