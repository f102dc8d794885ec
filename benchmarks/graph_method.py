"""The graph method's scores, each recording judged by classifiers that never saw it.

    python -m benchmarks.graph_method FOLDER

FOLDER holds a folder a recording, each with `truth` and one Phy folder a sorter.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import spikeassay as sa
from spikeassay.consensus import graph_method as gm

CLUSTERINGS = ("svm", "kmeans", "affinity", "hdbscan")
CHOOSERS = ("svm", "bayes", "qda")


def read_case(folder):
    sortings = {
        path.name: sa.read(path).spikes for path in sorted(folder.iterdir()) if path.is_dir()
    }
    truth = sortings.pop("truth")
    return sortings, truth, gm.build_graph(sortings, truth=truth)


def step_scores(graph, classifiers):
    edges, examples = graph.edges.dropna(subset="same"), gm.node_examples(graph)
    right = (gm.edge_decision(edges, classifiers) > 0) == edges["same"]
    yield "Edges, SVM", right.mean()
    yield "Edges, calling all good", edges["same"].mean()
    sizes = graph.nodes["sorting"].value_counts().to_numpy()
    n_pairs = (sizes.sum() ** 2 - (sizes**2).sum()) / 2
    known = graph.nodes[graph.nodes["neuron"] >= 0]
    together, within = (known.groupby(by).size() ** 2 for by in ("neuron", ["neuron", "sorting"]))
    unswept = (together.sum() - within.sum()) / 2 - edges["same"].sum()
    yield "Edges, SVM, over all pairs", 1 - ((~right).sum() + unswept) / n_pairs
    for method in CLUSTERINGS:
        clusters = gm.find_clusters(graph, classifiers, method=method)
        yield f"Clusters, {method}", gm.cluster_score(clusters, graph.nodes["neuron"])
    for chooser in CHOOSERS:
        right = (gm.node_decision(examples, classifiers, chooser=chooser) > 0) == examples["best"]
        yield f"Nodes, {chooser}", np.average(right, weights=examples["weight"])
    yield "Nodes, calling all best", np.average(examples["best"], weights=examples["weight"])


def choices(graph, classifiers):
    """The nodes that each variant keeps. The truth in a step's place shows what it loses."""
    clusters = {m: gm.find_clusters(graph, classifiers, method=m) for m in CLUSTERINGS}
    clusters["truth"] = graph.nodes["neuron"].to_numpy()
    variants = [("svm", c) for c in CHOOSERS] + [(m, "qda") for m in clusters if m != "svm"]
    for method, chooser in variants:
        yield method, chooser, gm.best_nodes(graph, clusters[method], classifiers, chooser=chooser)
    for method in ("svm", "truth"):
        best = graph.nodes["accuracy"].groupby(clusters[method]).idxmax()
        yield method, "truth", best.drop(-1, errors="ignore").to_numpy()


def final_scores(sortings, truth, graph, classifiers):
    for method, chooser, rows in choices(graph, classifiers):
        chosen = graph.nodes.iloc[rows]
        trains = [sortings[row.sorting].train(row.unit) for row in chosen.itertuples()]
        found = sa.consensus.score(sa.Spikes.from_trains(trains), truth)
        total = found.mean_accuracy * truth.n_units
        yield f"{method} | {chooser}", (found.n_units, found.well_detected, found.spurious, total)


def main(folder):
    cases = [read_case(path.parent) for path in sorted(Path(folder).glob("*/truth"))]
    steps, finals = defaultdict(list), defaultdict(list)
    for case in cases:
        classifiers = gm.fit_graphs([other[2] for other in cases if other is not case])
        for name, value in step_scores(case[2], classifiers):
            steps[name].append(value)
        for name, values in final_scores(*case, classifiers):
            finals[name].append(values)
    n_neurons = sum(case[1].n_units for case in cases)
    print(f"{len(cases)} recordings, {n_neurons} neurons\n\n| Step | Mean | Range |\n|---|---|---|")
    for name, values in steps.items():
        print(f"| {name} | {np.mean(values):.3f} | {min(values):.3f} to {max(values):.3f} |")
    print("\n| Clusters | Chooser | Units | Well detected | Spurious | Mean accuracy |")
    print("|---" * 6 + "|")
    for name, values in finals.items():
        units, well, spurious, total = np.sum(values, axis=0)
        print(f"| {name} | {units:.0f} | {well:.0f} | {spurious:.0f} | {total / n_neurons:.3f} |")


if __name__ == "__main__":
    main(sys.argv[1])
