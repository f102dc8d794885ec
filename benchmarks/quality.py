"""Score `assess` on single sortings, each with networks that never saw its recording.

    python -m benchmarks.quality FOLDER... [--also FOLDER...]

Each FOLDER holds `truth` and one Phy folder a sorter. Those after --also are only trained on.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import roc_auc_score
from spikeinterface.curation import compute_merge_unit_groups

import spikeassay as sa
from benchmarks.speed.quality import analyzer_of
from spikeassay.commands.shared.sortings import read_case
from spikeassay.consensus.sweep.nodes import unit_rows
from spikeassay.consensus.sweep.pairs import TOLERANCE
from training.quality import folder_examples, lengthened, simulated_examples, train_on

PRESETS = ("similarity_correlograms", "temporal_splits", "x_contaminations")  # the first is default


def joined(spikes, pairs):
    """Merge the units that pairs of ids connect, as one would in Phy, less repeated spikes."""
    ends = spikes.units.index.get_indexer(np.ravel(pairs)).reshape(-1, 2).T
    graph = coo_array((np.ones(len(pairs)), tuple(ends)), (spikes.n_units,) * 2)
    n_groups, group = connected_components(graph, directed=False)
    weights = (group == np.arange(n_groups)[:, None]) * spikes.n_spikes
    order = np.lexsort((spikes.times, group[unit_rows(spikes)]))
    times, owner = spikes.times[order], unit_rows(spikes)[order]
    repeated = (np.diff(times) <= TOLERANCE) & (np.diff(owner) != 0) & (np.diff(group[owner]) == 0)
    kept = order[np.append(True, ~repeated)]
    return sa.Spikes.from_events(
        spikes.times[kept],
        group[unit_rows(spikes)][kept],
        amplitudes=spikes.amplitudes[kept],
        templates=np.tensordot(weights / weights.sum(axis=1, keepdims=True), spikes.templates, 1),
        channel_positions=spikes.channel_positions,
        sample_rate=spikes.sample_rate,
    )


def by_prediction(found):
    units = found.units
    return found.spikes.select((units.predicted_accuracy >= 0.5) & (units.duplicate_share <= 0.5))


def by_thresholds(spikes):
    units = sa.consensus.quality(spikes)
    bad = (units.isi_violations_ratio >= 0.5) | (units.presence_ratio <= 0.9)
    return spikes.select(~(bad | (units.amplitude_cutoff >= 0.1)))


def auto_merge_pairs(spikes):
    """What each of SpikeInterface's presets would merge; those that need no traces."""
    with warnings.catch_warnings(action="ignore"):
        analyzer = analyzer_of(spikes, spikes.times.max() + 0.01)
        analyzer.compute(["unit_locations", "template_similarity", "correlograms"])
        return [compute_merge_unit_groups(analyzer, name, resolve_graph=False) for name in PRESETS]


def curations(spikes, networks):
    found, peer = sa.consensus.assess(spikes, networks=networks), auto_merge_pairs(spikes)
    splits = found.pairs.query("kind == 'split'")[["unit_a", "unit_b"]].to_numpy()
    by_all = joined(spikes, [pair for pairs in peer for pair in pairs])
    return {
        "As sorted": spikes,
        "Predicted accuracy of 0.5 or more, no duplicates": by_prediction(found),
        "The same, after merging the likely splits": by_prediction(
            sa.consensus.assess(joined(spikes, splits), networks=networks)
        ),
        "The usual thresholds": by_thresholds(spikes),
        "SpikeInterface's auto-merge, default preset": joined(spikes, peer[0]),
        "SpikeInterface's auto-merge, three presets": by_all,
        "The same, then the usual thresholds": by_thresholds(by_all),
    }


def predictions(spikes, truth, networks, rng):
    score = sa.consensus.score(spikes, truth)
    accuracy, best = score.units.accuracy, score.accuracy.to_numpy().argmax(axis=1)
    matches = accuracy * (spikes.n_spikes + truth.n_spikes[best]) / (1 + accuracy)
    known = {
        "accuracy": accuracy,
        "good": score.units.paired & (accuracy >= 0.8),
        "part": (matches >= 0.9 * spikes.n_spikes) & (accuracy < 0.6),
    }
    for name, given in {
        "Times, amplitudes and templates": spikes,
        "Times and amplitudes": replace(spikes, templates=None),
        "Times alone": replace(spikes, templates=None, amplitudes=None),
        "All three, ten times as long": lengthened(spikes, truth, 10, rng),
    }.items():
        predicted = sa.consensus.assess(given, networks=networks).units.predicted_accuracy
        yield pd.DataFrame(known | {"given": name, "predicted": predicted})


def summary(units):
    sure, parts = units[units.predicted >= 0.9], units[units.part]
    return pd.Series(
        {
            "units": len(units),
            "AUC": roc_auc_score(units.good, units.predicted),
            "error": (units.predicted - units.accuracy).abs().mean(),
            "predicted 0.9+": len(sure),
            "of those below 0.8": (sure.accuracy < 0.8).sum(),
            "parts": len(parts),
            "of those predicted 0.8+": (parts.predicted >= 0.8).sum(),
        }
    )


def held_out(folder, networks):
    named, truth = read_case(folder)
    rng, units, rows = np.random.default_rng(0), [], []
    for spikes in named.values():
        units += predictions(spikes, truth, networks, rng)
        for method, kept in curations(spikes, networks).items():
            score = sa.consensus.score(kept, truth)
            counts = truth.n_units, score.n_units, score.well_detected, score.spurious
            rows.append([method, *counts, score.mean_accuracy * truth.n_units])
    columns = ["method", "neurons", "units", "well detected", "spurious", "mean accuracy"]
    return pd.concat(units).assign(recording=folder.name), pd.DataFrame(rows, columns=columns)


def report(results):
    units, scores = (pd.concat(tables) for tables in zip(*results, strict=True))
    scores = scores.groupby("method", sort=False).sum()
    scores["mean accuracy"] /= scores["neurons"]
    whole = units[units.given == units.given.iloc[0]]
    for table in (
        units.groupby("given", sort=False).apply(summary),
        whole.groupby("recording").apply(summary),
        scores,
    ):
        print(table.to_string(float_format="{:.4g}".format), end="\n\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--also", nargs="*", type=Path, default=[])
    given = parser.parse_args()
    examples = {folder: folder_examples(folder) for folder in [*given.folders, *given.also]}
    simulated, results = simulated_examples(), []
    for folder in given.folders:
        others = [case for other, cases in examples.items() if other != folder for case in cases]
        results.append(held_out(folder, train_on(others + simulated)))
    report(results)
