"""What is in a source, and a command that analyses it."""

import shlex
import textwrap
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spikeassay.core.errors import InputError
from spikeassay.core.labels import code_labels
from spikeassay.core.recording import Recording
from spikeassay.core.responses import table_along
from spikeassay.core.spikes import Spikes
from spikeassay.core.trials import split_unit, start_column, stop_column
from spikeassay.core.windows import find_windows, trial_id_column
from spikeassay.core.wording import counted, listed
from spikeassay.io.arrays.layout import UnsettledError, summary
from spikeassay.io.arrays.variables import list_variables
from spikeassay.io.screening import noise_column
from spikeassay.io.source import has_variables, read
from spikeassay.io.tables.column_roles import describes_trials
from spikeassay.io.tables.counts import NoUnitsError
from spikeassay.io.tables.text import read_table

_MOST_TALLIED = 8
_MOST_VARIABLES = 40
_BIN = 0.01  # suggested when stored bins have no times
_WINDOW = (0.0, 0.5)  # suggested when the trials have no ends
_ANGLE_WORDS = ("deg", "°", "direction", "orientation", "angle", "theta")
_ORDER_WORDS = ("repeat", "repetition", "block", "session", "index", "run", "split")


def describe(source: str | PathLike[str], **read_options: Any) -> str:
    """Describe a source in plain text, ending with an ``analyze`` command that fits it.

    `read_options` are those of `spikeassay.read`.
    """
    given = {**read_options, "waveforms": False, "keep_noise": True}
    listing = _variable_lines(Path(source).expanduser())
    try:
        recording, guessed = _read_guessing(source, given)
    except UnsettledError as error:
        sections = [[str(source)], listing, ["This cannot be read as it is:", _bullet(str(error))]]
    except NoUnitsError:
        sections = [
            [f"{source} holds no units: it looks like a trial table."],
            _table_lines("trial", read_table(source)),
            ["Give it beside the spikes:", f"  spikeassay inspect SOURCE --trials {_word(source)}"],
        ]
    else:
        notes = [*recording.notes, *_noise_notes(recording), *_guess_notes(recording, guessed)]
        sections = [
            [str(source)],
            listing,
            _unit_lines(recording),
            *_trial_sections(recording),
            ["Notes", *map(_bullet, notes)] if notes else [],
            _advice(source, recording, given | guessed),
        ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _read_guessing(
    source: str | PathLike[str], given: dict[str, Any]
) -> tuple[Recording, dict[str, str]]:
    """Read the source, trying the reader's own guess at whatever it asks for."""
    guessed: dict[str, Any] = {}
    asked = None
    while True:
        try:
            return read(source, **given | guessed), guessed
        except UnsettledError as error:
            if error.guess.keys() <= guessed.keys():
                raise
            guessed, asked = guessed | error.guess, error
        except InputError as error:
            if asked is None:
                raise
            raise UnsettledError(f"{asked} With {_options(guessed)}: {error}") from error


def _options(options: dict[str, str]) -> str:
    return " ".join(f"--{name.replace('_', '-')} {_word(value)}" for name, value in options.items())


def _lacks_bin_times(recording: Recording) -> bool:
    counts = recording.responses
    return counts is not None and counts.ndim == 3 and "time" not in counts.coords


def _guess_notes(recording: Recording, guessed: dict[str, str]) -> list[str]:
    notes = [f"The file does not say, so check this guess: {_options(guessed)}."] if guessed else []
    if _lacks_bin_times(recording):
        notes.append("The bins have no times: put their true start and width in --time-axis.")
    return notes


def _noise_notes(recording: Recording) -> list[str]:
    found = None if recording.spikes is None else noise_column(recording.spikes)
    return (
        [f"Analyses leave out {counted(found[1].sum(), 'unit')} labelled noise."] if found else []
    )


def _variable_lines(path: Path) -> list[str]:
    """List a Matlab or NumPy file's variables; of very many, the largest."""
    if not has_variables(path):
        return []
    variables = list_variables(path)
    by_size = sorted(
        variables, key=lambda n: ("spike" not in n.casefold(), -prod(variables[n].shape))
    )
    facts = {name: summary(v) for name, v in variables.items() if name in by_size[:_MOST_VARIABLES]}
    rest = [f"  and {len(variables) - len(facts):,} more"] if len(facts) < len(variables) else []
    return [counted(len(variables), "variable"), *_aligned(facts), *rest]


def _bullet(note: str) -> str:
    return textwrap.fill(note, 100, initial_indent="  - ", subsequent_indent="    ")


def _word(value: object) -> str:
    return shlex.quote(str(value))


def _unit_lines(recording: Recording) -> list[str]:
    if recording.responses is not None:
        ids = recording.responses["unit"].to_numpy()
        bins = "".join(f" in {n:,} time bins" for n in recording.responses.shape[2:])
        columns = _aligned(_summaries(table_along(recording.responses, "unit")))
        return [f"{counted(ids.size, 'unit')}, as counts{bins}: {listed(ids)}", *columns]
    if (spikes := recording.spikes) is None:
        return [] if recording.units is None else _table_lines("unit", recording.units)
    total = counted(spikes.times.size, "spike")
    if spikes.times.size:
        total += f" from {spikes.times.min():,.6g} to {spikes.times.max():,.6g} s"
    facts = {
        "ids": listed(spikes.units.index),
        "spikes a unit": f"{spikes.n_spikes.min():,} to {spikes.n_spikes.max():,}",
    }
    if spikes.trial_ids is not None:
        facts["clock"] = "from each trial's start"
    if spikes.sample_rate is not None:
        facts["sample rate"] = f"{spikes.sample_rate:,.10g} Hz"
    if spikes.observed is not None:
        facts["observed in"] = f"up to {counted(max(map(len, spikes.observed)), 'interval')} a unit"
    facts |= _summaries(spikes.units)
    return [f"{counted(spikes.n_units, 'unit')}, {total}", *_aligned(facts)]


def _trial_sections(recording: Recording) -> list[list[str]]:
    tables = recording.interval_tables
    sections = []
    if any(table is not recording.trials for table in tables.values()):
        facts = {
            name: f"{counted(len(table), 'row')}: {listed(table.columns, 6)}"
            for name, table in tables.items()
        }
        sections.append([counted(len(tables), "interval table"), *_aligned(facts)])
    if recording.trials is not None:
        sections.append(_table_lines("trial", recording.trials))
    return sections


def _table_lines(noun: str, table: pd.DataFrame) -> list[str]:
    return [counted(len(table), noun), *_aligned(_summaries(table))]


def _aligned(facts: dict[str, str]) -> list[str]:
    width = max(map(len, facts), default=0)
    return [f"  {name:<{width}}  {fact}" for name, fact in facts.items()]


def _summaries(table: pd.DataFrame) -> dict[str, str]:
    return {str(name): _summary(str(name), column) for name, column in table.items()}


def _summary(name: str, column: pd.Series) -> str:
    """Give a column's kind and its values: a tally if they are few, else their range."""
    tally = column.value_counts()
    blank = f"; {column.isna().sum():,} blank" if column.hasnans else ""
    if tally.empty:
        return "blank"
    kind = "text" if column.dtype.kind not in "iuf" else "time" if _is_time(name) else "number"
    if kind != "text" and (len(tally) > _MOST_TALLIED or kind == "time"):
        span = f"{column.min():g} to {column.max():g}"
        return f"{kind}, {counted(len(tally), 'value')}: {span}{blank}"
    shown = (
        f"{value:g} ({n:,})" if isinstance(value, float) else f"{_short(value)} ({n:,})"
        for value, n in (tally if kind == "text" else tally.sort_index()).items()
    )
    return f"{kind}, {counted(len(tally), 'value')}: {listed(shown, _MOST_TALLIED)}{blank}"


def _short(value: object) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= 40 else text[:37] + "..."


def _is_time(name: str) -> bool:
    key, unit = split_unit(name)
    timed = key.endswith(("time", "times", "onset", "offset", "start", "stop"))
    return timed or (unit is not None and "deg" not in key)


def _advice(source: str | PathLike[str], recording: Recording, given: dict[str, Any]) -> list[str]:
    """Build the command from the trials, or from the interval table that suits best."""
    if recording.spikes is None and recording.responses is None:
        return []
    words = ["spikeassay", "analyze", str(source)]
    for name in ("trials", "intervals", "variable", "axes", "time_unit", "sample_rate"):
        if given.get(name) is not None:
            words += [f"--{name.replace('_', '-')}", str(given[name])]
    if time_axis := (0, _BIN) if _lacks_bin_times(recording) else given.get("time_axis"):
        words += ["--time-axis", *map(str, time_axis)]
    out = ["--out", f"{Path(source).resolve().stem}_results"]
    tables = {"": recording.trials} if recording.trials is not None else recording.interval_tables
    candidates = [
        (score, name, label)
        for name, table in tables.items()
        for label in table.columns
        if (score := _label_score(table, label)) is not None
    ]
    if not candidates:
        words += [] if "--trials" in words or "--intervals" in words else ["--trials", "FILE"]
        return [
            "Nothing here holds repeated conditions. With a trial table that does:",
            "  " + shlex.join([*words, "--label", "COLUMN", *out]),
        ]
    _, name, label = max(candidates, key=lambda candidate: candidate[0])
    words += ["--intervals", name] if name else []
    words += ["--label", label]
    if period := _period(label, tables[name][label]):
        words += ["--period", str(period)]
    if recording.spikes is not None:
        try:
            words += _alignment(recording.spikes, tables[name])
        except InputError as error:
            return ["This cannot be analysed as it is:", _bullet(str(error))]
    return ["To analyse it:", "  " + shlex.join([*words, *out])]


def _label_score(trials: pd.DataFrame, name: str) -> tuple[float, ...] | None:
    """Rank a column as the condition; None if it cannot be one."""
    column = trials[name]
    is_time = column.dtype.kind in "iuf" and _is_time(name)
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
        clocks = [n for n in numbers.columns if _is_time(n) and numbers[n].nunique() > 1]
        clocks.sort(key=lambda name: ("stim" not in name.casefold(), -numbers[name].count()))
        event = next(iter(clocks), None)
    words = [] if event is None else ["--event", event]
    try:
        find_windows(spikes, trials, event=event)
    except InputError:
        find_windows(spikes, trials, event=event, window=_WINDOW)
        words += ["--window", *(f"{edge:g}" for edge in _WINDOW)]
    return words
