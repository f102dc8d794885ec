import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

# No deadline, because a kernel's first call compiles it.
settings.register_profile("seeded", deadline=None, derandomize=True, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    """Keep each printed sentence on one line, wherever the tests run."""
    monkeypatch.setenv("COLUMNS", "1000")


@pytest.fixture(autouse=True)
def default_strings():
    """Importing mat-io would give pandas 2 the strings of pandas 3, which users do not have."""
    if pd.__version__.startswith("2."):
        pd.set_option("future.infer_string", False)


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's recordings, which cannot be shipped with the tests."""
    folder = os.environ.get("SPIKEASSAY_TEST_DATA")
    if not folder:
        pytest.skip("SPIKEASSAY_TEST_DATA names no folder of real recordings")
    return Path(folder)
