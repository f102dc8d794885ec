"""A quick, seeded part of ``python -m benchmarks.battery``."""

import pytest

from benchmarks.battery import development, measures
from benchmarks.battery.__main__ import run

# With 40 units an experiment, 25 experiments fix a rate of 5% to about 0.7 points.
UNITS, DECODING = {measures.units: 1}, {measures.decoding: 1}


@pytest.mark.parametrize("name", ["learning", "blocks on a ramp", "continuous controls"])
def test_units_hold_their_level_where_shuffling_trials_does_not(name):
    found = run(development.NULLS[name], UNITS | {measures.units_if_exchangeable: 5}, 25)
    assert 0.02 < found["units"] <= 0.07
    assert 0.02 < found["ranks"] <= 0.07
    assert abs(found["bits"]) < 0.002
    assert found["bits miss 0"] <= found["units"]
    assert found["naive"] > 0.1


@pytest.mark.parametrize("name", ["learning", "five rare trials"])
def test_decoding_stays_at_chance(name):
    found = run(development.NULLS[name], DECODING, 60)
    assert found["decoding"] <= 0.12  # 5%, and over two standard errors
    assert abs(found["above chance"]) < 0.02
    assert found["interval misses"] <= 0.05


def test_randomised_experiments_keep_their_power():
    analyses = UNITS | {measures.units_if_exchangeable: 1}
    found = run(development.EFFECTS["randomised 2 x 40"], analyses, 40)
    assert found["units"] >= found["naive"] - 0.02 > 0.4


@pytest.mark.usefixtures("real_data")
def test_blocks_have_power():
    assert run(development.EFFECTS["blocks of 25, monkey"], UNITS, 25)["units"] >= 0.65
