"""``spikeassay indices``: an index for each pair of counts, compared between groups."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spikeassay.commands.shared.options import (
    OptionalOutput,
    flags,
)
from spikeassay.commands.shared.terminal import Report, show_table


@flags("Method")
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


def indices(
    tables: list[Path],
    /,
    *,
    options: IndexOptions = IndexOptions(),
    output: OptionalOutput = OptionalOutput(),
) -> Report:
    """Turn pairs of counts into an index, and compare groups by rank tests.

    Parameters
    ----------
    tables
        Two counts a row: one file a group, or one table with a column of groups.
    """
    import pandas as pd

    from spikeassay.commands.indices.run import indices
    from spikeassay.report.page import Column

    results, page = indices(tables, options, output)
    if output.out is None:
        results["indices"] = results["indices"].drop(columns="file")
    else:
        del results["indices"]
    for table in results.values():
        show_table(pd.DataFrame({name: Column("", table[name], ".5g").texts() for name in table}))
    return page
