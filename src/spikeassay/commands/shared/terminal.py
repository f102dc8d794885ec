"""What commands print."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from spikeassay.report.page import Page


@dataclass(frozen=True)
class Report:
    """A command's page, and the file that holds it. It prints as its findings and notes."""

    page: Page
    path: Path | None

    def __str__(self) -> str:
        parts = [_bullets(self.page.findings)]
        if self.page.notes:
            parts.append(f"Dropped or assumed:\n{_bullets(self.page.notes)}")
        if self.path is not None:
            parts.append(f"Report: {self.path}")
        return "\n\n".join(parts)


def show_table(table: pd.DataFrame) -> None:
    """Print a table of text, without its index."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    shown = Table(*table.columns, box=box.SIMPLE_HEAD)
    for row in table.itertuples(index=False):
        shown.add_row(*map(str, row))
    Console(markup=False, highlight=False, emoji=False).print(shown)


def _bullets(sentences: Iterable[str]) -> str:
    width = shutil.get_terminal_size((1000, 24)).columns  # a pipe gets a sentence a line
    return "\n".join(
        textwrap.fill(sentence, width, initial_indent="- ", subsequent_indent="  ")
        for sentence in sentences
    )
