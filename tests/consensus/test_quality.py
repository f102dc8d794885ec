import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest

from spikeassay import InputError, Spikes, simulate
from spikeassay.consensus import quality, with_waveforms
from spikeassay.core.traces import Traces

RATE = 30_000.0


@pytest.fixture(scope="module")
def recording():
    """Four neurons of fixed size in noise, with an offset and mains hum, as int16."""
    truth = simulate.neurons(4, 19.9, rate=12, rng=1)
    data = np.random.default_rng(0).normal(0, 10, (20 * int(RATE), 8))
    for train, template in zip(truth.trains(), truth.templates, strict=True):
        for sample in np.rint(train * RATE).astype(int):
            data[sample - 30 : sample + 60] += template
    data += 900 + 30 * np.sin(2 * np.pi * 50 * np.arange(len(data)) / RATE)[:, None]
    return truth, np.rint(data).astype(np.int16)


def test_agrees_with_spikeinterface(recording):
    truth, data = recording
    ours, measured = quality(truth, traces=data), with_waveforms(truth, data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        si = pytest.importorskip("spikeinterface.core")
        from spikeinterface import metrics, postprocessing, preprocessing  # noqa: F401

        raw = si.NumpyRecording(data.astype(np.float32), RATE)
        raw.set_dummy_probe_from_locations(truth.channel_positions)
        filtered = preprocessing.gaussian_filter(raw, freq_min=250, freq_max=6000)
        trains = {i: np.rint(t * RATE).astype(int) for i, t in enumerate(truth.trains())}
        sorting = si.NumpySorting.from_unit_dict(trains, RATE)
        analyzer = si.create_sorting_analyzer(sorting, filtered, sparse=False, return_in_uV=False)
        analyzer.compute(["random_spikes", "templates", "spike_amplitudes"], progress_bar=False)
        analyzer.compute("noise_levels", random_slices_kwargs={"seed": 0})
        # Kept on the recording, where the SD ratio would otherwise draw it without a seed.
        slices = {"seed": 0, "num_chunks_per_segment": 100}
        si.get_noise_levels(filtered, False, "std", random_slices_kwargs=slices)
        snr = metrics.quality.compute_snrs(analyzer)
        sd_ratio = metrics.quality.compute_sd_ratio(analyzer)
        synchrony = metrics.quality.compute_synchrony_metrics(analyzer).sync_spike_2
    np.testing.assert_allclose(ours["snr"], list(snr.values()), rtol=0.03)
    np.testing.assert_allclose(ours["sd_ratio"], list(sd_ratio.values()), rtol=0.06)
    np.testing.assert_allclose(ours["synchrony_2"], list(synchrony.values()))
    theirs = analyzer.get_extension("templates").get_data()
    np.testing.assert_allclose(measured.templates, theirs, atol=2)
    theirs = analyzer.get_extension("spike_amplitudes").get_data(outputs="by_unit")[0]
    theirs = -np.concatenate(list(theirs.values()))
    np.testing.assert_allclose(measured.amplitudes, theirs, atol=0.5)


def test_sd_ratio_is_one_for_a_neuron_and_more_for_a_mixture(recording):
    truth, data = recording
    np.testing.assert_allclose(quality(truth, traces=data)["sd_ratio"], 1, atol=0.3)
    stray = np.concatenate([truth.train(0), np.linspace(0.1, 19, 100)])
    mixed = Spikes.from_trains([stray], sample_rate=RATE)
    assert quality(mixed, traces=data)["sd_ratio"].item() > 2


def test_scale_and_channel_order_do_not_matter(recording, rng):
    truth, data = recording
    order = rng.permutation(9)
    wider = np.column_stack([data * -0.195, np.zeros(len(data))])[:, order]
    mapped = quality(truth, traces=Traces(wider, np.argsort(order)[:8]))
    np.testing.assert_allclose(mapped, quality(truth, traces=data), rtol=1e-4)


def test_a_mapped_file_is_not_copied(recording, tmp_path):
    truth, data = recording
    data.tofile(tmp_path / "raw.bin")
    traces = Traces(np.memmap(tmp_path / "raw.bin", np.int16, "r", shape=data.shape), np.arange(8))
    expected = with_waveforms(truth, traces)
    tracemalloc.start()
    found = with_waveforms(truth, traces)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 10
    np.testing.assert_array_equal(found.amplitudes, expected.amplitudes)


@pytest.mark.parametrize("share", [0.0, 0.05, 0.2])
def test_contamination_recovers_the_share_of_stray_spikes(share, rng):
    trains = []
    for _ in range(40):
        own = np.cumsum(2e-3 + rng.exponential(0.048, 12_000))
        trains.append([*own[own < 590], *rng.uniform(0, 590, int(11_800 * share / (1 - share)))])
    table = quality(Spikes.from_trains(trains, sample_rate=20_000.0))
    assert table["contamination"].mean() == pytest.approx(share, abs=0.012)


def test_worked_example():
    trains = {"a": [1, 1.0006, 70, 130], "b": [1, 2], "one": [5], "none": []}
    table = quality(Spikes.from_trains(trains), duration=200, k=1)
    np.testing.assert_allclose(table["firing_rate"], [0.02, 0.01, 0.005, 0])
    np.testing.assert_allclose(table["presence_ratio"], [1, 1 / 3, 1 / 3, 0])
    np.testing.assert_allclose(table["synchrony_2"], [0.25, 0.5, 0, np.nan])
    np.testing.assert_allclose(table["quality_score"], [-4, 2, np.nan, np.nan])
    assert table["snr"].isna().all()
    assert "raw traces" in table.attrs["notes"][0]


def test_empty_units_and_spikes_at_the_ends_do_no_harm(recording):
    spikes = Spikes.from_trains([[], [0.0, 19.9999], [3.0]], sample_rate=RATE)
    table = quality(spikes, traces=recording[1])
    assert table["snr"].isna().tolist() == [True, True, False]
    assert quality(Spikes.from_trains([[]]))["n_spikes"].item() == 0


def test_bad_input_is_named(recording):
    truth, data = recording
    for options, message in [
        ({"traces": data.T}, "a row a sample"),
        ({"traces": data[:, :5]}, "5 channels"),
        ({"traces": data[:100_000]}, "traces end at 3.3 s"),
        ({"refractory": 1.0}, "Give seconds"),
        ({"duration": 5}, "duration is 5 s"),
    ]:
        with pytest.raises(InputError, match=message):
            quality(truth, **options)
    with pytest.raises(InputError, match="no sample rate"):
        quality(replace(truth, sample_rate=None), traces=data)
    with pytest.raises(InputError, match="column 8"):
        Traces(data, np.array([0, 8]))
