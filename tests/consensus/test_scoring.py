import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import spikeassay as sa

RATE = 30_000
trains = st.lists(st.integers(0, 60), max_size=12).map(lambda t: np.array(sorted(t), np.int64))
sortings = st.lists(trains, min_size=1, max_size=3)


@settings(deadline=None, derandomize=True, max_examples=40)
@given(sortings, sortings.filter(lambda s: any(t.size for t in s)), st.integers(0, 5))
def test_matches_equal_the_optimal_assignment(found, true, tolerance):
    spikes = (sa.Spikes.from_trains([t / RATE for t in trains]) for trains in (found, true))
    accuracy = sa.consensus.score(*spikes, tolerance=tolerance / RATE).accuracy
    for (unit, neuron), value in np.ndenumerate(accuracy):
        a, b = found[unit], true[neuron]
        close = abs(a[:, None] - b) <= tolerance
        best = close[linear_sum_assignment(close, maximize=True)].sum()
        assert value == best / max(a.size + b.size - best, 1)


def test_a_case_worked_by_hand():
    t = np.arange(10.0)
    truth = sa.Spikes.from_trains({"a": t, "b": t + 0.3, "c": t + 0.6})
    found = sa.Spikes.from_trains({7: t[:9], 8: t[:6], 9: [*t[:7] + 0.3, *t[:5] + 0.6], 10: []})
    score = sa.consensus.score(found, truth)
    assert (score.n_units, score.well_detected, score.spurious, score.overmerged) == (4, 1, 3, 1)
    assert score.mean_accuracy == pytest.approx(0.3)
    assert score.neurons.loc["a"].tolist() == [10, 7, 0.9, 1, 0.9]
    assert score.neurons.unit.isna().tolist() == [False, True, True]
    assert score.units.neuron.fillna("none").tolist() == ["a", "a", "b", "none"]
    assert sa.consensus.score(found.select(np.zeros(4, bool)), truth).mean_accuracy == 0


def test_a_score_tells_its_tolerance_and_shows_its_notes():
    found, truth = (sa.Spikes.from_trains([[1.0]], sample_rate=rate) for rate in (20_000, RATE))
    score = sa.consensus.score(found, truth, tolerance=1e-3)
    assert score.methods[0].startswith("Spikes were matched one to one within 1 ms.")
    assert repr(score).splitlines() == [
        "<Score: 1 units, 1 of 1 neurons well detected, 0 spurious, 0 overmerged, "
        "mean accuracy 1.000>",
        "Note: The sample rates differ: 20000 Hz, and 30000 Hz in the truth.",
    ]


@pytest.mark.filterwarnings("ignore:::spikeinterface")
def test_it_agrees_with_spikeinterface():
    core = pytest.importorskip("spikeinterface.core")
    comparison = pytest.importorskip("spikeinterface.comparison")
    truth = sa.simulate.neurons(30, 60)
    found = sa.simulate.sortings(truth, 1, faults=sa.simulate.Faults(mixed=0.15))[0]
    theirs = comparison.compare_sorter_to_ground_truth(
        *(
            core.NumpySorting.from_unit_dict(
                {u: np.rint(s.train(u) * RATE).astype(int) for u in s.units.index}, RATE
            )
            for s in (truth, found)
        ),
        exhaustive_gt=True,
    )
    ours, columns = sa.consensus.score(found, truth), ["accuracy", "precision", "recall"]
    np.testing.assert_allclose(ours.accuracy.T, theirs.agreement_scores)
    np.testing.assert_allclose(
        ours.neurons[columns], theirs.get_performance()[columns].astype(float)
    )
    assert ours.well_detected == theirs.count_well_detected_units(0.8) > 0
    assert ours.overmerged == theirs.count_overmerged_units(0.2) > 0
