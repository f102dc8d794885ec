"""``spikeassay analyze``: what each unit, and the population, says about the label."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from spikeassay import decoding, information, tuning
from spikeassay.report.analysis import Analysis, analysis_page
from spikeassay.report.decoding import with_decoding
from spikeassay.report.page import Page
from spikeassay.stats.prepare import prepare
from spikeassay.workflow import decode
from spikeassay.workflow.options import GroupOptions, ReadOptions, ResponseOptions, RunOptions
from spikeassay.workflow.output import Run, Tables, gathered, stacked, with_unit_columns
from spikeassay.workflow.sources import Loaded, load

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
) -> Page:
    """Analyse the sources, write the results folder and return its report."""
    run = Run.start("analyze", sources, running, reading, choice, grouping)
    recordings = load(sources, reading, choice)
    analyses, notes = {}, {}
    for recording in recordings:
        analyses[recording.name], notes[recording.name] = _each_unit(recording, choice, running)
    settings = decode.resampling(running)
    results = decode.decode_groups(
        {name: a.prepared for name, a in analyses.items()}, grouping, settings
    )
    for group, own in decode.grouped(
        decode.binned(recordings, choice, _COARSE_BINS), grouping, results
    ):
        if len(results.curves[group].confusion) > _MANY_CONDITIONS:
            settings["permutations"] = running.permutations or _FEW_PERMUTATIONS
        results.courses[group] = decoding.time_course(own, n_repeats=1, **settings)
    page = analysis_page(
        list(analyses.values()),
        notes=[*gathered(notes), *decode.decoding_notes(results)],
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
    data = prepare(recording.responses, choice.label, period=choice.period).totals()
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
