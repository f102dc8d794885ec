"""Matlab, NumPy and ALF sources, the corners of Phy and NWB, and damaged files of each."""

import io
import shlex
import struct
import zipfile
import zlib

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import savemat

import spikeassay as sa
from spikeassay.cli.main import main
from spikeassay.workflow.inspect import describe
from spikeassay.workflow.options import ReadOptions, ResponseOptions
from spikeassay.workflow.sources import load


def cell(rows):
    cells = np.empty((len(rows), len(rows[0])), object)
    for i, j in np.ndindex(cells.shape):
        cells[i, j] = np.asarray(rows[i][j])
    return cells


def save_hdf5(path, variables):
    """Write as Matlab 7.3 does."""

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for key, inner in value.items():
                put(node, key, inner)
        elif (value := np.asarray(value)).dtype == object:
            refs = np.empty(value.shape, h5py.ref_dtype)
            for index in np.ndindex(value.shape):
                refs[index] = put(pool.create_group(str(len(pool))), "x", value[index]).ref
            node, kind = group.create_dataset(name, data=refs.T), "cell"
        elif value.dtype.kind == "U":
            codes = np.frombuffer(value.item().encode("utf-16-le"), "<u2")
            node, kind = group.create_dataset(name, data=codes[:, None]), "char"
        elif not value.size:
            node, kind = group.create_dataset(name, data=np.array([0, 1], "u8")), "double"
            node.attrs["MATLAB_empty"] = 1
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        pool = file.create_group("#refs#")
        for name, value in variables.items():
            put(file, name, value)


@pytest.fixture(params=["v5", "v7", "v7.3"])
def mat(request, tmp_path):
    def save(**variables):
        path = tmp_path / "data.mat"
        if request.param == "v7.3":
            save_hdf5(path, variables)
        else:
            savemat(path, variables, do_compression=request.param == "v7")
        return path

    return save


def fill(folder, arrays):
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return folder


def suggested(path):
    return shlex.split(describe(path).splitlines()[-1])[1:]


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
    with pytest.raises(sa.InputError, match="--axes"):
        sa.read(path)
    with pytest.raises(sa.InputError, match="--time-unit"):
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
    fill(tmp_path, {"counts": np.arange(6).reshape(3, 2), "side": ["a", "b", "a"]})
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
    assert_allclose(loaded.binned(choice, 10), expected)
    assert_allclose(loaded.binned(choice, 10)["time"], expected["time"])
    untimed = ReadOptions(axes="trial,unit,time")
    whole = ResponseOptions(label="side", bin=0.05, window=(-0.2, 0.6))
    assert_allclose(load([path], untimed, whole)[0].binned(whole, 10)["time"], bins["time"])
    with pytest.raises(sa.InputError, match="--time-axis"):
        load([path], untimed, choice)
    with pytest.raises(sa.InputError, match="on their edges"):
        load([path], timed, ResponseOptions(label="side", window=(0, 0.33)))


@pytest.mark.parametrize("command", ["analyze", "decode", "information", "observer"])
def test_the_suggested_options_run_on_a_tensor(command, tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("t.npz", counts=rng.poisson(0.3, (40, 3, 4)), side=["a", "b"] * 20)
    assert main([command, *suggested("t.npz")[1:], "--permutations", "19", "--jobs", "1"]) == 0


def test_alf_probes_revisions_and_trials(tmp_path):
    alf = fill(tmp_path / "alf", {"_ibl_trials.intervals_bpod": np.zeros((5, 2))})
    sides = {"contrastLeft": [1, np.nan], "contrastRight": [np.nan, 0.5]}
    table = pd.DataFrame({"intervals_0": [1.0, 2.0], "intervals_1": [2.0, 3.0], **sides})
    table.to_parquet(alf / "_ibl_trials.table.pqt")
    probe = {
        "spikes.times": [1.1, 1.2, 2.5],
        "spikes.times_ephysClock": [0.0, 0.0, 0.0],
        "spikes.clusters": np.array([[2.0], [0.0], [2.0]]),
        "clusters.channels": [1, 0, 0],
        "channels.acronym": ["CA1", "VISp"],
    }
    first = fill(alf / "probe00/sorter", probe)
    fill(alf / "probe01/sorter", probe)
    fill(first / "#2021-01-01#", {"spikes.clusters": [1, 1, 1]})
    fill(first / "#2022-01-01#", {"spikes.clusters.0a-1b": [0, 0, 2]})
    recording = sa.read(tmp_path)
    counts = sa.align(recording.spikes, recording.trials)
    assert_array_equal(counts, [[2, 0, 0, 1, 0, 1], [0, 0, 1, 0, 0, 1]])
    assert counts["unit"].values[3] == "probe01:0"
    assert counts["area"].values.tolist() == ["VISp", "CA1", "CA1"] * 2
    assert sa.read(first).trials["contrastLeft"].tolist() == [1, 0]
    fill(first / "#2023#", {"spikes.clusters": [0, 0, 3]})
    with pytest.raises(sa.InputError, match="not a row"):
        sa.read(first)
    fill(alf / "probe00/other", probe)
    with pytest.raises(sa.InputError, match="several sortings"):
        sa.read(tmp_path)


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


def test_code_in_params_is_not_run(phy):
    (phy / "params.py").write_text(f"sample_rate = open({str(phy / 'ran')!r}, 'w').write('x')")
    with pytest.raises(sa.InputError, match="--sample-rate"):
        sa.read(phy)
    assert not (phy / "ran").exists()


def test_grouping_equals_a_plain_mask_across_chunks(rng):
    times, ids = rng.random(300_000), rng.choice([3, 70_000, 5], 300_000)
    for labels in (ids, -ids):
        spikes = sa.Spikes.from_events(times, labels, amplitudes=2 * times)
        assert_array_equal(spikes.amplitudes, 2 * spikes.times)
        for unit in np.unique(labels):
            assert_array_equal(spikes.train(unit), np.sort(times[labels == unit]))


def save_nwb(path, index_type="u1", **times):
    with h5py.File(path, "w") as file:
        units = file.create_group("units")
        units.attrs["neurodata_type"] = "Units"
        units["id"], units["spike_times_index"] = [7, 0, 3], np.array([2, 2, 3], index_type)
        units.create_dataset("spike_times", **times or {"data": [0.1, 0.2, 0.9]})
    return path


@pytest.mark.parametrize("index_type", ["u1", "i4", "u8"])
def test_nwb_ids_are_labels(tmp_path, index_type):
    spikes = sa.read(save_nwb(tmp_path / "a.nwb", index_type)).spikes
    assert [spikes.train(unit).tolist() for unit in (7, 0, 3)] == [[0.1, 0.2], [], [0.9]]


@pytest.mark.parametrize(("n", "message"), [(10**9, "stores only"), (10**12, "the limit")])
def test_huge_claims_are_refused_unread(tmp_path, n, message):
    hollow = {"dtype": "f8", "compression": "gzip"}
    save_nwb(tmp_path / "a.nwb", shape=(n,), **hollow)
    with h5py.File(tmp_path / "b.mat", "w") as file:
        file.create_dataset("x", (1000, n // 1000), **hollow)
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (n // 1000, 1000)}
    np.lib.format.write_array_header_1_0(header, claim)
    (tmp_path / "c.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "d.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", header.getvalue())
    packed = zlib.compress(struct.pack("<II", 14, 2**32 - 8))
    variable = struct.pack("<II", 15, len(packed)) + packed
    opening = b"MATLAB 5.0".ljust(124) + b"\0\1IM"
    (tmp_path / "e.mat").write_bytes(opening + variable * (1 if n == 10**9 else 5))
    for path in tmp_path.iterdir():
        with pytest.raises(sa.InputError, match=message):
            sa.read(path, axes=None if path.suffix == ".nwb" else "trial,unit")


def test_pickles_are_refused(tmp_path):
    np.save(tmp_path / "x.npy", cell([[[0.1], []]]))
    with pytest.raises(sa.InputError, match="pickled"):
        sa.read(tmp_path / "x.npy")


@pytest.fixture(params=["v5.mat", "v7.mat", "v73.mat", "a.npz", "a.npy", "a.nwb", "phy", "alf"])
def victim(request, tmp_path, phy):
    """A source that reads, and the files in it to damage."""
    path = tmp_path / request.param
    variables = {"s": {"times": cell([[[0.1, 0.2], [0.3]]]), "area": cell([["a", "bc"]])}}
    events = {"spikes.times": [0.1, 0.2], "spikes.clusters": [0, 1]}
    {
        "v5.mat": lambda: savemat(path, variables),
        "v7.mat": lambda: savemat(path, variables, do_compression=True),
        "v73.mat": lambda: save_hdf5(path, variables),
        "a.npz": lambda: np.savez_compressed(path, spike_times=[0.1, 0.2], unit=[0, 1]),
        "a.npy": lambda: np.save(path, [0.1, 0.2]),
        "a.nwb": lambda: save_nwb(path),
        "phy": lambda: None,
        "alf": lambda: fill(path, events | {"trials.intervals": [[0.0, 1.0]]}),
    }[path.name]()
    options = {"axes": "spike"} if path.suffix == ".npy" else {}
    assert sa.read(path, **options).spikes.times.size
    return lambda: sa.read(path, **options), sorted(path.iterdir()) if path.is_dir() else [path]


def test_cut_empty_and_wrong_files_give_one_message(victim):
    read, files = victim
    for file in (file for file in files if file.suffix != ".py"):
        whole = file.read_bytes()
        for content in (b"", whole[:20], whole[: len(whole) // 2], whole[:-9], b"a,b\n1,2\n" * 99):
            file.write_bytes(content)
            with pytest.raises(sa.InputError, match=file.name) as caught:
                read()
            assert "\n" not in str(caught.value)
            assert file.read_bytes() == content
        file.write_bytes(whole)


def test_random_damage_is_read_or_refused(victim, rng):
    read, files = victim
    refused = 0
    for file in rng.choice(files, 60):
        whole = file.read_bytes()
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(len(whole), size=3 + len(whole) // 500)] = rng.integers(256)
        file.write_bytes(damaged.tobytes())
        try:
            read()
        except sa.InputError:
            refused += 1
        assert file.read_bytes() == damaged.tobytes()
        file.write_bytes(whole)
    assert refused
