"""Which of a manifest's columns says whose recordings belong together."""

import re
from collections.abc import Sequence

import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.errors import InputError, find_name

# "mouse", "MouseID" and "name of animal" name the individual; "mouse_line" does not.
_ANIMAL = re.compile(
    r"((id|name|number)(of)?)?"
    r"(animal|subject|subj|participant|patient|mouse|rat|monkey|macaque|marmoset|ferret|bird|fish|fly)"
    r"(id|identifier|name|nickname|number|num|nr|no|code|tag)?"
)


def unit_of_evidence(metadata: pd.DataFrame, by: str | None, groups: Sequence[str] | None) -> str:
    """Return `by`, or else the column that names the animal, or else ``recording``.

    Raises
    ------
    InputError
        If no column names the animal, but one ties recordings together within the groups.
    """
    if by is not None:
        return find_name(by, ["recording", *metadata], what="metadata column")
    names = [str(name) for name in metadata]
    for name in names:
        if _ANIMAL.fullmatch(re.sub(r"[\W_]", "", name.casefold())):
            return name
    for group in [find_name(g, names, what="metadata column") for g in groups or ()] or names:
        for name in names:
            if _is_nested(metadata[name], metadata[group]):
                raise InputError(
                    f'Several recordings share a "{name}", and each "{name}" has one "{group}", '
                    f"so they may not be independent. Give {argument('by', name)} if it names the "
                    f"animal, or {argument('by', 'recording')} if each recording stands alone."
                )
    return "recording"


def _is_nested(inner: pd.Series, outer: pd.Series) -> bool:
    """Whether `inner` splits two or more groups of `outer` into clusters of recordings."""
    pairs = pd.DataFrame({"inner": inner, "outer": outer}).dropna()
    clusters = pairs.drop_duplicates()
    n_compared = (pairs["outer"].value_counts() >= 2).sum()
    is_finer = pairs["outer"].nunique() < len(clusters) < len(pairs)
    return bool(n_compared >= 2 and is_finer and clusters["inner"].is_unique)
