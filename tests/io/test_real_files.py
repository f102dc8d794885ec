"""Facts about other people's files, as SciPy, pynwb, phylib and NumPy read them."""

import numpy as np
import pytest

import spikeassay as sa
from spikeassay.workflow.inspect import describe


@pytest.mark.parametrize(
    ("name", "options"),
    [("mat", {"axes": "stimulus,unit,repeat", "time_unit": "ms"}), ("nwb", {})],
)
def test_retina(real_data, name, options):
    recording = sa.read(real_data / f"retina/retina_gratings.{name}", **options)
    assert recording.spikes.n_spikes[:5].tolist() == [5387, 2337, 7381, 6859, 2385]
    assert recording.spikes.times.size == 267_912
    counts = sa.align(recording.spikes, recording.trials, window=(0, 0.3), bin=0.05)
    assert counts.shape == (1800, 54, 6)
    assert counts.values.sum((0, 1)).tolist() == [47, 71, 53_022, 140_725, 48_827, 24_916]


def test_matlab_files(real_data):
    zeta = sa.read(real_data / "mat/zeta_gratings.mat")
    assert zeta.spikes.n_spikes.tolist() == [9979, 7425]
    assert zeta.trials["Orientation"].value_counts().tolist() == [40] * 24
    spans = zeta.trials[["StimOnTime", "StimOffTime"]].to_numpy()
    assert [np.diff(t.searchsorted(spans)).sum() for t in zeta.spikes.trains()] == [5400, 3439]
    shifts = sa.read(real_data / "mat/retina_shifts.mat", axes="a,b,unit,repeat", time_unit="ms")
    assert (shifts.spikes.n_units, shifts.spikes.times.size) == (37, 56_954)
    assert len(shifts.trials) == 81 * 19
    counts = sa.read(real_data / "mat/all_unit.mat").spikes.n_spikes
    assert (counts.size, counts.sum(), *counts[:3]) == (16, 35_112, 3238, 2532, 1167)
    path = real_data / "mat/cellexplorer_v73.mat"
    train = sa.read(path, variable="cell_metrics.spikes.times").spikes.train(1)
    assert (train.size, *train[[0, -1]].round(4)) == (849, 3.0695, 240.0018)


def test_populations(real_data):
    path = real_data / "populations/steinmetz_cori_2016-12-18.npz"
    counts = sa.read(path, axes="trial,unit,time").responses
    assert counts.shape == (228, 619, 40)
    assert (np.unique(counts["area"]).size, (counts["contrast_right"] == 0).sum()) == (11, 109)
    assert "does not ascend" in " ".join(
        describe(path.with_name("zhang_desimone_7objects.npz")).split()
    )


def test_alf_without_spikes(real_data):
    recording = sa.read(real_data / "alf_steinmetz")
    assert (recording.spikes, len(recording.trials), len(recording.units)) == (None, 251, 1146)
    areas = {"VISpm": 317, "VISl": 235, "CA1": 223, "POST": 198, "root": 173}
    assert recording.units["area"].value_counts().to_dict() == areas


def test_phy_folders(real_data):
    def early(spikes):
        return np.count_nonzero((spikes.times >= 0) & (spikes.times < 10))

    spikes = sa.read(real_data / "phy/kilosort4").spikes
    assert (spikes.sample_rate, spikes.templates, spikes.train(0).size) == (3e4, None, 1974)
    assert (spikes.units["curation"].eq("good").sum(), early(spikes)) == (253, 23_932)
    spikes = sa.read(real_data / "phy/phy_template").spikes
    assert (spikes.sample_rate, list(spikes.units["curation"].dropna().index)) == (25e3, [4])
    spikes = sa.read(real_data / "phy/bombcell_toy", sample_rate=3e4).spikes
    assert (spikes.templates.shape, early(spikes)) == ((15, 82, 356), 448)
    spikes = sa.read(real_data / "phy/phy_tiny").spikes
    assert (spikes.sample_rate, spikes.train(1).size, spikes.train(2).size) == (100, 5, 5)


def test_curated_tables_label_any_spikes_beside_them(real_data, tmp_path):
    for file in (real_data / "phy/phy_curated_tables").iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    ids = sa.io.read_table(tmp_path / "cluster_info.tsv").iloc[:, 0].to_numpy()
    np.save(tmp_path / "spike_clusters.npy", ids)
    np.save(tmp_path / "spike_times.npy", np.arange(ids.size))
    units = sa.read(tmp_path, sample_rate=3e4, keep_noise=True).spikes.units
    assert (len(units), *units[["curation", "KSLabel"]].eq("good").sum()) == (671, 311, 207)


def test_nwb_files(real_data):
    spikes = sa.read(real_data / "nwb/A8604-211122.nwb").spikes
    assert [spikes.train(unit).size for unit in (6, 191, 206)] == [11_020, 4690, 5644]
    assert "\n10 units, 10 spikes" in describe(real_data / "nwb/allen_truncated.nwb")
    maze = sa.read(real_data / "nwb/mc_maze_small_test.nwb")
    assert (maze.spikes.n_units, maze.spikes.times.size, len(maze.trials)) == (107, 32_897, 100)
    assert set(map(len, maze.spikes.observed)) == {100}
    # Spikes lie on both edges, so the count is checked in whole ticks, where nothing is rounded.
    times, events = maze.spikes.times * 6e4, maze.trials["move_onset_time"].to_numpy() * 6e4
    lags = times.round()[:, None] - events.round()
    counts = sa.align(maze.spikes, maze.trials, event="move_onset_time", window=(-0.1005, 0.3005))
    assert counts.sum() == np.count_nonzero((lags >= -6030) & (lags < 18_030)) == 19_456


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nwb/matnwb_tutorial.nwb", "before the release of NWB 2.0"),
        ("phy/phy_curated_tables", "no spike_times.npy"),
        ("phy/bombcell_toy", "--sample-rate"),
    ],
)
def test_refusals(real_data, name, message):
    with pytest.raises(sa.InputError, match=message):
        sa.read(real_data / name)
