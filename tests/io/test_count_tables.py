"""Long count tables."""

import numpy as np
import pandas as pd
import pytest

import spikeassay as sa
from spikeassay.io import read


@pytest.fixture
def saved(tmp_path):
    def save(table):
        table.to_csv(tmp_path / "counts.csv", index=False)
        return tmp_path / "counts.csv"

    return save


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


@pytest.mark.parametrize(
    ("stimulus", "response"), [("rate", "spikes"), ("rate", "response"), ("count", "rate")]
)
def test_a_stimulus_that_is_named_like_a_response_is_none(saved, long, stimulus, response):
    wide, table = long
    table = table.rename(columns={"count": response})
    table.insert(0, stimulus, 8 * (table["trial"] % 2 + 1))
    responses = read(saved(table)).responses
    np.testing.assert_array_equal(responses, wide[["u1", "u2"]])
    assert responses[stimulus].values.tolist() == [8, 16] * 6


def test_a_count_and_an_unrelated_rate_are_refused(saved, long, rng):
    wide, table = long
    related = read(saved(table.assign(rate=table["count"] / 0.3))).responses
    np.testing.assert_array_equal(related, wide[["u1", "u2"]])
    with pytest.raises(sa.InputError, match="any of count, rate could be the response"):
        read(saved(table.assign(rate=rng.poisson(9, len(table)))))
    vague = table.rename(columns={"count": "response"}).assign(rate=rng.poisson(9, len(table)))
    with pytest.raises(sa.InputError, match="any of response, rate could be the response"):
        read(saved(vague))


@pytest.mark.parametrize(("outer", "order"), [("stimulus", "interleaved"), ("block", None)])
def test_repeats_within_conditions_have_no_order_in_time(saved, rng, outer, order):
    levels = pd.MultiIndex.from_product([[1, 2], [1, 2, 3], range(4)])
    table = levels.to_frame(name=["unit", outer, "repeat"]).assign(count=rng.poisson(2, 24))
    responses = read(saved(table)).responses
    assert responses.shape == (12, 2)
    assert responses.attrs.get("trial_order") == order
    assert "trial_number" not in responses.attrs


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
