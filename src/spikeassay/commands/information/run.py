"""``spikeassay information``: bits by unit, over time, by population size and in groups."""

from collections.abc import Sequence
from pathlib import Path

from spikeassay import information
from spikeassay.commands.information import InformationOptions
from spikeassay.commands.information.page import InformationResults, information_page
from spikeassay.commands.shared.options import (
    ReadOptions,
    ResponseOptions,
    RunOptions,
)
from spikeassay.commands.shared.run import Outcome, start, with_unit_columns
from spikeassay.commands.shared.sources import Loaded, load, named_groups
from spikeassay.commands.shared.terminal import Report
from spikeassay.stats.sizes import checked_sizes

_BINS = 20
_SUBSETS = 100


def measure_information(
    sources: Sequence[Path],
    reading: ReadOptions,
    choice: ResponseOptions,
    options: InformationOptions,
    running: RunOptions,
) -> Report:
    """Analyse the sources, write the results folder and return its report."""
    with start("information", sources, running, reading, choice, options) as run:
        return run.finish_each(
            load(sources, reading, choice), lambda one: _measure(one, choice, options, running)
        )


def _measure(
    recording: Loaded, choice: ResponseOptions, options: InformationOptions, running: RunOptions
) -> Outcome:
    data = recording.prepared()
    permutations, seed, jobs = running.permutations, running.seed, running.jobs
    units = information.per_unit(
        data, estimator=options.estimator, binning=options.binning, n_bins=options.n_bins,
        permutations=permutations, rng=seed, jobs=jobs,
    )  # fmt: skip
    notes = list(units.attrs["notes"])
    units = with_unit_columns(units, data)
    tables = {"units": units.reset_index()}
    course = groups = curve = None
    if (binned := recording.binned(_BINS)) is not None:
        course = information.time_course(
            binned,
            permutations=permutations,
            rng=seed,
            jobs=jobs,
        )
        notes += course.notes
        tables |= {
            "information_time": course.bins,
            "information_mean": course.mean,
            "latencies": course.units.reset_index(),
        }
    block = data.complete_block()
    if (
        block.design.counts.min() >= 3
        and data.before_subtraction().values[block.rows][:, block.columns].min() >= 0
    ):
        sizes = checked_sizes(None, block.columns.size).tolist()
        curve = information.population_curve(
            data, sizes=sizes, n_subsets=_SUBSETS, scramble=options.scramble, rng=seed, jobs=jobs
        )
        notes += curve.notes
        tables["information_population"] = curve.table
    else:
        notes.append(
            "Decoded information is left out: it needs three trials of each condition, and "
            "responses of zero or more."
        )
    if len(data.units) > 1:
        groups = information.joint(
            data, groups=named_groups(options.together, data.units.index), rng=seed, jobs=jobs
        )
        notes += groups.attrs["notes"]
        tables["information_groups"] = groups.assign(
            units=[" + ".join(map(str, g)) for g in groups["units"]]
        )
    results = InformationResults(
        recording.name, data, options.estimator, units, course, curve, groups
    )
    return tables, information_page(results, notes)
