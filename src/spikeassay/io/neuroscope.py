"""Neuroscope and Klusters: spike times in ``.res`` files, and their clusters in ``.clu`` files."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Ints
from spikeassay.core.errors import InputError
from spikeassay.core.recording import Recording
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import to_seconds
from spikeassay.core.wording import listed
from spikeassay.io.binary import refusing_damage
from spikeassay.io.encoding import read_lines
from spikeassay.io.events import channel_trials
from spikeassay.io.hints import Hints

# base.res.1 or base.1.res, where 1 is the shank.
_NAME = re.compile(r"([^.].*)\.(?:(?:res|clu)\.(\d+)|(\d+)\.(?:res|clu))")
_FIRST_NEURON = 2  # cluster 0 holds artefacts, and cluster 1 noise


def is_neuroscope(path: Path) -> bool:
    """Whether the path is one of a pair of ``.res`` and ``.clu`` files, or a folder with some."""
    return bool(_shanks(path))


def read_neuroscope(path: Path, hints: Hints) -> Recording:
    """Read one shank, or every shank of a folder, and the session's event files."""
    shanks = _shanks(path)
    if len(bases := sorted({base for base, _ in shanks})) > 1:
        raise InputError(
            f"{path} holds several sessions ({listed(bases)}). Give one .res file, or move each "
            "session to its own folder."
        )
    if hints.time_unit not in (None, "samples"):
        raise InputError(f"{path} counts samples. Leave out {argument('time_unit')}.")
    folder, base = path if path.is_dir() else path.parent, bases[0]
    settings = [file for file in [folder / f"{base}.xml"] if file.is_file()]
    rate = hints.sample_rate or next(map(_sample_rate, settings), None)
    parts = {str(shank): _read_shank(*pair, rate) for (_, shank), pair in sorted(shanks.items())}
    spikes = next(iter(parts.values())) if len(parts) == 1 else Spikes.join(parts, column="shank")
    pattern = re.compile(rf"{re.escape(base)}\.(?:evt\.(\w+)|(\w+)\.evt)")
    events = {
        match[1] or match[2]: file
        for file in sorted(folder.iterdir())
        if (match := pattern.fullmatch(file.name))
    }
    trials, tables = channel_trials({k: _read_events(file) for k, file in events.items()}, hints)
    files = (*(file for pair in shanks.values() for file in pair), *settings, *events.values())
    return Recording(replace(spikes, sample_rate=rate), trials, files=files, interval_tables=tables)


def _shanks(path: Path) -> dict[tuple[str, int], tuple[Path, Path]]:
    """Find the files of times and of clusters, by session and shank."""
    found = {}
    for file in path.glob("*.res*") if path.is_dir() else [path]:
        if match := _NAME.fullmatch(file.name):
            base, ending = match[1], file.name.removeprefix(match[1])
            res, clu = (file.with_name(base + re.sub("res|clu", e, ending)) for e in ("res", "clu"))
            if res.is_file() and clu.is_file():
                found[base, int(match[2] or match[3])] = res, clu
    return found


def _sample_rate(settings: Path) -> float | None:
    with refusing_damage(settings, "Neuroscope parameter file"):
        text = ElementTree.parse(settings).findtext("acquisitionSystem/samplingRate")
        return float(text) if text else None


def _whole_numbers(file: Path) -> Ints:
    with refusing_damage(file, "list of whole numbers"):
        return np.loadtxt(file, np.int64, ndmin=1).ravel()


def _read_shank(res: Path, clu: Path, rate: float | None) -> Spikes:
    samples, clusters = _whole_numbers(res), _whole_numbers(clu)[1:]
    if samples.size != clusters.size:
        raise InputError(
            f"{res} has {samples.size:,} spikes but {clu.name} has {clusters.size:,}, after its "
            "first line, which counts the clusters. Use files from one sorting."
        )
    ids = np.unique(clusters)
    units = pd.DataFrame({"curation": np.where(ids < _FIRST_NEURON, "noise", "sorted")}, ids)
    times = to_seconds(samples.astype(np.float64), "samples", rate, place=str(res))
    return Spikes.from_events(times, clusters, units=units)


def _read_events(file: Path) -> pd.DataFrame:
    """Read lines of a time in milliseconds and a description."""
    rows = [[*line.split(maxsplit=1), ""] for line in read_lines(file) if line.strip()]
    with refusing_damage(file, "Neuroscope event file"):
        times = [float(row[0]) / 1000 for row in rows]
    return pd.DataFrame({"start_time": times, "label": [row[1] for row in rows]})
