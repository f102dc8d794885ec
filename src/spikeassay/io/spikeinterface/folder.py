"""The folders of ``run_sorter``, saved sortings and saved analyzers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import note
from spikeassay.core.recording import Recording
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import to_seconds
from spikeassay.io.hints import Hints
from spikeassay.io.phy.folder import is_phy, read_phy
from spikeassay.io.spikeinterface.recording import Described
from spikeassay.io.spikeinterface.sortings import HERDING_SPIKES, Saved, find_loader, load_sorting
from spikeassay.io.spikeinterface.store import Store

_OUTPUT, _LOG = "sorter_output", "spikeinterface_log.json"
_RESULTS = (  # where each of SpikeInterface's wrappers finds its sorter's result
    ".",  # Kilosort
    "sorting",  # SpyKING Circus 2, Tridesclous 2, Lupin; and an analyzer's own
    "firings.npz",  # MountainSort 4 and 5
    HERDING_SPIKES,
    "output",  # pykilosort
    "final_darsort_sorting",  # DARTsort
    "rt_sorting",  # RT-Sort
    "inference/sorting",  # VanillaSort
)
_ANALYZERS = (".", "analyzer", "final_analyzer")  # the folder itself, or what a sorter left in it


def is_spikeinterface(path: Path) -> bool:
    """Whether the path is a run of a sorter, a saved sorting or a saved analyzer."""
    if path.is_file():
        return find_loader(path) is not None
    if is_phy(path):
        return False
    result = find_result(path)
    is_own = result is not None and (not is_phy(result) or path.name == _OUTPUT)
    return is_own or (path / _OUTPUT).is_dir() or (path / _LOG).is_file()


def find_result(path: Path) -> Path | None:
    """Return the saved sorting or the Phy folder that the path stands for."""
    if path.is_file():
        return path
    places = (_output(path) / name for name in _RESULTS)
    return next((place for place in places if find_loader(place) or is_phy(place)), None)


def describe(path: Path, store: Store) -> Described:
    """Read about the recording, in the run or the analyzer that the path is or lies in."""
    path = path.absolute()
    is_part = path.is_file() or path.name == "sorting"
    home = path.parent if is_part else path
    return Described.of(home.parent if home.name == _OUTPUT else home, store)


def read_spikeinterface(path: Path, hints: Hints) -> Recording:
    """Read the spikes, the units' properties and, if wanted, an analyzer's waveforms."""
    store = Store()
    described = describe(path, store)
    log = store.json(described.folder / _LOG)
    sorter = log.get("sorter_name", "the sorter")
    if log.get("error"):
        raise InputError(f"{described.folder / _LOG} says that {sorter} failed. Run it again.")
    if (result := find_result(path)) is None:
        raise InputError(
            f"{path} holds no output of {sorter} that can be read. If it has finished, convert it: "
            "spikeinterface.sorters.read_sorter_folder(FOLDER).save(folder=NEW), and give that."
        )
    if start := described.start_time():
        note(f"Times count from the first sample sorted, which SpikeInterface puts at {start:g} s.")
    if is_phy(result):
        recording = read_phy(result, hints)
        return replace(recording, files=(*recording.files, *store.files))
    saved, extras = load_sorting(result, store), {}
    if hints.waveforms:
        extras = _waveforms(path, result, saved, described, store)
    return Recording(_spikes(result, saved, hints, extras), files=tuple(dict.fromkeys(store.files)))


def _output(path: Path) -> Path:
    return path / _OUTPUT if (path / _OUTPUT).is_dir() else path


def _spikes(path: Path, saved: Saved, hints: Hints, extras: dict[str, Any]) -> Spikes:
    rate = saved.sample_rate if hints.sample_rate is None else hints.sample_rate
    if saved.sample_rate not in (None, rate):
        note(f"Used {rate} Hz, although the sorting says {saved.sample_rate} Hz.")
    to_seconds(np.empty(0), "samples", rate, place=str(path))  # refuses samples without a rate
    units = pd.DataFrame(saved.columns, index=pd.RangeIndex(saved.ids.size))
    spikes = Spikes.from_events(
        saved.samples,
        saved.rows,
        units=units,
        ticks_per_second=rate or 1.0,
        sample_rate=rate,
        **extras,
    )
    return replace(spikes, units=units.set_axis(pd.Index(saved.ids.tolist(), name="unit")))


def _waveforms(
    path: Path, result: Path, saved: Saved, described: Described, store: Store
) -> dict[str, Any]:
    positions, shanks = described.channels()
    extras: dict[str, Any] = {"channel_positions": positions, "channel_shanks": shanks}
    if (analyzer := _analyzer_of(path, result, saved, store)) is None:
        return extras
    extensions = analyzer / "extensions"
    n_channels = -1 if positions is None else len(positions)
    for name in ("average", "median"):
        if (templates := store.array(extensions / "templates" / name)) is not None:
            if _fits(templates, (saved.ids.size, *templates.shape[1:2], n_channels), "templates"):
                extras["templates"] = np.array(templates, np.float32)
            break
    amplitudes = store.array(extensions / "spike_amplitudes" / "amplitudes")
    if amplitudes is not None and _fits(amplitudes, saved.samples.shape, "amplitudes"):
        extras["amplitudes"] = np.abs(amplitudes)
    places = store.array(extensions / "spike_locations" / "spike_locations")
    depths = places["y"] if places is not None and "y" in (places.dtype.names or ()) else None
    if depths is not None and _fits(depths, saved.samples.shape, "spike locations"):
        extras["depths"] = depths
    return extras


def _fits(array: Array, shape: tuple[int, ...], name: str) -> bool:
    if not (fits := array.shape == shape and array.dtype.kind in "iuf"):
        note(f"Skipped the analyzer's {name}, which do not fit its sorting and probe.")
    return fits


def _analyzer_of(path: Path, result: Path, saved: Saved, store: Store) -> Path | None:
    """Find an analyzer of these very spikes. A sorter may have gone on merging after its own."""
    for analyzer in (_output(path) / name for name in _ANALYZERS):
        if analyzer / "sorting" == result:
            if (analyzer / "extensions").is_dir():
                return analyzer
        elif find_loader(analyzer / "sorting"):
            own = load_sorting(analyzer / "sorting", store)
            pairs = (own.ids, saved.ids), (own.samples, saved.samples), (own.rows, saved.rows)
            if all(np.array_equal(*pair) for pair in pairs):
                return analyzer
    return None
