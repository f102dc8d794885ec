import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import spikeassay as sa
from spikeassay.stats.significance import cluster_masses

TIME = np.arange(12) * 0.02 + 0.01
LABELS = np.repeat(range(4), [20, 30, 40, 30])


def binned(counts):
    return xr.DataArray(counts, {"time": TIME}, ("trial", "unit", "time"))


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=15))
def test_cluster_masses_equal_sums_over_runs(values):
    runs = "".join(str(v) if v > 0 else " " for v in values).split(" ")
    expected = [m for run in runs for m in [sum(map(int, run))] * len(run) + [0]][:-1]
    assert cluster_masses(np.array(values, float)).tolist() == expected


def test_the_family_wise_error_holds_with_correlated_bins(rng):
    counts = rng.poisson(rng.gamma(3, 0.4, (120, 600, 1)), (120, 600, 12))
    course = sa.information.time_course(binned(counts), LABELS, permutations=199)
    assert 0.025 < (course.units.p_value <= 0.05).mean() < 0.075
    assert course.mean.info_bits.abs().max() < 0.01
    assert course.units.latency.isna().mean() > 0.99


def test_latency_intervals_cover_the_truth(rng):
    from scipy.stats import entropy, poisson

    means = 2 + np.outer([0, 1, 3, 5], np.clip((TIME - 0.06) / 0.08, 0, 1))
    likelihood, prior = poisson.pmf(np.arange(40), means[..., None]), np.bincount(LABELS) / 120
    bits = entropy(np.tensordot(prior, likelihood, 1), axis=1) - prior @ entropy(likelihood, axis=2)
    truth = np.interp(bits.max() / 2, bits[2:8], TIME[2:8])
    course = sa.information.time_course(
        binned(rng.poisson(means[LABELS, None], (120, 200, 12))), LABELS
    )
    units = course.units
    assert (units.q_value < 0.05).all()
    assert units.latency.median() == pytest.approx(truth, abs=0.01)
    assert (units.latency_low.le(truth) & units.latency_high.ge(truth)).mean() > 0.9
    assert course.mean_summary.latency == pytest.approx(truth, abs=0.004)


def test_each_unit_uses_its_own_trials(rng):
    counts = rng.poisson(1 + LABELS[:, None, None], (120, 3, 12)).astype(float)
    counts[::2, 0] = counts[:, 2] = np.nan
    course = sa.information.time_course(binned(counts), LABELS)
    alone = sa.information.per_unit(counts[1::2, 0], LABELS[1::2])
    np.testing.assert_allclose(course.bins.query("unit == 0").info_bits, alone.info_bits, atol=1e-4)
    assert course.units.loc[2].isna().all()
    with pytest.raises(sa.InputError, match="not binned"):
        sa.information.time_course(counts[..., 0], LABELS)


def test_no_permutations_leave_the_bits_but_no_test_or_latency(rng):
    counts = binned(rng.poisson(1 + LABELS[:, None, None], (120, 2, 12)))
    tested, untested = (sa.information.time_course(counts, LABELS, permutations=n) for n in (99, 0))
    assert tested.mean.p_cluster.eq(0.01).all()
    assert tested.units.latency.notna().all()
    np.testing.assert_array_equal(untested.bins.info_bits, tested.bins.info_bits)
    assert untested.mean.p_cluster.isna().all()
    assert untested.units[["p_value", "latency"]].isna().all(axis=None)
    assert untested.notes[-1].startswith("Latencies are left empty")
    assert "cluster" in tested.methods[-1]
    assert "cluster" not in untested.methods[-1]


def test_intervals_follow_the_confidence_level(rng):
    counts = binned(rng.poisson(1 + np.outer(LABELS, TIME > 0.1)[:, None], (120, 5, 12)))
    wide, narrow = (
        sa.information.time_course(counts, LABELS, confidence_level=level) for level in (0.95, 0.68)
    )
    for name, column in (("bins", "info_bits"), ("mean", "info_bits"), ("units", "latency")):
        tables = getattr(narrow, name), getattr(wide, name)
        widths = [(table[f"{column}_high"] - table[f"{column}_low"]).mean() for table in tables]
        assert widths[0] / widths[1] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("onset", [0.02, -0.06])
def test_latencies_lie_in_the_data_and_before_the_event_only_if_information_does(onset, rng):
    time = TIME - 0.12
    means = 2 + np.outer([0, 0.4, 0.8, 1.4], time > onset)
    counts = binned(rng.poisson(means[LABELS, None], (120, 80, 12))).assign_coords(time=time)
    units = sa.information.time_course(counts, LABELS, permutations=199).units.dropna()
    assert len(units) > 30
    assert units.latency_low.min() >= time[0]
    assert units.latency_high.max() <= time[-1]
    assert units.latency.between(units.latency_low, units.latency_high).all()
    assert np.mean((units.latency_low < 0) == (onset < 0)) > 0.9
