"""``spikeassay merge``: several sortings in, one Phy folder and its report out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spikeassay import consensus
from spikeassay.commands.merge import MergeOptions
from spikeassay.commands.merge.page import merge_page
from spikeassay.commands.shared.options import ClockOptions, OutputOptions
from spikeassay.commands.shared.run import start
from spikeassay.commands.shared.sortings import Sorting, named_path, read_sorting, refuse_inside
from spikeassay.commands.shared.sources import short_names
from spikeassay.commands.shared.terminal import Report
from spikeassay.core.errors import InputError
from spikeassay.core.parallel import parallel_map
from spikeassay.core.spikes import Spikes
from spikeassay.core.traces import Traces
from spikeassay.io import RawBinary, find_raw, read_arrays, write_phy
from spikeassay.io.phy.writer import PHY_FILES


def merge(
    sources: Sequence[Path], clock: ClockOptions, options: MergeOptions, output: OutputOptions
) -> Report:
    """Merge the sources, write the Phy folder and return its report."""
    sources = [named_path(source) for source in sources]
    names = short_names(sources)
    refuse_inside(output.out, sources)
    with start("merge", sources, output, clock, options) as run:
        keywords = _keywords(options)
        read = parallel_map(
            lambda source: read_sorting(source, clock), sources, jobs=output.jobs, title="Reading"
        )
        raw, notes = _choose_raw(read)
        measured = parallel_map(
            lambda s: s.spikes if s.spikes.templates is not None else _measured(s.spikes, raw),
            read,
            jobs=output.jobs,
            title="Measuring waveforms",
        )
        sortings = dict(zip(names, measured, strict=True))
        merged = consensus.merge(sortings, **keywords)
        if not merged.spikes.n_units:
            raise InputError(
                "No unit reaches the least predicted accuracy, so there is "
                "nothing to write. Lower --min-accuracy, or check the sortings."
            )
        spikes = _measured(merged.spikes, raw)
        quality = consensus.quality(spikes, traces=_traces(raw) if raw else None)
        spikes = replace(spikes, units=spikes.units.join(quality))
        page = merge_page(
            replace(merged, spikes=spikes),
            sortings,
            notes=[
                *_shared_once({name: s.notes for name, s in zip(names, read, strict=True)}),
                *(*notes, *merged.notes, *quality.attrs["notes"]),
            ],
            method=options.method,
            min_accuracy=options.min_accuracy,
            command=run.command_line,
        )
        # Phy counts spikes itself, and keeps its count right as people curate.
        for_phy = replace(spikes, units=spikes.units.drop(columns="n_spikes"))
        files = [*(path for s in read for path in s.files), *(raw.paths if raw else ())]
        return run.finish(
            {"units": spikes.units.reset_index(), "sources": merged.sources},
            page,
            [*files, *filter(None, [options.model])],
            whole=PHY_FILES,
            write_more=lambda folder: write_phy(for_phy, folder, votes=merged.votes, raw=raw),
        )


def _keywords(options: MergeOptions) -> dict[str, Any]:
    """Check the options, and turn them into those of `consensus.merge`."""
    keywords: dict[str, Any] = {"min_accuracy": options.min_accuracy}
    if options.method != "default":
        keywords["method"] = options.method
    for name in ("clusters", "chooser"):
        if (value := getattr(options, name)) is not None:
            if options.method != "graph":
                raise InputError(f"--{name} belongs to the graph method. Add --method graph.")
            keywords[name] = value
    if options.model is not None:
        arrays = read_arrays(options.model)
        try:
            keywords["model"] = consensus.Model.from_arrays(arrays)
        except InputError as error:
            raise InputError(f"{options.model}: {error}") from error
    return keywords


def _shared_once(notes: dict[str, tuple[str, ...]]) -> list[str]:
    """List the sortings' notes, joining the names of those that share one."""
    owners: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            owners.setdefault(note, []).append(name)
    return [f"{', '.join(names)}: {note}" for note, names in owners.items()]


def _choose_raw(sortings: Iterable[Sorting]) -> tuple[RawBinary | None, list[str]]:
    """Choose the least processed of the named binaries that are long enough for the spikes."""
    usable, notes = [], []
    for sorting in sortings:
        raw, rate = sorting.folder and find_raw(sorting.folder), sorting.spikes.sample_rate
        if not (raw and rate):
            continue
        # Some sorters place their last spikes a little beyond the end.
        if sorting.spikes.times.max() > raw.n_samples / rate + 1:
            notes.append(f"{raw.paths[0].name} ends before the spikes do, and was not used.")
        else:
            usable.append(raw)
    if not usable:
        return None, notes
    raw = min(usable, key=lambda r: (r.hp_filtered, -r.channel_map.size, r.paths))
    if len(raw.paths) > 1:
        return raw, [*notes, "The raw recording is in several files: nothing was measured on it."]
    return raw, [*notes, f"Templates, amplitudes and noise are from {raw.paths[0].name}."]


def _traces(raw: RawBinary) -> Traces | None:
    if len(raw.paths) > 1:
        return None
    data = np.memmap(raw.paths[0], raw.dtype, "r", raw.offset, (raw.n_samples, raw.n_channels))
    return Traces(data, raw.channel_map, raw.hp_filtered)


def _measured(spikes: Spikes, raw: RawBinary | None) -> Spikes:
    """Take templates and amplitudes from the raw file, if there is one."""
    if raw is None or spikes.sample_rate is None:
        return spikes
    if traces := _traces(raw):
        bare = replace(spikes, templates=None, channel_positions=raw.channel_positions)
        return consensus.with_waveforms(bare, traces)
    return _on_channels(spikes, raw)


def _on_channels(spikes: Spikes, raw: RawBinary) -> Spikes:
    """Lay templates out on the raw file's channels, as Phy needs to show its traces."""
    templates, own = spikes.templates, spikes.channel_positions
    if templates is not None and own is not None:
        templates = templates @ (
            np.linalg.norm(own[:, None] - raw.channel_positions, axis=2) < 0.01
        )
    return replace(spikes, templates=templates, channel_positions=raw.channel_positions)
