"""Every unit's spike times in seconds from NWB and Phy, beside pynapple and SpikeInterface.

``python -m benchmarks.speed.reading`` reads ten times as many spikes, without the peers.
"""

import sys
import warnings
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pynwb
from hdmf.common import VectorData, VectorIndex

from benchmarks.timing import Race, agree, peak_bytes, process, timed

N_UNITS, RATE = 500, 30_000.0
OURS = "import spikeassay as sa; trains = sa.read(path).spikes.trains()"
TRAINS = "trains = [s.get_unit_spike_train(u, return_times=True) for u in s.unit_ids]"
PEERS = {
    "NWB": {
        "pynapple": "import pynapple as nap; "
        "trains = [u.t for u in nap.load_file(path)['units'].values()]",
        "SpikeInterface": "import spikeinterface.extractors as se; "
        f"s = se.read_nwb_sorting(path, sampling_frequency={RATE}, t_start=0.0); {TRAINS}",
    },
    "Phy": {
        "SpikeInterface": f"import spikeinterface.extractors as se; s = se.read_phy(path); {TRAINS}"
    },
}


def races(n_spikes=20_000_000, peers=PEERS):
    for kind, write in (("NWB", write_nwb), ("Phy", write_phy)):
        with TemporaryDirectory() as folder:
            path = str(write(Path(folder), n_spikes))
            work = f"Read {kind}: {n_spikes // 10**6}M spikes"
            ours, total = timed(lambda path=path: run(OURS, path))
            memory = peak_bytes(lambda path=path: run(OURS, path)) / (8 * n_spikes)
            whole = as_process(OURS, path, repeats=2)
            check = f"allocates {memory:.2f}x the times; process peak {whole.gigabytes:.2f} GB"
            yield Race(work, ours, goal="under 3x in memory", check=check)
            for peer, code in peers.get(kind, {}).items():
                run(code.partition(";")[0] + "; trains = []", path)  # the import is not timed
                theirs, found = timed(lambda code=code, path=path: run(code, path), repeats=1)
                check = agree(found == total == n_spikes, "same number of spikes")
                yield Race(f"{work}, warm", ours, peer, theirs, "2x", check)
                yield Race(f"{work}, process", whole.cpu, peer, as_process(code, path).cpu, "2x")


def run(code, path):
    names = {"path": path}
    with warnings.catch_warnings(action="ignore"):
        exec(code, names)
    return sum(map(len, names["trains"]))


def as_process(code, path, repeats=1):
    return process(sys.executable, "-Wignore", "-c", f"path = {path!r}; {code}", repeats=repeats)


def write_phy(folder, n_spikes):
    rng = np.random.default_rng(0)
    np.save(folder / "spike_times.npy", rng.integers(1, 12, n_spikes).cumsum())
    np.save(folder / "spike_clusters.npy", rng.integers(0, N_UNITS, n_spikes, np.int32))
    rows = "".join(f"{unit}\tgood\n" for unit in range(N_UNITS))
    (folder / "cluster_group.tsv").write_text(f"cluster_id\tgroup\n{rows}")
    (folder / "params.py").write_text(f"sample_rate = {RATE}\n")
    return folder


def write_nwb(folder, n_spikes):
    each = n_spikes // N_UNITS
    seconds = np.random.default_rng(0).integers(30, 6000, (N_UNITS, each)).cumsum(axis=1) / RATE
    times = VectorData(name="spike_times", description="seconds", data=seconds.ravel())
    ends = VectorIndex(
        name="spike_times_index", data=each * np.arange(1, N_UNITS + 1), target=times
    )
    file = pynwb.NWBFile("benchmark", "benchmark", datetime(2020, 1, 1, tzinfo=UTC))
    file.units = pynwb.misc.Units(name="units", id=list(range(N_UNITS)), columns=[times, ends])
    with pynwb.NWBHDF5IO(folder / "units.nwb", "w") as writer:
        writer.write(file)
    return folder / "units.nwb"


if __name__ == "__main__":
    for race in races(200_000_000, peers={}):
        print(race, flush=True)
