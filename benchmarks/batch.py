"""How a batch scales with recordings and workers, and how often its study finds nothing real.

python -m benchmarks.batch
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import spikeassay as sa
from benchmarks.recordings import write_nwb
from benchmarks.timing import SPIKEASSAY, process


def rejections(n_animals, rng, n_studies=2000):
    """Animals differ three times as much as their one to four recordings do."""
    animal = np.repeat(np.arange(2 * n_animals), rng.integers(1, 5, 2 * n_animals))
    values = rng.normal(0, 3, (2 * n_animals, n_studies))[animal] + rng.normal(
        size=(animal.size, n_studies)
    )
    design, measures = (
        pd.DataFrame({"animal": animal, "genotype": animal % 2}),
        pd.DataFrame(values).add_prefix("m"),
    )
    p = [
        sa.compare_groups(
            design.assign(m=measures[m]), ["m"], group="genotype", by="animal"
        ).p_value[0]
        for m in measures
    ]
    return np.mean(np.array(p) < 0.05)


with TemporaryDirectory() as scratch:
    rows = [
        {
            "name": f"r{i}",
            "source": f"{i}.nwb",
            "label": "direction",
            "period": 360,
            "animal": i % 10,
            "genotype": i % 2,
        }
        for i in range(100)
    ]
    for i, row in enumerate(rows):
        experiment = sa.simulate.grating_experiment(rng=i)
        write_nwb(Path(scratch, row["source"]), experiment.spikes, experiment.trials)
    manifest, out = Path(scratch, "study.csv"), Path(scratch, "out")
    for n, jobs, fresh in ((10, 2, True), (100, 1, True), (100, 2, True), (100, 2, False)):
        pd.DataFrame(rows[:n]).to_csv(manifest, index=False)
        if fresh:
            shutil.rmtree(out, ignore_errors=True)
        run = process(*SPIKEASSAY, "batch", manifest, "--out", out, "--jobs", str(jobs))
        print(
            f"{n} recordings, {jobs} workers{'' if fresh else ', finished'}: {run.wall:.1f} s; "
            f"largest process {run.gigabytes:.2f} GB",
            flush=True,
        )
for n in (3, 5, 8):
    print(
        f"{n} animals a group, no true difference: {rejections(n, np.random.default_rng(n)):.1%} "
        "rejected"
    )
