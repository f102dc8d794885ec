import io
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from spikeassay import InputError, Spikes, report, simulate
from spikeassay.consensus import graph_method as gm
from spikeassay.consensus import merge
from spikeassay.consensus.graph_method import classifiers as plain


def case(seed):
    truth = simulate.neurons(25, 130, rate=6, rng=seed)
    return simulate.sortings(truth, 4, rng=seed), truth


def bare(spikes):
    return replace(spikes, templates=None, amplitudes=None)


@pytest.fixture(scope="module")
def classifiers():
    file = io.BytesIO()
    np.savez(file, **gm.fit([case(seed) for seed in range(3)]))
    file.seek(0)
    return dict(np.load(file, allow_pickle=False))


@pytest.fixture(scope="module")
def graph():
    sortings, truth = case(9)
    return gm.build_graph(sortings, truth=truth)


@pytest.mark.parametrize("method", ["svm", "kmeans", "affinity", "hdbscan"])
def test_clusters_are_the_true_neurons(graph, classifiers, method):
    clusters = gm.find_clusters(graph, classifiers, method=method)
    assert gm.cluster_score(clusters, graph.nodes["neuron"]) > 0.7


@pytest.mark.parametrize("chooser", ["qda", "svm", "bayes"])
@pytest.mark.parametrize("n_bare", [0, 2, 4])
def test_chosen_nodes_beat_their_clusters(graph, classifiers, chooser, n_bare):
    sortings, _ = case(9)
    own = gm.build_graph([*map(bare, sortings[:n_bare]), *sortings[n_bare:]])
    chosen = gm.best_nodes(own, gm.find_clusters(own, classifiers), classifiers, chooser=chooser)
    assert 20 <= chosen.size <= 28
    typical = graph.nodes.query("neuron >= 0").groupby("neuron")["accuracy"].mean().mean()
    assert graph.nodes["accuracy"][chosen].mean() > typical + 0.04


def test_scale_and_order_change_nothing(graph):
    sortings = [
        replace(s, templates=s.templates * 2.0**i, amplitudes=s.amplitudes / 4.0**i)
        for i, s in enumerate(case(9)[0][::-1])
    ]
    other = gm.build_graph(sortings)
    for table, features in (("nodes", gm.NODE_FEATURES), ("edges", gm.EDGE_FEATURES)):
        found, expected = (getattr(g, table)[list(features)] for g in (other, graph))
        pd.testing.assert_frame_equal(found, expected)


def test_classifiers_fitted_without_templates_take_sortings_with_them(graph):
    sortings, truth = case(0)
    classifiers = gm.fit([(list(map(bare, sortings)), truth)])
    assert gm.cluster_score(gm.find_clusters(graph, classifiers), graph.nodes["neuron"]) > 0.7


def test_plain_arrays_predict_as_scikit_learn_does(rng, monkeypatch):
    monkeypatch.setattr(plain, "_RIDGE", 0)
    x, weights = rng.normal(size=(300, 3)), rng.uniform(0.2, 2, 300)
    good = x[:, 0] ** 2 + x[:, 1] + rng.normal(0, 0.5, 300) > 1
    svm = plain.fit_svm(x, good, weights, np.arange(300))
    peer = SVC(C=float(svm["c"]), gamma=float(svm["gamma"])).fit(x, good, sample_weight=weights)
    np.testing.assert_allclose(plain._svm_decision(x, svm), peer.decision_function(x), atol=0.01)
    bayes = plain.fit_gaussians(x, good, weights, naive=True)
    peer = GaussianNB().fit(x, good, sample_weight=weights).predict_joint_log_proba(x)
    np.testing.assert_allclose(plain._log_odds(x, bayes), np.diff(peer).ravel(), atol=1e-6)
    qda = plain.fit_gaussians(x, good, np.ones(300), naive=False)
    peer = QuadraticDiscriminantAnalysis().fit(x, good).decision_function(x)
    np.testing.assert_allclose(plain._log_odds(x, qda), peer, rtol=0.03, atol=0.05)


def test_cluster_score_by_hand():
    assert gm.cluster_score([5, 5, 2, 2, -1], [0, 0, 1, 1, -1]) == 1
    assert gm.cluster_score([0, 0, 0, 0], [0, 0, 1, 1]) == 0.25
    assert gm.cluster_score([0, 0, -1, 1, 1, 1], [0, 0, 0, 1, 1, -1]) == pytest.approx(2 / 3)


def test_z_scores_by_hand():
    nodes = pd.DataFrame(0.1, range(6), gm.NODE_FEATURES).assign(firing_rate=[1, 3, 9, 1, 2, 3])
    z = gm.z_scores(gm.Graph(nodes, pd.DataFrame()), [0, 0, -1, 1, 1, 1])
    np.testing.assert_allclose(z["firing_rate"], [-1, 1, -(1.5**0.5), 0, 1.5**0.5])
    assert (z["contamination"] == 0).all()


def test_weighting():
    np.testing.assert_allclose(gm.weighting([0.9, 0.899, 0.3], 0.9), [5, 0, 1], atol=1e-3)
    notch = 1 / 5 - 0.5493 * 0.05
    literal = gm.weighting([0, notch, 1], 1, form="literal")
    np.testing.assert_allclose(literal, [1 / 4, 0, 9 / 4], atol=1e-3)


def test_bad_input_is_named(graph, classifiers):
    with pytest.raises(InputError, match="no clustering"):
        gm.find_clusters(graph, classifiers, method="louvain")
    with pytest.raises(InputError, match="no classifiers"):
        gm.find_clusters(graph, {})
    with pytest.raises(InputError, match="Too few true neurons"):
        gm.fit([(case(0)[0], Spikes.from_trains([[1.0, 2.0]]))])
    assert gm.best_nodes(graph, np.full(len(graph.nodes), -1), classifiers).size == 0


def test_figures_show_the_data(graph, classifiers):
    axes = Figure().subplots(4)
    examples = gm.node_examples(graph)
    report.plot_feature_distribution(graph.edges, "similarity", graph.edges["same"], ax=axes[0])
    assert axes[0].lines[1].get_ydata()[::2].sum() == pytest.approx(1)
    report.plot_feature_correlations(graph.nodes[list(gm.NODE_FEATURES)], ax=axes[1])
    np.testing.assert_allclose(axes[1].images[0].get_array()[0, 0], 1)
    decision = partial(gm.node_decision, classifiers=classifiers)
    plane = ("quality_score", "firing_rate")
    report.plot_decision_boundary(examples, plane, examples["best"], decision, ax=axes[2])
    x, y = axes[2].collections[0].get_paths()[0].vertices.T
    on_it = pd.DataFrame(examples.median().to_dict() | dict(zip(plane, (x, y), strict=True)))
    np.testing.assert_allclose(decision(on_it), 0, atol=0.02)
    report.plot_cluster_sizes([0, 0, 1, 1, -1], [0, 0, 0, 1, 1], ax=axes[3])
    assert [line.get_ydata()[::2].tolist() for line in axes[3].lines] == [[0, 2, 0], [0, 1, 1]]


def test_one_mixed_unit_does_not_fuse_two_neurons(classifiers, rng):
    trains = simulate.neurons(2, 200, rate=8, rng=4).trains()
    sortings = [
        Spikes.from_trains([t[rng.random(t.size) < 0.95] for t in trains]) for _ in range(8)
    ]
    graph = gm.build_graph([*sortings, Spikes.from_trains([np.concatenate(trains)])])
    always_good = {**classifiers, "edge/times/bias": np.array(1e6)}
    assert set(gm.find_clusters(graph, always_good)) == {0, 1}


def by_size(graph):
    return graph.nodes.set_index("n_spikes")


def test_fragments_support_a_whole_neuron_but_neurons_not_a_mixture():
    one, other = np.arange(1000) / 10, np.arange(500) / 5 + 0.03
    drift = gm.build_graph({"whole": [one], "cut": [one[:400], one[400:]]})
    np.testing.assert_allclose(by_size(drift)["support"][[1000, 600, 400]], [1, 0.6, 0.4])
    np.testing.assert_allclose(np.sort(drift.edges["time_overlap"]), [0.4, 0.6])
    mixed = gm.build_graph({"mix": [np.sort(np.r_[one, other])], "a": [one, other], "b": [one]})
    found = by_size(mixed).loc[[1500, 500], ["support", "best_support"]]
    np.testing.assert_allclose(found, [[2 / 3, 2 / 3], [1 / 6, 1 / 3]], atol=0.01)
    edge = mixed.edges.query("coincidences == 500")[["smaller_support", "larger_support"]]
    np.testing.assert_allclose(edge, [[1 / 6, 2 / 3]], atol=0.01)


@pytest.mark.parametrize("chooser", ["qda", "svm", "bayes"])
def test_the_largest_unit_loses_to_those_that_agree(chooser, rng):
    # At this rate the stray spikes break no refractory period, and so look like a better unit.
    train = np.arange(300) + rng.uniform(0, 0.4, 300)
    sortings = [[train[rng.random(300) < 0.97]] for _ in range(3)]
    sortings.append([np.sort(np.r_[train, np.arange(300) + rng.uniform(0.5, 0.9, 300)])])
    (kept,) = merge(sortings, method="graph", chooser=chooser).spikes.n_spikes
    assert 280 <= kept <= 300


def test_units_that_barely_agree_are_no_cluster(classifiers):
    neuron, noise = np.arange(1000) / 10, np.arange(1000) / 10 + 0.03
    graph = gm.build_graph([[neuron, noise], [neuron[1:], noise[::5]]])
    always_good = {**classifiers, "edge/times/bias": np.array(1e6)}
    clusters = gm.find_clusters(graph, always_good)
    assert len(graph.edges) == 2
    assert sorted(graph.nodes["n_spikes"][clusters >= 0]) == [999, 1000]
