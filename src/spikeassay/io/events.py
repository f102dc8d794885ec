"""Tables of events and intervals that a source offers as its trials."""

from collections.abc import Collection, Mapping

import pandas as pd

from spikeassay.core.arrays import TEXT
from spikeassay.core.errors import find_name
from spikeassay.core.logbook import note
from spikeassay.core.wording import listed
from spikeassay.io.hints import Hints


def choose_trials(
    tables: Mapping[str, pd.DataFrame], hints: Hints, *, events: Collection[str]
) -> str | None:
    """Name the table of trials: the one asked for, ``trials``, or the only one of several rows.

    Those named in `events` are considered only if there are no intervals.
    """
    if hints.trials is not None or not tables:
        return None
    if hints.intervals is not None:
        return find_name(hints.intervals, tables, what="interval table")
    if "trials" in tables:
        return "trials"
    repeated = [name for name, table in tables.items() if len(table) > 1]
    intervals = [name for name in repeated if name not in events]
    if len(candidates := intervals or repeated) != 1:
        return None
    others = [name for name in tables if name != candidates[0]]
    kind, rest = "interval" if intervals else "events", f", and not {listed(others)}" * bool(others)
    note(f'Took the only {kind} table, "{candidates[0]}", as the trials{rest}.')
    return candidates[0]


def channel_trials(
    channels: Mapping[str, pd.DataFrame], hints: Hints
) -> tuple[pd.DataFrame | None, dict[str, pd.DataFrame]]:
    """Make a table of each channel of events, and return the trials and all those tables.

    Each has ``start_time`` and ``label``. Rigs often give each stimulus its own channel, so the
    table ``events`` pools the channels that repeat, and names them in its column ``event``.
    """
    tables = {name: table for name, table in channels.items() if len(table)}
    moments = {name: t for name, t in tables.items() if "stop_time" not in t and len(t) > 1}
    if len(moments) > 1:
        pooled = pd.concat(table.assign(event=name) for name, table in moments.items())
        name = "all_events" if "events" in tables else "events"
        tables = {name: pooled.sort_values("start_time", kind="stable", ignore_index=True)} | tables
    tables = {name: _with_useful_labels(table) for name, table in tables.items()}
    # A rig's intervals are as likely to be filters or pauses as trials, so they get no priority.
    chosen = choose_trials(tables, hints, events=tables)
    return None if chosen is None else tables[chosen], tables


def _with_useful_labels(table: pd.DataFrame) -> pd.DataFrame:
    labels = table["label"].astype(TEXT).str.strip()
    if labels.nunique() < 2:
        return table.drop(columns="label")
    return table.assign(label=as_numbers(labels.mask(labels == "")))


def as_numbers(column: pd.Series) -> pd.Series:
    """Take text for numbers if it all is, and no two codes, such as 01 and 1, become one."""
    if pd.api.types.infer_dtype(column) != "string":
        return column
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.nunique() == column.nunique() > 0 else column
