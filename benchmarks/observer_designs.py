"""Observers and rank tests on the battery's development scenarios.

Run ``python -m benchmarks.observer_designs [REPEATS]``. Each count is spread over five bins.
"""

import sys

import numpy as np
import pandas as pd

import spikeassay as sa
from benchmarks.battery.development import EFFECTS, NULLS
from benchmarks.battery.parts import NoRealDataError

N_BINS, N_OBSERVED = 5, 8


def measure(scenario, rng):
    """One experiment's mean scores, and its shares of significant units."""
    case = scenario(rng)
    binned = rng.multinomial(case.counts[:, :N_OBSERVED], np.full(N_BINS, 1 / N_BINS))
    data = case.prepared(binned)
    table = sa.observer.compare(data, yes=data.design.conditions[-1], rng=rng, jobs=1).table
    ranks = sa.tuning.rank_test(case.prepared(), permutations=199, rng=rng, jobs=1)
    leads = table[["ideal", "linear_ideal", "logistic"]].sub(table["majority"], axis=0)
    return {
        **leads.mean().add_suffix(" - chance"),
        "balanced": table["ideal_balanced"].mean(),
        "gain p": table["gain_p"].le(0.05).mean(),
        "rank p": ranks["p_value"].le(0.05).mean(),
    }


if __name__ == "__main__":
    rng, repeats = np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 20
    rows = {}
    for name, scenario in (NULLS | {f"effect: {k}": v for k, v in EFFECTS.items()}).items():
        try:
            rows[name] = pd.DataFrame([measure(scenario, rng) for _ in range(repeats)]).mean()
        except NoRealDataError:
            continue
    print((100 * pd.DataFrame(rows).T).round(1).to_string())
