"""Trial and unit tables, made of the vectors that a file keeps beside its data."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array, Floats
from spikeassay.core.limits import MAX_TRIALS
from spikeassay.core.trials import TICKS_PER_SECOND, split_unit, start_column
from spikeassay.io.arrays.layout import leaf, parent
from spikeassay.io.binary import Variables, widened
from spikeassay.io.encoding import to_words

Columns = dict[str, pd.Series]
_TIME_AXIS = re.compile(
    r"t|times?|time(axis|bins|vec|vector)|(bin|time)?(cent(er|re)s|edges)|bintimes"
)
EVENT_NAME = re.compile("time|onset|offset|start|stop|event")


def as_column(values: Array, place: str) -> pd.Series | None:
    """Make a column of a vector of numbers or words, or of cells that hold one each."""
    if values.dtype == object:
        cells = list(values.flat)
        if not all(isinstance(c, np.ndarray) and c.size < 2 for c in cells):
            return None
        kinds = {cell.dtype.kind for cell in cells if cell.size}
        if not kinds or not (kinds <= set("biuf") or kinds == {"U"}):
            return None
        return pd.Series([cell.item() if cell.size else None for cell in cells])
    values = values.ravel()
    if values.dtype.kind in "US":
        return pd.Series([word or None for word in to_words(values.tolist(), place)], dtype="str")
    return pd.Series(widened(values)) if values.dtype.kind in "biuf" else None


def vectors(
    variables: Variables, skip: Collection[str | None], lengths: Collection[int] | None = None
) -> Columns:
    """Load the variables that could be columns, of these lengths or of any."""
    columns = {}
    for name, variable in variables.items():
        if name in skip or variable.kind == "object" or len(variable.lengths) > 1:
            continue
        length = max(variable.lengths, default=1)
        fits = 0 < length <= MAX_TRIALS and (lengths is None or length in lengths)
        if fits and (column := as_column(variable.load(), name)) is not None:
            columns[name] = column
    return columns


def as_table(columns: Columns, index: pd.Index) -> pd.DataFrame:
    """Name each column by its field, or by its whole path where fields share a name."""
    uses = Counter(map(leaf, columns))
    named = {leaf(n) if uses[leaf(n)] == 1 else n: column.array for n, column in columns.items()}
    return pd.DataFrame(named, index=index)


def unit_table(columns: Columns, data: str, n_units: int, first: int) -> pd.DataFrame:
    """Take the vectors with a value a unit. A lone value counts only within the data's struct."""
    home = data.partition(".")[0]
    own = {
        name: column
        for name, column in columns.items()
        if len(column) == n_units and (n_units > 1 or parent(name) == home)
    }
    return as_table(own, pd.RangeIndex(first, first + n_units))


def factor_table(columns: Columns, factors: pd.DataFrame, first: int) -> pd.DataFrame:
    """Make trials of their positions along some axes, and of the vectors that follow those."""
    lengths = factors.max() + 1
    followers = {}
    for name, column in columns.items():
        along = lengths.index[lengths == len(column)]
        if len(along) == 1 and len(column) > 1:
            followers[name] = column.iloc[factors[along[0]].to_numpy()]
    described = as_table(followers, factors.index)
    numbered = factors + first
    if len(lengths) > 1:
        numbered = numbered.rename(
            columns={"trial": "trial_number" if "repeat" in lengths else "repeat"}
        )
    trials = pd.concat(
        [numbered.drop(columns=described.columns, errors="ignore"), described], axis=1
    )
    if "trial" in trials and not trials["trial"].is_unique:
        trials = trials.rename(columns={"trial": "trial_value"})
    return trials if "trial" in trials else trials.assign(trial=trials.index + first)


def event_tables(columns: Columns, n_units: int) -> dict[str, pd.DataFrame]:
    """Group vectors by struct and length, and keep the groups that have event times."""
    groups: dict[tuple[str, int], Columns] = defaultdict(dict)
    for name, column in columns.items():
        groups[parent(name), len(column)][name] = column
    tables = {}
    for (home, length), group in groups.items():
        table = as_table(group, pd.RangeIndex(length))
        numbers = table.select_dtypes("number")
        clocks = [
            name
            for name in numbers.columns
            if numbers[name].dropna().is_monotonic_increasing and numbers[name].nunique() > 1
        ]
        named = [name for name in clocks if EVENT_NAME.search(name.casefold())]
        if (
            named
            or (length > 1 and start_column(table))
            or (clocks and len(group) > 1 and length not in (n_units, 2))
        ):
            tables[home if home and home not in tables else [*named, *clocks, *table][0]] = table
    return tables


def bin_times(columns: Columns, n_bins: int) -> tuple[str, Floats] | None:
    """Find an evenly spaced vector that is named as the time axis, and return bin centres."""
    for name, column in columns.items():
        key, unit = split_unit(leaf(name))
        if not _TIME_AXIS.fullmatch(key) or column.dtype.kind not in "if" or unit == "samples":
            continue
        times = column.to_numpy(np.float64) / TICKS_PER_SECOND[unit or "s"]
        if len(times) not in (n_bins, n_bins + 1) or len(times) < 2:
            continue
        width = (times[-1] - times[0]) / (len(times) - 1)
        # Steps of a second or more are more likely milliseconds or bin numbers.
        if not 0 < width < (np.inf if unit else 1) or np.ptp(np.diff(times)) > 1e-3 * width:
            continue
        centred = len(times) == n_bins and ("cent" in key or abs(times[0] / width % 1 - 0.5) < 0.01)
        return name, times[0] + (np.arange(n_bins) + 0.5 * (not centred)) * width
    return None
