import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import spikeassay as sa
from spikeassay.commands.main import main

FLIES = sa.simulate.fly_tables()
FRACTIONS = [own.pear / 100 for _, own in FLIES.groupby("strain")]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FLIES.sample(frac=1, random_state=0).to_csv("flies.csv")
    for strain, own in FLIES.groupby("strain"):
        np.savetxt(f"{strain}.txt", own[["pear", "apple"]], fmt="%16.7e")


@pytest.mark.parametrize(
    "words", ["flies.csv", "flies1.txt flies2.txt flies3.txt --names pear apple"]
)
def test_results_folder(tmp_path, words):
    assert main(["indices", *words.split(), "--out", "out"]) == 0
    assert {"figure.svg", "report.html", "run.json", "pairs.csv"} < {
        path.name for path in (tmp_path / "out").iterdir()
    }
    rows = pd.read_csv("out/indices.csv")
    np.testing.assert_allclose(rows.pear_fraction, rows.pear / 100)
    np.testing.assert_allclose(pd.read_csv("out/groups.csv")["mean"], np.mean(FRACTIONS, axis=1))
    expected = [stats.kruskal(*FRACTIONS).pvalue, stats.f_oneway(*FRACTIONS).pvalue]
    np.testing.assert_allclose(pd.read_csv("out/tests.csv").p_value, expected)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("flies1.txt", "A test needs two groups"),
        ("flies1.txt flies3.txt", "Mann-Whitney"),
        ("flies.csv --index ratio --out out", "The ratio is infinite in 6 rows"),
    ],
)
def test_printed(capsys, words, said):
    assert main(["indices", *words.split()]) == 0
    assert said in capsys.readouterr().out


def test_remarks_are_not_taken_for_groups():
    FLIES.assign(remarks=["", "wet", "late"] * 20, state="checked").to_csv(
        "remarks.csv", index=False
    )
    assert main(["indices", "remarks.csv", "--out", "out"]) == 0
    assert pd.read_csv("out/groups.csv").group.tolist() == ["flies1", "flies2", "flies3"]


def test_columns_are_matched_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("pear,apple\n9,1\n7,3\n0,0\n")
    (tmp_path / "b.csv").write_text("Apple;Pear\n1;9\n3;7\n")
    assert main(["indices", "a.csv", "b.csv", "--out", "out"]) == 0
    assert pd.read_csv("out/groups.csv")["mean"].tolist() == [0.8, 0.8]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("9 1\n8 -2\n", "line 2"),
        ("9 1\n8 2\n7 x\n", 'found "x"'),
        ("\t1\n8\t2\n7\t3\n", "starts with a blank"),
        ("9O 1\n8 2\n7 3\n", "neither two counts"),
        ("tube,pear,apple\n1,9,1\n2,8,2\n", "--columns"),
        ("sex,strain,pear,apple\nf,a,9,1\nf,a,8,2\n", "--group"),
        ("0 0\n0 0\n", "No row"),
    ],
)
def test_bad_tables_are_refused(tmp_path, capsys, text, said):
    (tmp_path / "bad.txt").write_text(text)
    assert main(["indices", "bad.txt"]) == 2
    assert said in capsys.readouterr().err


def test_the_figure_shows_every_row_and_each_mean():
    index = sa.tuning.count_index(FLIES.pear, FLIES.apple)
    ax = sa.report.plot_indices(index, FLIES.strain, ax=Figure().add_subplot())
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], np.mean(FRACTIONS, axis=1))
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), index)


@pytest.mark.parametrize(
    ("options", "source", "p"),
    [([], "9,999 permutations", 2 / 20), (["--permutations", "0"], "chi-square", 0.0495)],
)
def test_small_groups_are_permuted_unless_told_not_to(tmp_path, options, source, p):
    (tmp_path / "a.txt").write_text("1 9\n2 8\n3 7\n")
    (tmp_path / "b.txt").write_text("7 3\n8 2\n9 1\n")
    assert main(["indices", "a.txt", "b.txt", *options, "--out", "out"]) == 0
    test = pd.read_csv("out/tests.csv").iloc[0]
    assert (test.p_from, test.p_value) == (source, pytest.approx(p, rel=0.1))
    assert "Hesterberg" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
