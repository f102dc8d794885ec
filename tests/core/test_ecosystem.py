import neo
import numpy as np
import pynapple as nap
import pytest
import spikeinterface.core as si
import spikeinterface.postprocessing  # noqa: F401 (registers the amplitudes)

import spikeassay as sa

TRAINS = {7: np.array([0.25, 0.5, 2.5]), 3: np.array([1.25, 2.25, 2.75])}
COUNTS = [[2, 0], [0, 1], [1, 2]]


def test_pynapple_objects_with_and_without_a_stated_support():
    trains = {unit: nap.Ts(train) for unit, train in sorted(TRAINS.items())}
    trials = nap.IntervalSet([0, 1, 2], [0.9, 1.9, 2.9], metadata={"side": list("aba")})
    counts = sa.align(nap.TsGroup(trains, metadata={"area": ["LM", "V1"]}), trials).sel(unit=[7, 3])
    assert counts.values.tolist() == COUNTS
    assert (counts.side.values.tolist(), counts.area.values.tolist()) == (list("aba"), ["V1", "LM"])
    cut = nap.TsGroup(trains, time_support=nap.IntervalSet(0, 2))
    assert sa.align(cut, nap.Ts(np.arange(3.0)), window=(0, 1)).isnull().all(
        "unit"
    ).values.tolist() == [False, False, True]


def test_neo_trains_in_milliseconds_that_stop_early():
    trains = [
        neo.SpikeTrain(1000 * TRAINS[unit], 3000, "ms", name=f"n{unit}", area="V1")
        for unit in TRAINS
    ]
    counts = sa.align(trains, [0, 1, 2, 3], window=(0, 1))
    np.testing.assert_array_equal(counts, [*COUNTS, [np.nan] * 2])
    assert (counts.unit.values.tolist(), counts.area.values.tolist()) == (["n7", "n3"], ["V1"] * 2)


@pytest.mark.filterwarnings("ignore:::spikeinterface")
def test_an_analyzer_brings_its_templates_and_amplitudes():
    recording, sorting = si.generate_ground_truth_recording(
        [3.0], num_channels=4, num_units=3, seed=0
    )
    analyzer = si.create_sorting_analyzer(sorting, recording, sparse=False)
    analyzer.compute(["random_spikes", "templates", "spike_amplitudes"], progress_bar=False)
    spikes, unit = sa.as_spikes(analyzer), sorting.unit_ids[0]
    np.testing.assert_allclose(
        spikes.train(unit) * spikes.sample_rate, sorting.get_unit_spike_train(unit)
    )
    own = analyzer.get_extension("spike_amplitudes").get_data(outputs="by_unit")[0][unit]
    np.testing.assert_array_equal(spikes.amplitudes[: own.size], np.abs(own))
    assert spikes.templates.shape[::2] == (3, 4)


def test_a_merge_takes_and_gives_other_packages_objects():
    first, second, third = sa.simulate.sortings(sa.simulate.neurons(12, 100), 3)
    merged = sa.consensus.merge([sa.to_spikeinterface(first), sa.to_pynapple(second), third])
    for converted in (merged.to_spikeinterface(), merged.to_pynapple()):
        back = sa.as_spikes(converted)
        np.testing.assert_allclose(back.times, merged.spikes.times, atol=1e-9)
        assert (
            back.units.predicted_accuracy.tolist()
            == merged.spikes.units.predicted_accuracy.tolist()
        )
        assert sa.consensus.score(converted, merged).mean_accuracy == 1
    with pytest.raises(sa.InputError, match="has 1"):
        sa.consensus.merge(sa.to_pynapple(first))


def test_what_is_no_spike_train_is_refused():
    with pytest.raises(sa.InputError, match="str is not a set of spike trains"):
        sa.align("spikes.csv", [0], window=(0, 1))
