"""``spikeassay score``: one sorting against the ground truth."""

from pathlib import Path
from types import SimpleNamespace

from spikeassay import consensus
from spikeassay.commands.score.page import score_page
from spikeassay.commands.shared.options import ClockOptions, OptionalOutput
from spikeassay.commands.shared.run import start
from spikeassay.commands.shared.sortings import named_path, read_sorting, refuse_inside
from spikeassay.commands.shared.terminal import Report
from spikeassay.core.logbook import inherit, logbook, note


def score(source: Path, truth: Path, clock: ClockOptions, output: OptionalOutput) -> Report:
    """Score a sorting and return the report; with `output`, also write a results folder."""
    source, truth = named_path(source), named_path(truth)
    if output.out is not None:
        refuse_inside(output.out, [source, truth])
    with start("score", [source], output, SimpleNamespace(truth=truth), clock) as run:
        with logbook("Sorting"):
            found = read_sorting(source, clock, waveforms=False)
            inherit(found)
        with logbook("Truth"):
            true = read_sorting(truth, clock, waveforms=False)
            inherit(true)
        result = consensus.score(found.spikes, true.spikes)
        rates = found.spikes.sample_rate, true.spikes.sample_rate
        if None not in rates and rates[0] != rates[1]:
            note(f"The sample rates differ: {rates[0]} Hz, and {rates[1]} Hz in the truth.")
        page = score_page(result, name=source.resolve().name, notes=[], command="")
        tables = {"neurons": result.neurons.reset_index(), "units": result.units.reset_index()}
        return run.finish(tables, page, [*found.files, *true.files])
