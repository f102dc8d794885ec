import pickle

import numpy as np
import pandas as pd
import pytest

import spikeassay as sa
from spikeassay.commands.inspect import inspect
from spikeassay.core.arrays import TEXT
from spikeassay.core.trials import start_column
from spikeassay.io import read, read_table
from spikeassay.io.tables.count_pairs import read_count_pairs


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "onset,label\n1.5,é\n2.25,NA\nNA,\n",
        "onset;label\r\n1,5;é\r\n2,25;NA\r\nNaN;\r\n;\r\n",
        "My trials\n\nonset\tlabel\n1.5\té \n\n2.25\tNA\nNA\t\n",
    ],
)
def test_ways_of_saving_give_one_table(save, text, encoding):
    expected = pd.DataFrame({"onset": [1.5, 2.25, np.nan], "label": ["é", "NA", None]}).astype(
        {"label": TEXT}
    )
    pd.testing.assert_frame_equal(read_table(save(text, encoding=encoding)), expected)


@pytest.mark.parametrize(
    "names", [["unit_13", "unit_18"], ["n1", "n2", "n3"], ["7", "12", "9"], ["s1a", "s1b", "s2a"]]
)
def test_bookkeeping_is_never_a_unit(save, rng, names):
    table = pd.DataFrame(
        {
            "trial": range(40),
            "onset_s": np.arange(40) * 1.5,
            "direction_deg": np.repeat([0, 90, 180, 270], 10),
            "flavour": rng.integers(0, 3, 40),
            **{name: rng.poisson(5, 40) for name in names},
        }
    )
    responses = read(save(table.to_csv())).responses
    assert list(map(str, responses["unit"].values)) == names
    np.testing.assert_array_equal(responses, table[names])


def test_counts_join_trials_by_id_and_suggest_a_misspelt_label(save):
    counts = save("trial,unit_1\n2,5\n1,\n")
    trials = save("trial,shape\n1,a\n2,b\n", "trials.csv")
    responses = read(counts, trials=trials).responses
    assert responses["shape"].values.tolist() == ["b", "a"]
    np.testing.assert_array_equal(responses, [[5], [np.nan]])
    with pytest.raises(sa.InputError, match='Did you mean "shape"'):
        read(counts, trials=trials, trial_columns=["shpe"])


def test_a_mistyped_count_names_its_line(save):
    with pytest.raises(sa.InputError, match=r'line 3, column "unit_1".*"4o"'):
        read(save("label,unit_1\na,3\nb,4o\na,2\n"))


def test_silent_trials_count_as_zero(save):
    spikes = save("trial,unit,time_ms\n" + "".join(f"1,7,{t}\n" for t in (10, 20, 30, 40)))
    recording = read(spikes, trials=save("trial,label\n1,a\n2,a\n3,a\n4,a\n", "trials.csv"))
    counts = sa.align(recording.spikes, recording.trials, window=(0, 1))
    assert counts.values.ravel().tolist() == [4, 0, 0, 0]


@pytest.mark.parametrize("step", [0, 2])
def test_a_spike_table_gives_its_clock_units_and_trials(save, rng, step):
    trial, unit = rng.integers(0, 10, 200), rng.integers(0, 2, 200)
    times = step * trial + rng.random(200)
    columns = {"area": np.array(["V1", "MT"])[unit], "stimulus": trial % 2}
    table = pd.DataFrame({"trial": trial, "unit": unit, "time": times, **columns})
    recording = read(save(table.to_csv(index=False)))
    assert (recording.spikes.trial_ids is None) == (step > 0)
    assert recording.spikes.units["area"].tolist() == ["V1", "MT"]
    assert recording.trials["stimulus"].tolist() == [0, 1] * 5


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("unit,time\n1.1,0.5\n1.10,0.7\n", ["1.1", "1.10"]),
        ("tetrode,cluster,time\n1,1,0.5\n2,1,0.7\n", ["1_1", "2_1"]),
        ("cell_a,cell_b\n0.5,0.7\n0.9,\n", ["cell_a", "cell_b"]),
        ("0.5 3\n0.7 4\n0.9 3\n", [3, 4]),
    ],
)
def test_units_stay_apart(save, text, ids):
    assert sorted(read(save(text)).spikes.units.index) == ids


def test_retina_tables_equal_the_nwb_file(real_data):
    stem = real_data / "retina/retina_gratings"
    both = read(f"{stem}.nwb"), read(f"{stem}_spikes.csv", trials=f"{stem}_trials.csv")
    nwb, csv = (sa.align(r.spikes, r.trials, window=(0, 0.301)) for r in both)
    assert nwb.sum() == 267_912
    np.testing.assert_array_equal(nwb, csv)
    np.testing.assert_array_equal(nwb["unit"], csv["unit"])
    assert "--label phase_deg --period 360 --out" in inspect(stem.with_suffix(".nwb"))


def test_real_tables(real_data):
    ibl = read_table(real_data / "tables/ibl_trials.csv")
    assert (len(ibl), ibl["contrastLeft"].isna().sum()) == (500, 213)
    assert len(read_table(real_data / "tables/behaviour_events.csv")) == 63
    assert read(real_data / "tables/spike_times.tsv").spikes.times.size == 242
    assert "trial table" in inspect(real_data / "tables/ibl_trials.csv")
    assert "--label direction_deg --period 360" in inspect(real_data / "tuning/gratings_lp.csv")


def test_a_mistyped_area_does_not_split_a_unit(save):
    with pytest.raises(sa.InputError, match=r'line 4, column "area": found "v1."'):
        read(save("unit,time,area\n1,0.1,V1\n1,0.2,V1\n1,0.3,v1.\n"))


def test_facts_of_the_real_tables(real_data):
    ibl = read_table(real_data / "tables/ibl_trials.csv")
    assert ibl["contrastRight"].isna().sum() == 287
    assert ibl["choice"].value_counts().to_dict() == {1: 258, -1: 242}
    events = read_table(real_data / "tables/behaviour_events.csv")
    assert (events["EventType"].nunique(), start_column(events)) == (4, "Start (s)")
    gratings = read(real_data / "tuning/gratings_lp.csv").responses
    assert gratings.sum("trial").values.tolist() == [
        pd.read_csv(real_data / "tuning/gratings_lp.csv")[u].sum() for u in ("unit_13", "unit_18")
    ]
    assert np.unique(gratings["direction_deg"], return_counts=True)[1].tolist() == [40] * 24
    motion = read(real_data / "retina/retina_motion.csv").responses
    assert (len(motion), motion["unit"].values.tolist()) == (27_000, ["cell_807", "cell_1803"])
    assert read_table(real_data / "tables/all_units.xlsx").shape == (93, 2)
    with pytest.raises(sa.InputError, match="neither ascending spike times nor counts"):
        read(real_data / "tables/all_units.xlsx")


@pytest.mark.parametrize("units", ["-,,-", "(deg),,spikes", "s,,"])
def test_a_row_of_units_is_no_trial(save, units):
    assert len(read_table(save(f"angle,kind,unit_1\n{units}\n0,a,1\n90,b,2\n"))) == 2


def test_a_mistyped_time_does_not_hide_its_column(save):
    trials = read_table(save("start,stop\n0,1\n2,about 3\n4,5\n"))
    with pytest.raises(sa.InputError, match=r'row 2, column "stop".*about 3'):
        sa.align(read(save("unit,time\n1,0.5\n", "spikes.csv")).spikes, trials, window=(0, 1))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "labels", [["±5", "±9"], ["≥5", "≤5"], ["½°", "¼°"], ["→", "←"], ["µ", "×"]]
)
def test_symbols_stay_what_they_are(save, labels, encoding):
    assert read_table(save("\n".join(["k", *labels]), encoding=encoding))["k"].tolist() == labels


@pytest.mark.parametrize("above", ["Rate,30000\nMouse,7\n", "Time,12:03\n", "Mouse 7,day 2\n"])
def test_the_header_is_the_row_that_names_what_is_needed(save, above):
    assert read(save(f"{above}unit,time\n1,0.5\n1,0.7\n")).spikes.times.tolist() == [0.5, 0.7]
    trials = save(f"{above}side,hand\nl,a\nr,b\n", "trials.csv")
    recording = read(save("unit_1\n3\n4\n"), trials=trials, trial_columns="side")
    assert recording.trials["side"].tolist() == ["l", "r"]


def test_a_name_that_is_also_a_value_does_not_hide_the_header(save):
    assert list(read_table(save("name,label\nday1,label\nday2,label\n"))) == ["name", "label"]
    events = save("when,what\n0,start\n5,cue\n9,cue\n", "events.csv")
    assert list(read(save("unit,time\n1,0.5\n"), trials=events).trials) == ["when", "what"]


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_is_refused_as_one(tmp_path, protocol):
    (path := tmp_path / "s.dat").write_bytes(pickle.dumps({0: [0.5, 0.75]}, protocol))
    with pytest.raises(sa.InputError, match="is a Python pickle"):
        read(path)


@pytest.mark.parametrize("row", ["a;1.214;407", 'a,"1,214",407', "a;1,214;407", "a\t1,214\t407"])
def test_counts_that_could_be_thousands_are_refused(save, row):
    header = row[1].join(["kind", "unit_1", "unit_2"])
    text = f"{header}\n{row}\n{row[1].join(['b', '998', '411'])}\n"
    for reader in (read, lambda path: read_count_pairs([path])):
        with pytest.raises(sa.InputError, match=r'line 2, column "unit_1".*thousands'):
            reader(save(text))


def test_rates_with_three_decimals_are_no_thousands(save):
    responses = read(save("kind;unit_1\na;1,214\nb;12,000\n")).responses
    np.testing.assert_allclose(responses, [[1.214], [12]])
