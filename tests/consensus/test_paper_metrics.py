"""The quality metrics that papers report."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

import spikeassay as sa
from spikeassay.consensus import assess, quality


@pytest.mark.parametrize("rate", [30_000.0, 24_414.0625])
def test_they_equal_spikeinterfaces(rate):
    with warnings.catch_warnings(action="ignore"):
        pytest.importorskip("spikeinterface")
        from benchmarks.speed.quality import analyzer_of, drifting_sorting, peer_metrics

        spikes = drifting_sorting(14, 250)
        spikes = replace(spikes, times=np.rint(spikes.times * rate) / rate, sample_rate=rate)
        analyzer = analyzer_of(spikes, 250)
        theirs = peer_metrics(analyzer)
    assert (theirs.drop(columns="presence_ratio").nunique() > 3).all()
    for given in (spikes, analyzer):
        ours = quality(given, duration=analyzer.get_total_duration())
        np.testing.assert_allclose(ours[theirs.columns].astype(float), theirs, rtol=1e-6)


def contaminated(share, rng, n_units=60, seconds=600):
    trains = []
    for _ in range(n_units):
        own = np.cumsum(2e-3 + rng.exponential(0.098, 11 * seconds))
        strays = rng.uniform(0, seconds, int(10 * seconds * share / (1 - share)))
        trains.append(np.append(own[own < seconds], strays))
    return quality(sa.Spikes.from_trains(trains, sample_rate=30_000.0), duration=seconds)


def test_violations_follow_the_share_of_stray_spikes(rng):
    clean, dirty = contaminated(0, rng), contaminated(0.1, rng)
    assert (clean["isi_violations_count"] == 0).all()
    assert (clean["sliding_rp_violation"] <= 0.015).all()
    # Strays pair with the neuron's spikes and with each other: C (1 - C / 2).
    assert dirty["isi_violations_ratio"].mean() == pytest.approx(0.095, abs=0.01)
    # The best of several periods is taken, so the bound holds a little less than 90% of the time.
    assert 0.65 < (dirty["sliding_rp_violation"] >= 0.1).mean() < 0.95


def test_intervals_between_units_are_no_violations():
    trains = [[], [1, 1.001, 5], [], [5.0005], [2, 2.001, 2.002], []]
    assert quality(trains)["isi_violations_count"].tolist() == [0, 1, 0, 0, 2, 0]


@pytest.mark.parametrize("missed", [0.02, 0.1, 0.25])
def test_the_cutoff_recovers_the_share_below_threshold(missed, rng):
    sizes = rng.normal(100, 10, 50_000)
    sizes = sizes[sizes > norm.ppf(missed, 100, 10)]
    for scale in (1, -1e-6):
        spikes = sa.Spikes.from_trains([np.arange(sizes.size) / 100], amplitudes=scale * sizes)
        assert quality(spikes)["amplitude_cutoff"].item() == pytest.approx(missed, rel=0.25)


def test_drift_is_the_range_of_the_minutes(rng):
    times = np.arange(0, 180, 0.1)
    minute, gaps = times // 60, np.where(rng.random(times.size) < 0.3, np.nan, 0)
    spikes = sa.Spikes.from_trains([times], amplitudes=90 + 10 * minute, depths=7 * minute + gaps)
    found = quality(spikes, duration=180).iloc[0]
    np.testing.assert_allclose(found[["drift_ptp", "drift_mad", "amplitude_drift"]], [14, 7, 0.2])
    late = replace(spikes, times=times + 1000, t_start=1000.0)
    np.testing.assert_allclose(quality(late, duration=180).iloc[0], found)


def test_traces_show_a_neuron_that_moves(rng):
    rate, depths = 5000, np.arange(12) * 15.0
    data = rng.normal(0, 8, (181 * rate, 12)).astype(np.float32)
    samples = np.arange(100, 180 * rate, 997), np.arange(600, 180 * rate, 997)
    for own, places in zip(samples, (40 + 6 * (samples[0] // (60 * rate)), [130]), strict=True):
        data[own] -= 150 * np.exp(-0.5 * ((depths - np.c_[places]) / 18) ** 2)
    probe = np.column_stack([0 * depths, depths])
    trains = [own / rate for own in samples]
    spikes = sa.Spikes.from_trains(trains, sample_rate=rate, channel_positions=probe)
    found = assess(spikes, traces=sa.Traces(data, filtered=True)).units
    np.testing.assert_allclose(found["drift_ptp"], [12, 0], atol=1)
    assert found["amplitude_cutoff"].notna().all()
