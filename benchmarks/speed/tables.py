"""Reading a spike table into sorted trains, beside pandas."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import spikeassay as sa
from benchmarks.timing import Race, agree, timed


def races(n_spikes=5_000_000, n_units=300):
    rng = np.random.default_rng(0)
    times = np.sort(rng.integers(0, 3600 * 10**5, n_spikes)) / 1e5
    table = pa.table({"unit": rng.integers(0, n_units, n_spikes), "time": times})
    with TemporaryDirectory() as folder:
        path = Path(folder, "spikes.csv")
        pyarrow.csv.write_csv(table, path)
        ours, spikes = timed(lambda: sa.read(path).spikes)
        bare, _ = timed(lambda: pd.read_csv(path))
        grouped, trains = timed(lambda: [t for _, t in pd.read_csv(path).groupby("unit")["time"]])
    check = agree(np.array_equal(spikes.times, np.concatenate(trains)), "same trains")
    work = f"Read a CSV of {n_spikes:,} spikes"
    yield Race(work, ours, "pandas, parsing alone", bare)
    yield Race(work, ours, "pandas, split by unit", grouped, check=check)
