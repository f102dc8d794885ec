"""``spikeassay demo``: merge and analyse a simulated experiment, and compare with its truth."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay import consensus, simulate
from spikeassay.commands.analyze.run import analyze
from spikeassay.commands.merge import MergeOptions
from spikeassay.commands.merge.run import merge
from spikeassay.commands.shared.options import (
    ClockOptions,
    GroupOptions,
    OutputOptions,
    ReadOptions,
    ResponseOptions,
    RunOptions,
)
from spikeassay.commands.shared.sortings import read_sorting
from spikeassay.commands.shared.terminal import Report
from spikeassay.core.errors import require_at_least
from spikeassay.io.phy.writer import PHY_FILES, write_phy
from spikeassay.io.results.folder import check_destination, read_record, results_folder, write_table

_SORTERS = ("sorter_a", "sorter_b", "sorter_c")


@dataclass(frozen=True, eq=False)
class Demo:
    """The analysis's report, each sorting's scores, and the truth beside the estimates."""

    page: Report
    scores: pd.DataFrame
    comparison: pd.DataFrame


def demo(out: Path, *, seed: int = 0, overwrite: bool = False) -> Demo:
    """Write three sortings to ``out/input``, merge them into ``out/merged``, and analyse that."""
    inputs, merged = out / "input", out / "merged"
    require_at_least(0, seed=seed)
    check_destination(out, overwrite=overwrite or read_record(inputs).get("command") == "demo")
    record = {"command": "demo", "settings": {"seed": seed}}
    rng = np.random.default_rng(seed)
    experiment = simulate.grating_experiment(rng=rng)
    true = simulate.on_a_probe(experiment.spikes, rng=rng)
    truth = experiment.truth.join(true.units)
    with results_folder(inputs, record) as folder:
        write_table(experiment.trials, folder / "trials.csv")
        write_table(truth.rename_axis("neuron").reset_index(), folder / "neurons.csv")
    sortings = dict(zip(_SORTERS, simulate.sortings(true, len(_SORTERS), rng=rng), strict=True))
    for name, spikes in (sortings | {"truth": true}).items():
        with results_folder(inputs / name, record, whole=PHY_FILES) as folder:
            write_phy(spikes, folder)
    sources = [inputs / name for name in sortings]
    merge(sources, ClockOptions(), MergeOptions(), OutputOptions(out=merged, overwrite=True))
    sortings["merged"] = read_sorting(merged, waveforms=False).spikes
    scores = {name: consensus.score(spikes, true) for name, spikes in sortings.items()}
    found = scores["merged"].units
    # In a real experiment, histology would give the areas.
    areas = found.join(truth["area"], on="neuron")["area"]
    with results_folder(out / "histology", record) as folder:
        write_table(areas.reset_index(), folder / "areas.csv")
    page = analyze(
        [merged],
        ReadOptions(trials=inputs / "trials.csv"),
        ResponseOptions(label="direction", period=360, unit_table=out / "histology" / "areas.csv"),
        GroupOptions(group="area"),
        RunOptions(out=out, overwrite=True, seed=seed),
    )
    units = pd.read_csv(out / "units.csv", index_col="unit")
    by_neuron = units.join(found["neuron"][found["paired"]], how="inner").set_index("neuron")
    return Demo(page, _score_table(scores), _compare(by_neuron, truth))


def _score_table(scores: dict[str, consensus.Score]) -> pd.DataFrame:
    rows = [
        (
            name,
            s.n_units,
            f"{s.well_detected} of {len(s.neurons)}",
            s.spurious,
            f"{s.mean_accuracy:.2f}",
        )
        for name, s in scores.items()
    ]
    return pd.DataFrame(rows, columns=["", "Units", "Well detected", "Spurious", "Mean accuracy"])


def _compare(units: pd.DataFrame, neurons: pd.DataFrame) -> pd.DataFrame:
    """Set the estimates, indexed by the neuron that each unit is paired with, beside the truth."""
    truth = neurons.reindex(units.index)
    tuned, found = truth["tuned"], units["q_value"] < 0.05
    rows = [
        (
            f"Tuned units in {area}",
            f"{own.sum()} of {len(own)}",
            f"{found[truth['area'] == area].sum()}",
            f"{(found & ~tuned)[truth['area'] == area].sum()} false",
        )
        for area, own in neurons.groupby("area", sort=False)["tuned"]
    ]
    for column, name in (("info_bits", "Bits"), ("orientation_vector", "Orientation vector")):
        covered = truth[column].between(units[f"{column}_low"], units[f"{column}_high"])
        for kind, own in (("tuned", tuned), ("untuned", ~tuned)):
            means = (f"{table[column][own].mean():.3f}" for table in (truth, units))
            remark = f"{covered[own].sum()} of {own.sum()} intervals hold the truth"
            rows.append((f"{name}, {kind} (mean)", next(means), next(means), remark))
    error = (units["preferred_orientation"] - truth["preferred_orientation"] + 90) % 180 - 90
    rows.append(
        ("Preferred orientation", "", "", f"median error {np.abs(error[tuned]).median():.1f}°")
    )
    return pd.DataFrame(rows, columns=["", "Truth", "Estimate", "Check"])
