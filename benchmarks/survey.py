"""Time every public analysis and command at three sizes, to find what grows too fast.

    python -m benchmarks.survey [functions|commands]

The usual size is 100 units x 400 trials. The large one has ten times the units, and the long one
ten times the trials. Functions are timed warm, in CPU seconds on one thread; commands as whole
processes, in wall seconds on one core and on two.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd

import spikeassay as sa
from benchmarks.recordings import write_nwb
from benchmarks.timing import SPIKEASSAY, process, timed

SIZES = {"small": (10, 80), "usual": (100, 400), "large": (1000, 400), "long": (100, 4000)}
ONE = {"jobs": 1}


def experiment(n_units, n_trials):
    areas = {"V1": (n_units * 6 // 10, 0.6), "LM": (n_units * 4 // 10, 0.4)}
    made = sa.simulate.grating_experiment(
        areas=areas, n_repeats=n_trials // 8, rng=n_units + n_trials
    )
    trials = made.trials.assign(half=np.arange(n_trials) % 2)
    return replace(made, spikes=sa.simulate.on_a_probe(made.spikes), trials=trials)


def functions(made):
    spikes, trials, d = made.spikes, made.trials, "direction"
    counts, binned = sa.align(spikes, trials), sa.align(spikes, trials, bin=0.05)
    angles, sortings = sa.prepare(counts, d, period=360), sa.simulate.sortings(spikes, 3)
    tuning, information, decoding, consensus = sa.tuning, sa.information, sa.decoding, sa.consensus
    return {
        "align": lambda: sa.align(spikes, trials, bin=0.05),
        "prepare": lambda: sa.prepare(binned, d),
        "condition_means": lambda: tuning.condition_means(counts, d),
        "rates": lambda: tuning.rates(counts, d),
        "selectivity": lambda: tuning.selectivity(angles, permutations=999),
        "fit": lambda: tuning.fit(angles, **ONE),
        "bootstrap (BCa)": lambda: tuning.bootstrap(angles, index="osi", method="bca", **ONE),
        "robustness": lambda: tuning.robustness("osi", like=angles),
        "rank_test": lambda: tuning.rank_test(counts, d, **ONE),
        "dunn": lambda: tuning.dunn(counts, d),
        "per_unit": lambda: information.per_unit(counts, d, **ONE),
        "per_unit (NSB)": lambda: information.per_unit(counts, d, estimator="nsb", **ONE),
        "single_cell": lambda: information.single_cell(counts, d, **ONE),
        "population_curve": lambda: information.population_curve(
            counts, d, sizes=[1, 3, spikes.n_units // 2], n_subsets=100, **ONE
        ),
        "information.time_course": lambda: information.time_course(binned, d, **ONE),
        "joint": lambda: information.joint(counts, d, **ONE),
        "decode": lambda: decoding.decode(counts, d, **ONE),
        "decode (logistic)": lambda: decoding.decode(counts, d, decoder="logistic", **ONE),
        "size_curve": lambda: decoding.size_curve(counts, d, **ONE),
        "decoding.compare": lambda: decoding.compare(counts, d, group="area", **ONE),
        "decoding.time_course": lambda: decoding.time_course(binned, d, **ONE),
        "time_matrix": lambda: decoding.time_matrix(binned, d, **ONE),
        "across": lambda: decoding.across(counts, d, column="half", **ONE),
        "separation": lambda: decoding.separation(counts, d),
        "separation_curve": lambda: decoding.separation_curve(counts, d, **ONE),
        "observer.compare": lambda: sa.observer.compare(binned, d, yes=90, **ONE),
        "merge": lambda: consensus.merge(sortings),
        "merge (graph)": lambda: consensus.merge(sortings, method="graph"),
        "edges": lambda: consensus.edges(sortings),
        "quality": lambda: consensus.quality(spikes),
        "score": lambda: consensus.score(sortings[0], spikes),
    }


def commands(made, folder):
    nwb, trials, areas = folder / "a.nwb", folder / "trials.csv", folder / "areas.csv"
    write_nwb(nwb, made.spikes, made.trials)
    made.spikes.units.to_csv(areas)
    sortings = [folder / name for name in "abc"]
    for path, sorting in zip(sortings, sa.simulate.sortings(made.spikes, 3), strict=True):
        sa.io.write_phy(sorting, path)
    made.trials.to_csv(trials, index=False)
    source = [nwb, "--label", "direction"]
    return {
        "analyze": [
            "analyze",
            *source,
            "--period",
            "360",
            "--group",
            "area",
            "--unit-table",
            areas,
        ],
        "information": ["information", *source],
        "decode": ["decode", *source],
        "observer": ["observer", *source, "--yes", "90"],
        "rolls single": ["rolls", "single", *source],
        "merge": ["merge", *sortings],
    }


if __name__ == "__main__":
    if sys.argv[1:] != ["commands"]:
        for call in functions(experiment(*SIZES["small"])).values():
            call()
        table = {
            size: {name: timed(call, 1)[0] for name, call in functions(experiment(*shape)).items()}
            for size, shape in SIZES.items()
        }
        print(pd.DataFrame(table).to_string(float_format="%.3f"), flush=True)
    if sys.argv[1:] != ["functions"]:
        table = {}
        for size, jobs in (("usual", "2"), ("large", "1"), ("large", "2")):
            with TemporaryDirectory() as scratch:
                words, out = (
                    commands(experiment(*SIZES[size]), Path(scratch)),
                    ["--out", Path(scratch, "out"), "--overwrite", "--jobs", jobs],
                )
                table[f"{size}, {jobs}"] = {
                    name: process(*SPIKEASSAY, *own, *out).wall for name, own in words.items()
                }
        print(pd.DataFrame(table).to_string(float_format="%.1f"))
