"""What commands print."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from spikeassay.report.page import Page


def show_page(page: Page, out: Path | None) -> None:
    """Print a report's findings and notes, and where to find the rest."""
    _show_list(page.findings)
    if page.notes:
        print("\nDropped or assumed:")
        _show_list(page.notes)
    if out is not None:
        print(f"\nReport: {out / 'report.html'}")


def show_table(table: pd.DataFrame) -> None:
    """Print a table of text, without its index."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    shown = Table(*table.columns, box=box.SIMPLE_HEAD)
    for row in table.itertuples(index=False):
        shown.add_row(*map(str, row))
    Console(markup=False, highlight=False, emoji=False).print(shown)


def _show_list(sentences: Iterable[str]) -> None:
    width = min(shutil.get_terminal_size((1000, 24)).columns, 1000)
    for sentence in sentences:
        print(textwrap.fill(sentence, width, initial_indent="- ", subsequent_indent="  "))
