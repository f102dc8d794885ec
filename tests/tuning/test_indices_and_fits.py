import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import spikeassay as sa

REFERENCE = json.loads(Path(__file__).with_name("tuning_reference.json").read_text())
COLUMNS = {
    **{name: name for name in ("osi", "osi_contrast", "osi_axial", "dsi", "dsi_contrast")},
    "L2": "orientation_vector_raw",
    "L1": "direction_vector_raw",
    "Q": "orientation_vector_squared",
    "pref_orientation": "preferred_orientation",
    "pref_direction": "preferred_direction",
    "L2_corrected": "orientation_vector",
    "lower": "orientation_vector_low",
    "upper": "orientation_vector_high",
    "p_hotelling": "orientation_hotelling_p",
    "p_dot": "direction_dot_p",
}
FITTED = {
    "C": "baseline",
    "A": "amplitude",
    "B": "opposite_amplitude",
    "mu": "preferred",
    "sigma": "width",
    "sse": "sse",
}
ANGLES = np.repeat(np.arange(0, 360, 30), 10)


def lobes(angles, base, first, second, centre, width):
    gap = np.abs((angles - centre + 180) % 360 - 180)
    return (
        base
        + first * np.exp(-0.5 * (gap / width) ** 2)
        + second * np.exp(-0.5 * ((180 - gap) / width) ** 2)
    )


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_cells(name, request):
    expected = REFERENCE[name]
    if name == "synthetic":
        counts, angles = (
            np.ravel(expected["counts_repeat_by_direction"]),
            expected["directions"] * 5,
        )
    else:
        table = pd.read_csv(request.getfixturevalue("real_data") / "tuning" / "gratings_lp.csv")
        counts, angles = table[name.split(":")[1]].to_numpy(), table.direction_deg
    unit = sa.tuning.selectivity(counts, angles, period=360).loc[0]
    for key, column in COLUMNS.items():
        assert unit[column] == pytest.approx(expected[key], rel=1e-5), key
    if name == "synthetic":
        assert unit.orientation_p == pytest.approx(1.007e-10, rel=1e-3)
    fitted = sa.tuning.fit(counts, angles, period=360, n_resamples=0).table.loc[0]
    for key, column in FITTED.items():
        assert fitted[column] == pytest.approx(expected[f"fit_{key}"], rel=2e-3), key


def test_the_classic_tests_and_the_permutation_test_keep_their_size(rng):
    table = sa.tuning.selectivity(rng.poisson(5, (120, 3000)), ANGLES, period=360, permutations=999)
    tests = [
        "orientation_hotelling_p",
        "direction_dot_p",
        "orientation_permutation_p",
        "direction_permutation_p",
    ]
    assert (table[tests] <= 0.05).mean().between(0.03, 0.07).all()


def test_a_baseline_changes_the_classic_indices_only():
    counts = np.tile([6, 2, 2, 2], 3) + np.repeat([-1, 0, 1], 4)
    plain, less, clipped = (
        sa.tuning.selectivity(counts, [0, 45, 90, 135] * 3, period=180, **options).loc[0]
        for options in ({}, {"baseline": 3}, {"baseline": 3, "clip": True})
    )
    assert (plain.osi, less.osi, clipped.osi) == pytest.approx((4 / 6, 4 / 3, 1))
    assert plain.orientation_vector == less.orientation_vector


@pytest.mark.parametrize("angles", [[0, 10, 20, 90, 180, 200, 270], range(30, 360, 30)])
def test_uneven_or_missing_angles_do_not_make_a_flat_cell_tuned(rng, angles):
    angles = np.repeat(angles, 10)
    table = sa.tuning.selectivity(rng.poisson(20, (angles.size, 3)), angles, period=360)
    assert table.filter(regex="vector|_p$").isna().all(axis=None)
    assert "fitted curves" in table.attrs["notes"][-1]


@pytest.mark.parametrize("method", ["percentile", "bca"])
def test_the_bootstrap_of_a_users_function_agrees_with_scipy(rng, method):
    labels = np.repeat([0, 1], [15, 25])
    counts = rng.gamma(2, 1 + labels)
    row = sa.tuning.bootstrap(
        counts, labels, index=lambda _, m: m[1] / m[0], method=method, n_resamples=20_000
    ).loc[0]
    peer = stats.bootstrap(
        (counts[:15], counts[15:]),
        lambda a, b, axis: b.mean(axis) / a.mean(axis),
        method=method,
        n_resamples=20_000,
        random_state=rng,
    )
    assert (row.low, row.high, row.se) == pytest.approx(
        (*peer.confidence_interval, peer.standard_error), rel=0.02
    )


def test_bootstrap_intervals_cover_tuned_cells_but_not_an_untuned_cells_zero(rng):
    for depth, least, most in [(0, 0, 0.01), (0.8, 0.89, 0.97)]:
        counts = rng.poisson(6 * (1 + depth * np.cos(np.radians(2 * ANGLES)))[:, None], (120, 500))
        table = sa.tuning.bootstrap(counts, ANGLES, index="orientation_vector_raw", period=360)
        assert least <= (table.low.le(depth / 2) & table.high.ge(depth / 2)).mean() <= most


def test_fits_are_no_worse_than_curve_fit_and_their_intervals_cover(rng):
    centres = rng.uniform(0, 360, 200)
    counts = rng.poisson(lobes(ANGLES[:, None], 2, 12, 4, centres, 28))
    fits = sa.tuning.fit(counts, ANGLES, period=360)
    table, means = fits.table, counts.reshape(12, 10, -1).mean(axis=1)
    np.testing.assert_allclose(((fits.curves(ANGLES[::10]) - means.T) ** 2).sum(axis=1), table.sse)
    for unit in range(20):
        best = optimize.curve_fit(
            lobes, ANGLES[::10], means[:, unit], [2, 12, 4, centres[unit], 28]
        )[0]
        assert (
            table.sse[unit] <= np.sum((lobes(ANGLES[::10], *best) - means[:, unit]) ** 2) * 1.0001
        )
    turned = table.preferred + (centres - table.preferred + 180) % 360 - 180
    assert turned.between(table.preferred_low, table.preferred_high).mean() > 0.88
    half_width = 28 * np.sqrt(np.log(4))
    assert (
        table.half_width_low.le(half_width) & table.half_width_high.ge(half_width)
    ).mean() > 0.88


def test_a_von_mises_curve_is_recovered_on_uneven_orientations_and_silence_does_no_harm():
    angles = np.repeat([0, 15, 40, 70, 80, 110, 150], 2)
    curve = -1 + 5 * np.exp(3 * (np.cos(np.radians(2 * (angles - 50))) - 1))
    table = sa.tuning.fit(
        np.column_stack([curve, 0 * curve]), angles, period=180, model="von-mises"
    ).table
    expected = [-1, 5, 50, np.degrees(np.arccos(1 - np.log(2) / 3)) / 2]
    assert table.loc[
        0, ["baseline", "amplitude", "preferred", "half_width"]
    ].tolist() == pytest.approx(expected, rel=1e-4)
    assert table.amplitude[1] == 0
    assert np.isnan(table.preferred[1])


@pytest.mark.parametrize("model", ["gaussian", "von-mises"])
def test_no_fit_fails_on_real_cells(real_data, model):
    retina = sa.read(real_data / "retina" / "retina_gratings.nwb")
    cells = [(sa.align(retina.spikes, retina.trials), "phase_deg")]
    for _, cell in pd.read_csv(real_data / "tuning" / "mt_direction.csv").groupby("cell"):
        long = cell.iloc[:, 3:].melt().dropna()
        cells.append((long.value.to_numpy(), long.variable))
    for counts, label in cells:
        table = sa.tuning.fit(counts, label, period=360, model=model, n_resamples=20).table
        assert table[["baseline", "amplitude", "preferred", "width"]].notna().all(axis=None)
        assert table.r_squared.between(0, 1).all()


def test_the_robustness_study_reproduces_the_reference_simulation():
    expected = pd.read_csv(Path(__file__).with_name("robustness_simulation.csv"))[::-1]
    options = {"angles": range(0, 190, 10), "noise_sd": 2, "preferred": 90, "n_cells": 4000}

    def unpooled(angles, means):
        return np.abs(np.exp(2j * np.radians(angles)) @ means) / np.abs(means).sum(axis=0)

    def one_sided_osi(angles, means):
        peak = means.argmax()
        return 1 - means[peak + 9 if peak <= 9 else peak - 9] / means[peak]

    pooled = sa.tuning.robustness("osi", **options).table
    np.testing.assert_allclose(pooled["mean"], expected.osi_mean, atol=0.012)
    for name, study in {
        "osi": sa.tuning.robustness(one_sided_osi, period=None, **options),
        "vector_merged": sa.tuning.robustness("orientation_vector_raw", **options),
        "vector_19": sa.tuning.robustness(unpooled, period=None, vectorized=True, **options),
    }.items():
        np.testing.assert_allclose(study.table["true"], expected[f"clean_{name}"], atol=1e-5)
        np.testing.assert_allclose(
            study.table[["mean", "sd"]], expected[[f"{name}_mean", f"{name}_sd"]], atol=0.012
        )


def test_a_matched_study_predicts_the_bias_in_the_users_own_untuned_cells(rng):
    counts = rng.negative_binomial(2, 0.4, (120, 400))
    data = sa.prepare(counts, ANGLES, period=360)
    study = sa.tuning.robustness("osi", like=data)
    observed = sa.tuning.selectivity(data).osi
    assert study.table["mean"][0] == pytest.approx(observed.mean(), abs=0.025)
    assert study.untuned_high == pytest.approx((observed > 0.3).mean(), abs=0.08)


def test_an_index_is_corrected_however_its_name_is_spelt(rng):
    counts = rng.poisson(5, (120, 20))
    found = sa.tuning.bootstrap(counts, ANGLES, index="Orientation_Vector", period=360)
    expected = sa.tuning.selectivity(counts, ANGLES, period=360).orientation_vector
    np.testing.assert_allclose(found.estimate, expected)


def test_options_that_would_be_ignored_are_refused(rng):
    data = sa.prepare(rng.poisson(5, (120, 2)), ANGLES, period=360)
    with pytest.raises(sa.InputError, match="vectorized= is for your own function"):
        sa.tuning.bootstrap(data, index="osi", vectorized=True)
    with pytest.raises(sa.InputError, match="like= sets"):
        sa.tuning.robustness("osi", like=data, n_repeats=5)
    fits = sa.tuning.fit(data, n_resamples=0)
    for options in ({"polar": True}, {"period": 180}):
        with pytest.raises(sa.InputError, match="their period, 360°"):
            sa.report.plot_tuning(sa.tuning.condition_means(data), 0, fits=fits, **options)


def test_a_fits_intervals_and_methods_follow_its_options(rng):
    counts = rng.poisson(lobes(ANGLES, 2, 12, 4, 100, 28))
    wide, narrow = (
        sa.tuning.fit(counts, ANGLES, period=360, model="von-mises", confidence_level=level)
        for level in (0.95, 0.5)
    )
    widths = [(f.table.preferred_high - f.table.preferred_low)[0] for f in (wide, narrow)]
    assert widths[0] / widths[1] == pytest.approx(1.96 / 0.6745, rel=0.25)
    assert "von Mises lobes of one width, with 50% percentile intervals" in narrow.methods[-1]
    assert "intervals" not in sa.tuning.fit(counts, ANGLES, period=360, n_resamples=0).methods[-1]
