"""``spikeassay information``: bits by unit, over time, by population size and in groups."""

from collections.abc import Sequence
from pathlib import Path

from spikeassay import information
from spikeassay.report.information import InformationResults, information_page
from spikeassay.report.page import Page
from spikeassay.stats.prepare import prepare
from spikeassay.stats.sizes import checked_sizes
from spikeassay.workflow.options import InformationOptions, ReadOptions, ResponseOptions, RunOptions
from spikeassay.workflow.output import Outcome, Run, with_unit_columns
from spikeassay.workflow.selection import named_groups
from spikeassay.workflow.sources import Loaded, load

_BINS = 20
_SUBSETS = 100


def measure_information(
    sources: Sequence[Path],
    reading: ReadOptions,
    choice: ResponseOptions,
    options: InformationOptions,
    running: RunOptions,
) -> Page:
    """Analyse the sources, write the results folder and return its report."""
    run = Run.start("information", sources, running, reading, choice, options)
    return run.finish_each(
        load(sources, reading, choice), lambda one: _measure(one, choice, options, running)
    )


def _measure(
    recording: Loaded, choice: ResponseOptions, options: InformationOptions, running: RunOptions
) -> Outcome:
    data = prepare(recording.responses, choice.label, period=choice.period).totals()
    permutations, seed, jobs = running.permutations, running.seed, running.jobs
    units = information.per_unit(
        data, estimator=options.estimator, binning=options.binning, n_bins=options.n_bins,
        permutations=permutations, rng=seed, jobs=jobs,
    )  # fmt: skip
    notes = list(units.attrs["notes"])
    units = with_unit_columns(units, data)
    tables = {"units": units.reset_index()}
    course = groups = curve = None
    if (binned := recording.binned(choice, _BINS)) is not None:
        course = information.time_course(
            prepare(binned, choice.label, period=choice.period),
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
