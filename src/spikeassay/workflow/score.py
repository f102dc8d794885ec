"""``spikeassay score``: one sorting against the ground truth."""

from dataclasses import replace
from pathlib import Path

from spikeassay import consensus
from spikeassay.report.merge_score import score_page
from spikeassay.report.page import Page
from spikeassay.workflow.options import ClockOptions, OutputOptions
from spikeassay.workflow.output import Run, gathered
from spikeassay.workflow.sortings import named_path, read_sorting, refuse_inside


def score(source: Path, truth: Path, clock: ClockOptions, output: OutputOptions | None) -> Page:
    """Score a sorting and return the report; with `output`, also write a results folder."""
    source, truth = named_path(source), named_path(truth)
    run = None
    if output is not None:
        refuse_inside(output.out, [source, truth])
        run = Run.start("score", [source], output, clock)
        run = replace(run, settings={"truth": truth, **run.settings})
    found, true = (read_sorting(path, clock, waveforms=False) for path in (source, truth))
    result = consensus.score(found.spikes, true.spikes)
    notes = gathered({"Sorting": found.notes, "Truth": true.notes})
    rates = found.spikes.sample_rate, true.spikes.sample_rate
    if None not in rates and rates[0] != rates[1]:
        notes.append(f"The sample rates differ: {rates[0]} Hz, and {rates[1]} Hz in the truth.")
    page = score_page(
        result, name=source.resolve().name, notes=notes, command=run.command_line if run else ""
    )
    if run is None:
        return page
    tables = {"neurons": result.neurons.reset_index(), "units": result.units.reset_index()}
    return run.finish(tables, page, [*found.files, *true.files])
