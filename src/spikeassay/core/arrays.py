"""Names for the array types that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Seed: TypeAlias = int | np.random.Generator | None

# What pandas 3 calls "str". Under that name pandas 2 would turn a missing value into "nan".
TEXT = pd.StringDtype(na_value=np.nan)
