"""What is in a source, in plain text."""

import shlex
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import pandas as pd

from spikeassay.commands.inspect.advice import (
    advice,
    as_words,
    bullet,
    lacks_bin_times,
    names_a_time,
)
from spikeassay.commands.shared.options import ReadOptions
from spikeassay.core.errors import InputError
from spikeassay.core.recording import Recording
from spikeassay.core.responses import table_along
from spikeassay.core.wording import counted, listed
from spikeassay.io.arrays.layout import UnsettledError, summary
from spikeassay.io.arrays.variables import list_variables
from spikeassay.io.formats import has_variables
from spikeassay.io.screening import noise_column
from spikeassay.io.source import read
from spikeassay.io.tables.counts import NoUnitsError
from spikeassay.io.tables.text import read_table

_MOST_TALLIED = 8
_MOST_VARIABLES = 40
_LONGEST_VALUE = 40  # characters


def describe(source: Path, reading: ReadOptions) -> str:
    """Describe a source, ending with an ``analyze`` command that fits it."""
    listing = _variable_lines(source.expanduser())
    try:
        recording, guessed = _read_guessing(source, reading)
    except UnsettledError as error:
        sections = [[str(source)], listing, ["This cannot be read as it is:", bullet(str(error))]]
    except NoUnitsError:
        table = Path(f"{source}:{reading.variable}") if reading.variable else source
        command = f"  spikeassay inspect SOURCE --trials {shlex.quote(str(table))}"
        sections = [
            [f"{source} holds no units: it looks like a trial table."],
            _table_lines("trial", read_table(table)),
            ["Give it beside the spikes:", command],
        ]
    else:
        sections = [
            [str(source)],
            listing,
            _unit_lines(recording),
            *_trial_sections(recording),
            _note_lines(recording, guessed),
            advice(source, recording, replace(reading, **guessed)),
        ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _read_guessing(source: Path, reading: ReadOptions) -> tuple[Recording, dict[str, Any]]:
    """Read the source, trying the reader's own guess at whatever it asks for."""
    guessed: dict[str, Any] = {}
    asked = None
    while True:
        try:
            options = vars(replace(reading, **guessed))
            return read(source, **options, waveforms=False, keep_noise=True), guessed
        except UnsettledError as error:
            if error.guess.keys() <= guessed.keys():
                raise
            guessed, asked = guessed | error.guess, error
        except InputError as error:
            if asked is None:
                raise
            tried = shlex.join(as_words(guessed))
            raise UnsettledError(f"{asked} With {tried}: {error}") from error


def _note_lines(recording: Recording, guessed: dict[str, str]) -> list[str]:
    notes = list(recording.notes)
    if recording.spikes is not None and (noise := noise_column(recording.spikes)):
        notes.append(f"Analyses leave out {counted(noise[1].sum(), 'unit')} labelled noise.")
    if guessed:
        guess = shlex.join(as_words(guessed))
        notes.append(f"The file does not say, so check this guess: {guess}.")
    if lacks_bin_times(recording):
        notes.append("The bins have no times: put their true start and width in --time-axis.")
    return ["Notes", *map(bullet, notes)] if notes else []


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
    kind = "text" if column.dtype.kind not in "iuf" else "time" if names_a_time(name) else "number"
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
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."
