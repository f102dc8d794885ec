"""Peak memory of `spikeassay merge` on 5 sortings x 1,000 units x 2 hours.

python -m benchmarks.merge_memory
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import spikeassay as sa
from benchmarks.timing import SPIKEASSAY, process

with TemporaryDirectory() as scratch:
    truth = sa.simulate.neurons(930, 7200, rate=3.7, rng=0)
    folders, n_units, n_spikes = [Path(scratch, str(i)) for i in range(5)], 0, 0
    for seed, folder in enumerate(folders):
        (sorting,) = sa.simulate.sortings(truth, 1, rng=seed)
        sa.io.write_phy(sorting, folder)
        n_units, n_spikes = n_units + sorting.n_units, n_spikes + sorting.times.size
    run = process(*SPIKEASSAY, "merge", *folders, "--out", Path(scratch, "merged"))
    score = sa.consensus.score(sa.read(Path(scratch, "merged")).spikes, truth)
print(f"{n_units:,} units, {n_spikes:,} spikes: {run.gigabytes:.1f} GB, {run.cpu:.0f} CPU s")
print(f"{score.well_detected} of {truth.n_units} well detected, {score.spurious} spurious")
