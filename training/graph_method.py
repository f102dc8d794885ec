"""Refit the graph method's classifiers in the model that comes with the package.

    python -m training.graph_method FOLDER...

The folders are as for `retrain.py`. The default method's networks stay as they are.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from spikeassay.consensus import graph_method
from spikeassay.consensus.learned.model import shipped_model
from training.retrain import MODEL, cases_of

if __name__ == "__main__":
    classifiers = graph_method.fit(cases_of(sorted(map(Path, sys.argv[1:]))))
    np.savez_compressed(MODEL, **replace(shipped_model(), classifiers=classifiers).to_arrays())
