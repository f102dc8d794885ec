"""Matlab and NumPy files, written by SciPy, hdf5storage and NumPy."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import savemat

import spikeassay as sa
from spikeassay.commands.inspect import inspect
from spikeassay.commands.main import main
from spikeassay.commands.shared.options import ReadOptions, ResponseOptions
from spikeassay.commands.shared.sources import load


def cell(rows):
    cells = np.empty((len(rows), len(rows[0])), object)
    for i, j in np.ndindex(cells.shape):
        cells[i, j] = np.atleast_1d(rows[i][j])
    return cells


@pytest.fixture(params=["v5", "v7", "v7.3"])
def mat(request, tmp_path):
    def save(**variables):
        path = tmp_path / "data.mat"
        if request.param == "v7.3":
            pytest.importorskip("hdf5storage").savemat(
                str(path), variables, store_python_metadata=False, truncate_existing=True
            )
        else:
            savemat(path, variables, do_compression=request.param == "v7")
        return path

    return save


def suggested(path):
    return shlex.split(inspect(Path(path)).split("  spikeassay ")[1].splitlines()[0])


def test_cells_in_a_struct_with_labels_and_events(mat):
    path = mat(
        s={"times": cell([[[1.2, 3.1, 3.3], [], [1.4]]]), "area": cell([["V1", "µ", "V1"]])},
        stim={"onset": [1.0, 3.0], "side": cell([["left", "right"]])},
    )
    recording = sa.read(path)
    counts = sa.align(recording.spikes, recording.trials, window=(0, 1))
    assert_array_equal(counts, [[1, 0, 1], [2, 0, 0]])
    assert counts["unit"].values.tolist() == [1, 2, 3]
    assert counts["area"].values.tolist() == ["V1", "µ", "V1"]
    assert counts["side"].values.tolist() == ["left", "right"]


def test_nested_cells_keep_silent_trials_and_unequal_repeats(mat):
    first = cell([[np.uint8([10, 250]), [], [20]], [[], [], np.uint16([290])]])
    path = mat(Spikes=cell([[first], [cell([[[], []], [[7], []]])]]))
    with pytest.raises(sa.InputError, match='perhaps axes="stimulus,unit,trial"'):
        sa.read(path)
    with pytest.raises(sa.InputError, match='time_unit="ms"'):
        sa.read(path, axes="stimulus,unit,repeat")
    with pytest.raises(sa.InputError, match="same trials"):
        sa.read(path, axes="stimulus,repeat,unit", time_unit="ms")
    recording = sa.read(path, axes="stimulus,unit,repeat", time_unit="ms")
    counts = sa.align(recording.spikes, recording.trials, window=(0, 0.3))
    assert_array_equal(counts, [[2, 0], [0, 0], [1, 1], [0, 1], [0, 0]])
    assert counts["stimulus"].values.tolist() == [1, 1, 1, 2, 2]


def test_events_in_the_spikes_unit_are_converted(mat):
    path = mat(spikes=cell([[[1100, 2100, 2200]]]), onset=[1000.0, 2000.0], side=[1, 2])
    recording = sa.read(path, time_unit="ms")
    assert_array_equal(sa.align(recording.spikes, recording.trials, window=(0, 1)), [[1], [2]])


def test_tensor_axes_in_any_order(mat, rng):
    tensor = rng.poisson(3, (2, 3, 5, 4)).astype(float)
    tensor[:, 2, :, 3] = np.nan
    path = mat(r=tensor, direction=[0, 120, 240], t=np.arange(5) * 0.1 - 0.2)
    counts = sa.read(path, axes="unit,direction,time,repeat").responses
    assert_array_equal(counts, tensor.transpose(1, 3, 0, 2).reshape(12, 2, 5)[:11])
    assert_array_equal(counts["direction"], np.repeat([0, 120, 240], 4)[:11])
    assert_allclose(counts["time"], [-0.15, -0.05, 0.05, 0.15, 0.25])


def test_sparse_flat_and_padded_arrays(tmp_path):
    savemat(tmp_path / "s.mat", {"x": sparse.csc_array([[0.0, 2], [3, 0], [0, 0]])})
    counts = sa.read(tmp_path / "s.mat", axes="unit,trial").responses
    assert_array_equal(counts, [[0, 3, 0], [2, 0, 0]])
    np.savez(tmp_path / "f.npz", spike_times=[0.3, 0.2, 0.1], spike_clusters=[7.0, 2.0, 7.0])
    assert sa.read(tmp_path / "f.npz").spikes.train(7).tolist() == [0.1, 0.3]
    for padding in (np.nan, 0):
        np.save(tmp_path / "p.npy", [[0.1, 0.5], [0.2, padding]])
        assert sa.read(tmp_path / "p.npy", axes="spike,unit").spikes.n_spikes.tolist() == [2, 1]


def test_trial_files_are_joined_row_by_row(tmp_path):
    np.save(tmp_path / "counts.npy", np.arange(6).reshape(3, 2))
    np.save(tmp_path / "side.npy", ["a", "b", "a"])
    (tmp_path / "trials.csv").write_text("trial,side\n1,a\n2,b\n3,a\n")
    for name in ("trials.csv", "side.npy"):
        counts = sa.read(
            tmp_path / "counts.npy", axes="trial,unit", trials=tmp_path / name
        ).responses
        assert counts["side"].values.tolist() == ["a", "b", "a"]


def test_stored_bins_give_what_the_spikes_give(tmp_path, rng):
    spikes = sa.Spikes.from_trains(rng.uniform(0, 21, (3, 900)))
    trials = pd.DataFrame({"start_time": np.arange(1.0, 21), "side": ["a", "b"] * 10})
    path = tmp_path / "bins.npz"
    bins = sa.align(spikes, trials, window=(-0.2, 0.6), bin=0.05)
    np.savez(path, counts=bins.values, side=["a", "b"] * 10)
    timed = ReadOptions(axes="trial,unit,time", time_axis=(-0.2, 0.05))
    span = {"window": (0.1, 0.5), "baseline": (-0.2, 0.0)}
    choice = ResponseOptions(label="side", bin=0.1, **span)
    (loaded,) = load([path], timed, choice)
    assert_allclose(loaded.responses, sa.align(spikes, trials, **span))
    expected = sa.align(spikes, trials, bin=0.1, **span)
    assert_allclose(loaded.binned(10).values, expected)
    assert_allclose(loaded.binned(10).time, expected["time"])
    untimed = ReadOptions(axes="trial,unit,time")
    whole = ResponseOptions(label="side", bin=0.05, window=(-0.2, 0.6))
    assert_allclose(load([path], untimed, whole)[0].binned(10).time, bins["time"])
    with pytest.raises(sa.InputError, match="--time-axis"):
        load([path], untimed, choice)
    with pytest.raises(sa.InputError, match="on their edges"):
        load([path], timed, ResponseOptions(label="side", window=(0, 0.33)))


@pytest.mark.parametrize("command", ["analyze", "decode", "information", "observer"])
def test_the_suggested_options_run_on_a_tensor(command, tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("t.npz", counts=rng.poisson(0.3, (40, 3, 4)), side=["a", "b"] * 20)
    assert main([command, *suggested("t.npz")[1:], "--permutations", "19", "--jobs", "1"]) == 0
    if command == "analyze":
        assert "from 0 to 0.04 s" in (tmp_path / "t_results/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "dense",
    [
        np.array([[0.0, 0, 2, 0], [3, 0, 1.5, 0], [0, 0, 0, 0]]),
        np.array([[True, False, False], [False, False, True]]),
        np.zeros((2, 3)),
    ],
)
def test_sparse_matrices_of_version_7_3(tmp_path, dense):
    variables = {"raster": sparse.csc_array(dense)}
    pytest.importorskip("matio").save_to_mat(str(tmp_path / "s.mat"), variables, version="v7.3")
    assert_array_equal(sa.read(tmp_path / "s.mat", axes="trial,unit").responses, dense)


def test_a_complex_sparse_matrix_is_not_taken_for_counts(tmp_path):
    variables = {"raster": sparse.csc_array([[1j, 0], [0, 2]])}
    pytest.importorskip("matio").save_to_mat(str(tmp_path / "s.mat"), variables, version="v7.3")
    with pytest.raises(sa.InputError, match="raster is an object, which cannot be read"):
        sa.read(tmp_path / "s.mat", variable="raster", axes="trial,unit")
