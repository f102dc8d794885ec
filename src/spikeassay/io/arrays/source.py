"""The variable being read, and the trials and units that the rest of its file describes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Ints
from spikeassay.core.limits import check_size
from spikeassay.core.responses import TRIAL_ORDER
from spikeassay.core.trials import split_unit, trial_id_column
from spikeassay.io.arrays import tables
from spikeassay.io.arrays.names import leaf, parent
from spikeassay.io.binary import Variable, Variables
from spikeassay.io.hints import Hints
from spikeassay.io.tables.joins import join_trials


@dataclass(frozen=True)
class Source:
    """The variable being read, with the others in its file.

    `unit_ids` names its units, where the file does and their positions are not enough.
    """

    path: Path
    variables: Variables
    name: str
    hints: Hints
    unit_ids: Sequence[str] = ()

    @property
    def variable(self) -> Variable:
        """The spikes or counts."""
        return self.variables[self.name]

    @property
    def place(self) -> str:
        """Where it is, for a message."""
        return f"{self.path}, {self.name}"

    @property
    def first(self) -> int:
        """Units and trials are numbered as the file's own language indexes them."""
        return int(self.path.suffix.lower() == ".mat")

    @property
    def time_unit(self) -> str | None:
        """The unit of its times, if the caller or its name states one."""
        return self.hints.time_unit or split_unit(leaf(self.name))[1]

    def units(self, columns: tables.Columns, places: pd.DataFrame) -> pd.DataFrame:
        """Describe the units that lie at these positions along the unit axes."""
        if places.shape[1] > 1:
            ids = (places + self.first).astype(str).agg(":".join, axis=1)
            return (places + self.first).drop(columns="unit", errors="ignore").set_axis(ids.array)
        rows = places.iloc[:, 0].to_numpy() if places.shape[1] else np.zeros(1, int)
        length, home = rows.max() + 1, self.name.partition(".")[0]
        # A lone value describes a lone unit only within the data's own struct.
        own = {
            name: column.iloc[rows]
            for name, column in columns.items()
            if len(column) == length and (length > 1 or parent(name) == home)
        }
        is_named = len(self.unit_ids) == length
        index = np.asarray(self.unit_ids)[rows] if is_named else rows + self.first
        return tables.as_table(own, pd.Index(index))

    def trials(self, own: pd.DataFrame, *, n_axes: int, is_numbered: bool) -> pd.DataFrame:
        """Join the trial table, if one is given, to the trials that the file describes.

        `is_numbered` says that ``trial`` holds the file's own ids, rather than positions.
        """
        check_size(self.place, trials=len(own))
        trials, given = own, self.hints.trials
        if given is not None:
            trials = join_trials(
                self.path, own if is_numbered else own.drop(columns="trial"), given
            )
            is_numbered |= trial_id_column(given) is not None
            trials = trials if "trial" in trials else trials.assign(trial=own["trial"])
        if not trials["trial"].is_unique:
            trials, is_numbered = trials.assign(trial=trials.index + self.first), False
        if n_axes > 1 or not is_numbered:
            trials.attrs[TRIAL_ORDER] = "interleaved" if n_axes > 1 else None
        return trials

    def trials_along(self, columns: tables.Columns, places: pd.DataFrame) -> pd.DataFrame:
        """Describe the trials that lie at these positions along the trial axes."""
        if places.shape[1] == 1:
            length = int(places.iloc[:, 0].max()) + 1
            columns = columns | tables.matrix_columns(self.variables, length, [self.name])
        own = tables.factor_table(columns, places, self.first)
        is_numbered = any(leaf(n) == "trial" and len(c) == len(own) for n, c in columns.items())
        return self.trials(own, n_axes=places.shape[1], is_numbered=is_numbered)


def distinct(positions: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
    """Return the distinct rows, in order, and which of them each row is."""
    if not positions.shape[1]:
        return positions.iloc[:1], np.zeros(len(positions), np.int64)
    groups = positions.groupby(list(positions.columns))
    return groups.size().index.to_frame(index=False), np.asarray(groups.ngroup(), np.int64)
