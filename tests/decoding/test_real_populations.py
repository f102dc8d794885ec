"""Published protocols on Zhang and Desimone's seven objects, and on Steinmetz et al.'s areas."""

import numpy as np
import pytest
import xarray as xr

import spikeassay as sa

PROTOCOL = {
    "decoder": "max-correlation",
    "n_trials": 18,
    "n_folds": 18,
    "n_repeats": 50,
    "permutations": 0,
}


@pytest.fixture(scope="module")
def objects(real_data):
    """Each unit as a recording of its own, counted in windows of milliseconds."""
    data = dict(np.load(real_data / "populations" / "zhang_desimone_7objects.npz"))
    row, n_rows = (
        np.repeat(np.arange(data["row_unit"].size), data["row_n_spikes"]),
        data["row_unit"].size,
    )

    def count(*windows):
        inside = [(data["spike_ms"] >= a) & (data["spike_ms"] < b) for a, b in windows]
        counts = np.stack([np.bincount(row[own], minlength=n_rows) for own in inside], axis=1)
        return [
            xr.DataArray(
                counts[own, None],
                {key: ("trial", data[f"row_{key}"][own]) for key in ("object", "position")},
                ("trial", "unit", "time"),
            )
            for own in (data["row_unit"] == unit for unit in range(132))
        ]

    return count, data["position_names"].tolist()


def test_the_time_course(objects):
    recordings = objects[0](*((start, start + 150) for start in (-500, *range(0, 400, 50))))
    expected = [0.130, 0.370, 0.731, 0.856, 0.852, 0.813, 0.775, 0.700, 0.631]
    np.testing.assert_allclose(
        sa.decoding.time_course(recordings, "object", **PROTOCOL).accuracy, expected, atol=0.025
    )


def test_position_invariance(objects):
    order = [objects[1].index(name) for name in ("upper", "middle", "lower")]
    table = sa.decoding.across(objects[0]((100, 500)), "object", column="position", **PROTOCOL)
    expected = [[0.923, 0.657, 0.675], [0.762, 0.973, 0.821], [0.734, 0.849, 0.947]]
    np.testing.assert_allclose(
        table.accuracy.to_numpy().reshape(3, 3)[np.ix_(order, order)], expected, atol=0.025
    )


def test_the_size_curve(objects):
    curve = sa.decoding.size_curve(
        objects[0]((100, 500)), "object", sizes=[4, 8, 16, 32, 64, 132], n_subsets=200, **PROTOCOL
    )
    np.testing.assert_allclose(
        curve.table.accuracy, [0.251, 0.341, 0.475, 0.629, 0.793, 0.917], atol=0.025
    )


def test_corrected_measures_reverse_the_lda_scores_ranking_of_areas(real_data):
    data = np.load(real_data / "populations" / "steinmetz_cori_2016-12-18.npz")
    contrast = data["contrast_right"]
    used = (contrast == 0) | (contrast >= 0.5)
    counts, labels = data["counts"][used, :, 5:25].sum(axis=2), contrast[used] > 0
    active = np.count_nonzero(counts, axis=0) >= 10
    folds = np.where(labels, labels.cumsum() - 1, (~labels).cumsum() - 1) % 5
    for area, (score, d2, accuracy, at_15) in {
        "VISp": (5.2429, 14.4435, 0.9424, 0.781),
        "MG": (4.4561, 5.4927, 0.7364, 0.585),
        "MRN": (4.2395, 14.1123, 0.9416, 0.843),
        "CA1": (2.0755, 3.0886, 0.7640, 0.717),
    }.items():
        own, options = (
            counts[:, active & (data["area"] == area)],
            {"decoder": "lda-diagonal", "permutations": 0},
        )
        # The exact reference values take the trials to be exchangeable.
        data_of_area = sa.prepare(own, labels, trial_order="interleaved")
        pair = sa.decoding.separation(data_of_area).iloc[0]
        assert (pair.lda_score, pair.d2) == pytest.approx((score, d2), abs=1e-3)
        whole = sa.decoding.decode(data_of_area, folds=folds, **options)
        assert whole.accuracy == pytest.approx(accuracy, abs=1e-4)
        curve = sa.decoding.size_curve(own, labels, sizes=[15], n_subsets=500, **options)
        assert curve.table.accuracy[0] == pytest.approx(at_15, abs=0.025)
    three = active & np.isin(data["area"], ["VISp", "MG", "CA1"])
    table = sa.decoding.compare(
        counts[:, three], labels, group=data["area"][three], n_units=15, decoder="lda-diagonal"
    )
    p = table.set_index(["group_a", "group_b"]).p_value
    assert p["MG", "VISp"] < 0.02 < 0.15 < p["CA1", "VISp"]


def test_a_35_trial_recording_does_not_spoil_the_pseudo_population(objects):
    recordings = objects[0]((100, 500))
    labels = recordings[0]["object"].to_numpy()
    first_five = np.concatenate([np.flatnonzero(labels == k)[:5] for k in np.unique(labels)])
    short = recordings[0][np.sort(first_five)]
    result = sa.decoding.decode([*recordings, short], "object", n_repeats=1, permutations=0)
    assert result.accuracy > 0.9
    assert "132 (35 trials)" in " ".join(result.notes)


def test_a_mild_habit_of_the_schedule_costs_little_accuracy(real_data):
    data = np.load(real_data / "populations" / "steinmetz_cori_2016-12-18.npz")
    used = (data["contrast_right"] == 0) | (data["contrast_right"] >= 0.5)
    counts = data["counts"][used][:, data["area"] == "VISp", 5:25].sum(axis=2)
    adjusted, plain = (
        sa.prepare(counts, data["contrast_right"][used] > 0, trial_order=order)
        for order in ("listed", "interleaved")
    )
    assert not adjusted.design.exchangeable
    assert sa.decoding.decode(adjusted, permutations=0).accuracy == pytest.approx(
        sa.decoding.decode(plain, permutations=0).accuracy, abs=0.015
    )
