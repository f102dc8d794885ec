"""The peer of `spikeassay analyze`: the same job from pynapple, infomeasure and scikit-learn.

python benchmarks/glued_analysis.py FILE.nwb LABEL
"""

import json
import sys

import infomeasure
import numpy as np
import pynapple as nap
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score

rng = np.random.default_rng(0)
file = nap.load_file(sys.argv[1])
trials = file["trials"]
labels = np.unique(trials[sys.argv[2]], return_inverse=True)[1]
counts = np.asarray(file["units"].count(ep=trials).values, int)

p_values = []
for unit in counts.T:
    bits = [
        infomeasure.mutual_information(unit, order, approach="discrete", base=2)
        for order in [labels, *(rng.permutation(labels) for _ in range(100))]
    ]
    p_values.append(np.mean(np.array(bits) >= bits[0]))

decoder = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1)
folds = StratifiedKFold(5, shuffle=True, random_state=0)
n_units = counts.shape[1]
accuracy = [
    np.mean(
        [
            cross_val_score(decoder, counts[:, rng.permutation(n_units)[:size]], labels, cv=folds)
            for _ in range(20)
        ]
    )
    for size in (1, 2, 4, 8, 16, 32, n_units)
]
print(json.dumps({"spikes": int(counts.sum()), "accuracy": accuracy[-1], "p": p_values}))
