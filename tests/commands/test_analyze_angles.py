from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("options", ["", "--control side"])
def test_the_report_counts_by_q_and_says_that_a_narrow_width_is_a_limit(rng, run, options):
    angles = np.tile(np.arange(8) * 45, 10)
    counts = rng.poisson(2 + 20 * 0.5 ** (((angles[:, None] - [100, 170, 235]) / 18) ** 2))
    table = pd.DataFrame(counts).add_prefix("unit_")
    table.assign(angle=angles, side=rng.choice(["left", "right"], 80)).to_csv("t.csv", index=False)
    said = run("analyze t.csv --label angle --period 360 --out out", options)
    assert pd.read_csv("out/units.csv").direction_q.lt(0.05).all()
    assert "Direction selectivity is significant in 3 of 3" in said
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "Half-width at most 26.5" in page
    assert ("Means are adjusted" in page) == bool(options)
