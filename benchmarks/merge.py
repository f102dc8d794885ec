"""Score the merge on recordings with ground truth, each with a model that never saw it.

    python -m benchmarks.merge FOLDER... [--also FOLDER...]

Each FOLDER holds `truth` and one Phy folder a sorter. Those after --also are only trained on.
"""

import argparse
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import spikeassay as sa
from benchmarks.speed.merge import agreed_units, races
from benchmarks.timing import HEADER
from spikeassay.commands.shared.sortings import read_case
from training.retrain import train_on


def own_scales(sortings, rng):
    """Give each sorting a time shift of up to 0.5 ms, and template and amplitude scales."""
    shifts = rng.uniform(-5e-4, 5e-4, len(sortings))
    return [
        replace(
            s,
            times=s.times + shift,
            templates=s.templates * rng.lognormal(0, 3),
            amplitudes=s.amplitudes * rng.lognormal(0, 3),
        )
        for s, shift in zip(sortings, shifts, strict=True)
    ]


def row(method, found, truth):
    score = sa.consensus.score(found, truth)
    error = np.nan
    if "predicted_accuracy" in found.units:
        error = (found.units.predicted_accuracy - score.units.accuracy).abs().sum()
    return {
        "method": method,
        "neurons": truth.n_units,
        "units": score.n_units,
        "well detected": score.well_detected,
        "spurious": score.spurious,
        "overmerged": score.overmerged,
        "mean accuracy": score.mean_accuracy * truth.n_units,
        "prediction error": error,
    }


def held_out(folder, others):
    model = train_on(others, jobs=1, variations=12)
    named, truth = read_case(folder)
    sortings, rng = list(named.values()), np.random.default_rng(list(folder.name.encode()))

    def merged(name, chosen, **options):
        return row(name, sa.consensus.merge(chosen, model=model, **options).spikes, truth)

    singles = [row("Best sorter, in hindsight", s, truth) for s in sortings]
    rows = [
        merged("spikeassay", sortings),
        merged("spikeassay, own shifts and scales", own_scales(sortings, rng)),
        merged(
            "spikeassay, spike times alone",
            [replace(s, templates=None, amplitudes=None) for s in sortings],
        ),
        row("SpikeInterface, agreement of 2", agreed_units(sortings), truth),
        max(singles, key=lambda single: single["well detected"]),
    ]
    pairs = list(combinations(range(len(sortings)), 2))
    for pair in pairs:
        better = max((singles[i] for i in pair), key=lambda single: single["well detected"])
        both = [
            merged("Two sortings: spikeassay", [sortings[i] for i in pair]),
            better | {"method": "Two sortings: the better one"},
        ]
        rows += [
            {k: v if k == "method" else v / len(pairs) for k, v in each.items()} for each in both
        ]
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--also", nargs="*", type=Path, default=[])
    given = parser.parse_args()
    every = [*given.folders, *given.also]
    results = Parallel(-1)(
        delayed(held_out)(f, [o for o in every if o != f]) for f in given.folders
    )
    table = pd.DataFrame([each for rows in results for each in rows])
    table = table.groupby("method", sort=False).sum(min_count=1)
    table["mean accuracy"] /= table["neurons"]
    table["prediction error"] /= table["units"]
    print(table.round(3).to_string(), HEADER, sep="\n\n", flush=True)
    for race in races(given.folders):
        print(race, flush=True)
