"""A raw file is used only if it holds the spikes, in whatever form it is stored."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import spikeassay as sa
from spikeassay.commands.main import main
from spikeassay.core.logbook import logbook

RATE, SECONDS = 20_000, 6
POSITIONS = np.column_stack([np.zeros(8), 20.0 * np.arange(8)])


def simulate(seed, peak=100):
    """Three units on eight channels with noise of 10, and a ninth channel that is unsorted."""
    rng = np.random.default_rng(seed)
    data, lags = rng.normal(0, 10, (SECONDS * RATE, 9)), np.arange(-20, 21)
    shape = -np.exp(-((lags / 3) ** 2)) + 0.3 * np.exp(-(((lags - 9) / 5) ** 2))
    trains = [(100 + rng.exponential(900, 200).astype(int)).cumsum() for _ in range(3)]
    trains = [train[train < len(data) - 100] for train in trains]
    for unit, train in enumerate(trains):
        template = peak * np.outer(shape, 0.5 ** abs(np.arange(8) - 3 * unit - 1))
        data[train[:, None] + lags, :8] += template
    trains = [train / RATE for train in trains]
    spikes = sa.Spikes.from_trains(trains, sample_rate=RATE, channel_positions=POSITIONS)
    return spikes, data.astype(np.int16)


SPIKES, DATA = simulate(0)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_sortings(dat_path, **changes):
    params = {"dat_path": dat_path, "n_channels_dat": 9, "dtype": "int16", "sample_rate": RATE}
    for seed, name in enumerate("ab"):
        rng = np.random.default_rng(seed)
        trains = [train[rng.random(train.size) > 0.03] for train in SPIKES.trains()]
        sa.io.write_phy(
            sa.Spikes.from_trains(trains, sample_rate=RATE, channel_positions=POSITIONS), name
        )
        lines = [f"{key} = {value!r}\n" for key, value in (params | changes).items()]
        Path(name, "params.py").write_text("".join(lines))


def found():
    with logbook() as book:
        traces = sa.io.find_traces("a", sa.read("a"))
    return traces, " ".join(book.notes)


def compress():
    mtscomp = pytest.importorskip("mtscomp")
    DATA.tofile("raw.bin")
    options = {"n_threads": 1, "quiet": True, "check_after_compress": False}
    mtscomp.compress("raw.bin", sample_rate=RATE, n_channels=9, dtype=np.int16, **options)
    Path("raw.bin").unlink()


def in_two_files():
    DATA[:50_001].tofile("1.bin")
    DATA[50_001:].tofile("2.bin")


FORMS = {
    "npy": (lambda: np.save("raw.npy", DATA), "../raw.npy", {"dtype": "float32"}),
    "npy by column": (lambda: np.save("raw.npy", np.asfortranarray(DATA)), "../raw.npy", {}),
    "cbin": (compress, "../raw.cbin", {}),
    "compressed since": (compress, r"D:\day1\raw.bin", {}),
    "two files": (in_two_files, ["../1.bin", "../2.bin"], {}),
    "big-endian": (lambda: DATA.astype(">i2").tofile("raw.bin"), "raw.bin", {"dtype": ">i2"}),
    "header": (
        lambda: Path("raw.bin").write_bytes(bytes(7) + DATA.tobytes()),
        "raw.bin",
        {"offset": 7},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_what_the_array_gives(form):
    write, dat_path, changes = FORMS[form]
    write()
    write_sortings(dat_path, **changes)
    traces, notes = found()
    assert "after the end" not in notes
    assert ("is compressed" in notes) == (write is compress)
    plain = sa.Traces(DATA, np.arange(8))
    got, wanted = (sa.consensus.with_waveforms(SPIKES, each) for each in (traces, plain))
    assert_allclose(got.templates, wanted.templates, atol=1e-3)
    assert_allclose(got.amplitudes, wanted.amplitudes, atol=1e-3)
    got, wanted = (sa.consensus.quality(SPIKES, traces=each) for each in (traces, plain))
    assert_allclose(got["snr"], wanted["snr"], rtol=1e-5)


def test_a_compressed_file_that_cannot_be_read_is_set_aside(monkeypatch):
    compress()
    write_sortings("../raw.cbin")
    Path("raw.cbin").write_bytes(Path("raw.cbin").read_bytes()[:-500_000])
    assert "damaged or cut short" in found()[1]
    monkeypatch.setitem(sys.modules, "mtscomp", None)
    assert "is compressed. Reading it needs mtscomp" in found()[1]
    Path("raw.ch").unlink()
    traces, notes = found()
    assert traces is None
    assert "needs raw.ch" in notes
    assert "after the end" not in notes


OTHER = simulate(1)[1]
WRONG = {
    "a channel too few": (DATA, {"n_channels_dat": 8}),
    "a namesake": (OTHER, {}),
    "another second half": (np.concatenate([DATA[:60_000], OTHER[60_000:]]), {}),
    "floats as integers": (DATA.astype(np.float32), {}),
    "integers as floats": (np.concatenate([DATA, DATA]), {"dtype": "float32"}),
    "signed as unsigned": (DATA, {"dtype": "uint16"}),
    "an unstated header": (np.concatenate([OTHER[:512], DATA]), {}),
    "by channel": (DATA.T.copy(), {}),
}


@pytest.mark.parametrize("fault", WRONG)
def test_a_file_that_does_not_show_the_spikes_is_set_aside(fault):
    data, changes = WRONG[fault]
    data.tofile("continuous.dat")
    write_sortings(r"D:\day1\continuous.dat", **changes)
    traces, notes = found()
    assert traces is None
    assert "shows no spikes at the sorting's times" in notes


@pytest.mark.parametrize("n_spikes", [12, 100, 1000])
def test_the_check_passes_weak_spikes_and_no_random_times(n_spikes):
    weak, data = simulate(2, peak=30)
    first = sa.Spikes.from_trains([weak.train(0)[:n_spikes]], sample_rate=RATE)
    assert sa.consensus.holds_spikes(first, data)
    for seed in range(30):
        rng = np.random.default_rng(seed)
        times, units = rng.uniform(0, SECONDS, n_spikes), rng.integers(0, 2, n_spikes)
        assert not sa.consensus.holds_spikes(
            sa.Spikes.from_events(times, units, sample_rate=RATE), DATA
        )


@pytest.mark.parametrize("n_channels", [8, 9])
def test_a_merge_is_as_good_without_a_misread_file(n_channels):
    DATA.tofile("raw.bin")
    write_sortings("../raw.bin", n_channels_dat=n_channels, hp_filtered=True)
    assert not main(["merge", "a", "b", "--out", "m"])
    units = pd.read_csv("m/units.csv")
    assert len(units) == 3
    assert (units["predicted_accuracy"] > 0.8).all()
    assert_allclose(units["snr"], 10 if n_channels == 9 else np.nan, rtol=0.15)
    assert bool(sa.io.read_params("m").dat_path) == (n_channels == 9)
