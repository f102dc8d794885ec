"""The axes of an array: the names that were given, and what the file suggests if none were."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import permutations
from math import prod

import numpy as np

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Floats
from spikeassay.core.errors import InputError
from spikeassay.core.wording import counted
from spikeassay.io.arrays import names, tables
from spikeassay.io.arrays.choice import UnsettledError, either
from spikeassay.io.arrays.source import Source

Axes = tuple[str, ...]
Support = dict[str, Floats]  # for each role, a score for each axis

UNIT_AXES = ("tetrode", "shank", "electrode", "channel", "unit")
"""The axes that tell units apart. Any other, except time and spike, tells trials apart."""

_SYNONYMS = {
    **dict.fromkeys(("units", "neuron", "neurons", "cell", "cells", "cluster", "clusters"), "unit"),
    **dict.fromkeys(("times", "bin", "bins"), "time"),
    "trials": "trial",
    "spikes": "spike",
}
# The layouts that labs use, each in its usual order, with a score for how common it is.
_COUNT_LAYOUTS = {
    ("trial",): 0.0,
    ("trial", "unit"): 0.0,
    ("trial", "time"): -1.0,
    ("stimulus", "trial"): -2.0,
    ("trial", "unit", "time"): 0.0,
    ("stimulus", "unit", "trial"): -1.0,
    ("stimulus", "trial", "time"): -1.5,
    ("stimulus", "unit", "trial", "time"): 0.0,
    ("stimulus", "condition", "unit", "trial"): -1.0,
    ("stimulus", "condition", "unit", "trial", "time"): 0.0,
}
_TRAIN_LAYOUTS = {
    ("unit",): 0.0,
    ("trial",): -1.0,
    ("unit", "trial"): 0.0,
    ("stimulus", "trial"): -1.5,
    ("tetrode", "unit"): -2.5,
    ("stimulus", "unit", "trial"): 0.0,
    ("stimulus", "condition", "unit", "trial"): 0.0,
}
_ROLE_NAMES = {
    "unit": re.compile("unit|neuron|cell|area|region|depth|cluster|channel|quality"),
    "trial": re.compile("trial|rep(eat|s$)|label|contrast|choice|side|onset"),
    "stimulus": re.compile("stim|cond|dir|ori|angle|image"),
    "time": re.compile("^n(um)?(time|bin)"),
}
# A vector or a name that fits an axis outweighs the data's statistics, and those outweigh habit.
_NAMED, _FITTING, _STATISTICS, _TIME_LAST, _HABIT = 4.0, 3.0, 1.25, 0.5, 0.1
_RIVAL = 1.5  # a reading that trails the best by more is not offered
_RASTER_BINS, _RASTER_MEAN = 100, 0.25  # a raster is long, and mostly zeros
_SAMPLE = 2**22  # values that the statistics are taken from


@dataclass(frozen=True, eq=False)
class Evidence:
    """What an array's own values say about its axes.

    Attributes
    ----------
    counts
        The spike counts along all axes except one of spike times; NaN where there is no cell.
    ragged
        The axes whose length varies.
    are_trains
        Whether each count stands for a train of spike times.
    are_long
        Whether those trains last as long as a session, and not as a trial.
    """

    counts: Array
    ragged: Collection[int] = ()
    are_trains: bool = False
    are_long: bool = False


def parse_axes(axes: str | Sequence[str] | None) -> Axes | None:
    """Split ``"trial,unit"`` into names, in their usual spelling."""
    if axes is None:
        return None
    words = re.findall(r"\w+", axes if isinstance(axes, str) else ",".join(axes))
    parsed = tuple(_SYNONYMS.get(word.casefold(), word.casefold()) for word in words)
    if not parsed or len(set(parsed)) < len(parsed):
        raise InputError(f'The axes are "{axes}". Name each once, as in trial,unit,time.')
    return parsed


def long_axes(shape: Sequence[int]) -> list[int]:
    """List the axes that need a name: those of length one do not."""
    return [axis for axis, length in enumerate(shape) if length != 1]


def name_axes(
    place: str, shape: tuple[int, ...], axes: Axes | None, guess: Callable[[], list[Axes]]
) -> dict[str, int]:
    """Give each name its axis, or refuse with what `guess` offers."""
    long = long_axes(shape)
    if axes is not None and len(axes) in (len(shape), len(long)):
        return dict(zip(axes, range(len(shape)) if len(axes) == len(shape) else long, strict=True))
    if axes is not None and len(axes) == 1 and not long:
        return {axes[0]: 0}
    found = "does not name its axes" if axes is None else f"got {counted(len(axes), 'axis name')}"
    offers = either("axes", [",".join(each) for each in guess()])
    raise UnsettledError(
        f"{place} has shape {tuple(shape[axis] for axis in long)}, and {found}. Say what they "
        f"are, in order, with {argument('axes')}{f'; perhaps {offers}' if offers else ''}."
    )


def guess_axes(source: Source, evidence: Evidence) -> list[Axes]:
    """Rank the usual layouts, in every order of their axes, by what speaks for them."""
    long = long_axes(evidence.counts.shape) or [0]
    lengths = [evidence.counts.shape[axis] for axis in long]
    stated = _from_vectors(source, lengths)
    if source.variable.kind == "cells" and len(source.variable.lengths) == 1:
        # In trials(i).spikes, the struct's name says what its own axis is.
        home = names.key(names.parent(source.name) or source.name)
        for role, word in _ROLE_NAMES.items():
            stated[role][0] += _FITTING * bool(word.match(home))
    support = {role: stated[role] + more for role, more in _from_values(evidence, long).items()}
    if stated["trial"].any() and not stated["stimulus"].any():
        support["stimulus"] -= _STATISTICS  # the conditions seem to be in a vector
    support["condition"], support["tetrode"] = support["stimulus"], np.zeros(len(long))
    given, scores = source.hints.trials, {}
    for layout, habit in (_TRAIN_LAYOUTS if evidence.are_trains else _COUNT_LAYOUTS).items():
        for order in permutations(layout) if len(layout) == len(long) else ():
            if not _is_possible(order, [axis in evidence.ragged for axis in long]):
                continue
            roles = zip(order, lengths, strict=True)
            n_trials = prod(n for role, n in roles if role not in (*UNIT_AXES, "time"))
            scores[order] = (
                habit
                + sum(support[role][axis] for axis, role in enumerate(order))
                + _HABIT * sum(a == b for a, b in zip(order, layout, strict=True))
                + _TIME_LAST * (order[-1] == "time")
                + _NAMED * (given is not None and len(given) == n_trials)
                + 2 * _NAMED * (evidence.are_long and "trial" not in order)
            )
    ranked = sorted(scores, key=lambda order: -scores[order])
    return [order for order in ranked if scores[order] >= scores[ranked[0]] - _RIVAL]


def _is_possible(order: Axes, are_ragged: list[bool]) -> bool:
    """Every trial has the same units; and two axes of one kind need not be tried both ways."""
    if "tetrode" in order:
        return order[0] == "tetrode"
    if "unit" in order and are_ragged[order.index("unit")]:
        return False
    return "condition" not in order or order.index("stimulus") < order.index("condition")


def _from_vectors(source: Source, lengths: list[int]) -> Support:
    """Score each axis in each role, by the other variables that are as long or state its length."""
    support = {role: np.zeros(len(lengths)) for role in _ROLE_NAMES}
    wanted = [1, *lengths, *(n + 1 for n in lengths)]
    for name, column in tables.vectors(source.variables, [source.name], wanted).items():
        key, length = names.key(name), len(column)
        role = next((role for role, word in _ROLE_NAMES.items() if word.search(key)), None)
        weight = _NAMED if role else _FITTING
        fits = np.equal(lengths, length)
        if length == 1:
            fits = np.array([column.iloc[0] == n for n in lengths])
        elif names.TIME_AXIS.fullmatch(key) and tables.even_step(column):
            role, weight, fits = "time", _NAMED, fits | np.equal(lengths, length - 1)
        elif role != "unit" and 1 < column.nunique() <= length / 2:
            role = "trial"  # conditions repeat over trials, and not along an axis of stimuli
        elif role == "stimulus" and names.EVENT_TIMES.search(key):
            role = "trial"
        if role is not None:
            support[role] = np.maximum(support[role], weight * fits)
    return support


def _from_values(evidence: Evidence, long: list[int]) -> Support:
    """Score each axis in each role, by the counts along it."""
    support = {role: np.zeros(len(long)) for role in _ROLE_NAMES}
    shape = [evidence.counts.shape[axis] for axis in long]
    corner = (slice(max(2, int(_SAMPLE ** (1 / len(long))))),) * len(long)
    counts = np.ma.masked_invalid(evidence.counts.reshape(shape)[corner].astype(np.float64))
    if len(long) < 2 or not counts.count():
        return support
    longest = int(np.argmax(shape))
    is_sparse = counts.min() >= 0 and counts.mean() < _RASTER_MEAN and not (counts % 1).any()
    if is_sparse and shape[longest] >= _RASTER_BINS:
        support["time"] += _STATISTICS
        support["time"][longest] += _STATISTICS
    elif counts.mean() > 1:  # a bin seldom holds so much
        support["time"] -= _STATISTICS
    # Units differ in their mean more than conditions do, and repeats hardly at all.
    spread = np.zeros(len(long))
    for axis, length in enumerate(counts.shape):
        means = np.moveaxis(counts, axis, 0).reshape(length, -1).mean(axis=1)
        spread[axis] = means.var(ddof=1) if means.count() > 2 else np.nan
    noise = counts.var() * np.array(counts.shape) / counts.size
    order = np.argsort(spread)
    if spread[order[-1]] > max(2 * spread[order[-2]], 4 * noise[order[-1]]):
        support["unit"][order[-1]] += _STATISTICS
    if len(long) > 2 and spread[order[1]] > max(2 * spread[order[0]], 4 * noise[order[1]]):
        support["trial"][order[0]] += _STATISTICS
    if not evidence.are_trains and len(evidence.counts.shape) - 1 in evidence.ragged:
        support["time"][-1] += _STATISTICS
    return support
