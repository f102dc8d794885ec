"""The values that Phy copies from a cluster to those made of it by a split or a merge."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from spikeassay.core.logbook import note
from spikeassay.core.wording import counted, listed

_PHYS_OWN = ("amp", "ch", "depth", "sh")  # which it works out anew for cluster_info.tsv
_VERDICTS = ("sources", "original_id")  # text, but true of the parent alone
_COUNT = re.compile(r"^(n|num)_|count|violations", re.IGNORECASE)
_SPIKE_COUNTS, _RATE = ("n_spikes", "num_spikes"), "firing_rate"


def copied_columns(table: pd.DataFrame, *, is_summary: bool) -> list[str]:
    """Name a table's measurements, if Phy could have written it. Labels and grades are none.

    Phy saves a table for each column, and ``cluster_info.tsv``, the summary, with all of them.
    """
    if table.shape[1] > 1 and not is_summary:
        return []
    return [
        str(name)
        for name, column in table.items()
        if (column.dtype.kind == "f" or name in _VERDICTS or _COUNT.search(str(name)))
        and not (is_summary and name in _PHYS_OWN)
    ]


def without_inherited(
    units: pd.DataFrame, copied: Iterable[str], parts: pd.Series, n_spikes: pd.Series, span: float
) -> pd.DataFrame:
    """Recompute or blank the `copied` columns of the units that were split or merged.

    `parts` gives the template of each pair of a unit and a template that share spikes, by unit.
    `span` is the time from the first spike to the last.
    """
    is_alone = ~parts.index.duplicated(keep=False)
    is_whole = is_alone & ~parts.duplicated(keep=False).to_numpy()
    # Phy numbers a new cluster above all others; a sorter's own merges reuse the templates' ids.
    is_new = ~is_whole & (parts.index > parts.max())
    new, pieces = parts.index[is_new].unique(), parts[is_new & is_alone]
    stale = [
        name
        for name in copied
        if name in units
        and units.loc[new, name].notna().any()
        and not _measured_apart(units[name], pieces)
    ]
    if not stale:
        return units
    seconds = span
    if _RATE in stale and units[_RATE].dtype.kind == "f":
        # The other units' rates show what length of recording they were taken over.
        lengths = (n_spikes / units[_RATE].where(units[_RATE] > 0)).drop(new).dropna()
        seconds = float(lengths.median()) if len(lengths) else span
    known = dict.fromkeys(_SPIKE_COUNTS, n_spikes) | {_RATE: n_spikes / (seconds or np.nan)}
    units = units.assign(
        **{name: units[name].mask(units.index.isin(new), known.get(name, np.nan)) for name in stale}
    )
    done = {"Recomputed": [n for n in stale if n in known]}
    done["Left blank"] = [n for n in stale if n not in known]
    note(
        f"Splits or merges in Phy made {counted(len(new), 'unit')} ({listed(new)}), which took "
        "over their parents' values. "
        + " ".join(f"{verb}: {listed(names)}." for verb, names in done.items() if names)
    )
    return units


def _measured_apart(column: pd.Series, pieces: pd.Series) -> bool:
    """Whether the pieces of most split templates differ, as they do if measured after the split."""
    values = column.reindex(pieces.index).groupby(pieces.to_numpy())
    differ = values.nunique()[values.count() > 1] > 1
    return bool(2 * differ.sum() > len(differ))
