"""``spikeassay score``: one sorting against the ground truth."""

from dataclasses import dataclass
from pathlib import Path

import spikeassay as sa
from spikeassay.commands import shared
from spikeassay.commands.shared.options import ClockOptions, OptionalOutput, flags
from spikeassay.commands.shared.terminal import Report
from spikeassay.core.logbook import logbook


@flags("Scoring")
@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """What to score against.

    Parameters
    ----------
    truth
        The true spikes: a Phy or Kilosort folder, an NWB file or a spike table.
    """

    truth: Path


def score(
    sorting: Path,
    /,
    *,
    options: ScoreOptions,
    output: OptionalOutput = OptionalOutput(),
    clock: ClockOptions = ClockOptions(),
) -> Report:
    """Score a sorting against the true spikes.

    Parameters
    ----------
    sorting
        A Phy or Kilosort folder, an NWB file or a spike table.
    """
    from spikeassay.commands.score.page import score_page

    source, truth = map(shared.sortings.named_path, (sorting, options.truth))
    if output.out is not None:
        shared.sortings.refuse_inside(output.out, [source, truth])
    with shared.start("score", [source], output, ScoreOptions(truth=truth), clock) as run:
        with logbook("Sorting"):
            found = shared.sortings.read_sorting(source, clock, waveforms=False)
        with logbook("Truth"):
            true = shared.sortings.read_sorting(truth, clock, waveforms=False)
        result = sa.consensus.score(found, true)
        page = score_page(result, source.resolve().name)
        return run.finish(result.tables, page, [*found.files, *true.files])
