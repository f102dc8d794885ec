import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

import spikeassay as sa
from spikeassay.decoding.decoders.choice import choose_decoder


def population(rng, n_classes=3, n_trials=90, n_units=12, depth=1.5):
    labels = rng.integers(0, n_classes, n_trials)
    return rng.poisson(rng.uniform(3, 3 + depth, (n_classes, n_units))[labels]).astype(
        float
    ), labels


def by_correlation(train, labels, test):
    z = stats.zmap(
        np.vstack([*(train[labels == k].mean(axis=0) for k in np.unique(labels)), test]), train
    )
    return np.corrcoef(z)[-len(test) :, : -len(test)].argmax(axis=1)


def by_poisson(train, labels, test):
    means = np.array([train[labels == k].mean(axis=0) for k in np.unique(labels)])
    return stats.poisson.logpmf(test[:, None], means).sum(axis=2).argmax(axis=1)


def logistic():
    return LogisticRegression(class_weight="balanced", tol=1e-8, max_iter=2000)


PLAIN = {
    ("max-correlation", None): by_correlation,
    ("poisson", None): by_poisson,
    ("logistic", None): lambda x, y, test: logistic().fit(x, y).predict(test),
    ("logistic", 3): lambda x, y, test: make_pipeline(PCA(3), logistic()).fit(x, y).predict(test),
}


@pytest.mark.parametrize(("name", "pca"), PLAIN)
@given(seed=st.integers(0, 15), n_classes=st.integers(2, 4))
def test_subsets_and_labellings_equal_plain_refits(name, pca, seed, n_classes):
    rng = np.random.default_rng(seed)
    counts, labels = population(rng, n_classes)
    train, test, order = counts[:60], counts[60:], rng.permutation(12)
    learner = choose_decoder(name, pca)(train, n_classes)
    subset = learner.predict_subsets(test, labels[:60], order[None], np.array([4, 7]))[0, 1]
    assert np.sum(
        subset != PLAIN[name, pca](train[:, order[:7]], labels[:60], test[:, order[:7]])
    ) <= (name == "logistic")
    shuffled = rng.permutation(labels[:60])
    whole = learner.fit(np.array([labels[:60], shuffled])).predict(test)[1]
    assert np.sum(whole != PLAIN[name, pca](train, shuffled, test)) <= (name == "logistic")


def test_any_estimator_gives_scikit_learns_own_predictions_and_weights_point_at_the_signal(rng):
    counts, labels = population(rng, 2, depth=0)
    counts[:, 5] += 4 * labels
    folds, estimator = np.arange(90) % 5, LinearDiscriminantAnalysis()
    result = sa.decoding.decode(counts, labels, decoder=estimator, folds=folds, permutations=19)
    expected = cross_val_predict(estimator, counts, labels, cv=PredefinedSplit(folds))
    assert result.predictions.predicted.tolist() == expected.tolist()
    assert result.p_value == 0.05
    for weights in (result.weights, sa.decoding.decode(counts, labels, pca=4).weights):
        assert weights[1].idxmax() == 5


def test_time_bins_are_tested_family_wise_and_the_matrix_shows_a_changing_code(rng):
    labels = np.arange(60) % 3
    noise = [
        sa.decoding.time_course(
            rng.poisson(3, (60, 5, 6)), labels, n_repeats=1, permutations=39, jobs=1
        )
        for _ in range(120)
    ]
    assert np.mean([course.p_value.min() <= 0.05 for course in noise]) <= 0.1
    counts = rng.poisson(3, (60, 6, 4)).astype(float)
    counts[:, :3, 1:3] += 8 * np.eye(3)[labels, :, None]
    counts[:, 3:, 3] += 8 * np.eye(3)[labels]
    assert (sa.decoding.time_course(counts, labels).p_value < 0.05).tolist() == [
        False,
        True,
        True,
        True,
    ]
    matrix = sa.decoding.time_matrix(counts, labels, permutations=99)
    assert matrix[1, 2] > 0.9 > 0.6 > matrix[1, 3]
    assert matrix.p_value[1, 2] == 0.01


def test_balancing_removes_a_confound_and_across_shows_what_transfers(rng):
    label = np.arange(400) % 2
    side = np.where(rng.random(400) < 0.85, label, 1 - label)
    coords = {"label": ("trial", label), "side": ("trial", side)}
    confounded = xr.DataArray(
        rng.poisson(3 + 4 * side[:, None], (400, 8)), coords, ("trial", "unit")
    )
    assert sa.decoding.decode(confounded, "label").accuracy > 0.75
    balanced = sa.decoding.decode(confounded, "label", balance="side")
    assert balanced.accuracy_low < 0.5 < balanced.accuracy_high
    flipping = confounded.copy(data=rng.poisson(3 + 4 * (label ^ side)[:, None], (400, 8)))
    table = sa.decoding.across(flipping, "label", column="side")
    np.testing.assert_allclose(table.accuracy, [1, 0, 0, 1], atol=0.1)
    assert (table.p_value < 0.05).tolist() == [True, False, False, True]


def test_a_pseudo_population_of_noise_is_at_chance_and_needs_common_conditions(rng):
    counts = [rng.poisson(3, (n, 10)) for n in rng.integers(24, 60, 12)]
    labels = [np.arange(len(each)) % 4 for each in counts]
    result = sa.decoding.decode(counts, labels, n_repeats=40)
    assert result.accuracy == pytest.approx(0.25, abs=0.06)
    assert len(result.weights) == 120
    with pytest.raises(sa.InputError, match="in every recording"):
        sa.decoding.decode(counts[:2], [labels[0], labels[1] + 10])


def test_corrected_separation_is_unbiased_with_an_honest_error_where_the_lda_score_is_not(rng):
    labels = np.repeat([0, 1], [80, 120])
    shift = np.outer(labels, np.full(50, np.sqrt(2 / 50)))
    rows = pd.concat(
        sa.decoding.separation(rng.normal(size=(200, 50)) + shift, labels) for _ in range(200)
    )
    assert rows.d2.mean() == pytest.approx(2, abs=0.12)
    assert rows.crossnobis.mean() == pytest.approx(2, abs=0.15)
    assert rows.d2_se.mean() == pytest.approx(rows.d2.std(), rel=0.15)
    assert (rows.lda_score**2).mean() > 3.5


def test_constant_and_repeated_units_change_no_separation(rng):
    counts, labels = population(rng, 2)
    padded = np.hstack([counts, counts[:, :2], np.ones((90, 1))])
    plain, table = sa.decoding.separation(counts, labels), sa.decoding.separation(padded, labels)
    np.testing.assert_allclose(table.d2, plain.d2, rtol=1e-5)
    scores = LinearDiscriminantAnalysis().fit_transform(counts, labels)[:, 0]
    assert table.lda_score[0] == pytest.approx(
        abs(scores[labels == 1].mean() - scores[labels == 0].mean()), rel=0.015
    )


def test_the_saturation_fit_finds_the_limit_set_by_shared_noise(rng):
    labels = np.arange(4000) % 2
    values = rng.normal(size=(4000, 80)) + 0.5 * (labels + rng.normal(0, 0.5, 4000))[:, None]
    curve = sa.decoding.separation_curve(values, labels, n_subsets=10)
    assert (curve.slope, curve.limit) == pytest.approx((0.25, 4), rel=0.15)
