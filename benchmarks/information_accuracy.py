"""Score the default information estimate and its interval against exactly known truths.

Run ``python benchmarks/information_accuracy.py [CELLS]``, with CELLS for each kind of cell.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

from spikeassay.information import per_unit
from spikeassay.simulate.families import known_cells

SHAPES = [(2, 4), (2, 12), (2, 200), (8, 4), (8, 8), (8, 16), (8, 64), (8, 200)]
SHAPES += [(20, 10), (60, 30), (100, 4), (100, 12), (100, 200)]
MEAN_COUNTS = {"sparse": (0.05, 0.4), "low": (0.5, 3.0), "high": (8.0, 25.0)}
# The constants of the estimator were chosen on the first set and on retinal counts, not the second.
FAMILIES = {
    "development": (["flat", "weak", "sharp"], ["poisson", "over", "under", "lapse", "varcode"]),
    "held out": (["flat", "graded", "selective"], ["burst", "states", "gaussian"]),
}


def estimate(families, n_stimuli, n_repeats, n_cells, rng):
    """Return a row a cell, with its estimates, its truth and its range of counts."""
    counts, facts = [], []
    for level, profile, noise in product(MEAN_COUNTS, *families):
        kind = {"profile": profile, "noise": noise, "mean_count": MEAN_COUNTS[level]}
        cells = known_cells(n_cells, n_stimuli, n_repeats, rng=rng, **kind)
        counts.append(cells.counts[np.argsort(cells.stimulus)])
        facts.append(pd.DataFrame({"truth": cells.bits, "level": level}))
    stimulus = np.repeat(np.arange(n_stimuli), n_repeats)
    table = per_unit(np.hstack(counts), stimulus, permutations=99, rng=rng, jobs=1)
    return table.join(pd.concat(facts, ignore_index=True))


def summarise(cells):
    def rmse(rows, column):
        return np.sqrt(np.mean((rows[column] - rows.truth) ** 2))

    def ratio(rows):
        return rmse(rows, "info_bits") / rmse(rows, "info_rolls_bits")

    noise = cells.truth < 1e-9
    covered = cells.truth.round(9).between(cells.info_bits_low, cells.info_bits_high)
    return {
        "rmse": rmse(cells, "info_bits"),
        "rolls": rmse(cells, "info_rolls_bits"),
        "ratio": ratio(cells),
        **{level: ratio(cells[cells.level == level]) for level in MEAN_COUNTS},
        "noise bits": cells.info_bits[noise].mean(),
        "p<=.05": (cells.p_value[noise] <= 0.05).mean(),
        "covers 0": covered[noise].mean(),
        "covers truth": covered[~noise].mean(),
    }


def main(n_cells=20, seed=2028):
    rng = np.random.default_rng(seed)
    for name, families in FAMILIES.items():
        rows = {shape: summarise(estimate(families, *shape, n_cells, rng)) for shape in SHAPES}
        table = pd.DataFrame(rows).T.rename_axis(["stimuli", "trials"])
        print(f"\n{name}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
