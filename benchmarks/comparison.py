"""How often `compare` finds a difference between groups of 40 and 120 units.

python -m benchmarks.comparison [DATASETS]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import spikeassay as sa

LABELS, AREAS = np.arange(200) % 2, np.repeat(["a", "b"], [40, 120])
CASES = {
    "Equal, independent noise": (1.0, 0.0),
    "Equal, shared noise": (1.0, 0.5),
    "A's effects 1.6 times larger": (1.6, 0.0),
    "A's effects 2.5 times larger": (2.5, 0.0),
}


def trial(case, seed):
    rng, (gain, shared) = np.random.default_rng(seed), CASES[case]
    effects = rng.normal(0, 0.2, 160) * np.where(AREAS == "a", gain, 1)
    noise = rng.normal(size=(200, 160)) + rng.normal(size=(200, 3)) @ rng.normal(
        0, shared, (3, 160)
    )
    values = noise + np.outer(LABELS, effects)
    row = sa.decoding.compare(
        values, LABELS, group=AREAS, n_units=24, n_repeats=1, permutations=99, rng=rng, jobs=1
    ).iloc[0]
    return {"case": case, "rejected": row.p_value <= 0.05, "difference": row.difference}


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 500)
    rows = Parallel(-1)(delayed(trial)(*task) for task in product(CASES, seeds))
    print(pd.DataFrame(rows).groupby("case", sort=False).mean().round(3).to_string())
