"""Telling the units of a count table from its labels and bookkeeping.

A label that is read as a unit decodes itself, so doubt is settled against a column being a unit.
"""

import re
from collections.abc import Iterable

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
    arousal behavior behaviour confidence face gaze hand lever lfp motion movement paw pc press
    saccade wheel whisker
"""
_UNIT_NAME = re.compile(
    r"(.* )?(unit|neuron|neur|nrn|cell|cluster|clu|mua|sua|roi)( id)? (\d.*|[a-z])"
    r"|(n|u|c|su|mu|ch|chan|channel|tt|sig|spk) \d.*|\d+"
)
_UNIT_NOUNS = ("unit", "neuron", "cell", "cluster")
_RESPONSE_NAME = re.compile(
    r"(n |num )?(spikes?|counts?|spike counts?|(firing |spike )?rate( hz)?)"
)
_MANY = 5  # names of one form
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
    """Choose the units among columns of numbers, given the columns known to describe trials.

    Plainly named columns are units. The others are grouped by the form of their names: the
    largest family is the units, and any other column must resemble it in name and in values.
    """
    values = {str(name): column.to_numpy(np.float64) for name, column in candidates.items()}
    designs = [pd.factorize(column)[0] for _, column in labels.items()]
    plain = [name for name in values if is_unit_name(name)]
    families: dict[str, list[str]] = {}
    for name in values:
        if name not in plain and _is_numbered(name) and not _looks_designed(values[name], designs):
            families.setdefault(_family(name), []).append(name)
    unsuspected = [names for names in families.values() if not _names_trial_data(names[0])]
    # With nothing else to be the units, many names of one form are, whatever their word.
    numerous = [
        names
        for form, names in families.items()
        if len(names) >= _MANY or (len(names) > 1 and form == "response #")
    ]
    main = max([plain, *unsuspected], key=len) or max(numerous, key=len, default=[])
    if not main:
        return [name for name in values if _RESPONSE_NAME.fullmatch(" ".join(_words(name)))]
    units = {*plain, *main}
    for names in unsuspected:
        if len(names) >= _MANY or (main is not plain and not _has_own_word(names[0], main[0])):
            units.update(
                name for name in names if _resembles(values[name], [values[m] for m in main])
            )
    return [name for name in values if name in units]


def _is_numbered(name: str) -> bool:
    """Whether a name tells one of a series from the next: ``V1_3``, ``PFC_a``, ``left cell``."""
    words = _words(name)
    ends_in_letter = bool(words) and len(words[-1]) == 1
    return ends_in_letter or any(word.isdigit() or word in _UNIT_NOUNS for word in words)


def _names_trial_data(name: str) -> bool:
    return describes_trials(name) or split_unit(name)[1] is not None


def _has_own_word(name: str, unit: str) -> bool:
    """Whether a name holds a word that a unit's lacks; areas, as ``VISp``, are abbreviations."""
    words = re.findall(r"(?<![A-Za-z])(?:[A-Za-z][a-z]{3,}|[A-Z]{5,})", name)
    return any(word.casefold() not in _words(unit) for word in words)


def _resembles(column: Floats, units: list[Floats]) -> bool:
    """Whether a column holds the kind of values that most of these units do."""
    if _holds_counts(column) != (2 * sum(map(_holds_counts, units)) > len(units)):
        return False
    return not _has_only_common_levels(column) or any(map(_has_only_common_levels, units))


def _has_only_common_levels(column: Floats) -> bool:
    """A choice or a setting takes each value often, but a unit's highest counts are rare."""
    repeats = np.unique(column[~np.isnan(column)], return_counts=True)[1]
    return repeats.size > 1 and bool(repeats.min() >= max(3, repeats.mean() / 3))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _family(name: str) -> str:
    """Reduce a name to its form: ``PFC_12b`` is ``pfc # @``, and ``V1_3`` is ``v # #``."""
    return re.sub(r"\d+", "#", re.sub(r"\b[^\W\d]$", "@", " ".join(_words(name))))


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
