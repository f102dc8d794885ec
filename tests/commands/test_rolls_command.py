import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.io import savemat

import spikeassay as sa

GOLDEN = json.loads((Path(__file__).parents[1] / "information/golden_rolls.json").read_text())
DATA, SAMPLES = GOLDEN["datasets"]["small_counts"], GOLDEN["sample_files"]
INFOM = np.column_stack([np.add(DATA["stimulus"], 1), DATA["responses"]]).astype(float)


def save(name="in.mat", infom=INFOM, **sizes):
    variables = {"num_c": infom.shape[1] - 1, "num_s": 4, "infom": infom} | sizes
    if name.endswith(".dat"):
        rows = np.column_stack([infom[:, 0] - 1, infom[:, 1:]])
        header = f"{variables['num_c']} {variables['num_s']}"
        np.savetxt(name, rows, "%g", "\t", newline=" \r\n", header=header, comments="")
    elif name.endswith("73.mat"):
        with h5py.File(name, "w", userblock_size=512) as file:
            for key, value in variables.items():
                file[key] = np.atleast_2d(value).T.astype(float)
                file[key].attrs["MATLAB_class"] = np.bytes_("double")
        with Path(name).open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    else:
        savemat(name, variables)
    return name


def sample(name):
    return np.loadtxt(SAMPLES[name].splitlines())


@pytest.mark.parametrize("n_cells", [1, 4])
@pytest.mark.parametrize("name", ["in.mat", "in73.mat", "in.dat"])
def test_each_layout_is_a_count_table(run, name, n_cells):
    responses = sa.read(save(name, INFOM[:, : n_cells + 1])).responses
    assert_allclose(responses, INFOM[:, 1 : n_cells + 1])
    assert_allclose(responses["stimulus"], INFOM[:, 0])
    assert responses["unit"][0] == 1


def test_single_writes_what_the_original_wrote(run):
    printed = run("rolls single", save(), "--out out --max-b 8 --timewin 250")
    first = "cell= 1 sparseness(a)=0.72 RawInfo=1.270 Corr_1= 0.180 CorrectedInfo=1.090 bits"
    assert printed.splitlines()[0] == first
    summary, plt, mr = (np.loadtxt(f"out/{name}") for name in ("res_infors", "plt", "mr"))
    assert_allclose(summary[:, [0, 4, 5, 6]] - [1, 0, 0, 0], sample("res_infors"))
    assert_allclose(mr[::2, 1:], sample("mr")[::2, 1:])
    assert_allclose(plt[:, :2], sample("plt")[:, :2] + 1)
    assert_allclose(plt[:, 3], mr[::2, 2:].ravel())
    assert_allclose(plt[:, 4] / 3, mr[1::2, 2:].ravel(), atol=1e-3)
    log = Path("out/infors.out").read_text().splitlines()
    original = SAMPLES["infors.out"].splitlines()
    assert log[-1] == original[-1].strip()
    assert log[1].split()[2:] == original[1].split()[2:]
    assert {"run.json", "report.html"} <= {path.name for path in Path("out").iterdir()}


def test_multi_writes_what_the_original_wrote(run):
    assert "  4 1.051 0.871 75.0" in run("rolls multi", save(), "--out out")
    assert_allclose(np.loadtxt("out/res")[[0, -1]], sample("res")[[0, -1]])
    ours, theirs = Path("out/pcc").read_text().splitlines(), SAMPLES["pcc"].splitlines()
    assert list(map(len, ours)) == list(map(len, theirs))
    # The original's means are over other, and far fewer, random subsets.
    assert_allclose(
        np.loadtxt(ours[8:])[:, :3] - [1, 1, 0], np.loadtxt(theirs[8:])[:, :3], atol=0.05
    )


def test_stimuli_keep_their_numbers_when_one_is_dropped(run):
    rare = np.delete(INFOM, np.flatnonzero(INFOM[:, 0] == 2)[3:], axis=0)
    assert "fewer than 4 trials: 2" in run("rolls single", save(infom=rare), "--out out --max-t 5")
    assert np.loadtxt("out/plt")[:3, 1].tolist() == [1, 3, 4]
    assert pd.read_csv("out/units.csv").n_trials.eq(15).all()


def test_spike_times_give_rates_by_their_window(run, rng):
    trials = pd.DataFrame({"start_time": np.arange(40.0), "face": list("ab") * 20})
    trials.to_csv("trials.csv", index=False)
    times = (np.arange(40)[:, None] + [0.05, 0.1, 0.7]).ravel()
    pd.DataFrame({"unit": 7, "time": times}).to_csv("spikes.csv", index=False)
    source = "spikes.csv --trials trials.csv --label face --window 0 0.25"
    run("rolls single", source, "--out out")
    assert np.loadtxt("out/mr")[0].tolist() == [1, 8, 8, 8]
    assert pd.read_csv("out/stimuli.csv").condition.tolist() == ["a", "b"]
    assert "--window" in run("rolls single", source, "--timewin 500 --out b", fails=True)
    run("rolls multi", source, "--out c")


@pytest.mark.parametrize("name", ["in.mat", "in.dat"])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [(0, 6, "num_s = 4"), (0, 0, "num_s = 4"), (2, np.nan, "rate is nan"), (2, -3, "rate is -3")],
)
def test_a_bad_value_is_placed(run, name, column, value, message):
    infom = INFOM.copy()
    infom[6, column] = value
    error = run("rolls single", save(name, infom), "--out out", fails=True)
    assert message in error
    assert ("row 7" if name == "in.mat" else "line 8") in error


def test_other_bad_input_is_named(run):
    def error(*words):
        return run("rolls multi --out out", *words, fails=True)

    assert "num_c is 5" in error(save(num_c=5))
    assert "num_c is 5" in error(save("in.dat", num_c=5))
    assert "Transpose" in error(save(infom=INFOM.T, num_c=4))
    assert "num_s is" in error(save(num_s=[1, 2]))
    assert "Too few trials" in error(save(infom=INFOM[:10]))
    assert "within 1 to 4" in error(save(), "--nc-max 9")
    savemat("other.mat", {"x": 1})
    assert "no array that looks like spike times or counts" in error("other.mat")
    Path("cut.mat").write_bytes(Path("in.mat").read_bytes()[:400])
    assert "cut short" in error("cut.mat")
    assert not Path("out").exists()


def test_plots_show_the_tables():
    curve = sa.information.population_curve(INFOM[:, 1:], INFOM[:, 0], niter_fact=2)
    ax = sa.report.plot_population_curve(curve, ax=Figure().subplots())
    assert_allclose(ax.lines[-1].get_ydata(), curve.table.info_p_bits)
    cells = sa.information.single_cell(INFOM[:, 1:], INFOM[:, 0])
    ax = sa.report.plot_information_per_spike(cells, ax=Figure().subplots())
    assert ax.get_xlabel() == "Sparseness a"


def test_notes_and_methods_reach_the_report_and_messages_name_flags(run, monkeypatch):
    monkeypatch.setattr("spikeassay.commands.rolls.files._MOST_HISTOGRAMS", 10)
    assert "omits the bin counts" in run("rolls single", save(), "--out out --max-b 8")
    assert "c=1 s=1" not in Path("out/infors.out").read_text()
    assert "at most 8 bins" in Path("out/report.html").read_text(encoding="utf-8")
    assert "--max-b 5000 is too many" in run("rolls single in.mat --out b --max-b 5000", fails=True)


@pytest.mark.parametrize("program", ["single", "multi"])
def test_controls_are_refused(run, program):
    assert "no --control" in run(f"rolls {program}", save(), "--out out --control side", fails=True)
