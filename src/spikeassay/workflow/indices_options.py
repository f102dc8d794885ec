"""The options of ``spikeassay indices``. The docstring is the help, so imports stay light."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class IndexOptions:
    """Which index to compute, and from what.

    Parameters
    ----------
    index
        Of counts a and b: the fraction a/(a+b), the ratio a/b, the difference a-b or the contrast
        (a-b)/(a+b).
    names
        A B: what the two columns counted, as in "pear apple". By default their headers.
    columns
        A B: the two columns of counts, if there are more or to swap them.
    group
        The column that names the group. By default each file is a group, and a lone file is
        grouped by its column of repeated words.
    permutations
        A fixed number of permutations. By default 9,999 if a group is small.
    seed
        The same seed gives the same tables.
    """

    index: Literal["fraction", "ratio", "difference", "contrast"] = "fraction"
    names: tuple[str, str] | None = None
    columns: tuple[str, str] | None = None
    group: str | None = None
    permutations: int | None = None
    seed: int = 0
