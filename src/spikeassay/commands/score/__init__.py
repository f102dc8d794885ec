"""``spikeassay score``: one sorting against the ground truth."""

from __future__ import annotations

from pathlib import Path

from spikeassay.commands.shared.options import (
    ClockOptions,
    OptionalOutput,
)
from spikeassay.commands.shared.terminal import Report


def score(
    sorting: Path,
    /,
    *,
    truth: Path,
    output: OptionalOutput = OptionalOutput(),
    clock: ClockOptions = ClockOptions(),
) -> Report:
    """Score a sorting against the true spikes.

    Parameters
    ----------
    sorting
        A Phy or Kilosort folder, an NWB file or a spike table.
    truth
        The true spikes, in any of those forms.
    """
    from spikeassay.commands.score.run import score

    return score(sorting, truth, clock, output)
