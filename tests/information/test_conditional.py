"""Information under controls, drift and unequal conditions, against exactly known truths."""

import numpy as np
import pandas as pd
import pytest

import spikeassay as sa
from benchmarks.information_conditional import experiment, true_bits
from spikeassay.information import per_unit


def experiments(n, *args, **options):
    rng = np.random.default_rng(1)
    return pd.concat([experiment(rng, *args, **options) for _ in range(n)])


@pytest.mark.parametrize("means", [(5, 5), (5, 6.5), (10, 5), (0.9, 0.3)])
def test_equal_bits_follow_neither_the_hit_rate_nor_the_number_of_trials(means, rng):
    truth = true_bits(np.array([means], float), np.full((1, 2), 0.5))
    for misses, hits in [(24, 276), (105, 195), (35, 65), (200, 200)]:
        outcome = np.repeat([0, 1], [misses, hits])
        counts = rng.poisson(np.take(means, outcome)[:, None], (outcome.size, 400))
        data = sa.prepare(counts, outcome, trial_order="interleaved")
        bits = per_unit(data, permutations=0, jobs=1).info_equal_bits
        assert bits.mean() == pytest.approx(truth, abs=0.003 + 3 * bits.sem())
