"""``spikeassay analyze``: what each unit, and the population, says about the label."""

from __future__ import annotations

from pathlib import Path

from spikeassay.commands.shared.options import (
    GroupOptions,
    ReadOptions,
    ResponseOptions,
    RunOptions,
)
from spikeassay.commands.shared.terminal import Report


def analyze(
    sources: list[Path],
    /,
    *,
    choice: ResponseOptions,
    running: RunOptions,
    grouping: GroupOptions = GroupOptions(),
    reading: ReadOptions = ReadOptions(),
) -> Report:
    """Find what each unit and the population say about a label; write tables and a report.

    Parameters
    ----------
    sources
        NWB, Matlab or NumPy files; Phy, Kilosort or ALF folders; spike or count tables.
    """
    from spikeassay.commands.analyze.run import analyze

    return analyze(sources, reading, choice, grouping, running)
