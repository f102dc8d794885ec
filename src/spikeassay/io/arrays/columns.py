"""Plain matrices whose columns are different quantities, such as a label and an onset."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.core.wording import counted, listed
from spikeassay.io.binary import Variable, Variables

Matrices = dict[str, list[str]]
"""The names of each matrix's columns."""

_LARGEST_COUNT = 200  # whole numbers that stay below this are counts rather than times
_FEWEST_SPIKES = 20  # to tell a column of times from one of ids


def parse_columns(columns: str | Sequence[str] | None) -> Matrices:
    """Split ``"spikes=unit,time;trials=side,onset"`` by matrix. An unnamed matrix is ``""``."""
    if columns is None:
        return {}
    parsed = {}
    for part in (columns if isinstance(columns, str) else ",".join(columns)).split(";"):
        matrix, _, words = part.rpartition("=")
        names = [word.strip() for word in words.split(",")]
        if len(names) < 2 or "" in names or len(set(names)) < len(names):
            raise InputError(f'The columns are "{part}". Name each once, as in side,onset.')
        parsed[matrix.strip()] = names
    return parsed


def name_columns(path: Path, variables: Variables, columns: Matrices) -> tuple[Variables, Matrices]:
    """Split matrices into the vectors that `columns` names; return also the names that fit none."""
    unused = {}
    for matrix, names in columns.items():
        fitting = [
            name
            for name, variable in variables.items()
            if matrix in ("", name) and _is_matrix(variable) and len(names) in variable.shape
        ]
        if len(fitting) > 1:
            named = argument("columns", f"{fitting[0]}={','.join(names)}")
            raise InputError(f"In {path}, {listed(fitting)} all fit. Name one, as in {named}.")
        if not fitting:
            unused[matrix] = names
            continue
        whole = variables[fitting[0]]
        variables = {name: v for name, v in variables.items() if name != fitting[0]}
        variables |= split_matrix(whole, [f"{fitting[0]}.{name}" for name in names])
    return variables, unused


def refuse_unused(path: Path, columns: Matrices) -> None:
    """Refuse column names that found no matrix."""
    for matrix, names in columns.items():
        called = f' "{matrix}"' if matrix else ""
        raise InputError(
            f"Neither {path} nor its trials hold a plain matrix{called} with "
            f"{counted(len(names), 'column')}. Mend {argument('columns')}, or leave it out."
        )


def split_matrix(matrix: Variable, names: Sequence[str]) -> Variables:
    """Make a vector of each column or, if only they are as many as the names, of each row."""
    axis = int(matrix.shape[1] == len(names))
    shape = (matrix.shape[1 - axis],)
    return {
        name: Variable(shape, matrix.kind, partial(_take, matrix, place, axis))
        for place, name in enumerate(names)
    }


def spike_columns(matrix: Variable) -> list[str]:
    """Name the columns of a matrix with a row a spike, the likeliest way first; or in no way."""
    if len(matrix.shape) != 2 or min(matrix.shape) not in (2, 3) or matrix.kind != "numbers":
        return []
    if max(matrix.shape) < _FEWEST_SPIKES:
        return []
    values = matrix.load()
    columns = values.T if values.shape[0] > values.shape[1] else values
    n_values = [len(np.unique(column)) for column in columns]
    *ids, time = np.argsort(n_values, kind="stable")
    are_ids = all(
        (columns[i] == np.round(columns[i])).all() and n_values[i] <= n_values[time] / 2
        for i in ids
    )
    are_counts = not (columns[time] % 1).any() and columns[time].max() < _LARGEST_COUNT
    if not are_ids or are_counts:
        return []
    # There are usually fewer units than trials.
    orders = [["unit"], ["trial"]] if len(ids) == 1 else [["unit", "trial"], ["trial", "unit"]]
    roles = [dict(zip([*ids, time], [*order, "time"], strict=True)) for order in orders]
    return [",".join(role[place] for place in sorted(role)) for role in roles]


def _is_matrix(variable: Variable) -> bool:
    return len(variable.shape) == len(variable.lengths) == 2 and variable.kind != "object"


def _take(matrix: Variable, place: int, axis: int) -> Array:
    return np.asarray(matrix.load().take(place, axis))
