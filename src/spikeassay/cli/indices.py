"""``spikeassay indices``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from spikeassay.cli.terminal import show_page, show_table
from spikeassay.workflow.indices_options import IndexOptions
from spikeassay.workflow.options import OutputOptions

Indexing = Annotated[IndexOptions, Parameter(name="*", group=Group("Method", sort_key=1))]
_FRACTION = IndexOptions()


def indices(
    tables: list[Path],
    /,
    *,
    options: Indexing = _FRACTION,
    out: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Turn pairs of counts into an index, and compare groups by rank tests.

    Parameters
    ----------
    tables
        Two counts a row: one file a group, or one table with a column of groups.
    out
        A folder for the tables, the figure and a report. By default the tables are only printed.
    overwrite
        Replace earlier results in it. Other files are kept.
    """
    import pandas as pd

    from spikeassay.report.page import Column
    from spikeassay.workflow.indices import indices

    output = None if out is None else OutputOptions(out=out, overwrite=overwrite)
    results, page = indices(tables, options, output)
    if out is None:
        results["indices"] = results["indices"].drop(columns="file")
    else:
        del results["indices"]
    for table in results.values():
        show_table(pd.DataFrame({name: Column("", table[name], ".5g").texts() for name in table}))
    show_page(page, out)
