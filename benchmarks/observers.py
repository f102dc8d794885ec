"""True accuracy of the observers on simulated cells, and how near the line search comes.

python -m benchmarks.observers
"""

from itertools import product

import numpy as np
import pandas as pd

import spikeassay as sa
from spikeassay import observer
from spikeassay.observer.kernel import logistic_chance


def trials(case, n_trials, n_bits, seed):
    if case == "XOR":
        cell = sa.simulate.xor_cell(n_trials, n_bits, rng=seed)
        return cell.values[:, 0] > 0, cell.differ.values
    unit, question = case.split()
    cells = sa.simulate.on_off_cells(n_trials + 1, n_bits, rng=seed)
    return cells.sel(unit=unit.lower()).values[1:] > 0, getattr(observer, question)(
        cells.intensity
    )[1:] > 0


def accuracies(case, n_trials, seed, test):
    plain, default = (
        observer.ideal(*trials(case, n_trials, 10, seed), towards=t) for t in ("zero", "logistic")
    )
    words, yes = test
    answers = {
        "towards logistic": default.predict(words),
        "towards zero": plain.predict(words),
        "linear ideal": observer.linear_ideal(default).predict(words),
        "logistic": logistic_chance(plain.logistic, words) > 0.5,
    }
    return {"case": case, "trials": n_trials} | {
        name: 100 * np.mean(a == yes) for name, a in answers.items()
    }


def excess(case, n_bits, seed):
    ideal = observer.ideal(*trials(case, 500, n_bits, seed), towards="zero")
    exact = observer.linear_ideal(ideal, method="exact", time_limit=5)
    row = {
        m: 100 * (observer.linear_ideal(ideal, method=m).loss - exact.loss)
        for m in ("line-search", "greedy")
    }
    return {"case": case, "proved": exact.optimal} | row


if __name__ == "__main__":
    cases = ["ON rose", "ON changed", "OFF rose", "OFF changed", "XOR"]
    tests = {case: trials(case, 50_000, 10, 999) for case in cases}
    rows = [
        accuracies(c, n, s, tests[c]) for c, n, s in product(cases, (200, 1000), range(100, 120))
    ]
    print(pd.DataFrame(rows).groupby(["case", "trials"], sort=False).mean().round(2).to_string())
    sizes = [(c, n) for c in cases for n in ((5, 6) if c == "XOR" else (5, 6, 7, 8))]
    gaps = pd.DataFrame(excess(c, n, s) for (c, n), s in product(sizes, range(4)))
    print(f"\nExcess loss in points, over the {gaps.proved.sum()} of {len(gaps)} problems proved:")
    print(
        gaps[gaps.proved]
        .drop(columns="proved")
        .groupby("case", sort=False)
        .mean()
        .round(4)
        .to_string()
    )
