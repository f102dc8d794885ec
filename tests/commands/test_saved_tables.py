"""However a table was saved, the command writes the same results."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spikeassay.commands.main import main

QUICK = "--permutations 19 --jobs 1"


def text(title="", encoding="utf-8", **style):
    def save(table, path):
        Path(path).write_bytes((title + table.to_csv(**{"index": False, **style})).encode(encoding))

    return save


def shouting(table, path):
    padded = table.apply(lambda cells: " " + cells + " " if cells.dtype == "str" else cells)
    padded.rename(columns=lambda name: f" {name.upper()} ").to_csv(path, index=False)


def titled_sheet(table, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame().to_excel(book, sheet_name="empty")
        table.to_excel(book, sheet_name="data", index=False, startrow=3)
        book.sheets["data"]["A1"] = "Mouse 7, day 2"


WAYS = {
    "german.csv": text(encoding="cp1252", sep=";", decimal=",", lineterminator="\r\n"),
    "unicode.txt": text("Mouse 7, day 2\n\n", "utf-16", sep="\t"),
    "marked.csv": text(encoding="utf-8-sig", quoting=1, lineterminator="\n\n"),
    "indexed.csv": text(index=True, lineterminator="\r"),
    "shouting.csv": shouting,
    "titled.xlsx": titled_sheet,
    "table.parquet": lambda table, path: table.to_parquet(path),
    "packed.csv.gz": lambda table, path: table.to_csv(path, index=False),
}


@pytest.fixture
def tables(rng):
    starts = np.arange(24) * 2.5 + 0.125
    trials = pd.DataFrame({"trial": range(24), "start_s": starts, "stop_s": starts + 1})
    trials["stimulus"] = rng.permutation(["café", "face", "NA"] * 8)
    times = np.sort(rng.integers(0, 600_000, 500)) / 10
    spikes = pd.DataFrame({"unit": rng.integers(1, 4, 500), "time_ms": times})
    counts = trials[["trial", "stimulus"]].assign(**{f"{u}": rng.poisson(4, 24) for u in (1, 2, 3)})
    long = counts.melt(["trial", "stimulus"], var_name="unit", value_name="count")
    areas = pd.DataFrame({"unit": [3, 1, 2], "area": ["MT", "V1", "V1"]})
    return {"trials": trials, "spikes": spikes, "counts": counts, "long": long, "areas": areas}


@pytest.mark.parametrize("source", ["spikes.{0} --trials trials.{0}", "counts.{0}", "long.{0}"])
def test_every_way_of_saving_gives_identical_results(run, tables, source):
    results = {}
    for way, save in {"plain.csv": text(), **WAYS}.items():
        words = f"{source} --unit-table areas.{{0}}".format(way)
        for name, table in tables.items():
            if f"{name}." in words:
                save(table, f"{name}.{way}")
        run("analyze", words, "--label stimulus --where area=v1 --out", way, QUICK)
        results[way] = [
            Path(way, f"{name}.csv").read_text("utf-8").casefold()
            for name in ("units", "conditions", "decoding")
        ]
        assert results[way] == results["plain.csv"], way


def test_a_column_that_chooses_trials_is_no_unit(run, rng):
    table = pd.DataFrame(rng.poisson(4, (60, 3)), columns=["k1", "k2", "k3"])
    table.assign(kind=["a", "b"] * 30).to_csv("counts.csv", index=False)
    run("analyze counts.csv --label kind --where k3>2 --out out", QUICK)
    units = pd.read_csv("out/units.csv")
    assert units["unit"].tolist() == ["k1", "k2"]
    assert set(units["n_trials"]) == {(table["k3"] > 2).sum()}


def test_trials_without_an_event_are_dropped_and_silent_ones_kept(run):
    Path("spikes.csv").write_text("unit,time\n1,1.1\n1,1.2\n1,1.3\n1,1.4\n")
    rows = zip([1, "NaN", 3, 5, 7, 9, 11], "acaaabb", strict=True)
    Path("trials.csv").write_text("onset,kind\n" + "".join(f"{t},{k}\n" for t, k in rows))
    said = run("analyze spikes.csv --trials trials.csv --label kind --window 0 1 --out out", QUICK)
    assert "Dropped 1 trial without an event time" in said
    means = pd.read_csv("out/conditions.csv")[["condition", "n_trials", "mean"]]
    assert means.to_numpy().tolist() == [["a", 4, 1], ["b", 2, 0]]


def test_samples_stored_as_seconds_are_refused(run):
    Path("spikes.csv").write_text("unit,time\n1,30000\n1,45000\n1,90000\n1,NaN\n")
    Path("trials.csv").write_text("start,stop,kind\n0,1,a\n1,2,b\n2,3,a\n3,4,b\n")
    said = run("analyze spikes.csv --trials trials.csv --label kind --out out", fails=True)
    assert "run to 90,000 s, and the trials only to 4 s" in said
    assert "look like samples" in said


@pytest.mark.parametrize(
    ("labels", "option", "conditions"),
    [
        (["Left", "left ", "LEFT", "NA", "None", ""], "", {"Left": 18, "NA": 6, "None": 6}),
        (["0", "360", "-360", "45", "45.0", "90"], "--period 360", {"0": 18, "45": 12, "90": 6}),
        (["<b>x</b>", "=1+1"] * 3, "", {"<b>x</b>": 18, "'=1+1": 18}),
    ],
)
def test_labels_are_pooled_by_meaning_and_stay_text(run, rng, labels, option, conditions):
    table = pd.DataFrame({"trial": range(36), "kind": np.repeat(labels, 6)})
    table.assign(unit_13=rng.poisson(4, 36), unit_18=rng.poisson(4, 36)).to_csv("counts.csv")
    said = run("analyze counts.csv --label kind --out out", option, QUICK)
    found = pd.read_csv("out/conditions.csv", dtype={"condition": str}, keep_default_na=False)
    assert dict(zip(found["condition"], found["n_trials"], strict=True)) == conditions
    assert set(found["unit"]) == {"unit_13", "unit_18"}
    assert "and not column_1, trial, kind" in said
    assert ("one condition" in said) == (len(conditions) == 3)
    assert "<b>x</b>" not in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "words",
    [
        ["tuning/gratings_lp.csv"],
        ["retina/retina_gratings_spikes.csv", "--trials", "retina/retina_gratings_trials.csv"],
        ["tables/spike_times.tsv", "--trials", "tables/behaviour_events.csv"],
        ["tables/spike_times.tsv", "--trials", "tables/ibl_trials.csv"],
        ["retina/retina_motion.csv"],
    ],
)
def test_the_command_suggested_for_a_real_table_runs(run, real_data, words):
    said = run("inspect", *(word if word == "--trials" else real_data / word for word in words))
    command = shlex.split(said.split("\n  spikeassay ")[1].splitlines()[0])
    few = ["--units", "[01]"] if "gratings_spikes" in words[0] else []
    assert main([*command, *few, *QUICK.split()]) == 0
