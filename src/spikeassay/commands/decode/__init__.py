"""``spikeassay decode``: what a population says about the label, in depth."""

from pathlib import Path

import spikeassay as sa
from spikeassay.commands import shared
from spikeassay.commands.decode.options import DecodeOptions
from spikeassay.commands.shared.options import (
    GroupOptions,
    ReadOptions,
    ResponseOptions,
    RunOptions,
)
from spikeassay.commands.shared.terminal import Report

_BINS = 25  # enough to show a latency; the time matrix costs their square
_SEPARATION_SUBSETS = 20  # each measures every pair of conditions, in every group
_SEPARATION_TRIALS = 5  # a curve of d'² needs this many more trials than conditions


def decode(
    sources: list[Path],
    /,
    *,
    choice: ResponseOptions,
    running: RunOptions,
    options: DecodeOptions = DecodeOptions(),
    grouping: GroupOptions = GroupOptions(),
    reading: ReadOptions = ReadOptions(),
) -> Report:
    """Decode a label against population size, through time, across conditions and by group.

    Parameters
    ----------
    sources
        As for analyze. Separate recordings form a pseudo-population.
    """
    from spikeassay.commands.decode.groups import Decoding
    from spikeassay.commands.decode.page import decoding_page

    with shared.start("decode", sources, running, reading, choice, grouping, options) as run:
        recordings = shared.load(sources, reading, choice)
        data = {each.about or "": each.prepared() for each in recordings}
        found, balance = Decoding(data, grouping, options, running), options.balance
        for group, own in found.groups.items():
            found.wholes[group] = found.run(
                sa.decoding.decode, own, balance=balance, permutations=0
            )
            if options.across is not None:
                found.across[group] = found.run(sa.decoding.across, own, column=options.across)
            found.distances[group] = pairs = sa.decoding.separation(own, rng=running.seed)
            curve = found.curves[group]
            if (
                pairs["n_units"].any()
                and curve.n_trials >= len(curve.confusion) + _SEPARATION_TRIALS
            ):
                found.separations[group] = sa.decoding.separation_curve(
                    own, n_subsets=_SEPARATION_SUBSETS, rng=running.seed, jobs=running.jobs
                )
        for group, own in found.binned(recordings, _BINS).items():
            found.courses[group] = found.run(sa.decoding.time_course, own, balance=balance)
            found.matrices[group] = found.run(
                sa.decoding.time_matrix, own, balance=balance, permutations=0
            )
        inputs = [path for recording in recordings for path in recording.files]
        confounds = shared.Confounds(data, running, decode=found.whole, balance=balance)
        page = confounds.added_to(decoding_page(recordings, found), after=1)
        return run.finish(found.tables | confounds.tables, page, inputs)
