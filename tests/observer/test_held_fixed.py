"""Observers where the answer is confounded or rare, or the bins are busy."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import spikeassay as sa
from benchmarks.battery.parts import Case, blocks, coin


def confounded(rng, kind):
    """Answers, and a variable from 0 to 1 that goes with them."""
    if kind == "blocks":
        return blocks(rng, 400, 20, 30), np.linspace(0, 1, 400), {}
    other = np.linspace(0, 1, 400) if kind == "trend" else rng.integers(2, size=400)
    return coin(rng, 0.2 + 0.6 * other), other, {"side": other} if kind == "control" else {}


@pytest.mark.parametrize("kind", ["control", "trend", "blocks"])
def test_units_that_follow_only_what_is_held_fixed_score_a_half(rng, kind):
    tables = []
    for _ in range(4):
        yes, other, controls = confounded(rng, kind)
        words = rng.random((400, 6, 4)) < 0.1 + 0.5 * other[:, None, None]
        tables.append(sa.observer.compare(Case(words, yes, controls).prepared(), jobs=1).table)
    table = pd.concat(tables)
    np.testing.assert_allclose(table[["ideal", "linear_ideal", "logistic"]].mean(), 0.5, atol=0.02)
    np.testing.assert_allclose(table.majority, 0.5)
    assert table.gain_p.le(0.05).mean() <= 0.07


def test_a_nonlinear_code_survives_a_control(rng):
    cell = sa.simulate.xor_cell(600, 6)
    side = coin(rng, 0.3 + 0.4 * cell["differ"].to_numpy())
    decoders = {"weighted": LogisticRegression(), "resampled": KNeighborsClassifier(15)}
    result = sa.observer.compare(cell, "differ", control=side, decoders=decoders)
    unit = result.table.iloc[0]
    assert result.weighted
    assert unit.gain_p < 0.01
    assert unit.weighted == pytest.approx(0.5, abs=0.07)
    assert unit.resampled > 0.65


def test_balanced_accuracy_shows_the_tuning_that_a_rare_yes_hides(rng):
    yes = rng.permutation(800) < 80
    words = rng.random((800, 6, 5)) < np.where(yes, 0.4, 0.25)[:, None, None]
    result = sa.observer.compare(words, yes, jobs=1)
    means = result.table.mean()
    assert means.ideal == pytest.approx(means.majority, abs=0.01)
    # The best rule, yes for two spikes or more, scores 64.8%.
    assert 0.59 < means.ideal_balanced < 0.67
    assert "6 units were binned into 5-bit words, on 800 trials each" in result.methods[-1]


@pytest.mark.parametrize("n_bins", [5, 10])
def test_busy_bins_do_not_leave_the_ideal_observer_far_below_a_spike_count(rng, n_bins):
    yes = rng.permutation(400) < 200
    counts = rng.poisson(np.where(yes, 80, 40)[:, None, None] * 0.05, (400, 4, n_bins))
    by_count = np.mean((counts.sum(axis=2) > 2 * n_bins / np.log(2)) == yes[:, None])
    assert sa.observer.compare(counts, yes, jobs=1).table.ideal.mean() > by_count - 0.08


def test_a_solver_that_fails_gives_no_verdict(monkeypatch):
    failed = SimpleNamespace(status=4, success=False, message="numerical difficulties")
    monkeypatch.setattr("scipy.optimize.linprog", lambda *_, **__: failed)
    with pytest.raises(RuntimeError, match="could not decide"):
        sa.observer.separability([False, False, False, True])


def test_a_rare_silence_in_busy_bins_is_kept(rng):
    yes = rng.permutation(200) < 30
    counts = (1 + rng.poisson(3, (200, 1, 3))) * ~yes[:, None, None]
    assert sa.observer.compare(counts, yes).table.ideal.item() == 1
