"""One report from the reports of several recordings."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from spikeassay.core.wording import counted
from spikeassay.report.page import Browser, Column, Page


def combined(pages: Mapping[str, Page]) -> Page:
    """Put pages of one kind after one another, saying whose each part is."""
    if len(pages) == 1:
        return next(iter(pages.values()))
    browsers = {name: page.browser for name, page in pages.items() if page.browser}
    return Page(
        counted(len(pages), "recording"),
        ", ".join(pages),
        [f"{name}: {finding}" for name, page in pages.items() for finding in page.findings],
        [f"{name}: {note}" for name, page in pages.items() for note in page.notes],
        [
            replace(s, title=f"{name}: {s.title}")
            for name, page in pages.items()
            for s in page.sections
        ],
        _stacked(browsers) if browsers else None,
        list(dict.fromkeys(paragraph for page in pages.values() for paragraph in page.methods)),
    )


def _stacked(browsers: Mapping[str, Browser]) -> Browser:
    columns = {column.title: column for browser in browsers.values() for column in browser.columns}
    table = pd.concat(
        pd.DataFrame({column.title: list(column.values) for column in browser.columns})
        for browser in browsers.values()
    )
    owners = pd.Index([name for name, browser in browsers.items() for _ in browser.rows])
    return replace(
        next(iter(browsers.values())),
        columns=[
            Column("Recording", owners),
            *(replace(c, values=table[t]) for t, c in columns.items()),
        ],
        rows=[
            replace(row, title=f"{row.title} of {name}")
            for name, b in browsers.items()
            for row in b.rows
        ],
    )
