"""``spikeassay indices``: an index for each pair of counts, compared between groups."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import spikeassay as sa
from spikeassay.commands import shared
from spikeassay.commands.shared.options import OptionalOutput, flags
from spikeassay.commands.shared.terminal import Report
from spikeassay.core.logbook import note
from spikeassay.core.wording import listed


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
        A fixed number of permutations. By default 9,999 if a group is small; with 0, p always
        comes from the chi-square distribution.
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
    from spikeassay.commands.indices.page import indices_page, print_tables, save_figure
    from spikeassay.io.tables.count_pairs import read_count_pairs

    with shared.start("indices", tables, output, options) as run:
        pairs = read_count_pairs(tables, columns=options.columns, group=options.group)
        rows, names = pairs.rows, options.names or pairs.names
        if names[0] == names[1]:
            raise sa.InputError(f'Both counts are called "{names[0]}". Give two different --names.')
        index = sa.tuning.count_index(rows["a"], rows["b"], kind=options.index, names=names)
        result = sa.tuning.compare_index(
            index, rows["group"], permutations=options.permutations, rng=options.seed
        )
        if not result.groups["n"].any():
            raise sa.InputError(f"No row of {listed(tables)} has both a group and an index.")
        if result.tests is None:
            note("Give a file for each group, or a column of groups with --group.")
        # A count that is called "line" or "group" must not replace those columns.
        a, b = (f"{name}_count" if name in ("file", "line", "group") else name for name in names)
        rows = rows.assign(group=result.labels).rename(columns={"a": a, "b": b}).join(index)
        page, written = indices_page(index, result), {"indices": rows, **result.tables}
        report = run.finish(written, page, tables, write_more=lambda to: save_figure(page, to))
    print_tables(result.tables if output.out else written | {"indices": rows.drop(columns="file")})
    return report
