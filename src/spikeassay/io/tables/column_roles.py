"""Telling the units of a count table from its labels and bookkeeping.

A label that is read as a unit decodes itself, so doubt is settled against a column being a unit.
"""

import re
from collections.abc import Callable, Iterable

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
_UNIT_FORMS = ("n #", "u #", "response #")
_ENOUGH_UNITS = 21  # to show what is typical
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
    # A letter and a number, as in c1, may as well be a contrast.
    plain = [n for n in values if is_unit_name(n) and not re.fullmatch(r"[a-z] #", _family(n))]
    families = _families({n: v for n, v in values.items() if n not in plain}, labels)
    lone = [name for name in values if _RESPONSE_NAME.fullmatch(" ".join(_words(name)))][:1]
    main = max([plain, lone, *families], key=lambda names: _claim(names, values, plain))
    if not _claim(main, values, plain)[0]:
        return []
    if main is lone:
        return plain or lone
    units, typical = set(plain), [values[name] for name in main[:_ENOUGH_UNITS]]
    for names in families:
        if names is main or (not _names_trial_data(names[0]) and _is_kin(names, main, plain)):
            doubtful = names is not main and len(names) < _MANY
            units.update(n for n in names if _resembles(values[n], typical, strictly=doubtful))
    return [name for name in values if name in units]


def _families(values: dict[str, Floats], labels: pd.DataFrame) -> list[list[str]]:
    """Group the numbered names by their form, leaving out columns that an experimenter set."""
    designs = [pd.factorize(column)[0] for _, column in labels.items()]
    families: dict[tuple[str, bool], list[str]] = {}
    for name in filter(_is_numbered, values):
        if _family(name) in _UNIT_FORMS or not _looks_designed(values[name], designs):
            families.setdefault((_family(name), name[0].isupper()), []).append(name)
    return list(families.values())


def _claim(names: list[str], values: dict[str, Floats], plain: list[str]) -> tuple[float, bool]:
    """How strong a family's claim to be the units is; zero if it has none."""
    if not names or names is plain:
        return len(names), True
    form, columns = _family(names[0]), [values[name] for name in names]
    says_so = form in _UNIT_FORMS or _RESPONSE_NAME.fullmatch(form) is not None
    if says_so:
        return len(names), not plain
    if _names_trial_data(names[0]):
        # Many names of one form, such as R's X1, X2, ..., beat a lone column whatever their word.
        return 1.5 * (len(names) >= _MANY and not plain), False
    settings = len(names) < _MANY and all(map(_has_only_common_levels, columns))
    measurement = len(names) == 1 and not _holds_counts(columns[0])
    return 0 if settings or measurement else len(names), False


def _is_kin(names: list[str], main: list[str], plain: list[str]) -> bool:
    """Whether a family is numerous, or is named in the way of the main one."""

    def style(name: str) -> tuple[bool, ...]:
        # Areas, such as VISp, are abbreviations and not words.
        has_word = re.search(r"(?<![A-Za-z])([A-Za-z][a-z]{3}|[A-Z]{5})", name) is not None
        return name[0].isupper(), has_word, re.search(r"[\W_](\d+|\w)$", name) is not None

    return len(names) >= _MANY or (main is not plain and style(names[0]) == style(main[0]))


def _is_numbered(name: str) -> bool:
    """Whether a name tells one of a series from the next: ``V1_3``, ``PFC_a``, ``left cell``."""
    words = _words(name)
    ends_in_letter = bool(words) and len(words[-1]) == 1
    return ends_in_letter or any(word.isdigit() or word in _UNIT_NOUNS for word in words)


def _names_trial_data(name: str) -> bool:
    return describes_trials(name) or split_unit(name)[1] is not None


def _resembles(column: Floats, units: list[Floats], *, strictly: bool) -> bool:
    """Whether a column holds the kind of values that most of these units do."""

    def most(test: Callable[[Floats], bool]) -> bool:
        return 2 * sum(map(test, units)) > len(units)

    if not _holds_counts(column) and most(_holds_counts):
        return False
    return not (strictly and _has_only_common_levels(column) and not most(_has_only_common_levels))


def _has_only_common_levels(column: Floats) -> bool:
    """A choice or a setting takes each value often, but a unit's highest counts are rare."""
    values = column[~np.isnan(column)]
    levels, repeats = np.unique(values, return_counts=True)
    if levels.size < 2 or repeats.min() < max(3, repeats.mean() / 3):
        return False
    if levels.size == 2 or (np.diff(levels) != 1).any() or levels[0] < 0:
        return True
    from scipy.special import pdtrc

    # Counts with this mean would have gone higher on several trials.
    return bool(values.size * pdtrc(levels[-1], values.mean()) > 3)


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
