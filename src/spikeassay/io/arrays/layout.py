"""Which variable of a Matlab or NumPy file holds the data, and what its axes are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Ints
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.trials import split_unit
from spikeassay.core.wording import counted, listed
from spikeassay.io.binary import Variable, Variables

_SYNONYMS = {
    **dict.fromkeys(("units", "neuron", "neurons", "cell", "cells", "cluster", "clusters"), "unit"),
    **dict.fromkeys(("times", "bin", "bins"), "time"),
    "trials": "trial",
    "spikes": "spike",
}
_SPIKE_NAME = re.compile(r"(spikes?|spk)(times?|ts|trains?)?$|^(st|ts)$")
_UNIT_ID_NAME = re.compile(r"(spikes?|spk)?(clu|clusters?|units?|neurons?|cells?)(ids?)?")
_COUNT_NAME = re.compile("count|rate|resp|spik|spk|raster|psth")


class UnsettledError(InputError):
    """The file does not say enough; `guess` holds the options of `read` that probably fit."""

    def __init__(self, message: str, guess: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.guess = guess or {}


@dataclass(frozen=True, eq=False)
class Cells:
    """Nested cells laid flat: each vector, and its position along every axis."""

    vectors: list[Array]
    positions: Ints
    shape: tuple[int, ...]


def flatten_cells(cells: Array) -> Cells | None:
    """Walk ``a{i}{j, k}`` down to its vectors of numbers; None if it holds anything else."""
    items, positions = [cells], np.zeros((1, 0), np.int64)
    while any(item.dtype == object for item in items):
        filled = [row for row, item in enumerate(items) if item.size]
        items = [items[row] for row in filled]
        if not items or any(item.dtype != object for item in items):
            return None
        if len({item.ndim for item in items}) > 1:
            return None
        # Rows and columns are mixed freely in Matlab.
        if all(item.ndim == 2 and 1 in item.shape for item in items):
            items = [item.ravel() for item in items]
        inner = np.vstack([np.indices(item.shape).reshape(item.ndim, -1).T for item in items])
        outer = positions[filled].repeat([item.size for item in items], axis=0)
        positions = np.hstack([outer, inner])
        items = [cell for item in items for cell in item.flat]
        if not all(isinstance(item, np.ndarray) for item in items):
            return None
    if any(v.size and (v.dtype.kind not in "iuf" or v.size not in v.shape) for v in items):
        return None
    return Cells([v.ravel() for v in items], positions, tuple((positions.max(0) + 1).tolist()))


def leaf(name: str) -> str:
    """The last part of a struct path."""
    return name.rpartition(".")[2]


def parent(name: str) -> str:
    """The struct that holds a variable; empty at the top of the file."""
    return name.rpartition(".")[0]


def unit_id_variable(variables: Variables, times: str) -> str | None:
    """Find the variable that gives the unit of each spike in a vector of times."""
    return next(
        (
            name
            for name, variable in variables.items()
            if variable.lengths == variables[times].lengths
            and variable.kind in ("numbers", "text")
            and name != times
            and _UNIT_ID_NAME.fullmatch(split_unit(leaf(name))[0])
        ),
        None,
    )


def choose_variable(
    path: Path, variables: Variables, chosen: str | None, axes: Sequence[str] | None
) -> str:
    """Return the variable that was named, or else the only one that could be meant."""
    if chosen is not None:
        name = find_name(chosen, variables, what="variable")
        if variables[name].kind in ("text", "object") or 0 in variables[name].shape:
            raise InputError(
                f"{path}: {name} is {summary(variables[name])}. Name an array of numbers or a "
                "cell array; convert a table with table2array, and strings with cellstr."
            )
        return name
    ranked = sorted(
        ((rank, name) for name in variables if (rank := _rank(variables, name, axes))), reverse=True
    )
    if len(ranked) == 1:
        return ranked[0][1]
    held = listed((f"{name} ({summary(v)})" for name, v in variables.items()), 12) or "nothing"
    if not ranked:
        raise UnsettledError(
            f"{path} has no array that looks like spike times or counts. It holds {held}. Name "
            f"one with {argument('variable')} and {argument('axes')}. Rolls's layout is not read "
            "without num_c, num_s and infom."
        )
    raise UnsettledError(
        f"{path} holds {held}. Name the one with the spikes or counts, as in "
        f"{argument('variable', ranked[0][1])}.",
        {"variable": ranked[0][1]},
    )


def _rank(variables: Variables, name: str, axes: Sequence[str] | None) -> tuple[int, ...] | None:
    """Score a variable as the file's data; None if it cannot be."""
    variable = variables[name]
    key = split_unit(name)[0]
    is_spikes = bool(_SPIKE_NAME.search(key) or _SPIKE_NAME.search(leaf(name)))
    size = prod(variable.shape)
    if variable.kind == "cells":
        cells = flatten_cells(variable.load())
        if cells is None or max(map(len, cells.vectors)) < 2:
            return None
        ascends = np.mean([(v[1:] >= v[:-1]).all() for v in cells.vectors[:200]]) > 0.9
        return (2 + is_spikes, sum(map(len, cells.vectors))) if ascends or is_spikes else None
    if variable.kind != "numbers" or size < 2:
        return None
    if axes is not None and len(axes) not in (len(variable.shape), len(variable.lengths)):
        return None
    if len(variable.lengths) > 1:
        return int(bool(_COUNT_NAME.search(key))), size
    has_ids = key.endswith(("time", "times")) and unit_id_variable(variables, name)
    return (2, size) if is_spikes or has_ids else (0, size) if len(variables) == 1 else None


def summary(variable: Variable) -> str:
    """Describe a variable in a few words, without loading it."""
    if variable.kind == "object":
        return "an object, which cannot be read"
    if 0 in variable.shape:
        return "empty"
    if variable.kind == "text" and not variable.lengths:
        return "text"
    return f"{' x '.join(map(str, variable.shape)) or 1} {variable.kind}"


def parse_axes(axes: str | Sequence[str] | None) -> tuple[str, ...] | None:
    """Split ``"trial,unit"`` into names, in their usual spelling."""
    if axes is None:
        return None
    words = re.findall(r"\w+", axes if isinstance(axes, str) else ",".join(axes))
    names = tuple(_SYNONYMS.get(word.casefold(), word.casefold()) for word in words)
    if not names or len(set(names)) < len(names):
        raise InputError(f'The axes are "{axes}". Name each once, as in trial,unit,time.')
    return names


def name_axes(
    place: str, shape: tuple[int, ...], axes: tuple[str, ...] | None, guess: tuple[str, ...]
) -> dict[str, int]:
    """Give each name its axis. Axes of length one may be left out."""
    long = [axis for axis, length in enumerate(shape) if length != 1]
    if axes is not None and len(axes) in (len(shape), len(long)):
        return dict(zip(axes, range(len(shape)) if len(axes) == len(shape) else long, strict=True))
    if axes is not None and len(axes) == 1 and not long:
        return {axes[0]: 0}
    found = "does not name its axes" if axes is None else f"got {counted(len(axes), 'axis name')}"
    message = (
        f"{place} has shape {tuple(shape[axis] for axis in long)}, and {found}. Say what "
        f"they are, in order, with {argument('axes')}; perhaps {argument('axes', ','.join(guess))}."
    )
    raise UnsettledError(message, {"axes": ",".join(guess)} if axes is None else None)


def guess_axes(variables: Variables, shape: tuple[int, ...], *, is_cells: bool) -> tuple[str, ...]:
    """Guess from the other variables' names and lengths. A guess is suggested, never applied."""
    lengths = [n for n in shape if n != 1] or [1]
    if len(lengths) == 1:
        return ("unit",) if is_cells else ("trial",)
    usual = [["unit", "trial"], ["stimulus", "unit", "trial"]] if is_cells else [["trial", "unit"]]
    order = next((o for o in usual if len(o) == len(lengths)), ["trial", "unit", "time"])
    order = [name for name in order if not (is_cells and name == "time")]
    order += ["stimulus", *(f"condition_{n}" for n in range(2, len(lengths)))]
    hints = {
        "unit": "unit|neuron|cell|area|region|depth",
        "time": "^t$|^times?$|bin(s|cent|edge)",
        "trial": "trial|repeat|label|contrast|choice",
        "stimulus": "stim|cond|dir|ori",
    }
    names: dict[int, str] = {}
    for role in order[: len(lengths)]:
        sizes = [
            variable.lengths[0] if variable.lengths else variable.load().item()
            for name, variable in variables.items()
            if re.search(hints.get(role, "^$"), split_unit(leaf(name))[0])
            and (
                len(variable.lengths) == 1 or (not variable.lengths and variable.kind == "numbers")
            )
        ]
        fitting = [axis for axis, n in enumerate(lengths) if n in sizes and axis not in names]
        if len(fitting) == 1:
            names[fitting[0]] = role
    rest = (role for role in order if role not in names.values())
    return tuple([names.get(axis) or next(rest) for axis in range(len(lengths))])
