"""On awkward data every analysis gives a result or an InputError: no crash, no warning."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import spikeassay as sa
from spikeassay.core.responses import make_responses

A = "angle"
ANALYSES = {
    "condition_means": lambda r: sa.tuning.condition_means(r, A),
    "rates": lambda r: sa.tuning.rates(r, A),
    "selectivity": lambda r: sa.tuning.selectivity(r, A, period=360, permutations=19),
    "fit": lambda r: sa.tuning.fit(r, A, period=360, n_resamples=10).curves([0, 90]),
    "bootstrap": lambda r: sa.tuning.bootstrap(
        r, A, index="orientation_vector", period=360, method="bca", n_resamples=20
    ),
    "robustness": lambda r: sa.tuning.robustness(
        "osi", like=sa.prepare(r, A, period=360), n_cells=20
    ),
    "rank_test": lambda r: sa.tuning.rank_test(r, A),
    "dunn": lambda r: sa.tuning.dunn(r, A),
    "per_unit": lambda r: sa.information.per_unit(r, A, permutations=19),
    "nsb": lambda r: sa.information.per_unit(r, A, estimator="nsb", permutations=19),
    "single_cell": lambda r: sa.information.single_cell(r, A),
    "population_curve": lambda r: sa.information.population_curve(r, A, n_subsets=3),
    "information over time": lambda r: sa.information.time_course(r, A, permutations=19),
    "joint": lambda r: sa.information.joint(r, A, max_pairs=5),
    "size_curve": lambda r: sa.decoding.size_curve(r, A, n_subsets=20, permutations=19),
    **{
        name: lambda r, name=name: sa.decoding.decode(
            r, A, decoder=name, permutations=9, n_repeats=1
        )
        for name in ("lda-diagonal", "logistic", "max-correlation", "poisson")
    },
    "pca": lambda r: sa.decoding.size_curve(r, A, pca=3, n_subsets=2, n_repeats=1, permutations=9),
    "pseudo-population": lambda r: sa.decoding.size_curve(
        [r, r[::-1]], A, n_subsets=2, permutations=9
    ),
    "compare": lambda r: sa.decoding.compare(r, A, group="area", permutations=9),
    "group_curves": lambda r: sa.decoding.group_curves(
        r, A, group="area", n_subsets=2, permutations=9
    ),
    "decoding over time": lambda r: sa.decoding.time_course(r, A, n_repeats=1, permutations=9),
    "time_matrix": lambda r: sa.decoding.time_matrix(r, A, n_repeats=1, permutations=9),
    "across": lambda r: sa.decoding.across(r, A, column="half", n_repeats=1, permutations=9),
    "separation": lambda r: sa.decoding.separation(r, A),
    "separation_curve": lambda r: sa.decoding.separation_curve(r, A, n_subsets=2),
    "observer": lambda r: sa.observer.compare(r[:, :3], A, yes=0),
}


def responses(case):
    rng = np.random.default_rng(0)
    angles = {
        "two trials each": np.tile([0, 180], 2),
        "a rare condition": np.array([0, 0, *np.tile([90, 180], 20)]),
        "one block each": np.repeat(np.arange(8) * 45, 6),
        "two blocks each": np.repeat(rng.permutation(16) % 8 * 45, 6),
    }.get(case, rng.permutation(64) % 8 * 45)
    n_units = {"one unit": 1, "wide": 200, "wide and silent": 200}.get(case, 4)
    counts = rng.poisson(2, (angles.size, n_units, 1 if case == "one bin" else 3)).astype(float)
    if "silent" in case:
        counts[:] = 0
    elif case == "noise-free":
        counts[:] = angles[:, None, None] / 45
    elif case == "one spike":
        counts[:] = 0
        counts[5, 0, 0] = 1
    elif case == "missing":
        counts[:, 0] = counts[3:, 1] = counts[angles == 90, 2] = np.nan
    elif case == "all missing":
        counts[:] = np.nan
    elif case in ("tiny and negative", "huge"):
        counts = rng.normal(size=counts.shape) * 1e-9 if "tiny" in case else counts * 1e9
    trials = pd.DataFrame({A: angles, "half": np.arange(angles.size) % 2})
    units = pd.DataFrame({"area": np.arange(n_units) % 2})
    return make_responses(
        counts,
        trials,
        units,
        clock=np.arange(angles.size) * 1.0,
        time=np.arange(counts.shape[2]) / 10,
    )


@pytest.mark.parametrize(
    "case",
    [
        "plain",
        "two trials each",
        "a rare condition",
        "one block each",
        "two blocks each",
        "one unit",
        "wide",
        "wide and silent",
        "one bin",
        "silent",
        "noise-free",
        "one spike",
        "missing",
        "all missing",
        "tiny and negative",
        "huge",
    ],
)
@pytest.mark.parametrize("analysis", ANALYSES)
def test_a_result_or_a_clear_refusal(analysis, case):
    given = responses(case)
    before = given.copy()
    with suppress(() if case == "plain" else sa.InputError):
        assert ANALYSES[analysis](given) is not None
    assert given.identical(before)
