"""The input of Rolls's programs: a row a trial, with the stimulus and then each cell's rate."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import note
from spikeassay.core.recording import Recording
from spikeassay.core.responses import TRIAL_ORDER, make_responses
from spikeassay.core.wording import counted, listed
from spikeassay.io.binary import Variables, narrowed
from spikeassay.io.encoding import read_lines
from spikeassay.io.hints import Hints

ROLLS_VARIABLES = ["num_c", "num_s", "infom"]
_OPENING = re.compile(r"\s*(\d+)[ \t]+(\d+)[ \t]*\n\s*(\d+(?:\.0*)?[ \t]+[^\n,;]+)(?:\n|$)")
_OPENING_BYTES = 4096  # enough for the first line and the start of the second


def is_rolls(path: Path) -> bool:
    """Whether `path` is text that opens with ``num_c num_s``."""
    try:
        opening = _OPENING.match("\n".join(read_lines(path, _OPENING_BYTES)))
    except InputError:  # a workbook, for example
        return False
    if opening is None or len(opening[3].split()) > 2:
        return opening is not None
    # One cell's file looks like any table of two columns, unless it has just the stimuli it names.
    stimuli = {words[0] for _, words in _lines(path)[1:]}
    n_cells, n_stimuli = int(opening[1]), int(opening[2])
    return n_cells == 1 and len(stimuli) == n_stimuli and stimuli == set(map(str, range(n_stimuli)))


def read_rolls(path: Path, hints: Hints) -> Recording:
    """Read the C programs' text, whose stimuli count from 0."""
    return _recording(path, hints, *_load_text(path), first=0)


def read_infom(path: Path, variables: Variables, hints: Hints) -> Recording:
    """Read the Matlab version's variables, whose stimuli count from 1."""
    return _recording(path, hints, *_load_mat(path, variables), first=1)


def _recording(
    path: Path, hints: Hints, n_stimuli: int, rows: Array, places: list[str], *, first: int
) -> Recording:
    """Make a count table with a trial column ``stimulus``, counting from 1."""
    if hints.trials is not None:
        raise InputError(f"{path} names the stimuli itself. Leave out {argument('trials')}.")
    stimulus, rates = rows[:, 0].astype(np.float64), rows[:, 1:]
    last = first + n_stimuli - 1
    valid = (stimulus >= first) & (stimulus <= last) & (stimulus == stimulus.round())
    if not valid.all():
        row = valid.argmin()
        raise InputError(
            f"{path}, {places[row]}: the stimulus is {stimulus[row]:g}, but with num_s = "
            f"{n_stimuli} it must be a whole number from {first} to {last}. Correct it, or num_s."
        )
    if not (valid := np.isfinite(rates) & (rates >= 0)).all():
        row, cell = np.unravel_index(valid.argmin(), valid.shape)
        raise InputError(
            f"{path}, {places[row]}, column {cell + 2}: the rate is {rates[row, cell]:g}. Give a "
            "count or rate of zero or more, or remove the trial."
        )
    trials = pd.DataFrame({"stimulus": stimulus.astype(np.int64) + 1 - first})
    if first == 0:
        note(f"{path.name} counts stimuli from 0; the results count from 1.")
    if (n_seen := trials["stimulus"].nunique()) < n_stimuli:
        note(f"num_s is {n_stimuli}, but only {n_seen} of the stimuli have trials.")
    units = pd.DataFrame(index=pd.RangeIndex(1, rates.shape[1] + 1))
    trials.attrs[TRIAL_ORDER] = "interleaved"
    responses = make_responses(narrowed(rates), trials, units)
    responses.attrs["numbered"] = True
    return Recording(trials=trials, responses=responses, files=(path,))


def _load_mat(path: Path, variables: Variables) -> tuple[int, Array, list[str]]:
    if missing := [name for name in ROLLS_VARIABLES if name not in variables]:
        raise InputError(
            f"{path} is a file without {listed(missing)}. Save num_c, num_s and infom (a "
            f"row a trial: the stimulus, then each cell's rate), or give {argument('variable')}."
        )
    n_cells, n_stimuli = (
        _whole_number(path, name, variables[name].load()) for name in ROLLS_VARIABLES[:2]
    )
    rows = variables["infom"].load()
    if rows.dtype.kind not in "biuf" or rows.ndim != 2 or len(rows) < 2:
        raise InputError(
            f"{path}: infom is not a matrix of real numbers with several trials. Give it a "
            "row a trial: the stimulus, then each cell's rate."
        )
    if rows.shape[1] != n_cells + 1:
        remedy = "Transpose infom" if len(rows) == n_cells + 1 else "Correct num_c or infom"
        raise InputError(
            f"{path}: num_c is {n_cells}, so infom needs {n_cells + 1} columns (the stimulus, then "
            f"each cell), but it is {len(rows)} x {rows.shape[1]}. {remedy}."
        )
    return n_stimuli, rows, [f"infom row {row + 1}" for row in range(len(rows))]


def _whole_number(path: Path, name: str, value: Array) -> int:
    number = value.item() if value.size == 1 else None
    if not isinstance(number, int | float) or not number >= 1 or number % 1 != 0:
        raise InputError(f"{path}: {name} is {value!s:.40}. Make it one whole number, 1 or more.")
    return int(number)


def _lines(path: Path) -> list[tuple[int, list[str]]]:
    """Split the lines that are not blank into words, and number them."""
    return [(n, words) for n, line in enumerate(read_lines(path), 1) if (words := line.split())]


def _load_text(path: Path) -> tuple[int, Array, list[str]]:
    (_, header), *lines = _lines(path)
    n_cells, n_stimuli = map(int, header)
    rows = []
    for number, words in lines:
        if len(words) != n_cells + 1:
            raise InputError(
                f"{path}, line {number}: found the stimulus and {counted(len(words) - 1, 'rate')}, "
                f"but num_c is {n_cells}. Correct the line, or num_c in the first line."
            )
        try:
            rows.append(np.array(words, np.float64))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}. Give numbers only.") from error
    return n_stimuli, np.array(rows), [f"line {number}" for number, _ in lines]
