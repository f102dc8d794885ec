"""Telling the units of a count table from its labels and bookkeeping.

A label that is read as a unit decodes itself, so doubt is settled against a column being a unit.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Floats
from spikeassay.core.trials import split_unit

_LABEL_WORDS = """
    angle azimuth block category class coh coherence color colour cond condition context contrast
    cue deg degree degrees dir direction dose drug elevation freq frequency identity image
    intensity label level object odor odour ori orientation phase run sf shape side size speed
    stim stimulus target task texture tf theta tone treatment
"""
_BOOKKEEPING_WORDS = """
    accuracy age animal average baseline choice code correct date day delay depth distance dur
    duration end epoch error event experiment eye feedback frame go group hit id idx index isi iti
    laser latency lick licks location mean miss monkey mouse number offset onset opto order
    outcome pos position presentation prob probability pupil rat reaction recording rep repeat
    repetition response reward rewarded row rt running sample seed session sex start state step
    stop subject success sum sweep t time timestamp total trial type valid velocity weight x y
"""
_UNIT_NAME = re.compile(
    r"(.* )?(unit|neuron|neur|nrn|cell|cluster|clu|mua|sua|roi)( id)? (\d.*|[a-z])"
    r"|(n|u|c|su|mu|ch|chan|channel|tt|sig|spk) \d.*|\d+"
)
_FEWEST_TRIALS = 12  # below this, counts form any pattern by chance


def matching_columns(wanted: Iterable[str], columns: Iterable[str]) -> list[str]:
    """Return the columns that are wanted, ignoring case and stray spaces."""
    keys = {name.strip().casefold() for name in wanted}
    return [name for name in columns if name.strip().casefold() in keys]


def describes_trials(name: str, *, labels_only: bool = False) -> bool:
    """Whether a column's name is that of a label or, unless `labels_only`, of bookkeeping."""
    if is_unit_name(name):
        return False
    words = {form for word in _words(name) for form in (word, word.removesuffix("s"))}
    if not words.isdisjoint(_LABEL_WORDS.split()):
        return True
    run_together = re.match(r"trial|stim|onset|session|cond", name.casefold()) is not None
    return not labels_only and (run_together or not words.isdisjoint(_BOOKKEEPING_WORDS.split()))


def is_unit_name(name: str) -> bool:
    """Whether a name plainly is a unit's: ``unit_13``, ``n1``, ``V1 cell 3``, ``27``."""
    return _UNIT_NAME.fullmatch(" ".join(_words(name))) is not None


def find_units(candidates: pd.DataFrame, labels: pd.DataFrame) -> list[str]:
    """Choose the units among columns of numbers, given the columns known to describe trials."""
    names = list(candidates.columns)
    families = Counter(map(_family, names))
    plain = {name for name in names if is_unit_name(name)}

    def is_bookkeeping(name: str) -> bool:
        # Many names of one form are units whatever their word: response_1, response_2, ...
        size = families[_family(name)]
        numerous = not plain and (size > 4 or (size > 1 and _family(name) == "response #"))
        return (describes_trials(name) or split_unit(name)[1] is not None) and not numerous

    names = [name for name in names if name in plain or not is_bookkeeping(name)]
    values = {name: candidates[name].to_numpy(np.float64) for name in names}
    designs = [pd.factorize(column)[0] for _, column in labels.items()]
    names = [n for n in names if n in plain or not _looks_designed(values[n], designs)]
    counts = {name for name in names if _holds_counts(values[name])}
    if len(counts) > len(names) / 2:
        names = [name for name in names if name in plain or name in counts]
    return _without_odd_names(names, plain)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _family(name: str) -> str:
    """Reduce a name to its form: ``PFC_12b`` is ``pfc # @``."""
    return " ".join("#" if w.isdigit() else "@" if len(w) == 1 else w for w in _words(name))


def _holds_counts(values: Floats) -> bool:
    return not ((values < 0) | (np.nan_to_num(values) % 1 > 0)).any()


def _looks_designed(column: Floats, designs: Iterable[np.ndarray]) -> bool:
    """Whether the values have an order that experimenters make and neurons do not."""
    known = ~np.isnan(column)
    values = column[known]
    levels, repeats = np.unique(values, return_counts=True)
    steps = np.diff(values)
    if values.size < _FEWEST_TRIALS:
        return values.size >= 4 and bool((steps == 1).all())
    if levels.size == 1:
        return bool(levels[0] != 0)
    if (steps > 0).all() or (repeats.max() == 1 and (np.diff(levels) == 1).all()):
        return True  # a clock, or row numbers
    if repeats.min() < 3:
        return False
    # Two levels come out even by chance too often to tell anything.
    balanced = levels.size > 2 and repeats.min() == repeats.max()
    cycles = bool((values[levels.size :] == values[: -levels.size]).all())
    in_runs = np.count_nonzero(steps) == levels.size - 1
    recodes = any(_is_function_of(values, design[known]) for design in designs)
    return balanced or cycles or in_runs or recodes


def _is_function_of(values: Floats, design: np.ndarray) -> bool:
    n_levels = np.unique(design).size
    pairs = len(set(zip(design.tolist(), values.tolist(), strict=True)))
    return n_levels <= values.size / 3 and pairs == n_levels


def _without_odd_names(names: list[str], plain: Collection[str]) -> list[str]:
    """Where units are named to a pattern, leave out the columns that do not follow one."""
    shared = Counter(word for name in names for word in set(_words(name)))

    def follows_pattern(name: str) -> bool:
        words = _words(name)
        numbered = any(map(str.isdigit, words))
        if plain:
            ahead = names.index(name) < first_plain and shared[words[0]] < 3 if words else True
            return name in plain or (numbered and not ahead)
        return numbered or (len(words) > 1 and any(shared[word] > 1 for word in words))

    first_plain = next((i for i, name in enumerate(names) if name in plain), 0)
    patterned = [i for i, name in enumerate(names) if follows_pattern(name)]
    if plain and len(patterned) >= len(names) / 4:
        return [names[i] for i in patterned]
    if len(patterned) >= max(2, len(names) / 2):
        return names[patterned[0] : patterned[-1] + 1]
    return names
