"""The ``analyze`` command that fits a source."""

import shlex
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.commands.shared.options import ReadOptions, as_flag
from spikeassay.core.errors import InputError
from spikeassay.core.labels import code_labels
from spikeassay.core.recording import Recording
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import split_unit, start_column, stop_column, trial_id_column
from spikeassay.core.windows import find_windows
from spikeassay.io.tables.column_roles import describes_trials

_BIN = 0.01  # suggested when stored bins have no times
_WINDOW = (0, 0.5)  # suggested when the trials have no ends
_ANGLE_WORDS = ("deg", "°", "direction", "orientation", "angle", "theta")
_ORDER_WORDS = ("repeat", "repetition", "block", "session", "index", "run", "split")


def as_words(options: Mapping[str, object]) -> list[str]:
    """Write the options that have a value as the words of a command."""
    words = []
    for name, value in options.items():
        if value is not None:
            words += [as_flag(name), *map(str, value if isinstance(value, tuple) else [value])]
    return words


def bullet(sentence: str) -> str:
    """Indent and wrap a sentence as an item of a list."""
    return textwrap.fill(sentence, 100, initial_indent="  - ", subsequent_indent="    ")


def lacks_bin_times(recording: Recording) -> bool:
    """Whether the source holds counts in time bins, and does not say when those are."""
    counts = recording.responses
    return counts is not None and counts.ndim == 3 and "time" not in counts.coords


def names_a_time(name: str) -> bool:
    """Whether a column is named as times are."""
    key, unit = split_unit(name)
    timed = key.endswith(("time", "times", "onset", "offset", "start", "stop"))
    return timed or (unit is not None and "deg" not in key)


def advice(source: Path, recording: Recording, reading: ReadOptions) -> list[str]:
    """Build the command from the trials, or from the interval table that suits best."""
    if recording.spikes is None and recording.responses is None:
        return []
    if lacks_bin_times(recording):
        reading = replace(reading, time_axis=(0, _BIN))
    words = ["spikeassay", "analyze", str(source), *as_words(vars(reading))]
    out = ["--out", f"{source.resolve().stem}_results"]
    tables = {"": recording.trials} if recording.trials is not None else recording.interval_tables
    candidates = [
        (score, name, label)
        for name, table in tables.items()
        for label in table.columns
        if (score := _label_score(table, label)) is not None
    ]
    if not candidates:
        words += [] if reading.trials or reading.intervals else ["--trials", "FILE"]
        return [
            "Nothing here holds repeated conditions. With a trial table that does:",
            "  " + shlex.join([*words, "--label", "COLUMN", *out]),
        ]
    _, name, label = max(candidates, key=lambda candidate: candidate[0])
    period = _period(label, tables[name][label])
    words += as_words({"intervals": name or None, "label": label, "period": period})
    if recording.spikes is not None:
        try:
            words += _alignment(recording.spikes, tables[name])
        except InputError as error:
            return ["This cannot be analysed as it is:", bullet(str(error))]
    return ["To analyse it:", "  " + shlex.join([*words, *out])]


def _label_score(trials: pd.DataFrame, name: str) -> tuple[float, ...] | None:
    """Rank a column as the condition; None if it cannot be one."""
    column = trials[name]
    is_time = column.dtype.kind in "iuf" and names_a_time(name)
    if name in (start_column(trials), stop_column(trials), trial_id_column(trials)):
        return None
    coded = code_labels(column.to_numpy(), name=name)
    repeats = np.bincount(coded.codes[coded.codes >= 0])
    if np.count_nonzero(repeats >= 2) < 2 or np.count_nonzero(repeats == 1) > repeats.size / 2:
        return None
    return (
        not is_time and not any(word in name.casefold() for word in _ORDER_WORDS),
        float(np.median(repeats)) >= 5,
        _period(name, column) is not None,
        describes_trials(name, labels_only=True),
        column.count() > 0.8 * len(column),
        repeats.size,
    )


def _period(name: str, column: pd.Series) -> int | None:
    """Return the period of a label that looks like angles in degrees, spread round the circle."""
    words = name.casefold().replace("_", " ").split()
    named = any(word in name.casefold() for word in _ANGLE_WORDS) or {"dir", "ori"} & set(words)
    if not named or column.dtype.kind not in "iuf":
        return None
    angles = np.unique(column.dropna().to_numpy(np.float64))
    if angles.size < 3 or not 90 <= np.ptp(angles) <= 360:
        return None
    if np.ptp(angles) > 180:
        return 360
    return 180 if "ori" in name.casefold() else 360 if "dir" in name.casefold() else None


def _alignment(spikes: Spikes, trials: pd.DataFrame) -> list[str]:
    """Return the options that these trials need to be aligned, having tried them."""
    event = None
    if spikes.trial_ids is None and start_column(trials) is None:
        numbers = trials.select_dtypes("number")
        clocks = [n for n in numbers.columns if names_a_time(n) and numbers[n].nunique() > 1]
        clocks.sort(key=lambda name: ("stim" not in name.casefold(), -numbers[name].count()))
        event = next(iter(clocks), None)
    try:
        find_windows(spikes, trials, event=event)
    except InputError:
        find_windows(spikes, trials, event=event, window=_WINDOW)
        return as_words({"event": event, "window": _WINDOW})
    return as_words({"event": event})
