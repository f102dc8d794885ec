"""From a batch's results folders to the study's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.commands.batch.animals import unit_of_evidence
from spikeassay.core.arrays import TEXT
from spikeassay.core.errors import find_name
from spikeassay.core.logbook import note, state_method
from spikeassay.core.results import Tables
from spikeassay.core.wording import counted
from spikeassay.io.results.stored import load
from spikeassay.stats.groups import compare_groups, evidence_means
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL
from spikeassay.stats.significance import q_values

MEASURES = {
    "info_bits": "Mean bits a unit",
    "tuned": "Share of units tuned",
    "accuracy": "Decoding accuracy",
    "mean_count": "Mean count",
    "orientation_vector_squared": "Squared orientation vector",
    "direction_vector_squared": "Squared direction vector",
}
_MOST_GROUPS = 8  # a column with more values, such as a date, is rarely a treatment
_FOLLOW_TRIALS = ["tuned", "accuracy"]  # these grow with the trials of the rarer conditions
_UNEQUAL_TRIALS = 1.1  # a smaller ratio moves them by far less than animals differ


@dataclass(frozen=True, eq=False)
class Study:
    """A batch's pooled results.

    Attributes
    ----------
    tables
        By the names of their files.
    recordings
        The rows of the recordings that succeeded.
    metadata, by
        The columns that describe them, and the one that is the unit of evidence.
    size
        The number of units at which accuracy is taken.
    comparisons
        Those of each metadata column that forms groups.
    """

    tables: Tables
    recordings: pd.DataFrame
    metadata: list[str]
    by: str
    size: int
    comparisons: Tables


def pool(
    out: Path,
    metadata: pd.DataFrame,
    failures: Mapping[str, str],
    *,
    groups: Sequence[str] | None,
    by: str | None,
) -> Study:
    """Pool the recordings that succeeded, and compare the groups in the metadata."""
    folders = {name: load(out / name) for name in metadata.index if name not in failures}
    units, conditions, curves = (
        _stack({name: results[table] for name, results in folders.items()}, "recording")
        for table in ("units", "conditions", "decoding")
    )
    summary, size = _by_recording(units, conditions, curves)
    taken = (*summary, "error", "recording")
    metadata = metadata.rename(columns={name: f"{name}_manifest" for name in taken})
    recordings = metadata.join(summary).assign(error=pd.Series(failures, dtype=TEXT)).reset_index()
    done, by = recordings[recordings["error"].isna()], unit_of_evidence(metadata, by, groups)
    groups = groups or _groupings(done, metadata, by)
    columns = [find_name(name, metadata.columns, what="metadata column") for name in groups]
    measures = [name for name in MEASURES if name in summary and summary[name].notna().any()]
    state_method(
        "Each recording was analysed with spikeassay, and its units' measures were averaged, with "
        "all conditions weighing alike; decoding accuracy was taken at "
        f"{counted(size, 'unit')} in every recording."
    )
    compared = {column: _compare(done, measures, column, by) for column in columns}
    units = units.rename(columns={name: f"{name}_source" for name in metadata})
    units = units.join(metadata, on="recording")
    tables = {"units": units, "recordings": recordings, "decoding": curves}
    if compared:
        tables["comparisons"] = _stack(compared, "column").assign(by=by)
        if unknown := done[by].isna().sum():
            note(f'Comparisons leave out {counted(unknown, "recording")} with no "{by}".')
    note("What each recording dropped or assumed is in its own report.")
    return Study(tables, done, list(metadata.columns), by, size, compared)


def _stack(tables: Tables, column: str) -> pd.DataFrame:
    return pd.concat(tables, names=[column]).reset_index(column).reset_index(drop=True)


def _compare(recordings: pd.DataFrame, measures: list[str], column: str, by: str) -> pd.DataFrame:
    """Compare the groups, but test no difference that their numbers of trials could explain."""
    table = pd.DataFrame(compare_groups(recordings, measures, group=column, by=by))
    trials = evidence_means(recordings, "balanced_trials", group=column, by=by).mean()
    a, b = (trials[table[side]].to_numpy() for side in ("group_a", "group_b"))
    unfair = table["measure"].isin(_FOLLOW_TRIALS) & (np.maximum(a / b, b / a) > _UNEQUAL_TRIALS)
    if unfair.any():
        note(
            f'The groups of "{column}" differ in their numbers of trials, or in how evenly the '
            "conditions share them. Accuracy and the share of tuned units follow that, and are not "
            "tested."
        )
    table.loc[unfair, ["difference_low", "difference_high", "p_value"]] = np.nan
    return table.assign(q_value=q_values(table["p_value"].to_numpy(np.float64)))


def _by_recording(
    units: pd.DataFrame, conditions: pd.DataFrame, curves: pd.DataFrame
) -> tuple[pd.DataFrame, int]:
    """Each recording's measures, and the number of units at which accuracy is taken."""
    tuned = (units["q_value"] < SIGNIFICANCE_LEVEL).astype(float).where(units["q_value"].notna())
    # A rare condition, such as errors, would otherwise lower the bits of the very same neurons.
    each = units.assign(tuned=tuned, info_bits=units["info_equal_bits"]).groupby(
        "recording", sort=False
    )
    summary = each[[measure for measure in MEASURES if measure in (*units, "tuned")]].mean()
    summary["mean_count"] = conditions.groupby("recording")["mean"].mean()
    sizes = conditions.groupby(["recording", "condition"])["n_trials"].max().loc[lambda n: n > 0]
    # The number of trials that would compare conditions as well, if they shared them evenly.
    balanced = sizes.groupby("recording").agg(lambda n: len(n) ** 2 / np.sum(1 / n))
    summary.insert(0, "balanced_trials", balanced)
    summary.insert(0, "n_units", each.size())
    summary.insert(1, "n_trials", each["n_trials"].max())
    # Accuracy grows with the number of units, so all are read at the largest size that all have.
    n_curves = len(curves[["recording", "group"]].drop_duplicates())
    size = int(curves["n_units"].value_counts().loc[lambda n: n == n_curves].index.max())
    if curves["chance"].nunique() == 1:  # or else the accuracies are of different tasks
        at_size = curves[curves["n_units"] == size]
        summary["accuracy"] = at_size.groupby("recording")["accuracy"].mean()
    return summary.astype({"n_units": "Int64", "n_trials": "Int64"}), size


def _groupings(recordings: pd.DataFrame, metadata: pd.DataFrame, by: str) -> list[str]:
    """The metadata columns with a few values, two of which have two or more animals each."""
    animals = {str(c): recordings.groupby(c)[by].nunique() for c in metadata.columns if c != by}
    return [c for c, n in animals.items() if len(n) <= _MOST_GROUPS and (n >= 2).sum() >= 2]
