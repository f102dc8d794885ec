"""``spikeassay analyze``: what each unit, and the population, says about the label."""

from dataclasses import dataclass
from pathlib import Path

import spikeassay as sa
from spikeassay.commands import shared
from spikeassay.commands.decode.options import DecodeOptions
from spikeassay.commands.shared.options import (
    GroupOptions,
    ReadOptions,
    ResponseOptions,
    RunOptions,
    flags,
)
from spikeassay.commands.shared.terminal import Report

# The time course here is a first look; `spikeassay decode` gives it in full.
_COARSE_BINS = 8
# A permutation's cost grows with the number of conditions, and 39 still allow p = 0.025.
_MANY_CONDITIONS, _FEW_PERMUTATIONS = 16, 39


@flags("Method")
@dataclass(frozen=True, kw_only=True)
class AnalyzeOptions:
    """What else to analyse.

    Parameters
    ----------
    each_sorting
        The source is a merge: repeat the analysis on each sorting that it was made from, and say
        whether the conclusion depends on the sorter.
    """

    each_sorting: bool = False


def analyze(
    sources: list[Path],
    /,
    *,
    choice: ResponseOptions,
    running: RunOptions,
    options: AnalyzeOptions = AnalyzeOptions(),
    grouping: GroupOptions = GroupOptions(),
    reading: ReadOptions = ReadOptions(),
) -> Report:
    """Find what each unit and the population say about a label; write tables and a report.

    Parameters
    ----------
    sources
        NWB, Matlab or NumPy files; Phy, Kilosort or ALF folders; spike or count tables.
    """
    from spikeassay.commands.analyze.page import analysis_page
    from spikeassay.commands.analyze.sortings import EachSorting, Inputs
    from spikeassay.commands.analyze.units import Analysis
    from spikeassay.commands.decode.groups import Decoding

    with shared.start("analyze", sources, running, reading, choice, grouping, options) as run:
        merged_from = Inputs.of(sources) if options.each_sorting else None
        recordings = shared.load(sources, reading, choice)
        analyses = [Analysis.of(recording, running) for recording in recordings]
        data = {each.recording.about or "": each.prepared for each in analyses}
        decoded = Decoding(data, grouping, DecodeOptions(), running)
        for group, own in decoded.binned(recordings, _COARSE_BINS).items():
            permutations = running.permutations
            if permutations is None and len(decoded.curves[group].confusion) > _MANY_CONDITIONS:
                permutations = _FEW_PERMUTATIONS
            decoded.courses[group] = decoded.run(
                sa.decoding.time_course, own, n_repeats=1, permutations=permutations
            )
        units = {name: each.units for name, each in zip(data, analyses, strict=True)}
        confounds = shared.Confounds(data, running, units=units, decode=decoded.whole)
        tables = shared.stacked({each.name: each.tables for each in analyses}) | decoded.tables
        inputs = [path for recording in recordings for path in recording.files]
        page = confounds.added_to(analysis_page(analyses, decoded), after=2)
        if merged_from is not None:
            by_sorting = EachSorting.of(merged_from, analyses[0], decoded, running)
            tables["units"] = tables["units"].join(by_sorting.units, on="unit")
            tables["sortings"], page = by_sorting.table, by_sorting.added_to(page, analyses[0])
            inputs += merged_from.files
        return run.finish(tables | confounds.tables, page, inputs)
