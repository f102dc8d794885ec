"""Coverage of the vector indices' default intervals, from untuned to sharply tuned cells.

python -m benchmarks.tuning_coverage [SEED]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

import spikeassay as sa

N_CELLS = 4000
# Directions; fewest and most repeats; mean count; shape of the gain's gamma distribution.
SETTINGS = {
    "12 x 5, 5 spikes": (12, 5, 5, 5.0, None),
    "8 x 20, 10 spikes": (8, 20, 20, 10.0, None),
    "16 x 10, over-dispersed": (16, 10, 10, 6.0, 3.0),
    "12 x 3 to 30 repeats": (12, 3, 30, 4.0, None),
    "12 x 10, sparse (0.5 spikes)": (12, 10, 10, 0.5, None),
    "8 x 8 to 25, sparse (0.3 spikes)": (8, 8, 25, 0.3, None),
}


def coverage(setting, harmonic, sharpness, rng):
    n_angles, fewest, most, rate, shape = SETTINGS[setting]
    degrees = np.arange(n_angles) * 360 / n_angles
    codes = np.repeat(np.arange(n_angles), rng.integers(fewest, most + 1, n_angles))
    phases = harmonic * np.radians(degrees)
    means = 0.1 + np.exp(
        sharpness * (np.cos(phases[:, None] - rng.uniform(0, 2 * np.pi, N_CELLS)) - 1)
    )
    means *= rate / means.mean(axis=0)
    truth = (np.abs(np.exp(1j * phases) @ means) / means.sum(axis=0)).round(12)
    gain = rng.gamma(shape, 1 / shape, (codes.size, N_CELLS)) if shape else 1
    table = sa.tuning.selectivity(rng.poisson(means[codes] * gain), degrees[codes], period=360)
    kind = "direction" if harmonic == 1 else "orientation"
    covered = table[f"{kind}_vector_low"].le(truth) & table[f"{kind}_vector_high"].ge(truth)
    return {"setting": setting, "kind": kind, "κ": sharpness, "coverage": covered.mean()}


if __name__ == "__main__":
    rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 2027)
    rows = pd.DataFrame(
        coverage(*case, rng) for case in product(SETTINGS, (1, 2), (0, 0.1, 0.3, 0.7, 1.5, 4))
    )
    print(rows.pivot_table("coverage", ["setting", "kind"], "κ", sort=False).round(3).to_string())
    print(f"{rows.coverage.between(0.93, 0.97).sum()} of {len(rows)} lie between 93 and 97%")
