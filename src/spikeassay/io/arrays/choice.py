"""Which variable of a Matlab or NumPy file holds the spikes or counts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from math import prod
from pathlib import Path

from spikeassay.core.arguments import argument
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.trials import split_unit
from spikeassay.core.wording import listed
from spikeassay.io.arrays import names
from spikeassay.io.arrays.cells import ascend, flatten_cells
from spikeassay.io.arrays.names import leaf, summary
from spikeassay.io.arrays.structs import cell_array
from spikeassay.io.binary import Variable, Variables

# How strongly a variable's name and content say that it is the data.
_ANY_ARRAY, _NAMED_COUNTS, _SPIKE_TIMES, _NAMED_TRAINS = range(4)
_EXTRA = ' Matlab tables need pip install "spikeassay[matlab]".'


class UnsettledError(InputError):
    """The file is sound, but does not say enough. The message names the options that may fit."""


def either(name: str, values: Sequence[object]) -> str:
    """Offer up to three values of an argument, the likeliest first."""
    return " or ".join(argument(name, value) for value in values[:3])


def choose_variable(
    path: Path, variables: Variables, chosen: str | None, axes: Sequence[str] | None
) -> tuple[Variables, str]:
    """Return the variable that was named, or else the only one that could be meant.

    Vectors with a pattern such as ``unit_*`` become one cell array, so the variables come back too.
    """
    if chosen is None:
        chosen = _only_candidate(path, variables, axes)
    if "*" in chosen and (gathered := _gathered(variables, chosen)) is not None:
        return gathered, chosen
    fields = [name for name in variables if name.startswith(f"{chosen}.")]
    if chosen not in variables and fields:  # a struct stands for the field that holds its data
        inner = _only_candidate(path, {name: variables[name] for name in fields}, axes)
        return choose_variable(path, variables, inner, axes)
    name = find_name(chosen, variables, what="variable")
    if variables[name].kind in ("text", "object") or 0 in variables[name].shape:
        raise InputError(
            f"{path}: {name} is {summary(variables[name])}. Name an array of numbers or a cell "
            f"array.{_EXTRA * (variables[name].kind == 'object')}"
        )
    return variables, name


def _only_candidate(path: Path, variables: Variables, axes: Sequence[str] | None) -> str:
    ranks = {name: _rank(variables, name, axes) for name in variables}
    for pattern, members in _families(variables).items():
        others = (rank[0] for name, rank in ranks.items() if rank and name not in members)
        if max(others, default=_ANY_ARRAY) >= _NAMED_COUNTS and not is_named_as_spikes(pattern):
            continue  # cue1 and cue2, beside the data
        gathered = _gathered(variables, pattern)
        if gathered is not None and (rank := _rank(gathered, pattern, axes)):
            ranks = {name: r for name, r in ranks.items() if name not in members} | {pattern: rank}
    ranked = sorted(((rank, name) for name, rank in ranks.items() if rank), reverse=True)
    if ranked and ranked[0][0][0] >= _SPIKE_TIMES:
        # Beside spike times lie rates and waveforms. Only a matrix could be the data instead.
        least = _NAMED_COUNTS if is_named_as_spikes(ranked[0][1]) else _ANY_ARRAY
        ranked = [
            (rank, name)
            for rank, name in ranked
            if rank[0] >= _SPIKE_TIMES or (rank[0] >= least and _is_matrix(variables.get(name)))
        ]
    if len(ranked) == 1:
        return ranked[0][1]
    held = listed((f"{name} ({summary(v)})" for name, v in variables.items()), 12) or "nothing"
    if not ranked:
        has_objects = path.suffix == ".mat" and any(v.kind == "object" for v in variables.values())
        raise UnsettledError(
            f"{path} has no array that looks like spike times or counts. It holds {held}. Name "
            f"one with {argument('variable')} and {argument('axes')}.{_EXTRA * has_objects}"
        )
    best = [name for rank, name in ranked if rank[0] == ranked[0][0][0]]
    raise UnsettledError(
        f"{path} holds {held}. Name the one with the spikes or counts, as in "
        f"{either('variable', best)}."
    )


def _rank(variables: Variables, name: str, axes: Sequence[str] | None) -> tuple[int, int] | None:
    """Score a variable as the file's data, and then by size; None if it cannot be."""
    variable, key = variables[name], split_unit(name)[0]
    is_spikes = is_named_as_spikes(name)
    if names.OTHER_SIGNALS.fullmatch(names.key(name)):
        return None
    if variable.kind == "cells":
        cells = flatten_cells(variable.load())
        if cells is None or not cells.are_numbers or names.TRIAL_IDS.fullmatch(names.key(name)):
            return None
        size, sample = int(cells.sizes.sum()), cells.sample()
        if cells.are_vectors and sample:
            has_trials = names.companion(variables, name, names.TRIAL_IDS) and "time" in key
            # A pair that ascends is more often a range than a train.
            if is_spikes or has_trials or (ascend(sample) and cells.sizes.max() > 2):
                return _NAMED_TRAINS if is_spikes or has_trials else _SPIKE_TIMES, size
        if names.COUNTS.search(names.key(name)) and (sample or len(cells.shape) > 2):
            return _NAMED_COUNTS, size
        if name.endswith("*") and names.UNIT_IDS.fullmatch(names.key(name)):
            return _NAMED_COUNTS, size
        return None if cells.are_vectors else (_ANY_ARRAY, size)
    size = prod(variable.shape)
    if variable.kind != "numbers" or size < 2:
        return None
    if axes is not None and len(axes) not in (len(variable.shape), len(variable.lengths)):
        return None
    if len(variable.lengths) > 1:
        return _NAMED_COUNTS if names.COUNTS.search(key) else _ANY_ARRAY, size
    has_ids = names.companion(variables, name, names.UNIT_IDS) or (
        names.companion(variables, name, names.TRIAL_IDS) and names.key(name) == "time"
    )
    if is_spikes or (has_ids and re.search("time(s|stamps?)?$", key)):
        return _SPIKE_TIMES, size
    is_counts = re.fullmatch("(spike)?counts?", names.key(name))
    return (_ANY_ARRAY, size) if len(variables) == 1 or is_counts else None


def is_named_as_spikes(name: str) -> bool:
    """Whether a variable's path, or its last part, is a name for spike times."""
    return any(names.SPIKE_TIMES.search(word) for word in (split_unit(name)[0], names.key(name)))


def family_members(variables: Variables, pattern: str) -> list[str]:
    """List the vectors of numbers whose names match, with ``unit_2`` before ``unit_10``."""
    matching = [n for n, v in variables.items() if fnmatchcase(n, pattern) and _is_vector(v)]
    return sorted(matching, key=lambda name: re.sub(r"\d+", lambda m: m[0].zfill(20), name))


def _families(variables: Variables) -> dict[str, list[str]]:
    """Group vectors whose names differ only from their first digit on."""
    families = defaultdict(list)
    for name, variable in variables.items():
        if _is_vector(variable) and (stem := re.match(r"(\D+)\d", leaf(name))):
            families[f"{name.removesuffix(leaf(name))}{stem[1]}*"].append(name)
    return {pattern: members for pattern, members in families.items() if len(members) > 1}


def _gathered(variables: Variables, pattern: str) -> Variables | None:
    if not (members := family_members(variables, pattern)):
        return None
    shape = (len(members),)
    cells = Variable(
        shape, "cells", lambda: cell_array((variables[name].load() for name in members), shape)
    )
    return {name: v for name, v in variables.items() if name not in members} | {pattern: cells}


def _is_matrix(variable: Variable | None) -> bool:
    return variable is not None and variable.kind == "numbers" and len(variable.lengths) > 1


def _is_vector(variable: Variable) -> bool:
    return variable.kind == "numbers" and (len(variable.lengths) < 2 or 0 in variable.shape)
