"""The examples in docs/architecture.md are all that a new analysis and a new format take."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

import spikeassay as sa

PAGE = Path(__file__).parents[1] / "docs" / "architecture.md"


def test_the_examples_add_a_command_that_reads_a_new_format(tmp_path):
    package = shutil.copytree(Path(sa.__file__).parent, tmp_path / "spikeassay")
    examples = re.findall(r'^```py title="(.*?)"\n(.*?)^```', PAGE.read_text("utf-8"), re.M | re.S)
    for name, code in examples:
        path = package / name
        old = path.read_text("utf-8") if path.exists() else ""
        if name == "io/formats.py":
            path.write_text(old.replace("FORMATS = (", f"FORMATS = ({code.strip()},"), "utf-8")
        else:
            path.write_text(old + code, "utf-8")
    # Three spikes on each odd trial, and none on the even ones.
    spikes = [trial + lag for trial in range(1, 40, 2) for lag in (0.1, 0.2, 0.3)]
    (tmp_path / "a.trains").write_text(json.dumps({"cell": spikes}))
    trials = pd.DataFrame({"start_time": range(40), "side": ["left", "right"] * 20})
    trials.to_csv(tmp_path / "trials.csv", index=False)
    words = "ranges a.trains --trials trials.csv --label side --window 0 0.5 --out out"
    said = subprocess.check_output(
        [sys.executable, "-m", "spikeassay", *words.split()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        text=True,
    )
    assert "The widest range is 3.0 spikes." in said
    assert sa.load(tmp_path / "out").ranges["p_value"].item() == 0.001
    assert "We took the range" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_no_text_column_has_a_type_that_pandas_2_takes_for_numpys():
    as_type = re.compile(r'(astype\(|dtypes?\(|dtype ?[=!]=? ?|dtype in \(|fromkeys\(.*, )"str"')
    modules = Path(sa.__file__).parent.rglob("*.py")
    unfit = [path.name for path in modules if as_type.search(path.read_text("utf-8"))]
    assert not unfit, 'use core.arrays.TEXT for "str"'
