"""Score conditional information, and that for equal conditions, against exactly known truths.

Run ``python benchmarks/information_conditional.py [EXPERIMENTS [SEED]]``.
"""

import sys
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import entr, softmax

import spikeassay as sa
from spikeassay.core.responses import make_responses
from spikeassay.simulate.families import poisson

N_UNITS = 20
DEPTHS = {"none": 0.0, "weak": 0.15, "strong": 0.6}  # of the cosine tuning of the log rate


@dataclass(frozen=True)
class Setting:
    """Each trial's label, its chances, the units' log gain, and the column to hold fixed."""

    labels: np.ndarray
    chances: np.ndarray
    gain: np.ndarray
    control: np.ndarray | None = None


def _drawn(rng, pull, k, gain, control=None):
    chances = softmax(np.outer(pull, np.cos(2 * np.pi * np.arange(k) / k)), axis=1)
    return Setting(rng.multinomial(1, chances).argmax(axis=1), chances, gain, control)


def discrete(rng, k, n):
    z = rng.integers(4, size=n)
    return _drawn(rng, 0.6 * (z - 1.5), k, rng.normal(0, 0.3, (4, N_UNITS))[z], z)


def continuous(rng, k, n):
    z = rng.normal(size=n)
    return _drawn(rng, 0.7 * z, k, np.outer(np.tanh(2 * z), rng.normal(0, 0.4, N_UNITS)), z)


def trend(rng, k, n):
    drift = sa.simulate.drift(n, N_UNITS, timescale=100, rng=rng)
    return _drawn(rng, np.linspace(-0.3, 1.2, n), k, drift)


def blocks(rng, k, n):
    order = np.concatenate([rng.permutation(k) for _ in range(n // (20 * k))])
    drift = sa.simulate.drift(n, N_UNITS, timescale=100, rng=rng)
    return Setting(np.repeat(order, 20), np.full((n, k), 1 / k), drift)


SETTINGS = {setting.__name__: setting for setting in (discrete, continuous, trend, blocks)}


def true_bits(rates, chances):
    """I(R; label | trial), for Poisson ``(trial, condition)`` rates, averaged over trials."""
    pmf = poisson(np.arange(int(2 * rates.max()) + 25), rates[..., None])
    mixed = np.einsum("tk,tkr->tr", chances, pmf)
    return np.mean(entr(mixed).sum(1) - np.sum(chances * entr(pmf).sum(2), 1)) / np.log(2)


def experiment(rng, setting, k, depth, n=480, mean=5, **options):
    """Return `per_unit`'s table for one simulated recording, with the truth."""
    s = SETTINGS[setting](rng, k, n)
    # With two conditions, a preference at right angles to both would be no tuning.
    preferred = rng.integers(k, size=N_UNITS)
    tuning = depth * np.cos(2 * np.pi * (np.arange(k)[:, None] - preferred) / k)
    rates = mean * np.exp(s.gain[:, None] + tuning)
    counts = rng.poisson(rates[np.arange(n), s.labels]).astype(float)
    trials, units = pd.DataFrame({"label": s.labels}), pd.DataFrame(index=range(N_UNITS))
    responses = make_responses(counts, trials, units, clock=np.arange(n) * 1.0)
    options = {"permutations": 0, "jobs": 1} | options
    table = sa.information.per_unit(responses, "label", control=s.control, **options)
    if not depth:
        return table.assign(truth=0.0, equal_truth=0.0)
    priors = {"truth": s.chances, "equal_truth": np.full((n, k), 1 / k)}
    each = np.moveaxis(rates, 2, 0)
    return table.assign(**{c: [true_bits(r, p) for r in each] for c, p in priors.items()})


def score(table):
    return {
        "truth": table.truth.mean(),
        "estimate": table.info_bits.mean(),
        "covers": table.truth.between(table.info_bits_low, table.info_bits_high).mean(),
        "equal truth": table.equal_truth.mean(),
        "equal estimate": table.info_equal_bits.mean(),
    }


def main(n_experiments=20, seed=2029):
    rng, rows = np.random.default_rng(int(seed)), {}
    for setting, k, code in product(SETTINGS, (2, 8), DEPTHS):
        tables = [experiment(rng, setting, k, DEPTHS[code]) for _ in range(int(n_experiments))]
        rows[setting, k, code] = score(pd.concat(tables))
    table = pd.DataFrame(rows).T
    table.insert(2, "ratio", table.estimate / table.truth.where(table.truth > 0))
    print(table.round(4).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
