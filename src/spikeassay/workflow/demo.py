"""``spikeassay demo``: analyse a simulated experiment, and compare the results with its truth."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.io.results import check_destination, read_record, results_folder, write_table
from spikeassay.report.page import Page
from spikeassay.simulate import grating_experiment
from spikeassay.workflow.analyze import analyze
from spikeassay.workflow.options import ReadOptions, ResponseOptions, RunOptions


@dataclass(frozen=True, eq=False)
class Demo:
    """The report, and a table of the truth beside the estimates."""

    page: Page
    comparison: pd.DataFrame


def demo(out: Path, *, seed: int = 0, overwrite: bool = False) -> Demo:
    """Write a simulated experiment to ``out/input`` as ordinary files, and analyse those."""
    inputs = out / "input"
    check_destination(out, overwrite=overwrite or read_record(inputs).get("command") == "demo")
    experiment = grating_experiment(rng=seed)
    spikes = experiment.spikes
    ids = spikes.units.index.repeat(spikes.n_spikes)
    with results_folder(inputs, {"command": "demo", "settings": {"seed": seed}}) as folder:
        write_table(
            pd.DataFrame({"unit": ids, "time_s": spikes.times.round(8)}), folder / "gratings.csv"
        )
        write_table(experiment.trials, folder / "trials.csv")
        write_table(spikes.units.reset_index(), folder / "areas.csv")
        write_table(experiment.truth.reset_index(), folder / "truth.csv")
    page = analyze(
        [inputs / "gratings.csv"],
        ReadOptions(trials=inputs / "trials.csv"),
        ResponseOptions(label="direction", period=360, unit_table=inputs / "areas.csv"),
        RunOptions(out=out, overwrite=True, seed=seed),
    )
    return Demo(page, _compare(pd.read_csv(out / "units.csv", index_col="unit"), experiment.truth))


def _compare(units: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    tuned, found = truth["tuned"], units["q_value"] < 0.05
    rows = [
        (
            f"Tuned units in {area}",
            f"{tuned[own].sum()} of {len(own)}",
            f"{found[own].sum()}",
            f"{(found & ~tuned)[own].sum()} false",
        )
        for area, own in units.groupby("area", sort=False).groups.items()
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
