"""The list of formats, and how their bytes become text."""

import subprocess
import sys

import numpy as np
import pytest

import spikeassay as sa

ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16"]


def test_a_reader_is_imported_only_for_paths_that_it_could_read(tmp_path):
    np.savez(path := tmp_path / "a.npz", spike_times=[0.1, 0.2], unit=[1, 2])
    code = "import sys, spikeassay as sa; sa.read(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert "spikeassay.io.arrays.variables" in modules
    assert not {"h5py", "spikeassay.io.alf", "spikeassay.io.phy.folder"} & set(modules)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_params_in_any_encoding(tmp_path, encoding):
    text = "dat_path = 'D:/Müller/raw.bin'\r\nsample_rate = 3e4\r\nimport os\r\n"
    (tmp_path / "params.py").write_bytes(text.encode(encoding))
    params = sa.io.read_params(tmp_path)
    assert (params.dat_path, params.sample_rate) == (("D:/Müller/raw.bin",), 3e4)
    assert params.notes == ("Ignored lines of params.py that set no name to a plain value: 3.",)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_rolls_text_in_any_encoding(tmp_path, encoding):
    (path := tmp_path / "cells.dat").write_bytes("2 2\r\n0 1 2\r\n1 3 4\r\n".encode(encoding))
    responses = sa.read(path).responses
    assert responses.values.tolist() == [[1, 2], [3, 4]]
    assert responses["stimulus"].values.tolist() == [1, 2]


@pytest.mark.parametrize("name", ["params.py", "cells.dat"])
def test_bytes_that_are_no_text_are_refused(tmp_path, name):
    (tmp_path / name).write_bytes(b"2 2\n" + b"0 1 2\n1 3 4\n" * 999 + b"\x81\n")
    with pytest.raises(sa.InputError, match=f"{name} is not text in UTF-8"):
        sa.io.read_params(tmp_path) if name == "params.py" else sa.read(tmp_path / name)


def test_bytes_in_a_numpy_file_are_utf8_or_reported(tmp_path):
    labels = {"angle": np.array(["90°".encode(), b"0"]), "side": np.array([b"\xe9", b"\xe8"])}
    np.savez(path := tmp_path / "a.npz", counts=np.ones((2, 3)), **labels)
    recording = sa.read(path, axes="trial,unit")
    assert recording.trials["angle"].tolist() == ["90°", "0"]
    assert recording.notes == ("Took side as blank: its text is not in UTF-8.",)
