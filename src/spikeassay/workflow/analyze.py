"""``spikeassay analyze``: what each unit, and the population, says about the label."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from spikeassay import decoding, information, tuning
from spikeassay.core.prepare import prepare
from spikeassay.report.analysis import Analysis, analysis_page
from spikeassay.report.page import Page
from spikeassay.workflow.options import ReadOptions, ResponseOptions, RunOptions
from spikeassay.workflow.output import Run, gathered, stacked, with_unit_columns
from spikeassay.workflow.sources import Loaded, load


def analyze(
    sources: Sequence[Path], reading: ReadOptions, choice: ResponseOptions, running: RunOptions
) -> Page:
    """Analyse the sources, write the results folder and return its report."""
    run = Run.start("analyze", sources, running, reading, choice)
    recordings = load(sources, reading, choice)
    analyses, notes = {}, {}
    for recording in recordings:
        analyses[recording.name], notes[recording.name] = _analyze_one(recording, choice, running)
    page = analysis_page(
        list(analyses.values()),
        notes=gathered(notes),
        bin=choice.bin,
        baseline=choice.baseline,
        command=run.command_line,
    )
    tables = stacked({name: _tables(analysis) for name, analysis in analyses.items()})
    return run.finish(tables, page, [path for recording in recordings for path in recording.files])


def _analyze_one(
    recording: Loaded, choice: ResponseOptions, running: RunOptions
) -> tuple[Analysis, list[str]]:
    data = prepare(recording.responses, choice.label, period=choice.period).totals()
    permutations, seed, jobs = running.permutations, running.seed, running.jobs
    rates = tuning.rates(data)
    bits = information.per_unit(data, permutations=permutations, rng=seed, jobs=jobs)
    angles = [] if choice.period is None else [tuning.selectivity(data)]
    curve = decoding.size_curve(data, permutations=permutations, rng=seed, jobs=jobs)
    parts = [
        rates.drop(columns="sparseness"),
        bits.drop(columns="n_trials"),
        rates[["sparseness"]],
        *angles,
    ]
    units = with_unit_columns(pd.concat(parts, axis=1), data)
    notes = [*(note for part in (bits, *angles) for note in part.attrs["notes"]), *curve.notes]
    conditions = tuning.condition_means(data)
    return Analysis(
        recording.name, data, units, conditions, curve, recording.spikes, recording.windows
    ), notes


def _tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    tables = {"units": analysis.units.reset_index(), "conditions": analysis.conditions}
    if curve := analysis.curve:
        tables["decoding"] = curve.table.assign(group="all")[["group", *curve.table]]
        tables["confusion"] = curve.confusion.melt(
            value_name="share", ignore_index=False
        ).reset_index()
    return tables
