"""Damaged, wrong and oversized binary files give one message, and are left as they were."""

import io
import shutil
import struct
import zipfile
import zlib

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

import spikeassay as sa
from spikeassay.io import read_params

FILES = [
    "a.nwb",
    "v5.mat",
    "v7.mat",
    "v73.mat",
    "a.npz",
    "spikes.npy",
    "phy/spike_times.npy",
    "phy/spike_clusters.npy",
    "phy/templates.npy",
    "alf/spikes.times.npy",
    "alf/spikes.clusters.npy",
]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    spikes = sa.simulate.neurons(2, 4, rng=0)
    units = np.arange(2).repeat(spikes.n_spikes)
    trains = np.fromiter(spikes.trains(), object)
    with h5py.File(folder / "a.nwb", "w") as file:
        table = file.create_group("units")
        table.attrs.update(colnames=["spike_times"], neurodata_type="Units")
        table.update(id=[0, 1], spike_times=spikes.times, spike_times_index=spikes.offsets[1:])
    savemat(folder / "v5.mat", {"session": {"spikes": trains}})
    savemat(folder / "v7.mat", {"spikes": trains}, do_compression=True)
    pytest.importorskip("hdf5storage").savemat(str(folder / "v73.mat"), {"spikes": trains})
    np.savez_compressed(folder / "a.npz", spike_times=spikes.times, clusters=units)
    np.save(folder / "spikes.npy", spikes.train(0))
    sa.io.write_phy(spikes, folder / "phy")
    (folder / "alf").mkdir()
    np.save(folder / "alf/spikes.times.npy", spikes.times)
    np.save(folder / "alf/spikes.clusters.npy", units)
    return folder


def read(folder, name):
    return sa.read(folder / name.partition("/")[0], axes="spike" if name == "spikes.npy" else None)


@pytest.mark.parametrize("name", FILES)
def test_empty_cut_short_and_wrong_kind(sound, tmp_path, name):
    shutil.copytree(sound, tmp_path, dirs_exist_ok=True)
    assert read(tmp_path, name).spikes.times.size
    whole = (sound / name).read_bytes()
    other = (sound / ("a.nwb" if name == "a.npz" else "a.npz")).read_bytes()
    for damaged in (b"", whole[:100], whole[: len(whole) // 2], whole[:-9], b"a,b\n1,2\n", other):
        (tmp_path / name).write_bytes(damaged)
        with pytest.raises(sa.InputError, match=name.rpartition("/")[2]):
            read(tmp_path, name)
        assert (tmp_path / name).read_bytes() == damaged


@settings(max_examples=400)
@given(
    st.sampled_from([*FILES, "phy/params.py"]),
    st.lists(
        st.tuples(st.integers(0, 400) | st.integers(0, 10_000), st.integers(0, 255)),
        min_size=1,
        max_size=4,
    ),
)
def test_changed_bytes_give_a_recording_or_a_message(sound, name, changes):
    whole = (sound / name).read_bytes()
    damaged = bytearray(whole)
    for place, value in changes:
        damaged[place % len(whole)] = value
    (sound / name).write_bytes(damaged)
    try:
        spikes = read(sound, name).spikes
        assert spikes is None or np.isfinite(spikes.times).all()
    except sa.InputError as error:
        assert str(sound) in str(error)
    finally:
        assert (sound / name).read_bytes() == damaged
        (sound / name).write_bytes(whole)


def test_code_is_never_run(tmp_path, sound):
    mark = tmp_path / "mark"
    shutil.copytree(sound / "phy", tmp_path / "phy")
    (tmp_path / "phy/params.py").write_text(f"sample_rate = open({str(mark)!r}, 'w') and 3e4")
    with pytest.raises(sa.InputError, match="sample_rate="):
        sa.read(tmp_path / "phy")
    assert sa.read(tmp_path / "phy", sample_rate=3e4).spikes.n_units == 2
    assert read_params(tmp_path / "phy").sample_rate is None

    class Marks:
        def __reduce__(self):
            return mark.touch, ()

    np.save(tmp_path / "objects.npy", np.array([Marks()]))
    with pytest.raises(sa.InputError, match="pickled"):
        sa.read(tmp_path / "objects.npy")
    assert not mark.exists()


def test_files_that_claim_a_huge_size_are_not_unpacked(tmp_path):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("spike_times.npy", header.getvalue())
    savemat(tmp_path / "a.mat", {})
    packed = zlib.compress(struct.pack("<II", 14, 2**32 - 8))
    with (tmp_path / "a.mat").open("ab") as file:
        file.write(struct.pack("<II", 15, len(packed)) + packed)
    with h5py.File(tmp_path / "a.nwb", "w") as file:
        table = file.create_group("units")
        table.attrs.update(colnames=["spike_times"], neurodata_type="Units")
        table.update(id=[0], spike_times_index=[10**9])
        table.create_dataset("spike_times", (10**9,), float, compression="gzip")
    for name in ("a.npz", "a.mat", "a.nwb"):
        with pytest.raises(sa.InputError, match=r"claims [\d,]+ bytes but stores only"):
            sa.read(tmp_path / name, axes="spike" if name == "a.npz" else None)


def test_too_many_units_and_too_fine_bins_are_refused():
    with pytest.raises(sa.InputError, match="100,001 units"):
        sa.Spikes.from_events(np.zeros(100_001), np.arange(100_001))
    experiment = sa.simulate.grating_experiment()
    with pytest.raises(sa.InputError, match="wider bins"):
        sa.align(experiment.spikes, experiment.trials, bin=1e-9)
