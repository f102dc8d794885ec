"""``spikeassay merge``: several sortings in, one Phy folder and its report out."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spikeassay.commands.shared.options import (
    ClockOptions,
    OutputOptions,
    flags,
)
from spikeassay.commands.shared.terminal import Report


@flags("Merging")
@dataclass(frozen=True, kw_only=True)
class MergeOptions:
    """How to merge.

    Parameters
    ----------
    model
        A file from `spikeassay train`. By default the model that comes with the package.
    min_accuracy
        Drop the units whose predicted accuracy is lower. By default those below 0.5 go, unless
        every sorting agrees on them.
    method
        The default method joins parts of neurons and decides spike by spike; the graph method
        clusters the units and picks one from each cluster.
    clusters
        How the graph method finds its clusters.
    chooser
        How the graph method picks a cluster's unit.
    """

    model: Path | None = None
    min_accuracy: float | None = None
    method: Literal["default", "graph"] = "default"
    clusters: Literal["svm", "kmeans", "affinity", "hdbscan"] | None = None
    chooser: Literal["qda", "svm", "bayes"] | None = None


def merge(
    sortings: list[Path],
    /,
    *,
    output: OutputOptions,
    options: MergeOptions = MergeOptions(),
    clock: ClockOptions = ClockOptions(),
) -> Report:
    """Merge sortings of one recording into one better sorting; write a Phy folder and a report.

    Parameters
    ----------
    sortings
        Two to ten Phy or Kilosort folders, NWB files or spike tables.
    """
    from spikeassay.commands.merge.run import merge

    return merge(sortings, clock, options, output)
