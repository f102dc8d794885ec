from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import spikeassay as sa
from spikeassay.consensus import assess, score

TRUTH = sa.simulate.neurons(20, 300, rate=8, rng=5)
TRUTH = TRUTH.select(np.argsort(-TRUTH.n_spikes))  # a gap between slow halves would be chance
TRUTH = replace(TRUTH, units=TRUTH.units.reset_index(drop=True).rename_axis("unit"))


def times_alone(spikes):
    return replace(spikes, templates=None, amplitudes=None)


def with_parts(spikes, parts):
    """Replace unit 0 by units that have these of its spikes; they come last."""
    rows = [*range(1, spikes.n_units), *[0] * len(parts)]
    taken = [np.arange(*spikes.offsets[row : row + 2]) for row in range(1, spikes.n_units)]
    taken += [np.flatnonzero(part) for part in parts]
    return sa.Spikes.from_trains(
        [spikes.times[own] for own in taken],
        amplitudes=spikes.amplitudes[np.concatenate(taken)],
        templates=spikes.templates[rows],
        channel_positions=spikes.channel_positions,
        sample_rate=spikes.sample_rate,
    )


@pytest.mark.parametrize(
    ("seconds", "given", "least_auc", "most_error"),
    [
        (200, sa.as_spikes, 0.9, 0.12),
        (2400, sa.as_spikes, 0.9, 0.12),
        (600, times_alone, 0.85, 0.15),
    ],
)
def test_predictions_follow_the_true_accuracy(seconds, given, least_auc, most_error):
    truth = sa.simulate.neurons(30, seconds, rng=9)
    sortings = sa.simulate.sortings(truth, 3, rng=9)
    true = pd.concat(score(each, truth).units["accuracy"] for each in sortings)
    predicted = pd.concat(assess(given(each)).units["predicted_accuracy"] for each in sortings)
    assert roc_auc_score(true >= 0.8, predicted) > least_auc
    assert np.abs(true - predicted).mean() < most_error


@pytest.mark.parametrize("given", [sa.as_spikes, times_alone])
@pytest.mark.parametrize("by", ["time", "amplitude"])
def test_half_a_neuron_is_pure_but_not_accurate(by, given):
    values = TRUTH.train(0) if by == "time" else TRUTH.amplitudes[: TRUTH.n_spikes[0]]
    low = values < np.median(values)
    found = assess(given(with_parts(TRUTH, [low, ~low])))
    halves, others = found.units.iloc[-2:], found.units.iloc[:-2]
    assert (halves["predicted_accuracy"] < 0.7).all()
    assert (halves["predicted_precision"] > 0.8).all()
    assert others["predicted_accuracy"].median() > 0.8
    if given is sa.as_spikes:
        assert halves["split_with"].tolist() == [20, 19]
        assert found.pairs["kind"].tolist() == ["split"]
        assert (found.pairs["together"].item() < 0.1) == (by == "time")


def test_a_copy_is_the_duplicate_and_not_its_source():
    third = np.arange(TRUTH.n_spikes[0]) % 3 == 0
    found = assess(with_parts(TRUTH, [third, third | True]))
    assert found.units["duplicate_of"].dropna().to_dict() == {19: 20}
    assert found.units.loc[19, "duplicate_share"] == 1
    assert found.units.loc[20, "predicted_accuracy"] > 0.8
    assert found.units["split_with"].isna().all()


def test_spikes_that_are_listed_twice_are_false_ones():
    trains = TRUTH.trains()
    twice = np.append(trains[0], trains[0] + 1e-4)
    once, doubled = (assess([first, *trains[1:]]).units.iloc[0] for first in (trains[0], twice))
    assert once["predicted_accuracy"] > 0.8
    assert doubled["predicted_accuracy"] == pytest.approx(0.47, abs=0.04)


def test_scales_order_and_the_clocks_zero_do_not_matter(rng):
    spikes = sa.simulate.sortings(TRUTH, 1)[0]
    gains = np.repeat(rng.lognormal(0, 3, spikes.n_units), spikes.n_spikes)
    changed = replace(
        spikes,
        times=spikes.times + 5000,
        amplitudes=-gains * spikes.amplitudes,
        templates=1e-6 * spikes.templates,
    ).select(rng.permutation(spikes.n_units))
    expected, found = (assess(each).units["predicted_accuracy"] for each in (spikes, changed))
    np.testing.assert_allclose(found.sort_index(), expected, atol=0.01)


@pytest.mark.parametrize(
    "trains", [{"a": [1.0]}, {"a": [], "b": [1.0, 2.0]}, {"a": [1.0], "b": [1.0], "c": [-3.0]}]
)
def test_a_few_spikes_get_a_prediction_only_among_larger_units(trains):
    alone = assess(trains)
    assert alone.units[["predicted_accuracy", "split_probability"]].isna().all(axis=None)
    assert any("too few to predict" in note for note in alone.notes)
    units = assess(trains | {"large": TRUTH.train(0)}).units
    assert units["predicted_accuracy"].between(0, 1).equals(units["n_spikes"] > 0)


def test_distant_units_change_little():
    crowd = sa.simulate.neurons(300, 300, rng=6).trains()
    alone, among = (
        assess(TRUTH.trains() + more).units["predicted_accuracy"] for more in ([], crowd)
    )
    assert among[: TRUTH.n_units].mean() == pytest.approx(alone.mean(), abs=0.05)


def test_blank_waveforms_are_as_good_as_none():
    for blank in (0, 1, np.nan):
        spikes = replace(
            TRUTH,
            amplitudes=np.full_like(TRUTH.amplitudes, blank),
            templates=np.full_like(TRUTH.templates, blank),
        )
        found = assess(spikes)
        assert any("no usable templates or amplitudes" in note for note in found.notes)
        np.testing.assert_allclose(
            found.units["predicted_accuracy"],
            assess(times_alone(TRUTH)).units["predicted_accuracy"],
        )


def test_a_sorting_without_spikes_is_refused():
    with pytest.raises(sa.InputError, match="no spikes"):
        assess([[], []])
