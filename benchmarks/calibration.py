"""False positives, bias and coverage of what `analyze` reports, on data with known truth.

python -m benchmarks.calibration [DATASETS]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import spikeassay as sa

N_UNITS = 20


def sorted_noise(rng, shape):
    labels = np.repeat(np.arange(8) * 45, [10, 40, 15, 25, 12, 30, 20, 8])
    size = (labels.size, N_UNITS)
    means = rng.uniform(0.5, 12, N_UNITS) * (rng.gamma(shape, 1 / shape, size) if shape else 1)
    return sa.prepare(rng.poisson(means, size), labels, period=360)


NOISE = {
    "Poisson, unequal classes, sorted": lambda rng: sorted_noise(rng, None),
    "Over-dispersed, unequal classes, sorted": lambda rng: sorted_noise(rng, 2),
}


def on_noise(name, seed):
    rng = np.random.default_rng(seed)
    data = NOISE[name](rng)
    bits = sa.information.per_unit(data, permutations=199, rng=rng, jobs=1)
    angles = sa.tuning.selectivity(data)
    whole = sa.decoding.size_curve(
        data, sizes=[N_UNITS], n_subsets=5, permutations=99, rng=rng, jobs=1
    ).table.iloc[0]
    return {
        "noise": name,
        "unit p<=.05": (bits.p_value <= 0.05).mean(),
        "mean bits": bits.info_bits.mean(),
        "bits cover 0": (bits.info_bits_low.le(0) & bits.info_bits_high.ge(0)).mean(),
        "vector p<=.05": (angles.orientation_p.dropna() <= 0.05).mean(),
        "accuracy - chance": whole.accuracy - whole.chance,
        "decoding p<=.05": whole.p_value <= 0.05,
        "covers chance": whole.accuracy_low <= whole.chance <= whole.accuracy_high,
    }


def on_signal(n_classes, depth, seed):
    """The truth is the mean accuracy over all data sets from one population."""
    means = 5 * (1 + depth * np.random.default_rng(0).uniform(-1, 1, (n_classes, N_UNITS)))
    rng, labels = np.random.default_rng(seed), np.arange(160) % n_classes
    curve = sa.decoding.size_curve(
        rng.poisson(means[labels]), labels, sizes=[4, N_UNITS], permutations=0, rng=rng, jobs=1
    )
    return curve.table.assign(classes=n_classes, depth=depth)


def coverage(rows):
    truth = rows.accuracy.mean()
    covered = rows.accuracy_low.le(truth) & rows.accuracy_high.ge(truth)
    return pd.Series({"accuracy": truth, "coverage": covered.mean()})


if __name__ == "__main__":
    seeds = range(1, 1 + (int(sys.argv[1]) if sys.argv[1:] else 400))
    pool = Parallel(-1)
    noise = pd.DataFrame(pool(delayed(on_noise)(*case) for case in product(NOISE, seeds)))
    print(noise.groupby("noise", sort=False).mean().round(3).to_string())
    signal = pd.concat(
        pool(delayed(on_signal)(*c) for c in product([2, 8], [0.1, 0.2, 0.4], seeds))
    )
    print(signal.groupby(["classes", "depth", "n_units"]).apply(coverage).round(3).to_string())
