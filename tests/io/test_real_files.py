"""Facts that SciPy, pynwb, phylib and NumPy read from other people's files."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import spikeassay as sa
from spikeassay.commands.inspect import inspect
from spikeassay.commands.shared.options import ReadOptions


@pytest.mark.parametrize(
    ("name", "n_units", "n_spikes", "early"),
    [
        ("phy/kilosort4", 403, 290_360, 23_932),
        ("phy/phy_template", 62, 314, None),
        ("phy/bombcell_toy", 15, 94_565, 448),
        ("phy/phy_tiny", 2, 10, None),
        ("nwb/A8604-211122.nwb", 3, 21_354, None),
        ("nwb/allen_truncated.nwb", 10, 10, None),
        ("nwb/mc_maze_small_test.nwb", 107, 32_897, None),
        ("nwb/nwb201_units.nwb", 2, 6, None),
        ("mat/all_unit.mat", 16, 35_112, None),
        ("mat/zeta_gratings.mat", 2, 17_404, None),
    ],
)
def test_units_and_spikes(real_data, name, n_units, n_spikes, early):
    spikes = sa.read(real_data / name, sample_rate=3e4, keep_noise=True).spikes
    assert (spikes.n_units, spikes.times.size) == (n_units, n_spikes)
    assert early in (None, np.count_nonzero(spikes.times < 10))
    assert "spikeassay analyze" in inspect(real_data / name, reading=ReadOptions(sample_rate=3e4))


def test_phy_folders(real_data):
    def read(name, **options):
        return sa.read(real_data / "phy" / name, keep_noise=True, **options).spikes

    kilosort, template, tiny = read("kilosort4"), read("phy_template"), read("phy_tiny")
    assert (kilosort.units["curation"] == "good").sum() == 253
    assert (kilosort.sample_rate, kilosort.train(0).size, kilosort.templates) == (3e4, 1974, None)
    assert (template.sample_rate, template.units["curation"].dropna().index.tolist()) == (25e3, [4])
    assert (tiny.sample_rate, tiny.units.index.tolist(), *tiny.n_spikes) == (100, [1, 2], 5, 5)
    assert read("bombcell_toy", sample_rate=3e4).templates.shape == (15, 82, 356)


def test_curated_labels_win_over_kilosorts(real_data, tmp_path):
    source = real_data / "phy/phy_curated_tables"
    with pytest.raises(sa.InputError, match=r"no spike_times\.npy"):
        sa.read(source)
    for file in source.iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    ids = pd.read_csv(source / "cluster_info.tsv", sep="\t").iloc[:, 0]
    np.save(tmp_path / "spike_clusters.npy", ids)
    np.save(tmp_path / "spike_times.npy", np.arange(len(ids)))
    units = sa.read(tmp_path, sample_rate=3e4, keep_noise=True).spikes.units
    assert (len(units), *(units[["curation", "KSLabel"]] == "good").sum()) == (671, 311, 207)


def test_nwb_files(real_data):
    spikes = sa.read(real_data / "nwb/A8604-211122.nwb").spikes
    assert dict(zip(spikes.units.index, spikes.n_spikes, strict=True)) == {
        6: 11_020,
        191: 4690,
        206: 5644,
    }
    allen = sa.read(real_data / "nwb/allen_truncated.nwb", keep_noise=True)
    assert (allen.trials, np.count_nonzero(allen.spikes.n_spikes)) == (None, 1)
    assert sum(name.endswith("_presentations") for name in allen.interval_tables) == 8
    with pytest.raises(sa.InputError, match=r"before the release of NWB 2\.0"):
        sa.read(real_data / "nwb/matnwb_tutorial.nwb")


def test_trials_with_observation_intervals(real_data):
    maze = sa.read(real_data / "nwb/mc_maze_small_test.nwb")
    assert maze.spikes.units.index[[0, -1]].tolist() == [1011, 2861]
    assert {len(spans) for spans in maze.spikes.observed} == {len(maze.trials)} == {100}
    counts = sa.align(maze.spikes, maze.trials, event="move_onset_time", window=(-0.1005, 0.3005))
    assert counts.sum("trial")[:5].values.tolist() == [70, 90, 25, 23, 2]
    lags = maze.spikes.times[:, None] - maze.trials["move_onset_time"].to_numpy()
    assert counts.sum() == np.count_nonzero((lags >= -0.1005 - 1e-9) & (lags < 0.3005 - 1e-9))


def test_an_alf_folder_without_spikes(real_data):
    recording = sa.read(real_data / "alf_steinmetz")
    assert (recording.spikes, len(recording.trials), len(recording.units)) == (None, 251, 1146)
    areas = {"VISpm": 317, "VISl": 235, "CA1": 223, "POST": 198, "root": 173}
    assert recording.units["area"].value_counts().to_dict() == areas


def test_matlab_files(real_data):
    mat = real_data / "mat"
    assert sa.read(mat / "all_unit.mat").spikes.n_spikes[:3].tolist() == [3238, 2532, 1167]
    times = sa.read(mat / "cellexplorer_v73.mat", variable="cell_metrics.spikes.times").spikes.times
    assert times.size == 849
    assert times[[0, -1]] == pytest.approx([3.0695, 240.0018], abs=1e-4)
    shifts = sa.read(mat / "retina_shifts.mat", axes="image,shift,unit,trial", time_unit="ms")
    assert (shifts.spikes.n_units, shifts.spikes.times.size) == (37, 56_954)
    assert len(shifts.trials) == 9 * 9 * 19
    zeta = sa.read(mat / "zeta_gratings.mat")
    assert zeta.spikes.n_spikes.tolist() == [9979, 7425]
    assert set(zeta.trials["Orientation"].value_counts()) == {40}
    shown = zeta.trials[["StimOnTime", "StimOffTime"]].to_numpy()
    inside = [np.diff(train.searchsorted(shown)).sum() for train in zeta.spikes.trains()]
    assert inside == [5400, 3439]


def test_the_reference_recording_from_matlab(real_data):
    path = real_data / "retina/retina_gratings.mat"
    retina = sa.read(path, axes="stimulus,unit,trial", time_unit="ms")
    assert retina.spikes.n_spikes[:5].tolist() == [5387, 2337, 7381, 6859, 2385]
    counts = sa.align(retina.spikes, retina.trials, window=(0, 0.3), bin=0.05)
    by_bin = [47, 71, 53_022, 140_725, 48_827, 24_916]
    assert counts.sum(["trial", "unit"]).values.tolist() == by_bin


def test_a_tensor_with_its_labels(real_data):
    path = real_data / "populations/steinmetz_cori_2016-12-18.npz"
    responses = sa.read(path, axes="trial,unit,time").responses
    with np.load(path) as stored:
        np.testing.assert_array_equal(responses, stored["counts"])
        np.testing.assert_array_equal(responses["area"], stored["area"])
        np.testing.assert_array_equal(responses["contrast_right"], stored["contrast_right"])


def test_reading_spikes_imports_no_analysis_libraries(tmp_path):
    np.save(tmp_path / "spike_times.npy", np.array([10, 20]))
    np.save(tmp_path / "spike_clusters.npy", np.array([0, 1]))
    script = (
        "import sys, spikeassay; spikeassay.read(sys.argv[1], sample_rate=1000);"
        "print({'xarray', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]).strip() == b"set()"
