"""Trial and unit tables, made of the vectors that a file keeps beside its data."""

from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from spikeassay.core.arrays import TEXT, Array
from spikeassay.core.limits import MAX_TRIALS
from spikeassay.core.trials import start_column
from spikeassay.io.arrays.cells import Cells, flatten_cells
from spikeassay.io.arrays.columns import split_matrix
from spikeassay.io.arrays.names import COUNTS, EVENT_TIMES, key, leaf, parent
from spikeassay.io.binary import Variables, widened
from spikeassay.io.encoding import to_words

Columns = dict[str, pd.Series]

_WIDEST_LABELS = 32  # columns; a wider matrix with a row a trial holds a signal, not labels


def as_column(values: Array, place: str) -> pd.Series | None:
    """Make a column of a vector of numbers or words, or of cells that hold one each."""
    if values.dtype == object:
        cells = [_innermost(cell) for cell in values.flat]
        if any(cell.size > 1 for cell in cells):
            return None
        kinds = {cell.dtype.kind for cell in cells if cell.size}
        if not kinds or not (kinds <= set("biuf") or kinds == {"U"}):
            return None
        return pd.Series([cell.item() if cell.size else None for cell in cells])
    values = values.ravel()
    if values.dtype.kind in "US":
        return pd.Series([word or None for word in to_words(values.tolist(), place)], dtype=TEXT)
    return pd.Series(widened(values)) if values.dtype.kind in "biuf" else None


def _innermost(cell: object) -> Array:
    while isinstance(cell, np.ndarray) and cell.dtype == object and cell.size == 1:
        cell = cell.flat[0]
    return np.empty(0) if cell is None else np.asanyarray(cell)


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
        if not fits:
            continue
        values = variable.load()
        column = as_column(values, name)
        if column is None and variable.kind == "cells":
            column = _shared_vector(values, name)
        if column is not None:
            columns[name] = column
    return columns


def _shared_vector(cells: Array, place: str) -> pd.Series | None:
    """Return the vector of which every cell has a copy, as ``neurons(i).direction`` may."""
    shapes = {np.shape(cell) for cell in cells.flat}
    if cells.size < 2 or len(shapes) > 1 or sum(n != 1 for n in shapes.pop()) != 1:
        return None
    first, *others = (as_column(np.asanyarray(cell), place) for cell in cells.flat)
    return (
        first
        if first is not None and all(c is not None and first.equals(c) for c in others)
        else None
    )


def matrix_columns(variables: Variables, length: int, skip: Collection[str]) -> Columns:
    """Number the columns of the narrow matrices of labels that have `length` rows."""
    columns: Columns = {}
    for name, matrix in variables.items():
        is_narrow = len(matrix.shape) == 2 and 1 < matrix.shape[1] <= _WIDEST_LABELS
        are_labels = matrix.kind != "object" and name not in skip and not COUNTS.search(key(name))
        if is_narrow and are_labels and matrix.shape[0] == length:
            numbered = [f"{name}_{n + 1}" for n in range(matrix.shape[1])]
            columns |= vectors(split_matrix(matrix, numbered), [])
    return columns


def fields_beside(variables: Variables, name: str, cells: Cells) -> Columns:
    """Load the other fields of nested structs, such as ``s{i}{j}.depth``: a value for each cell."""
    columns = {}
    for other, variable in variables.items():
        if other == name or variable.kind != "cells" or not parent(other) == parent(name) != "":
            continue
        if sum(length != 1 for length in cells.shape) < 2:  # a plain vector
            continue
        field = flatten_cells(variable.load())
        if field is not None and np.array_equal(field.positions, cells.positions):
            values = np.fromiter(field.arrays, object, len(field.arrays))
            if (column := as_column(values, other)) is not None:
                columns[other] = column
    return columns


def with_constant(table: pd.DataFrame, columns: Columns, rows: Array) -> pd.DataFrame:
    """Add the columns that have one value for each row of the table; `rows` says whose each is."""
    for name, column in columns.items():
        groups = column.groupby(rows)
        if leaf(name) not in table and groups.nunique().max() == 1:
            table = table.assign(**{leaf(name): groups.first().reindex(range(len(table))).array})
    return table


def even_step(column: pd.Series) -> float | None:
    """Return the step of a vector that rises evenly."""
    if column.dtype.kind not in "iuf" or len(column) < 2:
        return None
    steps = np.diff(column.to_numpy(np.float64))
    step = float(steps.mean())
    return step if step > 0 and np.ptp(steps) <= 1e-3 * step else None


def as_table(columns: Columns, index: pd.Index) -> pd.DataFrame:
    """Name each column by its field, or by its whole path where fields share a name."""
    uses = Counter(map(leaf, columns))
    named = {leaf(n) if uses[leaf(n)] == 1 else n: column.array for n, column in columns.items()}
    return pd.DataFrame(named, index=index)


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
        named = [name for name in clocks if EVENT_TIMES.search(key(name))]
        if (
            named
            or (length > 1 and start_column(table))
            or (clocks and len(group) > 1 and length not in (n_units, 2))
        ):
            tables[home if home and home not in tables else [*named, *clocks, *table][0]] = table
    return tables
