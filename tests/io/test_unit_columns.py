"""Which columns of a table are units."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import spikeassay as sa
from spikeassay.commands.inspect import inspect
from spikeassay.commands.shared.options import ReadOptions, ResponseOptions
from spikeassay.commands.shared.sources import load
from spikeassay.io import read
from spikeassay.io.tables.column_roles import NoUnitsError


def numbered(form, n):
    return [form.format(i) for i in range(1, n + 1)]


@pytest.fixture
def counts(tmp_path, rng):
    def save(names, name="counts.csv", **columns):
        table = pd.DataFrame(rng.poisson(5, (30, len(names))), columns=names)
        table.assign(side=[0, 1] * 15, **columns).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def units_of(path, **options):
    responses = read(path, trial_columns=["side"], **options).responses
    return list(map(str, responses["unit"].values))


@pytest.mark.parametrize(
    ("units", "others"),
    [
        (numbered("unit_{}", 20), numbered("EMG_{}", 5)),
        (numbered("cortex_{}", 20), ["clicks_L", "clicks_R"]),
        (numbered("unit_{}", 5), numbered("unit_{}_baseline", 5)),
        (numbered("Cell {}", 2), numbered("baseline_cell_{}", 2)),
        (["spikes"], ["rate", "c1"]),
        (["count"], ["licks"]),
    ],
)
def test_names_that_settle_the_units(counts, units, others):
    path = counts(others + units)
    assert units_of(path) == units
    assert list(read(path, trial_columns="side").trials) == [*others, "side"]


@pytest.mark.parametrize(
    ("units", "others", "pattern"),
    [
        (numbered("X{}", 30), ["port1", "port2"], "X*"),
        (numbered("V1_{}", 12) + numbered("Thalamus_{}", 4), [], "V*_*,Thalamus_*"),
        (numbered("n{}", 9), ["rate"], "n*"),
        (["n1"], ["rate"], "n1"),
        (["n1", "n2"], ["licks", "n_pokes"], "n[0-9]*"),
    ],
)
def test_a_refusal_offers_the_pattern_that_reads_the_table(counts, units, others, pattern):
    path = counts(others + units)
    with pytest.raises(sa.InputError, match=re.escape(f'units="{pattern}"')):
        units_of(path)
    assert units_of(path, units=pattern) == units


def test_inspect_prints_a_command_for_each_reading(counts):
    path = counts([*numbered("X{}", 5), "port1", "port2"])
    lines = [
        shlex.split(line) for line in inspect(path).splitlines() if "spikeassay analyze" in line
    ]
    assert [words[words.index("--units") + 1] for words in lines] == ["X*", "X*,port*", "port*"]
    assert "5 units, as counts" in inspect(path, units="X*")


def test_a_clock_in_the_family_is_refused(counts):
    with pytest.raises(sa.InputError, match='units="X1,X2,X3"'):
        units_of(counts(numbered("X{}", 3), X4=range(30)))


def test_names_without_numbers_need_a_pattern(counts):
    path = counts(["alpha", "bravo", "pokes"])
    with pytest.raises(NoUnitsError, match="units="):
        units_of(path)
    assert units_of(path, units="alpha, bravo") == ["alpha", "bravo"]
    with pytest.raises(sa.InputError, match="names no column"):
        units_of(path, units="charlie")


def test_units_that_are_not_chosen_are_no_covariates(counts):
    recording = read(counts([*numbered("V1_{}", 3), "EMG_1"]), units="V1_2")
    assert recording.responses["unit"].values.tolist() == ["V1_2"]
    assert list(recording.trials) == ["EMG_1", "side"]


def test_a_unit_can_choose_trials(counts):
    path = counts(["unit_1", "unit_2"])
    responses = read(path, where="unit_1>4").responses
    assert responses.shape == ((pd.read_csv(path)["unit_1"] > 4).sum(), 2)


@pytest.mark.parametrize(
    ("pattern", "ids"), [("n1", ["a:n1", "b:n1"]), ("a:*,b:n2", ["a:n1", "a:n2", "b:n2"])]
)
def test_a_pattern_reaches_each_of_several_pooled_tables(counts, pattern, ids):
    sources = [counts(["n1", "n2", "licks"], name) for name in ("a.csv", "b.csv")]
    reading = ReadOptions(trials=counts([], "trials.csv"))
    (loaded,) = load(sources, reading, ResponseOptions(label="side", units=pattern))
    assert loaded.responses["unit"].values.tolist() == ids


NEURONS = [
    *("unit_{}", "Neuron {}", "cluster{}", "n{}", "X{}", "{}", "V1_{}", "VISp_{}", "Thalamus_{}"),
    *("sig{:03}a", "m12_e{}", "TT{}_1", "ch_{}A_unit_0", "PFC cell {}", "SPK{:02} (Hz)"),
]
COVARIATES = [
    *("EMG_{}", "port{}", "pc{}", "unit_{}_baseline", "pre_unit_{}", "LFP ch{}", "lever{}"),
    *("clicks_L", "licks", "choice", "RT", "Wahl", "rate", "count", "cell_size", "units_of_juice"),
]


def test_no_covariate_is_a_unit_and_no_unit_is_dropped_in_silence(tmp_path, rng):
    """All columns hold like counts, so only the names can tell. Each table has numbered units."""
    path, n_read = tmp_path / "counts.csv", 0
    for _ in range(120):
        units, others = (
            {name for form in rng.choice(forms, n, False) for name in numbered(form, size)}
            for forms, n, size in (
                (NEURONS, rng.choice([1, 1, 2]), rng.integers(1, 9)),
                (COVARIATES, rng.integers(0, 4), rng.integers(1, 9)),
            )
        )
        names = rng.permutation(sorted(units | others))
        table = pd.DataFrame(rng.poisson(4, (12, len(names))), columns=names)
        table.assign(side=["l", "r"] * 6).to_csv(path, index=False)
        try:
            recording = read(path)
            n_read += 1
        except sa.InputError:
            recording = read(path, units=",".join(units))
            assert recording.responses.sizes["unit"] == len(units)
        found = list(map(str, recording.responses["unit"].values))
        assert set(found) <= units
        np.testing.assert_array_equal(recording.responses, table[found])
        assert set(recording.trials) == {*names, "side"} - set(found)
        said = next(note for note in recording.notes if "as units" in note)
        assert units - set(found) <= set(said.partition("and not ")[2].rstrip(".").split(", "))
    assert 30 < n_read < 90  # both outcomes were tried


def test_a_neuroexplorer_export_is_bounded_by_its_sweep(tmp_path):
    (path := tmp_path / "s.txt").write_text(
        "ch_1A_unit_0\tch_2A_unit_0\tSweep_Start\tSweep_Stop\n"
        "0.5\t0.25\t0.000\t4.000\n1.5\t \t \t \n2.5\t \t \t \n"
    )
    spikes = read(path).spikes
    assert spikes.n_spikes.tolist() == [3, 1]
    np.testing.assert_array_equal(sa.align(spikes, [0, 5], window=(0, 1))[0], [1, 1])
    np.testing.assert_array_equal(spikes.observed, [[[0, 4]]] * 2)
    assert read(path, units="ch_2*").spikes.times.tolist() == [0.25]


def test_events_beside_spike_trains_are_no_units(tmp_path):
    (path := tmp_path / "s.csv").write_text("sig1a,sig2a,Event1\n0.5,0.25,0.1\n1.5,,2.1\n")
    with pytest.raises(sa.InputError, match=r'units="sig\*\?"'):
        read(path)
    assert read(path, units="sig*").spikes.n_spikes.tolist() == [2, 1]


def test_a_real_neuroexplorer_export(real_data):
    spikes = read(real_data / "more/TC89_DIV15_A.nexTimestamps").spikes
    assert (spikes.n_units, spikes.times.size) == (59, 208_277)
    assert (spikes.times.min(), spikes.times.max()) == (1.38056, 911.5526)
    assert spikes.n_spikes[:3].tolist() == [5368, 1911, 3272]
    assert spikes.observed[0].tolist() == [[0, 911.6]]
