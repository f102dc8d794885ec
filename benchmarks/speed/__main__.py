"""Time spikeassay beside its peers, check that the answers agree, and print the ratios.

    python -m benchmarks.speed [NAME ...]

Everything runs warm on one thread, in CPU seconds, unless its row says otherwise.
"""

import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.timing import HEADER

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"

modules = [module.name for module in pkgutil.iter_modules([Path(__file__).parent])]
print(HEADER)
for name in sys.argv[1:] or [name for name in modules if not name.startswith("_")]:
    for race in import_module(f"benchmarks.speed.{name}").races():
        print(race, flush=True)
