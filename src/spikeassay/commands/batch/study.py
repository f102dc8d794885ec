"""From a batch's results folders to the study's tables."""

from pathlib import Path

import pandas as pd

from spikeassay.commands.batch import BatchOptions
from spikeassay.commands.batch.manifest import Manifest
from spikeassay.commands.batch.page import MEASURES, Study, study_page
from spikeassay.commands.shared.run import Outcome
from spikeassay.core.errors import find_name
from spikeassay.core.wording import counted
from spikeassay.io.results.stored import load
from spikeassay.stats.groups import compare_groups
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL

_ANIMAL_NAMES = ("animal", "subject", "mouse", "rat", "monkey", "patient")
_MOST_GROUPS = 8


def summarise(
    name: str,
    out: Path,
    manifest: Manifest,
    failures: dict[str, str],
    skipped: int,
    options: BatchOptions,
    command: str,
) -> Outcome:
    """Pool the recordings that succeeded, and compare the groups in the metadata."""
    folders = {
        recording: load(out / recording) for recording in manifest.jobs if recording not in failures
    }
    units = pd.concat({r: results["units"] for r, results in folders.items()}, names=["recording"])
    units = units.reset_index("recording").reset_index(drop=True)
    curves = pd.concat(
        {r: results["decoding"] for r, results in folders.items()}, names=["recording"]
    )
    summary, size = _by_recording(units, curves.reset_index("recording"))
    metadata = manifest.metadata.rename(
        columns={c: f"{c}_manifest" for c in (*summary, "error", "recording")}
    )
    recordings = metadata.join(summary).assign(error=pd.Series(failures, dtype="str")).reset_index()
    by = _unit_of_evidence(metadata, options.by)
    done = recordings[recordings["error"].isna()]
    columns = [
        find_name(c, metadata.columns, what="metadata column")
        for c in options.group or _groupings(done, metadata, by)
    ]
    measures = [
        measure for measure in MEASURES if measure in summary and summary[measure].notna().any()
    ]
    compared = {column: compare_groups(done, measures, group=column, by=by) for column in columns}
    pooled = units.rename(columns={c: f"{c}_source" for c in metadata}).join(
        metadata, on="recording"
    )
    tables = {
        "units": pooled,
        "recordings": recordings,
        "decoding": curves.reset_index("recording"),
    }
    if compared:
        tables["comparisons"] = (
            pd.concat(compared, names=["column"]).reset_index("column").assign(by=by)
        )
    notes = [
        *(f"{recording} failed, and is left out: {why}" for recording, why in failures.items()),
        *manifest.notes,
    ]
    if skipped:
        notes.append(f"Skipped {counted(skipped, 'finished recording')} that had not changed.")
    if compared and (unknown := done[by].isna().sum()):
        notes.append(f'Comparisons leave out {counted(unknown, "recording")} with no "{by}".')
    if (
        compared
        and "accuracy" in measures
        and done["n_trials"].max() > 1.25 * done["n_trials"].min()
    ):
        notes.append(
            "Recordings differ in their numbers of trials, which accuracy and the share of tuned "
            "units depend on."
        )
    notes.append("What each recording dropped or assumed is in its own report.")
    return tables, study_page(
        Study(name, done, list(metadata.columns), by, size, compared), notes, command
    )


def _by_recording(units: pd.DataFrame, curves: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Each recording's measures, and the number of units at which accuracy is taken."""
    tuned = (units["q_value"] < SIGNIFICANCE_LEVEL).astype(float).where(units["q_value"].notna())
    each = units.assign(tuned=tuned).groupby("recording", sort=False)
    summary = each[[measure for measure in MEASURES if measure in (*units, "tuned")]].mean()
    summary.insert(0, "n_units", each.size())
    summary.insert(1, "n_trials", each["n_trials"].max())
    # Accuracy grows with the number of units, so all are read at the largest size that all have.
    n_curves = len(curves[["recording", "group"]].drop_duplicates())
    size = int(curves["n_units"].value_counts().loc[lambda n: n == n_curves].index.max())
    if curves["chance"].nunique() == 1:
        summary["accuracy"] = (
            curves[curves["n_units"] == size].groupby("recording")["accuracy"].mean()
        )
    return summary.astype({"n_units": "Int64", "n_trials": "Int64"}), size


def _unit_of_evidence(metadata: pd.DataFrame, by: str | None) -> str:
    if by is not None:
        return find_name(by, ["recording", *metadata], what="metadata column")
    return next(
        (
            str(c)
            for c in metadata
            if str(c).casefold().rstrip("_- ").removesuffix("id").rstrip("_- ") in _ANIMAL_NAMES
        ),
        "recording",
    )


def _groupings(recordings: pd.DataFrame, metadata: pd.DataFrame, by: str) -> list[str]:
    """The metadata columns with a few values, two of which have two or more animals each."""
    animals = {str(c): recordings.groupby(c)[by].nunique() for c in metadata.columns if c != by}
    return [c for c, n in animals.items() if len(n) <= _MOST_GROUPS and (n >= 2).sum() >= 2]
