"""Which columns of a count table are units, and long count tables."""

import numpy as np
import pandas as pd
import pytest

import spikeassay as sa
from spikeassay.io import read

UNITS = [
    ["unit_1", "unit_2", "unit_3"],
    ["n1", "n2"],
    ["101", "102", "205"],
    ["V1_1", "V1_2", "V1_3", "MT_1"],
    ["VISp_12", "VISp_40", "VISp_41", "CA1_3", "CA1_9", "MOs_7"],
    ["A", "B", "C", "D"],
    ["sig001a", "sig001b", "sig002a"],
    ["m12_e3", "m12_e4", "m13_e1"],
    ["A1", "B1", "C1", "D1", "A2"],
    [f"X{i}" for i in range(1, 7)],
    ["striatum_1", "striatum_2", "cortex_1"],
    ["response_1", "response_2"],
    ["spike_count"],
]


def trial_data(rng, n):
    side = rng.integers(0, 2, n)
    return {
        "choice": side,
        "chose_left": side,
        "Decision": side + 1,
        "lever1": side,
        "f1": rng.choice([10, 14, 18, 22], n),
        "c1": rng.choice([0, 25, 50, 100], n),
        "s2": rng.integers(1, 4, n),
        "signedContrast": rng.choice([-1, -0.25, 0, 0.25, 1], n),
        "RT": rng.integers(200, 900, n),
        "wait": rng.integers(200, 900, n),
        "running speed": rng.gamma(2, 3, n),
        "pupil_2": rng.random(n),
        "beta1": rng.normal(size=n),
        "n_licks": rng.poisson(3 + 3 * side),
        "pokes": rng.poisson(3 + 3 * side),
        "pokes_port2": rng.poisson(3 + 3 * side),
        "juice_drops": rng.poisson(2, n),
        "Wahl": side,
    }


@pytest.fixture
def saved(tmp_path):
    def save(table):
        table.to_csv(tmp_path / "counts.csv", index=False)
        return tmp_path / "counts.csv"

    return save


@pytest.mark.parametrize("names", UNITS)
def test_trial_data_is_never_a_unit_wherever_it_stands(saved, rng, names):
    for _ in range(3):
        units = {name: rng.poisson(rng.uniform(1, 9), 80) for name in names}
        table = pd.DataFrame({"kind": rng.choice(["a", "b"], 80), **trial_data(rng, 80), **units})
        responses = read(saved(table[rng.permutation(table.columns)])).responses
        assert sorted(map(str, responses["unit"].values)) == sorted(names)


def test_names_without_any_pattern_are_refused(saved, rng):
    table = pd.DataFrame(rng.poisson(3, (30, 3)), columns=["alpha", "bravo", "pokes"])
    with pytest.raises(sa.InputError, match="name their columns like unit_1"):
        read(saved(table))


@pytest.fixture
def long(rng):
    wide = pd.DataFrame({"trial": range(12), "stimulus": ["a", "b", "c"] * 4})
    wide[["u1", "u2"]] = rng.poisson(1.5, (12, 2))
    table = wide.melt(["trial", "stimulus"], var_name="unit", value_name="count")
    return wide, table.assign(area=table["unit"].map({"u1": "V1", "u2": "MT"}))


def test_a_long_table_equals_the_wide_one(saved, long):
    wide, table = long
    table.loc[0, "stimulus"] = "A "
    responses = read(saved(table.drop(index=23).sample(frac=1, random_state=0))).responses
    expected = wide[["u1", "u2"]].to_numpy(float, copy=True)
    expected[11, 1] = np.nan
    np.testing.assert_array_equal(responses, expected)
    assert responses["area"].values.tolist() == ["V1", "MT"]
    assert [label.lower() for label in responses["stimulus"].values] == wide["stimulus"].tolist()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda t: pd.concat([t, t.tail(1)]), "line 26: unit u2 has a second count for trial 11"),
        (lambda t: t[t["count"] > 0], "could be silent or unrecorded"),
        (lambda t: t.assign(stimulus=["b", *t["stimulus"][1:]]), "line 2.*trial 0 has b and a"),
        (lambda t: t.drop(columns="trial"), 'columns "trial" and "count"'),
    ],
)
def test_an_ambiguous_long_table_is_refused(saved, long, spoil, cause):
    with pytest.raises(sa.InputError, match=cause):
        read(saved(spoil(long[1])))


def test_a_spike_table_may_hold_responses_and_totals(saved):
    columns = {"response": [0, 1, 1], "n_spikes": [2, 2, 1], "time": [0.1, 0.2, 0.3]}
    spikes = read(saved(pd.DataFrame({"unit": [1, 1, 2], **columns}))).spikes
    assert spikes.n_spikes.tolist() == [2, 1]


def test_a_column_a_condition_is_read_once_reshaped_as_advised(saved, real_data):
    path = real_data / "tuning/mt_direction.csv"
    with pytest.raises(sa.InputError, match=r"melt\(\['cell', 'speed_deg_s', 'repeat'\]"):
        read(path)
    table = pd.read_csv(path).melt(
        ["cell", "speed_deg_s", "repeat"], var_name="condition", value_name="count"
    )
    responses = read(saved(table)).responses
    means = table.astype({"condition": int}).groupby(["condition", "cell"])["count"].mean()
    np.testing.assert_allclose(responses.groupby("condition").mean(), means.unstack(), rtol=1e-6)
    repeats = responses.count("trial") / 24
    assert (repeats.size, repeats.min(), repeats.max()) == (8, 15, 32)
