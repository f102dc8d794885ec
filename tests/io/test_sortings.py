from datetime import UTC, datetime

import numpy as np
import pytest

import spikeassay as sa
from spikeassay.commands.inspect import inspect
from spikeassay.io import read, read_params


@pytest.fixture
def phy(tmp_path):
    np.save(tmp_path / "spike_times.npy", np.array([[10], [20], [30], [40]], np.uint64))
    np.save(tmp_path / "spike_templates.npy", np.array([0, 1, 2, 0], np.uint32))
    np.save(tmp_path / "spike_clusters.npy", np.array([3, 3, 2, 3], np.int32))
    np.save(tmp_path / "templates.npy", np.arange(3.0)[:, None, None] * np.ones((3, 4, 2)))
    np.save(tmp_path / "whitening_mat_inv.npy", np.array([[1.0, 2.0], [0.0, 1.0]]))
    (tmp_path / "params.py").write_text("dat_path = 'C:\\Users\\x.bin'\n1 / 0\nSAMPLE_RATE = 100.")
    return tmp_path


@pytest.mark.parametrize("header", ["cluster_id\tKSLabel", "cluster_id\tgroup", "id\tgroup"])
def test_units_come_from_the_spikes_and_tables_annotate(phy, header):
    (phy / "cluster_group.tsv").write_text(f"{header}\n0\t\n3\tgood\n")
    recording = read(phy)
    assert recording.spikes.units["curation"].fillna("").to_dict() == {2: "", 3: "good"}
    assert recording.spikes.train(3).tolist() == [0.1, 0.2, 0.4]
    assert any("automatic" in note for note in recording.notes) == ("KSLabel" in header)
    np.testing.assert_allclose(recording.spikes.templates[:, 0], [[2, 6], [1 / 3, 1]], rtol=1e-6)


def test_noise_is_left_out(phy):
    (phy / "cluster_group.tsv").write_text("cluster_id\tgroup\n2\tnoise\n")
    assert read(phy).spikes.units.index.tolist() == [3]
    assert read(phy, keep_noise=True).spikes.n_units == 2


def test_params_are_parsed_and_the_rate_never_assumed(phy):
    assert read_params(phy).dat_path == ("C:\\Users\\x.bin",)
    (phy / "params.py").unlink()
    with pytest.raises(sa.InputError, match="sample_rate="):
        read(phy)


def test_nwb_as_pynwb_writes_it(tmp_path):
    pynwb = pytest.importorskip("pynwb")
    file = pynwb.NWBFile("test", "test", datetime(2020, 1, 1, tzinfo=UTC))
    for unit, times in {7: [0.1, 0.2], 0: [], 3: [0.9]}.items():
        file.add_unit(id=unit, spike_times=times, obs_intervals=[[0.0, 2.0 if unit == 3 else 9.0]])
    for name in ("gratings", "flashes"):
        table = file.create_time_intervals(name)
        table.add_column("shape_name", "")
        for start in range(4):
            table.add_row(
                start_time=float(start), stop_time=start + 1.0, shape_name="ab"[start % 2]
            )
    file.add_invalid_time_interval(1.4, 1.5)
    path = tmp_path / "test.nwb"
    with pynwb.NWBHDF5IO(path, "w") as writer:
        writer.write(file)
    with pytest.raises(sa.InputError, match=r"flashes.*gratings.*intervals="):
        read(path).require_trials()
    assert "--intervals flashes --label shape_name" in inspect(path)
    recording = read(path, intervals="gratings")
    counts = sa.align(recording.spikes, recording.trials)
    assert counts["unit"].values.tolist() == [7, 0, 3]
    np.testing.assert_array_equal(counts[:3], [[2, 0, 1], [np.nan] * 3, [0, 0, np.nan]])
