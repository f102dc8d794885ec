"""Text tables, as people and programs save them."""

import codecs
import csv
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from spikeassay.core.arrays import Floats
from spikeassay.core.errors import InputError, counted, listed
from spikeassay.io.layout import MISSING_WORDS, Layout, find_layout

UNNAMED = "column_"
"""Columns without a name are called ``column_1``, ``column_2``, ... by their position."""

_OPENING_BYTES = 2**20
_OPENING_LINES = 200
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Table:
    """A parsed table. The index of `data` is each row's line in the file."""

    path: Path
    data: pd.DataFrame
    has_header: bool
    notes: tuple[str, ...]

    def numbers(self, column: str, what: str) -> Floats:
        """Return a column that must hold numbers; `what` names them in the error."""
        cells = self.data[column]
        if cells.dtype.kind not in "iuf":
            words = cells[~cells.astype("str").str.casefold().isin(MISSING_WORDS)].dropna()
            wrong = words[pd.to_numeric(words.astype("str"), errors="coerce").isna()]
            if len(wrong):
                raise InputError(
                    f'{self.path}, line {wrong.index[0]}, column "{column}": expected {what}, '
                    f'found "{wrong.iloc[0]}". Write a plain number, or leave the cell blank.'
                )
            cells = pd.to_numeric(cells, errors="coerce")
        return cells.to_numpy(np.float64)

    def to_frame(self) -> pd.DataFrame:
        """Return the rows numbered from 0, with the notes in ``attrs["notes"]``."""
        frame = self.data.reset_index(drop=True)
        frame.attrs["notes"] = self.notes
        return frame


def read_table(path: str | PathLike[str]) -> pd.DataFrame:
    """Read a text table, finding its encoding, separator, decimal mark and header.

    A blank cell is missing. ``NA``, ``NaN`` and ``None`` are missing in a column of numbers and
    labels in any other. Columns without a name are called ``column_1``, ``column_2``, ...

    Returns
    -------
    pandas.DataFrame
        The rows in the file's order. ``attrs["notes"]`` says what was skipped.
    """
    return load_table(Path(path)).to_frame()


def load_table(path: Path, *, as_text: Iterable[str] = (), allow_empty: bool = False) -> Table:
    """Parse a text table, leaving the columns named in `as_text` as they are written."""
    encoding, layout = _inspect(path)
    names = _column_names(path, layout)
    as_text = list(as_text)
    data = _parse(path, encoding, layout, names, as_text)
    data, notes = _without_stray_rows(data, layout, path)
    if data.empty and not allow_empty:
        raise InputError(f"{path} has a header ({listed(names)}) but no rows. Check the export.")
    for name in data.select_dtypes(exclude=["number", "bool"]).columns.difference(as_text):
        data[name] = _typed(data[name], layout.decimal)
    data = data.drop(columns=[n for n in names if is_unnamed(n) and data[n].isna().all()])
    _check_row_lengths(path, data, layout, names)
    if layout.header is None:
        notes.append(f"{path.name} has no header: its columns are called {listed(data, 3)}.")
    return Table(path, data, layout.header is not None, tuple(notes))


def is_unnamed(column: str) -> bool:
    """Whether the file gave this column no name."""
    return re.fullmatch(rf"{UNNAMED}\d+", column) is not None


def _inspect(path: Path) -> tuple[str, Layout]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    match = from_bytes(content, cp_isolation=["utf_8", "cp1252", "utf_16"], threshold=1.0).best()
    opening = content[:_OPENING_BYTES].decode(match.encoding, "ignore") if match else "\0"
    if "\0" in opening:
        raise InputError(f"{path} is not a text table. Save it as CSV, in UTF-8.")
    lines = re.split(r"\r\n|\r|\n", opening.removeprefix("\ufeff"), maxsplit=_OPENING_LINES)
    if len(lines) > _OPENING_LINES or len(content) > _OPENING_BYTES:
        lines.pop()
    try:
        layout = find_layout("\n".join(lines))
    except csv.Error as error:
        raise InputError(f"{path} is not a text table ({error}). Save it as CSV.") from error
    if match is None or layout is None:
        raise InputError(f"{path} is empty. Check the export.")
    return codecs.lookup(match.encoding).name, layout


def _column_names(path: Path, layout: Layout) -> list[str]:
    written = [" ".join(name.split()) for name in layout.header or []]
    written += [""] * (layout.width - len(written))
    names = [
        f"{UNNAMED}{position}" if re.fullmatch(r"(Unnamed: [\d.]+)?", name) else name
        for position, name in enumerate(written, 1)
    ]
    index = pd.Index(names)
    if index.has_duplicates:
        raise InputError(
            f'{path} has more than one column called "{index[index.duplicated()][0]}". '
            "Give each column its own name."
        )
    return names


def _parse(
    path: Path, encoding: str, layout: Layout, names: list[str], as_text: list[str]
) -> pd.DataFrame:
    try:
        # Columns that come out of mixed type are settled afterwards.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            data = pd.read_csv(
                path,
                encoding=encoding,
                compression=None,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal="," if layout.decimal == "," != layout.separator else ".",
                names=names,
                dtype=dict.fromkeys(as_text, "str"),
                skiprows=layout.first_row,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
            )
    except pd.errors.ParserError as error:
        cause = str(error).strip().rpartition("error: ")[2]
        raise InputError(
            f"{path} is not a regular table: {cause}. Give every row the same columns, and close "
            "every quotation mark."
        ) from error
    data.index = pd.RangeIndex(len(data)) + layout.first_row + 1
    return data


def _without_stray_rows(
    data: pd.DataFrame, layout: Layout, path: Path
) -> tuple[pd.DataFrame, list[str]]:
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
        stray[_closing_remarks(data[~blank & ~stray].tail(_OPENING_LINES))] = True
    if layout.width == 1:
        blank &= blank[::-1].cummin()[::-1]  # a blank line within one column is a blank cell
    if not (blank | stray).any():
        return data, []
    note = (
        f"Skipped {counted(stray.sum(), 'line')} of {path.name} that held a comment, a total or "
        f"the header again: {listed(data.index[stray], 5)}."
    )
    kept = data[~blank & ~stray]
    return kept.apply(_whole_if_possible) if len(kept) else kept, [note] if stray.any() else []


def _is_blank_text(data: pd.DataFrame) -> pd.Series:
    """Mark rows that hold only white space, or the end-of-file mark of old programs."""
    alone = data.iloc[:, 0][data.iloc[:, 1:].isna().all(axis=1)]
    return alone.astype("str").str.strip(" \t\xa0\x1a").eq("").reindex(data.index, fill_value=False)


def _repeats_header(data: pd.DataFrame, layout: Layout, first: np.ndarray) -> np.ndarray:
    if layout.header is None:
        return np.zeros(len(data), bool)
    repeats: np.ndarray = first == layout.header[0]
    if len(layout.header) > 1:
        repeats &= data.iloc[:, 1].isin([layout.header[1]]).to_numpy()
    return repeats


def _closing_remarks(tail: pd.DataFrame) -> list[int]:
    """List the last lines that are totals, or lone words below a column of numbers."""
    first = tail.iloc[:, 0].astype("str").fillna("").str.strip()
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


def _whole_if_possible(column: pd.Series) -> pd.Series:
    """Undo the widening of whole numbers to floats that a blank row causes."""
    whole = column.dtype.kind == "f" and ((column.abs() < 2**53) & (column.round() == column)).all()
    return column.astype(np.int64) if whole else column


def _typed(column: pd.Series, decimal: str | None) -> pd.Series:
    """Make numbers of a column that holds nothing else, and trimmed text of any other."""
    codes, cells = pd.factorize(column)
    texts = pd.Series([normalize("NFC", str(cell).strip()) for cell in cells], dtype="str")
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


def _check_row_lengths(path: Path, data: pd.DataFrame, layout: Layout, names: list[str]) -> None:
    """Refuse cells beyond the header: they mean that a row's cells have slipped."""
    beyond = data.columns.intersection(names[len(layout.header or names) :])
    if len(beyond):
        cells = data[beyond[0]].dropna()
        raise InputError(
            f"{path}, line {cells.index[0]}: there are more cells than the header has names "
            f'("{cells.iloc[0]}" is left over). Name every column, and put quotation marks round '
            "cells that contain the separator."
        )
