"""``spikeassay analyze``: what each unit, and the population, says about the label."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from spikeassay import decoding, information, tuning
from spikeassay.commands.analyze.page import Analysis, analysis_page
from spikeassay.commands.decode import run as decode
from spikeassay.commands.decode.page import with_decoding
from spikeassay.commands.shared.options import (
    GroupOptions,
    ReadOptions,
    ResponseOptions,
    RunOptions,
)
from spikeassay.commands.shared.run import stacked, start, with_unit_columns
from spikeassay.commands.shared.sources import Loaded, load
from spikeassay.commands.shared.terminal import Report
from spikeassay.core.logbook import logbook, note
from spikeassay.core.results import Tables

# The time course here is a first look; `spikeassay decode` gives it in full.
_COARSE_BINS = 8
_MANY_CONDITIONS, _FEW_PERMUTATIONS = 16, 39
_FIT_RESAMPLES = 100


def analyze(
    sources: Sequence[Path],
    reading: ReadOptions,
    choice: ResponseOptions,
    grouping: GroupOptions,
    running: RunOptions,
) -> Report:
    """Analyse the sources, write the results folder and return its report."""
    with start("analyze", sources, running, reading, choice, grouping) as run:
        recordings = load(sources, reading, choice)
        analyses = {}
        for recording in recordings:
            with logbook(recording.about):
                analyses[recording.name], notes = _each_unit(recording, choice, running)
                note(*notes)
        settings = decode.resampling(running)
        results = decode.decode_groups(
            {name: a.prepared for name, a in analyses.items()}, grouping, settings
        )
        for group, own in decode.grouped(
            decode.binned(recordings, _COARSE_BINS), grouping, results
        ):
            if len(results.curves[group].confusion) > _MANY_CONDITIONS:
                settings["permutations"] = running.permutations or _FEW_PERMUTATIONS
            results.courses[group] = decoding.time_course(own, n_repeats=1, **settings)
        page = analysis_page(
            list(analyses.values()),
            notes=decode.decoding_notes(results),
            bin=choice.bin,
            baseline=choice.baseline,
            command=run.command_line,
        )
        tables = stacked({name: _tables(analysis) for name, analysis in analyses.items()})
        inputs = [path for recording in recordings for path in recording.files]
        return run.finish(
            tables | decode.decoding_tables(results), with_decoding(page, results), inputs
        )


def _each_unit(
    recording: Loaded, choice: ResponseOptions, running: RunOptions
) -> tuple[Analysis, list[str]]:
    data = recording.prepared()
    rates = tuning.rates(data)
    bits = information.per_unit(data, **decode.resampling(running))
    angles = [] if choice.period is None else [tuning.selectivity(data)]
    parts = [
        rates.drop(columns="sparseness"),
        bits.drop(columns="n_trials"),
        rates[["sparseness"]],
        *angles,
    ]
    units = with_unit_columns(pd.concat(parts, axis=1), data)
    notes = [note for part in (bits, *angles) for note in part.attrs["notes"]]
    fits = None
    if choice.period is not None:
        fits = tuning.fit(data, n_resamples=_FIT_RESAMPLES, rng=running.seed, jobs=running.jobs)
        notes += fits.notes
    conditions = tuning.condition_means(data)
    counted = recording.spikes, recording.windows
    summed_over = recording.responses.attrs.get("window")
    return Analysis(recording.name, data, units, conditions, *counted, fits, summed_over), notes


def _tables(analysis: Analysis) -> Tables:
    tables = {"units": analysis.units.reset_index(), "conditions": analysis.conditions}
    if analysis.fits is not None:
        tables["fits"] = analysis.fits.table.assign(q_value=analysis.units["q_value"]).reset_index()
    return tables
