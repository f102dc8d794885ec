"""ALF folders, as the International Brain Laboratory and Steinmetz et al. (2019) keep them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.core.errors import InputError, find_name
from spikeassay.core.limits import check_size
from spikeassay.core.recording import Recording
from spikeassay.core.spikes import Spikes
from spikeassay.core.wording import counted, listed
from spikeassay.io.arrays.npy import map_array
from spikeassay.io.arrays.tables import as_column
from spikeassay.io.options import ReadOptions
from spikeassay.io.screening import dropped_notes
from spikeassay.io.tables.text import read_table

Attributes = dict[str, list[Path]]
Objects = dict[str, Attributes]

# [_namespace_]object.attribute[_timescale][.extra].extension
_NAME = re.compile(r"(?:_[^\W_]+_)?(\w+)\.(\w+)(?:\.[\w-]+)*\.(?:npy|tsv|csv|pqt)")
_OTHER_CLOCK = re.compile(r"(^|_)(times|timestamps|intervals)_\w+$")
_DEEPEST = 4  # alf/probe00/sorter/#revision#
_SMALL_TABLE = 2**20  # bytes; larger objects, such as video frames, are read only when named
_PHY_LABELS = {0: "noise", 1: "mua", 2: "good", 3: "unsorted"}
_AREA_COLUMNS = ("acronym", "allen_ontology", "brainLocation", "brainLocationIds_ccf_2017")


@dataclass
class _Log:
    """The files that were opened, and what there is to say."""

    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def open(self, versions: list[Path]) -> Path:
        """Take an attribute's file from the latest revision."""
        latest = max(map(_revision, versions))
        files = [file for file in versions if _revision(file) == latest]
        if len(files) > 1:
            raise InputError(
                f"{files[0].parent} has {listed(file.name for file in files)} for one attribute. "
                "Keep one of them in the folder."
            )
        self.files.append(files[0])
        return files[0]


def is_alf(path: Path) -> bool:
    """Whether a folder has ALF files of spikes, clusters or trials in or below it."""
    return path.is_dir() and any(
        objects.keys() & {"spikes", "clusters", "trials"} for objects in _collections(path).values()
    )


def read_alf(path: Path, options: ReadOptions) -> Recording:
    """Read every probe below `path`, and the session's trials."""
    log, collections = _Log(), _collections(path)
    probes = {
        folder: objects
        for folder, objects in collections.items()
        if "times" in objects.get("spikes", ())
    }
    tables = {} if options.trials is not None else _event_tables(path, options.intervals, log)
    chosen = options.intervals and find_name(options.intervals, tables, what="interval table")
    trials, spikes, units = tables.get(chosen or "trials"), None, None
    if probes:
        spikes = _all_probes(path, probes, options, log)
    else:
        log.notes.append("There is no spikes.times.npy, so there are no spikes to analyse.")
        units = next((_clusters(o, log) for o in collections.values() if "clusters" in o), None)
    files, notes = tuple(log.files), tuple(log.notes)
    return Recording(spikes, trials, None, notes, files, interval_tables=tables, units=units)


def _revision(file: Path) -> str:
    return file.parent.name.strip("#") if re.fullmatch("#.+#", file.parent.name) else ""


def _collections(path: Path, deepest: int = _DEEPEST) -> dict[Path, Objects]:
    """Sort the files by folder, object and attribute. A revision belongs to its parent."""
    found: dict[Path, Objects] = defaultdict(dict)
    for depth in range(deepest + 1):
        for file in sorted(path.glob("*/" * depth + "*.*.*")):
            if (match := _NAME.fullmatch(file.name)) and not _OTHER_CLOCK.search(match[2]):
                folder = file.parents[1] if depth and _revision(file) else file.parent
                found[folder].setdefault(match[1], {}).setdefault(match[2], []).append(file)
    return found


def _table(attributes: Attributes, log: _Log) -> pd.DataFrame:
    """Join those attributes of an object that have one value a row, or are intervals."""
    columns: dict[str, pd.Series] = {}
    lengths = {}
    # Oldest first, so that a revised attribute replaces its column of an older table.
    for name in sorted(attributes, key=lambda name: max(map(_revision, attributes[name]))):
        file = log.open(attributes[name])
        if file.suffix != ".npy":
            table = read_table(file)
            columns |= {str(title): column for title, column in table.items()}
            lengths[file] = len(table)
            continue
        array = np.atleast_1d(map_array(file))
        check_size(file, trials=len(array))
        is_pair = name.endswith("intervals") and array.shape[1:] == (2,)
        parts = {f"{name}_0": array[:, 0], f"{name}_1": array[:, 1]} if is_pair else {name: array}
        for title, part in parts.items():
            if part.size == len(part) and (column := as_column(part)) is not None:
                columns[title], lengths[file] = column, len(part)
    if len(set(lengths.values())) > 1:
        short, *_, long = sorted(lengths, key=lengths.__getitem__)
        raise InputError(
            f"{short} has {counted(lengths[short], 'row')} but {long.name} has {lengths[long]:,}. "
            "Use files from one version of the session."
        )
    return pd.DataFrame(columns)


def _event_tables(path: Path, wanted: str | None, log: _Log) -> dict[str, pd.DataFrame]:
    """Read the trials and other objects with times; a probe's folder takes its session's."""
    collections = _collections(path)
    session = next((folder for folder in path.resolve().parents[:3] if folder.name == "alf"), None)
    if session is not None:
        collections |= {session: _collections(session, 1).get(session, {})}
    homes = [folder for folder, objects in collections.items() if "trials" in objects]
    tables = {}
    for folder, objects in collections.items():
        for name, attributes in objects.items():
            is_trials = name == "trials"
            title = f"{folder.name}/{name}" if is_trials and len(homes) > 1 else name
            if is_trials or name.casefold() == (wanted or "").casefold():
                tables[title] = _events(attributes, log)
            elif name != "spikes" and attributes.keys() & {"times", "intervals"}:
                size = sum(file.stat().st_size for files in attributes.values() for file in files)
                try:
                    tables |= {title: _events(attributes, log)} if size < _SMALL_TABLE else {}
                except InputError as error:
                    log.notes.append(f"Skipped {name}: {error}")
    return tables


def _events(attributes: Attributes, log: _Log) -> pd.DataFrame:
    table = _table(attributes, log)
    sides = ["contrastLeft", "contrastRight"]
    if set(sides) <= set(table) and (shown := table[sides].count(axis=1) == 1).any():
        table.loc[shown, sides] = table.loc[shown, sides].fillna(0.0)
        log.notes.append("Took a blank contrast as 0 where the stimulus was on the other side.")
    has_start = "intervals_0" in table or "start_time" in table
    return table if has_start else table.rename(columns={"times": "start_time"})


def _clusters(objects: Objects, log: _Log) -> pd.DataFrame:
    units = _table(objects.get("clusters", {}), log)
    if "_phy_annotation" in units:
        units["curation"] = units.pop("_phy_annotation").map(_PHY_LABELS)
    located = {n: f for n, f in objects.get("channels", {}).items() if re.match("brainL|acro", n)}
    places = units
    # Steinmetz et al. count channels from 1, as Matlab does.
    for name, first in (("channels", 0), ("peakChannel", 1)):
        if name in units and located and "acronym" not in units:
            places = _table(located, log).reindex(units[name] - first)
    if area := next((name for name in _AREA_COLUMNS if name in places), None):
        units["area"] = places[area].array
    return units


def _probe(folder: Path, objects: Objects, options: ReadOptions, log: _Log) -> Spikes:
    if "clusters" not in objects["spikes"]:
        raise InputError(f"{folder} has no spikes.clusters.npy, so no units. Copy it there.")
    times, rows = (map_array(log.open(objects["spikes"][n])).ravel() for n in ("times", "clusters"))
    check_size(folder, spikes=times.size)
    if times.size != rows.size or not times.size or {times.dtype.kind, rows.dtype.kind} - {*"iuf"}:
        raise InputError(
            f"{folder}: spikes.times has {times.size:,} values and spikes.clusters {rows.size:,}. "
            "They need one number each for every spike: use files from one sorting."
        )
    units = _clusters(objects, log)
    ids = np.sort(pd.unique(rows.astype(rows.dtype.newbyteorder("="), copy=False)))
    n_rows = len(units) or 2**53
    if not (valid := (ids >= 0) & (ids < n_rows) & (ids == ids.round())).all():
        raise InputError(
            f"{folder}: spikes.clusters holds {ids[~valid][0]}, which is not a row of the "
            f"{len(units):,} clusters, counted from 0. Use files from one sorting."
        )
    units = units if len(units) else pd.DataFrame(index=ids.astype(np.int64))
    spikes = Spikes.from_events(times, rows, units=units, sample_rate=options.sample_rate)
    log.notes += dropped_notes(times.size, spikes)
    return spikes


def _all_probes(path: Path, probes: dict[Path, Objects], options: ReadOptions, log: _Log) -> Spikes:
    if options.time_unit not in (None, "s"):
        raise InputError(f"{path} is ALF, whose times are seconds. Leave out --time-unit.")
    if len(probes) == 1:
        return _probe(*next(iter(probes.items())), options, log)
    # Only the probes of one session share a clock and have no neuron in common.
    matches = [re.fullmatch(r"((?:alf/)?(probe[^/]*))(/.*)?", _below(f, path)) for f in probes]
    names = [match[2] for match in matches if match]
    if len(set(names)) < len(probes):
        raise InputError(
            f"{path} holds several sessions, or several sortings of one probe. Give one of "
            f"{listed(probes, 6)}."
        )
    parts = {
        name: _probe(folder, objects, options, log)
        for name, (folder, objects) in zip(names, probes.items(), strict=True)
    }
    log.notes.append(f"Joined {listed(names)}: unit ids start with the probe's name.")
    return Spikes.join(parts, column="probe")


def _below(folder: Path, top: Path) -> str:
    return folder.relative_to(top).as_posix()
