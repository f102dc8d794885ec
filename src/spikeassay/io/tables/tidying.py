"""Tidying a parsed table: dropping the rows that are not data, and settling each column's type."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from spikeassay.core.arrays import TEXT
from spikeassay.core.logbook import note
from spikeassay.core.wording import counted, listed
from spikeassay.io.tables.layout import MISSING_WORDS, Layout

_CLOSING_LINES = 200  # searched for totals and remarks
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # East Asian keyboards' ASCII
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def without_stray_rows(data: pd.DataFrame, layout: Layout, path: Path) -> pd.DataFrame:
    """Drop blank rows, comments, repeats of the header, and totals or remarks at the end."""
    if data.empty or any(dtype.kind in "iub" for dtype in data.dtypes):
        blank = pd.Series(False, data.index)
    else:
        blank = data.isna().all(axis=1) | _is_blank_text(data)
    stray = pd.Series(False, data.index)
    first = data.iloc[:, 0]
    if first.dtype.kind == "O" and not blank.all():
        codes, cells = pd.factorize(first)
        texts = [str(cell).strip().lstrip("\ufeff") for cell in cells] + [""]
        comments = np.array([text.startswith(("# ", "```")) for text in texts])[codes]
        stray |= comments | _repeats_header(data, layout, np.array(texts)[codes])
        stray[_closing_remarks(data[~blank & ~stray].tail(_CLOSING_LINES))] = True
    if layout.width == 1:
        blank &= blank[::-1].cummin()[::-1]  # a blank line within one column is a blank cell
    if not (blank | stray).any():
        return data
    if stray.any():
        note(
            f"Skipped {counted(stray.sum(), 'line')} of {path.name} that held a comment, a total "
            f"or the header again: {listed(data.index[stray], 5)}."
        )
    kept = data[~blank & ~stray]
    return kept.apply(whole_if_possible) if len(kept) else kept


def _is_blank_text(data: pd.DataFrame) -> pd.Series:
    """Mark rows that hold only white space, or the end-of-file mark of old programs."""
    alone = data.iloc[:, 0][data.iloc[:, 1:].isna().all(axis=1)]
    return alone.astype(TEXT).str.strip(" \t\xa0\x1a").eq("").reindex(data.index, fill_value=False)


def _repeats_header(data: pd.DataFrame, layout: Layout, first: np.ndarray) -> np.ndarray:
    if layout.header is None:
        return np.zeros(len(data), bool)
    repeats: np.ndarray = first == layout.header[0]
    if len(layout.header) > 1:
        repeats &= data.iloc[:, 1].isin([layout.header[1]]).to_numpy()
    return repeats


def _closing_remarks(tail: pd.DataFrame) -> list[int]:
    """List the last lines that are totals, or lone words below a column of numbers."""
    first = tail.iloc[:, 0].astype(TEXT).fillna("").str.strip()
    is_word = first.str.contains(r"[^\W\d_]{3}") & ~first.str.casefold().isin(MISSING_WORDS)
    alone = tail.iloc[:, 1:].isna().all(axis=1)
    sets_apart = is_word.mean() < 0.5 or alone.mean() < 0.5
    lines = []
    for line in reversed(tail.index):
        is_total = _SUMMARY.fullmatch(first[line]) and first.eq(first[line]).sum() == 1
        is_remark = is_word[line] and alone[line] and sets_apart and " " in first[line]
        if not (is_total or is_remark):
            break
        lines.append(line)
    return lines


def whole_if_possible(column: pd.Series) -> pd.Series:
    """Undo the widening of whole numbers to floats that a blank row causes."""
    whole = column.dtype.kind == "f" and ((column.abs() < 2**53) & (column.round() == column)).all()
    return column.astype(np.int64) if whole else column


def typed(column: pd.Series, decimal: str | None) -> pd.Series:
    """Make numbers of a column that holds nothing else, and trimmed text of any other."""
    codes, cells = pd.factorize(column)
    texts = pd.Series(
        [normalize("NFC", str(cell).strip().translate(_FULL_WIDTH)) for cell in cells], dtype=TEXT
    )
    texts = texts.mask(texts == "")
    absent = texts.isna() | texts.str.casefold().isin(MISSING_WORDS)
    # Cells that the parser has already made numbers of are written with a point.
    written = np.array([isinstance(cell, str) for cell in cells], bool)
    plain = texts.mask(written, _plain_numbers(texts, decimal)).mask(absent)
    numbers = pd.to_numeric(plain, errors="coerce")
    is_numeric = (numbers.notna() | absent).all() and (not absent.all() or texts.isna().all())
    values = numbers if is_numeric else texts
    return pd.Series(values.array.take(codes, allow_fill=True), column.index)


def _plain_numbers(texts: pd.Series, decimal: str | None) -> pd.Series:
    """Rewrite numbers without group marks. With no known decimal mark, 1,234 stays as it is."""
    texts = texts.str.normalize("NFKC").str.replace("−", "-").str.removesuffix("°")
    marks = r"'’\s" + {".": ",", ",": ".", None: ""}[decimal]
    grouped = texts.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+([.,]\d+)?")
    texts = texts.mask(grouped, texts.str.replace(f"[{marks}]", "", regex=True))
    return texts.str.replace(",", ".") if decimal == "," else texts
