"""What Phy is given to curate with, and what is read back after splits and merges."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spikeassay as sa
from spikeassay.commands.main import main

pytestmark = pytest.mark.filterwarnings("ignore:::phylib")

TRUTH = sa.simulate.neurons(6, 20, rate=8)
SHANKS = np.arange(len(TRUTH.channel_positions)) // 4


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load_in_phy(folder):
    return pytest.importorskip("phylib.io.model").load_model(Path(folder, "params.py"))


def curate(folder):
    """Split a twentieth off unit 0 and merge 1 with 2. As in Phy, each copies a parent's rows."""
    model = load_in_phy(folder)
    old = model.spike_clusters
    small, large, joined = new = old.max() + np.array([1, 2, 3])
    clusters = np.select([old == 0, np.isin(old, [1, 2])], [large, joined], old)
    clusters[np.flatnonzero(old == 0)[::20]] = small
    model.save_spike_clusters(clusters)
    parents = {unit: unit for unit in set(clusters)} | {small: 0, large: 0, joined: 1}
    for name, values in model.metadata.items():
        model.save_metadata(name, {int(c): values[p] for c, p in parents.items() if p in values})
    model.close()
    return list(new)


@pytest.fixture
def measured():
    table = {"firing_rate": TRUTH.n_spikes / 25, "num_spikes": TRUTH.n_spikes, "grade": 3}
    table |= {"snr": np.arange(6) + 4.5, "area": "V1", "curation": "good"}
    sa.io.write_phy(replace(TRUTH, units=pd.DataFrame(table)), "phy")
    return sa.read("phy").spikes.units


def test_inherited_measures_are_recomputed_or_blank(measured):
    new = curate("phy")
    recording = sa.read("phy")
    units, n_spikes = recording.spikes.units, recording.spikes.n_spikes
    assert_allclose(units["firing_rate"], n_spikes / 25)
    assert_array_equal(units["num_spikes"], n_spikes)
    assert units["snr"].isna().tolist() == units.index.isin(new).tolist()
    assert units.loc[new, ["area", "grade", "curation"]].eq(["V1", 3, "good"]).all(axis=None)
    pd.testing.assert_frame_equal(units.drop(new), measured.loc[3:], check_index_type=False)
    assert "Left blank: snr." in " ".join(recording.notes)
    pd.DataFrame({"start_time": range(10)}).to_csv("trials.csv", index=False)
    active = sa.read("phy", trials="trials.csv", where="firing_rate>1").spikes.units
    assert units.index.difference(active.index).tolist() == new[:1]


def test_measures_taken_after_the_curation_are_kept(measured):
    new = curate("phy")
    later = pd.DataFrame({"snr": [2.5, 7.5, 6.5], "isi": 0.0, "drift": 1.5}, new)
    later[["snr"]].to_csv("phy/cluster_snr.tsv", sep="\t", index_label="cluster_id")
    later[["isi", "drift"]].to_csv("phy/cluster_metrics.csv", index_label="cluster_id")
    assert_array_equal(sa.read("phy").spikes.units.loc[new, later.columns], later)


def test_a_sorters_own_merges_and_ids_with_gaps_change_nothing(measured):
    np.save("phy/spike_templates.npy", np.arange(TRUTH.times.size) % 9)
    pd.testing.assert_frame_equal(sa.read("phy").spikes.units, measured)
    sa.io.write_phy(replace(TRUTH, units=measured).select([1, 5]), "gaps")
    assert sa.read("gaps").spikes.units["snr"].tolist() == [5.5, 9.5]


def test_the_most_similar_template_is_the_same_neurons():
    shifted = 0.5 * np.roll(TRUTH.templates[2], 5, axis=0)
    templates = np.concatenate([TRUTH.templates[:4], [shifted, 0 * shifted]])
    sa.io.write_phy(replace(TRUTH, templates=templates), "phy")
    similar = load_in_phy("phy").similar_templates
    assert_allclose(similar.diagonal(), [1, 1, 1, 1, 1, 0], atol=1e-5)
    assert_allclose(similar[[2, 4], [4, 2]], 1, atol=0.01)
    unit = TRUTH.templates[:4] / np.linalg.norm(TRUTH.templates[:4], axis=(1, 2), keepdims=True)
    plain = [np.einsum("atc,btc->ab", unit, np.roll(unit, lag, axis=1)) for lag in range(-8, 9)]
    assert_allclose(similar[:4, :4], np.max(plain, axis=0), atol=0.01)


def write_raw(rng):
    """Write the true neurons in noise of 5, with the channels in reverse order."""
    data = rng.normal(0, 5, (610_000, SHANKS.size)).astype(np.float32)
    for template, train in zip(TRUTH.templates, TRUTH.trains(), strict=True):
        for sample in np.rint(train * 30_000).astype(int):
            data[max(sample - 30, 0) : sample + 60] += template[max(30 - sample, 0) :]
    data[:, ::-1].tofile("raw.bin")
    columns, positions = np.arange(SHANKS.size)[::-1], TRUTH.channel_positions
    paths = (Path("raw.bin").resolve(),)
    return data, sa.io.RawBinary(paths, *data.shape, "float32", 0, True, columns, positions)


def test_features_are_the_spikes_projections_as_phy_reads_them(rng):
    data, raw = write_raw(rng)
    sa.io.write_phy(TRUTH, "phy", raw=raw, features=True)
    model = load_in_phy("phy")
    spikes = np.flatnonzero((model.spike_samples > 30) & (model.spike_clusters == 3))
    peak = np.abs(TRUTH.templates).max(axis=1).argmax(axis=1)
    assert_array_equal(model.sparse_features.cols[:, 0], peak)
    rows = model.spike_samples[:, None] + np.arange(-30, 60)
    on_peak = data[rows.clip(0), peak[model.spike_templates, None]].astype(float)
    components = np.linalg.svd(on_peak, full_matrices=False)[2][:3]
    channels = np.arange(SHANKS.size)
    expected = np.einsum("stc,pt->scp", data[rows[spikes]], components)
    assert_allclose(np.abs(model.get_features(spikes, channels)), np.abs(expected), atol=0.05)
    model.close()


def test_a_merge_can_be_curated_and_read_again(rng):
    _, raw = write_raw(rng)
    for name, spikes in zip("abc", sa.simulate.sortings(TRUTH), strict=True):
        shanks = SHANKS if name == "b" else None
        sa.io.write_phy(replace(spikes, channel_shanks=shanks), name, raw=raw)
    assert not main(["merge", "a", "b", "c", "--out", "m"])
    model = load_in_phy("m")
    assert_array_equal(model.channel_shanks, SHANKS)
    assert model.features.shape == (model.n_spikes, SHANKS.size, 3)
    own = SHANKS[model.sparse_features.cols[:, :4]]
    assert (own == own[:, :1]).all()
    model.close()
    new = curate("m")
    spikes = sa.read("m").spikes
    assert_allclose(spikes.units["firing_rate"], spikes.n_spikes / (610_000 / 30_000), rtol=1e-4)
    inherited = spikes.units.drop(columns="firing_rate")
    assert inherited.loc[new].isna().all(axis=None)
    assert inherited.drop(new)[["predicted_accuracy", "sources"]].notna().all(axis=None)
    assert not main(["merge", "a", "b", "--no-features", "--out", "plain"])
    assert not list(Path("plain").glob("pc_*"))
