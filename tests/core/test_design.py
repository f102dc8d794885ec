"""How the design is chosen, and that its adjustments are those of plain least squares."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import spikeassay as sa
from spikeassay.stats.association import association
from spikeassay.stats.nuisance import spline_basis
from spikeassay.stats.relabelling import rotated


def table(counts, **columns):
    coords = {name: ("trial", np.asarray(values)) for name, values in columns.items()}
    return xr.DataArray(counts, coords, ("trial", "unit"))


def least_squares(predictors, values):
    return np.linalg.lstsq(np.column_stack(predictors), values)[0]


@pytest.mark.parametrize("mix", [[0.5, 0.5], [0.9, 0.1], [1 / 8] * 8, [0.7, 0.2, 0.1]])
@pytest.mark.parametrize("n_strata", [1, 6])
def test_the_association_test_holds_its_level(rng, mix, n_strata):
    groups, strata = rng.integers(5, size=240), rng.integers(n_strata, size=240)
    found = [association(rng.choice(len(mix), 240, p=mix), groups, strata) for _ in range(1000)]
    assert 0.03 < np.mean([each.p_value <= 0.05 for each in found]) < 0.07
    assert abs(np.mean([each.share for each in found])) < 0.002


def test_most_randomised_experiments_stay_exchangeable(rng):
    designs = [sa.prepare(np.ones((160, 1)), rng.permutation(160) % k).design for k in [2, 8] * 150]
    assert np.mean([design.exchangeable for design in designs]) > 0.85
    assert not any(design.blocked for design in designs)


@pytest.mark.parametrize("labels", [np.arange(240) % 2, np.arange(240) % 8])
def test_a_fixed_cycle_needs_no_adjustment(labels):
    assert sa.prepare(np.ones((240, 1)), labels).design.exchangeable


def test_shuffled_rounds_need_no_adjustment(rng):
    for k in (4, 8, 24):
        labels = np.concatenate([rng.permutation(k) for _ in range(100)])
        assert sa.prepare(np.ones((labels.size, 1)), labels).design.exchangeable


def test_the_spline_is_scipys():
    x = np.linspace(0, 1, 50)
    peer = BSpline.design_matrix(x, np.arange(-3, 8) / 4, 3).toarray()
    assert_allclose(spline_basis(x, 4), peer, atol=1e-12)


def test_adjusting_is_the_analysis_of_covariance(rng):
    side, speed = rng.integers(3, size=300), rng.normal(size=300)
    choice = sa.simulate.choices(side - 1 + speed, rng=rng)
    values = rng.normal(size=(300, 4)) + (side + speed + 0.5 * choice)[:, None]
    controls = {"side": side, "speed": speed}
    design = sa.prepare(values, choice, control=controls, trial_order="interleaved").design
    nuisance = [pd.get_dummies(design.strata).to_numpy(float), design.covariates]
    fitted = np.column_stack(nuisance) @ least_squares(nuisance, values)
    assert_allclose(design.residuals(values) - values.mean(axis=0), values - fitted, atol=1e-8)
    means = design.means(design.adjusted(values)).mean
    assert_allclose(means[1] - means[0], least_squares([choice, *nuisance], values)[0], atol=1e-8)


def test_held_out_trials_do_not_shape_the_training_trials_adjustment(rng):
    values, train = rng.normal(size=(200, 3)), np.arange(200) % 5 > 0
    controls = {"side": rng.integers(2, size=200), "speed": rng.normal(size=200)}
    labels = rng.integers(2, size=200)
    design = sa.prepare(values, labels, control=controls, trial_order="interleaved").design
    changed = np.where(train[:, None], values, 100)
    assert_allclose(design.residuals(values, train)[train], design.residuals(changed, train)[train])


@given(st.integers(2, 60), st.integers(1, 30))
def test_rotation_moves_no_trial_out_of_its_window(n, width):
    drawn = rotated(np.arange(n), width, 5, np.random.default_rng(n))
    assert (np.sort(drawn) == np.arange(n)).all()
    assert np.abs(drawn - np.arange(n)).max() < width


def test_shuffles_keep_each_labels_count_under_each_control(rng):
    side = rng.integers(3, size=150)
    design = sa.prepare(np.ones((150, 1)), sa.simulate.choices(side - 1.0), control=side).design
    for labels in design.shuffles(3, rng):
        assert np.array_equal(pd.crosstab(labels, side), pd.crosstab(design.codes, side))
        assert not np.array_equal(labels, design.codes)


def test_controls_are_named_or_given_in_any_usual_way(rng):
    counts, labels = rng.poisson(3, (120, 2)), rng.integers(2, size=120)
    a, b = rng.choice(["x", "y"], 120), rng.normal(size=120)
    named = table(counts, label=labels, a=a, b=b)
    frame = pd.DataFrame(counts).assign(label=labels, a=a, b=b)
    expected = sa.prepare(named, "label", control="a,b")
    for data in (
        sa.prepare(named, "label", control=["A", "b"]),
        sa.prepare(sa.prepare(named, "label"), control="a, b"),
        sa.prepare(frame, "label", control=["a", "b"]),
        sa.prepare(counts, labels, control={"a": a, "b": b}),
        sa.prepare(counts, labels, control=frame[["a", "b"]]),
    ):
        assert data.controls == ("a", "b")
        assert data.values.shape == (120, 2)
        assert np.array_equal(data.design.strata, expected.design.strata)
    words = sa.prepare(counts, labels, control=list(a)).design
    assert np.array_equal(words.strata, sa.prepare(named, "label", control="a").design.strata)


def test_a_blank_control_is_a_value_and_costs_no_trial(rng):
    contrast = rng.choice([np.nan, 0.5, 1], 200)
    speed = np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200))
    data = sa.prepare(np.ones((200, 1)), np.arange(200) % 2, control={"c": contrast, "s": speed})
    assert data.design.n_trials == 200
    assert np.isfinite(data.design.covariates).all()
    assert (pd.crosstab(data.design.strata, np.isnan(contrast)).min(axis=1) == 0).all()


@pytest.mark.parametrize(
    ("control", "message"),
    [("copy", "never varies"), ("label", "never varies"), ("cpy", '"copy"'), ([1, 2], "2 rows")],
)
def test_an_unusable_control_is_refused(control, message):
    responses = table(np.ones((40, 1)), label=np.arange(40) % 2, copy=["a", "b"] * 20)
    with pytest.raises(sa.InputError, match=message):
        sa.prepare(responses, "label", control=control)


def test_confounds_are_ranked_and_clocks_and_noise_are_not_among_them(rng):
    contrast, speed = rng.choice([-1, 0, 1], 600), rng.normal(size=600)
    choice = sa.simulate.choices(2 * contrast + 0.9 * speed + np.linspace(-1, 1, 600), rng=rng)
    others = {"noise": rng.random(600), "stop_time": np.arange(600.0), "went_left": choice == 0}
    responses = table(np.ones((600, 1)), choice=choice, speed=speed, contrast=contrast, **others)
    data = sa.prepare(responses, "choice")
    found = [(each.column, each.separable) for each in data.confounds]
    assert found == [("went_left", False), ("contrast", True), ("speed", True)]
    assert any('control="contrast"' in note for note in data.notes)
    held = sa.prepare(data, control="contrast,speed")
    assert [each.column for each in held.confounds] == ["went_left"]
    assert not any("control=" in note for note in held.notes)


@pytest.mark.parametrize(
    ("columns", "given", "order", "blocked"),
    [
        ({}, None, "time", True),
        ({"contrast": np.repeat([1, 2, 3, 4], 60)}, None, "unknown", False),
        ({"block": np.repeat(range(12), 20)}, None, "time", True),
        ({"contrast": np.repeat([1, 2, 3, 4], 60)}, "listed", "time", True),
        ({}, "interleaved", "interleaved", False),
    ],
)
def test_runs_of_a_label_are_blocks_unless_the_table_is_sorted(columns, given, order, blocked):
    responses = table(np.ones((240, 1)), label=np.arange(240) // 20 % 3, **columns)
    data = sa.prepare(responses, "label", trial_order=given)
    assert (data.order, data.design.blocked) == (order, blocked)


def test_times_overrule_a_claim_of_interleaving():
    responses = table(np.ones((40, 1)), label=np.arange(40) // 20, event_time=np.arange(40.0))
    with pytest.raises(sa.InputError, match="came in blocks"):
        sa.prepare(responses, "label", trial_order="interleaved")


def test_drift_across_the_seams_withholds_the_test_and_sorting_seldom_does(rng):
    def withheld(log_rates):
        return sa.prepare(rng.poisson(5 * np.exp(log_rates)), labels).design.withheld

    labels = np.arange(200) // 100
    assert sum(withheld(rng.normal(0, 0.3, (2, 40))[labels]) for _ in range(200)) <= 4
    drifting = (sa.simulate.drift(200, 40, timescale=100, rng=rng) for _ in range(20))
    assert sum(map(withheld, drifting)) >= 15


def test_a_habit_among_many_conditions_is_not_blocks_but_a_slow_variable_is(rng):
    def habit():
        fresh = np.flatnonzero(np.r_[True, rng.random(239) > 0.3])
        return rng.integers(8, size=fresh.size).repeat(np.diff(fresh, append=240))

    assert sum(sa.prepare(np.ones((240, 1)), habit()).design.blocked for _ in range(100)) <= 5
    for _ in range(10):
        heading = rng.normal(0, 15, 2000).cumsum() % 360 // 10
        assert sa.prepare(np.ones((2000, 1)), heading).design.blocked


def test_a_moderate_habit_between_two_choices_is_never_blocks(rng):
    for _ in range(100):
        choices = sa.simulate.choices(np.linspace(-1, 1, 500), habit=0.6, rng=rng)
        assert not sa.prepare(np.ones((500, 1)), choices).design.blocked
