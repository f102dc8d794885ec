import numpy as np
import pandas as pd
import pytest

import spikeassay as sa


def write(folder, **arrays):
    folder.mkdir(parents=True, exist_ok=True)
    for name, values in arrays.items():
        np.save(folder / f"{name.replace('__', '.')}.npy", values)


@pytest.fixture
def session(tmp_path):
    for probe in ("probe00", "probe01"):
        write(
            tmp_path / "alf" / probe / "pykilosort",
            spikes__times=[0.1, 0.2, 1.9],
            spikes__times_bpod=[5.0, 6.0, 7.0],
            spikes__samples=[9, 99, 999],
            spikes__clusters=[2, 2, 0],
            clusters__depths=[10.0, 20.0, 30.0],
        )
    pd.DataFrame(
        {
            "intervals_0": [0.0, 1.0],
            "intervals_1": [1.0, 2.0],
            "contrastLeft": [np.nan, 1.0],
            "contrastRight": [0.25, np.nan],
        }
    ).to_parquet(tmp_path / "alf/_ibl_trials.table.pqt")
    return tmp_path


def test_probes_are_joined_and_spikeless_clusters_kept(session):
    recording = sa.read(session)
    counts = sa.align(recording.spikes, recording.trials)
    assert counts["unit"].values.tolist()[2:4] == ["probe00:2", "probe01:0"]
    assert counts.values.tolist() == [[0, 0, 2] * 2, [1, 0, 0] * 2]
    assert recording.trials["contrastLeft"].tolist() == [0, 1]


def test_a_probe_takes_its_sessions_trials_and_the_latest_revision(session):
    probe = session / "alf/probe00/pykilosort"
    write(probe / "#2021-01-01#", spikes__clusters=[0, 0, 0])
    write(probe / "#2023-01-01#", spikes__clusters=[1, 1, 0])
    recording = sa.read(probe)
    assert recording.spikes.n_spikes.tolist() == [1, 2, 0]
    assert "trials: 2, with intervals_0" in repr(recording)


def test_areas_come_from_channels_and_two_sortings_of_a_probe_are_not_joined(session):
    probe = session / "alf/probe00/pykilosort"
    write(probe, clusters__channels=[1, 0, 0], channels__acronym=["CA1", "VISp"])
    assert sa.read(probe).spikes.units["area"].tolist() == ["VISp", "CA1", "CA1"]
    write(probe.with_name("other"), spikes__times=[0.1], spikes__clusters=[0])
    with pytest.raises(sa.InputError, match="several sortings"):
        sa.read(session)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"spikes__clusters": [0, 1]}, "3 values and spikes.clusters 2"),
        ({"spikes__clusters": [1, 2, 3]}, "holds 3, which is not a row"),
        ({"clusters__amps": [1.0]}, "1 row but clusters.depths.npy has 3"),
    ],
)
def test_files_that_do_not_belong_together(session, arrays, message):
    write(session / "alf/probe00/pykilosort", **arrays)
    with pytest.raises(sa.InputError, match=message):
        sa.read(session)


def test_a_folders_own_sorting_comes_before_those_below_it(session):
    write(probe := session / "alf/probe00", spikes__times=[0.3, 0.4], spikes__clusters=[0, 0])
    recording = sa.read(probe)
    assert recording.spikes.train(0).tolist() == [0.3, 0.4]
    assert recording.notes[0] == f"Read this folder's own sorting, and not {probe / 'pykilosort'}."
    assert sa.read(probe / "pykilosort").spikes.n_spikes.tolist() == [1, 0, 2]


def test_a_probe_finds_the_trials_in_the_folders_of_tasks(session):
    (session / "alf/_ibl_trials.table.pqt").unlink()
    write(session / "alf/task_00", _ibl_trials__intervals=[[0, 1], [1, 2]])
    probe = session / "alf/probe00"
    assert sa.align(sa.read(probe)).values.tolist() == [[0, 0, 2], [1, 0, 0]]
    write(session / "alf/task_01/#2024-01-01#", _ibl_trials__intervals=[[0, 2]])
    with pytest.raises(sa.InputError, match=r"task_00/trials.*task_01/trials"):
        sa.read(probe).require_trials()
    assert sa.align(sa.read(probe, intervals="task_01/trials")).values.tolist() == [[1, 0, 2]]
