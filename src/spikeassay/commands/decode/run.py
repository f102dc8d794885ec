"""``spikeassay decode``, and the decoding that ``analyze`` shares with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from spikeassay import decoding
from spikeassay.commands.decode import DecodeOptions
from spikeassay.commands.decode.page import EVERY_UNIT, DecodingResults, with_decoding
from spikeassay.commands.shared.options import (
    GroupOptions,
    ReadOptions,
    ResponseOptions,
    RunOptions,
)
from spikeassay.commands.shared.run import start
from spikeassay.commands.shared.sources import Loaded, load
from spikeassay.commands.shared.terminal import Report
from spikeassay.core.errors import InputError
from spikeassay.core.results import Tables
from spikeassay.core.wording import counted
from spikeassay.report.page import Page
from spikeassay.stats.prepare import Prepared

_BINS = 25
Population = Mapping[str, Prepared]


def decode(
    sources: Sequence[Path],
    reading: ReadOptions,
    choice: ResponseOptions,
    grouping: GroupOptions,
    options: DecodeOptions,
    running: RunOptions,
) -> Report:
    """Decode the sources in depth, write the results folder and return its report."""
    with start("decode", sources, running, reading, choice, grouping, options) as run:
        recordings = load(sources, reading, choice)
        data = {r.name: r.prepared() for r in recordings}
        settings: dict[str, Any] = {
            "decoder": options.decoder,
            "pca": options.pca,
            "n_trials": options.n_trials,
            "n_folds": options.folds,
            "n_repeats": options.repeats,
            **resampling(running),
        }
        balanced: dict[str, Any] = settings | {"balance": options.balance}
        untested: dict[str, Any] = balanced | {"permutations": 0}
        results = decode_groups(data, grouping, balanced)
        tables: dict[str, dict[str, pd.DataFrame]] = {
            name: {} for name in ("predictions", "weights", "separation")
        }
        notes = []
        for group, own in grouped(data, grouping, results):
            whole = decoding.decode(own, **untested)
            if whole.predictions is not None:
                tables["predictions"][group] = whole.predictions.reset_index()
            if whole.weights is not None:
                tables["weights"][group] = whole.weights.melt(
                    value_name="weight", ignore_index=False
                ).reset_index()
            if options.across is not None:
                results.across[group] = decoding.across(own, column=options.across, **settings)
            tables["separation"][group] = pairs = decoding.separation(own, rng=running.seed)
            notes += pairs.attrs["notes"]
            if (
                pairs["n_units"].iloc[0]
                and results.curves[group].n_trials - len(whole.confusion) >= 5
            ):
                results.separations[group] = decoding.separation_curve(
                    own, n_subsets=20, rng=running.seed, jobs=running.jobs
                )
        for group, own in grouped(binned(recordings, _BINS), grouping, results):
            results.courses[group] = decoding.time_course(own, **balanced)
            results.matrices[group] = decoding.time_matrix(own, **untested)
        n_units = sum(len(each.units) for each in data.values())
        page = Page(
            recordings[0].name if len(data) == 1 else counted(len(data), "recording"),
            f'{counted(n_units, "unit")} · decoding "{choice.label}"',
            notes=list(dict.fromkeys([*decoding_notes(results), *notes])),
            command=run.command_line,
        )
        inputs = [path for recording in recordings for path in recording.files]
        return run.finish(decoding_tables(results, tables), with_decoding(page, results), inputs)


def resampling(running: RunOptions) -> dict[str, Any]:
    """The keywords of every analysis that resamples."""
    return {"permutations": running.permutations, "rng": running.seed, "jobs": running.jobs}


def decode_groups(
    data: Population, grouping: GroupOptions, settings: Mapping[str, Any]
) -> DecodingResults:
    """Size curves, and with ``--group`` the comparisons at equal size."""
    first, decoder = next(iter(data.values())), settings.get("decoder", "lda")
    if settings.get("pca"):
        decoder = f"{decoder} on {counted(settings['pca'], 'principal component')}"
    results = DecodingResults(first.label, first.period, decoder, {})
    if grouping.group is None:
        if grouping.by is not None:
            raise InputError("--by says how to compare groups. Give --group too, or leave it out.")
        return replace(results, curves={EVERY_UNIT: decoding.size_curve(data, **settings)})
    own = {
        key: value for key, value in settings.items() if key not in ("decoder", "pca", "n_trials")
    }
    comparisons = decoding.compare(
        data,
        group=grouping.group,
        by=grouping.by,
        decoder="lda-diagonal" if decoder == "lda-diagonal" else "lda",
        **own,
    )
    return replace(
        results,
        curves=decoding.group_curves(data, group=grouping.group, **settings),
        comparisons=comparisons,
    )


def binned(recordings: Sequence[Loaded], most_bins: int) -> Population:
    """The recordings in the same time bins; none if some have no times, or other windows."""
    data = {r.name: each for r in recordings if (each := r.binned(most_bins)) is not None}
    same_bins = len({tuple(each.bin_centres()) for each in data.values()}) == 1
    return data if len(data) == len(recordings) and same_bins else {}


def grouped(
    data: Population, grouping: GroupOptions, results: DecodingResults
) -> Iterator[tuple[str, Population]]:
    """Yield each group that could be decoded, with its units."""
    if data:
        groups = (
            {EVERY_UNIT: data}
            if grouping.group is None
            else decoding.by_group(data, group=grouping.group)
        )
        yield from ((name, own) for name, own in groups.items() if name in results.curves)


def decoding_notes(results: DecodingResults) -> list[str]:
    """All that decoding dropped or assumed."""
    tables = [*results.courses.values(), *results.across.values(), results.comparisons]
    return [
        *(note for curve in results.curves.values() for note in curve.notes),
        *(note for table in tables if table is not None for note in table.attrs["notes"]),
    ]


def decoding_tables(
    results: DecodingResults, more: Mapping[str, Mapping[str, pd.DataFrame]] | None = None
) -> Tables:
    """The CSV files, each with a first column ``group``."""
    curves = results.curves
    by_group = {
        "decoding": {group: curve.table for group, curve in curves.items()},
        "confusion": {
            g: c.confusion.melt(value_name="share", ignore_index=False).reset_index()
            for g, c in curves.items()
        },
        "decoding_time": results.courses,
        "time_matrix": {
            group: matrix.to_dataframe().reset_index() for group, matrix in results.matrices.items()
        },
        "across": results.across,
        "separation_curve": {
            g: c.table.assign(slope=c.slope, limit=c.limit) for g, c in results.separations.items()
        },
        **(more or {}),
    }
    tables = {
        name: pd.concat(parts, names=["group"]).reset_index("group")
        for name, parts in by_group.items()
        if parts
    }
    return tables if results.comparisons is None else tables | {"comparisons": results.comparisons}
