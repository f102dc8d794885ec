"""Ragged columns and brain areas of NWB files, as pynwb writes them."""

from datetime import UTC, datetime

import h5py
import numpy as np
import pytest

import spikeassay as sa

pynwb = pytest.importorskip("pynwb")


@pytest.fixture
def file():
    return pynwb.NWBFile("test", "test", datetime(2020, 1, 1, tzinfo=UTC))


@pytest.fixture
def save(tmp_path):
    def write(file):
        with pynwb.NWBHDF5IO(tmp_path / "test.nwb", "w") as writer:
            writer.write(file)
        return tmp_path / "test.nwb"

    return write


def add_trials(file, *, index=False, **columns):
    file.add_unit(spike_times=[0.5])
    for name in columns:
        file.add_trial_column(name, "", index=index)
    for start, row in enumerate(zip(*columns.values(), strict=True)):
        file.add_trial(float(start), start + 1.0, **dict(zip(columns, row, strict=True)))


def add_probe(file, locations, home="unknown"):
    device = file.create_device(home)
    group = file.create_electrode_group(home, description="", location=home, device=device)
    for location in locations:
        row = 0 if file.electrodes is None else len(file.electrodes)
        file.add_electrode(id=100 + row, group=group, location=location)
    return group


def test_ragged_columns_are_kept_where_a_row_has_one_value(file, save):
    add_trials(
        file,
        index=True,
        words=[["a", "µ"], [], ["c"]],
        reward_time=[[], [1.5], [2.25]],
        correct=[[True], [], [False]],
        licks=[[0.1, 0.2], [], []],
        presses=[[0.1, 0.2], [1.1], [2.1, 2.2]],
    )
    recording = sa.read(save(file))
    trials = recording.trials
    assert trials["words"].fillna("").tolist() == ["a, µ", "", "c"]
    np.testing.assert_array_equal(trials["reward_time"], [np.nan, 1.5, 2.25])
    assert trials["correct"].isna().tolist() == [False, True, False]
    assert trials["correct"].dropna().tolist() == [True, False]
    assert recording.notes == ("Skipped trial columns that hold no single value: licks, presses.",)


def test_a_doubly_ragged_column_is_skipped(file, save):
    add_trials(file, index=2, bouts=[[[0.1]], [[1.1]]])
    recording = sa.read(save(file))
    assert list(recording.trials) == ["start_time", "stop_time"]
    assert recording.notes == ("Skipped trial columns that hold no single value: bouts.",)


def test_the_area_is_the_first_electrodes_then_the_units_own_then_the_groups(file, save):
    group = add_probe(file, ["CA1", "VISp", "unknown"], home="cortex")
    file.add_unit_column("location", "")
    for rows, own in [([1, 0], "LGN"), ([0], ""), ([2], "LP"), ([], "LD"), ([2], "n/a")]:
        file.add_unit(spike_times=[0.5], electrodes=rows, electrode_group=group, location=own)
    units = sa.read(save(file)).spikes.units
    assert units["area"].tolist() == ["VISp", "CA1", "LP", "LD", "cortex"]


def test_a_peak_channel_is_an_electrodes_id_and_not_its_row(file, save):
    add_probe(file, ["CA1", "VISp"])
    file.add_unit_column("peak_channel_id", "")
    for channel in (101, 100, 1):
        file.add_unit(spike_times=[0.5], peak_channel_id=channel)
    assert sa.read(save(file)).spikes.units["area"].fillna("").tolist() == ["VISp", "CA1", ""]


def test_unknown_places_make_no_area(file, save):
    file.add_unit(spike_times=[0.5], electrodes=[0], electrode_group=add_probe(file, ["none"]))
    assert "area" not in sa.read(save(file)).spikes.units


def test_text_is_utf8_and_other_bytes_are_reported(file, save):
    add_trials(file, angle=["90°", "±5"], side=["x", "y"])
    with h5py.File(path := save(file), "r+") as stored:
        del stored["intervals/trials/side"]
        stored["intervals/trials/side"] = np.array([b"\xe9", b"\xe8"])
    recording = sa.read(path)
    assert recording.trials["angle"].tolist() == ["90°", "±5"]
    assert recording.trials["side"].isna().all()
    assert recording.notes == ("Took /intervals/trials/side as blank: its text is not in UTF-8.",)
