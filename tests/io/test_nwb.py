"""NWB files as pynwb writes them, read from their path and through pynwb."""

import io
from contextlib import ExitStack
from datetime import UTC, datetime

import h5py
import numpy as np
import pandas as pd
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


# Zarr 2 stores keep a unit's electrode group as a pickle, which is not read.
not_in_zarr = pytest.mark.parametrize("read", ["path", "stream", "memory"], indirect=True)


@pytest.fixture(params=["path", "stream", "memory", "zarr"])
def read(request, save, tmp_path):
    """Read a new file by each route."""

    def by_route(file, **options):
        if request.param == "memory":
            return sa.read(file, **options)
        if request.param == "path":
            return sa.read(save(file), **options)
        with ExitStack() as stack:
            if request.param == "zarr":
                store = pytest.importorskip("hdmf_zarr").NWBZarrIO
                with store(str(tmp_path / "test.zarr"), "w") as writer:
                    writer.write(file)
                reader = store(str(tmp_path / "test.zarr"), "r")
            else:
                stream = stack.enter_context(h5py.File(io.BytesIO(save(file).read_bytes())))
                reader = pynwb.NWBHDF5IO(file=stream)
            return sa.read(stack.enter_context(reader).read(), **options)

    return by_route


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


def test_ragged_columns_are_kept_where_a_row_has_one_value(file, read):
    add_trials(
        file,
        index=True,
        words=[["a", "µ"], [], ["c"]],
        reward_time=[[], [1.5], [2.25]],
        correct=[[True], [], [False]],
        licks=[[0.1, 0.2], [], []],
        presses=[[0.1, 0.2], [1.1], [2.1, 2.2]],
    )
    recording = read(file)
    trials = recording.trials
    assert trials["words"].fillna("").tolist() == ["a, µ", "", "c"]
    np.testing.assert_array_equal(trials["reward_time"], [np.nan, 1.5, 2.25])
    assert trials["correct"].isna().tolist() == [False, True, False]
    assert trials["correct"].dropna().tolist() == [True, False]
    assert recording.notes == ("Skipped trial columns that hold no single value: licks, presses.",)


def test_a_doubly_ragged_column_is_skipped(file, read):
    add_trials(file, index=2, bouts=[[[0.1]], [[1.1]]])
    recording = read(file)
    assert list(recording.trials) == ["start_time", "stop_time"]
    assert recording.notes == ("Skipped trial columns that hold no single value: bouts.",)


@not_in_zarr
def test_the_area_is_the_units_own_then_its_electrodes_then_its_groups(file, read):
    group = add_probe(file, ["CA1", "VISp", "unknown"], home="cortex")
    file.add_unit_column("location", "")
    for rows, own in [([0, 1], "VISp"), ([2, 0], ""), ([], "LD"), ([2], "n/a"), ([0, 1], "")]:
        file.add_unit(spike_times=[0.5], electrodes=rows, electrode_group=group, location=own)
    recording = read(file)
    assert recording.spikes.units["area"].fillna("").tolist() == ["VISp", "CA1", "LD", "cortex", ""]
    assert "Left the area of 1 unit blank (4)" in recording.notes[0]


def test_a_peak_electrode_settles_the_area(file, read):
    add_probe(file, ["CA1", "VISp"])
    file.add_unit_column("max_electrode", "", table=file.electrodes)
    for peak in (1, 0):
        file.add_unit(spike_times=[0.5], electrodes=[0, 1], max_electrode=peak)
    assert read(file).spikes.units["area"].tolist() == ["VISp", "CA1"]


def test_a_peak_channel_is_an_electrodes_id_and_not_its_row(file, read):
    add_probe(file, ["CA1", "VISp"])
    file.add_unit_column("peak_channel_id", "")
    for channel in (101, 100, 1):
        file.add_unit(spike_times=[0.5], peak_channel_id=channel)
    assert read(file).spikes.units["area"].fillna("").tolist() == ["VISp", "CA1", ""]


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


def test_a_column_is_an_index_by_its_type_and_not_by_its_name(file, save):
    add_trials(file, stimulus=list("ABBA"), stimulus_index=[0, 1, 2, 3])
    for source in (file, save(file)):
        trials = sa.read(source).trials
        assert trials["stimulus"].tolist() == list("ABBA")
        assert trials["stimulus_index"].tolist() == [0, 1, 2, 3]


def test_codes_that_differ_as_text_stay_apart(file, read):
    add_trials(file, code=["001", "01", "1", "2"] * 3, angle=["0", "90"] * 6)
    recording = read(file)
    assert recording.trials["angle"].tolist() == [0, 90] * 6
    assert sa.select(recording, where="code=01").trials["code"].tolist() == ["01"] * 3
    design = sa.prepare(sa.align(recording), "code").design
    assert (list(design.conditions), list(design.counts)) == (["001", "01", "1", "2"], [3] * 4)


@pytest.mark.filterwarnings("ignore:.*EnumData is experimental")
def test_an_enum_gives_its_elements(file, read):
    file.add_unit(spike_times=[0.5])
    file.add_trial_column("side", "", enum=True)
    for start, side in enumerate(["right", "left", "right"]):
        file.add_trial(float(start), start + 1.0, side=side)
    recording = read(file)
    assert recording.trials["side"].tolist() == ["right", "left", "right"]
    assert (list(recording.trials), recording.notes) == (["start_time", "stop_time", "side"], ())


def test_an_events_table_gives_trials_unless_there_are_intervals(file, read):
    file.add_unit(spike_times=[1.1, 1.2, 1.7, 3.3])
    file.add_epoch(0.0, 9.0)
    events = pytest.importorskip("pynwb.event").EventsTable(name="stimuli", description="")
    events.add_column("side", "")
    for onset, side in [(1.0, "left"), (3.0, "right")]:
        events.add_row(timestamp=onset, duration=0.5, side=side)
    file.add_events_table(events)
    recording = read(file)
    counts = sa.align(recording)
    assert (counts.values.tolist(), counts.side.values.tolist()) == ([[2], [1]], ["left", "right"])
    assert recording.notes == (
        'Took the only events table, "stimuli", as the trials, and not epochs.',
    )
    table = file.create_time_intervals("flashes")
    for start in (0.0, 2.0, 4.0):
        table.add_row(start_time=start, stop_time=start + 1)
    assert len(sa.read(file).trials) == 3
    assert len(sa.read(file, intervals="stimuli").trials) == 2


@pytest.mark.parametrize(
    ("resolution", "rate"),
    [(1 / 20_000, 20_000), (float(np.float32(1 / 30_000)), 30_000), (-1.0, None), (3e4, None)],
)
def test_the_resolution_gives_the_sample_rate(file, save, resolution, rate):
    file.units = pynwb.misc.Units(name="units", resolution=resolution)
    file.add_unit(spike_times=[0.5])
    assert sa.read(file).spikes.sample_rate == sa.read(save(file)).spikes.sample_rate == rate
    assert sa.read(file, sample_rate=25_000).spikes.sample_rate == 25_000


@pytest.mark.parametrize("by", ["group", "electrode"])
@not_in_zarr
def test_invalid_times_spare_the_probes_that_their_tags_do_not_name(file, read, by):
    for row, name in enumerate("AB"):
        device = file.create_device(f"probe{name}")
        group = file.create_electrode_group(f"shank{name}", "", "V1", device)
        file.add_electrode(group=group, location="V1")
        place = {"electrode_group": group} if by == "group" else {"electrodes": [row]}
        file.add_unit(spike_times=[0.5], **place)
    file.create_electrode_group("shankC", "", "V1", file.create_device("probeC"))
    for start, tags in enumerate([["lost", "probeB"], ["shankA"], ["artifact"], ["probeC"]]):
        file.add_invalid_time_interval(start + 0.2, start + 0.4, tags=tags)
    missing = sa.align(read(file), np.arange(5.0), window=(0, 1)).isnull()
    assert missing.values.T.tolist() == [[0, 1, 1, 0, 0], [1, 0, 1, 0, 0]]


def test_pickled_references_in_a_zarr_store_are_not_read(file, tmp_path):
    store = pytest.importorskip("hdmf_zarr").NWBZarrIO
    if not pytest.importorskip("zarr").__version__.startswith("2."):
        pytest.skip("only Zarr 2 keeps pickles")
    for row, name in enumerate("AB"):
        group = add_probe(file, ["CA1"], home=name)
        file.add_unit(spike_times=[0.5], electrodes=[row], electrode_group=group)
    file.add_invalid_time_interval(0.2, 0.4, tags=["B"])
    with store(str(tmp_path / "test.zarr"), "w") as writer:
        writer.write(file)
    with store(str(tmp_path / "test.zarr"), "r") as reader:
        recording = sa.read(reader)
    np.testing.assert_array_equal(sa.align(recording, [0.0], window=(0, 1)), [[1, np.nan]])
    assert "Did not read /units/electrode_group" in recording.notes[0]


def test_units_are_read_through_a_link_and_a_broken_one_is_named(file, save, tmp_path):
    file.add_unit(spike_times=[0.5, 0.7], electrodes=[0], electrode_group=add_probe(file, ["CA1"]))
    with pynwb.NWBHDF5IO(linked := save(file), manager=(manager := pynwb.get_manager())) as source:
        outer = pynwb.NWBFile("", "outer", file.session_start_time, units=source.read().units)
        outer.add_trial(0.0, 1.0)
        with pynwb.NWBHDF5IO(path := tmp_path / "outer.nwb", "w", manager=manager) as writer:
            writer.write(outer)
    with pynwb.NWBHDF5IO(path) as reader:
        for recording in (sa.read(path), sa.read(reader)):
            counts = sa.align(recording)
            assert (counts.values.tolist(), counts.area.values.tolist()) == ([[2]], ["CA1"])
    assert sa.read(path).files == (path, linked)
    linked.rename(tmp_path / "moved.nwb")
    with pytest.raises(sa.InputError, match=r"/units is a link to test\.nwb, which cannot"):
        sa.read(path)


def test_links_in_a_circle_end(file, save):
    add_trials(file, side=["left"])
    with h5py.File(path := save(file), "r+") as stored:
        stored["analysis/up"] = h5py.SoftLink("/")
        stored["analysis/again"] = h5py.SoftLink("/units")
        stored["analysis/itself"] = h5py.ExternalLink(path.name, "/analysis")
    recording = sa.read(path)
    assert (recording.spikes.times.tolist(), recording.notes) == ([0.5], ())


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_file_that_pynwb_has_open_is_read_and_stays_open(file, save, mode):
    add_trials(file, side=["left"])
    with pynwb.NWBHDF5IO(path := save(file), mode) as reader:
        opened = reader.read()
        assert sa.read(path).spikes.times.tolist() == [0.5]
        assert opened.units["spike_times"][0].tolist() == [0.5]
        assert sa.read(opened).files == (path,)
    with pytest.raises(sa.InputError, match="has been closed"):
        sa.read(opened)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["mc_maze_small_test", "A8604-211122", "nwb201_units"])
def test_both_routes_agree_on_real_files(real_data, name):
    stored = sa.read(path := real_data / "nwb" / f"{name}.nwb")
    with pynwb.NWBHDF5IO(path) as reader:
        opened = sa.read(reader)
    np.testing.assert_array_equal(opened.spikes.times, stored.spikes.times)
    np.testing.assert_equal(opened.spikes.observed, stored.spikes.observed)
    pd.testing.assert_frame_equal(opened.spikes.units, stored.spikes.units)
    assert opened.interval_tables.keys() == stored.interval_tables.keys()
    for name, table in stored.interval_tables.items():
        pd.testing.assert_frame_equal(opened.interval_tables[name], table)
