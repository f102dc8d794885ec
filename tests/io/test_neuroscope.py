import numpy as np
import pytest

import spikeassay as sa

SETTINGS = (
    "<parameters><acquisitionSystem><samplingRate>20000</samplingRate></acquisitionSystem>"
    "</parameters>"
)


def write(folder, name="s.{}.1", clusters=(4, 3, 0, 2, 1, 3)):
    np.savetxt(folder / name.format("res"), [2000, 3000, 4000, 5000, 30_000], "%d")
    np.savetxt(folder / name.format("clu"), clusters, "%d")


@pytest.mark.parametrize("name", ["s.{}.1", "s.1.{}", "my.res.day.{}.12"])
def test_clusters_from_two_up_are_units(tmp_path, name):
    write(tmp_path, name)
    for source in (tmp_path, tmp_path / name.format("res"), tmp_path / name.format("clu")):
        recording = sa.read(source, time_unit="samples", sample_rate=20_000)
        assert recording.spikes.units.index.tolist() == [2, 3]
        assert [train.tolist() for train in recording.spikes.trains()] == [[0.2], [0.1, 1.5]]
        assert recording.notes == ("Left out 2 units labelled noise, with 2 spikes: 0, 1.",)


def test_a_folder_brings_its_shanks_rate_and_events(tmp_path):
    write(tmp_path)
    write(tmp_path, "s.{}.10", [1, 2, 2, 2, 2, 2])
    with pytest.raises(sa.InputError, match="needs a sample rate"):
        sa.read(tmp_path)
    (tmp_path / "s.xml").write_text(SETTINGS)
    (tmp_path / "s.stm.evt").write_text("50\tleft side\n1400.5 right side\n")
    counts = sa.align(recording := sa.read(tmp_path), window=(0, 0.18))
    assert (list(counts.unit), recording.spikes.sample_rate) == (["1:2", "1:3", "10:2"], 20_000)
    assert counts.values.tolist() == [[1, 1, 3], [0, 1, 1]]
    assert list(counts.label) == ["left side", "right side"]


def test_files_that_do_not_belong_together(tmp_path):
    write(tmp_path, clusters=[2, 2, 2, 2, 2])
    with pytest.raises(sa.InputError, match=r"5 spikes but s\.clu\.1 has 4"):
        sa.read(tmp_path, sample_rate=20_000)
    write(tmp_path, "other.{}.1")
    with pytest.raises(sa.InputError, match="several sessions"):
        sa.read(tmp_path, sample_rate=20_000)
