"""The corners of Phy folders and NWB files."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spikeassay as sa


def fill(folder, arrays):
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return folder


@pytest.fixture
def phy(tmp_path):
    arrays = {"spike_times": np.array([-3, 10, 30_005]), "spike_clusters": np.int32([0, 0, 1])}
    folder = fill(tmp_path / "phy", arrays)
    params = "dat_path = 'raw.bin'\nn_channels_dat = 1\ndtype = 'int16'\nsample_rate = 30000.\n"
    (folder / "params.py").write_text(params)
    return folder


@pytest.mark.parametrize("dtype", ["<i8", "<u8", ">i8"])
def test_spikes_outside_the_raw_file_are_reported_and_not_wrapped(phy, dtype):
    fill(phy, {"spike_times": np.array([-3, 10, 30_005]).astype(dtype)})
    (phy / "raw.bin").write_bytes(bytes(60_000))
    recording = sa.read(phy)
    assert_array_equal(recording.spikes.times, np.array([-3, 10, 30_005]) / 3e4)
    assert sa.align(recording.spikes, [0.0], window=(0, 1)).sum() == 1
    assert "1 spike after the end" in str(recording.notes)
    assert "1 spike at negative" in str(recording.notes)


def test_sparse_templates_are_spread_over_their_channels(phy):
    templates = np.float32([[[1, 2]], [[3, 9]]])
    channels = np.array([[2, 0], [1, -1]]).astype(np.uint32)
    fill(phy, {"templates": templates, "templates_ind": channels})
    assert_array_equal(sa.read(phy).spikes.templates, templates)
    fill(phy, {"template_ind": channels})
    assert_array_equal(sa.read(phy).spikes.templates[:, 0], [[2, 0, 1], [0, 3, 0]])


@pytest.mark.parametrize("name", ["whitening_mat_dat", "whitening_mat", None])
def test_a_scaled_identity_gives_way_to_the_real_whitening(phy, name):
    true, matrix = np.array([[[1.0, 2]], [[3, 5]]]), np.array([[2.0, 1], [0, 4]])
    fill(phy, {"templates": true @ matrix, "whitening_mat_inv": 2 * np.eye(2)})
    fill(phy, {name: matrix} if name else {})
    recording = sa.read(phy)
    assert_allclose(recording.spikes.templates, true if name else 2 * true @ matrix, rtol=1e-6)
    assert ("may still be whitened" in str(recording.notes)) == (name is None)


def test_grouping_equals_a_plain_mask_across_chunks(rng):
    times, ids = rng.random(300_000), rng.choice([3, 70_000, 5], 300_000)
    for labels in (ids, -ids):
        spikes = sa.Spikes.from_events(times, labels, amplitudes=2 * times)
        assert_array_equal(spikes.amplitudes, 2 * spikes.times)
        for unit in np.unique(labels):
            assert_array_equal(spikes.train(unit), np.sort(times[labels == unit]))


def save_nwb(path, index_type):
    with h5py.File(path, "w") as file:
        units = file.create_group("units")
        units.attrs["neurodata_type"] = "Units"
        units["id"], units["spike_times_index"] = [7, 0, 3], np.array([2, 2, 3], index_type)
        units["spike_times"] = [0.1, 0.2, 0.9]
    return path


@pytest.mark.parametrize("index_type", ["u1", "i4", "u8"])
def test_nwb_ids_are_labels(tmp_path, index_type):
    spikes = sa.read(save_nwb(tmp_path / "a.nwb", index_type)).spikes
    assert [spikes.train(unit).tolist() for unit in (7, 0, 3)] == [[0.1, 0.2], [], [0.9]]
