"""The ways in which a source can be read, the likeliest first.

A refusal that names an option with a value offers that value. So every format's own evidence
guides the search, and nothing here knows a format.
"""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from spikeassay.commands.shared.options import ReadOptions, as_flag
from spikeassay.core.arguments import spelling
from spikeassay.core.errors import InputError
from spikeassay.core.recording import Recording
from spikeassay.io.arrays.choice import UnsettledError
from spikeassay.io.arrays.clock import likely_unit
from spikeassay.io.source import read

T = TypeVar("T")
Options = dict[str, Any]

MOST_OFFERED = 3

_NOT_IN_THE_FILE = ("trials", "sample_rate")  # a value in a message is only an example
_ENOUGH_SPIKES = 200  # to judge a unit of time by their spacing
_SAMPLED_SPIKES = 100_000
_DOUBLES = 0.03  # a bin of a millisecond holds two spikes more rarely than this, for each with one
_RASTER_BIN, _OTHER_BIN = 0.001, 0.01  # the usual widths, where stored bins have no times


@dataclass(frozen=True, kw_only=True)
class SourceOptions(ReadOptions):
    """The options for reading, and ``--units``, which a table may need before it can be read."""

    units: str | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """A source as it reads with these options, of which `guessed` were not given."""

    recording: Recording
    options: SourceOptions
    guessed: Options


class Refusal(Exception):
    """An `InputError`, with the options that its message offers."""

    def __init__(self, error: InputError, offers: list[Options]) -> None:
        self.error, self.offers = error, offers


def attempt(action: Callable[[], T]) -> T:
    """Run an action, turning its `InputError` into a `Refusal`."""
    named: list[tuple[str, object]] = []

    def spell(name: str, value: object) -> str:
        named.append((name, value))
        return as_flag(name, value)

    token = spelling.set(spell)
    try:
        return action()
    except InputError as error:
        offered = [
            (str(error).index(as_flag(name, value)), name, value)
            for name, value in named
            if value is not None and name not in _NOT_IN_THE_FILE
            if as_flag(name, value) in str(error) and not _is_placeholder(value)
        ]
        offers = [{name: value} for _, name, value in sorted(offered, key=lambda o: o[0])]
        # Later units of time are only the ways to overrule the check, as seconds always is.
        units = [offer for offer in offers if "time_unit" in offer]
        offers = [o for o in offers if o not in units[1:] and o != {"time_unit": "s"}]
        raise Refusal(error, offers) from error
    finally:
        spelling.reset(token)


def _is_placeholder(value: object) -> bool:
    return isinstance(value, str) and value in ("FILE", "NAME", "COLUMN", "PATTERN")


def unset(options: object, offers: list[Options]) -> list[Options]:
    """Keep the offers for fields of `options` that have no value yet."""
    return [o for o in offers if all(getattr(options, name, True) is None for name in o)]


def as_words(options: Options) -> list[str]:
    """Write the options that have a value as the words of a command."""
    words = []
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            if value is not None and value is not False:
                parts = () if value is True else value if isinstance(value, tuple) else [value]
                words += [
                    as_flag(name),
                    *(f"{p:.10g}" if type(p) is float else str(p) for p in parts),
                ]
    return words


def find_readings(
    source: Path, options: SourceOptions, guessed: Options | None = None
) -> list[Reading]:
    """Read the source in up to three ways, or raise the refusal that no offer overcomes."""
    return list(islice(_search(source, options, guessed or {}), MOST_OFFERED))


def _search(source: Path, given: SourceOptions, guessed: Options) -> Iterator[Reading]:
    options = replace(given, **guessed)
    try:
        recording = attempt(lambda: read(source, **vars(options), waveforms=False, keep_noise=True))
    except Refusal as refusal:
        failures = []
        offers = unset(options, refusal.offers)
        for offer in offers:
            try:
                yield from _search(source, given, guessed | offer)
            except InputError as error:
                failures.append(f"With {shlex.join(as_words(offer))}: {error}")
        if not offers:
            raise refusal.error from None
        if len(failures) == len(offers):
            raise UnsettledError(f"{refusal.error} {failures[0]}") from None
        return
    yield from _timed(source, given, Reading(recording, options, guessed))


def _timed(source: Path, given: SourceOptions, plain: Reading) -> Iterator[Reading]:
    """Supply the times that a reading lacks, or that its spikes' spacing puts in doubt."""
    recording = plain.recording

    def again(**more: Any) -> Reading | None:
        try:
            options = replace(plain.options, **more)
            found = read(source, **vars(options), waveforms=False, keep_noise=True)
        except InputError:
            return None
        return Reading(found, options, plain.guessed | more)

    if lacks_bin_times(recording):
        assert recording.responses is not None
        in_ms = again(time_unit="ms") if given.time_unit is None and recording.notes else None
        if in_ms and not lacks_bin_times(in_ms.recording):
            yield in_ms
            return
        counts = recording.responses.to_numpy()
        is_raster = np.count_nonzero(counts > 1) < _DOUBLES * np.count_nonzero(counts == 1)
        yield again(time_axis=(0, _RASTER_BIN if is_raster else _OTHER_BIN)) or plain
        return
    unit = spacing_unit(recording) if plain.options.time_unit is None else "s"
    other = None if unit == "s" else again(time_unit=unit)
    # A format that states its unit, as NWB does, is not moved by the option.
    if other and spacing_unit(other.recording) == "s":
        yield other
    yield plain


def spacing_unit(recording: Recording) -> str:
    """Say what unit the spike times that were read as seconds seem to be in."""
    spikes = recording.spikes
    if spikes is None or spikes.trial_ids is not None or spikes.times.size < _ENOUGH_SPIKES:
        return "s"
    return likely_unit(np.diff(spikes.times[:_SAMPLED_SPIKES]))


def lacks_bin_times(recording: Recording) -> bool:
    """Whether the source holds counts in time bins, and does not say when those are."""
    counts = recording.responses
    return counts is not None and counts.ndim == 3 and "time" not in counts.coords
