"""Rebuild samples.zip: run real sorters through SpikeInterface on a tiny recording.

    python tests/io/spikeinterface_samples/make.py [SCRATCH]

It needs the extra `sorters`. The archive keeps what the reader opens, and in `expected` what
SpikeInterface itself reads from each folder. The recording's samples are left out.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import spikeinterface.full as si

STEADY = {"apply_motion_correction": False, "job_kwargs": {"n_jobs": 1}}
SORTERS = {
    "tdc2": ("tridesclous2", STEADY),
    "lupin": ("lupin", STEADY),
    "sc2": ("spykingcircus2", STEADY),
    "ms5": ("mountainsort5", {}),
    "hs": ("herdingspikes", {"clustering_n_jobs": 1}),
    "simple": ("simple", {"job_kwargs": {"n_jobs": 1}}),
}
KEPT = (
    "raw/binary.json",
    "*/spikeinterface_log.json",
    "*/*recording*.json",
    "*/recording_info/*",
    "*/sorter_output/firings.npz",
    "*/sorter_output/HS2_sorted.hdf5",
    "**/sorting/**/*",
    "**/extensions/templates/average.npy",
    "**/extensions/spike_amplitudes/*",
    "truth/**/*",
    "*.zarr/**/*",
    "expected/*",
)
LEFT_OUT = (
    "provenance",
    "merging",
    ".pickle",
    ".pkl",
    "templates.zarr",
    "random_spikes",
    "templates/std",
)


def expect(folder, name, sorting, **arrays):
    spikes = sorting.to_spike_vector()
    units = sorting.unit_ids[spikes["unit_index"]]
    np.savez(folder / "expected" / name, samples=spikes["sample_index"], units=units, **arrays)


def run(folder):
    (folder / "expected").mkdir()
    recording, truth = si.generate_ground_truth_recording(
        durations=[10.0],
        sampling_frequency=20_000.0,
        num_channels=8,
        num_units=4,
        generate_sorting_kwargs={"firing_rates": 25, "refractory_period_ms": 4.0},
        generate_unit_locations_kwargs={"maximum_z": 15, "minimum_distance": 25},
        seed=3,
    )
    recording.set_property("location", recording.get_channel_locations())  # for HerdingSpikes
    recording.shift_times(12.5)
    recording = recording.save(folder=folder / "raw")
    truth = si.NumpySorting.from_sorting(truth)
    truth.set_property("area", ["V1", "V1", "LM", "LM"])
    expect(folder, "truth", truth := truth.save(folder=folder / "truth"))
    expect(folder, "truth.zarr", truth.save(format="zarr", folder=folder / "truth.zarr"))
    analyzer = si.create_sorting_analyzer(truth, si.bandpass_filter(recording), sparse=False)
    analyzer.compute(["random_spikes", "templates", "spike_amplitudes"])
    for name, kind in ("analyzer", "binary_folder"), ("analyzer.zarr", "zarr"):
        saved = analyzer.save_as(format=kind, folder=folder / name)
        templates, amplitudes = map(saved.get_extension, ("templates", "spike_amplitudes"))
        arrays = {"templates": templates.get_data(), "amplitudes": amplitudes.get_data()}
        expect(folder, name, saved.sorting, positions=saved.get_channel_locations(), **arrays)
    for name, (sorter, settings) in SORTERS.items():
        found = si.run_sorter(sorter, recording, folder / name, **settings)
        expect(folder, name, found, positions=recording.get_channel_locations())


def pack(folder):
    paths = {path for pattern in KEPT for path in folder.glob(pattern) if path.is_file()}
    with ZipFile(Path(__file__).with_name("samples.zip"), "w", ZIP_DEFLATED) as archive:
        for path in sorted(paths):
            name, content = path.relative_to(folder).as_posix(), path.read_bytes()
            if path.suffix == ".json":
                content = content.replace(bytes(folder), b"/data")
            if not any(part in name for part in LEFT_OUT):
                archive.writestr(name, content)


if __name__ == "__main__":
    si.set_global_job_kwargs(n_jobs=1, progress_bar=False)
    with TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch).resolve()
        run(folder)
        pack(folder)
