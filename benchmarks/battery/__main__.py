"""Run the battery, and print its tables.

    python -m benchmarks.battery [REPEATS [development|held_out [WORD]]]

WORD chooses the scenarios whose names hold it. Scenarios on real recordings need
SPIKEASSAY_TEST_DATA.
"""

import sys
from collections import defaultdict
from importlib import import_module

import numpy as np
import pandas as pd

from benchmarks.battery import measures
from benchmarks.battery.parts import NoRealDataError
from spikeassay.core.parallel import parallel_map

# Each analysis runs on every so many experiments. Those on single units give 40 outcomes at once.
ON_NULLS = {
    measures.decoding: 1,
    measures.units: 4,
    measures.units_if_exchangeable: 16,
    measures.angles: 8,
    measures.bootstrap: 8,
    measures.time_courses: 8,
    measures.comparison: 4,
    measures.observers: 32,
    measures.pseudo_population: 4,
}
ON_EFFECTS = {measures.units: 4, measures.units_if_exchangeable: 4, measures.decoding: 8}


def run(scenario, analyses, repeats):
    outcomes = defaultdict(list)
    for seed in range(repeats):
        due = [analysis for analysis, every in analyses.items() if seed % every == 0]
        try:
            case = scenario(np.random.default_rng([seed, 0])) if due else None
        except NoRealDataError:
            return {}
        for analysis in due:
            rng = np.random.default_rng([seed, 1])
            more = [scenario(rng)] if analysis is measures.pseudo_population else []
            for name, values in analysis(case, rng, *more).items():
                outcomes[name].extend(values)
    return {name: np.mean(values) for name, values in outcomes.items() if values}


def show(title, rows):
    table = pd.DataFrame(rows).T.dropna(how="all")
    print(f"\n| {title} | {' | '.join(table)} |\n{'|---' * (table.shape[1] + 1)}|")
    for name, row in table.iterrows():
        cells = (
            "" if np.isnan(value) else f"{value:z.3f}" if key == "bits" else f"{100 * value:z.1f}"
            for key, value in row.items()
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(repeats=320, part=None, word=""):
    for name in [part] if part else ["development", "held_out"]:
        module = import_module(f"benchmarks.battery.{name}")
        for kind, analyses in (("NULLS", ON_NULLS), ("EFFECTS", ON_EFFECTS)):
            chosen = {key: each for key, each in getattr(module, kind).items() if word in key}
            found = parallel_map(
                lambda scenario, analyses=analyses: run(scenario, analyses, int(repeats)),
                chosen.values(),
                jobs=None,
                title=name,
                processes=True,
            )
            show(f"{name}: {kind.lower()}", dict(zip(chosen, found, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
